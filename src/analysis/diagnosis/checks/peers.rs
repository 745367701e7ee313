//! Sets the instances of each service against one another, to find those that alone do badly.

use std::collections::BTreeMap;

use super::Facts;
use super::parts::{Placement, ServicePart, evidence, levels};
use crate::diagnosis::EvidenceRef;
use crate::diagnosis::shift::HitCounts;
use crate::evidence::metrics::statistics::{median, quantile, sorted};
use crate::evidence::metrics::{Measure, Standard};
use crate::evidence::traces::{Cleaner, Span, SpanKind, Trace};
use crate::text::{SafeText, human};

/// The bad do at least this many times worse than their peers, and than the baseline.
const CONTRAST: f64 = 4.0;
/// In powers of ten: how unlikely the difference must be by chance.
const MIN_SURPRISE: f64 = 2.5;
const MIN_BAD_SHARE: f64 = 0.02;
const MIN_ADDED_MS: f64 = 50.0;

/// One service's instances, where some do badly and the others do well.
pub struct Split {
    pub service: SafeText,
    pub bad: Vec<Placement>,
    pub good: Vec<Placement>,
    /// `fails 95% of its requests, against 0% for the others`
    pub contrast: String,
    pub evidence: EvidenceRef,
}

/// One instance handling one request.
struct InstanceVisit<'a> {
    entry: &'a Span,
    /// Less the time that it waited for what it calls.
    own_ms: f64,
    failed_first: bool,
}

/// How one instance does since the onset.
struct InstanceRecord {
    placement: Placement,
    level: f64,
    /// What a share was counted from.
    counts: Option<HitCounts>,
    evidence: EvidenceRef,
}

/// At most one for each service. Spans come first, since they leave out what a callee causes.
pub fn splits(facts: &Facts) -> Vec<Split> {
    let mut all = BTreeMap::new();
    for parts in facts.parts.chunk_by(|a, b| a.service == b.service) {
        let split = failing_in_metrics(facts, parts).or_else(|| slow_in_metrics(facts, parts));
        all.extend(split.map(|split| (split.service.clone(), split)));
    }
    let mut cleaner = Cleaner::new(facts.redactor);
    for visits in visits(facts.traces).into_values() {
        let split = in_spans(facts, &visits, &mut cleaner);
        all.extend(split.map(|split| (split.service.clone(), split)));
    }
    all.into_values().collect()
}

fn visits<'a>(traces: &'a [Trace]) -> BTreeMap<&'a str, Vec<InstanceVisit<'a>>> {
    let mut services: BTreeMap<_, Vec<InstanceVisit>> = BTreeMap::new();
    for trace in traces {
        let blamed = trace.blame().map(|blame| blame.node);
        let mut visit_of: Vec<usize> = Vec::with_capacity(trace.nodes.len());
        for (index, node) in trace.nodes.iter().enumerate() {
            let (span, visits) = (&*node.span, services.entry(&*node.span.service).or_default());
            let inside =
                node.link.parent().filter(|up| trace.nodes[*up].span.service == span.service);
            visit_of.push(inside.map_or(visits.len(), |parent| visit_of[parent]));
            if inside.is_none() {
                visits.push(InstanceVisit { entry: span, own_ms: 0.0, failed_first: false });
            }
            let visit = &mut visits[visit_of[index]];
            visit.failed_first |= blamed == Some(index);
            if span.kind != SpanKind::Client {
                visit.own_ms += trace.self_ns(index) as f64 / 1e6;
            }
        }
    }
    services
}

fn in_spans(facts: &Facts, visits: &[InstanceVisit], cleaner: &mut Cleaner) -> Option<Split> {
    let (before, after): (Vec<&InstanceVisit>, Vec<_>) =
        visits.iter().partition(|visit| visit.entry.start() < facts.onset);
    let mut instances: BTreeMap<_, Vec<&InstanceVisit>> = BTreeMap::new();
    for visit in after {
        let key = Placement::ROLES.map(|role| visit.entry.attribute(role));
        instances.entry(key).or_default().push(visit);
    }
    if instances.len() < 2 {
        return None;
    }
    let usual = sorted(before.iter().map(|visit| visit.own_ms));
    let slow_ms = (quantile(&usual, 0.5)? * CONTRAST).max(quantile(&usual, 0.9)? + MIN_ADDED_MS);
    let service = cleaner.name(&visits[0].entry.service);
    let mut compare = |is_of_failures: bool| {
        let is_hit = |visit: &&&InstanceVisit| {
            if is_of_failures { visit.failed_first } else { visit.own_ms > slow_ms }
        };
        let count = |all: &[&InstanceVisit]| HitCounts {
            hits: all.iter().filter(is_hit).count(),
            chances: all.len(),
        };
        let standing = |own: &Vec<&InstanceVisit>| {
            let trace_id =
                own.iter().rfind(is_hit).map(|one| cleaner.trace_id(&one.entry.trace_id));
            let service = service.clone();
            InstanceRecord {
                placement: Placement::of_span(own[0].entry, cleaner),
                level: count(own).share(),
                counts: Some(count(own)),
                evidence: match is_of_failures {
                    true => EvidenceRef::FailingTraces { service, trace_id },
                    false => EvidenceRef::SlowTraces { service, trace_id },
                },
            }
        };
        let standings = instances.values().map(standing).collect();
        let verb = match is_of_failures {
            true => "fails".to_owned(),
            false => format!("works over {} on", human::millis(slow_ms)),
        };
        let min = MIN_BAD_SHARE.max(count(&before).share() * CONTRAST);
        divide(
            &service,
            standings,
            min,
            |share| format!("{verb} {} of requests", human::percent(share)),
            human::percent,
        )
    };
    compare(true).or_else(|| compare(false))
}

fn failing_in_metrics(facts: &Facts, parts: &[ServicePart]) -> Option<Split> {
    let seconds = facts.end.duration_since(facts.onset).as_secs_f64();
    let (usual, mut standings) = standings(facts, parts, Standard::ErrorRate)?;
    for standing in &mut standings {
        let part = parts.iter().find(|part| part.placement == standing.placement)?;
        let rate = part.figure(Standard::Requests).and_then(|rate| levels(rate, facts.onset).1);
        standing.counts = rate.map(|rate| HitCounts {
            hits: (standing.level.min(1.0) * rate * seconds) as usize,
            chances: (rate * seconds) as usize,
        });
    }
    let says = |share| format!("fails {} of requests", human::percent(share));
    divide(&parts[0].service, standings, MIN_BAD_SHARE.max(usual * CONTRAST), says, human::percent)
}

fn slow_in_metrics(facts: &Facts, parts: &[ServicePart]) -> Option<Split> {
    let (usual, standings) = standings(facts, parts, Standard::MeanLatency)?;
    let min = (usual * CONTRAST).max(usual + MIN_ADDED_MS);
    let says = |level| format!("takes {} a request", human::millis(level));
    divide(&parts[0].service, standings, min, says, human::millis)
}

/// With the worst level that any of them had before, since one that was always bad is no news.
fn standings(
    facts: &Facts,
    parts: &[ServicePart],
    figure: Standard,
) -> Option<(f64, Vec<InstanceRecord>)> {
    let placed = parts.iter().filter(|part| part.placement != Placement::default());
    let measured = placed.filter_map(|part| Some((part, part.figure(figure)?)));
    let measured = Vec::from_iter(measured.filter(|(_, one)| one.meaning.unit == figure.unit()));
    let usual =
        measured.iter().filter_map(|(_, one)| levels(one, facts.onset).0).reduce(f64::max)?;
    let standing = |(part, measure): &(&ServicePart, &Measure)| {
        let (placement, level) = (part.placement.clone(), levels(measure, facts.onset).1?);
        Some(InstanceRecord { placement, level, counts: None, evidence: evidence(measure) })
    };
    Some((usual, measured.iter().filter_map(standing).collect()))
}

/// `least` is the level from which an instance can be called bad.
fn divide(
    service: &SafeText,
    standings: Vec<InstanceRecord>,
    min: f64,
    says: impl Fn(f64) -> String,
    show: fn(f64) -> String,
) -> Option<Split> {
    let worst = standings.iter().map(|one| one.level).reduce(f64::max)?;
    let (bad, good): (Vec<_>, Vec<_>) =
        standings.into_iter().partition(|one| one.level >= min.max(worst / 2.0));
    let pooled =
        |all: &[InstanceRecord]| all.iter().map(|one| one.counts).sum::<Option<HitCounts>>();
    let level = |all: &[InstanceRecord]| median(all.iter().map(|one| one.level));
    let (bad_level, good_level) = (level(&bad)?, level(&good)?);
    let is_sure = pooled(&bad)
        .zip(pooled(&good))
        .is_none_or(|(bad, good)| bad.surprise(good) >= MIN_SURPRISE);
    (is_sure && bad_level >= good_level * CONTRAST).then(|| Split {
        service: service.clone(),
        contrast: format!("{}, against {} for the rest", says(bad_level), show(good_level)),
        evidence: bad[0].evidence.clone(),
        bad: bad.into_iter().map(|one| one.placement).collect(),
        good: good.into_iter().map(|one| one.placement).collect(),
    })
}
