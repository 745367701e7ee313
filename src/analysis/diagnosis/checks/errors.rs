//! The errors with a known wording that are new since the onset, from logs and from spans.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::directory::{Dependency, HostDirectory};
use super::wording::{ErrorKind, classify};
use crate::diagnosis::EvidenceRef;
use crate::diagnosis::error_log::SURGE_FACTOR;
use crate::diagnosis::shift::with_lead;
use crate::evidence::logs::{Level, LogEvents};
use crate::evidence::traces::{AttributeRole, Cleaner, Span, SpanKind, Trace};
use crate::text::SafeText;

/// Fewer may be strays that a short baseline missed.
const MIN_ERRORS: usize = 3;
/// How much of an error is quoted before and after the words that tell its kind.
const QUOTE_BYTES: (usize, usize) = (40, 50);

#[derive(Clone, Debug)]
pub struct NewError {
    /// The service that reports it, which need not be the one at fault.
    pub reporter: SafeText,
    pub kind: ErrorKind,
    pub text: SafeText,
    pub count: usize,
    pub dependency: Option<Dependency>,
    /// Those of the reporter's instances that had it. Only spans tell.
    pub instances: BTreeSet<SafeText>,
    pub statement: Option<SafeText>,
    pub evidence: EvidenceRef,
}

/// One service's records with one template.
pub struct LoggedLine<'a> {
    pub service: &'a SafeText,
    pub template: &'a SafeText,
    pub level: Option<Level>,
    pub first: Timestamp,
    /// Before the onset, and since.
    pub counts: [usize; 2],
}

impl NewError {
    /// The telling part of the text, on one line.
    pub fn quote(&self) -> String {
        let text = self.text.as_str();
        let words = classify(text).map_or(0..0, |(_, words)| words);
        let start = text.floor_char_boundary(words.start.saturating_sub(QUOTE_BYTES.0));
        let end = text.floor_char_boundary(words.end + QUOTE_BYTES.1);
        // Cut between words.
        let start = text[start..words.start]
            .find(' ')
            .filter(|_| start > 0)
            .map_or(start, |n| start + n + 1);
        let end = text[words.end..end]
            .rfind(' ')
            .filter(|_| end < text.len())
            .map_or(end, |n| words.end + n);
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let part = Vec::from_iter(text[start..end].split_whitespace()).join(" ");
        format!("\"{}{part}{}\"", ellipsis(start > 0), ellipsis(end < text.len()))
    }
}

pub fn logged_lines(logs: &LogEvents, onset: Timestamp) -> Vec<LoggedLine<'_>> {
    let onset = with_lead(onset, logs.events.iter().map(|event| event.at).min());
    let mut lines = foldhash::HashMap::default();
    for event in &logs.events {
        let line = lines.entry((event.service, event.template)).or_insert_with(|| LoggedLine {
            service: &logs.services[event.service as usize],
            template: &logs.templates[event.template as usize],
            level: event.level,
            first: event.at,
            counts: [0, 0],
        });
        line.first = line.first.min(event.at);
        line.counts[usize::from(event.at >= onset)] += 1;
    }
    let mut lines = Vec::from_iter(lines.into_values());
    lines.sort_by_key(|line| (line.service, line.template));
    lines
}

pub fn in_logs(lines: &[LoggedLine], directory: &HostDirectory) -> Vec<NewError> {
    let total = |side: usize| lines.iter().map(|line| line.counts[side]).sum::<usize>() as f64;
    let growth = total(1) / total(0).max(1.0);
    let new_error = |line: &LoggedLine| {
        let min = if line.level == Some(Level::Fatal) { 1 } else { MIN_ERRORS };
        if !is_new(line.counts, growth, min) {
            return None;
        }
        let (kind, _) = classify(line.template)?;
        // PostgreSQL logs a wait for a lock as an ordinary line.
        let is_routine = line.level.is_some_and(|level| level < Level::Warn);
        let (service, template) = (line.service.clone(), line.template.clone());
        (!is_routine || kind == ErrorKind::LockWait).then(|| NewError {
            reporter: service.clone(),
            kind,
            text: template.clone(),
            count: line.counts[1],
            dependency: directory.mentioned_in(&template, &service),
            instances: BTreeSet::new(),
            statement: None,
            evidence: EvidenceRef::LogPattern { service, template },
        })
    };
    lines.iter().filter_map(new_error).collect()
}

pub fn in_spans(
    traces: &[Trace],
    onset: Timestamp,
    directory: &HostDirectory,
    cleaner: &mut Cleaner,
) -> Vec<NewError> {
    let onset = with_lead(onset, traces.first().map(|trace| trace.nodes[0].span.start()));
    let is_after = |trace: &Trace| i128::from(trace.recorded.end) >= onset.as_nanosecond();
    let mut groups: BTreeMap<_, (usize, Option<NewError>)> = BTreeMap::new();
    for trace in traces {
        // Callers may quote an error, so it counts only where it began.
        let holds_failure = |child: usize| trace.nodes[child].holds_failure;
        let origins =
            trace.nodes.iter().filter(|n| n.failed && !n.children.clone().any(holds_failure));
        for span in origins.map(|node| &*node.span) {
            let text = words_of(span);
            let by_status = || {
                (span.kind == SpanKind::Client && span.timed_out()).then_some(ErrorKind::TimedOut)
            };
            let Some(kind) = classify(&text).map(|(kind, _)| kind).or_else(by_status) else {
                continue;
            };
            let (reporter, text) = (cleaner.name(&span.service), cleaner.value("error", &text));
            let dependency = directory.called_by(span, cleaner);
            let dependency = dependency.or_else(|| directory.mentioned_in(&text, &reporter));
            let (before, error) =
                groups.entry((reporter.clone(), kind, dependency.clone())).or_default();
            if !is_after(trace) {
                *before += 1;
                continue;
            }
            let error = error.get_or_insert_with(|| NewError {
                reporter: reporter.clone(),
                kind,
                text,
                count: 0,
                dependency,
                instances: BTreeSet::new(),
                statement: span
                    .attribute(AttributeRole::Statement)
                    .map(|sql| cleaner.value("sql", sql)),
                evidence: EvidenceRef::FailingTraces {
                    service: reporter,
                    trace_id: Some(cleaner.trace_id(trace.id)),
                },
            });
            error.count += 1;
            error
                .instances
                .extend(span.attribute(AttributeRole::Instance).map(|name| cleaner.name(name)));
        }
    }
    let after = traces.iter().filter(|trace| is_after(trace)).count();
    let growth = after as f64 / (traces.len() - after).max(1) as f64;
    let new_error = |(before, error): (usize, Option<NewError>)| {
        error.filter(|error| is_new([before, error.count], growth, MIN_ERRORS))
    };
    groups.into_values().filter_map(new_error).collect()
}

/// `growth` is how many baselines the incident amounts to.
fn is_new([before, after]: [usize; 2], growth: f64, min: usize) -> bool {
    after >= min && after as f64 >= SURGE_FACTOR * before as f64 * growth
}

fn words_of(span: &Span) -> String {
    let message = span.attribute(AttributeRole::Message).unwrap_or_default();
    match span.attribute(AttributeRole::ErrorType) {
        _ if message.is_empty() => span.error_code().unwrap_or_default().to_owned(),
        Some(name) if !message.contains(name) => format!("{name}: {message}"),
        _ => message.to_owned(),
    }
}

/// A log line often leaves out what a span of the same failure tells: whom the service called.
pub fn complete(errors: &mut [NewError]) {
    for index in 0..errors.len() {
        let vague = &errors[index];
        if vague.dependency.as_ref().is_some_and(|one| one.is_own) {
            continue;
        }
        let alike =
            errors.iter().filter(|one| (&one.reporter, one.kind) == (&vague.reporter, vague.kind));
        let named = alike
            .filter(|one| one.dependency.is_some())
            .max_by_key(|one| (one.dependency.as_ref().is_some_and(|one| one.is_own), one.count));
        if vague.dependency.is_none() || matches!(vague.evidence, EvidenceRef::LogPattern { .. }) {
            errors[index].dependency = named.and_then(|one| one.dependency.clone());
        }
    }
}
