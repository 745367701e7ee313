//! Many traces reduced to a conclusion and the few that show it, within any size.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::errors::{self, ErrorGroup};
use super::latency::{self, Latency};
use super::request::{TracedRequest, typical};
use super::{Cleaner, Span, Trace, TraceId, TraceSettings, TraceView, code};
use crate::evidence::Window;
use crate::evidence::size::json_exceeds;
use crate::text::{Redactor, SafeText, human};

const MAX_ERRORS: usize = 8;
const MAX_WAITS: usize = 4;

/// What the reader wants to know about. The default is everything.
#[derive(Clone, Debug)]
pub struct Focus {
    /// Keep the traces that reach this service, and judge each from there down.
    pub service: Option<String>,
    /// Describe the traces from the onset on, and compare them with those before it.
    pub window: Option<Window>,
    pub trace_id: Option<TraceId>,
    /// Keep the traces that failed, or were refused, with this code.
    pub error_code: Option<String>,
    /// Keep the traces that took this long, and count them all as slow.
    pub slower_than_ms: Option<f64>,
    /// For each typical trace.
    pub max_rows: usize,
}

impl Default for Focus {
    fn default() -> Self {
        Self {
            service: None,
            window: None,
            trace_id: None,
            error_code: None,
            slower_than_ms: None,
            max_rows: 200,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceSummary {
    pub service: Option<SafeText>,
    /// The traces described, without the baseline.
    pub trace_count: usize,
    pub span_count: usize,
    pub baseline_count: usize,
    /// Traces whose request failed.
    pub failed_count: usize,
    /// Most telling first.
    pub errors: Vec<ErrorGroup>,
    pub latency: Latency,
    /// A trace for each error and each wait; the first is the one to show first.
    pub typical: Vec<TraceView>,
    /// What is missing or was left out.
    pub notes: Vec<SafeText>,
}

impl Focus {
    /// The traces that it keeps, whatever their time.
    pub fn select<'s, 't>(&self, traces: &'s [Trace<'t>]) -> Vec<&'s Trace<'t>> {
        traces.par_iter().filter(|trace| self.request(trace).is_some()).collect()
    }

    fn request<'t>(&self, trace: &'t Trace<'t>) -> Option<TracedRequest<'t>> {
        if self.trace_id.as_ref().is_some_and(|id| id != trace.id) {
            return None;
        }
        let request = match &self.service {
            Some(service) => TracedRequest::into_service(trace, service)?,
            None => TracedRequest::whole(trace),
        };
        let has_code = |code: &str| request.failed_with(code) || self.is_refused(trace, code);
        let is_slow = |floor_ms| super::timing::millis(request.duration_ns()) >= floor_ms;
        (self.error_code.as_deref().is_none_or(has_code) && self.slower_than_ms.is_none_or(is_slow))
            .then_some(request)
    }

    /// A code such as 429 is no failure, but a row of metrics leads to its traces all the same.
    fn is_refused(&self, trace: &Trace, wanted: &str) -> bool {
        let spans = trace.nodes.iter().filter(|node| !node.failed).map(|node| &node.span);
        spans
            .filter(|span| self.service.as_deref().is_none_or(|name| *span.service == *name))
            .any(|span| span.error_code().is_some_and(|own| code::is_same(own, wanted)))
    }
}

impl TraceSummary {
    pub fn new(
        spans: &[Span],
        focus: &Focus,
        settings: &TraceSettings,
        redactor: &Redactor,
    ) -> Self {
        Self::from_traces(&Trace::all(spans), focus, settings, redactor)
    }

    pub fn from_traces(
        traces: &[Trace],
        focus: &Focus,
        settings: &TraceSettings,
        redactor: &Redactor,
    ) -> Self {
        let cleaner = &mut Cleaner::new(redactor);
        let mut notes = Vec::new();
        let service = focus.service.as_deref();
        if let Some(name) = service
            && !traces.is_empty()
            && !traces.iter().any(|trace| trace.reaches(name))
        {
            let unfocused = Focus { service: None, ..focus.clone() };
            let mut summary = Self::from_traces(traces, &unfocused, settings, redactor);
            summary.notes.push(cleaner.name(&format!("no trace reaches {name}, so all are used")));
            return summary;
        }
        let requests: Vec<_> = traces.par_iter().filter_map(|trace| focus.request(trace)).collect();
        if requests.is_empty() && !traces.is_empty() {
            let read = human::counted(traces.len() as u64, "trace");
            notes.push(format!("no match among {read}").into());
        }
        let (baseline, current) = split(requests, focus.window, &mut notes);
        let (errors, kinds) = errors::groups(&current, &baseline, MAX_ERRORS, cleaner);
        if kinds > errors.len() {
            let rest = human::counted((kinds - errors.len()) as u64, "rarer error");
            notes.push(format!("{rest} left out").into());
        }
        if let Some(code) = focus.error_code.as_ref().filter(|_| kinds == 0 && !current.is_empty())
        {
            notes.push(cleaner.name(&format!("{code} is a refusal, and counts as no error")));
        }
        let (latency, slow) =
            latency::measure(&current, &baseline, focus.slower_than_ms, MAX_WAITS, cleaner);
        let view = |(request, reason): (TracedRequest, String)| {
            TraceView::new(request.trace, request.blame, reason, focus.max_rows, settings, cleaner)
        };
        let typical = examples(&current, &errors, &latency, slow).into_iter().map(view).collect();
        Self {
            service: service.map(|service| cleaner.name(service)),
            trace_count: current.len(),
            span_count: current.iter().map(|request| request.trace.counts.spans).sum(),
            baseline_count: baseline.len(),
            failed_count: current.iter().filter(|request| request.failed()).count(),
            errors: errors.into_iter().map(|(group, _)| group).collect(),
            latency,
            typical,
            notes,
        }
    }

    /// The position in `typical` of a trace that an error or a wait names.
    pub fn position_of(&self, trace_id: &str) -> Option<usize> {
        self.typical.iter().position(|view| view.overview.trace_id == trace_id)
    }

    /// The position in `typical` of the trace for an error code, such as `503`.
    pub fn position_of_error(&self, code: &str) -> Option<usize> {
        let mut groups = self.errors.iter().filter(|group| group.has_code(code));
        groups.find_map(|group| self.position_of(&group.trace_id))
    }

    /// Shrinks the JSON to a size, giving up detail before conclusions.
    pub fn fit(&mut self, max_bytes: usize) {
        if json_exceeds(self, max_bytes) {
            self.notes.push(format!("cut to fit {}", human::bytes(max_bytes as f64)).into());
        }
        for size in SIZES {
            if json_exceeds(self, max_bytes) {
                self.shrink(size);
            }
        }
    }

    pub(super) fn shrink(&mut self, size: Size) {
        self.errors.truncate(size.findings);
        self.latency.waits.truncate(size.findings);
        self.typical.truncate(size.traces);
        for view in &mut self.typical {
            view.keep_rows(size.rows);
            for row in &mut view.rows {
                row.attributes.retain(|_, _| size.all_attributes || row.error || row.culprit);
                row.attributes.values_mut().for_each(|value| *value = value.cut(size.value_bytes));
            }
        }
    }
}

/// One step on the way from everything to the bare conclusion.
#[derive(Clone, Copy)]
pub(super) struct Size {
    findings: usize,
    traces: usize,
    rows: usize,
    value_bytes: usize,
    all_attributes: bool,
}

pub(super) const SIZES: [Size; 10] = {
    const fn size(findings: usize, traces: usize, rows: usize, value_bytes: usize) -> Size {
        Size { findings, traces, rows, value_bytes, all_attributes: rows > 30 }
    }
    [
        size(8, 12, 100, 4096),
        size(8, 12, 50, 1024),
        size(8, 12, 30, 1024),
        size(8, 4, 30, 256),
        size(8, 2, 20, 256),
        size(4, 1, 12, 128),
        size(3, 1, 5, 64),
        size(3, 0, 0, 0),
        size(1, 0, 0, 0),
        size(0, 0, 0, 0),
    ]
};

/// The requests before the onset, and those since.
fn split<'t>(
    mut requests: Vec<TracedRequest<'t>>,
    window: Option<Window>,
    notes: &mut Vec<SafeText>,
) -> (Vec<TracedRequest<'t>>, Vec<TracedRequest<'t>>) {
    let Some(window) = window else { return (Vec::new(), requests) };
    let [start, onset, end] = [window.start, window.onset, window.end].map(|t| t.as_nanosecond());
    let read = requests.len();
    requests.retain(|request| {
        i128::from(request.entry().end_ns) >= start && i128::from(request.entry().start_ns) <= end
    });
    if requests.len() < read {
        let outside = human::counted((read - requests.len()) as u64, "trace");
        notes.push(format!("{outside} outside the time window left out").into());
    }
    let (before, since): (Vec<_>, Vec<_>) =
        requests.into_iter().partition(|request| i128::from(request.entry().end_ns) < onset);
    if since.is_empty() && !before.is_empty() {
        notes.push("no trace since the onset; these are from before it".into());
        return (since, before);
    }
    (before, since)
}

/// The requests to draw, each with the reason for it. Errors that explain nothing come last.
fn examples<'t>(
    current: &[TracedRequest<'t>],
    errors: &[(ErrorGroup, TracedRequest<'t>)],
    latency: &Latency,
    slow: Vec<TracedRequest<'t>>,
) -> Vec<(TracedRequest<'t>, String)> {
    let reason = |count: usize, noun| match current.len() {
        1 => String::new(),
        _ if count == 1 => format!("the one {noun} of its kind"),
        _ => format!("typical of {}", human::counted(count as u64, noun)),
    };
    let of_errors = |telling: bool| {
        let chosen = errors.iter().filter(move |(group, _)| group.is_telling() == telling);
        chosen.map(|(group, request)| (*request, reason(group.traces, "failure")))
    };
    let waits = latency.waits.iter().map(|wait| reason(wait.requests, "slow request"));
    let mut examples: Vec<(TracedRequest, String)> = Vec::new();
    for example in of_errors(true).chain(slow.into_iter().zip(waits)).chain(of_errors(false)) {
        if examples.iter().all(|(known, _)| known.trace.id != example.0.trace.id) {
            examples.push(example);
        }
    }
    if examples.is_empty() {
        let ordinary = typical(current.iter().copied());
        examples.extend(ordinary.map(|request| (request, reason(current.len(), "request"))));
    }
    examples
}
