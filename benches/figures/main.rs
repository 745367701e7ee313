//! Measures the figures in the docs by running the built binary: `cargo bench -- --help`.

mod clusters;
mod demo;
mod diagnosis;
mod drill;
mod gathering;
mod generator;
mod live;
mod logs;
mod metrics;
mod otlp;
mod picture;
mod planning;
mod process;
mod recording;
mod screen;
mod storm;
mod stress;
#[expect(clippy::unwrap_used, reason = "it starts its servers as the tests do")]
mod team;
#[path = "../../tests/guardian/support/terminal.rs"]
mod terminal;
mod traces;

// Shared with the tests, where a panic is the way to fail.
#[expect(clippy::unwrap_used, clippy::panic)]
#[path = "../../tests/guardian/support"]
mod servers {
    pub mod clock;
    pub mod daemon;
    pub mod jaeger;
    pub mod llama;
    pub mod opensearch;
    pub mod postgres;
    pub mod prometheus;
}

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
    /// Peak memory of `guardian diagnose` on ten million spans; needs GNU time
    DiagnosisMemory,
    /// Write seeded incidents of made-up systems, for `diagnosis` to score
    Generate(generator::Options),
    /// Accuracy of a live incident on labelled incidents in real stores; needs Prometheus, Jaeger and OpenSearch
    Live(live::accuracy::Cases),
    /// Time, queries and memory of the first ranking in a large namespace; needs Prometheus
    LiveScale(live::scale::Sizes),
    /// Break a real system, approve guardian's first action, and score it; needs `.ci/install`
    Drill(drill::Drill),
    /// Accuracy and time of the Kubernetes checks on a folder of labelled namespaces
    Clusters(clusters::Cases),
    /// Time of `guardian diagnose` on a namespace of many pods
    ClusterSize(clusters::Size),
    /// Print the README's picture of the demo, as SVG
    Picture,
    /// The screen: first frame, idle cost, frame and seek times, and keys during a storm
    Screen(screen::Parts),
    /// Time from an alert to each source's answer, and the cost of following a long log file
    Gathering,
    /// Alerts stored a second in a storm, beside Alertmanager
    Storm(storm::Storm),
    /// The engine under what is slow, long or repeated
    #[command(subcommand)]
    Stress(stress::Load),
    /// Spans taken in a second beside Jaeger, and memory and keys during such a flood
    Otlp(otlp::Flood),
    /// Size of a planning request, and guardian's own time around the model
    Planning,
    /// Time of a search over a long history
    Search {
        #[arg(default_value_t = 10_000)]
        incidents: usize,
    },
    /// How often a search finds the right runbook. It needs llama.cpp, from `.ci/install`
    Recall,
    /// Time until a standby takes over from a killed, paused or stopped server; needs PostgreSQL
    Takeover(team::takeover::Rounds),
    /// Time until an event has reached 50 clients; needs PostgreSQL
    FanOut(team::fan_out::Crowd),
    /// Time of `guardian logs` beside lnav and wc
    Logs(logs::Speed),
    /// Peak memory and time of `guardian logs` as its input grows
    LogMemory(logs::Memory),
    /// Grouping accuracy of `guardian logs` on a folder of labelled logs
    LogAccuracy(logs::Labelled),
    /// Time of `guardian metrics` as its series grow, as services and as the pods of one
    Metrics,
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
        Figure::DiagnosisMemory => diagnosis::memory(&binary),
        Figure::Generate(arguments) => generator::write(&arguments),
        Figure::Live(arguments) => live::accuracy::measure(&binary, arguments),
        Figure::LiveScale(arguments) => live::scale::measure(&binary, arguments),
        Figure::Drill(arguments) => drill::run(&binary, &arguments),
        Figure::Clusters(arguments) => clusters::accuracy(&binary, arguments),
        Figure::ClusterSize(arguments) => clusters::speed(&binary, arguments),
        Figure::Picture => picture::print(&binary),
        Figure::Screen(parts) => screen::run(&binary, parts),
        Figure::Gathering => gathering::timings(&binary),
        Figure::Storm(arguments) => storm::intake(&binary, &arguments),
        Figure::Stress(load) => stress::run(&binary, &load),
        Figure::Otlp(arguments) => otlp::flood(&binary, &arguments),
        Figure::Planning => planning::own_time(&binary),
        Figure::Search { incidents } => planning::search(&binary, incidents),
        Figure::Recall => planning::recall(&binary),
        Figure::Takeover(arguments) => team::takeover::measure(&binary, &arguments),
        Figure::FanOut(arguments) => team::fan_out::measure(&binary, arguments),
        Figure::Logs(arguments) => logs::speed(&binary, arguments),
        Figure::LogMemory(arguments) => logs::memory(&binary, arguments),
        Figure::LogAccuracy(arguments) => logs::accuracy(&binary, arguments),
        Figure::Metrics => metrics::growth(&binary),
        Figure::Traces(arguments) => traces::speed(&binary, arguments),
        Figure::TraceAnswers(arguments) => traces::answers(&binary, arguments),
    }
}
