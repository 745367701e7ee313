//! What the telemetry says about the condition that fired.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::evidence::metrics::Point;
use crate::evidence::metrics::condition::Threshold;
use crate::text::SafeText;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// `None` when no source can evaluate the condition. The alert's own state then decides.
    pub signal: Option<Signal>,
    pub traffic: Option<Traffic>,
    /// A source that should have answered did not.
    pub problem: Option<SafeText>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub name: SafeText,
    /// The oldest first.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub at: Timestamp,
    /// `None` for a compound rule, which is only true or false.
    pub value: Option<f64>,
    pub breached: bool,
}

/// The service's request rate before the incident, and now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    pub before: f64,
    pub now: f64,
}

impl Signal {
    /// A sample for each time. Of several values at one time, the worst counts.
    pub fn of(threshold: &Threshold, points: impl IntoIterator<Item = Point>) -> Self {
        let finite = points.into_iter().filter(|point| point.value.is_finite());
        let sample = |Point { at, value }| Sample {
            at,
            value: Some(value),
            breached: threshold.is_breached_by(value),
        };
        let mut samples: Vec<Sample> = finite.map(sample).collect();
        let badness = |one: &Sample| threshold.badness(one.value.unwrap_or_default());
        samples.sort_by(|a, b| {
            (a.at, b.breached).cmp(&(b.at, a.breached)).then(badness(b).total_cmp(&badness(a)))
        });
        samples.dedup_by_key(|sample| sample.at);
        Self { name: SafeText::from(threshold.measured.as_str()).one_line(120).into(), samples }
    }

    /// A rule is false only while what it measures has data. `None` once that has stopped.
    pub fn of_rule(
        rule: &str,
        true_at: &BTreeSet<Timestamp>,
        measured_at: &BTreeSet<Timestamp>,
        fresh_from: Timestamp,
    ) -> Option<Self> {
        let sample =
            |at: &Timestamp| Sample { at: *at, value: None, breached: true_at.contains(at) };
        let samples = Vec::from_iter(true_at.union(measured_at).map(sample));
        let name = SafeText::from(rule).one_line(120).into();
        (samples.last()?.at >= fresh_from).then_some(Self { name, samples })
    }
}
