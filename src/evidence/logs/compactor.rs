//! Takes in lines and gives out a summary.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use jiff::Timestamp;
use serde_json::Value;

use super::{Change, Level, LogEntry, LogOptions, LogPattern, LogSummary};
use crate::text::SafeText;

/// One record, as a visitor sees it. Its text is not redacted.
pub struct LogRecord<'a> {
    pub time: Option<Timestamp>,
    pub level: Option<Level>,
    /// Records of one shape differ only in their values. See [`LogCompactor::summary_with_ids`].
    pub shape: usize,
    service: Option<&'a str>,
    message: &'a str,
}

impl LogRecord<'_> {
    pub fn service(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.service.map(Into::into)
    }

    pub fn message(&self) -> std::borrow::Cow<'_, str> {
        self.message.into()
    }
}

pub struct LogCompactor {
    options: LogOptions,
    summary: LogSummary,
    shapes: HashMap<String, usize>,
    unfinished: HashMap<String, Vec<u8>>,
}

impl LogCompactor {
    pub fn new(options: LogOptions) -> Self {
        Self {
            options,
            summary: LogSummary::default(),
            shapes: HashMap::new(),
            unfinished: HashMap::new(),
        }
    }

    /// Reads one input to its end.
    pub fn read(&mut self, input: impl Read + Send) -> io::Result<()> {
        self.read_each(input, |_| {})
    }

    /// Reads one input to its end, and shows each record that is kept to the visitor.
    pub fn read_each(
        &mut self,
        input: impl Read + Send,
        mut visit: impl FnMut(&LogRecord<'_>) + Send,
    ) -> io::Result<()> {
        for line in BufReader::new(input).split(b'\n') {
            self.add(None, &String::from_utf8_lossy(&line?), &mut visit);
        }
        Ok(())
    }

    /// Takes the next bytes of a growing input. They may end in the middle of a line.
    pub fn append(&mut self, input: &str, bytes: &[u8]) {
        let held = self.unfinished.entry(input.to_owned()).or_default();
        held.extend_from_slice(bytes);
        let whole: Vec<u8> =
            held.drain(..memchr::memrchr(b'\n', held).map_or(0, |at| at + 1)).collect();
        String::from_utf8_lossy(&whole).lines().for_each(|line| self.add(None, line, &mut |_| {}));
    }

    /// Takes an entry from a back end. Give each stream's entries oldest first.
    pub fn push(&mut self, entry: LogEntry<'_>) {
        self.add(entry.time, entry.line, &mut |_| {});
    }

    /// States in the summary something that the source left out.
    pub fn note(&mut self, text: impl Into<SafeText>) {
        self.summary.cut.notes.push(text.into());
    }

    /// The summary of everything so far. More can be fed afterwards.
    pub fn summary(&self) -> LogSummary {
        self.summary_with_ids().0
    }

    /// The summary, and the id of the pattern that each shape belongs to, indexed by shape.
    pub fn summary_with_ids(&self) -> (LogSummary, Vec<u32>) {
        (self.summary.clone(), self.summary.patterns.iter().map(|pattern| pattern.id).collect())
    }

    fn add(&mut self, time: Option<Timestamp>, line: &str, visit: &mut impl FnMut(&LogRecord<'_>)) {
        self.summary.lines += 1;
        let json: Value = serde_json::from_str(line).unwrap_or_default();
        let member = |names: &[&str]| names.iter().find_map(|name| json.get(name)?.as_str());
        let message = member(&["msg", "message"]).unwrap_or(line);
        let stamp = member(&["time", "ts", "timestamp"]).or(line.split(' ').next());
        let time = stamp.and_then(|stamp| stamp.parse().ok()).or(time);
        let mut words = member(&["level"]).unwrap_or(message).split(' ').take(4);
        let level = words.find_map(|word| Level::from_name(word.as_bytes()));
        let example = self.options.redactor.redact(message);
        let masked = example
            .split(' ')
            .map(|word| if word.contains(char::is_numeric) { "<*>" } else { word });
        let template = masked.collect::<Vec<_>>().join(" ");
        let next = self.shapes.len();
        let shape = *self.shapes.entry(template.clone()).or_insert(next);
        if shape == next {
            self.summary.patterns.push(LogPattern {
                id: next as u32 + 1,
                template: template.into(),
                level,
                first: time,
                example: example.as_ref().into(),
                change: time
                    .zip(self.options.onset)
                    .and_then(|(time, onset)| (time >= onset).then_some(Change::New)),
                ..Default::default()
            });
        }
        self.summary.records += 1;
        self.summary.patterns[shape].count += 1;
        self.summary.patterns[shape].last = time;
        visit(&LogRecord { time, level, shape, service: member(&["service"]), message });
    }
}

/// Whether the first few thousand bytes of a file, decompressed, look like a log.
pub fn looks_like_log(head: &[u8]) -> bool {
    !head.is_empty() && !head.contains(&0)
}
