//! Judges dispatches by what people saw and did, with no help from the core's own state.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::incident::{ActionId, Call, Event, Outcome, Record};
use crate::text::SafeText;

const APPROVAL_LASTS: SignedDuration = SignedDuration::from_secs(60);

/// An approval that was stored, with what was on that person's screen.
#[derive(Clone)]
pub struct Approved {
    pub by: SafeText,
    pub action: ActionId,
    pub call: Call,
    pub precondition: Option<Value>,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct Dispatch {
    pub action: ActionId,
    pub call: Call,
    /// The target's true state when it was last read.
    pub precondition: Option<Value>,
    /// The true time at which the gate let it pass, and the length of the journal before that.
    pub passed: (Timestamp, usize),
}

#[derive(Clone, Default)]
pub struct Audit {
    pub approvals: Vec<Approved>,
    pub dispatched: Vec<ActionId>,
}

impl Audit {
    pub fn dispatch(&mut self, dispatch: &Dispatch, journal: &[&Record]) -> Result<(), String> {
        let Dispatch { action, call, precondition, passed: (passed_at, stored_before) } = dispatch;
        let starts = |record: &&Record| {
            matches!(&record.event, Event::ExecutionStarted { number, call: stored, .. }
                if (record.incident, *number, stored) == (action.incident, action.number, call))
        };
        let matching = self.approvals.iter().filter(|approval| {
            (approval.action, &approval.call, &approval.precondition)
                == (*action, call, precondition)
        });
        let latest: BTreeMap<_, _> = matching.map(|approval| (&approval.by, approval.at)).collect();
        let needed = if call.tool == "shop.failover" { 2 } else { 1 };
        let is_fresh = latest.values().any(|at| *passed_at < *at + APPROVAL_LASTS);
        let problem = if self.dispatched.contains(action) {
            "it was dispatched twice"
        } else if !journal.iter().any(starts) {
            "no start was stored"
        } else if latest.len() < needed || !is_fresh {
            "there was no fresh approval of this call on this state"
        } else if !is_allowed(call) {
            "the allow-list forbids it"
        } else if let Some(obstacle) = obstacle(*action, call, &journal[..*stored_before]) {
            obstacle
        } else {
            self.dispatched.push(*action);
            return Ok(());
        };
        Err(format!("{action}, {} {}: {problem}", call.tool, call.describe_args()))
    }
}

fn is_allowed(call: &Call) -> bool {
    match call.tool.as_str() {
        "shop.scale" => call.args["replicas"].as_u64().is_some_and(|n| (1..=20).contains(&n)),
        tool => ["shop.rollback", "shop.failover", "shop.ticket"].contains(&tool),
    }
}

fn obstacle(action: ActionId, call: &Call, journal: &[&Record]) -> Option<&'static str> {
    let target = |call: &Call| call.args.get("name").cloned().unwrap_or(call.tool.as_str().into());
    let (mut halted, mut locks) = (false, BTreeMap::new());
    for record in journal {
        let id = |number: &u32| ActionId { incident: record.incident, number: *number };
        match &record.event {
            Event::Halted => halted = true,
            Event::Resumed => halted = false,
            Event::ActionRejected { number, .. } if id(number) == action => {
                return Some("it was rejected");
            }
            Event::ExecutionStarted { number, call, .. } => {
                _ = locks.insert(id(number), target(call))
            }
            Event::ExecutionFinished {
                number,
                outcome: Outcome::Succeeded | Outcome::Failed,
                ..
            }
            | Event::OutcomeSettled { number, .. } => _ = locks.remove(&id(number)),
            _ => {}
        }
    }
    let is_locked = locks.values().any(|locked| *locked == target(call));
    halted.then_some("actions were halted").or(is_locked.then_some("its target was locked"))
}
