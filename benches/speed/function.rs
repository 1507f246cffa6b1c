//! One execution environment: a Runtime API on loopback, and the process that polls it.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use axum::routing::{get, post};
use serde_json::Value as Json;
use tokio::sync::{Mutex, mpsc};

pub struct Sample {
    pub ms: f64,
    pub cpu_ms: f64,
    pub peak_mb: f64,
    pub reply: String,
}

pub struct Function {
    command: Command,
    process: Option<Child>,
    events: mpsc::Sender<String>,
    replies: mpsc::Receiver<String>,
}

impl Function {
    pub async fn start(mut command: Command) -> Self {
        let ((events, waiting), (answered, replies)) = (mpsc::channel(1), mpsc::channel(1));
        let waiting = Arc::new(Mutex::new(waiting));
        let next = move || async move {
            let headers = [
                ("lambda-runtime-aws-request-id", "bench"),
                ("lambda-runtime-deadline-ms", "0"),
            ];
            (
                headers,
                waiting.lock().await.recv().await.unwrap_or_default(),
            )
        };
        let reply = move |body: axum::body::Body| async move {
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            answered
                .send(String::from_utf8_lossy(&body).into())
                .await
                .unwrap();
        };
        let routes = axum::Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/bench/{how}", post(reply));
        command
            .env(
                "AWS_LAMBDA_RUNTIME_API",
                crate::services::listen(routes).await,
            )
            .stdout(Stdio::null());
        command.envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "bench"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1769"),
        ]);
        Self {
            command,
            process: None,
            events,
            replies,
        }
    }

    /// The process starts with its first invocation, as on Lambda.
    pub async fn invoke(&mut self, event: &Json) -> Sample {
        let (cpu_before, started) = (self.cpu_ms(), Instant::now());
        self.events.send(event.to_string()).await.unwrap();
        self.process
            .get_or_insert_with(|| self.command.spawn().unwrap());
        let reply = self.replies.recv().await.unwrap();
        let ms = started.elapsed().as_secs_f64() * 1000.0;
        // The kernel adds to a thread's time when the thread stops running.
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        let status = std::fs::read_to_string(self.folder().unwrap() + "/status").unwrap();
        Sample {
            ms,
            cpu_ms: self.cpu_ms() - cpu_before,
            peak_mb: first_number(status.split("VmHWM:").nth(1).unwrap()) / 1024.0,
            reply,
        }
    }

    fn folder(&self) -> Option<String> {
        self.process
            .as_ref()
            .map(|process| format!("/proc/{}", process.id()))
    }

    fn cpu_ms(&self) -> f64 {
        let threads = self
            .folder()
            .into_iter()
            .flat_map(|folder| std::fs::read_dir(folder + "/task").unwrap());
        threads
            .map(|thread| {
                first_number(
                    &std::fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap(),
                ) / 1e6
            })
            .sum()
    }
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}

impl Drop for Function {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}
