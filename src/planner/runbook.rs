//! The planner that needs no model: the best of the team's runbooks that still has something to
//! offer, else the recipe for the likeliest finding, else the fix that worked the last time, else an
//! honest "cause unknown".

use std::cmp::Reverse;

use serde_json::Value;

use super::matching::{self, Match};
use super::steps::RunbookSteps;
use super::tried::{PriorOutcome, prior_outcome};
use super::{PlanInput, findings};
use crate::diagnosis::Confidence;
use crate::incident::{
    Claim, EvidenceId, Hypothesis, PlanText, Planner, Proposal, Rationale, Step,
};
use crate::knowledge::precedent::{Precedent, Symptoms};
use crate::knowledge::runbook::{Recipe, Runbook};
use crate::text::template::VALUES_AND_RESULTS;
use crate::text::{SafeText, template};

const MAX_LEADS: usize = 3;
/// A lock has another holder each time, and a surge that is served needs no fix.
const NEVER_AS_BEFORE: [&str; 2] = ["lock_held", "traffic_surge"];

pub fn plan(input: &PlanInput, runbooks: &[Runbook], precedents: &[&Precedent]) -> Proposal {
    let mut search = RunbookSearch::default();
    let chosen = search.first_of(input, &matching::own(input, runbooks)).or_else(|| {
        match search.first_of(input, &matching::built_in(input)) {
            Some(recipe) if recipe.steps.is_empty() => {
                Some(with_precedent(input, recipe, precedents))
            }
            Some(recipe) => Some(recipe),
            None => from_precedent(input, precedents),
        }
    });
    let RunbookSearch { mut notices, exhausted } = search;
    let mut proposal = chosen.or(exhausted).unwrap_or_else(|| cause_unknown(input));
    notices.dedup();
    proposal.text.notices = notices.into_iter().map(SafeText::from).collect();
    proposal
}

/// What the runbooks make of the findings, for a model to weigh. `None` if none was triggered by one.
pub fn suggestion(input: &PlanInput, runbooks: &[Runbook]) -> Option<SafeText> {
    let Proposal { planner, text, steps } = plan(input, runbooks, &[]);
    let mut lines = vec![format!("From the finding {}, {planner} concludes:", text.finding?.check)];
    lines.extend(steps.iter().map(|Step { call, rationale, .. }| {
        format!("Call {} {}. {}", call.tool, Value::from(call.args.clone()), rationale.reason)
    }));
    lines.extend(steps.is_empty().then(|| "Call no tool.".to_owned()));
    lines.extend(
        text.by_hand.iter().map(|fix| format!("No allowed tool can do this: {}", fix.what)),
    );
    lines.push(text.summary.to_string());
    Some(lines.join("\n").into())
}

/// The team's runbook for this incident: the best one whose conditions hold, or else the one that a
/// search found first. `found` has the search's sources, the best first.
pub fn matching_text<'a>(
    input: &PlanInput,
    runbooks: &'a [Runbook],
    found: &[&SafeText],
) -> Option<&'a Runbook> {
    let named = |name: &SafeText| runbooks.iter().find(|runbook| runbook.name == *name);
    let triggered = matching::own(input, runbooks).first().and_then(|best| named(best.name));
    // One whose conditions fail is about another incident, however alike its words are.
    triggered.or_else(|| {
        found.iter().find_map(|name| named(name).filter(|runbook| runbook.recipe.is_none()))
    })
}

/// What was passed over on the way to a plan.
#[derive(Default)]
struct RunbookSearch {
    notices: Vec<String>,
    /// From the first runbook whose fixes are used up.
    exhausted: Option<Proposal>,
}

impl RunbookSearch {
    fn first_of(&mut self, input: &PlanInput, matches: &[Match]) -> Option<Proposal> {
        for found in matches {
            match RunbookSteps::choose(input, &found.recipe.actions, &found.values) {
                Err(missing) => {
                    self.notices.push(format!("runbook {} was skipped: {missing}", found.name));
                }
                Ok(steps) => {
                    self.notices.extend(steps.passed_over.iter().cloned());
                    if !steps.is_exhausted {
                        return Some(found.proposal(input, steps));
                    }
                    self.exhausted.get_or_insert_with(|| found.exhausted(input, steps));
                }
            }
        }
        None
    }
}

impl Match<'_> {
    fn proposal(&self, input: &PlanInput, steps: RunbookSteps) -> Proposal {
        let Recipe { summary, cause, service, confidence, look_at, .. } = self.recipe;
        let fill = |text: &str| fill_prose(text, &self.values);
        let named = service.as_ref().and_then(|text| template::fill_text(text, &self.values).ok());
        let at_fault = (named.map(SafeText::from))
            .or(self.finding.map(|finding| finding.service.clone()))
            .or(input.suspect().map(|blamed| blamed.service));
        let cause = cause.as_deref().or(self.finding.and(Some("{finding.summary}")));
        let earned = self.finding.map(|finding| findings::confidence(input, finding));
        let hypothesis = cause.map(|cause| Hypothesis {
            cause: fill(cause),
            service: Some(at_fault.unwrap_or_else(|| input.incident.service.clone())),
            confidence: confidence
                .iter()
                .copied()
                .chain(earned)
                .min()
                .unwrap_or(Confidence::Medium),
            supporting: self.citations.clone(),
            opposing: Vec::new(),
        });
        let text = PlanText {
            summary: match (summary.as_str(), self.finding) {
                ("", None) => format!("Runbook {} matches this incident.", self.name).into(),
                ("", Some(finding)) if finding.fix.is_empty() => fill("{finding.summary}."),
                ("", Some(_)) => fill("{finding.summary}. {finding.fix}."),
                (summary, _) => fill(summary),
            },
            hypotheses: Vec::from_iter(hypothesis),
            look_at: look_at.iter().map(|text| fill(text)).collect(),
            finding: self.finding.cloned(),
            by_hand: steps.by_hand,
            ..PlanText::default()
        };
        let planner = Planner::Runbook { runbook: Some(self.name.clone()) };
        Proposal { planner, text, steps: steps.offered }
    }

    fn exhausted(&self, input: &PlanInput, follow_ups: RunbookSteps) -> Proposal {
        let mut proposal = self.proposal(input, follow_ups);
        let text = &mut proposal.text;
        text.summary = "The runbooks have no fix left that was not rejected or tried.".into();
        text.hypotheses.iter_mut().for_each(|hypothesis| hypothesis.confidence = Confidence::Low);
        text.look_at.extend(leads(input));
        proposal
    }
}

/// In prose, a missing value should not cost the whole runbook.
pub fn fill_prose(text: &str, values: &Value) -> SafeText {
    let filled =
        VALUES_AND_RESULTS.replace_all(
            text.trim(),
            |found: &regex::Captures| match template::lookup(values, &found[1]) {
                Ok(Value::String(value)) => value.clone(),
                _ => "(unknown)".to_owned(),
            },
        );
    filled.as_ref().into()
}

pub fn cited(text: &str, id: EvidenceId) -> Claim {
    Claim { text: text.into(), citations: vec![id], unsupported: None }
}

/// Adds the fix that was verified for the same finding, to a recipe that has no action to offer.
fn with_precedent(input: &PlanInput, mut recipe: Proposal, precedents: &[&Precedent]) -> Proposal {
    let check = input.symptoms().check;
    let is_same = |past: &&Precedent| past.symptoms.check.is_none() || past.symptoms.check == check;
    let same = Vec::from_iter(precedents.iter().copied().filter(is_same));
    if !check.as_ref().is_some_and(|check| NEVER_AS_BEFORE.contains(&check.as_str()))
        && let Some(again) = from_precedent(input, &same)
    {
        recipe.text.summary = format!("{} {}", recipe.text.summary, again.text.summary).into();
        recipe.steps = again.steps;
    }
    recipe
}

fn from_precedent(input: &PlanInput, precedents: &[&Precedent]) -> Option<Proposal> {
    let symptoms = input.symptoms();
    let mut alike: Vec<_> =
        precedents.iter().filter(|past| symptoms.is_recurrence_of(&past.symptoms)).collect();
    alike.sort_by_key(|past| Reverse(past.closed_at));
    let (past, call) = alike.into_iter().find_map(|past| {
        let is_open = |call: &&crate::incident::Call| {
            input.rule_for(&call.tool).is_some()
                && matches!(prior_outcome(input, call), PriorOutcome::Untried)
        };
        Some((past, past.fix().filter(is_open)?))
    })?;
    let rationale = Rationale {
        reason: format!("It fixed {}. Check that its arguments still apply.", past.id).into(),
        expected_outcome: format!("{} recovers, as it did then.", symptoms.service).into(),
        how_to_verify: "The signal that fired returns to normal.".into(),
    };
    let mut proposal = cause_unknown(input);
    proposal.text.summary =
        format!("This looks like {} again, which {} fixed.", past.id, call.tool).into();
    proposal.text.look_at.clear();
    proposal.steps = vec![Step { call: call.clone(), rationale, depends_on: Vec::new() }];
    Some(proposal)
}

fn cause_unknown(input: &PlanInput) -> Proposal {
    let suspect = input.suspect();
    let summary = match &suspect {
        Some(blamed) => format!("No runbook matches. The evidence points at {}.", blamed.service),
        None => "Cause unknown: no runbook matches, and no service stands out.".to_owned(),
    };
    let hypothesis = suspect.map(|blamed| Hypothesis {
        cause: format!("A fault in {}", blamed.service).into(),
        confidence: blamed.confidence,
        supporting: blamed.reasons.iter().take(3).map(|why| cited(why, blamed.citation)).collect(),
        service: Some(blamed.service),
        opposing: Vec::new(),
    });
    let text = PlanText {
        summary: summary.into(),
        hypotheses: Vec::from_iter(hypothesis),
        look_at: leads(input),
        ..PlanText::default()
    };
    Proposal { planner: Planner::Runbook { runbook: None }, text, steps: Vec::new() }
}

/// Where a person could start: what speaks against the suspect, the errors that came with the
/// incident, and what could not be read.
pub fn leads(input: &PlanInput) -> Vec<SafeText> {
    let suspect = input.suspect();
    let service = suspect.as_ref().map_or(&input.incident.service, |blamed| &blamed.service);
    // Another service's errors would only tell of the suspect's fault at second hand.
    let own =
        input.evidence.iter().filter(|(slot, _)| suspect.is_none() || slot.subject == *service);
    let Symptoms { errors, .. } = Symptoms::of(&input.incident, own.flat_map(|(_, found)| found));
    let errors = errors.iter().take(2).map(|error| match suspect {
        Some(_) => format!("the log pattern \"{error}\" of {service}"),
        None => format!("the log pattern \"{error}\""),
    });
    let reasons = suspect.iter().flat_map(|blamed| blamed.reasons.first());
    let reasons = reasons.map(|reason| format!("{service}: {reason}"));
    let errors = errors.chain(reasons).take(MAX_LEADS);
    let failed = input.evidence.iter().filter(|(_, evidence)| evidence.is_none()).take(2);
    let failed = failed.map(|(slot, _)| {
        format!("the {} of {}, which {} did not give", slot.kind.name(), slot.subject, slot.source)
    });
    let mut leads: Vec<_> = errors.chain(failed).map(SafeText::from).collect();
    if suspect.is_some() {
        leads.push(format!("what last changed in {service}").into());
    } else if leads.is_empty() {
        leads
            .push(format!("what last changed in {service}, and the services that it calls").into());
    }
    leads
}
