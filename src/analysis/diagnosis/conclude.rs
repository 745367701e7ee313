//! Joins the checks' findings with the ranking: which are causes, and what they do to the scores.

use std::collections::BTreeSet;

use super::{EvidenceRef, Finding, RankingVerdict, Reason, Suspect};
use super::{rank, weights};
use crate::text::SafeText;

/// How far a proven cause's score lies above those of the services that depend on it.
const LEAD: f64 = 0.01;
const MAX_FINDINGS: usize = 30;

/// How much a finding proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// The system's own state shows it, so it goes before whatever telemetry suggests.
    Proof,
    /// Its service is at fault, whatever else is.
    Cause,
    /// The same, unless a cause in the service, or in one that it depends on, explains it.
    CauseOrEffect,
    /// It is a cause only if the ranking points at its service, and otherwise a symptom.
    Hint,
    /// It is near in time, and worth a word only if the ranking points at its service.
    Coincidence,
    Symptom,
    /// It explains an alert where nothing else was found.
    Harmless,
}

/// A finding before it is weighed against the others.
#[derive(Clone, Debug)]
pub struct UnweighedFinding {
    pub finding: Finding,
    pub bearing: Bearing,
    pub evidence: EvidenceRef,
    /// The services that depend on the finding's, however indirectly.
    pub upstream: BTreeSet<SafeText>,
}

impl UnweighedFinding {
    pub fn new(service: &SafeText, summary: String, fix: String, evidence: EvidenceRef) -> Self {
        let (service, summary, fix) = (service.clone(), summary.into(), fix.into());
        let finding = Finding { service, summary, fix, ..Finding::default() };
        Self { finding, bearing: Bearing::Cause, evidence, upstream: BTreeSet::new() }
    }

    /// Sets a field, if its value is known.
    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.finding.fields.extend(value.map(|value| (name.into(), value.to_string().into())));
        self
    }

    fn is_proof(&self) -> bool {
        matches!(self.bearing, Bearing::Proof | Bearing::Cause | Bearing::CauseOrEffect)
            && !self.finding.is_symptom
    }

    /// Two services that call each other explain nothing about one another.
    fn is_below(&self, other: &Self) -> bool {
        self.upstream.contains(&other.finding.service)
            && !other.upstream.contains(&self.finding.service)
    }
}

pub struct Conclusion {
    pub findings: Vec<Finding>,
    /// The first suspect has a cause, which the system's state shows or no other service rivals.
    pub is_proven: bool,
}

/// Of two findings in one service, the earlier in `all` is the likelier cause.
pub fn conclude(
    mut all: Vec<UnweighedFinding>,
    suspects: &mut Vec<Suspect>,
    verdict: &mut RankingVerdict,
) -> Conclusion {
    mark_effects(&mut all);
    if all.iter().any(UnweighedFinding::is_proof) {
        promote(suspects, &all);
        *verdict = RankingVerdict::Suspect;
    }
    let leader =
        suspects.first().filter(|_| *verdict == RankingVerdict::Suspect).map(|one| &one.service);
    let leads = |found: &UnweighedFinding| leader == Some(&found.finding.service);
    let causes = || all.iter().filter(|found| found.is_proof());
    let is_proven = causes()
        .any(|found| leads(found) && (found.bearing == Bearing::Proof || causes().all(leads)));
    all.retain(|found| found.bearing != Bearing::Coincidence || leads(found));
    if all.iter().any(|found| found.bearing != Bearing::Harmless) {
        all.retain(|found| found.bearing != Bearing::Harmless);
    }
    for found in &mut all {
        found.finding.is_symptom |=
            found.bearing == Bearing::Symptom || (found.bearing == Bearing::Hint && !leads(found));
    }
    let rank_of = |service: &SafeText| {
        suspects.iter().position(|one| one.service == *service).unwrap_or(usize::MAX)
    };
    let mut findings = Vec::from_iter(all.into_iter().map(|found| found.finding));
    findings.sort_by_cached_key(|finding| (finding.is_symptom, rank_of(&finding.service)));
    findings.truncate(MAX_FINDINGS);
    Conclusion { findings, is_proven }
}

fn mark_effects(all: &mut [UnweighedFinding]) {
    let is_explained = |(index, effect): (usize, &UnweighedFinding)| {
        let explains = |(position, cause): (usize, &UnweighedFinding)| {
            let (ours, theirs) = (&cause.finding, &effect.finding);
            let is_earlier =
                position < index && ours.service == theirs.service && ours.check != theirs.check;
            cause.is_proof() && (is_earlier || cause.is_below(effect))
        };
        // A name that does not resolve is its reporter's fault, until the state shows why.
        let dependency = effect.finding.fields.get("dependency");
        let is_proven_broken = |cause: &UnweighedFinding| {
            cause.bearing == Bearing::Proof
                && dependency.is_some_and(|name| {
                    name == cause.finding.service.as_str()
                        || cause.finding.service == effect.finding.service
                })
        };
        all.iter().any(is_proven_broken)
            || (matches!(effect.bearing, Bearing::CauseOrEffect | Bearing::Hint)
                && all.iter().enumerate().any(explains))
    };
    let explained = Vec::from_iter(all.iter().enumerate().map(is_explained));
    for (found, is_explained) in all.iter_mut().zip(explained) {
        found.finding.is_symptom |= is_explained;
    }
}

/// A service with a proven cause gains weight, and ranks above those that only suffer from it.
fn promote(suspects: &mut Vec<Suspect>, all: &[UnweighedFinding]) {
    let mut promoted = BTreeSet::new();
    let proofs = all.iter().filter(|found| found.is_proof());
    let proofs = Vec::from_iter(proofs.filter(|found| promoted.insert(&found.finding.service)));
    for UnweighedFinding { finding, evidence, upstream, .. } in proofs {
        let suffering = suspects.iter().filter(|one| upstream.contains(&one.service));
        let suffering = suffering.filter(|one| !promoted.contains(&one.service));
        let min = suffering.map(|one| one.score + LEAD).fold(0.0, f64::max);
        let known = suspects.iter().position(|one| one.service == finding.service);
        let index = known.unwrap_or_else(|| {
            suspects.push(Suspect {
                service: finding.service.clone(),
                location: Default::default(),
                score: 0.0,
                reasons: Vec::new(),
            });
            suspects.len() - 1
        });
        let Suspect { score, reasons, .. } = &mut suspects[index];
        let raised = rank::score(rank::weight(*score) + weights::CAUSE);
        *score = (raised.max(min).min(1.0) * 1e3).round() / 1e3;
        reasons.insert(0, Reason { text: finding.summary.clone(), evidence: evidence.clone() });
    }
    let proven = all.iter().filter(|found| found.bearing == Bearing::Proof);
    let position =
        |one: &Suspect| proven.clone().position(|found| found.finding.service == one.service);
    let best = suspects
        .iter()
        .map(|one| one.score + if position(one).is_some() { 0.0 } else { LEAD })
        .fold(0.0, f64::max);
    suspects
        .iter_mut()
        .filter(|one| position(one).is_some())
        .for_each(|one| one.score = (best.min(1.0) * 1e3).round() / 1e3);
    suspects.sort_by_cached_key(|one| position(one).unwrap_or(usize::MAX));
    suspects.sort_by(|a, b| b.score.total_cmp(&a.score));
}
