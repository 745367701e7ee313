//! Folds the events of one action into it.

use jiff::Timestamp;

use super::{Action, ActionState, Approval, Event, Execution, Outcome, Record, Verification};
use crate::text::SafeText;

impl Action {
    pub(super) fn apply(&mut self, Record { at, actor, event, .. }: &Record) {
        match event {
            Event::ActionEdited { call, .. } => {
                let replaced = std::mem::replace(&mut self.call, call.clone());
                let original = self.edited.take().map_or(replaced.args, |(args, _)| args);
                self.edited = Some((original, actor.clone()));
                self.revision += 1;
                self.terms = None;
                self.wait(ActionState::Queued, None);
            }
            Event::ActionOffered { call, allowance, terms, .. } => {
                self.call = call.clone();
                self.allowance = Some(allowance.clone());
                self.terms = Some(terms.clone());
                self.wait(ActionState::Pending, None);
            }
            Event::ActionApproved { expires_at, unattended, .. } => {
                // Two approvals count only if both are fresh when the second is given.
                self.approvals.retain(|earlier| earlier.expires_at > *at && earlier.by != *actor);
                self.approvals.push(Approval {
                    by: actor.clone(),
                    at: *at,
                    expires_at: *expires_at,
                    unattended: *unattended,
                });
                let given = self.approvals.len() as u32;
                if self.allowance.as_ref().is_some_and(|allowance| given >= allowance.approvals) {
                    self.state = ActionState::Approved;
                    self.state_reason = None;
                }
            }
            Event::ApprovalLapsed { content, .. } => {
                self.lapsed = true;
                self.wait(ActionState::Pending, Some(content));
            }
            Event::ActionBlocked { content, .. } => {
                self.allowance = None;
                self.wait(ActionState::Blocked, Some(content));
            }
            Event::ActionRejected { content, .. } => {
                self.rejected_by = Some(actor.clone());
                self.wait(ActionState::Rejected, Some(content));
            }
            Event::ActionExpired { .. } => self.wait(ActionState::Expired, None),
            Event::ActionSuperseded { .. } => self.wait(ActionState::Superseded, None),
            Event::ActionVoided { content, .. } => self.wait(ActionState::Voided, Some(content)),
            Event::ExecutionStarted { attempt, deadline, undo, .. } => {
                self.state = ActionState::Running;
                self.execution = Some(Execution {
                    attempt: attempt.clone(),
                    started_at: *at,
                    deadline: *deadline,
                    finished_at: None,
                    result: SafeText::default(),
                    target_state: None,
                    settled_by: None,
                    undo: undo.clone(),
                });
            }
            Event::ActionVerified { verdict, watch_until, content, .. } => {
                self.verification = Some(Verification {
                    verdict: *verdict,
                    at: *at,
                    detail: content.clone(),
                    watch_until: *watch_until,
                });
            }
            _ => self.apply_to_execution(event, *at, actor),
        }
    }

    fn apply_to_execution(&mut self, event: &Event, at: Timestamp, actor: &SafeText) {
        let Some(execution) = &mut self.execution else { return };
        if let Event::ExecutionFinished { outcome, content, .. } = event {
            execution.finished_at = Some(at);
            execution.result = content.clone();
            self.state = match outcome {
                Outcome::Succeeded => ActionState::Succeeded,
                Outcome::Failed => ActionState::Failed,
                Outcome::Unknown => ActionState::Unknown,
            };
        } else if let Event::TargetRead { content, .. } = event {
            execution.target_state = Some(content.clone());
        } else if let Event::OutcomeSettled { applied, .. } = event {
            execution.finished_at = Some(at);
            execution.settled_by = Some(actor.clone());
            self.state = if *applied { ActionState::Succeeded } else { ActionState::Failed };
        }
    }

    /// Moves to a state that comes before running. No approval survives such a move.
    fn wait(&mut self, state: ActionState, reason: Option<&SafeText>) {
        self.state = state;
        self.state_reason = reason.filter(|reason| !reason.is_empty()).cloned();
        self.approvals.clear();
    }
}
