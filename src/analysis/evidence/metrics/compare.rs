//! Sets one curve against its baseline and against yesterday, as figures and as a trend.

use jiff::{SignedDuration, Timestamp};

use super::statistics::{mean, median, step, values};
use super::{Comparison, Figure, MetricKind, Point, Trend, Unit};
use crate::evidence::Window;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const TREND_STEPS: usize = 60;
const SAMPLES_IN_NOW: usize = 3;
/// A series has stopped when it is this many steps behind, and more than a scrape could be late.
const STALE_STEPS: i32 = 5;
const MAX_SCRAPE_DELAY: SignedDuration = SignedDuration::from_secs(90);
const NOTABLE_FACTOR: f64 = 1.5;
const NOTABLE_SHARE: f64 = 0.01;

pub fn compare(
    points: &[Point],
    window: Window,
    unit: Unit,
    kind: Option<MetricKind>,
) -> Comparison {
    let Window { start, onset, end } = window;
    let recent = between(points, start, end);
    let (before, after) = recent.split_at(recent.partition_point(|point| point.at < onset));
    let max_age = step(recent).map_or(DAY, |step| (step * STALE_STEPS).max(MAX_SCRAPE_DELAY));
    let latest = |points: &[Point], end: Timestamp| {
        let is_fresh = end.duration_since(points.last()?.at) <= max_age;
        let last_few = values(&points[points.len().saturating_sub(SAMPLES_IN_NOW)..]);
        // A third of a restart would mean nothing.
        let is_count = kind == Some(MetricKind::Restarts);
        // A mean steadies noise, but across the start of an outage it would hide most of it.
        let newest = points.last()?.value;
        let agrees = |value: &f64| {
            value.abs().max(newest.abs()) <= value.abs().min(newest.abs()) * NOTABLE_FACTOR
        };
        let agreeing =
            points.iter().rev().take(SAMPLES_IN_NOW).map(|point| point.value).take_while(agrees);
        if is_count { last_few.reduce(f64::max) } else { mean(agreeing) }.filter(|_| is_fresh)
    };
    let now = latest(after, end);
    let baseline = median(values(before));
    let then = day_before(window);
    let yesterday = latest(between(points, then.start, then.end), then.end);
    let reference = baseline.or(yesterday);
    let is_notable = match (now, reference) {
        (Some(now), Some(before)) => {
            let (low, high) = (now.abs().min(before.abs()), now.abs().max(before.abs()));
            high > low * NOTABLE_FACTOR && (unit != Unit::Ratio || high - low >= NOTABLE_SHARE)
        }
        (None, Some(_)) => true,
        (_, None) => false,
    };
    Comparison {
        now: Figure::new(now, unit),
        baseline: Figure::new(baseline, unit),
        yesterday: Figure::new(yesterday, unit),
        peak: Figure::new(values(after).reduce(f64::max), unit),
        change: Figure::change(now, reference, unit),
        is_notable,
    }
}

pub fn trend(points: &[Point], window: Window, baseline: Option<f64>) -> Trend {
    let recent = between(points, window.start, window.end);
    if recent.is_empty() {
        return Trend::default();
    }
    let length = window.end.duration_since(window.start);
    let fitting = step(recent).map_or(1, |step| (length.div_duration_f64(step) as usize).max(1));
    let steps = fitting.min(TREND_STEPS);
    let one_step = length / steps as i32;
    let times = std::iter::successors(Some(window.start), |time| time.checked_add(one_step).ok());
    let then = day_before(window);
    let has_yesterday = !between(points, then.start, then.end).is_empty();
    Trend {
        times: times.take(steps).collect(),
        values: curve(points, window, steps),
        comparison: if has_yesterday { curve(points, then, steps) } else { vec![baseline; steps] },
        compares_with_yesterday: has_yesterday,
    }
}

pub fn curve(points: &[Point], window: Window, steps: usize) -> Vec<Option<f64>> {
    let length = window.end.duration_since(window.start).as_nanos().max(1);
    let mut rest = between(points, window.start, window.end);
    let step = |number: usize| {
        let is_within = |point: &&Point| {
            let offset = point.at.duration_since(window.start).as_nanos();
            number == steps || offset * (steps as i128) < length * number as i128
        };
        let within;
        (within, rest) = rest.split_at(rest.iter().take_while(is_within).count());
        mean(values(within)).map(rounded)
    };
    (1..=steps).map(step).collect()
}

/// Four significant digits are enough to draw, and keep the stored table small.
fn rounded(value: f64) -> f64 {
    let decimals = 3.0 - value.abs().log10().floor();
    // Powers of ten are exact up to the 22nd, and only then is the result the shortest number.
    let scale = 10_f64.powi(decimals.abs().min(22.0) as i32);
    match decimals {
        0.0..=22.0 => (value * scale).round_ties_even() / scale,
        -22.0..0.0 => (value / scale).round_ties_even() * scale,
        _ => value,
    }
}

fn between(points: &[Point], first: Timestamp, last: Timestamp) -> &[Point] {
    let from_first = &points[points.partition_point(|point| point.at < first)..];
    &from_first[..from_first.partition_point(|point| point.at <= last)]
}

fn day_before(window: Window) -> Window {
    let earlier = |time: Timestamp| time.checked_sub(DAY).unwrap_or(Timestamp::MIN);
    Window { start: earlier(window.start), onset: earlier(window.onset), end: earlier(window.end) }
}
