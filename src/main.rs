//! guardian: a terminal copilot for on-call engineers.

mod cli;
mod evidence;
mod sources;
mod text;

fn main() -> std::process::ExitCode {
    cli::run()
}
