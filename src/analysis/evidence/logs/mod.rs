//! Folds logs of any format into patterns.
//!
//! `LogCompactor` takes lines in and gives a `LogSummary` out. This is the way of one line,
//! `2026-03-01T10:00:07Z ERROR login failed for user ada after 30 ms`:
//!
//! 1. `blocks` reads it, in a block of whole lines. If it lies in an export, `export` gets it out first.
//! 2. `parse` takes it apart into a `ParsedRecord`: its time, its level, its fields and its message.
//! 3. `assemble` adds any lines that continue it, such as a stack trace.
//! 4. `selection` says whether it is kept, and whether it is of the baseline or of the incident.
//! 5. `shape` blanks what is plainly a value, here the 30. What is left is its shape.
//! 6. `intake` has `count` add it to that shape's totals. The line itself is now forgotten.
//!
//! `parallel` runs those steps on every core. The next two run once a shape, when a summary is asked for:
//!
//! 7. `group` sees that other shapes differ only in the word after `user`, and merges them.
//! 8. `conclude` writes the group as a `LogPattern`, with its template, counts and commonest values,
//!    and redacts it. `budget` shrinks the summary where it must fit a size.

mod assemble;
mod blocks;
mod budget;
mod compactor;
mod conclude;
mod continuation;
mod count;
mod counted;
mod events;
mod export;
mod filter;
mod frames;
mod group;
mod hash;
mod intake;
mod level;
mod options;
mod parallel;
mod parse;
mod record;
mod record_writer;
mod selection;
mod shape;
mod simd;
mod stack;
mod summary;
mod template;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub(super) use self::parse::scan::strip_colours;
pub use compactor::LogCompactor;
pub use counted::{CountedLines, summarise_counted};
pub use events::{Attribution, LogEvent, LogEvents};
pub use export::Export;
pub use filter::{Filter, Needle};
pub use frames::{StackLine, exception_at, is_library_frame};
pub use level::Level;
pub use options::{LogEntry, LogOptions};
pub use parallel::threads;
pub use record::LogRecord;
pub use record_writer::RecordWriter;
pub use summary::{
    LogCut, LogPattern, LogSummary, LogVariable, RateChange, TimelineStep, ValueCount,
};

use crate::text::Redactor;

/// The rest of a longer line is skipped.
const MAX_LINE_BYTES: usize = 8 << 20;

/// The whole milliseconds from one record to the next.
pub fn gap_ms(previous: Option<Timestamp>, next: Option<Timestamp>) -> Option<i64> {
    Some(next?.duration_since(previous?).as_millis_f64().round() as i64)
}

/// Whether the first few thousand bytes of a file, decompressed, look like a log: text in which
/// some lines have a time or a level.
pub fn looks_like_log(head: &[u8]) -> bool {
    let mut parser =
        parse::Parser::new(&LogOptions::new(Timestamp::UNIX_EPOCH, Redactor::default()));
    let sample = || {
        blocks::lines(head)
            .filter(|line| !line.trim_ascii().is_empty() && !stack::is_part_of_trace(line))
            .take(100)
    };
    parser.learn(sample());
    let mut record = record::ParsedRecord::default();
    let logged = sample().filter(|line| {
        parser.parse(&mut record, line);
        let parts = record.parts;
        let is_marked = parts.time.is_some() || parts.level.is_some() || parts.stream != 0;
        is_marked && !parts.message.is_empty()
    });
    let logged = logged.count();
    let is_otlp = memchr::memmem::find(&head[..head.len().min(64)], b"\"resourceLogs\"").is_some();
    !is_binary(head)
        && (is_otlp
            || Export::of(head).is_some()
            || (logged > 0 && logged * 10 >= sample().count()))
}

/// Whether zero bytes are strewn through the text. One run of them is only the hole that a crash or
/// a rotation leaves in a log.
pub fn is_binary(head: &[u8]) -> bool {
    let runs = head.windows(2).filter(|pair| pair[0] == 0 && pair[1] != 0).count();
    runs > 2 && runs * 500 > head.len()
}
