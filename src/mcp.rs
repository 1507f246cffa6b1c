//! The same tools over MCP, with the same scope and budgets for each call.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value as Json;

use crate::app::App;
use crate::caller::Caller;
use crate::tools::{self, DirectCall, Evidence};
use crate::wording::{Language, as_of, cause};

pub struct Server {
    pub app: Arc<App>,
    /// Gives the caller of each call: over stdio a new one each time, so that its clock starts then.
    pub caller: Box<dyn Fn() -> Caller + Send + Sync>,
}

impl Server {
    fn instructions(&self) -> String {
        let catalog = &self.app.catalog;
        let clock = catalog.clock((self.caller)().now);
        format!(
            "It is now {clock}, or as the latest result's `now` says. {}",
            tools::guide(catalog)
        )
    }

    /// No code labels the answer that a client writes, so a result's first words say what the answer must.
    fn content(&self, evidence: &Evidence, caller: &Caller) -> String {
        let Some(Json::Object(result)) = evidence.result() else {
            return evidence.content();
        };
        let mut labelled = serde_json::Map::new();
        if let Some(shortfall) = evidence.shortfall() {
            let cause = cause(&shortfall.reason, Language::English);
            labelled.insert(
                "partial".into(),
                format!("PARTIAL RESULT: {cause}. Say so before any figure.").into(),
            );
        }
        if let Some(as_of) = as_of(evidence.table(), Language::English) {
            labelled.insert("as_of".into(), format!("{as_of} Say so.").into());
        }
        labelled.extend(result);
        labelled
            .entry("now")
            .or_insert(self.app.catalog.clock(caller.now).into());
        Json::Object(labelled).to_string()
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dynask", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // Many clients drop a server's instructions, so the guide goes with the first tool as well.
        let mut guide = Some(tools::guide(&self.app.catalog));
        let tools = self.app.agent.tools.specs.iter().map(|spec| {
            let description = match guide.take() {
                Some(guide) => format!(
                    "{}\n\nFor all of this server's tools:\n{guide}",
                    spec.description
                ),
                None => spec.description.clone(),
            };
            let schema = spec.input_schema.as_object().cloned().unwrap_or_default();
            Tool::new(spec.name.clone(), description, schema)
                .annotate(ToolAnnotations::new().read_only(true))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = DirectCall::new(
            &call.name,
            &Json::Object(call.arguments.unwrap_or_default()),
        );
        let caller = (self.caller)();
        let work = self.app.call_tool(&call, &caller);
        let Some(outcome) = context.ct.run_until_cancelled(work).await else {
            return Err(ErrorData::internal_error("The call was cancelled.", None));
        };
        let result = match outcome {
            Ok(evidence) if evidence.error().is_none() => {
                CallToolResult::success(vec![ContentBlock::text(self.content(&evidence, &caller))])
            }
            Ok(evidence) => CallToolResult::error(vec![ContentBlock::text(evidence.content())]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        };
        Ok(result.into())
    }
}
