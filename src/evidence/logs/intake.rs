//! Decides which records are kept, and counts them.

use jiff::Timestamp;

use super::assemble::Sink;
use super::count::Counts;
use super::record::{LogRecord, Nanos, Record, nanos, timestamp};
use super::{LogOptions, TimelineStep};
use crate::evidence::traces::TraceId;
use crate::text::SafeText;

pub const MAX_TIMELINE_STEPS: usize = 2000;
const MAX_STEP_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Intake {
    pub options: LogOptions,
    pub counts: Counts,
    /// Each step with the time that places it.
    timeline: Vec<(Option<Nanos>, TimelineStep)>,
    trace_id: Option<TraceId>,
    range: std::ops::RangeInclusive<Nanos>,
    onset: Nanos,
}

/// Sees each record that is kept.
pub type Visitor<'a> = dyn FnMut(&LogRecord<'_>) + Send + 'a;

/// The records of one input on their way into the intake.
pub struct Arrivals<'a, 'v> {
    pub intake: &'a mut Intake,
    pub visitor: Option<&'a mut Visitor<'v>>,
}

impl Intake {
    pub fn new(options: LogOptions) -> Self {
        let bound = |time: Option<Timestamp>, default| time.map_or(default, nanos);
        Self {
            counts: Counts::default(),
            timeline: Vec::new(),
            trace_id: options.trace_id.as_deref().map(TraceId::parse),
            range: bound(options.since, Nanos::MIN)..=bound(options.until, Nanos::MAX),
            onset: bound(options.onset, Nanos::MIN),
            options,
        }
    }

    /// The trace's records in order, with the slowest gap marked.
    pub fn timeline(&self) -> Vec<TimelineStep> {
        let mut steps = self.timeline.clone();
        steps.sort_by_key(|(position, _)| *position);
        let mut steps: Vec<_> = steps.into_iter().map(|(_, step)| step).collect();
        let mut previous = None;
        for step in &mut steps {
            step.gap_ms = super::gap_ms(previous, step.time);
            previous = step.time.or(previous);
        }
        let slowest = steps
            .iter_mut()
            .rev()
            .filter(|step| step.gap_ms > Some(0))
            .max_by_key(|step| step.gap_ms);
        slowest.into_iter().for_each(|step| step.slowest = true);
        steps
    }

    fn keeps(&self, record: &Record) -> bool {
        record.parts.position.is_none_or(|time| self.range.contains(&time))
            && self.options.filter.as_ref().is_none_or(|filter| filter.matches(record))
            && self.trace_id.as_ref().is_none_or(|wanted| {
                match record.optional(record.parts.trace_id) {
                    Some(own) => TraceId::parse(&own) == *wanted,
                    None => record.string(record.parts.raw).contains(wanted.as_str()),
                }
            })
    }

    fn add_step(&mut self, record: &Record) {
        let safe = |text: &str| {
            SafeText::from(self.options.redactor.redact(text).as_ref()).cut(MAX_STEP_BYTES)
        };
        let step = TimelineStep {
            time: record.parts.time.and_then(timestamp),
            gap_ms: None,
            slowest: false,
            level: record.parts.level,
            service: record.optional(record.parts.service).map(|service| safe(&service)),
            message: safe(&record.whole_message()),
        };
        self.timeline.push((record.parts.position, step));
    }
}

impl Sink for Arrivals<'_, '_> {
    fn accept(&mut self, record: &mut Record) {
        let intake = &mut *self.intake;
        record.parts.position = record.parts.time.or(record.parts.position);
        if !intake.keeps(record) {
            return;
        }
        let position = record.parts.position;
        let shape =
            intake.counts.add(record, position, position.is_some_and(|time| time < intake.onset));
        if intake.trace_id.is_some() && intake.timeline.len() < MAX_TIMELINE_STEPS {
            intake.add_step(record);
        }
        if let Some(visitor) = &mut self.visitor {
            let (time, position) =
                (record.parts.time.and_then(timestamp), position.and_then(timestamp));
            visitor(&LogRecord {
                time,
                position,
                level: record.parts.level,
                line: record.parts.line,
                shape,
                record,
            });
        }
    }
}
