//! What has already become of a call in this incident, so that no planner offers it blindly again.

use serde_json::Value;

use super::PlanInput;
use crate::incident::{Action, ActionState, Arguments, Call, Verdict};

pub enum PriorOutcome<'a> {
    Untried,
    /// It ran, or is running, and nothing says that it did not help.
    Stands(&'a Action),
    /// It was rejected, or tried in vain. The text says which.
    Spent(&'static str),
}

pub fn prior_outcome<'a>(input: &'a PlanInput, call: &Call) -> PriorOutcome<'a> {
    // One ticket is enough, however it is worded.
    let any_arguments = !input.is_fix(&call.tool);
    let is_same = |action: &&Action| {
        let before_edit = action.edited.as_ref().map(|(arguments, _)| arguments);
        let mut versions = before_edit.into_iter().chain([&action.call.args]);
        action.call.tool == call.tool
            && (any_arguments || versions.any(|arguments| is_instance(arguments, &call.args)))
    };
    latest(input.incident.actions.iter().filter(is_same))
}

/// The same for any call of this tool on the same target, whatever its other arguments.
pub fn prior_outcome_on_target<'a>(input: &'a PlanInput, call: &Call) -> PriorOutcome<'a> {
    let offered = input.tools.iter().find(|one| one.rule.tool == call.tool && one.takes(call));
    let named = offered.filter(|offered| offered.rule.target.is_some());
    let Some(wanted) = named.and_then(|offered| offered.rule.allowance(call).ok()) else {
        return prior_outcome(input, call);
    };
    latest(input.incident.actions.iter().filter(|action| {
        let target = action.allowance.as_ref().map(|allowance| &allowance.target);
        action.call.tool == call.tool && target == Some(&wanted.target)
    }))
}

fn latest<'a>(actions: impl DoubleEndedIterator<Item = &'a Action>) -> PriorOutcome<'a> {
    let mut outcomes = actions.rev().map(outcome_of);
    outcomes
        .find(|outcome| !matches!(outcome, PriorOutcome::Untried))
        .unwrap_or(PriorOutcome::Untried)
}

/// Whether policy has refused exactly this call in this incident.
pub fn was_blocked(input: &PlanInput, call: &Call) -> bool {
    let mut actions = input.incident.actions.iter();
    actions.any(|action| action.state == ActionState::Blocked && action.call == *call)
}

fn outcome_of(action: &Action) -> PriorOutcome<'_> {
    match (action.state, action.verification.as_ref().map(|verification| verification.verdict)) {
        (ActionState::Rejected, _) => PriorOutcome::Spent("was rejected"),
        (ActionState::Failed, _) => PriorOutcome::Spent("failed"),
        (_, Some(Verdict::NotRecovered)) => PriorOutcome::Spent("did not help"),
        (_, Some(Verdict::Regressed)) => PriorOutcome::Spent("did not hold"),
        (_, Some(Verdict::Inconclusive)) => PriorOutcome::Spent("ran with no proof that it helped"),
        (ActionState::Running | ActionState::Succeeded | ActionState::Unknown, _) => {
            PriorOutcome::Stands(action)
        }
        _ => PriorOutcome::Untried,
    }
}

/// Equal, but for arguments that wait for an earlier step's result.
fn is_instance(ran: &Arguments, offered: &Arguments) -> bool {
    let waits = |value: &Value| value.as_str().is_some_and(|text| text.contains("{{step"));
    ran.keys().eq(offered.keys())
        && ran.values().zip(offered.values()).all(|(ran, offered)| ran == offered || waits(offered))
}
