//! Traces that ended too long ago to grow, kept so that a refresh need not fetch them again.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};

use crate::evidence::traces::{Span, TraceId};

/// Exporters, and collectors that sample whole traces, hold spans back for less than this.
const SETTLES_IN: SignedDuration = SignedDuration::from_mins(2);
const MAX_TRACES: usize = 2_000;
const MAX_SPANS: usize = 50_000;

/// The least recently used first. No trace is empty.
#[derive(Default)]
pub struct TraceCache(Mutex<VecDeque<Vec<Span>>>);

impl TraceCache {
    pub fn get(&self, id: &TraceId) -> Option<Vec<Span>> {
        let mut traces = self.traces();
        let index = traces.iter().position(|trace| trace[0].trace_id == *id)?;
        let trace = traces.remove(index)?;
        traces.push_back(trace.clone());
        Some(trace)
    }

    pub fn offer(&self, trace: &[Span], now: Timestamp) {
        let Some(end) = trace.iter().map(Span::end_ns).max() else { return };
        // The span at the top ends last. Without it, the request may still be running.
        let has_root = trace.iter().any(|span| span.parent.is_none());
        let is_old = now.as_nanosecond() - i128::from(end) >= SETTLES_IN.as_nanos();
        if !has_root || !is_old || trace.len() > MAX_SPANS {
            return;
        }
        let mut traces = self.traces();
        traces.retain(|known| known[0].trace_id != trace[0].trace_id);
        traces.push_back(trace.to_vec());
        while traces.len() > MAX_TRACES || traces.iter().map(Vec::len).sum::<usize>() > MAX_SPANS {
            traces.pop_front();
        }
    }

    fn traces(&self) -> MutexGuard<'_, VecDeque<Vec<Span>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
