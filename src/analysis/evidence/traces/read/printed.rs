//! Spans that are printed for people, among a program's other output: by .NET's console exporter and
//! the Collector's debug exporter, a value to a line, and by JavaScript's as an object. Each is put
//! into the JSON of Python's console exporter, which `console` reads.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::collector::Collector;
use super::{console, inspected};
use crate::evidence::logs::strip_colours;
use crate::text::built_in_regex;

/// With more lines than this for each span, the file is a log that has some spans in it.
const MAX_LINES_PER_SPAN: usize = 150;
const MAX_VALUE_BYTES: usize = 16 << 10;

/// With the padding that a terminal adds to what is copied from it.
static LINE_END: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r" *(?:\r\n?|\n)"));
static COMPOSE_PREFIX: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"(?m-u)^[\w.-]+ +\|(?: |$)"));
/// A line that each span has once.
static SPAN_MARK: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(r"(?m-u)^(?:Activity\.TraceId: +|    Trace ID +: |  traceId: ')[0-9a-f]{32}")
});
/// An object over several lines, all indented but its braces.
static OBJECT: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?m)^\{\n(?:[ \t].*\n)+\}"));
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"^ {4,}(?:-> )?([a-z][0-9A-Za-z_.-]*): (.*)"));
/// The Collector writes a value inside its type, as `Int(200)`.
static TYPED: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(r"(?s)^(?:Str|Int|Bool|Double|STRING|INT|BOOL|DOUBLE)\((.*)\)\s*$")
});

type Attributes = Vec<(String, String)>;

/// What the lines under the last heading are about.
#[derive(Clone, Copy)]
enum Heading {
    Other,
    /// The Collector prints a resource above its spans.
    ResourceOfNext,
    Resource,
    Attributes,
    Events,
}

/// The span whose lines are being read.
#[derive(Default)]
struct PrintedSpan<'a> {
    trace_id: &'a str,
    id: &'a str,
    parent: &'a str,
    name: &'a str,
    kind: &'a str,
    start: &'a str,
    end: &'a str,
    duration: &'a str,
    status: &'a str,
    status_message: &'a str,
    resource: Attributes,
    attributes: Attributes,
    /// Those of all its events. Only an exception's are of use.
    events: Attributes,
}

fn undecorated(text: &str) -> String {
    let mut plain = Vec::with_capacity(text.len());
    strip_colours(text.as_bytes(), &mut plain);
    let plain = String::from_utf8_lossy(&plain).replace('\u{a0}', " ");
    COMPOSE_PREFIX.replace_all(&LINE_END.replace_all(&plain, "\n"), "").into_owned()
}

fn count_spans(head: &[u8]) -> usize {
    // JSON is the usual case, and is spared compiling the expressions.
    let has = |word: &str| memchr::memmem::find(head, word.as_bytes()).is_some();
    if !["Activity.TraceId:", "Trace ID", "Trace\u{a0}ID", "traceId:"].into_iter().any(has) {
        return 0;
    }
    SPAN_MARK.find_iter(&undecorated(&String::from_utf8_lossy(head))).count()
}

pub fn has_spans(head: &[u8]) -> bool {
    count_spans(head) > 0
}

pub fn is_mostly_spans(head: &[u8]) -> bool {
    count_spans(head) * MAX_LINES_PER_SPAN > memchr::memchr_iter(b'\n', head).count()
}

pub fn collect(text: &str, collector: &mut Collector) {
    let (text, mut read) = (undecorated(text), 0);
    for object in OBJECT.find_iter(&text).map(|object| object.as_str()) {
        // Python's and Go's spans, which are JSON, may be in the same output.
        let json = serde_json::from_str(object).ok();
        let span = json.or_else(|| inspected::span(object).inspect(|_| read += 1));
        span.into_iter().for_each(|span| console::collect(&span, collector));
    }
    read_lines(&text, |span| {
        if let Some(span) = span.to_json() {
            read += 1;
            console::collect(&span, collector);
        }
    });
    if read < SPAN_MARK.find_iter(&text).count() {
        collector.remark("skipped printed spans that are cut off or damaged");
    }
}

fn read_lines(text: &str, mut finish: impl FnMut(PrintedSpan<'_>)) {
    let (mut span, mut heading) = (PrintedSpan::default(), Heading::Other);
    let mut resource = Attributes::new();
    for line in text.lines() {
        let (label, value) = line.split_once(':').unwrap_or((line, ""));
        let (label, value) = (label.trim(), value.trim());
        let ends_span = matches!(label, "Activity.TraceId" | "Trace ID" | "Resource attributes")
            || (line.is_empty() && matches!(heading, Heading::Resource));
        if ends_span {
            finish(std::mem::take(&mut span));
            heading = Heading::Other;
        }
        // Other output may have the same labels, so the first value stands.
        let field = match label {
            "Activity.SpanId" | "ID" => Some(&mut span.id),
            "Activity.ParentSpanId" | "Parent ID" => Some(&mut span.parent),
            "Activity.DisplayName" | "Name" => Some(&mut span.name),
            "Activity.Kind" | "Kind" => Some(&mut span.kind),
            "Activity.StartTime" | "Start time" => Some(&mut span.start),
            "End time" => Some(&mut span.end),
            "Activity.Duration" => Some(&mut span.duration),
            "StatusCode" | "Status code" => Some(&mut span.status),
            "Activity.StatusDescription" | "Error" | "Status message"
                if !matches!(heading, Heading::Events) =>
            {
                Some(&mut span.status_message)
            }
            _ => None,
        };
        if let Some(field) = field.filter(|field| field.is_empty()) {
            *field = value;
            continue;
        }
        match label {
            "Activity.TraceId" | "Trace ID" => {
                span.resource.clone_from(&resource);
                span.trace_id = value;
            }
            "Activity.Tags" | "Attributes" => heading = Heading::Attributes,
            "Activity.Events" | "Events" => heading = Heading::Events,
            "Resource associated with Activity" => heading = Heading::Resource,
            "Resource attributes" => (resource, heading) = (Vec::new(), Heading::ResourceOfNext),
            "Activity.Links" | "Links" | "Activity.Baggage" | "ScopeSpans SchemaURL" => {
                heading = Heading::Other;
            }
            _ if label.starts_with("Instrumentation") || label.starts_with("Span #") => {
                heading = Heading::Other;
            }
            _ => match heading {
                Heading::Other => {}
                Heading::ResourceOfNext => add_attribute(&mut resource, line),
                Heading::Resource => add_attribute(&mut span.resource, line),
                Heading::Attributes => add_attribute(&mut span.attributes, line),
                Heading::Events => add_attribute(&mut span.events, line),
            },
        }
    }
    finish(span);
}

/// A value, such as a stack trace, may go on over several lines.
fn add_attribute(attributes: &mut Attributes, line: &str) {
    if let Some(parts) = ATTRIBUTE.captures(line) {
        attributes.push((parts[1].to_owned(), parts[2].to_owned()));
    } else if let Some((name, value)) = attributes.last_mut()
        && (1..MAX_VALUE_BYTES).contains(&value.len())
    {
        let is_open = match value.starts_with("Str(") {
            true => value.matches('(').count() > value.matches(')').count(),
            false => name.ends_with("stacktrace") && line.starts_with(' '),
        };
        if is_open {
            value.extend(["\n", line]);
        } else {
            // Nothing is added to an empty value, so the lines that follow cost no search.
            attributes.push(Default::default());
        }
    }
}

impl PrintedSpan<'_> {
    fn to_json(&self) -> Option<Value> {
        // Go writes `2026-03-01 10:00:07.25 +0000 UTC`.
        let time = |text: &str| {
            let words = Vec::from_iter(text.split(' '));
            match words[..] {
                [date, time, offset, ..] => format!("{date}T{time}{offset}").parse::<Timestamp>(),
                _ => text.parse(),
            }
        };
        let start = time(self.start).ok()?;
        let after_duration =
            || start.checked_add(self.duration.parse::<SignedDuration>().ok()?).ok();
        let end = time(self.end).ok().or_else(after_duration)?;
        let object = |attributes: &Attributes| {
            let untyped = |(name, value): &(String, String)| {
                (name.clone(), Value::from(TYPED.replace(value, "$1")))
            };
            Map::from_iter(attributes.iter().map(untyped))
        };
        Some(json!({
            "name": self.name,
            "context": {"trace_id": self.trace_id, "span_id": self.id},
            "parent_id": self.parent,
            "kind": self.kind.to_uppercase(),
            "start_time": start,
            "end_time": end,
            "status": {
                "status_code": self.status.trim_start_matches("STATUS_CODE_"),
                "description": self.status_message,
            },
            "attributes": object(&self.attributes),
            "events": [{"attributes": object(&self.events)}],
            "resource": {"attributes": object(&self.resource)},
        }))
    }
}
