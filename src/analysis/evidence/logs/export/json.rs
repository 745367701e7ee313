//! Finds the records in a JSON document by their looks, whatever the store calls their list.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, Read};

use jiff::Timestamp;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{Lines, object};
use crate::evidence::logs::LogOptions;
use crate::evidence::logs::parse::{Parser, is_otlp, names_message_or_level};
use crate::evidence::logs::record::ParsedRecord;
use crate::text::Redactor;

/// An item of a list that has one of these is no record, but a group of them.
const INNER_LISTS: [&str; 3] = ["logEvents", "hits", "rows"];
/// What Loki's rows hold. Other stores state their columns.
const LOKI_COLUMNS: [&str; 3] = ["timestamp", "line", "labels"];

type Members = Vec<(String, Box<RawValue>)>;

struct Walk<'a, 'o> {
    lines: &'a mut Lines<'o>,
    /// The input's line that is being read.
    line: &'a Cell<u64>,
    parser: Parser,
    /// What the group that is being read says of all its records.
    shared: Members,
    columns: Vec<String>,
    records: u64,
    /// Whether the document has a message or a level of its own, and so is one record.
    is_record: bool,
}

/// A value on its way through the walk.
struct WalkedValue<'w, 'a, 'o> {
    walk: &'w mut Walk<'a, 'o>,
    depth: usize,
    /// For an item of a list: whether that holds records, once its first item has shown.
    list: Option<&'w mut Option<bool>>,
}

/// serde reads a byte at a time, so the count is always that of its place.
struct LineCounter<'a, R>(R, &'a Cell<u64>);

impl<R: BufRead> Read for LineCounter<'_, R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(to), Some(&byte)) = (buffer.first_mut(), self.0.fill_buf()?.first()) else {
            return Ok(0);
        };
        *to = byte;
        self.0.consume(1);
        self.1.set(self.1.get() + u64::from(byte == b'\n'));
        Ok(1)
    }
}

pub fn holds_records(head: &[u8]) -> bool {
    let mut lines = Lines { output: &mut io::sink(), written: 0 };
    is_empty_reply(head)
        || (!is_otlp(head.trim_ascii_start())
            && matches!(walk(head, &mut lines, true), (true, Ok(()))))
}

/// A search that found nothing: an empty list, alone or under a name that stores give their records.
fn is_empty_reply(head: &[u8]) -> bool {
    let reply = serde_json::from_slice::<Value>(head).unwrap_or_default();
    let pointers = ["", "/events", "/results", "/data", "/data/result", "/hits/hits"];
    let is_record = reply
        .as_object()
        .is_some_and(|members| members.keys().any(|name| names_message_or_level(name)));
    !is_record
        && pointers.iter().any(|pointer| {
            reply.pointer(pointer).and_then(Value::as_array).is_some_and(Vec::is_empty)
        })
}

/// A member of a record, as the parser of lines can read it. Logs Insights has the line that was
/// logged as an object, and Elasticsearch has each of its `fields` as a list of one value.
fn opened(name: String, value: Box<RawValue>) -> Members {
    if name == "@message" && value.get().starts_with('{') {
        let line = serde_json::from_str::<Value>(value.get())
            .and_then(|line| to_raw_value(&line.to_string()));
        return vec![(name, line.unwrap_or(value))];
    }
    let listed = (name == "fields")
        .then(|| serde_json::from_str::<BTreeMap<String, Vec<Box<RawValue>>>>(value.get()));
    match listed {
        Some(Ok(fields)) => fields
            .into_iter()
            .filter_map(|(name, mut values)| Some((name, values.pop()?)))
            .collect(),
        _ => vec![(name, value)],
    }
}

pub fn write_lines(input: impl BufRead, lines: &mut Lines<'_>) -> io::Result<()> {
    walk(input, lines, false).1.map_err(|error| match error.is_eof() {
        true => io::Error::other("the JSON is cut off"),
        false => error.into(),
    })
}

/// Also gives whether it is an export. Paging tools print one document after another.
fn walk(
    input: impl BufRead,
    lines: &mut Lines<'_>,
    is_head: bool,
) -> (bool, serde_json::Result<()>) {
    let (line, parser) =
        (&Cell::new(1), Parser::new(&LogOptions::new(Timestamp::UNIX_EPOCH, Redactor::default())));
    let mut walk = Walk {
        lines,
        line,
        parser,
        shared: Vec::new(),
        columns: Vec::new(),
        records: 0,
        is_record: false,
    };
    let mut documents = serde_json::Deserializer::from_reader(LineCounter(input, line));
    loop {
        let read =
            WalkedValue { walk: &mut walk, depth: 0, list: None }.deserialize(&mut documents);
        let is_export = walk.records > 0 && !walk.is_record;
        if read.is_err() || (is_head && !is_export) || documents.end().is_ok() {
            return (
                is_export,
                read.or_else(|error| if is_head && error.is_eof() { Ok(()) } else { Err(error) }),
            );
        }
    }
}

impl Walk<'_, '_> {
    fn note_columns(&mut self, listed: &RawValue) {
        let name = |column: Value| column.get("name").unwrap_or(&column).as_str().map(String::from);
        let columns = serde_json::from_str::<Vec<Value>>(listed.get()).unwrap_or_default();
        self.columns = columns.into_iter().filter_map(name).collect();
    }

    /// A row is a list of values, or of `{"field": …, "value": …}` as Logs Insights has it.
    fn named(&self, row: Vec<Box<RawValue>>) -> Members {
        #[derive(serde::Deserialize)]
        struct Pair {
            field: String,
            value: Box<RawValue>,
        }
        let stated = self.columns.iter().map(String::as_str);
        let names = stated
            .chain(LOKI_COLUMNS.into_iter().filter(|_| self.columns.is_empty()))
            .chain(std::iter::repeat(""));
        let member = |(name, value): (&str, Box<RawValue>)| match serde_json::from_str(value.get())
        {
            Ok(Pair { field, value }) => (field, value),
            Err(_) => (name.to_owned(), value),
        };
        names
            .zip(row)
            .map(member)
            .filter(|(name, _)| !["", "@ptr"].contains(&name.as_str()))
            .collect()
    }
}

impl<'a, 'o> WalkedValue<'_, 'a, 'o> {
    fn inner(&mut self) -> WalkedValue<'_, 'a, 'o> {
        WalkedValue { walk: self.walk, depth: self.depth + 1, list: None }
    }

    fn write<E: Error>(self, line: u64, members: &Members, is_surely_one: bool) -> Result<(), E> {
        let Self { walk, list: Some(list), .. } = self else { return Ok(()) };
        let record = object(
            members.iter().chain(&walk.shared).map(|(name, value)| (name.as_str(), value.get())),
        );
        let looks_like_one = || {
            let mut parsed = ParsedRecord::default();
            walk.parser.parse(&mut parsed, &record);
            is_surely_one || parsed.parts.time.is_some() || parsed.parts.level.is_some()
        };
        if *list.get_or_insert_with(looks_like_one) {
            walk.records += 1;
            walk.lines.write(line, &record).map_err(E::custom)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for WalkedValue<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.list {
            Some(Some(false)) => deserializer.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for WalkedValue<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let (line, before, mut members) = (self.walk.line.get(), self.walk.records, Members::new());
        while let Some(name) = map.next_key::<String>()? {
            self.walk.is_record |= self.depth == 0 && names_message_or_level(&name);
            let is_stream = name == "values" && members.iter().any(|(known, _)| known == "stream");
            let has_own_message = || members.iter().any(|(known, _)| names_message_or_level(known));
            let is_inner = is_stream || (INNER_LISTS.contains(&&*name) && !has_own_message());
            // These are small, and describe the records that follow.
            let is_kept = ["fields", "columns", "logStream"].contains(&&*name);
            if is_kept || (self.list.is_some() && !is_inner) {
                let value: Box<RawValue> = map.next_value()?;
                if name == "columns" || (name == "fields" && self.list.is_none()) {
                    self.walk.note_columns(&value);
                }
                members.extend(opened(name, value));
                continue;
            } else if name == "aggregations" {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let shared =
                members.iter().filter(|(name, _)| ["stream", "logStream"].contains(&name.as_str()));
            let outer = std::mem::replace(&mut self.walk.shared, shared.cloned().collect());
            map.next_value_seed(self.inner())?;
            self.walk.shared = outer;
            if is_stream {
                // A stream with no lines is no record either.
                self.list = None;
            }
        }
        let is_in_outermost_list = self.depth == 1;
        if self.walk.records == before {
            self.write(line, &members, is_in_outermost_list)
        } else {
            Ok(())
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.list.is_some() {
            let (line, mut row) = (self.walk.line.get(), Vec::new());
            while let Some(value) = items.next_element()? {
                row.push(value);
            }
            let members = self.walk.named(row);
            return self.write(line, &members, false);
        }
        let (depth, mut list) = (self.depth + 1, None);
        while items
            .next_element_seed(WalkedValue { walk: self.walk, depth, list: Some(&mut list) })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        if self.list.is_none() {
            return Ok(());
        }
        let (line, message) = (self.walk.line.get(), to_raw_value(text).map_err(E::custom)?);
        self.write(line, &vec![("message".into(), message)], false)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}
