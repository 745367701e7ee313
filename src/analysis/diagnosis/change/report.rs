//! A change as a person or a pipeline reports it, one at a time or in a file.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ChangeKind;
use crate::evidence::metrics::{CsvOptions, parse_time};
use crate::evidence::spreadsheet::MAX_LINES_TO_HEADER;
use crate::service::{Location, ServiceId};
use crate::text::SafeText;

const SEPARATORS: [u8; 3] = *b",;\t";
/// A record with one of these is a log line, whatever else it has.
const LOG_KEYS: [&str; 4] = ["level", "severity", "message", "msg"];
const TIME_KEYS: [&str; 3] = ["time", "timestamp", "at"];

/// By name in lower case.
type ChangeFields = BTreeMap<String, String>;

/// Its text is not redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeReport {
    pub service: ServiceId,
    pub summary: SafeText,
    pub kind: ChangeKind,
    pub time: Timestamp,
}

impl ChangeKind {
    /// Senders have their own words, and none is refused.
    pub fn from_word(word: &str) -> Self {
        match word.trim().to_lowercase().as_str() {
            "deploy" | "deployment" | "release" | "rollout" | "rollback" | "version" => {
                Self::Deploy
            }
            "flag" | "feature_flag" | "feature-flag" | "feature flag" | "toggle" => Self::Flag,
            "config" | "configuration" | "setting" => Self::Config,
            "restart" => Self::Restart,
            "commit" => Self::Commit,
            _ => Self::Other,
        }
    }
}

impl ChangeReport {
    /// One JSON object. Without a time of its own, it happened `now`.
    pub fn from_json(json: &[u8], now: Timestamp) -> Result<Self, String> {
        let value = serde_json::from_slice(json)
            .map_err(|error| format!("the body is not JSON: {error}"))?;
        Self::from_fields(&fields(&value), &CsvOptions::default(), Some(now))
    }

    fn from_fields(
        fields: &ChangeFields,
        options: &CsvOptions,
        now: Option<Timestamp>,
    ) -> Result<Self, String> {
        let given =
            |name: &str| fields.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
        let required = |name| given(name).ok_or(format!("a change needs a `{name}`"));
        let time = match TIME_KEYS.into_iter().find_map(given) {
            Some(text) => parse_time(text, options).ok_or_else(|| {
                format!(
                    "`{}` is not a time like 2026-03-01T12:00:00Z",
                    SafeText::from(text).one_line(60)
                )
            })?,
            None => now.ok_or("a change needs a `time`")?,
        };
        let [cluster, namespace] =
            ["cluster", "namespace"].map(|part| given(part).map(SafeText::from));
        Ok(Self {
            service: ServiceId::new(required("service")?, &Location { cluster, namespace }),
            summary: required("summary")?.into(),
            kind: ChangeKind::from_word(given("kind").unwrap_or_default()),
            time,
        })
    }
}

fn fields(object: &Value) -> ChangeFields {
    let members = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members
        .map(|(name, value)| {
            (name.to_lowercase(), value.as_str().map_or_else(|| value.to_string(), String::from))
        })
        .collect()
}

/// The records of JSON lines, of a JSON list or of a CSV table, until one is damaged.
fn records(text: &[u8]) -> Box<dyn Iterator<Item = Result<ChangeFields, String>> + '_> {
    let text = text.trim_ascii_start();
    if matches!(text.first(), Some(b'{' | b'[')) {
        let documents = serde_json::Deserializer::from_slice(text).into_iter::<Value>();
        return Box::new(documents.flat_map(|document| match document {
            Ok(Value::Array(items)) => items.iter().map(fields).map(Ok).collect(),
            Ok(object) => vec![Ok(fields(&object))],
            Err(error) => vec![Err(error.to_string())],
        }));
    }
    let text = from_header(text);
    let separator = text.iter().copied().find(|byte| SEPARATORS.contains(byte)).unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).trim(csv::Trim::All).from_reader(text);
    let header = Vec::from_iter(reader.headers().into_iter().flatten().map(str::to_lowercase));
    let rows = reader
        .into_records()
        .filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
    Box::new(rows.map(move |row| {
        Ok(header
            .iter()
            .cloned()
            .zip(row.map_err(|error| error.to_string())?.iter().map(String::from))
            .collect())
    }))
}

/// A spreadsheet may put a title, or `sep=;`, above its header.
fn from_header(text: &[u8]) -> &[u8] {
    let is_header = |line: &[u8]| {
        let line = String::from_utf8_lossy(line).to_lowercase();
        let cells =
            line.split(SEPARATORS.map(char::from)).map(|cell| cell.trim().trim_matches('"'));
        cells.filter(|cell| ["service", "summary"].contains(cell)).count() == 2
    };
    let lines = text.split_inclusive(|byte| *byte == b'\n').take(MAX_LINES_TO_HEADER);
    let titles = lines.clone().position(is_header).unwrap_or(0);
    &text[lines.take(titles).map(<[u8]>::len).sum()..]
}

/// Whether the first bytes of a file are those of a list of changes.
pub fn looks_like_changes(head: &[u8]) -> bool {
    // The end of a long list lies beyond the head, so its first item is read alone.
    let head = head.trim_ascii_start();
    let first = records(head.strip_prefix(b"[").unwrap_or(head)).next().and_then(Result::ok);
    first.is_some_and(|fields| {
        let has = |key: &str| fields.contains_key(key);
        let is_time = |key| {
            fields.get(key).is_some_and(|text| parse_time(text, &CsvOptions::default()).is_some())
        };
        // Any log may have a line that lists columns, so below a title the next line must be a row of them.
        let is_borne_out =
            from_header(head).len() == head.len() || TIME_KEYS.into_iter().any(is_time);
        has("service") && has("summary") && is_borne_out && !LOG_KEYS.into_iter().any(has)
    })
}

/// The changes of a file, and a note on those that it skipped.
pub fn read_changes(text: &[u8], options: &CsvOptions) -> (Vec<ChangeReport>, Option<String>) {
    let (mut changes, mut skipped) = (Vec::new(), Vec::new());
    for (number, record) in (1..).zip(records(text)) {
        match record.and_then(|fields| ChangeReport::from_fields(&fields, options, None)) {
            Ok(change) => changes.push(change),
            Err(cause) => skipped.push(format!("change {number}: {cause}")),
        }
    }
    let note = skipped
        .first()
        .map(|first| format!("skipped {} of its changes, such as {first}", skipped.len()));
    (changes, note)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_a_list_and_a_table_give_the_same_change() {
        let object = r#"{"time": "2026-03-14T12:00:00Z", "service": "orders", "kind": "Release", "summary": "v7, at last"}"#;
        let (expected, _) = read_changes(object.as_bytes(), &CsvOptions::default());
        assert_eq!(
            (expected[0].kind, expected[0].time.as_second()),
            (ChangeKind::Deploy, 1_773_489_600)
        );
        for text in [
            &format!("[\n {object}\n]\n"),
            &object.replace("\"2026-03-14T12:00:00Z\"", "1773489600"),
            "Time;Service;Kind;Summary\r\n2026-03-14 12:00:00; orders;deploy;v7, at last\r\n;;;\r\n",
            "sep=;\nChanges, week 11\n\nservice;summary;kind;time\norders;v7, at last;deploy;1773489600",
            "service,summary,kind,timestamp\norders,\"v7, at last\",deploy,1773489600",
        ] {
            assert!(looks_like_changes(text.as_bytes()), "{text}");
            assert_eq!(
                read_changes(text.as_bytes(), &CsvOptions::default()),
                (expected.clone(), None),
                "{text}"
            );
        }
        assert!(!looks_like_changes(object.replace("kind", "level").as_bytes()));
        let log = "INFO started\nINFO columns: id,service,summary\nINFO read a,b,c\n";
        assert!(!looks_like_changes(log.as_bytes()));
    }

    #[test]
    fn a_change_that_cannot_be_placed_is_skipped_with_its_cause() {
        let text = b"time,service,summary\nlunch,orders,v7\n1773489600,orders,v8\n";
        let (changes, note) = read_changes(text, &CsvOptions::default());
        assert_eq!(changes.len(), 1);
        assert!(note.unwrap().contains("change 1: `lunch` is not a time"));
    }
}
