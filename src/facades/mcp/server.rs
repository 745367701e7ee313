//! Serves a set of typed tools over the protocol, so that each server states only what it does.

use std::sync::Arc;

use futures::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, ResourceContents, ServerCapabilities, ServerConfig,
    Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::wire::{self, Preview};
use crate::Arguments;

pub trait Toolbox: Send + Sync + 'static {
    const NAME: &str;
    /// Whether `review` is offered.
    const REVIEWS: bool = false;

    fn tools(&self) -> Vec<Tool>;

    /// Runs before each listing, for tools whose schemas follow the world.
    fn refresh(&self) -> impl Future<Output = Result<(), ToolError>> + Send {
        async { Ok(()) }
    }

    /// A string is sent as it is, and any other value as JSON.
    fn call(&self, call: Invocation) -> impl Future<Output = Result<Value, ToolError>> + Send;

    /// What `call` would do. It must change nothing.
    fn review(&self, _: Invocation) -> impl Future<Output = Result<Preview, ToolError>> + Send {
        async { Ok(Preview::default()) }
    }
}

pub struct Invocation {
    pub tool: String,
    pub arguments: Arguments,
    /// The review's precondition, when an approved call carries one.
    pub precondition: Option<Value>,
}

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// Nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// Something may have been changed.
    #[error("{0}")]
    Uncertain(String),
}

impl From<String> for ToolError {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}

impl Invocation {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        serde_json::from_value(self.arguments.clone().into())
            .map_err(|error| format!("wrong arguments for {}: {error}", self.tool).into())
    }
}

/// A `Toolbox` as a trait object, so that the protocol is compiled once for all of them.
pub trait DynToolbox: Send + Sync {
    fn info(&self) -> ServerConfig;
    fn offered(&self) -> Vec<Tool>;
    fn boxed_refresh(&self) -> BoxFuture<'_, Result<(), ToolError>>;
    fn boxed_call(&self, call: Invocation) -> BoxFuture<'_, Result<Value, ToolError>>;
    fn boxed_review(&self, call: Invocation) -> BoxFuture<'_, Result<Preview, ToolError>>;
}

impl<T: Toolbox> DynToolbox for T {
    fn info(&self) -> ServerConfig {
        info(T::NAME, T::REVIEWS)
    }

    fn offered(&self) -> Vec<Tool> {
        self.tools()
    }

    fn boxed_refresh(&self) -> BoxFuture<'_, Result<(), ToolError>> {
        Box::pin(self.refresh())
    }

    fn boxed_call(&self, call: Invocation) -> BoxFuture<'_, Result<Value, ToolError>> {
        Box::pin(self.call(call))
    }

    fn boxed_review(&self, call: Invocation) -> BoxFuture<'_, Result<Preview, ToolError>> {
        Box::pin(self.review(call))
    }
}

fn info(name: &str, offers_reviews: bool) -> ServerConfig {
    let mut capabilities = ServerCapabilities::builder().enable_tools().build();
    if offers_reviews {
        capabilities.resources = Some(Default::default());
        capabilities.experimental =
            Some([(wire::REVIEW_CAPABILITY.into(), JsonObject::new())].into());
    }
    let identity = Implementation::new(name, env!("CARGO_PKG_VERSION"));
    ServerConfig::new(capabilities).with_server_info(identity)
}

/// Serves until standard input closes.
pub fn serve_stdio(toolbox: Arc<dyn DynToolbox>) -> BoxFuture<'static, anyhow::Result<()>> {
    Box::pin(async {
        ToolServer(toolbox).serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}

/// A router that serves streamable HTTP at `/mcp`, to loopback host names only.
pub fn http_service(toolbox: Arc<dyn DynToolbox>) -> axum::Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let host = move || Ok(ToolServer(toolbox.clone()));
    let service =
        StreamableHttpService::new(host, Arc::new(NeverSessionManager::default()), config);
    axum::Router::new().route_service("/mcp", service)
}

struct ToolServer(Arc<dyn DynToolbox>);

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        self.0.info()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let refreshed = self.0.boxed_refresh().await;
        refreshed.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(self.0.offered()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut call =
            self.invocation(request.name.into(), request.arguments.unwrap_or_default())?;
        call.precondition = context.meta.get(wire::PRECONDITION).cloned();
        let result = match self.0.boxed_call(call).await {
            Ok(Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Ok(json) => CallToolResult::success(vec![ContentBlock::text(json.to_string())]),
            Err(error) => {
                let mut result = CallToolResult::error(vec![ContentBlock::text(error.to_string())]);
                result.meta = matches!(error, ToolError::Uncertain(_))
                    .then(|| JsonObject::from_iter([(wire::UNCERTAIN.into(), true.into())]).into());
                result
            }
        };
        Ok(result.into())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let (tool, arguments) = wire::parse_review_uri(&request.uri)
            .ok_or_else(|| ErrorData::resource_not_found("there is no such resource", None))?;
        let preview = self.0.boxed_review(self.invocation(tool, arguments)?).await;
        let preview =
            preview.map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        let text = serde_json::json!(preview).to_string();
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, request.uri)]).into())
    }
}

impl ToolServer {
    fn invocation(&self, tool: String, arguments: Arguments) -> Result<Invocation, ErrorData> {
        if !self.0.offered().iter().any(|offered| offered.name == tool) {
            return Err(ErrorData::invalid_params(format!("there is no tool {tool}"), None));
        }
        Ok(Invocation { tool, arguments, precondition: None })
    }
}
