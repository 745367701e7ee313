//! Metric files as a source.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use jiff::tz::TimeZone;

use super::idle_cache::IdleCache;
use super::parsed_files::{ParsedFile, ParsedFiles, STILL_WRITING};
use super::tail::{end_of_lines, read_at};
use super::{FileStamp, SourceFiles, WatchedInputs};
use crate::evidence::metrics::{self, CsvOptions, Point, Series};
use crate::evidence::{Gap, Window};
use crate::io::input;
use crate::service::{Naming, ServiceId};
use crate::stores::files::{Content, is_table};
use crate::stores::{
    DAY, Depth, Fetched, MetricStore, Pending, SeriesByService, Store, Subject, Survey, before,
    by_service,
};
use crate::text::Redactor;

pub struct MetricFiles {
    source_files: SourceFiles,
    options: CsvOptions,
    redactor: Redactor,
    naming: Naming,
    files: IdleCache<ParsedFiles<Series>>,
}

impl MetricFiles {
    pub(super) fn new(source_files: SourceFiles, zone: TimeZone, redactor: Redactor) -> Self {
        let options = CsvOptions { zone, date_order: None };
        Self {
            source_files,
            options,
            redactor,
            naming: Naming::default(),
            files: IdleCache::default(),
        }
    }

    pub(super) fn with_naming(self, naming: &Naming) -> Self {
        Self { naming: naming.clone(), ..self }
    }

    async fn read_each(&self, subjects: &[Subject]) -> anyhow::Result<Fetched<SeriesByService>> {
        let mut all = Fetched::<SeriesByService>::default();
        let per_reading = if self.source_files.is_by_service() { 1 } else { subjects.len().max(1) };
        for group in subjects.chunks(per_reading) {
            let Fetched { data, query, gaps } = self.read(&group[0]).await?;
            for (service, series) in by_service(data) {
                let service = self.naming.resolve(&service.name, &service.location);
                if group.iter().any(|subject| subject.service == service.name) {
                    all.data.entry(service).or_default().extend(series);
                }
            }
            all.gaps.extend(Vec::<Gap>::from_iter(
                gaps.into_iter().filter(|gap| !all.gaps.contains(gap)),
            ));
            all.query = query;
        }
        Ok(all)
    }

    async fn read(&self, subject: &Subject) -> anyhow::Result<Fetched<Vec<Series>>> {
        let (source_files, query) =
            (self.source_files.clone(), self.source_files.pattern(subject)?);
        let (options, redactor) = (self.options.clone(), self.redactor.clone());
        let parse = move |path: &Path, stamp: FileStamp, parsed: &mut ParsedFile<Series>| {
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
            let read = metrics::read_file(text, &options, &redactor)?;
            parsed.items = read.series;
            parsed.notes = read.notes.iter().map(ToString::to_string).collect();
            Ok(())
        };
        let (key, window) = (query.clone(), subject.window);
        let work = move |parsed_files: &mut ParsedFiles<Series>| {
            let since = before(window.start, DAY);
            let Fetched { data, query, mut gaps } =
                parsed_files.refresh(&source_files, query, Content::Metrics, since, parse)?;
            let piped = source_files.given().map(WatchedInputs::piped_series).unwrap_or_default();
            gaps.extend(piped.gaps);
            let data =
                metrics::merge(data.into_iter().map(|one| within(one, window)).chain(piped.data));
            Ok(Fetched { data, query, gaps })
        };
        self.files.with(key, work).await
    }
}

/// The series in a window, and in the same window a day earlier.
pub fn within(series: &Series, Window { start, end, .. }: Window) -> Series {
    let between = |from, to| -> Vec<Point> {
        series.points.iter().filter(|point| (from..=to).contains(&point.at)).copied().collect()
    };
    Series {
        labels: series.labels.clone(),
        yesterday: between(before(start, DAY), before(end, DAY).min(start)),
        unit: series.unit,
        ..Series::new(series.service.clone(), series.metric.clone(), between(start, end))
    }
}

impl Store for MetricFiles {
    fn probe(&self) -> Pending<'_, String> {
        self.source_files.probe(Content::Metrics)
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl MetricStore for MetricFiles {
    fn survey<'a>(&'a self, home: &'a Subject, _: &'a [ServiceId]) -> Pending<'a, Fetched<Survey>> {
        Box::pin(async {
            let Fetched { data, query, gaps } = self.read(home).await?;
            Ok(Fetched {
                data: Survey { series: by_service(data), calls: Vec::new() },
                query,
                gaps,
            })
        })
    }

    fn series<'a>(
        &'a self,
        subjects: &'a [Subject],
        _: Depth,
    ) -> Pending<'a, Fetched<SeriesByService>> {
        Box::pin(self.read_each(subjects))
    }

    fn metric_names<'a>(&'a self, subject: &'a Subject) -> Pending<'a, Vec<String>> {
        Box::pin(async {
            let own = self.read_each(std::slice::from_ref(subject)).await?.data;
            Ok(own.into_values().flatten().map(|series| series.metric.to_string()).collect())
        })
    }
}
