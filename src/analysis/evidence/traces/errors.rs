//! The way in by error: which is commonest, where it began, and whether it is new.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::code::is_same;
use super::request::{TracedRequest, typical};
use super::view::Culprit;
use super::{Cleaner, Signature};
use crate::text::SafeText;

const MAX_CODES: usize = 8;

/// Traces whose failure began at one place with one code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorGroup {
    /// `503`, `UNAVAILABLE`, an exception's type, `timeout` or plain `error`.
    pub code: SafeText,
    /// The codes that callers turned it into.
    pub seen_as: Vec<SafeText>,
    /// As in the typical trace.
    pub culprit: Culprit,
    pub traces: usize,
    /// Those in which the request failed too. In the rest the error was handled.
    pub failed: usize,
    /// Traces with this error before the onset, where any trace is that old.
    pub baseline: Option<usize>,
    /// It was about as frequent before the onset, so it does not explain the incident.
    pub background: bool,
    /// A typical trace.
    pub trace_id: SafeText,
}

impl ErrorGroup {
    pub fn has_code(&self, code: &str) -> bool {
        self.seen_as.iter().chain([&self.code]).any(|own| is_same(own, code))
    }
}

/// The groups, most telling first, each with its typical request; and how many there are in all.
pub fn groups<'t>(
    current: &[TracedRequest<'t>],
    baseline: &[TracedRequest<'t>],
    max: usize,
    cleaner: &mut Cleaner,
) -> (Vec<(ErrorGroup, TracedRequest<'t>)>, usize) {
    let (now, before) = (by_cause(current), by_cause(baseline));
    let mut ranked = Vec::from_iter(now.iter().map(|(cause, requests)| {
        let earlier = before.get(cause).map_or(0, Vec::len);
        let background =
            earlier > 0 && requests.len() * baseline.len() < 2 * earlier * current.len();
        let failed = requests.iter().filter(|request| request.failed()).count();
        (cause.0, requests, earlier, background, failed)
    }));
    ranked.sort_by_key(|&(_, requests, _, background, failed)| {
        (background, Reverse((failed, requests.len())))
    });
    let groups =
        ranked.iter().take(max).filter_map(|&(code, requests, earlier, background, failed)| {
            let example =
                typical(requests.iter().copied().filter(|one| one.failed() || failed == 0))?;
            let seen_as: BTreeSet<_> =
                requests.iter().flat_map(TracedRequest::codes).filter(|c| *c != code).collect();
            let group = ErrorGroup {
                code: cleaner.name(code),
                seen_as: seen_as.iter().take(MAX_CODES).map(|code| cleaner.name(code)).collect(),
                culprit: Culprit::new(example.trace, example.blame?, cleaner),
                traces: requests.len(),
                failed,
                baseline: (!baseline.is_empty()).then_some(earlier),
                background,
                trace_id: cleaner.trace_id(example.trace.id),
            };
            Some((group, example))
        });
    (groups.collect(), ranked.len())
}

type ErrorOrigin<'t> = (&'t str, Signature<'t>, Option<&'t str>);

fn by_cause<'t>(
    requests: &[TracedRequest<'t>],
) -> BTreeMap<ErrorOrigin<'t>, Vec<TracedRequest<'t>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for request in requests {
        if let (Some(code), Some(blame)) = (request.code(), request.blame) {
            let span = &request.trace.nodes[blame.node].span;
            groups.entry((code, span.signature(), span.remote())).or_default().push(*request);
        }
    }
    groups
}
