//! Greets a server, in whichever revision of the protocol it speaks.

use std::error::Error;

use futures::future::BoxFuture;
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use tokio::process::{ChildStdin, ChildStdout};

pub type McpService = RunningService<RoleClient, ClientConfig>;
pub type Greeting = BoxFuture<'static, Result<McpService, ClientInitializeError>>;

pub fn over_pipes(pipes: (ChildStdout, ChildStdin)) -> Greeting {
    Box::pin(greet(pipes))
}

pub fn over_http(client: reqwest::Client, config: StreamableHttpClientTransportConfig) -> Greeting {
    Box::pin(greet(StreamableHttpClientTransport::with_client(client, config)))
}

async fn greet<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<McpService, ClientInitializeError> {
    let either_era = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let guardian = Implementation::new("guardian", env!("CARGO_PKG_VERSION"));
    let client = ClientConfig::new(ClientCapabilities::default(), guardian);
    let service = client.serve_with_lifecycle(transport, either_era).await?;
    // A cached definition would defeat the check that precedes each call.
    service.set_response_cache_config(ClientCacheConfig::disabled()).await;
    Ok(service)
}
