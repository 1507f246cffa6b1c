//! What a process builds once, and the three things that it does for any way in: ask, call a tool, export.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use aws_config::{BehaviorVersion, SdkConfig};
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::Value as Json;
use tokio::time::Instant;

use crate::agent::{Agent, Conversation, Progress, Reply, Request, Status, Usage, system_prompt};
use crate::budget::{Deadline, Meter};
use crate::catalog::Catalog;
use crate::claude::{Claude, Prefix};
use crate::dynamo::{Dynamo, Stop};
use crate::error::{Code, Error};
use crate::execute::{Claims, Failure, Gap, Probes, Scopes, Table};
use crate::log::{Entry, Log};
use crate::net::Net;
use crate::settings::Settings;
use crate::tools::{self, Evidence, MAX_EXPORT_ROWS, Session, Tool, Tools};

/// Who is asking, and how long they can wait.
#[derive(Clone, Debug)]
pub struct Caller {
    /// From the gateway's authorizer or the command line, never from a request's body.
    pub claims: Claims,
    pub name: Option<String>,
    pub request_id: String,
    pub gateway_request_id: Option<String>,
    pub arrived: Instant,
    /// The time left at arrival, if Lambda or a gateway sets a limit.
    pub available: Option<Duration>,
    pub now: Timestamp,
}

impl Caller {
    pub fn new(claims: Claims) -> Self {
        let request_id = format!("{:032x}", fastrand::u128(..));
        Self {
            claims,
            name: None,
            request_id,
            gateway_request_id: None,
            arrived: Instant::now(),
            available: None,
            now: Timestamp::now(),
        }
    }

    pub fn limit_to(&mut self, time: Duration) {
        self.available = Some(self.available.map_or(time, |available| available.min(time)));
    }
}

/// The outside world, as an [`App`] reaches it.
pub struct Services {
    pub net: Net,
    /// For Secrets Manager and Bedrock.
    pub aws: SdkConfig,
    /// The same, but in the demo.
    pub tables: SdkConfig,
}

impl Services {
    /// Pinned, so that an upgrade of the SDK changes no default unseen.
    pub fn behavior() -> BehaviorVersion {
        BehaviorVersion::v2026_12_14()
    }

    pub async fn from_environment() -> Result<Self, String> {
        let net = Net::new()?;
        let aws = aws_config::defaults(Self::behavior())
            .http_client(net.for_sdk())
            .load()
            .await;
        Ok(Self {
            net,
            tables: aws.clone(),
            aws,
        })
    }
}

pub struct App {
    pub settings: Settings,
    pub catalog: Catalog,
    pub agent: Agent,
    pub dynamo: Dynamo,
    pub log: Log,
    /// Questions that the page offers.
    pub samples: Vec<&'static str>,
    /// The demo's script stands in for Claude.
    pub is_scripted: bool,
    probes: Probes,
}

impl App {
    pub fn new(
        settings: Settings,
        catalog: Catalog,
        services: Services,
        by_hand: Vec<Box<dyn Tool>>,
        log: Log,
    ) -> Result<Self, String> {
        let tools = Tools::new(&catalog, by_hand)?;
        let prefix = Prefix::new(&tools.specs, &system_prompt(&catalog))
            .map_err(|error| error.to_string())?;
        let agent = Agent {
            claude: Claude::new(&settings, &services.aws, services.net),
            tools,
            prefix,
            limits: settings.limits,
        };
        let dynamo = Dynamo::new(&services.tables);
        Ok(Self {
            settings,
            catalog,
            agent,
            dynamo,
            log,
            samples: Vec::new(),
            is_scripted: false,
            probes: Probes::default(),
        })
    }

    /// Builds all that the settings describe.
    pub async fn start(
        settings: Settings,
        by_hand: Vec<Box<dyn Tool>>,
        log: Log,
    ) -> Result<Self, String> {
        let catalog = settings.catalog()?;
        if settings.demo {
            #[cfg(feature = "cli")]
            return crate::demo::start(settings, catalog, by_hand, log).await;
            #[cfg(not(feature = "cli"))]
            return Err("DYNASK_DEMO is set, and the Lambda build has no demo. Unset it.".into());
        }
        Self::new(
            settings,
            catalog,
            Services::from_environment().await?,
            by_hand,
            log,
        )
    }

    pub fn session<'a>(&'a self, caller: &'a Caller) -> Result<Session<'a>, Error> {
        let scopes = Scopes::of(&self.catalog, &caller.claims)
            .map_err(|error| Code::Forbidden.with(error.to_string()))?;
        let limits = &self.settings.limits;
        let available = caller
            .available
            .map_or(limits.timeout, |available| available.min(limits.timeout));
        Ok(Session {
            catalog: &self.catalog,
            dynamo: &self.dynamo,
            claims: &caller.claims,
            meter: Meter::new(limits),
            deadline: Deadline::within(available.saturating_sub(caller.arrived.elapsed())),
            now: caller.now,
            scopes,
            links: Default::default(),
            probes: &self.probes,
        })
    }

    /// Refuses a question that nothing should be spent on.
    pub fn admit<'a>(
        &'a self,
        request: &Request,
        caller: &'a Caller,
    ) -> Result<Session<'a>, Error> {
        self.session(caller)
            .and_then(|session| request.check(&self.agent.tools).map(|()| session))
    }

    pub async fn ask(
        &self,
        request: &Request,
        caller: &Caller,
        progress: Progress<'_>,
    ) -> Result<Reply, Error> {
        let session = self
            .admit(request, caller)
            .inspect_err(|error| self.log_refusal("ask", caller, error))?;
        let mut record = AskRecord {
            app: self,
            caller,
            request,
            session: &session,
            conversation: Conversation::new(&self.agent, &session, request, progress),
            outcome: None,
        };
        // The connection opens while Claude thinks. It is dropped with the question, if it is that slow.
        let warm_up = self.dynamo.warm_up().then(|()| std::future::pending());
        let outcome = tokio::select! {
            biased;
            outcome = contained(record.conversation.answer(&caller.request_id)) => outcome,
            never = warm_up => never,
        };
        record.outcome = Some(
            outcome
                .as_ref()
                .map(|reply| (reply.status, reply.reason.clone()))
                .map_err(Error::clone),
        );
        outcome.map(|reply| {
            if self.is_scripted {
                Reply {
                    usage: Usage {
                        model_calls: 0,
                        ..reply.usage
                    },
                    ..reply
                }
            } else {
                reply
            }
        })
    }

    /// One call with no model, under a question's budgets.
    pub async fn call_tool(
        &self,
        name: &str,
        input: &Json,
        caller: &Caller,
    ) -> Result<Evidence, Error> {
        let session = self.session_without_model("tool", caller)?;
        let outcome = contained(self.agent.tools.call(name, input, &session).map(Ok)).await;
        self.log_call(
            "tool",
            caller,
            &session,
            outcome.as_ref().ok(),
            outcome.as_ref().err(),
        );
        outcome
    }

    /// All the rows of one call, or an error: a file with rows missing would pass for a whole one.
    pub async fn export(&self, name: &str, input: &Json, caller: &Caller) -> Result<Table, Error> {
        let session = self.session_without_model("export", caller)?;
        let outcome = contained(async {
            let tool = self
                .agent
                .tools
                .dataset_tool(name)
                .map_err(failure_as_error)?;
            require_whole(
                tool.run(input, &session, true)
                    .await
                    .0
                    .map_err(failure_as_error)?,
            )
        });
        let outcome = outcome.await;
        let account = outcome
            .as_ref()
            .map(|table| tools::render(table, &self.catalog))
            .unwrap_or_default();
        self.log_call(
            "export",
            caller,
            &session,
            Some(&Evidence::new(name, input, Ok(account))),
            outcome.as_ref().err(),
        );
        outcome
    }

    fn session_without_model<'a>(
        &'a self,
        route: &str,
        caller: &'a Caller,
    ) -> Result<Session<'a>, Error> {
        let session = self
            .session(caller)
            .inspect_err(|error| self.log_refusal(route, caller, error))?;
        Ok(Session {
            deadline: session.deadline.without_closing_turn(),
            ..session
        })
    }

    pub fn log_refusal(&self, route: &str, caller: &Caller, error: &Error) {
        self.write_log(
            caller,
            Entry {
                route,
                error: Some(error),
                ..Entry::default()
            },
        );
    }

    fn log_call(
        &self,
        route: &str,
        caller: &Caller,
        session: &Session,
        call: Option<&Evidence>,
        error: Option<&Error>,
    ) {
        let reason = call.and_then(Evidence::shortfall);
        let status = error.is_none().then_some(if reason.is_some() {
            Status::Partial
        } else {
            Status::Complete
        });
        let usage = Usage {
            read_units: Some(session.meter.used()),
            ..Usage::default()
        };
        let calls = call.map(std::slice::from_ref).unwrap_or_default();
        self.write_log(
            caller,
            Entry {
                route,
                status,
                reason,
                error,
                calls,
                usage,
                ..Entry::default()
            },
        );
    }

    fn write_log(&self, caller: &Caller, entry: Entry) {
        let confining = self
            .catalog
            .datasets
            .iter()
            .filter_map(|dataset| caller.claims.get_key_value(&dataset.scope.as_ref()?.claim));
        let scope = confining
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        self.log.write(
            self.settings.function_name.as_deref(),
            caller,
            &Entry { scope, ..entry },
        );
    }
}

/// Logs a question when it ends, even if that is because its caller left: its tokens were spent all the same.
struct AskRecord<'a> {
    app: &'a App,
    caller: &'a Caller,
    request: &'a Request,
    session: &'a Session<'a>,
    conversation: Conversation<'a>,
    outcome: Option<Result<(Status, Option<String>), Error>>,
}

impl Drop for AskRecord<'_> {
    fn drop(&mut self) {
        let conversation = &self.conversation;
        let (status, reason, error) = match &self.outcome {
            Some(Ok((status, reason))) => (
                Some(*status),
                reason.as_deref(),
                conversation.fault.as_ref(),
            ),
            Some(Err(error)) => (None, None, Some(error)),
            None => (None, Some("caller_left"), None),
        };
        let entry = Entry {
            route: "ask",
            scope: Claims::new(),
            question: Some(&self.request.question),
            status,
            reason,
            error,
            calls: &conversation.evidence,
            usage: Usage {
                read_units: Some(self.session.meter.used()),
                ..conversation.usage()
            },
            model_request_ids: &conversation.allowance.request_ids,
        };
        self.app.write_log(self.caller, entry);
    }
}

/// A panic fails one request, not the process. Its message has gone to the log already.
async fn contained<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let outcome = AssertUnwindSafe(Box::pin(work)).catch_unwind().await;
    outcome.unwrap_or_else(|_| {
        Err(Code::Internal.with("dynask failed on this request. The log has the cause."))
    })
}

pub fn failure_as_error(failure: Failure) -> Error {
    let message = tools::explain(&failure);
    match failure {
        Failure::Input(_) => Code::BadCall.with(message),
        Failure::Stopped(Stop::Limit(_), _) => Code::OverBudget.with(message),
        Failure::Stopped(Stop::Fault { detail, .. }, _) => {
            Code::TableFailed.with(message).because(detail)
        }
    }
}

fn require_whole(table: Table) -> Result<Table, Error> {
    match &table.account.gap {
        Some(Gap::StaleList(message)) => Err(Code::TableFailed.with(message)),
        Some(Gap::Days { stop, .. } | Gap::Links(stop)) => Err(failure_as_error(Failure::Stopped(
            stop.clone(),
            "An export is whole or nothing: try a shorter range.".into(),
        ))),
        None if table.rows.len() > MAX_EXPORT_ROWS => Err(Code::OverBudget.with(format!(
            "There are over {MAX_EXPORT_ROWS} rows. Export a shorter range."
        ))),
        None => Ok(table),
    }
}
