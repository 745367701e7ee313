//! The way in by latency: which requests are slow, and what each of them waits on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::request::{TracedRequest, typical};
use super::span::Signature;
use super::timing::millis;
use super::{Cleaner, Span, Trace};
use crate::text::{SafeText, human};

/// A percentile of fewer requests than this says little.
const MIN_BASELINE_REQUESTS: usize = 5;
const SLOW_FACTOR: f64 = 1.5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub median_ms: f64,
    pub p99_ms: f64,
    pub slow: usize,
    /// What made a request count as slow.
    pub rule: SafeText,
    /// Commonest first.
    pub waits: Vec<ServiceWait>,
}

/// The slow requests that lose most of their time in one service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceWait {
    pub service: SafeText,
    pub operation: SafeText,
    /// The time goes in the requested service's own code, not downstream.
    pub own: bool,
    pub requests: usize,
    /// Of the slow requests.
    pub share: f64,
    /// The mean time on the critical path.
    pub mean_ms: f64,
    /// The same for these endpoints before the onset.
    pub baseline_ms: Option<f64>,
    /// A typical trace.
    pub trace_id: SafeText,
}

/// How one endpoint behaved before the onset.
#[derive(Default)]
struct Usual<'t> {
    durations_ns: Vec<i64>,
    total_ms: HashMap<&'t str, f64>,
}

/// Where one slow request lost most time.
struct Delay<'t> {
    request: TracedRequest<'t>,
    span: &'t Span,
    spent_ms: f64,
    usual_ms: Option<f64>,
}

/// The figures, and a typical request for each wait.
pub fn measure<'t>(
    current: &[TracedRequest<'t>],
    baseline: &[TracedRequest<'t>],
    slower_than_ms: Option<f64>,
    max: usize,
    cleaner: &mut Cleaner,
) -> (Latency, Vec<TracedRequest<'t>>) {
    let mut durations_ns: Vec<i64> = current.iter().map(TracedRequest::duration_ns).collect();
    durations_ns.sort_unstable();
    let usual = usual_by_endpoint(baseline);
    let usual_for = |request: &TracedRequest<'t>| {
        (!usual.is_empty()).then(|| usual.get(&request.entry().span.signature())).flatten()
    };
    let by_baseline = slower_than_ms.is_none() && current.iter().any(|r| usual_for(r).is_some());
    let floor_ms = slower_than_ms.unwrap_or(percentile_ms(&durations_ns, 0.9));
    let slow = current.par_iter().filter(|request| {
        let took_ms = millis(request.duration_ns());
        match usual_for(request).filter(|_| by_baseline) {
            Some(usual) => took_ms > SLOW_FACTOR * percentile_ms(&usual.durations_ns, 0.95),
            None => !by_baseline && took_ms >= floor_ms,
        }
    });
    let slow: Vec<_> = slow.filter_map(|request| delay(*request, usual_for(request))).collect();
    let mut delays: BTreeMap<&str, Vec<Delay>> = BTreeMap::new();
    for (service, delay) in slow {
        delays.entry(service).or_default().push(delay);
    }
    let slow = delays.values().map(Vec::len).sum();
    let mut delays = Vec::from_iter(delays);
    delays.sort_by_key(|(_, delays)| Reverse(delays.len()));
    let waits = delays.iter().take(max);
    let (waits, examples) =
        waits.filter_map(|(service, delays)| wait(service, delays, slow, cleaner)).unzip();
    let rule = if by_baseline {
        format!("over {SLOW_FACTOR} times the endpoint's p95 before the onset")
    } else {
        format!("{} or more", human::millis(floor_ms))
    };
    let [median_ms, p99_ms] = [0.5, 0.99].map(|rank| percentile_ms(&durations_ns, rank));
    (Latency { median_ms, p99_ms, slow, rule: rule.into(), waits }, examples)
}

fn percentile_ms(sorted_ns: &[i64], rank: f64) -> f64 {
    let position = (sorted_ns.len() as f64 * rank) as usize;
    sorted_ns.get(position).or(sorted_ns.last()).map_or(0.0, |value| millis(*value))
}

fn usual_by_endpoint<'t>(baseline: &[TracedRequest<'t>]) -> HashMap<Signature<'t>, Usual<'t>> {
    let mut endpoints: HashMap<_, Usual> = HashMap::default();
    for request in baseline {
        let usual = endpoints.entry(request.entry().span.signature()).or_default();
        usual.durations_ns.push(request.duration_ns());
        for stretch in request.critical_path() {
            let (service, _) = waited_on(request.trace, stretch.node);
            *usual.total_ms.entry(service).or_default() += millis(stretch.own_ns);
        }
    }
    endpoints.retain(|_, usual| usual.durations_ns.len() >= MIN_BASELINE_REQUESTS);
    endpoints.values_mut().for_each(|usual| usual.durations_ns.sort_unstable());
    endpoints
}

/// Whose time a span's own time is. A client's belongs to what it calls.
fn waited_on<'t>(trace: &'t Trace<'t>, index: usize) -> (&'t str, &'t Span) {
    let node = &trace.nodes[index];
    match &trace.nodes[node.children.clone()] {
        [] => (node.span.remote().unwrap_or(&node.span.service), &node.span),
        [callee] if trace.are_halves(node, callee) => (&callee.span.service, &callee.span),
        _ => (&node.span.service, &node.span),
    }
}

/// The service whose share of the critical path grew most or, with no baseline, is largest.
fn delay<'t>(request: TracedRequest<'t>, usual: Option<&Usual>) -> Option<(&'t str, Delay<'t>)> {
    let mut path = request.critical_path();
    path.sort_by_key(|stretch| Reverse(stretch.own_ns));
    let mut by_service: BTreeMap<&str, Delay> = BTreeMap::new();
    for stretch in path {
        let (service, span) = waited_on(request.trace, stretch.node);
        let usual_ms = usual.map(|usual| {
            usual.total_ms.get(service).unwrap_or(&0.0) / usual.durations_ns.len() as f64
        });
        let first = Delay { request, span, spent_ms: 0.0, usual_ms };
        by_service.entry(service).or_insert(first).spent_ms += millis(stretch.own_ns);
    }
    let excess = |delay: &Delay| delay.spent_ms - delay.usual_ms.unwrap_or(0.0);
    by_service.into_iter().max_by(|(_, left), (_, right)| excess(left).total_cmp(&excess(right)))
}

fn wait<'t>(
    service: &str,
    delays: &[Delay<'t>],
    slow: usize,
    cleaner: &mut Cleaner,
) -> Option<(ServiceWait, TracedRequest<'t>)> {
    let mut by_operation: BTreeMap<_, Vec<TracedRequest>> = BTreeMap::new();
    for delay in delays {
        by_operation.entry(delay.span.endpoint()).or_default().push(delay.request);
    }
    let (operation, requests) = by_operation.into_iter().max_by_key(|(_, all)| all.len())?;
    let example = typical(requests)?;
    let count = delays.len() as f64;
    let usual_ms: Option<f64> = delays.iter().map(|delay| delay.usual_ms).sum();
    let wait = ServiceWait {
        service: cleaner.name(service),
        operation: cleaner.name(&operation),
        own: delays.iter().all(|delay| *delay.request.entry().span.service == *service),
        requests: delays.len(),
        share: count / slow as f64,
        mean_ms: delays.iter().map(|delay| delay.spent_ms).sum::<f64>() / count,
        baseline_ms: usual_ms.map(|total| total / count),
        trace_id: cleaner.trace_id(example.trace.id),
    };
    Some((wait, example))
}
