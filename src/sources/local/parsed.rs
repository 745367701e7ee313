//! Trace and metric files as sources. A file is parsed again only as far as it has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::kept::Kept;
use super::tail::{end_of_lines, next_line, read_at};
use super::{Identity, Place, Stamp};
use crate::evidence::Window;
use crate::evidence::metrics::{self, CsvOptions, Point, Series};
use crate::evidence::traces::{self, Focus, ReadError, Span};
use crate::sources::files::{Content, is_table};
use crate::sources::input;
use crate::sources::store::{Depth, Fetched, MetricStore, Pending, Store, Subject, TraceStore};
use crate::text::{Redactor, human};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Of a file that grows by lines, only so much of the end is read, and so many spans are held.
const MAX_TRACE_MIB: u64 = 256;
const MAX_SPANS: usize = 1_000_000;
const MAX_BATCH_BYTES: u64 = 4 << 20;
const HEAD_BYTES: u64 = 4 << 10;
/// The last line of a file that was written this recently may be half there.
const STILL_WRITING: Duration = Duration::from_secs(2);

pub struct TraceFiles {
    place: Place,
    files: Kept<Shelf<Span>>,
}

pub struct MetricFiles {
    place: Place,
    options: CsvOptions,
    redactor: Redactor,
    files: Kept<Shelf<Series>>,
}

/// The files of one pattern, as last parsed.
struct Shelf<T>(BTreeMap<Identity, Parsed<T>>);

struct Parsed<T> {
    /// Unset when the file must be read again, changed or not.
    stamp: Option<Stamp>,
    items: Vec<T>,
    notes: Vec<String>,
    /// For a file that grows by lines: how it starts, and how far it has been read.
    head: Vec<u8>,
    offset: u64,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Default for Parsed<T> {
    fn default() -> Self {
        Self { stamp: None, items: Vec::new(), notes: Vec::new(), head: Vec::new(), offset: 0 }
    }
}

impl<T> Shelf<T> {
    /// Brings the files up to date, leaving out those last written before `since`.
    fn refresh(
        &mut self,
        place: &Place,
        query: String,
        content: Content,
        since: Timestamp,
        parse: impl Fn(&Path, Stamp, &mut Parsed<T>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Fetched<Vec<&T>>> {
        let paths = place.list(&query, content)?;
        let mut gaps = Vec::from_iter(place.absence(&query, &paths));
        let mut known = std::mem::take(&mut self.0);
        for path in &paths {
            let Some(stamp) = Stamp::of(path) else { continue };
            let is_stale = stamp.is_before(since) && !known.contains_key(&stamp.identity);
            if is_stale || stamp.length == 0 || self.0.contains_key(&stamp.identity) {
                continue;
            }
            let mut parsed = known.remove(&stamp.identity).unwrap_or_default();
            if parsed.stamp.replace(stamp) != Some(stamp)
                && let Err(error) = parse(path, stamp, &mut parsed)
            {
                parsed.notes = vec![format!("{error:#}")];
            }
            gaps.extend(parsed.notes.iter().map(|note| format!("{}: {note}", path.display())));
            self.0.insert(stamp.identity, parsed);
        }
        Ok(Fetched { data: self.0.values().flat_map(|file| &file.items).collect(), query, gaps })
    }
}

impl TraceFiles {
    pub(super) fn new(place: Place) -> Self {
        Self { place, files: Kept::default() }
    }

    async fn read(&self, subject: &Subject) -> anyhow::Result<Fetched<Vec<Span>>> {
        let (place, query) = (self.place.clone(), self.place.pattern(subject)?);
        let Window { start, end, .. } = subject.window;
        let key = query.clone();
        let work = move |shelf: &mut Shelf<Span>| {
            let Fetched { data, query, gaps } =
                shelf.refresh(&place, query, Content::Traces, start, parse_spans)?;
            let is_inside = |span: &&Span| !span.timed || (start..=end).contains(&span.start());
            let mut data: Vec<Span> = data.into_iter().filter(is_inside).cloned().collect();
            data.extend(place.given().into_iter().flat_map(|given| given.piped().spans));
            Ok(Fetched { data, query, gaps })
        };
        self.files.with(key, work).await
    }
}

fn parse_spans(path: &Path, stamp: Stamp, parsed: &mut Parsed<Span>) -> anyhow::Result<()> {
    let mut file = File::open(path)?;
    let head = read_at(&file, 0, HEAD_BYTES)?;
    if parsed.offset == 0 || stamp.length < parsed.offset || !head.starts_with(&parsed.head) {
        *parsed = Parsed { stamp: parsed.stamp, ..Parsed::default() };
        if !has_document_a_line(&file)? {
            let read = traces::read(input::open(path)?)?;
            (parsed.items, parsed.notes) = (read.spans, read.warnings);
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

impl MetricFiles {
    pub(super) fn new(place: Place, zone: TimeZone, redactor: Redactor) -> Self {
        let options = CsvOptions { zone, date_order: None };
        Self { place, options, redactor, files: Kept::default() }
    }

    async fn read(&self, subject: &Subject) -> anyhow::Result<Fetched<Vec<Series>>> {
        let (place, query) = (self.place.clone(), self.place.pattern(subject)?);
        let (options, redactor) = (self.options.clone(), self.redactor.clone());
        let parse = move |path: &Path, stamp: Stamp, parsed: &mut Parsed<Series>| {
            let mut text = input::open(path)?.take(u64::MAX);
            let file = File::open(path)?;
            // Half a number would be read as a smaller one.
            if stamp.is_newer_than(STILL_WRITING)
                && read_at(&file, 0, 1)?.is_ascii()
                && is_table(path)
            {
                let whole_lines = end_of_lines(&file, 0, stamp.length)?;
                parsed.stamp = parsed.stamp.filter(|_| whole_lines == stamp.length);
                text.set_limit(whole_lines);
            }
            let read = metrics::read_csv(text, &options, &redactor)?;
            parsed.items = read.series;
            parsed.notes = read.notes.iter().map(ToString::to_string).collect();
            Ok(())
        };
        let (key, window) = (query.clone(), subject.window);
        let work = move |shelf: &mut Shelf<Series>| {
            let since = day_before(window.start);
            let Fetched { data, query, gaps } =
                shelf.refresh(&place, query, Content::Metrics, since, parse)?;
            let piped = place.given().into_iter().flat_map(|given| given.piped().series);
            let data = metrics::merge(data.into_iter().map(|one| within(one, window)).chain(piped));
            Ok(Fetched { data, query, gaps })
        };
        self.files.with(key, work).await
    }
}

fn day_before(time: Timestamp) -> Timestamp {
    time.checked_sub(DAY).unwrap_or(Timestamp::MIN)
}

/// The series in a window, and in the same window a day earlier.
fn within(series: &Series, Window { start, end, .. }: Window) -> Series {
    let between = |from, to| -> Vec<Point> {
        series.points.iter().filter(|point| (from..=to).contains(&point.at)).copied().collect()
    };
    Series {
        labels: series.labels.clone(),
        yesterday: between(day_before(start), day_before(end).min(start)),
        unit: series.unit,
        ..Series::new(series.service.clone(), series.metric.clone(), between(start, end))
    }
}

impl Store for TraceFiles {
    fn probe(&self) -> Pending<'_, String> {
        self.place.probe(Content::Traces)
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

impl Store for MetricFiles {
    fn probe(&self) -> Pending<'_, String> {
        self.place.probe(Content::Metrics)
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl MetricStore for MetricFiles {
    fn series<'a>(&'a self, subject: &'a Subject, _: Depth) -> Pending<'a, Fetched<Vec<Series>>> {
        Box::pin(self.read(subject))
    }
}
