//! guardian's own MCP servers.

mod alertmanager;
mod commands;
mod evidence;
mod kubernetes;

pub use crate::io::kubernetes::Credentials;
pub use crate::mcp::server::{Invocation, ToolError, Toolbox, http_service, serve_stdio};
pub use crate::mcp::wire::{Preview, Reversal};
pub use crate::mcp_client::tool;
pub use alertmanager::Alertmanager;
pub use commands::Commands;
pub use evidence::EvidenceServer;
pub use kubernetes::Kubernetes;
