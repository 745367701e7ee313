//! One JSON document, known by its shape, and a run of them with damage in between.

use memchr::{memchr_iter, memmem};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::collector::Collector;
use super::jaeger::{self, JaegerSpan, Processes};
use super::json::{Many, Scalar};
use super::otlp::ResourceSpans;
use super::zipkin::ZipkinSpan;
use super::{console, large, xray};

/// How much of a list is looked at to tell Zipkin spans from whole documents.
const SHAPE_BYTES: usize = 4096;

/// A line that was cut short swallows the next, so the parser may only object on the one after.
const LINES_BEFORE_OBJECTION: usize = 2;

/// Every wrapper that a back end puts around spans.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct TraceDocument<'a> {
    #[serde(rename = "resourceSpans", alias = "resource_spans", alias = "batches")]
    resources: Many<ResourceSpans<'a>>,
    #[serde(alias = "result", alias = "trace")]
    data: Many<TraceDocument<'a>>,
    #[serde(rename = "traceID")]
    trace_id: Scalar<'a>,
    spans: Many<JaegerSpan<'a>>,
    processes: Option<Processes<'a>>,
    traces: Many<TraceDocument<'a>>,
    #[serde(rename = "rootServiceName")]
    search_hit: Option<IgnoredAny>,
    status: Scalar<'a>,
    errors: Scalar<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TraceFormat {
    /// OTLP, Jaeger, Zipkin or Tempo, which are told apart document by document.
    Usual,
    Console,
    XRay,
}

impl TraceFormat {
    pub fn of(head: &[u8]) -> Self {
        match () {
            () if super::names_spans(head) => Self::Usual,
            () if console::is_console(head) => Self::Console,
            () if xray::is_xray(head) => Self::XRay,
            () => Self::Usual,
        }
    }
}

/// A document that could not be read.
pub struct Damage {
    /// Where the parser objected, from 1.
    pub line: usize,
    pub cause: String,
}

impl TraceDocument<'_> {
    pub fn collect(self, collector: &mut Collector) {
        self.resources.0.into_iter().for_each(|resource| resource.collect(collector));
        self.data.0.into_iter().chain(self.traces.0).for_each(|inner| inner.collect(collector));
        if !self.spans.0.is_empty() {
            let processes = self.processes.unwrap_or_default();
            jaeger::collect(&self.trace_id, &self.spans.0, &processes, collector);
        }
        if self.search_hit.is_some() {
            collector
                .remark("a Tempo search result only lists traces; fetch one from /api/traces/ID");
        }
        note_answer(&self.status, &self.errors, collector);
    }
}

/// Passes on what a back end says of its own answer.
pub fn note_answer(status: &Scalar, errors: &Scalar, collector: &mut Collector) {
    if status.text().eq_ignore_ascii_case("partial") {
        collector.remark("the back end returned only part of a trace");
    }
    if *errors != Scalar::Missing {
        collector.remark(format!("the back end answered: {}", errors.text()));
    }
}

/// Collects every document in the text, whose first line has the given number.
pub fn collect_all(mut text: &str, mut line: usize, collector: &mut Collector) -> Vec<Damage> {
    let (mut damage, format) =
        (Vec::new(), TraceFormat::of(&text.as_bytes()[..text.len().min(16 * SHAPE_BYTES)]));
    loop {
        // Files joined with `cat` keep their byte order marks.
        let rest = text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        line += count_lines(&text[..text.len() - rest.len()]);
        if rest.is_empty() {
            return damage;
        }
        let used = collect_one(rest, format, collector).unwrap_or_else(|error| {
            let lines_in = error.line().saturating_sub(1);
            damage.push(Damage { line: line + lines_in, cause: cause(&error) });
            next_document(rest, lines_in.saturating_sub(LINES_BEFORE_OBJECTION + 1))
        });
        line += count_lines(&rest[..used]);
        text = &rest[used..];
    }
}

/// Collects the first document, and gives its length.
fn collect_one(
    text: &str,
    format: TraceFormat,
    collector: &mut Collector,
) -> serde_json::Result<usize> {
    match format {
        TraceFormat::Console => {
            return each(text, |span: Value| console::collect(&span, collector));
        }
        TraceFormat::XRay => {
            return each(text, |document: Value| xray::collect(&document, collector));
        }
        TraceFormat::Usual => {}
    }
    if text.len() > large::WORTH_SHARING
        && let Some(length) = large::collect(text, collector)
    {
        return Ok(length);
    }
    if is_zipkin(text.as_bytes()) {
        each(text, |span: ZipkinSpan| span.collect(collector))
    } else {
        each(text, |document: TraceDocument| document.collect(collector))
    }
}

pub fn each<'a, T: Deserialize<'a>>(
    text: &'a str,
    take: impl FnMut(T),
) -> serde_json::Result<usize> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Many<T>>();
    let Some(items) = stream.next().transpose()? else { return Ok(text.len()) };
    items.0.into_iter().for_each(take);
    Ok(stream.byte_offset())
}

/// Zipkin's spans are a bare list; every other format names a list of spans first.
pub fn is_zipkin(text: &[u8]) -> bool {
    let head = &text[..text.len().min(SHAPE_BYTES)];
    let position = |key: &str| memmem::find(head, key.as_bytes()).unwrap_or(usize::MAX);
    let wrappers = ["Spans\"", "spans\"", "\"batches\"", "\"processes\""];
    head.starts_with(b"[")
        && wrappers.into_iter().all(|wrapper| position("\"traceId\"") <= position(wrapper))
}

/// The offset of the next line that opens a document, past the first line and `skipped` more.
fn next_document(text: &str, skipped: usize) -> usize {
    let mut starts = memchr_iter(b'\n', text.as_bytes()).skip(skipped).map(|newline| newline + 1);
    starts.find(|start| text[*start..].starts_with(['{', '['])).unwrap_or(text.len())
}

fn count_lines(text: &str) -> usize {
    memchr_iter(b'\n', text.as_bytes()).count()
}

fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause) {
        _ if error.is_eof() => "the JSON is cut off".to_owned(),
        "recursion limit exceeded" => "the JSON is nested more than 127 deep".to_owned(),
        // Serde would quote the value, which may be long or secret.
        _ if error.is_data() => "the JSON is not in the shape of a trace".to_owned(),
        cause => format!("the JSON is not valid: {cause}"),
    }
}
