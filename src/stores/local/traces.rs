//! Trace files as a source. One that grows by lines is read only where it has grown.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::idle_cache::IdleCache;
use super::parsed_files::{ParsedFile, ParsedFiles, STILL_WRITING};
use super::tail::{end_of_lines, next_line, read_at};
use super::{FileStamp, SourceFiles, WatchedInputs};
use crate::evidence::Window;
use crate::evidence::traces::{self, Focus, ReadError, Span, TraceSample};
use crate::io::input;
use crate::stores::files::Content;
use crate::stores::{Fetched, Pending, Store, Subject, TraceStore};
use crate::text::human;

/// Of a file that grows by lines, only so much of the end is read, and so many spans are held.
const MAX_TRACE_MIB: u64 = 256;
const MAX_SPANS: usize = 1_000_000;
const MAX_BATCH_BYTES: u64 = 4 << 20;
const HEAD_BYTES: u64 = 4 << 10;

pub struct TraceFiles {
    source_files: SourceFiles,
    files: IdleCache<ParsedFiles<Span>>,
}

impl TraceFiles {
    pub(super) fn new(source_files: SourceFiles) -> Self {
        Self { source_files, files: IdleCache::default() }
    }

    async fn read(&self, subject: &Subject) -> anyhow::Result<Fetched<Vec<Span>>> {
        let (source_files, query) =
            (self.source_files.clone(), self.source_files.pattern(subject)?);
        let Window { start, end, .. } = subject.window;
        let key = query.clone();
        let work = move |parsed_files: &mut ParsedFiles<Span>| {
            let Fetched { data, query, mut gaps } =
                parsed_files.refresh(&source_files, query, Content::Traces, start, parse_spans)?;
            let is_inside = |span: &&Span| !span.timed || (start..=end).contains(&span.start());
            let mut data: Vec<Span> = data.into_iter().filter(is_inside).cloned().collect();
            let piped = source_files.given().map(WatchedInputs::piped_spans).unwrap_or_default();
            data.extend(piped.data);
            gaps.extend(piped.gaps);
            Ok(Fetched { data, query, gaps })
        };
        self.files.with(key, work).await
    }
}

fn parse_spans(path: &Path, stamp: FileStamp, parsed: &mut ParsedFile<Span>) -> anyhow::Result<()> {
    let mut file = File::open(path)?;
    let head = read_at(&file, 0, HEAD_BYTES)?;
    if parsed.offset == 0 || stamp.length < parsed.offset || !head.starts_with(&parsed.head) {
        *parsed = ParsedFile { stamp: parsed.stamp, ..ParsedFile::default() };
        if !has_document_a_line(&file)? {
            let mut sample = TraceSample::default();
            let warnings = sample.read(input::open(path)?)?;
            let (spans, note) = sample.finish();
            (parsed.items, parsed.notes) = (spans, warnings.into_iter().chain(note).collect());
            return Ok(());
        }
    }
    let mut from = parsed.offset;
    if stamp.length - from > MAX_TRACE_MIB << 20 {
        from = next_line(&file, stamp.length - (MAX_TRACE_MIB << 20))?;
        parsed.notes = vec![format!("only its last {MAX_TRACE_MIB} MiB were read")];
    }
    let to = if stamp.is_newer_than(STILL_WRITING) {
        end_of_lines(&file, from, stamp.length)?
    } else {
        stamp.length
    };
    parsed.stamp = parsed.stamp.filter(|_| to == stamp.length);
    (parsed.head, parsed.offset) = (head, to);
    file.seek(SeekFrom::Start(from))?;
    let read = match traces::read(file.take(to - from)) {
        Err(ReadError::Empty) => return Ok(()),
        read => read?,
    };
    parsed.items.extend(read.spans);
    if !read.warnings.is_empty() {
        parsed.notes = read.warnings;
    }
    if let Some(surplus @ 1..) = parsed.items.len().checked_sub(MAX_SPANS) {
        parsed.items.drain(..surplus);
        parsed.notes =
            vec![format!("only its last {} spans count", human::count(MAX_SPANS as u64))];
    }
    Ok(())
}

fn has_document_a_line(file: &File) -> std::io::Result<bool> {
    let start = read_at(file, 0, MAX_BATCH_BYTES.min(file.metadata()?.len()))?;
    let first = memchr::memchr(b'\n', &start).map(|newline| &start[..newline]);
    Ok(first.is_some_and(|line| serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()))
}

impl Store for TraceFiles {
    fn probe(&self) -> Pending<'_, String> {
        self.source_files.probe(Content::Traces)
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl TraceStore for TraceFiles {
    fn spans<'a>(&'a self, subject: &'a Subject, _: &'a Focus) -> Pending<'a, Fetched<Vec<Span>>> {
        Box::pin(self.read(subject))
    }
}
