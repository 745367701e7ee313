//! Writes a record's texts as JSON, redacted. Names, loggers and hosts keep coming, so those that
//! needed no change are remembered and then copied as they are.

use std::ops::Range;

use super::record::{Field, HashedText, LogRecord, ParsedRecord, TextRange};
use super::simd::{LANES, Lanes, chunk_at, packed, run_in};
use crate::text::{Redactor, SafeText};

/// The longest text that is remembered, and that is copied in one piece.
const SHORT_BYTES: usize = 2 * LANES;

pub struct RecordWriter<'a> {
    redactor: &'a Redactor,
    /// Names that need no change and make no value a secret.
    ordinary_names: RecentTexts,
    ordinary_values: RecentTexts,
}

/// Short texts, each at the place that its hash gives. A later one takes that place over.
struct RecentTexts(Box<[ShortText; 1024]>);

#[derive(Clone, Copy, Default, PartialEq)]
struct ShortText {
    words: [u128; 2],
}

impl<'a> RecordWriter<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        let empty = || RecentTexts(Box::new([ShortText::default(); _]));
        Self { redactor, ordinary_names: empty(), ordinary_values: empty() }
    }

    /// Adds the members from `message` to `fields`, with no braces around them.
    pub fn write(&mut self, record: &LogRecord<'_>, json: &mut Vec<u8>) {
        let (record, redactor) = (record.record, self.redactor);
        let parts = &record.parts;
        json.extend_from_slice(br#""message":"#);
        match record.tail.is_empty() {
            true => _ = write_redacted(json, record, parts.message, redactor),
            false => write_string(json, &redactor.redact(&record.whole_message())),
        }
        if !parts.source.is_empty() {
            json.extend_from_slice(br#","source":"#);
            self.write_value(json, record, HashedText::of(&record.text, parts.source.range()));
        }
        if !parts.trace_id.is_empty() {
            json.extend_from_slice(br#","trace_id":"#);
            write_redacted(json, record, parts.trace_id, redactor);
        }
        if record.fields.is_empty() {
            return;
        }
        json.extend_from_slice(br#","fields":{"#);
        for (index, field @ Field { name, .. }) in record.fields.iter().enumerate() {
            let is_same = |later: &Field| {
                later.name.hash == name.hash && record.get(later.name.span) == record.get(name.span)
            };
            if !record.fields[index + 1..].iter().any(is_same) {
                self.write_field(json, record, field);
                json.push(b',');
            }
        }
        json.pop();
        json.push(b'}');
    }

    #[inline(always)]
    fn write_field(&mut self, json: &mut Vec<u8>, record: &ParsedRecord, field: &Field) {
        let (Field { name, value, .. }, redactor) = (*field, self.redactor);
        if self.ordinary_names.has(record, name) {
            copy(json, record, name.span.range());
        } else {
            let is_unchanged = write_redacted(json, record, name.span, redactor);
            let written = record.string(name.span);
            if redactor.names_secret(&written) {
                json.push(b':');
                return write_string(
                    json,
                    &redactor.redact_field(&written, &record.string(value.span)),
                );
            } else if is_unchanged {
                self.ordinary_names.add(record, name);
            }
        }
        json.push(b':');
        self.write_value(json, record, value);
    }

    #[inline(always)]
    fn write_value(&mut self, json: &mut Vec<u8>, record: &ParsedRecord, value: HashedText) {
        if self.ordinary_values.has(record, value) {
            copy(json, record, value.span.range());
        } else if write_redacted(json, record, value.span, self.redactor) {
            self.ordinary_values.add(record, value);
        }
    }
}

impl RecentTexts {
    #[inline(always)]
    fn has(&self, record: &ParsedRecord, text: HashedText) -> bool {
        ShortText::of(record, text.span) == Some(self.0[text.hash as usize % self.0.len()])
    }

    fn add(&mut self, record: &ParsedRecord, text: HashedText) {
        if let Some(short) = ShortText::of(record, text.span) {
            self.0[text.hash as usize % self.0.len()] = short;
        }
    }
}

impl ShortText {
    /// None for a text that is empty or ends in a zero byte, which the padding would hide.
    #[inline(always)]
    fn of(record: &ParsedRecord, span: TextRange) -> Option<Self> {
        let Range { start, end } = span.range();
        let is_short =
            end - start <= SHORT_BYTES && record.get(span).last().is_some_and(|last| *last != 0);
        let word = |start: usize| packed(&record.text, start.min(end)..end);
        is_short.then(|| Self { words: [word(start), word(start + LANES)] })
    }
}

/// Returns whether the part was copied as it is.
#[inline(always)]
fn write_redacted(
    json: &mut Vec<u8>,
    record: &ParsedRecord,
    part: TextRange,
    redactor: &Redactor,
) -> bool {
    let range = part.range();
    let needs_no_escape = |bytes: Lanes| {
        bytes.within(b' ', b'!') | bytes.within(b'#', b'[') | bytes.within(b']', b'~')
    };
    let is_unchanged = run_in(&record.text, range.clone(), needs_no_escape) == range.end
        && redactor.passes_over(record.get(part));
    match is_unchanged {
        true => copy(json, record, range),
        false => write_string(json, &redactor.redact(&record.string(part))),
    }
    is_unchanged
}

#[inline(always)]
fn copy(json: &mut Vec<u8>, record: &ParsedRecord, range: Range<usize>) {
    json.push(b'"');
    // Copying a fixed length takes no call and no branch, which on a short part is most of the cost.
    match chunk_at::<SHORT_BYTES>(&record.text, range.start) {
        Some(chunk) if range.len() <= chunk.len() => {
            let end = json.len() + range.len();
            json.extend_from_slice(chunk);
            json.truncate(end);
        }
        _ => json.extend_from_slice(&record.text[range]),
    }
    json.push(b'"');
}

#[inline(never)]
fn write_string(json: &mut Vec<u8>, text: &str) {
    _ = serde_json::to_writer(json, &SafeText::from(text));
}
