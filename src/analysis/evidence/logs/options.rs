//! What a caller asks of the compactor, and what it can feed it.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Filter;
use crate::evidence::Window;
use crate::text::Redactor;

#[derive(Clone, Debug)]
pub struct LogOptions {
    /// Supplies the year or the day to stamps that have none.
    pub now: Timestamp,
    pub redactor: Redactor,
    /// The zone of stamps that name none.
    pub zone: TimeZone,
    /// How to read `01/02/2024`. With `None`, other dates in the input settle it.
    pub day_first: Option<bool>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Records before it are the baseline, against which patterns are new, surging or gone.
    pub onset: Option<Timestamp>,
    pub filter: Option<Filter>,
    /// Keeps only this trace's records, and fills the summary's timeline.
    pub trace_id: Option<String>,
    /// Records up to this many events for the ranking, beside the summary.
    pub event_limit: Option<usize>,
}

impl LogOptions {
    /// Keeps every record, in UTC, with no baseline.
    pub fn new(now: Timestamp, redactor: Redactor) -> Self {
        Self {
            now,
            redactor,
            zone: TimeZone::UTC,
            day_first: None,
            since: None,
            until: None,
            onset: None,
            filter: None,
            trace_id: None,
            event_limit: None,
        }
    }

    /// Keeps the window's records, and compares its incident with its baseline.
    pub fn within(self, window: Window) -> Self {
        Self {
            since: Some(window.start),
            onset: Some(window.onset),
            until: Some(window.end),
            ..self
        }
    }
}

/// A line as a back end stores it.
#[derive(Clone, Copy, Debug)]
pub struct LogEntry<'a> {
    /// The collector's time. The line's own time wins over it.
    pub time: Option<Timestamp>,
    pub line: &'a str,
    /// Entries with equal labels are one stream, within which a stack trace is joined.
    pub labels: &'a [(&'a str, &'a str)],
}
