//! `--records`: every record as a line of JSON. Records are redacted before they are spilled.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use jiff::Timestamp;
use serde::Serialize;

use super::sorter::{Entry, Sorter};
use crate::evidence::logs::{Level, LogRecord, gap_ms};
use crate::text::{Redactor, SafeText};

pub struct Records<'a> {
    redactor: &'a Redactor,
    sorter: Sorter,
    failure: Option<io::Error>,
    /// Scratch space, kept from record to record.
    json: Vec<u8>,
}

/// A record without its pattern and gap, which are known only at the end.
#[derive(Serialize)]
struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<SafeText>,
    line: u64,
    time: Option<Timestamp>,
    level: Option<Level>,
    message: SafeText,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<SafeText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<SafeText>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<SafeText, SafeText>,
}

impl<'a> Records<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self { redactor, sorter: Sorter::default(), failure: None, json: Vec::new() }
    }

    pub fn add(&mut self, file: Option<&Path>, record: &LogRecord<'_>) {
        if self.failure.is_none() {
            self.failure = self.sort_in(file, record).err();
        }
    }

    /// `ids` gives the pattern of each shape. With `only`, prints that pattern's records alone.
    pub fn print(self, ids: &[u32], only: Option<u32>) -> anyhow::Result<()> {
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

    fn sort_in(&mut self, file: Option<&Path>, record: &LogRecord<'_>) -> io::Result<()> {
        self.json.clear();
        serde_json::to_writer(&mut self.json, &Row::of(file, record, self.redactor))?;
        self.sorter.add(Entry {
            position: record.position.map_or(i64::MIN, |time| time.as_nanosecond() as i64),
            has_own_time: record.time.is_some(),
            line: record.line,
            shape: record.shape as u32,
            json: self.json.clone(),
        })
    }
}

impl Row {
    fn of(file: Option<&Path>, record: &LogRecord<'_>, redactor: &Redactor) -> Self {
        let safe = |text: Cow<'_, str>| SafeText::from(&*redactor.redact(&text));
        let mut fields = BTreeMap::new();
        for (name, value) in record.fields() {
            let value = SafeText::from(&*redactor.redact_field(&name, &value));
            fields.insert(safe(name), value);
        }
        Self {
            file: file.map(Path::to_string_lossy).map(safe),
            line: record.line,
            time: record.time,
            level: record.level,
            message: safe(record.message()),
            source: record.source().map(safe),
            trace_id: record.trace_id().map(safe),
            fields,
        }
    }
}
