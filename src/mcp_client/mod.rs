//! The Model Context Protocol client, which reads and acts.
//!
//! The raw client is private. A `Reader` makes only the reads that the config names, and an
//! `Executor` only the call in a `Permit`. Neither ever sends a call twice.

mod catalog;
mod child;
mod executor;
mod link;
mod reader;
mod result;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod tool;

pub use catalog::Servers;
pub use executor::Executor;
pub use reader::Reader;
pub use settings::{McpServerSettings, server_of};
pub use tool::tool;
