//! guardian's own MCP servers.

mod alertmanager;
mod evidence;
mod kubernetes;
mod toolbox;

pub use super::wire::{Preview, Reversal};
pub use crate::sources::kubernetes::api::Credentials;
pub use alertmanager::Alertmanager;
pub use evidence::EvidenceServer;
pub use kubernetes::Kubernetes;
pub use toolbox::{Invocation, ToolError, Toolbox, http_service, serve_stdio, tool};
