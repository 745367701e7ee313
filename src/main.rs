//! guardian: a terminal copilot for on-call engineers. `docs/architecture.md` draws the layers.

mod alerts;
mod backend;
mod cli;
mod collect;
mod config;
#[cfg(test)]
#[path = "../tests/guardian/support/daemon.rs"]
mod daemon;
mod demo;
mod engine;
mod eval;
mod gate;
mod health;
mod http;
mod incident;
mod io;
#[cfg(test)]
#[path = "../tests/guardian/support/jaeger.rs"]
mod jaeger;
mod journal;
mod knowledge;
mod mcp_client;
mod mcp_servers;
#[cfg(test)]
#[path = "../tests/guardian/support/opensearch.rs"]
mod opensearch;
mod planner;
mod policy;
mod report;
#[cfg(test)]
#[path = "analysis/evidence/traces/sample.rs"]
mod sample;
mod stores;
mod tui;
mod workflow;
mod writer;

use guardian_analysis::{cluster, diagnosis, evidence, service, text};
use guardian_facades::{diff, json_schema, mcp, sql};

fn main() -> std::process::ExitCode {
    cli::run()
}
