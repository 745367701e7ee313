//! Turns a runbook's actions into the steps that are still worth offering.

use serde_json::Value;

use super::remedies::WantedRemedy;
use super::runbook::fill_prose;
use super::tried::{PriorOutcome, prior_outcome, prior_outcome_on_target, was_blocked};
use super::{PlanInput, findings};
use crate::incident::{Call, ManualFix, Rationale, Step};
use crate::knowledge::runbook::Instruction;
use crate::policy::Remedy;
use crate::text::template::{self, Missing, VALUES_AND_RESULTS};

#[derive(Default)]
pub struct RunbookSteps {
    pub offered: Vec<Step>,
    /// The remedies that no allowed tool serves.
    pub by_hand: Vec<ManualFix>,
    /// A line for each call that is not offered again.
    pub passed_over: Vec<String>,
    /// Its fixes are used up, so another runbook should have its turn.
    pub is_exhausted: bool,
    /// What became of each of the runbook's actions so far.
    places: Vec<StepState>,
}

enum StepState {
    /// As this step of the plan.
    Offered(u32),
    /// Under an earlier plan, with this result.
    Ran(Value),
    Dropped,
}

enum Filled {
    Step(Step),
    /// No allowed tool serves its remedy.
    Unserved(WantedRemedy),
    /// It depends on an action that was dropped, or its remedy does not apply.
    Nothing,
}

impl RunbookSteps {
    pub fn choose(
        input: &PlanInput,
        actions: &[Instruction],
        values: &Value,
    ) -> Result<Self, Missing> {
        let mut steps = Self::default();
        for action in actions {
            let place = steps.place(input, action, values)?;
            steps.places.push(place);
        }
        let mut placed = actions.iter().zip(&steps.places);
        let last_fix =
            placed.rfind(|(action, _)| action.tool.as_ref().is_none_or(|tool| input.is_fix(tool)));
        let a_fix_stands = matches!(last_fix, Some((_, StepState::Ran(_))));
        let a_fix_is_left =
            steps.offered.iter().any(|step| input.is_fix(&step.call.tool) && can_run(input, step));
        steps.is_exhausted = !steps.passed_over.is_empty() && !a_fix_stands && !a_fix_is_left;
        Ok(steps)
    }

    fn place(
        &mut self,
        input: &PlanInput,
        action: &Instruction,
        values: &Value,
    ) -> Result<StepState, Missing> {
        let (mut untried, mut by_hand) = (Vec::new(), Vec::new());
        for choice in action.choices() {
            let step = match self.fill(input, choice, values)? {
                Filled::Step(step) => step,
                Filled::Unserved(wanted) if untried.is_empty() => {
                    by_hand.extend(wanted.by_hand(input));
                    continue;
                }
                Filled::Unserved(_) | Filled::Nothing => continue,
            };
            let tool = step.call.tool.clone();
            // A second rollback would return to the release that the first one left.
            let prior_outcome = if choice.remedy == Some(Remedy::RollBack) {
                prior_outcome_on_target
            } else {
                prior_outcome
            };
            match prior_outcome(input, &step.call) {
                PriorOutcome::Untried => untried.push(step),
                PriorOutcome::Spent(how) if input.is_fix(&tool) => {
                    self.passed_over.push(format!("{tool} {how}, so it is not offered again"));
                }
                PriorOutcome::Spent(_) => {}
                PriorOutcome::Stands(ran) => {
                    let result = ran.execution.as_ref().map_or("", |execution| &execution.result);
                    return Ok(StepState::Ran(
                        serde_json::from_str(result).unwrap_or(result.into()),
                    ));
                }
            }
        }
        // One that comes with a command to copy is of more use than a better one without.
        self.by_hand.extend(by_hand.into_iter().min_by_key(|fix| fix.commands.is_empty()));
        // A forbidden call is still shown, as blocked, unless an alternative may run.
        let preferred = untried.iter().position(|step| can_run(input, step)).unwrap_or(0);
        let Some(step) = untried.into_iter().nth(preferred) else { return Ok(StepState::Dropped) };
        self.offered.push(step);
        Ok(StepState::Offered(self.offered.len() as u32))
    }

    fn fill(
        &self,
        input: &PlanInput,
        choice: &Instruction,
        values: &Value,
    ) -> Result<Filled, Missing> {
        let mut depends_on = Vec::new();
        for needed in choice.needs() {
            match self.places[needed - 1] {
                StepState::Offered(step) if !depends_on.contains(&step) => depends_on.push(step),
                StepState::Offered(_) | StepState::Ran(_) => {}
                StepState::Dropped => return Ok(Filled::Nothing),
            }
        }
        let mut values = values.clone();
        for (name, number, member) in choice.results_used() {
            values[name] = match (&self.places[number - 1], member.strip_prefix('.')) {
                (StepState::Offered(step), _) => format!("{{{{step{step}{member}}}}}").into(),
                (StepState::Ran(result), Some(path)) => template::lookup(result, path)?.clone(),
                (StepState::Ran(Value::String(result)), None) => result.as_str().into(),
                (StepState::Ran(result), None) => result.to_string().into(),
                (StepState::Dropped, _) => return Ok(Filled::Nothing),
            };
        }
        let args = template::fill_matching(&choice.args, &VALUES_AND_RESULTS, &values);
        let call = if let Some(tool) = &choice.tool {
            let mut args = args?;
            let offered = input.tools.iter().find(|offered| offered.rule.tool == *tool);
            offered.inspect(|offered| offered.type_numbers(&mut args));
            Call { tool: tool.clone(), args }
        } else {
            let wanted = choice.remedy.zip(args.ok()).and_then(|(remedy, args)| {
                let mut subject = findings::subject_of_remedy(&values);
                subject.extend(args);
                WantedRemedy::new(remedy, findings::complete(subject))
            });
            let Some(wanted) = wanted else { return Ok(Filled::Nothing) };
            let Some(call) = wanted.call(input) else { return Ok(Filled::Unserved(wanted)) };
            call
        };
        let rationale = Rationale {
            reason: fill_prose(&choice.reason, &values),
            expected_outcome: fill_prose(&choice.expected_outcome, &values),
            how_to_verify: fill_prose(&choice.how_to_verify, &values),
        };
        Ok(Filled::Step(Step { call, rationale, depends_on }))
    }
}

fn can_run(input: &PlanInput, step: &Step) -> bool {
    input.rule_for(&step.call.tool).is_some() && !was_blocked(input, &step.call)
}
