//! Fuzzes the parser that `GUARDIAN_FUZZ` names, on the path that the product takes with its result:
//!
//! `GUARDIAN_FUZZ=logs cargo fuzz run --fuzz-dir .ci/fuzz --sanitizer none parsers CORPUS`
#![no_main]

// This is part of the binary, which has no library to link.
#[path = "../../src/planner/provider/stream.rs"]
mod stream;

use std::sync::LazyLock;

use guardian_analysis::evidence::logs::{self, Export, Filter, LogCompactor, LogOptions};
use guardian_analysis::evidence::metrics::{
    self, CsvOptions, MetricTable, TableRequest, condition,
};
use guardian_analysis::evidence::{Window, traces};
use guardian_analysis::text::{Period, Redactor};
use jiff::Timestamp;
use serde_json::{Value, json};

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("GUARDIAN_FUZZ").unwrap_or_default());
static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &String::from_utf8_lossy(bytes);
    match TARGET.as_str() {
        "logs" => log_lines(bytes),
        "times" => times(text),
        "filters" => filters(text),
        "csv" => _ = metric_file(bytes),
        "traces" => trace_file(bytes),
        "sql" => _ = statement(text),
        "stream" => model_stream(bytes),
        "redaction" => redaction(text),
        other => unreachable!("GUARDIAN_FUZZ={other} names no parser"),
    }
});

fn log_options() -> LogOptions {
    LogOptions::new(Timestamp::constant(1_800_000_000, 0), REDACTOR.clone())
}

fn log_lines(bytes: &[u8]) {
    logs::looks_like_log(bytes);
    let mut lines = Vec::new();
    match Export::of(bytes) {
        Some(export) => _ = export.write_lines(bytes, &mut lines),
        None => lines.extend(bytes),
    }
    let mut compactor = LogCompactor::new(log_options());
    let mut writer = logs::RecordWriter::new(&REDACTOR);
    let check = |record: &logs::LogRecord<'_>| {
        let mut json = vec![b'{'];
        writer.write(record, &mut json);
        json.push(b'}');
        assert!(
            serde_json::from_slice::<Value>(&json).is_ok(),
            "{}",
            String::from_utf8_lossy(&json)
        );
    };
    _ = compactor.read_each(&lines[..], [check]);
    compactor.summary().for_model(2000);
}

fn times(text: &str) {
    metrics::parse_time(text, &CsvOptions::default());
    _ = text.parse::<Period>();
    let mut compactor = LogCompactor::new(log_options());
    compactor.append("text", format!("{text} WARN late\n").as_bytes());
    compactor.append("json", format!("{}\n", json!({"time": text, "msg": "late"})).as_bytes());
    compactor.summary().for_model(2000);
}

fn filters(text: &str) {
    condition::measured_by(text);
    condition::labels_fixed_by(text);
    let filter = text.parse::<Filter>().ok();
    let mut compactor = LogCompactor::new(LogOptions { filter, ..log_options() });
    compactor.append("", b"level=warn msg=\"pool is full\" size=5 took=2ms\n");
    compactor.summary();
}

fn metric_file(bytes: &[u8]) -> Option<String> {
    metrics::is_csv(bytes);
    let series = metrics::read_file(bytes, &CsvOptions::default(), &REDACTOR).ok()?.series;
    let points = &series.first()?.points;
    let (start, onset, end) = (points.first()?.at, points[points.len() / 2].at, points.last()?.at);
    let request = TableRequest::new(series[0].service.clone(), Window { start, onset, end });
    Some(MetricTable::build(&series, &request).for_model(2000))
}

fn trace_file(bytes: &[u8]) {
    traces::looks_like_traces(bytes);
    if let Ok(read) = traces::read(bytes) {
        traces::TraceSummary::new(&read.spans, &Default::default(), &Default::default(), &REDACTOR)
            .for_model(2000);
    }
}

/// Whatever a rule for reading one table allows must begin as a read, and be one statement.
fn statement(text: &str) -> Option<()> {
    let limit = json!({"forms": ["select"], "tables": ["orders"]});
    let limit: guardian_facades::sql::SqlLimit = serde_json::from_value(limit).ok()?;
    limit.check_among(json!({"sql": text}).as_object()?).ok()?;
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '(').to_lowercase();
    assert!(
        ["select", "with", "values", "table", "from"].iter().any(|word| start.starts_with(word)),
        "{text}"
    );
    assert!(!text.trim_end().trim_end_matches(';').contains(';'), "{text}");
    Some(())
}

/// How a reply is cut into chunks must not matter.
fn model_stream(bytes: &[u8]) {
    let read = |size: usize| -> Vec<Value> {
        let mut documents = stream::Documents::default();
        bytes.chunks(size).chain([&b"\n"[..]]).flat_map(|chunk| documents.push(chunk)).collect()
    };
    assert_eq!(read(3), read(usize::MAX));
}

fn redaction(text: &str) {
    let redacted = REDACTOR.redact(text);
    assert!(redacted == text || !REDACTOR.passes_over(text.as_bytes()));
    if let Ok(mut document) = serde_json::from_str(text) {
        REDACTOR.redact_json(&mut document);
    }
}
