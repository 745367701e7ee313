//! The early-warning rule: whether a series has just left its own rolling baseline.

use jiff::{SignedDuration, Timestamp};

use super::scaled_series::{PeerLevels, ScaledSeries};
use super::shift::Baseline;
use crate::evidence::metrics::statistics::{median, values};
use crate::evidence::metrics::{Measure, MetricKind, Series};
use crate::text::SafeText;

const MIN_BASELINE_SAMPLES: usize = 12;
/// All of this many latest samples must deviate, so that one spike opens no incident.
const CONSECUTIVE_SAMPLES: usize = 3;
const SIGMAS: f64 = 3.0;
/// In doublings: about 40% more, after the discounts for noise and for tiny amounts.
const MIN_STRENGTH: f64 = 0.5;
/// A series that is this many steps behind, and over a minute, says nothing about now.
const STALE_STEPS: i32 = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Deviation {
    pub since: Timestamp,
    /// `p99 latency is 2.4s, up from 210ms`
    pub text: SafeText,
}

/// The baseline is the series' own earlier points, so give it several times as many as a fault
/// should take to be noticed.
pub fn deviation(series: &Series, now: Timestamp) -> Option<Deviation> {
    let mut measure = Measure::all([series]).pop()?;
    let (meaning, points) = (measure.meaning, &mut measure.points);
    points.drain(..measure.earlier);
    points.retain(|point| point.at <= now);
    let baseline = points.len().checked_sub(CONSECUTIVE_SAMPLES)?;
    let (split, last) = (points[baseline].at, points.last()?.at);
    let typical = median(values(points))?;
    let signal = ScaledSeries::new(measure, PeerLevels { typical, largest: typical });
    let max_age = signal.step.saturating_mul(STALE_STEPS).max(SignedDuration::from_mins(1));
    if baseline < MIN_BASELINE_SAMPLES || now.duration_since(last) > max_age {
        return None;
    }
    // The older half alone gives the noise, so that a fault under way does not become the norm.
    let levels = signal.baseline(split);
    let usual = Baseline::of(levels[..(baseline / 2).max(MIN_BASELINE_SAMPLES)].iter().copied())?;
    let movement = signal.movement(split, usual, usual.spread)?;
    let is_outside = |level: &f64| (level - usual.median).abs() > SIGMAS * usual.spread;
    let holds = meaning.kind == MetricKind::Restarts
        || signal.incident(split).iter().all(|level| is_outside(level) && movement.covers(*level));
    (holds && movement.strength >= MIN_STRENGTH).then(|| Deviation {
        since: signal.rise(&movement).map_or(split, |rise| rise.at),
        text: signal.describe(&movement, false).into(),
    })
}
