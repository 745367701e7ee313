//! Stands in for the engine while a planner works: it counts, and stores nothing.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, ready};

use crate::incident::{
    Arguments, Evidence, EvidenceId, EvidenceSlot, Exchange, Finding, ModelCall, ToolDefinition,
};
use crate::planner::{Desk, EvidenceTools};
use crate::text::SafeText;

pub struct Tally<'a> {
    reads: Option<EvidenceTools<'a>>,
    calls: Mutex<Vec<ModelCall>>,
    next_id: AtomicU32,
}

impl<'a> Tally<'a> {
    pub fn new(
        reads: Option<EvidenceTools<'a>>,
        known: &[(EvidenceSlot, Option<Evidence>)],
    ) -> Self {
        let last_id = known.iter().map(|(slot, _)| slot.id.0).max().unwrap_or(0);
        Self { reads, calls: Mutex::default(), next_id: AtomicU32::new(last_id + 1) }
    }

    pub fn calls(self) -> Vec<ModelCall> {
        self.calls.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Desk for Tally<'_> {
    fn progress(&self, _: SafeText) {}

    fn record_call(&self, call: ModelCall, _: Exchange) -> BoxFuture<'_, ()> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).push(call);
        ready(()).boxed()
    }

    fn record_finding(&self, _: Finding) -> BoxFuture<'_, Option<EvidenceId>> {
        ready(Some(EvidenceId(self.next_id.fetch_add(1, Ordering::Relaxed)))).boxed()
    }

    fn functions(&self) -> Vec<ToolDefinition> {
        self.reads.iter().flat_map(EvidenceTools::functions).collect()
    }

    fn read<'a>(
        &'a self,
        name: &'a str,
        arguments: &'a Arguments,
        bytes: usize,
    ) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move {
            let reads = self.reads.as_ref().ok_or("a past incident has no follow-up reads")?;
            reads.call(name, arguments, bytes).await
        })
    }
}
