//! The same tools over MCP, with the same scope and budgets for each call.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::app::App;
use crate::caller::Caller;
use crate::tools;

pub struct Server {
    pub app: Arc<App>,
    /// Gives the caller of each call: over stdio a new one each time, so that its clock starts then.
    pub caller: Box<dyn Fn() -> Caller + Send + Sync>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dynask", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::guide(&self.app.catalog))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.app.agent.tools.specs.iter().map(|spec| {
            let schema = spec.input_schema.as_object().cloned().unwrap_or_default();
            Tool::new(spec.name.clone(), spec.description.clone(), schema)
                .annotate(ToolAnnotations::new().read_only(true))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let input = serde_json::Value::Object(call.arguments.unwrap_or_default());
        let caller = (self.caller)();
        let work = self.app.call_tool(&call.name, &input, &caller);
        let Some(outcome) = context.ct.run_until_cancelled(work).await else {
            return Err(ErrorData::internal_error("The call was cancelled.", None));
        };
        let result = match outcome {
            Ok(evidence) if evidence.error().is_none() => {
                CallToolResult::success(vec![ContentBlock::text(evidence.content())])
            }
            Ok(evidence) => CallToolResult::error(vec![ContentBlock::text(evidence.content())]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        };
        Ok(result.into())
    }
}
