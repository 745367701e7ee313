//! guardian's own MCP servers.

mod toolbox;

pub use super::wire::{Preview, Reversal};
pub use toolbox::{Invocation, ToolError, Toolbox, http_service, serve_stdio, tool};
