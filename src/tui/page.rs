//! Everything that can fill a pane or the screen, by name.

use crate::text::SafeText;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Incidents,
    Logs,
    Metrics,
    Trace,
    Plan,
    Timeline,
    /// A replay's list, whose selection is the moment shown.
    Events,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    Pane(Pane),
    Help,
    Health,
    History,
    Suspects,
    Sources,
    Alerts,
    /// By fingerprint.
    Alert(String),
    Reasoning,
    Questions,
    Action(u32),
    Tokens,
    Handover,
    Text {
        title: String,
        text: SafeText,
    },
    /// An event's attachment. It never changes, so its parts go by position.
    Stored(u64, Detail),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Whole,
    Pattern(usize),
    /// The patterns that name this trace.
    TraceLogs(SafeText),
    Metric(usize),
    Resources {
        label: SafeText,
        value: SafeText,
    },
    Trace(usize),
    Span {
        trace: usize,
        row: usize,
    },
}

impl Pane {
    pub const ALL: [Self; 7] = [
        Self::Incidents,
        Self::Logs,
        Self::Metrics,
        Self::Trace,
        Self::Plan,
        Self::Timeline,
        Self::Events,
    ];

    pub fn number(self) -> u8 {
        if self == Self::Events { 1 } else { self as u8 + 1 }
    }

    pub fn name(self) -> &'static str {
        ["Incidents", "Logs", "Metrics", "Trace", "Plan", "Timeline", "Events"][self as usize]
    }
}

impl Page {
    pub fn attachment(&self) -> Option<u64> {
        if let Self::Stored(seq, _) = self { Some(*seq) } else { None }
    }
}
