//! Makes a summary from lines that a store has already grouped and counted.
//!
//! The groups' examples go through the compactor like any lines. Each pattern then takes the counts
//! and times of its groups in place of those of the examples.

use jiff::{SignedDuration, Timestamp};

use super::assemble::{Assembler, Sink};
use super::conclude::{BUCKETS, change, conclude};
use super::intake::LineIntake;
use super::parse::Parser;
use super::record::Boxed;
use super::{Level, LogEntry, LogEvent, LogEvents, LogOptions, LogPattern, LogRecord, LogSummary};
use crate::evidence::traces::Cleaner;

pub struct CountedLines {
    pub service: String,
    /// One or two of the lines.
    pub examples: Vec<String>,
    pub labels: Vec<(String, String)>,
    pub first: Timestamp,
    pub last: Timestamp,
    /// How many lines there are in the step that starts at each time. No step straddles the onset.
    pub steps: Vec<(Timestamp, u64)>,
}

impl CountedLines {
    pub fn count(&self) -> u64 {
        self.steps.iter().map(|(_, count)| count).sum()
    }
}

/// A group counts if one of its examples passes the options' filter.
pub fn summarise_counted(
    groups: &[CountedLines],
    step: SignedDuration,
    options: LogOptions,
) -> (LogSummary, LogEvents) {
    let (event_limit, onset) = (options.event_limit.unwrap_or(0), options.onset);
    let mut intake =
        LineIntake::new(LogOptions { since: None, until: None, event_limit: None, ..options });
    let mut parser = Parser::new(&intake.options);
    parser.learn(groups.iter().flat_map(|group| &group.examples).map(String::as_bytes));
    let shapes =
        groups.iter().filter_map(|group| Some((group, shape_of(group, &mut parser, &mut intake)?)));
    let shapes = Vec::from_iter(shapes);
    let (mut summary, ids) = conclude(&intake.counts, &intake.options, |_| {});
    let mut members = vec![Vec::new(); summary.patterns.len()];
    shapes.iter().for_each(|(group, shape)| members[ids[*shape] as usize - 1].push(*group));

    let span = span_of(shapes.iter().map(|(group, _)| *group));
    for (pattern, groups) in summary.patterns.iter_mut().zip(&members) {
        span.into_iter().for_each(|span| recount(pattern, groups, span, onset));
    }
    (summary.first, summary.last) = span.unzip();
    summary.lines = groups.iter().map(CountedLines::count).sum();
    summary.records = summary.patterns.iter().map(|pattern| pattern.count).sum();
    summary.timeline = intake.timeline();
    let mut events = events(&summary, &members, step, event_limit);
    let mut cleaner = Cleaner::new(&intake.options.redactor);
    events.services.iter_mut().for_each(|service| *service = cleaner.name(service));
    (summary, events)
}

fn shape_of(group: &CountedLines, parser: &mut Parser, intake: &mut LineIntake) -> Option<usize> {
    let labels = group.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let labels = &Vec::from_iter(labels.chain([("service", group.service.as_str())]));
    let mut shape = None;
    let mut count = |record: &mut Boxed| {
        intake.accept(record);
        shape = shape.or(LogRecord::of(record).map(|record| record.shape as usize));
    };
    for (line, time) in group.examples.iter().zip([group.first, group.last]) {
        let (mut record, mut assembler) = (Boxed::default(), Assembler::default());
        parser.parse_entry(&mut record, LogEntry { time: Some(time), line, labels });
        assembler.push(&mut record, parser, &mut count);
        assembler.finish(parser, &mut count);
    }
    shape
}

fn span_of<'a>(groups: impl Iterator<Item = &'a CountedLines>) -> Option<(Timestamp, Timestamp)> {
    groups.map(|group| (group.first, group.last)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

fn recount(
    pattern: &mut LogPattern,
    groups: &[&CountedLines],
    (first, last): (Timestamp, Timestamp),
    onset: Option<Timestamp>,
) {
    let steps = || groups.iter().flat_map(|group| &group.steps);
    let since_first = |time: Timestamp| time.duration_since(first).as_secs_f64();
    let count = steps().map(|(_, count)| count).sum();
    // The values are those of the examples alone.
    pattern.variables.iter_mut().for_each(|variable| variable.more |= count > pattern.count);
    pattern.count = count;
    (pattern.first, pattern.last) = span_of(groups.iter().copied()).unzip();
    pattern.buckets = vec![0; BUCKETS];
    for (at, count) in steps() {
        let index = since_first(*at) / since_first(last).max(1e-9) * BUCKETS as f64;
        pattern.buckets[(index as usize).min(BUCKETS - 1)] += count;
    }
    let onset = onset.filter(|onset| first < *onset);
    pattern.baseline_count =
        onset.map(|onset| steps().filter(|(at, _)| *at < onset).map(|(_, count)| count).sum());
    pattern.change = onset.zip(pattern.baseline_count).and_then(|(onset, before)| {
        let length_ratio = (since_first(last) / since_first(onset) - 1.0).max(0.0);
        change(before, count - before, length_ratio, pattern.level)
    });
}

/// Spreads each step's lines evenly over it. Past the limit, errors and other lines are each thinned
/// by one factor, which keeps their rates comparable over time.
fn events(
    summary: &LogSummary,
    members: &[Vec<&CountedLines>],
    step: SignedDuration,
    limit: usize,
) -> LogEvents {
    let templates = summary.patterns.iter().map(|pattern| pattern.template.clone()).collect();
    // They have no trace ids, so they cannot show that a request lacks a line.
    let mut all = LogEvents { templates, is_cut: true, ..LogEvents::default() };
    let is_error = |pattern: &LogPattern| pattern.level >= Some(Level::Warn);
    let errors: u64 =
        summary.patterns.iter().filter(|one| is_error(one)).map(|one| one.count).sum();
    let mut services = foldhash::HashMap::default();
    for ((template, pattern), groups) in
        (0..).zip(&summary.patterns).zip(members).filter(|_| limit > 0)
    {
        let stride = match is_error(pattern) {
            true => errors.div_ceil(limit.div_ceil(2) as u64),
            false => (summary.records - errors).div_ceil(limit.div_ceil(10) as u64),
        };
        for group in groups {
            let service = *services.entry(&group.service).or_insert_with(|| {
                all.services.push(group.service.as_str().into());
                all.services.len() as u32 - 1
            });
            for &(start, count) in &group.steps {
                let (from, to) = (start.max(group.first), (start + step).min(group.last));
                let kept = count.div_ceil(stride.max(1)) as i32;
                all.events.extend((0..kept).map(|index| LogEvent {
                    at: from + to.duration_since(from) / kept * index,
                    service,
                    template,
                    level: pattern.level,
                    trace: None,
                    source: None,
                }));
            }
        }
    }
    all
}
