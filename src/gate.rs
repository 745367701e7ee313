//! The one door in front of every change. Only this module can make a `Permit`.

use jiff::Timestamp;
use serde_json::Value;

use crate::backend::BackendError;
use crate::incident::{ActionId, Call, Event};
use crate::workflow::{Command, Inspection};
use crate::writer::Writer;

/// Permission to make one call, once. It cannot be cloned or stored, and the executor consumes it.
#[derive(Debug)]
pub struct Permit {
    call: Call,
    attempt: String,
    precondition: Option<Value>,
    deadline: Timestamp,
}

/// Has the core recheck an approved action against a fresh inspection and lock its target. The
/// permit is made from the start that was committed, so there is none without one. `None` when the
/// approval lapsed or was voided instead.
pub async fn pass(
    writer: &Writer,
    action: ActionId,
    inspection: Inspection,
) -> Result<Option<Permit>, BackendError> {
    let precondition = inspection.review.as_ref().ok().and_then(|r| r.precondition.clone());
    let committed =
        writer.submit(Command::Start { action, inspection: Box::new(inspection) }).await?;
    Ok(committed.into_iter().find_map(|record| {
        let Event::ExecutionStarted { call, attempt, deadline, .. } = record.event else {
            return None;
        };
        Some(Permit { call, attempt, precondition: precondition.clone(), deadline })
    }))
}

impl Permit {
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Names this attempt, for servers that take an idempotency key.
    pub fn attempt(&self) -> &str {
        &self.attempt
    }

    /// The state that the person saw, for servers that can check it atomically.
    pub fn precondition(&self) -> Option<&Value> {
        self.precondition.as_ref()
    }

    /// Nothing is sent after this time, and no answer is awaited.
    pub fn deadline(&self) -> Timestamp {
        self.deadline
    }

    #[cfg(test)]
    pub fn for_test(call: Call, precondition: Option<Value>, deadline: Timestamp) -> Self {
        Self { call, attempt: "test".into(), precondition, deadline }
    }
}
