//! Joins the labelled parts of a metric into one curve, and derives shares from counts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Kind, Meaning, Measure, Point, Series, Standard, Unit};
use crate::text::SafeText;

/// Labels under which sources keep a response's status.
pub const STATUS_LABELS: [&str; 7] = [
    "code",
    "status",
    "status_code",
    "response_code",
    "http_status_code",
    "http.response.status_code",
    "grpc_code",
];

/// One curve for each metric of each service, the implied ones included, without yesterday's points.
pub fn whole_services(series: &[Series]) -> Vec<Measure> {
    let mut measures = Measure::all(series);
    for measure in &mut measures {
        measure.points.drain(..std::mem::take(&mut measure.earlier));
    }
    measures.sort_by(|a, b| a.service.cmp(&b.service));
    let mut wholes = Vec::new();
    for own in measures.chunk_by(|a, b| a.service == b.service) {
        let implied = implied(&Vec::from_iter(own));
        let groups = by_metric(own.iter().chain(&implied));
        let requests = best_for(Standard::Requests, &groups);
        wholes.extend(groups.values().map(|parts| Measure {
            service: parts[0].service.clone(),
            metric: parts[0].metric.clone(),
            labels: BTreeMap::new(),
            meaning: parts[0].meaning,
            formula: parts[0].formula.clone(),
            points: combine(&one_partition(parts, None), &requests),
            earlier: 0,
        }));
    }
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
    let mut by_time: BTreeMap<Timestamp, Vec<(f64, f64)>> = BTreeMap::new();
    for part in parts {
        let is_per_request = !matches!(meaning.kind, Kind::Cpu | Kind::Memory | Kind::Disk);
        let traffic = requests.iter().find(|other| is_per_request && other.labels == part.labels);
        for point in &part.points {
            let weight = traffic.and_then(|traffic| value_at(&traffic.points, point.at));
            let weight = weight.unwrap_or(1.0).max(f64::EPSILON);
            by_time.entry(point.at).or_default().push((point.value, weight));
        }
    }
    let join = |samples: &[(f64, f64)]| {
        let values = samples.iter().map(|(value, _)| *value);
        if meaning.percentile.is_some() {
            values.fold(f64::MIN, f64::max)
        } else if meaning.unit == Unit::Ratio || meaning.kind == Kind::Latency {
            let total_weight: f64 = samples.iter().map(|(_, weight)| weight).sum();
            samples.iter().map(|(value, weight)| value * weight / total_weight).sum()
        } else {
            values.sum()
        }
    };
    by_time.into_iter().map(|(at, samples)| Point { at, value: join(&samples) }).collect()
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

/// The standard figures that one service's measures lack but imply: rates from requests by status
/// or from counts of errors, and mean latency from a histogram's sum and count.
pub fn implied(measures: &[&Measure]) -> Vec<Measure> {
    let groups = by_metric(measures.iter().copied());
    let requests = best_for(Standard::Requests, &groups);
    let total = |parts: &[&Measure]| combine(&one_partition(parts, None), &[]);
    let from_counts = |standard, kind| {
        let parts = groups.values().find(|parts| {
            let Measure { meaning, metric, .. } = parts[0];
            let is_comparable =
                requests.first().is_some_and(|all| all.meaning.unit == meaning.unit);
            let is_of_packets = metric.contains("network") || metric.contains("packet");
            meaning.kind == kind && is_comparable && !meaning.may_be_share && !is_of_packets
        })?;
        let formula = format!("{} / {}", parts[0].formula, requests[0].formula);
        Some(quotient(standard, requests[0], &total(parts), &total(&requests), formula))
    };
    let from_histogram = || {
        let (sum, count) = groups.iter().find_map(|(name, sum)| {
            let stem =
                name.strip_suffix("_sum").filter(|s| Meaning::of(s).kind == Kind::Latency)?;
            Some((sum, groups.get(&SafeText::from(format!("{stem}_count")))?))
        })?;
        let formula = format!("{} / {}", sum[0].formula, count[0].formula);
        Some(quotient(Standard::MeanLatency, sum[0], &total(sum), &total(count), formula))
    };
    let lacking = Standard::ALL.into_iter().filter(|row| best_for(*row, &groups).is_empty());
    let derive = |standard| {
        let kind = match standard {
            Standard::ErrorRate => Kind::Errors,
            Standard::TimeoutRate => Kind::Timeouts,
            Standard::FailureRate => Kind::Failures,
            Standard::MeanLatency => return from_histogram(),
            _ => return None,
        };
        from_statuses(standard, &requests).or_else(|| from_counts(standard, kind))
    };
    lacking.filter_map(derive).collect()
}

fn from_statuses(standard: Standard, requests: &[&Measure]) -> Option<Measure> {
    let names: BTreeSet<&str> =
        requests.iter().flat_map(|part| part.labels.keys()).map(SafeText::as_str).collect();
    let label = STATUS_LABELS.into_iter().find(|label| names.contains(label))?;
    let all = one_partition(requests, Some(label));
    let counts =
        |part: &&Measure| part.labels.get(label).is_some_and(|s| counts_toward(standard, s));
    let matching: Vec<&Measure> = all.iter().copied().filter(counts).collect();
    let (matching, total) = (combine(&matching, &[]), combine(&all, &[]));
    // A status that has not occurred has no series, and that means none rather than unknown.
    let or_zero =
        |point: &Point| Point { value: value_at(&matching, point.at).unwrap_or(0.0), ..*point };
    let matching: Vec<Point> = total.iter().map(or_zero).collect();
    let formula = format!("{}, from {}", standard.formula(), all[0].metric);
    Some(quotient(standard, all[0], &matching, &total, formula))
}

/// Whether a response with this HTTP or gRPC status counts toward a rate.
pub fn counts_toward(rate: Standard, status: &str) -> bool {
    let status = status.to_lowercase().replace('_', "");
    let is_class = |digit| status.len() == 3 && status.starts_with(digit);
    let is_timeout = matches!(&*status, "408" | "504" | "deadlineexceeded" | "timeout");
    let is_error = is_class('5')
        || (is_timeout && !is_class('4'))
        || matches!(&*status, "error" | "internal" | "unavailable" | "unknown" | "dataloss");
    match rate {
        Standard::ErrorRate => is_error,
        Standard::TimeoutRate => is_timeout,
        Standard::FailureRate => is_error || is_class('4'),
        _ => false,
    }
}

fn quotient(
    standard: Standard,
    source: &Measure,
    dividend: &[Point],
    divisor: &[Point],
    formula: String,
) -> Measure {
    let divide = |point: &Point| {
        let by = value_at(divisor, point.at).filter(|by| *by > f64::EPSILON)?;
        Some(Point { at: point.at, value: point.value / by })
    };
    let points: Vec<Point> = dividend.iter().filter_map(divide).collect();
    let today = source.recent().first().map(|point| point.at).filter(|_| source.earlier > 0);
    Measure {
        service: source.service.clone(),
        metric: standard.metric().into(),
        labels: BTreeMap::new(),
        meaning: Meaning::of(standard.metric()),
        formula: formula.into(),
        earlier: today.map_or(0, |today| points.partition_point(|point| point.at < today)),
        points,
    }
}

fn value_at(points: &[Point], at: Timestamp) -> Option<f64> {
    points.binary_search_by_key(&at, |point| point.at).ok().map(|index| points[index].value)
}
