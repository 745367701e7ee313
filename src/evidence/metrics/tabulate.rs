//! Builds a service's table from its series.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};

use super::combine::{
    STATUS_LABELS, best_for, by_metric, combine, counts_toward, implied, one_partition,
};
use super::measure::DAY;
use super::statistics::{mean, median, step, values};
use super::{
    BreakdownRow, Comparison, Figure, Jump, Measure, MetricRow, MetricTable, Point, Series,
    Standard, Trend, Unit,
};
use crate::evidence::Window;
use crate::text::SafeText;

const TREND_STEPS: usize = 60;
const SAMPLES_IN_NOW: usize = 3;
/// A series has stopped when it is this many steps behind, and more than a scrape could be late.
const STALE_STEPS: i32 = 5;
const LONGEST_SCRAPE_DELAY: SignedDuration = SignedDuration::from_secs(90);
const NOTABLE_FACTOR: f64 = 1.5;
const NOTABLE_SHARE: f64 = 0.01;
const INSTANCE_LABELS: [&str; 8] =
    ["instance", "pod", "pod_name", "k8s.pod.name", "host", "node", "container", "task"];

#[derive(Clone, Debug)]
pub struct TableRequest {
    pub service: SafeText,
    pub window: Window,
    pub breakdown: Breakdown,
    /// Only the series that match each of these count.
    pub only: Vec<LabelChoice>,
}

#[derive(Clone, Debug)]
pub enum Breakdown {
    EveryLabel,
    /// With no labels, the rows are only aggregated.
    By(Vec<LabelChoice>),
}

/// A label with chosen values, or with all of them: `pod=a,b` or `pod`.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelChoice {
    pub label: String,
    pub values: Vec<String>,
}

impl FromStr for LabelChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (label, values) = text.split_once('=').unwrap_or((text, ""));
        let values = values.split(',').map(str::trim).filter(|value| !value.is_empty());
        match label.trim() {
            "" => Err("write LABEL or LABEL=VALUE,VALUE"),
            label => Ok(Self { label: label.into(), values: values.map(String::from).collect() }),
        }
    }
}

impl LabelChoice {
    fn value_of<'a>(&self, measure: &'a Measure) -> Option<&'a SafeText> {
        let value = measure.labels.get(self.label.as_str())?;
        (self.values.is_empty() || self.values.iter().any(|v| v == value.as_str())).then_some(value)
    }
}

impl TableRequest {
    /// The whole service, broken down by every label that its series have.
    pub fn new(service: impl Into<SafeText>, window: Window) -> Self {
        Self { service: service.into(), window, breakdown: Breakdown::EveryLabel, only: Vec::new() }
    }
}

impl MetricTable {
    /// Series of other services are ignored.
    pub fn build(series: &[Series], request: &TableRequest) -> Self {
        let mut measures = Measure::all(series.iter().filter(|one| one.service == request.service));
        measures.retain(|measure| request.only.iter().all(|only| only.value_of(measure).is_some()));
        measures.extend(implied(&measures.iter().collect::<Vec<_>>()));
        let mut groups = by_metric(&measures);
        let requests = best_for(Standard::Requests, &groups);
        let builder = RowBuilder { request, requests: &requests };

        let mut rows = Vec::new();
        for standard in Standard::ALL {
            let parts = best_for(standard, &groups);
            let row = builder.row(Some(standard), &parts);
            groups.remove(&row.metric);
            rows.push(row);
        }
        let mut others: Vec<_> = groups.values().map(|parts| builder.row(None, parts)).collect();
        others.sort_by_key(|row| !row.figures.is_notable);
        rows.extend(others);
        Self { service: request.service.clone(), window: request.window, rows, notes: Vec::new() }
    }
}

struct RowBuilder<'a> {
    request: &'a TableRequest,
    requests: &'a [&'a Measure],
}

impl RowBuilder<'_> {
    fn row(&self, standard: Option<Standard>, parts: &[&Measure]) -> MetricRow {
        let window = self.request.window;
        let (metric, formula, unit) = match (parts.first(), standard) {
            (Some(part), _) => (part.metric.clone(), part.formula.clone(), part.meaning.unit),
            (None, Some(row)) => (row.metric().into(), row.formula().into(), row.unit()),
            (None, None) => (SafeText::default(), SafeText::default(), Unit::Plain),
        };
        let name = match (standard, parts.first().and_then(|part| part.meaning.percentile)) {
            (Some(_), Some(percentile)) => format!("p{percentile} latency").into(),
            (Some(standard), None) => standard.title().into(),
            (None, _) => metric.clone(),
        };
        let points = combine(&one_partition(parts, None), self.requests);
        let figures = compare(&points, window, unit);
        let trend = trend(&points, window, figures.baseline.value);
        let choices = self.label_choices(parts);
        let breakdown = choices.iter().flat_map(|by| self.breakdown(parts, by, trend.times.len()));
        MetricRow {
            name,
            metric,
            standard,
            meaning: standard.map_or("As the source reports it", Standard::meaning).into(),
            formula,
            unit,
            figures,
            breakdown: breakdown.collect(),
            trend,
            jump: standard.map(jump_from_row),
        }
    }

    fn label_choices(&self, parts: &[&Measure]) -> Vec<LabelChoice> {
        match &self.request.breakdown {
            Breakdown::By(choices) => choices.clone(),
            Breakdown::EveryLabel => {
                let labels: BTreeSet<_> =
                    parts.iter().flat_map(|part| part.labels.keys()).collect();
                let whole =
                    |label: &SafeText| LabelChoice { label: label.to_string(), values: vec![] };
                labels.into_iter().map(whole).collect()
            }
        }
    }

    /// The values that changed most come first.
    fn breakdown(&self, parts: &[&Measure], by: &LabelChoice, steps: usize) -> Vec<BreakdownRow> {
        let window = self.request.window;
        let mut by_value: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for part in one_partition(parts, Some(&by.label)) {
            if let Some(value) = by.value_of(part) {
                by_value.entry(value).or_default().push(part);
            }
        }
        let row = |(value, parts): (&SafeText, Vec<&Measure>)| {
            let points = combine(&parts, self.requests);
            BreakdownRow {
                label: by.label.as_str().into(),
                value: value.clone(),
                figures: compare(&points, window, parts[0].meaning.unit),
                trend: curve(&points, window, steps),
                jump: jump_from_label(&by.label, value),
            }
        };
        let mut rows: Vec<_> = by_value.into_iter().map(row).collect();
        let size = |row: &BreakdownRow| {
            row.figures.change.value.or(row.figures.now.value).map_or(f64::MAX, f64::abs)
        };
        rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
        rows
    }
}

fn jump_from_row(standard: Standard) -> Jump {
    match standard {
        Standard::ErrorRate | Standard::TimeoutRate | Standard::FailureRate => {
            Jump::FailingTraces { code: None }
        }
        Standard::MeanLatency | Standard::TailLatency => Jump::SlowTraces,
        Standard::Requests | Standard::Cpu | Standard::Memory => Jump::Logs,
    }
}

fn jump_from_label(label: &str, value: &SafeText) -> Option<Jump> {
    if INSTANCE_LABELS.contains(&label) {
        return Some(Jump::Resources { label: label.into(), value: value.clone() });
    }
    let is_failure = STATUS_LABELS.contains(&label) && counts_toward(Standard::FailureRate, value);
    is_failure.then(|| Jump::FailingTraces { code: Some(value.clone()) })
}

fn compare(points: &[Point], window: Window, unit: Unit) -> Comparison {
    let Window { start, onset, end } = window;
    let recent = between(points, start, end);
    let (before, after) = recent.split_at(recent.partition_point(|point| point.at < onset));
    let patience = step(recent).map_or(DAY, |step| (step * STALE_STEPS).max(LONGEST_SCRAPE_DELAY));
    let latest = |points: &[Point], end: Timestamp| {
        let is_fresh = end.duration_since(points.last()?.at) <= patience;
        mean(values(&points[points.len().saturating_sub(SAMPLES_IN_NOW)..])).filter(|_| is_fresh)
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

fn trend(points: &[Point], window: Window, baseline: Option<f64>) -> Trend {
    let recent = between(points, window.start, window.end);
    if recent.is_empty() {
        return Trend::default();
    }
    let length = window.end.duration_since(window.start);
    let fitting = step(recent).map_or(1, |step| (length.div_duration_f64(step) as usize).max(1));
    let steps = fitting.min(TREND_STEPS);
    let time = |index| window.start.checked_add(length / steps as i32 * index).ok();
    let yesterday = curve(points, day_before(window), steps);
    let compares_with_yesterday = yesterday.iter().any(Option::is_some);
    Trend {
        times: (0..steps as i32).filter_map(time).collect(),
        values: curve(points, window, steps),
        comparison: if compares_with_yesterday { yesterday } else { vec![baseline; steps] },
        compares_with_yesterday,
    }
}

fn curve(points: &[Point], window: Window, steps: usize) -> Vec<Option<f64>> {
    let Some(last) = steps.checked_sub(1) else { return Vec::new() };
    let length = window.end.duration_since(window.start).as_nanos().max(1);
    let mut samples = vec![Vec::new(); steps];
    for point in between(points, window.start, window.end) {
        let index = point.at.duration_since(window.start).as_nanos() * steps as i128 / length;
        samples[(index as usize).min(last)].push(point.value);
    }
    samples.into_iter().map(|step| mean(step).map(rounded)).collect()
}

/// Four significant digits are enough to draw, and keep the stored table small.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

fn between(points: &[Point], first: Timestamp, last: Timestamp) -> &[Point] {
    let from_first = &points[points.partition_point(|point| point.at < first)..];
    &from_first[..from_first.partition_point(|point| point.at <= last)]
}

fn day_before(window: Window) -> Window {
    let earlier = |time: Timestamp| time.checked_sub(DAY).unwrap_or(Timestamp::MIN);
    Window { start: earlier(window.start), onset: earlier(window.onset), end: earlier(window.end) }
}
