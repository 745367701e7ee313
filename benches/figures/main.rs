//! Measures the figures in the docs by running the built binary: `cargo bench -- --help`.

mod demo;
mod diagnosis;
mod storm;
mod traces;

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
enum Figure {
    /// Time to the alert, the plan and verified recovery in each demo scenario
    Demo,
    /// Accuracy and time of `guardian diagnose` on a folder of labelled incidents
    Diagnosis(diagnosis::Cases),
    /// Time of `guardian diagnose` on one case and on one ten times its size
    DiagnosisGrowth,
    /// Alerts stored a second in a storm, beside Alertmanager
    Storm(storm::Storm),
    /// Time and memory of `guardian traces` on a million spans
    Traces(traces::Speed),
    /// Check `guardian traces` against the expected answers for public files
    TraceAnswers(traces::Answers),
}

fn main() -> anyhow::Result<()> {
    let Cli { binary, figure, .. } = Cli::parse();
    match figure {
        Figure::Demo => demo::timings(&binary),
        Figure::Diagnosis(arguments) => diagnosis::accuracy(&binary, arguments),
        Figure::DiagnosisGrowth => diagnosis::growth(&binary),
        Figure::Storm(arguments) => storm::intake(&binary, &arguments),
        Figure::Traces(arguments) => traces::speed(&binary, arguments),
        Figure::TraceAnswers(arguments) => traces::answers(&binary, arguments),
    }
}
