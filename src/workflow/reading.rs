//! What the telemetry says about the condition that fired.

use jiff::Timestamp;

use crate::text::SafeText;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Unset when no source can evaluate the condition. The alert's own state then decides.
    pub signal: Option<Signal>,
    pub traffic: Option<Traffic>,
    /// A source that should have answered did not.
    pub problem: Option<SafeText>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub name: SafeText,
    /// The oldest first.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub at: Timestamp,
    pub value: f64,
    pub breached: bool,
}

/// The service's request rate before the incident, and now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    pub before: f64,
    pub now: f64,
}
