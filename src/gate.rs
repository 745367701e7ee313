//! The one door in front of every change. Only this module can make a `Permit`.

use jiff::Timestamp;
use serde_json::Value;

use crate::incident::Call;

/// Leave to make one call, once. It cannot be cloned or stored, and the executor consumes it.
#[derive(Debug)]
pub struct Permit {
    call: Call,
    attempt: String,
    precondition: Option<Value>,
    deadline: Timestamp,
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
