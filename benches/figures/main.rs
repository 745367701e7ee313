//! Measures the figures in the docs by running the built binary: `cargo bench -- --help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Cli {
    /// The guardian to measure
    #[arg(long, global = true, default_value = env!("CARGO_BIN_EXE_guardian"))]
    binary: PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, global = true, hide = true)]
    bench: bool,
    #[command(subcommand)]
    figure: Figure,
}

#[derive(Subcommand)]
enum Figure {}

fn main() -> anyhow::Result<()> {
    let Cli { binary, figure, .. } = Cli::parse();
    match figure {}
}
