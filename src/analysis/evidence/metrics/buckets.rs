//! The 99th percentile of a histogram, from the series of its buckets.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Point, Series};

const QUANTILE: f64 = 0.99;

/// Replaces the series that have an `le` label.
pub fn with_quantiles(all: Vec<Series>) -> Vec<Series> {
    let (mut kept, mut histograms) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for mut series in all {
        let Some(bound) = series.labels.get("le").and_then(|bound| bound.parse::<f64>().ok())
        else {
            kept.push(series);
            continue;
        };
        series.labels.remove("le");
        series.points.sort_by_key(|point| point.at);
        histograms
            .entry((series.service, series.metric, series.labels))
            .or_default()
            .push((bound, series.points));
    }
    for ((service, metric, mut labels), mut buckets) in histograms {
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        labels.insert("quantile".into(), QUANTILE.to_string().into());
        kept.push(Series {
            labels,
            ..Series::new(service, metric.replace("_bucket", ""), quantiles(&buckets))
        });
    }
    kept
}

fn quantiles(buckets: &[(f64, Vec<Point>)]) -> Vec<Point> {
    // An export has either the counters themselves or their rates, which do not keep rising.
    let steps = |rises: bool| {
        buckets
            .iter()
            .flat_map(|(_, points)| points.windows(2))
            .filter(move |pair| {
                pair[1].value != pair[0].value && (pair[1].value > pair[0].value) == rises
            })
            .count()
    };
    let total = buckets.last().map_or(&[][..], |(_, points)| points);
    let total_rises = total.windows(2).filter(|pair| pair[1].value > pair[0].value).count();
    let is_counter = total_rises * 2 >= total.len() && steps(false) * 5 < steps(true);
    let mut by_time = BTreeMap::<Timestamp, Vec<(f64, f64)>>::new();
    for (bound, points) in buckets {
        let growth =
            points.windows(2).map(|pair| Point { value: pair[1].value - pair[0].value, ..pair[1] });
        let counts = if is_counter { Vec::from_iter(growth) } else { points.clone() };
        counts
            .iter()
            .for_each(|point| by_time.entry(point.at).or_default().push((*bound, point.value)));
    }
    by_time
        .into_iter()
        .filter_map(|(at, counts)| Some(Point { at, value: quantile(&counts)? }))
        .collect()
}

/// As Prometheus does it: evenly within a bucket, and no further than the last finite bound.
fn quantile(counts: &[(f64, f64)]) -> Option<f64> {
    let rank = counts.last().map(|(_, total)| total * QUANTILE).filter(|rank| *rank > 0.0)?;
    let index = counts.iter().position(|(_, count)| *count >= rank)?;
    let ((lower, below), (upper, within)) =
        (index.checked_sub(1).map_or((0.0, 0.0), |before| counts[before]), counts[index]);
    Some(if upper.is_finite() {
        lower + (upper - lower) * (rank - below) / (within - below)
    } else {
        lower
    })
}
