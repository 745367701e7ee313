//! One thing that got worse in one service, and how much each kind of thing counts.

use super::Reason;
use super::shift::Rise;
use crate::text::SafeText;

/// Findings weaker than this are not worth a sentence.
pub const FAINTEST: f64 = 0.02;

#[derive(Clone, Debug)]
pub struct Finding {
    pub service: SafeText,
    pub clue: Clue,
    /// In doublings, discounted for noise.
    pub strength: f64,
    /// Whether trouble in a service that this one calls could explain it.
    pub is_inherited: bool,
    pub rise: Option<Rise>,
    pub reason: Reason,
}

/// Findings of one clue tell one story, so only a service's strongest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clue {
    Cpu,
    Memory,
    Disk,
    Sockets,
    Throttling,
    Backlog,
    /// Instances restart, turn unready or stop reporting.
    Instances,
    Latency,
    Errors,
    Traffic,
    Other,
    /// Time between a caller's span and its callee's.
    SlowLinks,
    OwnTime,
    FailuresBegin,
    MissingStep,
    /// Callers' requests stop short right after calling the service.
    LastCalled,
    ErrorLog,
}

impl Clue {
    /// Clues that point at a cause count more than those that callers inherit.
    fn weight(self) -> f64 {
        match self {
            // Memory moves far less than anything else does, so a doubling says more.
            Self::Memory => 2.0,
            Self::Cpu => 1.0,
            Self::Instances | Self::FailuresBegin => 1.0,
            Self::SlowLinks => 1.0,
            Self::MissingStep => 1.0,
            Self::ErrorLog => 1.0,
            Self::Sockets | Self::Backlog => 0.6,
            Self::Latency => 0.6,
            Self::Errors => 0.6,
            Self::OwnTime => 0.6,
            Self::LastCalled => 0.6,
            Self::Disk => 0.4,
            Self::Throttling => 0.3,
            Self::Traffic | Self::Other => 0.1,
        }
    }
}

impl Finding {
    pub fn weight(&self) -> f64 {
        self.strength * self.clue.weight()
    }
}
