//! guardian's use of four large libraries that are off its hot paths.
//!
//! Generic code is compiled in the crate that names its types, at that crate's optimisation. These
//! libraries are mostly generic, so they are called from here, where the release profile optimises
//! nothing. Keep what is public free of type parameters, and box the futures: an `async fn` too is
//! compiled by its caller.

pub mod diff;
pub mod json_schema;
pub mod mcp;
pub mod sql;

/// A tool call's arguments, by name.
pub type Arguments = serde_json::Map<String, serde_json::Value>;
