//! guardian: a terminal copilot for on-call engineers.

mod alerts;
mod backend;
mod cli;
mod config;
#[cfg(test)]
#[path = "../tests/guardian/support/daemon.rs"]
mod daemon;
mod demo;
mod diagnosis;
mod engine;
mod eval;
mod evidence;
mod gate;
mod health;
mod http;
mod incident;
mod journal;
mod knowledge;
mod mcp;
mod pem;
mod planner;
mod policy;
mod report;
mod sources;
mod text;
mod tui;
mod workflow;

fn main() -> std::process::ExitCode {
    cli::run()
}
