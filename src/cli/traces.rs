//! `guardian traces`: the conclusion from trace files, and the trees that show it.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::Serialize;

use super::reading::time_or_age;
use super::{Global, output};
use crate::evidence::Window;
use crate::evidence::metrics::CsvOptions;
use crate::evidence::traces::{
    self, Cleaner, Focus, Overview, ReadError, Span, SpanRow, Trace, TraceId, TraceSummary,
    TraceView,
};
use crate::io::input;
use crate::stores::files;
use crate::text::table::Table;
use crate::text::{Redactor, SafeText, human};

const TREES_PRINTED: usize = 2;
const TRACES_PER_PART: usize = 4096;
const PARTS_PER_BATCH: usize = 16;
const BAR_CELLS: usize = 20;
const NAME_CELLS: usize = 56;

#[derive(Args)]
pub struct TracesArguments {
    /// Trace files (OTLP, Jaeger, Zipkin, Tempo, X-Ray or a console exporter's), folders of them, or `-`
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show one trace, by its id or the start of it
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// Keep the traces that failed with this code, such as 503, UNAVAILABLE or timeout
    #[arg(long, value_name = "CODE")]
    error: Option<String>,
    /// Keep the traces that took at least this long, such as 500ms
    #[arg(long, value_name = "DURATION")]
    slow: Option<SignedDuration>,
    /// Keep the traces that reach this service, and judge them from there down
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// When the trouble began, as a time or an age such as 15m; earlier traces are the baseline
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// List every trace instead, slowest first
    #[arg(long)]
    list: bool,
    /// The most rows to show of one trace [default: 60; with --trace or --json, 20000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rows: Option<u32>,
}

#[derive(Serialize)]
struct TracesReport<'a> {
    headline: String,
    #[serde(flatten)]
    summary: &'a TraceSummary,
}

pub fn run(global: &Global, arguments: &TracesArguments) -> anyhow::Result<()> {
    let config = global.config()?;
    let (settings, redactor) = (&config.evidence.traces(), &config.redactor());
    let onset = |text| time_or_age("--at", text, &CsvOptions::default(), Timestamp::now());
    let at = arguments.at.as_deref().map(onset).transpose()?;
    // The process ends here, and freeing millions of spans one by one would only delay that.
    let spans = read_spans(&arguments.paths, redactor)?.leak();
    let traces = Trace::all(spans).leak();
    let focus = arguments.focus(traces, at, global.json)?;
    let summary = TraceSummary::from_traces(traces, &focus, settings, redactor);
    if global.json {
        Ok(print_json(&summary, &focus.select(traces), redactor)?)
    } else if arguments.list {
        let selected = focus.select(traces);
        let parts = selected.par_chunks(TRACES_PER_PART);
        output::print(list(parts.flat_map_iter(|part| overviews(part, redactor)).collect()))
    } else {
        output::print(report(&summary))
    }
}

impl TracesArguments {
    fn focus(&self, traces: &[Trace], at: Option<Timestamp>, json: bool) -> anyhow::Result<Focus> {
        if let Some(service) = &self.service
            && !traces.iter().any(|trace| trace.reaches(service))
        {
            bail!(
                "no trace reaches {service}; `guardian service {service} PATH` names the nearest"
            );
        }
        let default_rows = if json || self.trace.is_some() { 20_000 } else { 60 };
        Ok(Focus {
            service: self.service.clone(),
            window: at.map(|onset| Window { start: Timestamp::MIN, onset, end: Timestamp::MAX }),
            trace_id: self.trace.as_deref().map(|id| find_trace(traces, id)).transpose()?,
            error_code: self.error.clone(),
            slower_than_ms: self.slow.map(|slow| slow.as_millis_f64()),
            max_rows: self.rows.unwrap_or(default_rows) as usize,
        })
    }
}

fn find_trace(traces: &[Trace], wanted: &str) -> anyhow::Result<TraceId> {
    let (exact, start) = (TraceId::parse(wanted), wanted.trim().to_lowercase());
    let ids = traces.iter().map(|trace| trace.id);
    if ids.clone().any(|id| *id == exact) {
        return Ok(exact);
    }
    match Vec::from_iter(ids.filter(|id| id.as_str().starts_with(&start)))[..] {
        [id] => Ok(id.clone()),
        [] => bail!("no trace has the id {wanted}; --list shows those that were read"),
        ref several => bail!("{} trace ids start with {wanted}; give more of it", several.len()),
    }
}

/// Every span in the files and folders. What was skipped is noted on standard error.
pub fn read_spans(paths: &[PathBuf], redactor: &Redactor) -> anyhow::Result<Vec<Span>> {
    let mut spans = Vec::new();
    for path in paths {
        for file in if path.is_dir() { trace_files(path)? } else { vec![path.clone()] } {
            let note =
                |text: &str| output::note(format!("{}: {}", file.display(), redactor.redact(text)));
            match input::open(&file).map_err(ReadError::from).and_then(traces::read) {
                Ok(mut read) => {
                    read.warnings.iter().for_each(|warning| note(warning));
                    if spans.is_empty() {
                        spans = read.spans
                    } else {
                        spans.append(&mut read.spans)
                    }
                }
                Err(error) if file != *path => note(&format!("skipped: {error}")),
                Err(error) => return Err(error).context(file.display().to_string()),
            }
        }
    }
    Ok(spans)
}

fn trace_files(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let survey = files::list(&[folder.to_owned()])?;
    survey.notes.iter().for_each(output::note);
    ensure!(!survey.traces.is_empty(), "{}: no file in it holds traces", folder.display());
    Ok(survey.traces)
}

fn overviews(traces: &[&Trace], redactor: &Redactor) -> impl Iterator<Item = Overview> {
    let mut cleaner = Cleaner::new(redactor);
    traces.iter().map(move |trace| Overview::new(trace, &mut cleaner))
}

/// The list of traces is made into JSON on every core, and written a batch at a time to spare memory.
fn print_json(summary: &TraceSummary, traces: &[&Trace], redactor: &Redactor) -> io::Result<()> {
    let items = |part: &[&Trace]| {
        let mut json = Vec::new();
        for overview in overviews(part, redactor) {
            json.push(b',');
            serde_json::to_writer(&mut json, &overview)?;
        }
        Ok(json)
    };
    let mut opening = serde_json::to_vec(&TracesReport { headline: summary.headline(), summary })?;
    // The list goes inside the closing brace.
    opening.pop();
    opening.extend(br#","traces":["#);
    let mut stdout = io::stdout().lock();
    stdout.write_all(&opening)?;
    let mut leading_commas = 1;
    for batch in traces.chunks(TRACES_PER_PART * PARTS_PER_BATCH) {
        for json in batch.par_chunks(TRACES_PER_PART).map(items).collect::<io::Result<Vec<_>>>()? {
            stdout.write_all(&json[std::mem::take(&mut leading_commas)..])?;
        }
    }
    stdout.write_all(b"]}\n")
}

fn count(number: usize) -> String {
    human::count(number as u64)
}

fn report(summary: &TraceSummary) -> String {
    let mut text = summary.headline() + "\n";
    for note in &summary.notes {
        _ = writeln!(text, "note: {note}");
    }
    if summary.trace_count > 1 {
        if !summary.errors.is_empty() {
            _ = write!(text, "\n{}", errors(summary));
        }
        _ = writeln!(text, "\n{}", summary.latency_line());
        if !summary.latency.waits.is_empty() {
            _ = write!(text, "{}", waits(summary));
        }
    }
    for view in summary.typical.iter().take(TREES_PRINTED) {
        _ = write!(text, "\n{}\n{}", view.title(), tree(view));
        for conclusion in view.conclusions() {
            _ = writeln!(text, "{conclusion}");
        }
    }
    text
}

fn errors(summary: &TraceSummary) -> Table {
    let mut table = Table::new(&[">TRACES", ">FAILED", ">BEFORE", "?TYPICAL", "ERROR"]);
    for error in &summary.errors {
        let before = error.baseline.map_or("-".to_owned(), count);
        let (traces, failed) = (count(error.traces), count(error.failed));
        table.row([traces, failed, before, error.trace_id.to_string(), error.sentence()]);
    }
    table
}

fn waits(summary: &TraceSummary) -> Table {
    let mut table =
        Table::new(&[">SLOW", ">SHARE", ">MEAN", ">BEFORE", "?TYPICAL", "TIME GOES TO"]);
    for wait in &summary.latency.waits {
        table.row([
            count(wait.requests),
            human::percent(wait.share),
            human::millis(wait.mean_ms),
            wait.baseline_ms.map_or("-".to_owned(), human::millis),
            wait.trace_id.to_string(),
            format!("{} {}", wait.service, wait.operation),
        ]);
    }
    table
}

fn tree(view: &TraceView) -> Table {
    let whole_ms = view.rows.iter().map(|row| row.start_ms + row.duration_ms).fold(0.0, f64::max);
    let mut table = Table::new(&["SPAN", ">TIME", "?>SELF", "?█ CRITICAL PATH", "NOTES"]);
    for row in &view.rows {
        let name = SafeText::from(format!("{} {}", row.service, row.operation));
        table.row([
            row.indent() + &name.one_line(NAME_CELLS),
            human::millis(row.duration_ms),
            human::millis(row.self_ms),
            bar(row, whole_ms),
            row.remarks(),
        ]);
    }
    table
}

fn bar(row: &SpanRow, whole_ms: f64) -> String {
    let cell = |at_ms: f64| at_ms / whole_ms * BAR_CELLS as f64;
    let first = (cell(row.start_ms) as usize).min(BAR_CELLS - 1);
    let last = (cell(row.start_ms + row.duration_ms).round() as usize).clamp(first + 1, BAR_CELLS);
    " ".repeat(first) + &if row.critical { "█" } else { "░" }.repeat(last - first)
}

fn list(mut overviews: Vec<Overview>) -> Table {
    overviews.sort_by(|left, right| right.duration_ms.total_cmp(&left.duration_ms));
    let mut table = Table::new(&["TRACE", "?START", ">TIME", ">SPANS", "ROOT", "FAILURE BEGAN AT"]);
    for overview in overviews {
        let root = overview.roots.first().map(|root| &root.place);
        let root =
            root.map(|place| SafeText::from(format!("{} {}", place.service, place.endpoint)));
        table.row([
            overview.trace_id.to_string(),
            format!("{:.3}", overview.start),
            human::millis(overview.duration_ms),
            count(overview.counts.spans),
            root.unwrap_or_default().one_line(NAME_CELLS),
            overview.culprit.map(|culprit| culprit.sentence()).unwrap_or_default(),
        ]);
    }
    table
}
