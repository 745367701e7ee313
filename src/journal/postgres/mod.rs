//! The shared journal: PostgreSQL, written by whichever server holds the lease.

mod address;
mod lease;
mod link;
mod tls;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio_postgres::types::FromSqlOwned;

pub use address::Database;
pub use lease::{Epoch, Lease, LeaseState};

use self::link::Parameter::{self, Number, Text};
use self::link::PostgresLink;
use super::row::{Blob, Row};
use super::store::{Batch, Head, JournalStore, MAY_QUOTE, RowSelection};
use super::{JournalError, Result};
use crate::incident::{IncidentId, Summary};

const TIMEOUT: Duration = Duration::from_secs(15);

const SELECT_ROWS: &str = "
    SELECT cursor, e.incident, e.seq, kind, version, at, actor, command_id, payload,
           content_digest, attachment_digest, prev_hash, hash, salt, body
    FROM guardian_events e LEFT JOIN guardian_blobs b
    ON (b.incident, b.seq, b.part) = (e.incident, e.seq, 'content')";

pub struct Postgres {
    link: PostgresLink,
    /// `None` for a reader.
    epoch: Option<Epoch>,
}

/// Only a column of the wrong type fails outside the link.
impl From<tokio_postgres::Error> for JournalError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Postgres {
    pub fn open(database: &Database, epoch: Epoch) -> Self {
        Self { link: PostgresLink::new(database, TIMEOUT), epoch: Some(epoch) }
    }

    pub fn read(database: &Database) -> Result<Option<Self>> {
        let mut link = PostgresLink::new(database, TIMEOUT);
        Ok(link.has_tables()?.then_some(Self { link, epoch: None }))
    }

    /// Stores every batch in one transaction.
    pub fn append_all(mut self, batches: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        self.link.begin()?;
        for batch in batches {
            self.append(&batch?)?;
        }
        self.link.query("COMMIT", &[]).map(drop)
    }

    fn column<T: FromSqlOwned>(&mut self, sql: &str, values: &[Parameter<'_>]) -> Result<Vec<T>> {
        self.link.query(sql, values)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    fn numbers<T: TryFrom<i64>>(&mut self, sql: &str, values: &[Parameter<'_>]) -> Result<Vec<T>> {
        self.link.query(sql, values)?.iter().map(|row| number(row, 0)).collect()
    }

    fn select(&mut self, condition: &str, values: &[Parameter<'_>]) -> Result<Vec<Row>> {
        let rows = self.link.query(&format!("{SELECT_ROWS} WHERE {condition}"), values)?;
        rows.iter().map(read_row).collect()
    }
}

fn number<T: TryFrom<i64>>(row: &tokio_postgres::Row, column: usize) -> Result<T> {
    let stored: i64 = row.try_get(column)?;
    stored.try_into().map_err(|_| JournalError::Damaged(format!("{stored} is out of range")))
}

/// A number past the column's range matches nothing, as it should.
fn bounded(number: u64) -> Parameter<'static> {
    Number(number.try_into().unwrap_or(i64::MAX))
}

fn read_row(row: &tokio_postgres::Row) -> Result<Row> {
    let content = Option::zip(row.try_get(13)?, row.try_get(14)?);
    Ok(Row {
        cursor: number(row, 0)?,
        incident: IncidentId(number(row, 1)?),
        seq: number(row, 2)?,
        kind: row.try_get(3)?,
        version: number(row, 4)?,
        at: row.try_get(5)?,
        actor: row.try_get(6)?,
        command_id: row.try_get(7)?,
        payload: row.try_get(8)?,
        content_digest: row.try_get(9)?,
        attachment_digest: row.try_get(10)?,
        prev_hash: row.try_get(11)?,
        hash: row.try_get(12)?,
        content: content.map(|(salt, body)| Blob { salt, body }),
        attachment: None,
    })
}

/// The events, blobs, index rows and erasures of a batch, as `append.sql` takes them.
fn documents(batch: &Batch) -> [String; 4] {
    let events = batch.rows.iter().zip(1..).map(|(row, position)| {
        json!({
            "cursor": position, "incident": row.incident.0, "seq": row.seq, "kind": row.kind,
            "version": row.version, "at": row.at, "actor": row.actor, "command_id": row.command_id,
            "payload": row.payload, "content_digest": row.content_digest,
            "attachment_digest": row.attachment_digest, "prev_hash": row.prev_hash, "hash": row.hash,
        })
    });
    // A statement cannot delete what it inserts, so that is left out.
    let is_kept = |row: &&Row| {
        !batch.erased.iter().any(|(id, events)| *id == row.incident && events.contains(&row.seq))
    };
    let blobs = batch.rows.iter().filter(is_kept).flat_map(|row| {
        row.blobs().map(|(part, Blob { salt, body })| {
            let incident = row.incident.0;
            json!({"incident": incident, "seq": row.seq, "part": part, "salt": salt, "body": body})
        })
    });
    let streams = batch.index.iter().map(|index| {
        json!({
            "incident": index.stream.0, "head_seq": index.head.seq, "head_hash": index.head.hash,
            "in_play_until": index.in_play_until.map(Timestamp::as_second),
            "summary": index.summary,
        })
    });
    let erased = batch
        .erased
        .iter()
        .map(|(id, events)| json!({"incident": id.0, "first": events.start, "beyond": events.end}));
    [events.collect(), blobs.collect(), streams.collect(), erased.collect()]
        .map(|list: serde_json::Value| list.to_string())
}

impl JournalStore for Postgres {
    fn append(&mut self, batch: &Batch) -> Result<u64> {
        let fenced = || JournalError::Unavailable("another server holds its lease".into());
        let Epoch(epoch) = self.epoch.ok_or_else(fenced)?;
        let documents = documents(batch);
        let mut values = vec![Number(epoch), bounded(batch.rows.len() as u64)];
        values.extend(documents.iter().map(|document| Text(document)));
        self.numbers(include_str!("append.sql"), &values)?.pop().ok_or_else(fenced)
    }

    fn head(&mut self, stream: IncidentId) -> Result<Option<Head>> {
        let sql = "SELECT head_seq, head_hash FROM guardian_streams WHERE incident = $1";
        let row = self.link.query(sql, &[Number(stream.0.into())])?.pop();
        row.map(|row| Ok(Head { seq: number(&row, 0)?, hash: row.try_get(1)? })).transpose()
    }

    fn rows(&mut self, selection: RowSelection<'_>) -> Result<Vec<Row>> {
        match selection {
            RowSelection::Stream(stream) => {
                self.select("e.incident = $1 ORDER BY e.seq", &[Number(stream.0.into())])
            }
            RowSelection::Event(stream, seq) => {
                let values = [Number(stream.0.into()), bounded(seq)];
                self.select("e.incident = $1 AND e.seq = $2", &values)
            }
            RowSelection::Command(id) => {
                self.select("command_id = $1 ORDER BY cursor", &[Text(id)])
            }
            RowSelection::Quoting(text) => {
                let has_text = "EXISTS (SELECT FROM guardian_blobs q
                    WHERE (q.incident, q.seq) = (e.incident, e.seq) AND strpos(q.body, $1) > 0)";
                self.select(&format!("{MAY_QUOTE} AND {has_text} ORDER BY cursor"), &[Text(text)])
            }
            RowSelection::After { cursor, limit } => {
                let values = [bounded(cursor), Number(limit.into())];
                self.select("cursor > $1 ORDER BY cursor LIMIT $2", &values)
            }
        }
    }

    fn attachment(&mut self, stream: IncidentId, seq: u64) -> Result<Option<Blob>> {
        let sql = "SELECT salt, body FROM guardian_blobs
                   WHERE (incident, seq, part) = ($1, $2, 'attachment')";
        let row = self.link.query(sql, &[Number(stream.0.into()), bounded(seq)])?.pop();
        row.map(|row| Ok(Blob { salt: row.try_get(0)?, body: row.try_get(1)? })).transpose()
    }

    fn streams(&mut self) -> Result<Vec<IncidentId>> {
        let sql = "SELECT incident FROM guardian_events
                   UNION SELECT incident FROM guardian_streams ORDER BY 1";
        Ok(self.numbers(sql, &[])?.into_iter().map(IncidentId).collect())
    }

    fn in_play(&mut self, now: Timestamp) -> Result<Vec<IncidentId>> {
        let sql = "SELECT incident FROM guardian_streams WHERE in_play_until >= $1 ORDER BY 1";
        Ok(self.numbers(sql, &[Number(now.as_second())])?.into_iter().map(IncidentId).collect())
    }

    fn summaries(&mut self, newest: IncidentId, limit: u32) -> Result<Vec<Summary>> {
        let sql =
            "SELECT summary FROM guardian_streams WHERE summary IS NOT NULL AND incident <= $1
                   ORDER BY incident DESC LIMIT $2";
        let stored: Vec<String> =
            self.column(sql, &[Number(newest.0.into()), Number(limit.into())])?;
        let summaries = stored.iter().map(|json| serde_json::from_str(json));
        summaries.map(|summary| summary.map_err(|e| JournalError::Damaged(e.to_string()))).collect()
    }

    fn last_number(&mut self) -> Result<u32> {
        let sql = "SELECT incident FROM guardian_events ORDER BY 1 DESC LIMIT 1";
        Ok(self.numbers(sql, &[])?.pop().unwrap_or(0))
    }

    fn cursor(&mut self) -> Result<u64> {
        Ok(self.numbers("SELECT cursor FROM guardian_journal", &[])?.pop().unwrap_or(0))
    }

    /// The database looks after its own pages. This finds events that were deleted with their index.
    fn check(&mut self) -> Result<()> {
        let sql = "SELECT cursor - (SELECT count(*) FROM guardian_events) FROM guardian_journal";
        match self.column::<i64>(sql, &[])?.pop() {
            Some(0) => Ok(()),
            _ => {
                Err(JournalError::Damaged("it does not hold as many events as were stored".into()))
            }
        }
    }
}
