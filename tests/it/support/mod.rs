//! What the tests share: an app between a scripted model and a watched DynamoDB.

pub mod model;
pub mod shop;
pub mod tables;

use std::process::{Command, Output};
use std::sync::Arc;

use crate::agent::{Reply, Request};
use crate::app::{App, Services};
use crate::caller::Caller;
use crate::demo::local_config;
use crate::error::Error;
use crate::log::Log;
use crate::net::Net;
use crate::settings::{self, Settings};
use crate::tools::DirectCall;
use crate::tools::{Evidence, Tool};
use serde_json::Value as Json;

use model::Model;
use tables::Front;

pub struct World {
    pub app: Arc<App>,
    pub model: Arc<Model>,
    pub front: Arc<Front>,
    pub caller: Caller,
}

/// How many cases a seeded test runs: `quick`, or DYNASK_TEST_CASES.
pub fn cases(quick: u64) -> u64 {
    std::env::var("DYNASK_TEST_CASES").map_or(quick, |count| count.parse().unwrap())
}

pub fn settings(variables: &[(&str, &str)]) -> Result<Settings, String> {
    Settings::read(|name| {
        variables
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.to_string())
    })
}

impl World {
    /// The test shop.
    pub fn shop() -> Self {
        Self::shop_with(&[])
    }

    pub fn shop_with(variables: &[(&str, &str)]) -> Self {
        Self::new(shop::config(), variables)
    }

    pub fn new(config: &str, variables: &[(&str, &str)]) -> Self {
        Self::with_tools(config, variables, Vec::new())
    }

    pub fn with_tools(
        config: &str,
        variables: &[(&str, &str)],
        by_hand: Vec<Box<dyn Tool>>,
    ) -> Self {
        let model = Arc::new(Model::default());
        let url = model.serve();
        let bedrock_url = format!("{url}/bedrock");
        let urls = [
            ("ANTHROPIC_BASE_URL", url.as_str()),
            ("ANTHROPIC_BEDROCK_BASE_URL", &bedrock_url),
        ];
        Self::build(
            config,
            &[variables, &urls].concat(),
            by_hand,
            model,
            Net::direct().unwrap(),
        )
    }

    /// With no socket between, so that the clock can be paused.
    pub fn in_memory(config: &str, variables: &[(&str, &str)]) -> Self {
        let model = Arc::new(Model::default());
        let variables = [variables, &[("ANTHROPIC_BASE_URL", "http://127.0.0.1")]].concat();
        Self::build(config, &variables, Vec::new(), model.clone(), Net(model))
    }

    fn build(
        config: &str,
        variables: &[(&str, &str)],
        by_hand: Vec<Box<dyn Tool>>,
        model: Arc<Model>,
        net: Net,
    ) -> Self {
        let front = Arc::new(Front::default());
        let aws = local_config("http://127.0.0.1", &Net(front.clone()));
        let settings =
            settings(&[variables, &[("ANTHROPIC_API_KEY", model::KEY)]].concat()).unwrap();
        let catalog =
            settings::load(config, "config").unwrap_or_else(|error| panic!("{error}\n{config}"));
        let app = App::new(
            settings,
            catalog,
            Services {
                net,
                tables: aws.clone(),
                aws,
            },
            by_hand,
            Log::Details,
        )
        .unwrap();
        Self {
            app: Arc::new(app),
            model,
            front,
            caller: Caller {
                now: shop::now(),
                ..Caller::new(Default::default())
            },
        }
    }

    pub fn caller(&self) -> Caller {
        Caller {
            arrived: tokio::time::Instant::now(),
            ..self.caller.clone()
        }
    }

    pub async fn call(&self, tool: &str, input: Json) -> Evidence {
        self.app
            .call_tool(&DirectCall::new(tool, &input), &self.caller())
            .await
            .unwrap()
    }

    pub async fn result(&self, tool: &str, input: Json) -> Json {
        let evidence = self.call(tool, input.clone()).await;
        evidence
            .result()
            .unwrap_or_else(|| panic!("{input}: {:?}", evidence.error()))
    }

    /// The rows of a result that is whole.
    pub async fn rows(&self, tool: &str, input: Json) -> Json {
        let mut result = self.result(tool, input).await;
        assert!(
            result["complete"] == true && result.get("skipped").is_none(),
            "{result}"
        );
        result["rows"].take()
    }

    pub async fn error(&self, tool: &str, input: Json) -> String {
        let evidence = self.call(tool, input.clone()).await;
        evidence
            .error()
            .unwrap_or_else(|| panic!("{input} gave {:?}", evidence.result()))
    }

    pub async fn ask_json(&self, request: Json) -> Result<Reply, Error> {
        let outcome = self
            .app
            .ask(
                &Request::from_json(request.to_string().as_bytes())?,
                &self.caller(),
                &|_| (),
            )
            .await;
        assert_eq!(
            self.model.refusals(),
            [""; 0],
            "the API would refuse a request"
        );
        outcome
    }

    pub async fn ask(&self) -> Result<Reply, Error> {
        self.ask_json(serde_json::json!({"question": "How many?"}))
            .await
    }
}

/// Equal, where a float on the right stands for a decimal string, to twelve digits.
pub fn same(got: &Json, right: &Json) -> bool {
    match (got, right) {
        (Json::Array(got), Json::Array(right)) => {
            got.len() == right.len() && got.iter().zip(right).all(|(a, b)| same(a, b))
        }
        (Json::String(got), Json::Number(right)) => got
            .parse::<f64>()
            .ok()
            .zip(right.as_f64())
            .is_some_and(|(got, right)| (got - right).abs() <= right.abs() * 1e-12),
        _ => got == right,
    }
}

/// The binary, with nothing of the developer's environment.
pub fn binary(variables: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dynask"));
    let local = [
        ("AWS_ACCESS_KEY_ID", "local"),
        ("AWS_SECRET_ACCESS_KEY", "local"),
        ("AWS_REGION", "us-east-1"),
    ];
    command
        .env_clear()
        .envs(local)
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_ENDPOINT_URL", tables::url());
    command
        .envs(variables.iter().copied())
        .current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

/// The exit code, standard output and standard error.
pub fn run(arguments: &[&str], variables: &[(&str, &str)]) -> (i32, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = binary(variables).args(arguments).output().unwrap();
    (
        status.code().unwrap(),
        String::from_utf8(stdout).unwrap(),
        String::from_utf8(stderr).unwrap(),
    )
}

pub fn saved(text: &str) -> String {
    let path = format!(
        "{}/{:x}.toml",
        env!("CARGO_TARGET_TMPDIR"),
        fastrand::u64(..)
    );
    std::fs::write(&path, text).unwrap();
    path
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "no `{part}` in: {text}"));
}
