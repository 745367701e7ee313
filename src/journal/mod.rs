//! The append-only record of everything that happened, with a hash chain for each incident.
//! Rows are never rewritten. Erasing deletes their blobs, and the chain still verifies.
//!
//! `Journal` turns each record into a `Row`, with its erasable content and its attachment in a `Blob`
//! each, and turns rows back through `upcast`. A `JournalStore`, SQLite or PostgreSQL, commits a
//! `Batch` of rows and knows nothing of what they mean.

mod chain;
mod content;
mod delta;
pub mod export;
mod postgres;
mod row;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;
mod transfer;
mod upcast;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hashbrown::HashMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

pub use chain::Chain;
use delta::Versions;
pub use postgres::{Database, Epoch, Lease, LeaseState};
use row::Blob;
pub use row::{CommandId, Row};
use store::{Batch, Head, IndexRow, JournalStore, RowSelection};

use crate::incident::{
    Attachment, Board, Event, EvidenceId, EvidenceKind, IncidentId, Record, Summary,
};
use crate::io::Secret;
use crate::text::Period;
use crate::workflow::{self, NewEvent};

/// The `[journal]` section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalSettings {
    /// The content of a closed incident is erased this long after its last event.
    pub retention: Option<Period>,
    /// A PostgreSQL database to use in place of the data folder's SQLite file.
    url: Option<Secret>,
    /// How long standbys wait for a server that has gone silent.
    pub lease: Period,
}

impl Default for JournalSettings {
    fn default() -> Self {
        Self { retention: None, url: None, lease: Period::seconds(5) }
    }
}

impl JournalSettings {
    /// `None` for SQLite. Relative paths start at `folder`.
    pub fn database(&self, folder: &Path) -> std::result::Result<Option<Database>, String> {
        let Some(url) = &self.url else { return Ok(None) };
        if self.lease < Period::seconds(1) {
            return Err(format!("journal.lease = \"{}\" is too short; use 1s or more", self.lease));
        }
        let url = url.reveal(folder).map_err(|error| format!("{error:#}"));
        let database = url.and_then(|url| Database::parse(&url, folder));
        database.map(Some).map_err(|why| format!("journal.url cannot be used: {why}"))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JournalError {
    #[error("the journal is damaged: {0}")]
    Damaged(String),
    #[error("the journal cannot be used: {0}")]
    Unavailable(String),
}

pub type Result<T> = std::result::Result<T, JournalError>;

pub struct Journal {
    store: Box<dyn JournalStore>,
    /// What was last appended to each stream on the board, which saves a read for each stream of a
    /// commit. Should another writer have gone on from there, the store refuses the taken `seq`.
    heads: HashMap<IncidentId, Head>,
    /// After a restart there are none, and each piece of evidence is stored whole once.
    versions: HashMap<(IncidentId, EvidenceId), Versions>,
}

impl Journal {
    fn on(store: impl JournalStore + 'static) -> Self {
        Self { store: Box::new(store), heads: HashMap::new(), versions: HashMap::new() }
    }

    /// Opens the journal in a folder for writing, making it if there is none.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self::on(sqlite::Sqlite::open(folder)?))
    }

    /// Opens it for reading only. `None` when the folder has no journal.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        Ok(sqlite::Sqlite::read(folder)?.map(Self::on))
    }

    /// Opens a database's journal for writing, which works only while the epoch is the lease's.
    pub fn open_shared(database: &Database, epoch: Epoch) -> Self {
        Self::on(postgres::Postgres::open(database, epoch))
    }

    /// Opens it for reading only. `None` when the database has no journal.
    pub fn read_shared(database: &Database) -> Result<Option<Self>> {
        Ok(postgres::Postgres::read(database)?.map(Self::on))
    }

    /// Stores entries durably, all or none, and returns the cursor of the last. Each may carry the
    /// id of the command that caused it. `board` already holds them.
    pub fn append(
        &mut self,
        entries: &[(&NewEvent, Option<&CommandId>)],
        board: &Board,
    ) -> Result<u64> {
        // After a failure, only the store knows how far each stream has got.
        let mut heads = std::mem::take(&mut self.heads);
        let mut versions = std::mem::take(&mut self.versions);
        let mut batch = Batch::default();
        for (entry, command_id) in entries {
            let Record { incident: stream, seq, ref event, .. } = entry.record;
            let head = match heads.remove(&stream) {
                Some(head) => head,
                None => self.store.head(stream)?.unwrap_or_default(),
            };
            if seq != head.seq + 1 {
                let why = format!("another writer has changed {stream}");
                return Err(JournalError::Unavailable(why));
            }
            let mut row = Row::encode(entry, *command_id, head.hash)?;
            heads.insert(stream, Head { seq, hash: row.hash.clone() });
            match (event, &mut row.attachment) {
                // Knowledge quotes other incidents, so each version must be erasable by itself.
                (Event::EvidenceGathered { slot }, Some(blob))
                    if slot.kind != EvidenceKind::Knowledge =>
                {
                    if let Some(base) = versions.entry((stream, slot.id)).or_default().add(seq)
                        && let Some(whole) = self.whole_attachment(stream, base)?
                        && let Some(delta) = delta::encode(base, &whole.body, &blob.body)
                    {
                        blob.body = delta;
                    }
                }
                (Event::ContentErased, _) => batch.erased.push((stream, 0..seq)),
                (Event::QuotesErased { events, .. }, _) => {
                    batch.erased.extend(events.iter().map(|seq| (stream, *seq..seq + 1)));
                }
                _ => {}
            }
            batch.rows.push(row);
        }
        let changed: BTreeSet<_> = batch.rows.iter().map(|row| row.incident).collect();
        for stream in changed {
            batch.index.push(index_row(stream, heads[&stream].clone(), board)?);
        }
        let cursor = self.store.append(&batch)?;
        // Streams that have left the board are forgotten now and then, not at each commit.
        if heads.len() > 2 * board.incidents.len() {
            heads.retain(|stream, _| board.seq(*stream) > 0);
            versions.retain(|(stream, _), _| board.seq(*stream) > 0);
        }
        (self.heads, self.versions) = (heads, versions);
        Ok(cursor)
    }

    /// The board of the streams that are in play, whose chains must hold.
    pub fn load(&mut self, now: Timestamp) -> Result<Board> {
        let mut board = Board { last_number: self.store.last_number()?, ..Board::default() };
        for stream in self.store.in_play(now)? {
            self.checked_records(stream)?.iter().for_each(|record| board.apply(record));
        }
        Ok(board)
    }

    /// A stream's records for an engine to act on, so only if its chain holds.
    pub fn checked_records(&mut self, stream: IncidentId) -> Result<Vec<Record>> {
        let rows = self.store.rows(RowSelection::Stream(stream))?;
        let head = self.store.head(stream)?.unwrap_or_default();
        if let Chain::Broken { seq, reason } = Chain::check(&rows, &head, |_| true) {
            return Err(JournalError::Damaged(format!("{stream}, event {seq}: {reason}")));
        }
        rows.iter().map(Row::decode).collect()
    }

    pub fn records(&mut self, stream: IncidentId) -> Result<Vec<Record>> {
        self.store.rows(RowSelection::Stream(stream))?.iter().map(Row::decode).collect()
    }

    pub fn record(&mut self, stream: IncidentId, seq: u64) -> Result<Option<Record>> {
        self.store.rows(RowSelection::Event(stream, seq))?.first().map(Row::decode).transpose()
    }

    /// Some of the records after a cursor, in the order they were stored, and the cursor after them.
    pub fn records_after(&mut self, cursor: u64) -> Result<(Vec<Record>, u64)> {
        let rows = self.store.rows(RowSelection::After { cursor, limit: 500 })?;
        let records = rows.iter().map(Row::decode).collect::<Result<_>>()?;
        Ok((records, rows.last().map_or(cursor, |row| row.cursor)))
    }

    /// What a command under this key has caused. `None` when that was another command.
    pub fn records_of_command(&mut self, id: &CommandId) -> Result<Option<Vec<Record>>> {
        let rows = self.store.rows(RowSelection::Command(&id.key))?;
        let is_same = rows.iter().all(|row| row.request().is_none_or(|sent| sent == id.request));
        is_same.then(|| rows.iter().map(Row::decode).collect()).transpose()
    }

    /// The events of other incidents whose content or attachment names this one.
    pub fn quotes_of(&mut self, quoted: IncidentId) -> Result<BTreeMap<IncidentId, Vec<u64>>> {
        let mut quotes = BTreeMap::<_, Vec<_>>::new();
        let candidates = self.store.rows(RowSelection::Quoting(&quoted.to_string()))?;
        for row in candidates.into_iter().filter(|row| row.incident != quoted) {
            let attachment = self.whole_attachment(row.incident, row.seq)?;
            let documents = row.content.into_iter().chain(attachment);
            let mut documents = documents.flat_map(|blob| serde_json::from_str(&blob.body));
            if documents.any(|mut document| quoted.erase_quotes(&mut document)) {
                quotes.entry(row.incident).or_default().push(row.seq);
            }
        }
        Ok(quotes)
    }

    pub fn attachment(&mut self, stream: IncidentId, seq: u64) -> Result<Option<Attachment>> {
        self.whole_attachment(stream, seq)?.map(|blob| row::decode_attachment(&blob)).transpose()
    }

    /// A delta that cannot be applied is given as it is stored, and then fails its digest.
    fn whole_attachment(&mut self, stream: IncidentId, seq: u64) -> Result<Option<Blob>> {
        let Some(mut blob) = self.store.attachment(stream, seq)? else { return Ok(None) };
        if let Some((base, difference)) = delta::parse(&blob.body)
            && base < seq
            && let Some(base) = self.whole_attachment(stream, base)?
            && let Some(whole) = delta::decode(&base.body, difference)
        {
            blob.body = whole;
        }
        Ok(Some(blob))
    }

    /// A stream's rows, with their attachments whole.
    pub fn rows(&mut self, stream: IncidentId) -> Result<Vec<Row>> {
        let mut rows = self.store.rows(RowSelection::Stream(stream))?;
        for row in rows.iter_mut().filter(|row| row.attachment_digest.is_some()) {
            row.attachment = self.whole_attachment(stream, row.seq)?;
        }
        Ok(rows)
    }

    /// Holds one attachment at a time, since a long incident's would not fit in memory together.
    pub fn verify(&mut self, stream: IncidentId) -> Result<Chain> {
        // The head first, since an engine may append between the two reads.
        let head = self.store.head(stream)?.unwrap_or_default();
        let rows = self.store.rows(RowSelection::Stream(stream))?;
        let (erased, mut damaged) = (chain::Erased::of(&rows), BTreeSet::new());
        for row in rows.iter().filter(|row| row.attachment_digest.is_some()) {
            let attachment = self.whole_attachment(stream, row.seq)?;
            if !erased.explains(row.seq, &attachment, &row.attachment_digest) {
                damaged.insert(row.seq);
            }
        }
        Ok(Chain::check(&rows, &head, |row| !damaged.contains(&row.seq)))
    }

    /// Fails if the database finds damage in its own structure.
    pub fn check_storage(&mut self) -> Result<()> {
        self.store.check()
    }

    pub fn streams(&mut self) -> Result<Vec<IncidentId>> {
        self.store.streams()
    }

    pub fn in_play(&mut self, now: Timestamp) -> Result<Vec<IncidentId>> {
        self.store.in_play(now)
    }

    /// The newest first.
    pub fn summaries(&mut self, limit: Option<u32>) -> Result<Vec<Summary>> {
        self.store.summaries(IncidentId(u32::MAX), limit.unwrap_or(u32::MAX))
    }

    pub fn summary(&mut self, id: IncidentId) -> Result<Option<Summary>> {
        Ok(self.store.summaries(id, 1)?.pop().filter(|summary| summary.id == id))
    }

    pub fn cursor(&mut self) -> Result<u64> {
        self.store.cursor()
    }
}

fn index_row(stream: IncidentId, head: Head, board: &Board) -> Result<IndexRow> {
    let incident = board.incidents.get(&stream);
    let mut summary = incident.map(|incident| incident.summary());
    if let Some(summary) = summary.as_mut().filter(|summary| summary.erased) {
        summary.title = "content erased".into();
    }
    let in_play_until = incident.map_or(Some(Timestamp::MAX), workflow::in_play_until);
    let summary = summary.as_ref().map(row::to_json).transpose()?;
    Ok(IndexRow { stream, head, in_play_until, summary })
}
