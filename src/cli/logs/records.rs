//! `--records`: every record as a line of JSON. Records are redacted before they are spilled.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

use super::sorter::{Entry, Sorter};
use crate::evidence::logs::{Level, LogRecord, gap_ms};
use crate::text::{Redactor, SafeText};

/// Records are redacted and written on every core, about this much at a time.
const BATCH_BYTES: usize = 2 << 20;

pub struct Records<'a> {
    redactor: &'a Redactor,
    batch: Vec<Unredacted>,
    batch_bytes: usize,
    sorter: Sorter,
    failure: Option<io::Error>,
}

struct Unredacted {
    position: Option<Timestamp>,
    shape: usize,
    row: Row,
}

/// A record without its pattern and gap, which are known only at the end.
#[derive(Serialize)]
struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    line: u64,
    time: Option<Timestamp>,
    level: Option<Level>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<String, String>,
}

impl<'a> Records<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self {
            redactor,
            batch: Vec::new(),
            batch_bytes: 0,
            sorter: Sorter::default(),
            failure: None,
        }
    }

    pub fn add(&mut self, file: Option<&Path>, record: &LogRecord<'_>) {
        let row = Row {
            file: file.map(|path| path.display().to_string()),
            line: record.line,
            time: record.time,
            level: record.level,
            message: record.message().into_owned(),
            source: record.source().map(Into::into),
            trace_id: record.trace_id().map(Into::into),
            fields: record.fields().map(|(name, value)| (name.into(), value.into())).collect(),
        };
        let fields = row.fields.iter().map(|(name, value)| name.len() + value.len() + 100);
        self.batch_bytes += size_of::<Unredacted>() + row.message.len() + fields.sum::<usize>();
        self.batch.push(Unredacted { position: record.position, shape: record.shape, row });
        if self.batch_bytes >= BATCH_BYTES {
            self.sort_batch();
        }
    }

    /// `ids` gives the pattern of each shape. With `only`, prints that pattern's records alone.
    pub fn print(mut self, ids: &[u32], only: Option<u32>) -> anyhow::Result<()> {
        self.sort_batch();
        let spill = "could not spill records to the temporary folder; set TMPDIR to one with room";
        self.failure.map_or(Ok(()), Err).context(spill)?;
        let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let mut previous = None;
        self.sorter.drain(|entry| {
            let pattern = ids[entry.shape as usize];
            if only.is_some_and(|only| only != pattern) {
                return Ok(());
            }
            let time = Timestamp::from_nanosecond(entry.position.into()).ok();
            let time = time.filter(|_| entry.has_own_time);
            let gap = serde_json::Value::from(gap_ms(previous, time));
            previous = time.or(previous);
            stdout.write_all(entry.json.strip_suffix(b"}").unwrap_or_default())?;
            writeln!(stdout, r#","pattern":{pattern},"gap_ms":{gap}}}"#)
        })?;
        Ok(stdout.flush()?)
    }

    fn sort_batch(&mut self) {
        let redactor = self.redactor;
        let entries: Vec<_> = self.batch.par_drain(..).map(|one| one.entry(redactor)).collect();
        self.batch_bytes = 0;
        if self.failure.is_none() {
            self.failure = entries.into_iter().try_for_each(|entry| self.sorter.add(entry?)).err();
        }
    }
}

impl Unredacted {
    fn entry(self, redactor: &Redactor) -> io::Result<Entry> {
        let Self { position, shape, row } = self;
        let safe = |text: String| SafeText::from(redactor.redact(&text).as_ref()).to_string();
        let field = |(name, value): (String, String)| {
            let value = SafeText::from(redactor.redact_field(&name, &value).as_ref()).to_string();
            (safe(name), value)
        };
        let row = Row {
            file: row.file.map(safe),
            message: safe(row.message),
            source: row.source.map(safe),
            trace_id: row.trace_id.map(safe),
            fields: row.fields.into_iter().map(field).collect(),
            ..row
        };
        Ok(Entry {
            position: position.map_or(i64::MIN, |time| time.as_nanosecond() as i64),
            has_own_time: row.time.is_some(),
            line: row.line,
            shape: shape as u32,
            json: serde_json::to_vec(&row)?,
        })
    }
}
