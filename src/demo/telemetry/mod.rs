//! What the shop says about itself: JSON logs, OTLP/JSON spans and a metrics CSV.

mod meter;
mod rolling;
mod span;

use std::path::Path;
use std::{fs, io};

use jiff::Timestamp;
use serde::Serialize;

pub use meter::Figure;
pub use span::{Context, Kind, Span};

use super::fleet::Service;
use meter::Meter;
use rolling::RollingFile;
use span::Batch;

const LOG_FILE_BYTES: usize = 256 * 1024;
const SPAN_FILE_BYTES: usize = 768 * 1024;
const METRIC_FILE_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warn,
    Error,
    Fatal,
}

#[derive(Serialize)]
struct LogLine<'a> {
    time: Timestamp,
    level: Level,
    service: Service,
    version: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<String>,
}

pub struct Telemetry {
    pub meter: Meter,
    batch: Batch,
    /// In the order of `Service::ALL`.
    logs: Vec<RollingFile>,
    spans: RollingFile,
    metrics: RollingFile,
}

impl Telemetry {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let mut logs = Vec::new();
        for service in Service::ALL {
            let folder = folder.join("logs").join(service.name());
            fs::create_dir_all(&folder)?;
            logs.push(RollingFile::new(folder.join("app"), "log", LOG_FILE_BYTES));
        }
        Ok(Self {
            meter: Meter::default(),
            batch: Batch::default(),
            logs,
            spans: RollingFile::new(folder.join("traces/spans"), "jsonl", SPAN_FILE_BYTES),
            metrics: RollingFile::new(folder.join("metrics/shop"), "csv", METRIC_FILE_BYTES),
        })
    }

    pub fn log(
        &mut self,
        service: Service,
        version: &str,
        level: Level,
        message: &str,
        within: Option<&Span>,
    ) {
        let trace_id = within.map(|span| span.context.trace_id());
        let line = LogLine { time: Timestamp::now(), level, service, version, message, trace_id };
        self.logs[service as usize].push(&serde_json::to_string(&line).unwrap_or_default());
    }

    pub fn finish(&mut self, span: Span, version: &'static str, error: Option<&str>) {
        self.batch.add(&span, version, error);
    }

    /// Writes out what has gathered since the last tick, and one row of figures.
    pub fn flush(&mut self, now: Timestamp, figures: &[Figure]) -> io::Result<()> {
        if let Some(line) = self.batch.take() {
            self.spans.push(&line);
        }
        self.metrics.head_with(|| row("time".into(), figures.iter().map(Figure::heading)));
        self.metrics.push(&row(format!("{now:.3}"), figures.iter().map(Figure::cell)));
        let mut files = self.logs.iter_mut().chain([&mut self.spans, &mut self.metrics]);
        files.try_for_each(RollingFile::flush)
    }
}

fn row(first: String, rest: impl Iterator<Item = String>) -> String {
    rest.fold(first, |row, cell| row + "," + &cell)
}
