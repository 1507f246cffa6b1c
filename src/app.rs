//! What a process builds once, and the three things that it does for any way in: ask, call a tool, export.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use aws_config::{BehaviorVersion, SdkConfig};
use futures::FutureExt;
use futures::future::{join, join_all};
use serde_json::{Value as Json, json};

use crate::agent::{Agent, Conversation, Progress, Reply, Request, Usage, system_prompt};
use crate::budget::Deadline;
use crate::caller::Caller;
use crate::catalog::Catalog;
use crate::claude::{Claude, Prefix};
use crate::copy::Copies;
use crate::coverage::{Reason, Status};
use crate::dynamo::Dynamo;
use crate::error::{Code, Error};
use crate::log::{Entry, Log};
use crate::net::Net;
use crate::query::{Access, Claims};
use crate::settings::Settings;
use crate::tools::{DirectCall, Evidence, Outcome, Session, Tables, Tool, Tools};

/// The outside world, as an [`App`] reaches it.
pub struct Services {
    /// For Claude's API.
    pub net: Net,
    /// For Secrets Manager and Bedrock.
    pub aws: SdkConfig,
    /// For DynamoDB. It differs from `aws` only in the demo.
    pub tables: SdkConfig,
}

impl Services {
    /// Pinned, so that an upgrade of the SDK changes no default unseen.
    pub fn behavior() -> BehaviorVersion {
        BehaviorVersion::v2026_12_14()
    }

    /// With the region and credentials that the AWS SDK finds.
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
    pub tables: Tables,
    /// For the sign-in service.
    pub net: Net,
    pub log: Log,
    /// Questions that the page offers.
    pub samples: Vec<&'static str>,
    /// Those that it offers after an answer, by language.
    pub follow_ups: Json,
    /// The demo's script stands in for Claude.
    pub is_scripted: bool,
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
        let claude = Claude::new(&settings, &services.aws, services.net.clone())?;
        let copy_name = settings
            .copy
            .as_ref()
            .filter(|_| !catalog.copy.tables.is_empty());
        let copies = copy_name.map(|name| Copies::new(&services.tables, name));
        Ok(Self {
            agent: Agent {
                claude,
                tools,
                prefix,
                limits: settings.limits,
            },
            tables: Tables {
                dynamo: Dynamo::new(&services.tables),
                surveys: Default::default(),
                copies,
            },
            net: services.net,
            settings,
            catalog,
            log,
            samples: Vec::new(),
            follow_ups: json!({}),
            is_scripted: false,
        })
    }

    /// The rows that a caller may see, or the refusal of a caller who may see none.
    pub fn access(&self, caller: &Caller) -> Result<Access<'_>, Error> {
        Access::of(&self.catalog, &caller.claims, caller.now)
            .map_err(|error| Code::Forbidden.with(error.to_string()))
    }

    /// Refuses a question that nothing should be spent on.
    pub fn admit(&self, request: &Request, caller: &Caller) -> Result<Access<'_>, Error> {
        let access = self.access(caller)?;
        request.check(&self.agent.tools)?;
        Ok(access)
    }

    pub async fn ask(
        &self,
        request: &Request,
        caller: &Caller,
        progress: Progress<'_>,
    ) -> Result<Reply, Error> {
        let access = self
            .admit(request, caller)
            .inspect_err(|error| self.log_refusal("ask", caller, error))?;
        let session = Session::new(
            &self.tables,
            access,
            &caller.claims,
            &self.settings.limits,
            self.deadline(caller),
        );
        let mut record = AskRecord {
            app: self,
            caller,
            request,
            session: &session,
            conversation: Conversation::new(&self.agent, &session, request, progress),
            end: End::CallerLeft,
        };
        // The connection opens and the copies' state comes while Claude thinks. Both are dropped with the question, if
        // they are that slow.
        let copies = self
            .tables
            .copies
            .iter()
            .map(|copies| copies.published(&self.catalog));
        let warm_up =
            join(self.tables.dynamo.warm_up(), join_all(copies)).then(|_| std::future::pending());
        let outcome = tokio::select! {
            biased;
            outcome = contained(record.conversation.answer(&caller.request_id)) => outcome,
            never = warm_up => never,
        };
        record.end = match &outcome {
            Ok(reply) => End::Replied {
                status: reply.status,
                reason: reply.reason.clone(),
            },
            Err(error) => End::Failed(error.clone()),
        };
        let mut reply = outcome?;
        if self.is_scripted {
            reply.usage.model_calls = 0;
        }
        Ok(reply)
    }

    /// One call with no model, under a question's budgets.
    pub async fn call_tool(&self, call: &DirectCall, caller: &Caller) -> Result<Evidence, Error> {
        let session = self.session_without_model("tool", caller)?;
        let work = async {
            self.agent
                .tools
                .prepare_turn(std::slice::from_ref(call), &session)
                .await;
            Ok(self.agent.tools.call(call, &session).await)
        };
        let outcome = contained(work).await;
        self.log_call(
            "tool",
            caller,
            &session,
            outcome.as_ref().ok(),
            outcome.as_ref().err(),
        );
        outcome
    }

    /// The evidence holds a table.
    pub async fn export(&self, call: &DirectCall, caller: &Caller) -> Result<Evidence, Error> {
        let session = self.session_without_model("export", caller)?;
        let tools = &self.agent.tools;
        let exported = contained(tools.export(call, &session).map(Ok)).await;
        let exported = exported.inspect_err(|error| self.log_refusal("export", caller, error))?;
        let error = exported.as_ref().err().cloned().map(Error::from);
        let outcome = exported
            .map(Arc::new)
            .map_or_else(Outcome::Failed, Outcome::Table);
        let evidence = tools.evidence(call, outcome, &session.access);
        self.log_call("export", caller, &session, Some(&evidence), error.as_ref());
        error.map_or(Ok(evidence), Err)
    }

    fn deadline(&self, caller: &Caller) -> Deadline {
        Deadline::within(caller.time_left(self.settings.limits.timeout))
    }

    pub fn session_without_model<'a>(
        &'a self,
        route: &str,
        caller: &'a Caller,
    ) -> Result<Session<'a>, Error> {
        let access = self
            .access(caller)
            .inspect_err(|error| self.log_refusal(route, caller, error))?;
        let deadline = self.deadline(caller).without_closing_turn();
        Ok(Session::new(
            &self.tables,
            access,
            &caller.claims,
            &self.settings.limits,
            deadline,
        ))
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
        let shortfall = call.and_then(Evidence::shortfall);
        let entry = Entry {
            route,
            status: call.map(Evidence::status).filter(|_| error.is_none()),
            reason: shortfall.as_ref().map(|shortfall| shortfall.reason.code()),
            error,
            calls: call.map(std::slice::from_ref).unwrap_or_default(),
            usage: Usage {
                read_units: Some(session.meter.used()),
                scanned_bytes: session.scanned_bytes().map(Some),
                ..Usage::default()
            },
            ..Entry::default()
        };
        self.write_log(caller, entry);
    }

    fn write_log(&self, caller: &Caller, entry: Entry) {
        let mut scope = Claims::new();
        for name in self
            .catalog
            .datasets
            .iter()
            .filter_map(|dataset| Some(&dataset.scope.as_ref()?.claim))
        {
            if let Some(value) = caller.claims.get(name) {
                scope.insert(name.clone(), value.clone());
            }
        }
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
    end: End,
}

enum End {
    Replied {
        status: Status,
        reason: Option<Reason>,
    },
    Failed(Error),
    CallerLeft,
}

impl Drop for AskRecord<'_> {
    fn drop(&mut self) {
        let conversation = &self.conversation;
        let mut entry = Entry {
            route: "ask",
            question: Some(&self.request.question),
            calls: &conversation.evidence,
            // The log counts the units that a confined caller is not told of.
            usage: Usage {
                read_units: Some(self.session.meter.used()),
                scanned_bytes: self.session.scanned_bytes().map(Some),
                ..conversation.usage()
            },
            model_request_ids: &conversation.allowance.request_ids,
            ..Entry::default()
        };
        match &self.end {
            End::Replied { status, reason } => {
                entry.status = Some(*status);
                entry.reason = reason.as_ref().map(Reason::code);
                entry.error = conversation.fault.as_ref();
            }
            End::Failed(error) => entry.error = Some(error),
            End::CallerLeft => entry.reason = Some("caller_left"),
        }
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
