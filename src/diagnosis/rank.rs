//! From findings to an order of services and a verdict.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Clue, Finding};
use super::{Evidence, Reason, Suspect, Verdict};
use crate::text::SafeText;

/// What is left of a symptom that trouble further down explains.
pub const EXPLAINED_SHARE: f64 = 0.3;
/// A callee explains a symptom when its own evidence is at least this share of it.
const ENOUGH_TO_EXPLAIN: f64 = 0.5;
/// A dying service logs little, while its callers log each request that it fails.
const ENOUGH_WHEN_NAMED: f64 = 0.5;
/// Further clues support the strongest, but are rarely independent of it.
const SUPPORT_SHARE: f64 = 0.3;
const MOST_REASONS: usize = 4;
/// Lighter findings move the score a little but are not given as reasons.
const LIGHTEST_REASON: f64 = 0.15;
/// A little over twice the latency, or half a percent of requests newly failing, is about enough.
const SUSPECT_ALARM: f64 = 1.6;
const HEALTHY_ALARM: f64 = 1.0;

type Clues<'a> = BTreeMap<Clue, (f64, &'a Finding)>;

pub fn suspects<'a>(
    services: impl IntoIterator<Item = &'a SafeText>,
    findings: &[Finding],
    calls: &[(SafeText, SafeText)],
) -> Vec<Suspect> {
    let clues = by_service(findings, Finding::weight);
    let mut callees: BTreeMap<&SafeText, Vec<&SafeText>> = BTreeMap::new();
    for (caller, callee) in calls {
        callees.entry(caller).or_default().push(callee);
    }
    let suspect = |service: &SafeText| {
        let own = clues.get(service).into_iter().flat_map(Clues::values);
        let below = trouble_below(service, &callees, &clues);
        let mut weighed: Vec<_> = own.map(|one| explain(*one, &below)).collect();
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
        let weight = total(weighed.iter().map(|(weight, _)| *weight));
        let lightest = LIGHTEST_REASON.max(weighed.first().map_or(0.0, |first| first.0 / 10.0));
        let mut said = BTreeSet::new();
        let reasons = weighed
            .into_iter()
            .filter(|(weight, reason)| *weight >= lightest && said.insert(reason.text.clone()));
        Suspect {
            service: service.clone(),
            score: weight / (weight + 1.0),
            reasons: reasons.take(MOST_REASONS).map(|(_, reason)| reason).collect(),
        }
    };
    let mut suspects: Vec<Suspect> = services.into_iter().map(suspect).collect();
    suspects.sort_by(|a, b| b.score.total_cmp(&a.score));
    suspects.iter_mut().for_each(|one| one.score = (one.score * 1e3).round() / 1e3);
    suspects
}

pub fn verdict(findings: &[Finding]) -> Verdict {
    let alarm = strongest_score(findings, Finding::alarm);
    if alarm >= SUSPECT_ALARM {
        Verdict::Suspect
    } else if alarm.max(strongest_score(findings, Finding::weight)) < HEALTHY_ALARM {
        Verdict::Healthy
    } else {
        Verdict::Unknown
    }
}

/// The total weight of the service that has the most, leaving the call graph aside.
pub fn strongest_score(findings: &[Finding], weight: fn(&Finding) -> f64) -> f64 {
    let totals = by_service(findings, weight).into_values();
    totals.map(|clues| total(clues.values().map(|(weight, _)| *weight))).fold(0.0, f64::max)
}

fn by_service(findings: &[Finding], weight: fn(&Finding) -> f64) -> BTreeMap<&SafeText, Clues<'_>> {
    let mut services: BTreeMap<_, Clues> = BTreeMap::new();
    for finding in findings {
        let weighed = (weight(finding), finding);
        let best =
            services.entry(&finding.service).or_default().entry(finding.clue).or_insert(weighed);
        if weighed.0 > best.0 {
            *best = weighed;
        }
    }
    services
}

fn total(weights: impl Iterator<Item = f64>) -> f64 {
    let (strongest, sum) = weights.fold((0.0, 0.0), |(top, sum), one| (one.max(top), sum + one));
    strongest + SUPPORT_SHARE * (sum - strongest)
}

/// The services that `service` calls, each with its strongest clue, worst first. One that also
/// calls back is no further down, and explains nothing.
fn trouble_below<'a>(
    service: &SafeText,
    callees: &BTreeMap<&SafeText, Vec<&'a SafeText>>,
    clues: &BTreeMap<&SafeText, Clues>,
) -> Vec<(f64, &'a SafeText)> {
    let called = |caller: &SafeText| callees.get(caller).into_iter().flatten().copied();
    let below: BTreeSet<_> =
        called(service).filter(|callee| called(callee).all(|next| next != service)).collect();
    let weights = below.into_iter().filter_map(|callee| {
        Some((clues.get(callee)?.values().map(|(weight, _)| *weight).reduce(f64::max)?, callee))
    });
    let mut weights: Vec<_> = weights.collect();
    weights.sort_by(|a, b| b.0.total_cmp(&a.0));
    weights
}

fn explain((weight, finding): (f64, &Finding), below: &[(f64, &SafeText)]) -> (f64, Reason) {
    let reason = finding.reason.clone();
    let named = below
        .iter()
        .find(|(trouble, callee)| *trouble >= ENOUGH_WHEN_NAMED && names(&reason, callee));
    let worst = below
        .first()
        .filter(|(trouble, _)| finding.is_inherited && *trouble >= ENOUGH_TO_EXPLAIN * weight);
    match named.or(worst) {
        Some((_, callee)) => {
            let text = format!("{}, but it calls {callee}, which is in trouble too", reason.text);
            (weight * EXPLAINED_SHARE, Reason { text: text.into(), ..reason })
        }
        None => (weight, reason),
    }
}

/// Whether it is a logged error that speaks of the service, as `cannot reach stock` does.
fn names(reason: &Reason, service: &str) -> bool {
    let Evidence::LogPattern { template, .. } = &reason.evidence else { return false };
    let mut words =
        template.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
    words.any(|word| word.eq_ignore_ascii_case(service))
}
