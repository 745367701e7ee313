//! Each labelled incident in real stores, with one alert on its front service, beside `diagnose` on its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use jiff::Timestamp;
use serde_json::Value;

use super::stock_names::Table;
use super::{Engine, is_ranking, telemetry};
use crate::diagnosis::Label;
use crate::servers::{jaeger, opensearch};

/// A case is moved so that it ends when its loading is likely to be over: this many seconds from now,
/// and one more for so many spans and log lines.
const LOADING_SECONDS: i64 = 2;
const RECORDS_PER_SECOND: usize = 8000;

#[derive(Args)]
pub struct Cases {
    /// As for `diagnosis`, with `traces.jsonl.gz` in OTLP and `logs.jsonl.gz` with a `timestamp`
    folder: PathBuf,
    /// Only the cases whose `dataset/case` has this in it
    #[arg(long, default_value = "")]
    only: String,
    /// List the cases in which the two disagree
    #[arg(long)]
    misses: bool,
}

pub fn measure(binary: &Path, Cases { folder, only, misses }: Cases) -> anyhow::Result<()> {
    let (runtime, scratch) = (tokio::runtime::Runtime::new()?, tempfile::tempdir()?);
    let mut log_store = None;
    let mut sets = BTreeMap::<String, [f64; 7]>::new();
    for label in csv::Reader::from_path(folder.join("labels.csv"))?.deserialize() {
        let Label { dataset, case, root_cause_service } = label?;
        let name = format!("{dataset}/{case}");
        if !name.contains(&only) {
            continue;
        }
        let case = folder.join(&name);
        let has_logs = case.join("logs.jsonl.gz").exists();
        let logs = has_logs
            .then(|| log_store.get_or_insert_with(|| opensearch::start(scratch.path())).1.clone());
        let rankings =
            runtime.block_on(play(binary, &case, logs.as_deref())).context(name.clone())?;
        let place = |ranking: &Value| {
            let mut suspects = ranking["suspects"].as_array().into_iter().flatten();
            suspects
                .position(|one| root_cause_service.split('|').any(|cause| one["service"] == cause))
        };
        let [files, first, live] = rankings.each_ref().map(place);
        if misses && (files == Some(0)) != (live == Some(0)) {
            eprintln!(
                "{name}: {root_cause_service} is at {files:?} in files and {live:?} live; {}",
                rankings[2]["suspects"][0]
            );
        }
        let within = |place: Option<usize>, max| f64::from(place.is_some_and(|place| place < max));
        let is_suspect = f64::from(rankings[2]["verdict"] == "suspect");
        let figures = [
            1.0,
            within(files, 1),
            within(files, 3),
            within(live, 1),
            within(live, 3),
            within(first, 1),
            is_suspect,
        ];
        for set in [dataset, "~all".to_owned()] {
            sets.entry(set)
                .or_default()
                .iter_mut()
                .zip(figures)
                .for_each(|(sum, figure)| *sum += figure);
        }
    }
    println!(
        "| set | cases | files, AC@1 / AC@3 | live | live, first ranking | live, called suspect |\n|---|--:|---|---|--:|--:|"
    );
    for (set, [cases, sums @ ..]) in sets {
        let [a, b, c, d, first, suspect] = sums.map(|sum| format!("{:.3}", sum / cases));
        println!(
            "| {} | {cases} | {a} / {b} | {c} / {d} | {first} | {suspect} |",
            set.trim_start_matches('~')
        );
    }
    Ok(())
}

/// The ranking of the files, and the first and the last of the incident's first gathering.
async fn play(binary: &Path, case: &Path, log_store: Option<&str>) -> anyhow::Result<[Value; 3]> {
    let about: Value = serde_json::from_slice(&fs::read(case.join("case.json"))?)?;
    let alerted: Timestamp = about["alert_time"].as_str().context("no alert_time")?.parse()?;
    let files = Command::new(binary)
        .args(["diagnose", "--json", &format!("--at={alerted}")])
        .arg(case)
        .env_clear()
        .output()?;
    let table = Table::read(&case.join("metrics.csv"))?;
    let mut spans = telemetry::zipkin_spans(&telemetry::documents(&case.join("traces.jsonl.gz"))?);
    let logs = telemetry::documents(&case.join("logs.jsonl.gz"))?;
    let front = telemetry::front_service(&spans)
        .or(table.busiest())
        .or_else(|| logs.first()?["service"].as_str());
    let front = front.context("it has no service")?.to_owned();

    let end = Timestamp::now().as_second()
        + LOADING_SECONDS
        + ((spans.len() + logs.len()) / RECORDS_PER_SECOND) as i64;
    let shift = end - table.last;
    let (prometheus, folder) = (table.record(shift).serve(&[]), tempfile::tempdir()?);
    let trace_store = (!spans.is_empty()).then(|| jaeger::start(folder.path()));
    let mut sources = vec![("metrics", "prometheus", prometheus.url.as_str())];
    if let Some((_, [url, zipkin])) = &trace_store {
        telemetry::load_spans(zipkin, &mut spans, shift).await?;
        sources.push(("traces", "jaeger", url));
    }
    if let Some(url) = log_store {
        telemetry::load_logs(url, logs, shift).await?;
        sources.push(("logs", "opensearch", url));
    }
    let engine = Engine::start(binary, &sources).await?;
    let wait = Timestamp::from_second(end)?.duration_since(Timestamp::now());
    tokio::time::sleep(Duration::try_from(wait).unwrap_or_default()).await;
    engine.alert(&front, Timestamp::from_second(alerted.as_second() + shift)?).await?;

    let events = engine.gathered().await?;
    let rankings = || events.iter().filter(is_ranking);
    let (first, last) =
        rankings().next().zip(rankings().next_back()).context("nothing was ranked")?;
    Ok([
        serde_json::from_slice(&files.stdout)?,
        engine.ranking(first).await?,
        engine.ranking(last).await?,
    ])
}
