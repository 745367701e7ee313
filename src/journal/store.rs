//! What a database must do to hold the journal. It knows rows, and nothing of what they mean.

use std::ops::Range;

use jiff::Timestamp;

use super::Result;
use super::row::{Blob, Row};
use crate::incident::{IncidentId, Summary};

pub trait JournalStore: Send {
    /// Commits durably, all or nothing, and returns the last row's cursor.
    fn append(&mut self, batch: &Batch) -> Result<u64>;
    fn head(&mut self, stream: IncidentId) -> Result<Option<Head>>;
    /// In stored order, with their content and without their attachments.
    fn rows(&mut self, selection: RowSelection<'_>) -> Result<Vec<Row>>;
    fn attachment(&mut self, stream: IncidentId, seq: u64) -> Result<Option<Blob>>;
    /// Every stream that has rows or an index row.
    fn streams(&mut self) -> Result<Vec<IncidentId>>;
    fn in_play(&mut self, now: Timestamp) -> Result<Vec<IncidentId>>;
    /// From `newest` down.
    fn summaries(&mut self, newest: IncidentId, limit: u32) -> Result<Vec<Summary>>;
    fn last_number(&mut self) -> Result<u32>;
    fn cursor(&mut self) -> Result<u64>;
    fn check(&mut self) -> Result<()>;
}

#[derive(Default)]
pub struct Batch {
    pub rows: Vec<Row>,
    pub index: Vec<IndexRow>,
    /// The events that lose their blobs.
    pub erased: Vec<(IncidentId, Range<u64>)>,
}

/// The last row of a stream. The default stands before the first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
}

/// Derived from a stream's rows, so that starting and listing need not read them.
pub struct IndexRow {
    pub stream: IncidentId,
    pub head: Head,
    pub in_play_until: Option<Timestamp>,
    /// The JSON of a `Summary`. `None` for the engine's own stream.
    pub summary: Option<String>,
}

#[derive(Clone, Copy)]
pub enum RowSelection<'a> {
    Stream(IncidentId),
    Event(IncidentId, u64),
    After {
        cursor: u64,
        limit: u32,
    },
    Command(&'a str),
    /// Those that `MAY_QUOTE` selects, and that have this text in a blob.
    Quoting(&'a str),
}

/// The SQL condition for the events that can hold what a search of past incidents found.
pub const MAY_QUOTE: &str = r#"(kind IN ('plan_proposed', 'model_called', 'question_answered', 'quotes_erased')
    OR kind = 'evidence_gathered' AND payload LIKE '%"kind":"knowledge"%')"#;
