//! The buffer's series: totals for each few seconds, by sender and by what was measured.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::spans::is_request;
use super::{Limits, OtlpSender, Rejected};
use crate::evidence::metrics::Standard;
use crate::evidence::traces::{AttributeRole, Span};
use crate::service::ServiceId;
use crate::stores::grouped::ServiceFilter;
use crate::text::SafeText;

const STEP_SECONDS: i64 = 5;
/// Steps are joined until a curve has at most this many points.
const MAX_POINTS: i64 = 180;
/// An SDK holds spans back for five seconds, and a Collector for some more.
const DELAY_SECONDS: i64 = 15;
const MAX_SERIES: usize = 10_000;
/// With its usual share of buckets and of the tree that holds it.
const TOTALS_BYTES: usize = 220;
const BUCKETS_PER_DOUBLING: f64 = 8.0;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SampleKind {
    /// Requests, counted from spans.
    Spans,
    /// Requests, from a histogram of their durations.
    Requests,
    /// A value by this name.
    Value(SafeText),
}

#[derive(Clone, Default)]
pub struct StepTotals {
    pub count: f64,
    /// Of milliseconds, or of values.
    pub sum: f64,
    pub errors: f64,
    pub timeouts: f64,
    pub failures: f64,
    /// Requests a second, for those of a histogram, which cover a time of their own.
    pub rate: f64,
    /// How many requests took about so long.
    buckets: Vec<(i16, f32)>,
}

pub struct BufferedSample {
    pub(super) sender: OtlpSender,
    pub measured: SampleKind,
    pub time: Timestamp,
    pub totals: StepTotals,
}

/// By the step's number.
type TotalsByStep = BTreeMap<i64, StepTotals>;

#[derive(Default)]
pub struct RequestFigures {
    series: HashMap<(OtlpSender, SampleKind), TotalsByStep>,
    steps_held: usize,
    oldest_step: i64,
}

#[derive(Serialize, Deserialize)]
pub struct BufferedSeries {
    pub service: ServiceId,
    pub instance: Option<SafeText>,
    pub metric: SafeText,
    pub points: Vec<(Timestamp, f64)>,
}

impl StepTotals {
    pub fn of_value(value: f64) -> Self {
        Self { count: 1.0, sum: value, ..Self::default() }
    }

    pub fn add_durations(&mut self, milliseconds: f64, count: f64) {
        self.add_to_bucket(
            (milliseconds.max(1e-3).log2() * BUCKETS_PER_DOUBLING).round() as i16,
            count as f32,
        );
    }

    fn add_to_bucket(&mut self, bucket: i16, count: f32) {
        match self.buckets.binary_search_by_key(&bucket, |(known, _)| *known) {
            Ok(place) => self.buckets[place].1 += count,
            Err(place) => self.buckets.insert(place, (bucket, count)),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.errors += other.errors;
        self.timeouts += other.timeouts;
        self.failures += other.failures;
        self.rate += other.rate;
        other.buckets.iter().for_each(|(bucket, count)| self.add_to_bucket(*bucket, *count));
    }

    fn figure(&self, figure: Standard) -> Option<f64> {
        let share = |part: f64| (self.count > 0.0).then(|| part / self.count);
        match figure {
            Standard::ErrorRate => share(self.errors),
            Standard::TimeoutRate => share(self.timeouts),
            Standard::FailureRate => share(self.failures),
            Standard::MeanLatency => share(self.sum),
            Standard::TailLatency => {
                let mut slower = 0.0;
                let (bucket, _) = self.buckets.iter().rfind(|(_, count)| {
                    slower += f64::from(*count);
                    slower > self.count * 0.01
                })?;
                Some((f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2())
            }
            Standard::Requests | Standard::Cpu | Standard::Memory => None,
        }
    }
}

fn step_of(time: Timestamp) -> i64 {
    time.as_second().div_euclid(STEP_SECONDS)
}

impl RequestFigures {
    pub(super) fn count_requests(&mut self, spans: &[Span], limits: Limits) {
        let mut counted = HashMap::<_, (Timestamp, StepTotals)>::default();
        for span in spans.iter().filter(|span| is_request(span)) {
            let sender = (
                &*span.service,
                span.attribute(AttributeRole::Namespace),
                span.attribute(AttributeRole::Instance),
            );
            // By its end, so that a step which has passed gains no more requests, however slow.
            let end = Timestamp::from_nanosecond(span.end_ns().into())
                .unwrap_or_default()
                .min(limits.now.max(span.start()));
            let (_, totals) =
                counted.entry((sender, step_of(end))).or_insert((end, StepTotals::default()));
            let (failed, took) = (span.failed(), span.duration_ms());
            totals.count += 1.0;
            totals.sum += took;
            totals.errors += f64::from(failed);
            totals.timeouts += f64::from(failed && span.timed_out());
            totals.failures += f64::from(failed || span.error_code().is_some());
            totals.add_durations(took, 1.0);
        }
        let samples =
            counted.into_iter().map(|(((service, namespace, instance), _), (time, totals))| {
                BufferedSample {
                    sender: OtlpSender::new(service, namespace, instance),
                    measured: SampleKind::Spans,
                    time,
                    totals,
                }
            });
        // The spans themselves are kept in any case.
        self.add_samples(samples.collect(), limits, &mut Rejected::default());
    }

    pub(super) fn add_samples(
        &mut self,
        samples: Vec<BufferedSample>,
        limits: Limits,
        rejected: &mut Rejected,
    ) {
        for BufferedSample { sender, measured, time, totals } in samples {
            // Request figures matter most, so other metrics cannot take all the room.
            let max = if matches!(measured, SampleKind::Value(_)) {
                MAX_SERIES * 4 / 5
            } else {
                MAX_SERIES
            };
            let key = (sender, measured);
            if self.series.len() >= max && !self.series.contains_key(&key) {
                rejected.add(
                    1,
                    "are of more series than the buffer holds; send fewer metrics, or use a store",
                );
                continue;
            }
            let steps = self.series.entry(key).or_default();
            self.steps_held += usize::from(!steps.contains_key(&step_of(time)));
            let known = steps.entry(step_of(time)).or_default();
            known.add(&totals);
            // Two exports in one step each state the rate anew.
            known.rate = totals.rate;
        }
        let mut oldest = step_of(limits.oldest);
        while oldest > self.oldest_step || self.steps_held * TOTALS_BYTES > limits.bytes {
            self.series.retain(|_, steps| {
                *steps = steps.split_off(&oldest);
                !steps.is_empty()
            });
            self.steps_held = self.series.values().map(TotalsByStep::len).sum();
            self.oldest_step = self.oldest_step.max(oldest);
            let Some(first) = self.series.values().filter_map(|steps| steps.keys().next()).min()
            else {
                break;
            };
            if self.steps_held * TOTALS_BYTES > limits.bytes {
                oldest = first + 60 / STEP_SECONDS;
            }
        }
    }

    pub fn services(&self) -> usize {
        foldhash::HashSet::from_iter(self.series.keys().map(|(sender, _)| &sender.service)).len()
    }

    /// Each wanted service's curves, and its instances' where particular services are wanted.
    pub fn curves(
        &self,
        wanted: &ServiceFilter,
        from: Timestamp,
        to: Timestamp,
        now: Timestamp,
    ) -> Vec<BufferedSeries> {
        let range = step_of(from)..=step_of(to.max(from));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for ((sender, measured), steps) in
            self.series.iter().filter(|((sender, _), _)| wanted.has(&sender.service.name))
        {
            groups.entry((&sender.service, measured)).or_default().push((&sender.instance, steps));
        }
        let starts =
            self.series.values().filter_map(|steps| Some(*steps.range(range.clone()).next()?.0));
        let joined = (range.end() - starts.min().unwrap_or(*range.end())) / MAX_POINTS + 1;
        let complete =
            to.as_second().min(now.as_second() - DELAY_SECONDS) / (STEP_SECONDS * joined);
        let grid = Grid { range, joined, complete, end: to };
        let mut all = Vec::new();
        for ((service, measured), instances) in &groups {
            if **measured == SampleKind::Requests
                && groups.contains_key(&(*service, &SampleKind::Spans))
            {
                continue;
            }
            let mut add = |instance: &Option<SafeText>, curves: Vec<(SafeText, Vec<_>)>| {
                let curve = |(metric, points)| BufferedSeries {
                    service: (*service).clone(),
                    instance: instance.clone(),
                    metric,
                    points,
                };
                all.extend(curves.into_iter().filter(|(_, points)| !points.is_empty()).map(curve));
            };
            // Instances export at different moments, so only spans can be added up step by step.
            if **measured == SampleKind::Spans {
                add(&None, grid.curves(measured, instances.iter().map(|(_, steps)| *steps)));
            }
            let by_instance =
                **measured != SampleKind::Spans || (instances.len() > 1 && !wanted.0.is_empty());
            for (instance, steps) in instances.iter().filter(|_| by_instance) {
                add(
                    &Some(Option::clone(instance).unwrap_or("unnamed".into())),
                    grid.curves(measured, [*steps].into_iter()),
                );
            }
        }
        all
    }
}

/// The points of the curves that one search gives.
struct Grid {
    range: std::ops::RangeInclusive<i64>,
    /// How many steps make one point.
    joined: i64,
    /// The first point whose spans may not all have come.
    complete: i64,
    end: Timestamp,
}

impl Grid {
    fn curves<'a>(
        &self,
        measured: &SampleKind,
        parts: impl Iterator<Item = &'a TotalsByStep>,
    ) -> Vec<(SafeText, Vec<(Timestamp, f64)>)> {
        let mut points = BTreeMap::<i64, (StepTotals, f64)>::new();
        for (step, totals) in parts.flat_map(|steps| steps.range(self.range.clone())) {
            let (sum, steps) = points.entry(step / self.joined).or_default();
            sum.add(totals);
            *steps += 1.0;
        }
        let seconds = self.joined * STEP_SECONDS;
        let time = |point: i64| {
            Timestamp::from_second((point + 1) * seconds).unwrap_or_default().min(self.end)
        };
        let curve = |value: &dyn Fn(&StepTotals, f64) -> Option<f64>| {
            Vec::from_iter(points.iter().filter_map(|(point, (totals, steps))| {
                Some((time(*point), value(totals, *steps)?))
            }))
        };
        let rate = match measured {
            SampleKind::Value(name) => {
                return vec![(name.clone(), curve(&|totals, _| Some(totals.sum / totals.count)))];
            }
            SampleKind::Requests => curve(&|totals, steps| Some(totals.rate / steps)),
            // A point with no span had no requests. The first with some may have begun late.
            SampleKind::Spans => (points.keys().next().map_or(self.complete, |first| first + 1)
                ..self.complete)
                .map(|point| {
                    (
                        time(point),
                        points.get(&point).map_or(0.0, |(totals, _)| totals.count / seconds as f64),
                    )
                })
                .collect(),
        };
        let others = Standard::ALL
            .into_iter()
            .map(|figure| (figure.metric().into(), curve(&|totals, _| totals.figure(figure))));
        others.chain([(Standard::Requests.metric().into(), rate)]).collect()
    }
}
