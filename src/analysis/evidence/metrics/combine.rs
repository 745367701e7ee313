//! Joins the labelled parts of a metric into one curve.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::align::Resolution;
use super::implied::implied;
use super::{Measure, MetricKind, Point, Series, Standard, Unit};
use crate::text::SafeText;

/// One curve for each metric of each service, the implied ones included, without yesterday's points.
pub fn whole_services<'a>(series: impl IntoIterator<Item = &'a Series>) -> Vec<Measure> {
    let mut measures = Measure::all(series);
    for measure in &mut measures {
        measure.points.drain(..std::mem::take(&mut measure.earlier));
    }
    measures.sort_by(|a, b| a.service.cmp(&b.service));
    let by_service = Vec::from_iter(measures.chunk_by_mut(|a, b| a.service == b.service));
    by_service.into_par_iter().with_min_len(64).flat_map_iter(whole_service).collect()
}

fn whole_service(own: &mut [Measure]) -> Vec<Measure> {
    let implied = implied(&Vec::from_iter(&*own));
    let groups = by_metric(own.iter().chain(&implied));
    let requests = best_for(Standard::Requests, &groups);
    let whole = |parts: &Vec<&Measure>| Measure {
        service: parts[0].service.clone(),
        metric: parts[0].metric.clone(),
        labels: BTreeMap::new(),
        meaning: parts[0].meaning,
        formula: parts[0].formula.clone(),
        points: combine(&one_partition(parts, None), &requests),
        earlier: 0,
    };
    let wholes = groups.values().map(whole).collect();
    // The next service's curves can then have this memory.
    own.iter_mut().for_each(|measure| measure.points = Vec::new());
    wholes
}

/// The parts that cover a metric once: those that have `label`, if one is given, and otherwise the
/// fewest labels. A source may give a total beside its parts, or split it in several ways.
pub fn one_partition<'a>(parts: &[&'a Measure], label: Option<&str>) -> Vec<&'a Measure> {
    let eligible = || parts.iter().filter(|part| label.is_none_or(|l| part.labels.contains_key(l)));
    let Some(coarsest) = eligible().min_by_key(|part| part.labels.len()) else { return Vec::new() };
    eligible().filter(|part| part.labels.keys().eq(coarsest.labels.keys())).copied().collect()
}

/// Amounts add up. Shares and means are weighted by the requests with the same labels, where those
/// are known. Percentiles cannot be joined, so the worst part stands for the whole.
pub fn combine(parts: &[&Measure], requests: &[&Measure]) -> Vec<Point> {
    let meaning = match parts {
        [] => return Vec::new(),
        [only] => return only.points.clone(),
        [first, ..] => first.meaning,
    };
    let curves = || parts.iter().map(|part| &part.points[..]);
    let resolution = Resolution::of(curves());
    let times = resolution.times(curves());
    let is_per_request =
        !matches!(meaning.kind, MetricKind::Cpu | MetricKind::Memory | MetricKind::Disk);
    let mut samples = vec![Vec::new(); times.len()];
    let requests = BTreeMap::from_iter(
        requests.iter().rev().filter(|_| is_per_request).map(|one| (&one.labels, one)),
    );
    for part in parts {
        let traffic = requests.get(&part.labels).copied();
        for index in resolution.places(&part.points, &times) {
            let value_in = |measure: &Measure| resolution.value_at(&measure.points, times[index]);
            let weight = traffic.copied().and_then(value_in).unwrap_or(1.0).max(f64::EPSILON);
            let aligned = part.points.get(index).filter(|point| point.at == times[index]);
            let value = aligned.map(|point| point.value).or_else(|| value_in(part));
            samples[index].extend(value.map(|value| (value, weight)));
        }
    }
    let join = |samples: &[(f64, f64)]| {
        let values = samples.iter().map(|(value, _)| *value);
        if meaning.percentile.is_some() {
            values.fold(f64::MIN, f64::max)
        } else if meaning.unit == Unit::Ratio || meaning.kind == MetricKind::Latency {
            let total_weight: f64 = samples.iter().map(|(_, weight)| weight).sum();
            samples.iter().map(|(value, weight)| value * weight / total_weight).sum()
        } else {
            values.sum()
        }
    };
    times
        .into_iter()
        .zip(samples)
        .map(|(at, samples)| Point { at, value: join(&samples) })
        .collect()
}

/// One service's measures, by metric.
pub fn by_metric<'a>(
    measures: impl IntoIterator<Item = &'a Measure>,
) -> BTreeMap<&'a SafeText, Vec<&'a Measure>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for measure in measures {
        groups.entry(&measure.metric).or_default().push(measure);
    }
    groups
}

/// The parts of the metric that fills a standard row best: the standard name, else a known unit,
/// else the percentile nearest the 99th.
pub fn best_for<'a>(
    standard: Standard,
    groups: &BTreeMap<&SafeText, Vec<&'a Measure>>,
) -> Vec<&'a Measure> {
    let candidates = groups.values().filter(|parts| {
        Standard::filled_by(&parts[0].meaning) == Some(standard)
            && parts.iter().any(|part| !part.points.is_empty())
    });
    let best = candidates.min_by_key(|parts| {
        let Measure { metric, meaning, .. } = parts[0];
        let distance = meaning.percentile.map_or(0, |p| ((p - 99.0).abs() * 10.0) as u32);
        let is_working_set = metric.contains("working") || metric.contains("usage");
        (*metric != standard.metric(), meaning.unit != standard.unit(), distance, !is_working_set)
    });
    best.cloned().unwrap_or_default()
}
