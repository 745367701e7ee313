//! Log files as a source.

use jiff::tz::TimeZone;

use super::SourceFiles;
use super::idle_cache::IdleCache;
use super::inputs::PipeReader;
use super::tail::Tails;
use crate::evidence::Gap;
use crate::evidence::logs::{Attribution, LogEvents, LogOptions, LogSummary};
use crate::stores::files::Content;
use crate::stores::{Fetched, LogStore, Logs, Pending, Store, Subject, blocking};

/// Files that a person names are read whole, once for the ranking and once for their patterns. Past
/// this size, the first reading would keep the patterns waiting.
const MAX_RANKED_MIB: u64 = 256;

pub struct LogFiles {
    source_files: SourceFiles,
    zone: TimeZone,
    followed: IdleCache<Option<(Tails, LogSummary)>>,
    surveyed: IdleCache<Option<Tails>>,
}

impl LogFiles {
    pub(super) fn new(source_files: SourceFiles, zone: TimeZone) -> Self {
        Self { source_files, zone, followed: IdleCache::default(), surveyed: IdleCache::default() }
    }

    /// The same compactor takes the lines of later refreshes, so it has no end.
    fn open_ended(&self, options: LogOptions) -> LogOptions {
        LogOptions { zone: self.zone.clone(), until: None, ..options }
    }

    async fn read(&self, subject: &Subject, options: LogOptions) -> anyhow::Result<Fetched<Logs>> {
        let (source_files, query) =
            (self.source_files.clone(), self.source_files.pattern(subject)?);
        let is_narrowed = options.filter.is_some() || options.trace_id.is_some();
        let key = format!("{query} {:?} {:?}", options.since, options.onset);
        let since = options.since.filter(|_| !is_narrowed);
        let options = LogOptions { event_limit: None, ..self.open_ended(options) };
        let work = move |state: &mut Option<(Tails, LogSummary)>| {
            let (tails, summary) =
                state.get_or_insert_with(|| (Tails::new(options), LogSummary::default()));
            let paths = source_files.list(&query, Content::Logs)?;
            let mut has_changed = tails.poll(&paths, |_| Attribution::ByRecord);
            let mut gaps = Vec::from_iter(tails.problems.iter().cloned().map(Gap::from));
            gaps.extend(source_files.absence(&query, &paths));
            match source_files.given().filter(|given| given.has_pipe()) {
                Some(_) if is_narrowed => {
                    gaps.push("a pipe cannot be read again".to_owned().into())
                }
                Some(given) => {
                    has_changed |= given.drain_into(PipeReader::Patterns, &mut tails.compactor)
                }
                None => {}
            }
            if has_changed {
                *summary = tails.compactor.summary();
            }
            if let Some(since) = since.filter(|_| summary.records == 0 && !paths.is_empty()) {
                gaps.push(
                    format!("no line is from {since:.0} or later; is `timezone` right?").into(),
                );
            }
            Ok(Fetched { data: Logs { summary: summary.clone(), ..Logs::default() }, query, gaps })
        };
        match is_narrowed {
            true => blocking(move || work(&mut None)).await,
            false => self.followed.with(key, work).await,
        }
    }

    async fn events(
        &self,
        home: &Subject,
        options: LogOptions,
    ) -> anyhow::Result<Fetched<LogEvents>> {
        let (source_files, query) = (self.source_files.clone(), self.source_files.pattern(home)?);
        let key = format!("{query} {:?}", options.since);
        let options = LogOptions { onset: None, ..self.open_ended(options) };
        let work = move |state: &mut Option<Tails>| {
            let mut paths = source_files.list(&query, Content::Logs)?;
            let bytes: u64 =
                paths.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
            let mut gaps = Vec::new();
            if source_files.given().is_some() && bytes > MAX_RANKED_MIB << 20 {
                gaps.push(format!(
                    "logs of over {MAX_RANKED_MIB} MiB are not ranked here; use `guardian diagnose`"
                ));
                paths.clear();
            }
            let tails = state.get_or_insert_with(|| Tails::new(options));
            tails.poll(&paths, source_files.attribution());
            if let Some(given) = source_files.given() {
                tails.compactor.attribute_to(Attribution::ByRecordOr("unnamed".into()));
                given.drain_into(PipeReader::Ranking, &mut tails.compactor);
            }
            let (_, data, notes) = tails.compactor.clone().summary_with_events();
            let gaps = [gaps, tails.problems.clone(), notes].concat().into_iter().map(Gap::from);
            Ok(Fetched { data, query, gaps: gaps.collect() })
        };
        self.surveyed.with(key, work).await
    }
}

impl Store for LogFiles {
    fn probe(&self) -> Pending<'_, String> {
        self.source_files.probe(Content::Logs)
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl LogStore for LogFiles {
    fn logs<'a>(&'a self, subject: &'a Subject, options: LogOptions) -> Pending<'a, Fetched<Logs>> {
        Box::pin(self.read(subject, options))
    }

    fn survey<'a>(
        &'a self,
        home: &'a Subject,
        options: LogOptions,
    ) -> Option<Pending<'a, Fetched<LogEvents>>> {
        Some(Box::pin(self.events(home, options)))
    }

    fn tells_services_apart(&self) -> bool {
        self.source_files.is_by_service()
    }
}
