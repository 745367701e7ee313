//! The buffer's traces. Each is held back until its services have all had time to send their spans,
//! since any one of those may make it notable.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::Limits;
use super::window::{Retained, RetentionWindow};
use crate::evidence::traces::{Attribute, Span, SpanKind, TraceId};
use crate::stores::remote::log_paging::identity;
use crate::stores::remote::trace_sampling::{SampledTraces, TraceSearch};

const HELD_FOR: SignedDuration = SignedDuration::from_secs(15);
/// Of the bytes, one part in this many is for the traces that are held back.
const HELD_SHARE: usize = 4;
/// A request is slow at this many times its operation's usual time, if also this much longer.
const SLOW_FACTOR: f64 = 4.0;
const MIN_SLOWER_MS: f64 = 20.0;
/// How far each request moves its operation's usual time.
const SMOOTHING: f64 = 0.002;
const MAX_OPERATIONS: usize = 10_000;
const MAX_SPANS_PER_SEARCH: usize = 10_000;
/// What the allocator adds to each block.
const OVERHEAD: usize = 32;

#[derive(Default)]
pub struct SpanBuffer {
    /// By the hash of the trace's id, each with whether it is notable.
    held: HashMap<u64, (Retained<Vec<Span>>, bool)>,
    arrivals: VecDeque<(Timestamp, u64)>,
    held_bytes: usize,
    kept: RetentionWindow<Vec<Span>>,
    usual_ms: HashMap<(Arc<str>, Arc<str>), f64>,
}

/// Whether a request enters its service with this span.
pub fn is_request(span: &Span) -> bool {
    match span.kind {
        SpanKind::Server | SpanKind::Consumer => true,
        SpanKind::Client | SpanKind::Producer => false,
        SpanKind::Internal | SpanKind::Unspecified => span.parent.is_none(),
    }
}

/// Spans share equal attributes, but after thinning each may be the last to hold them.
fn size(span: &Span) -> usize {
    let text =
        |text: &str| if text.len() > size_of::<String>() { text.len() + OVERHEAD } else { 0 };
    let attributes = span
        .attributes
        .iter()
        .map(|one| size_of::<Attribute>() + OVERHEAD + text(&one.name) + text(&one.value));
    size_of::<Span>() + span.operation.len() + 4 * OVERHEAD + attributes.sum::<usize>()
}

impl SpanBuffer {
    pub fn add(&mut self, spans: Vec<Span>, limits: Limits) {
        for span in spans {
            let (hash, bytes) = (identity(span.trace_id.value()), size(&span));
            let is_notable = self.is_slow(&span) || span.failed();
            let (trace, was_notable) = self.held.entry(hash).or_insert_with(|| {
                self.arrivals.push_back((limits.now, hash));
                (Retained { hash, time: span.start(), bytes: 0, value: Vec::new() }, false)
            });
            (trace.time, trace.bytes) = (trace.time.min(span.start()), trace.bytes + bytes);
            trace.value.push(span);
            *was_notable |= is_notable;
            self.held_bytes += bytes;
        }
        let max_held = limits.bytes / HELD_SHARE;
        while let Some((_, hash)) = self
            .arrivals
            .pop_front_if(|(at, _)| self.held_bytes > max_held || *at + HELD_FOR < limits.now)
            && let Some((mut trace, is_notable)) = self.held.remove(&hash)
        {
            self.held_bytes -= trace.bytes;
            trace.value.shrink_to_fit();
            self.kept.add(trace, is_notable);
        }
        self.kept.fit(Limits { bytes: limits.bytes - max_held, ..limits });
    }

    fn is_slow(&mut self, span: &Span) -> bool {
        if !is_request(span) {
            return false;
        }
        if self.usual_ms.len() == MAX_OPERATIONS {
            self.usual_ms.clear();
        }
        let took = span.duration_ms();
        let usual =
            self.usual_ms.entry((span.service.clone(), span.operation.clone())).or_insert(took);
        *usual += (took - *usual) * SMOOTHING;
        took > (*usual * SLOW_FACTOR).max(*usual + MIN_SLOWER_MS)
    }

    /// A trace may be in several parts, if some of its spans came late.
    fn parts(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = &Retained<Vec<Span>>> {
        let held = self
            .held
            .values()
            .map(|(trace, _)| trace)
            .filter(move |trace| (from..=to).contains(&trace.time));
        self.kept.between(from, to).map(|(trace, _)| trace).chain(held)
    }

    /// An empty `service` is any.
    pub fn search(&self, service: &str, search: TraceSearch) -> SampledTraces {
        let TraceSearch { from, to, only_failed, slower_than_ms, limit } = search;
        // The notable traces past the threshold would make failures look common.
        let threshold = self.kept.threshold(from, to, only_failed || slower_than_ms.is_some());
        let is_wanted = |trace: &&Retained<Vec<Span>>| {
            let mut own =
                trace.value.iter().filter(|span| service.is_empty() || *span.service == *service);
            trace.hash <= threshold
                && own.any(|span| slower_than_ms.is_none_or(|floor| span.duration_ms() >= floor))
                && (!only_failed || trace.value.iter().any(Span::failed))
        };
        let mut found = Vec::from_iter(
            self.parts(from, to).filter(is_wanted).map(|trace| (trace.hash, trace.value.len())),
        );
        found.sort_unstable();
        let mut budget = MAX_SPANS_PER_SEARCH;
        let fitting = found.iter().take(limit).take_while(|(_, spans)| {
            let has_room = budget > 0;
            budget = budget.saturating_sub(*spans);
            has_room
        });
        let hashes = HashSet::from_iter(fitting.map(|(hash, _)| *hash));
        SampledTraces {
            spans: self.spans_of(&hashes),
            warnings: Vec::new(),
            is_partial: threshold < u64::MAX || budget == 0,
        }
    }

    pub fn trace(&self, id: &TraceId) -> Vec<Span> {
        self.spans_of(&HashSet::from_iter([identity(id.value())]))
    }

    /// A sender that got no answer sends the same spans again.
    fn spans_of(&self, hashes: &HashSet<u64>) -> Vec<Span> {
        let mut seen = HashSet::default();
        let parts =
            self.parts(Timestamp::MIN, Timestamp::MAX).filter(|trace| hashes.contains(&trace.hash));
        let spans = parts.flat_map(|trace| &trace.value);
        spans.filter(|span| seen.insert((span.trace_id.value(), span.id))).cloned().collect()
    }
}
