//! The cause that the response settled on, the evidence behind it, and the causes that it dropped.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::builder;
use crate::diagnosis::{Confidence, Finding};
use crate::incident::{
    Evidence, EvidenceId, EvidenceKind, EvidenceSlot, Hypothesis, ManualFix, Plan, SecondOpinion,
};
use crate::report::History;
use crate::text::SafeText;

const EXHIBIT_TEXT_BYTES: usize = 3000;

#[derive(Debug, Default, Serialize)]
pub struct Cause {
    pub plan: u32,
    pub planner: SafeText,
    /// The model that wrote the summary, the hypothesis and the second opinion.
    pub drafted_by: Option<SafeText>,
    pub summary: SafeText,
    pub hypothesis: Option<Hypothesis>,
    pub second_opinion: Option<SecondOpinion>,
    /// This plan's fix that was verified and held.
    pub fixed_by_action: Option<u32>,
    pub precedents: Vec<SafeText>,
    /// What the checks had found when the plan was made.
    pub findings: Vec<Finding>,
    pub by_hand: Vec<ManualFix>,
    /// The person whose words the summary and the hypothesis are, in place of the plan's.
    pub corrected_by: Option<SafeText>,
}

#[derive(Debug, Serialize)]
pub struct DroppedCause {
    pub plan: u32,
    pub drafted_by: Option<SafeText>,
    pub cause: SafeText,
    pub why: &'static str,
}

/// One source's answer, as the plan that named the cause saw it.
#[derive(Debug, Serialize)]
pub struct Exhibit {
    pub id: EvidenceId,
    pub kind: EvidenceKind,
    pub source: SafeText,
    pub subject: SafeText,
    pub at: Timestamp,
    pub query: SafeText,
    pub headline: SafeText,
    pub problem: Option<SafeText>,
    pub text: SafeText,
    /// Its shape follows the compactors, so it is no part of the JSON format.
    #[serde(skip)]
    pub evidence: Option<Evidence>,
}

impl Cause {
    pub(super) fn of(history: &History) -> Option<Self> {
        if let Some(stated) = &history.incident.corrections.cause {
            let (cause, service) = (stated.text.clone(), stated.service.clone());
            return Some(Self {
                plan: history.decisive_plan().map_or(0, |plan| plan.version),
                planner: stated.by.clone(),
                summary: cause.clone(),
                hypothesis: Some(Hypothesis {
                    cause,
                    service,
                    confidence: Confidence::High,
                    ..Hypothesis::default()
                }),
                fixed_by_action: history.working_fix().map(|fix| fix.number),
                corrected_by: Some(stated.by.clone()),
                ..Self::default()
            });
        }
        let plan = history.decisive_plan()?;
        let fix = history.working_plan().and(history.working_fix());
        Some(Self {
            plan: plan.version,
            planner: plan.planner.to_string().into(),
            drafted_by: builder(plan),
            summary: plan.content.summary.clone(),
            hypothesis: plan.content.hypotheses.first().cloned(),
            second_opinion: plan.content.second_opinion.clone(),
            fixed_by_action: fix.map(|fix| fix.number),
            precedents: plan.content.precedents.clone(),
            findings: history.findings().to_vec(),
            by_hand: plan.content.by_hand.clone(),
            corrected_by: None,
        })
    }
}

pub(super) fn dropped(history: &History) -> Vec<DroppedCause> {
    let Some(decisive) = history.decisive_plan() else { return Vec::new() };
    let stated = history.incident.corrections.cause.as_ref();
    let kept = stated.map(|stated| &stated.text).or(decisive
        .content
        .hypotheses
        .first()
        .map(|one| &one.cause));
    let mut seen = BTreeSet::from_iter(kept);
    let mut dropped = Vec::new();
    for plan @ Plan { version, content, .. } in &history.incident.plans {
        for (index, Hypothesis { cause, service, .. }) in content.hypotheses.iter().enumerate() {
            let why = match (index, stated) {
                (0, Some(_)) => "A person recorded another cause",
                (0, None) => "Another plan took its place",
                _ => "Ranked lower",
            };
            // An idea about the service at fault may be the true cause in other words. Only the plan
            // that ranked it below the true cause has told the two apart.
            let is_rival = stated.is_none() && plan.version == decisive.version;
            let may_be_true = history
                .service_at_fault()
                .map_or(stated.is_some(), |known| service.as_ref() == Some(known));
            if (is_rival || !may_be_true) && seen.insert(cause) {
                let (drafted_by, cause) = (builder(plan), cause.clone());
                dropped.push(DroppedCause { plan: *version, drafted_by, cause, why });
            }
        }
    }
    dropped
}

pub(super) fn exhibits(history: &History) -> Vec<Exhibit> {
    let exhibit = |slot: &EvidenceSlot| {
        let evidence = slot.seq.and_then(|seq| history.evidence(seq));
        let text = evidence.map(|evidence| evidence.for_model(EXHIBIT_TEXT_BYTES));
        Exhibit {
            id: slot.id,
            kind: slot.kind,
            source: slot.source.clone(),
            subject: slot.subject.clone(),
            at: slot.at,
            query: slot.content.query.clone(),
            headline: slot.content.headline.clone(),
            problem: slot.content.problem.clone(),
            text: text.unwrap_or_default().into(),
            evidence: evidence.cloned(),
        }
    };
    history.decisive_slots().map(exhibit).collect()
}
