//! One call on an MCP tool, from proposal to verdict.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::IncidentId;
use crate::text::{Period, SafeText, digest};

pub use guardian_facades::Arguments;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// `<name under [mcp]>.<tool>`
    pub tool: SafeText,
    /// Raw, since what is shown must be what runs. Make it `SafeText` to show it.
    #[serde(default, rename = "content")]
    pub args: Arguments,
}

/// A tool as its server describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    /// `<name under [mcp]>.<tool>`
    pub name: SafeText,
    pub description: SafeText,
    pub input_schema: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rationale {
    pub reason: SafeText,
    pub expected_outcome: SafeText,
    pub how_to_verify: SafeText,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Origin {
    Plan { version: u32, step: u32 },
    Person { name: SafeText },
    Undo { name: SafeText, of: u32 },
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    Medium,
    High,
}

/// What the rule that allows a call says about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub rule: SafeText,
    pub risk: Risk,
    /// What is locked, and typed to confirm at high risk.
    pub target: SafeText,
    pub approvals: u32,
    /// Empty when any approver will do.
    pub approvers: Vec<SafeText>,
    pub cooldown: Period,
    pub timeout: Period,
    /// False for follow-ups such as a ticket, which are not meant to end the incident.
    pub is_fix: bool,
    /// The rule and everything in it.
    pub rule_digest: String,
}

/// What a person is asked to approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Names the action, revision, tool definition, arguments and precondition.
    pub digest: String,
    pub tool_digest: String,
    pub expires_at: Timestamp,
    #[serde(default)]
    pub content: Review,
}

/// What was read from the target before the call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The state that must still hold at the start, such as `{"generation": 7}`.
    pub precondition: Option<Value>,
    /// A dry run, as a unified diff.
    pub diff: Option<SafeText>,
    pub warnings: Vec<SafeText>,
    /// The call that would put things back.
    pub undo: Option<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionState {
    Queued,
    Pending,
    Approved,
    Running,
    Succeeded,
    Failed,
    Unknown,
    Blocked,
    Rejected,
    Expired,
    Superseded,
    Voided,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Approval {
    pub by: SafeText,
    pub at: Timestamp,
    pub expires_at: Timestamp,
    pub unattended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The call may or may not have taken effect.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Execution {
    pub attempt: String,
    pub started_at: Timestamp,
    pub deadline: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// What the tool answered, or why nothing is known.
    pub result: SafeText,
    /// After an unknown outcome: what the target looks like now, to help a person settle it.
    pub target_state: Option<SafeText>,
    pub settled_by: Option<SafeText>,
    pub undo: Option<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Recovered,
    NotRecovered,
    Inconclusive,
    Regressed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verification {
    pub verdict: Verdict,
    pub at: Timestamp,
    pub detail: SafeText,
    /// Until when a relapse counts against this action.
    pub watch_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub number: u32,
    pub revision: u32,
    pub origin: Origin,
    pub proposed_at: Timestamp,
    pub call: Call,
    /// The arguments before the first edit, and who edited last.
    pub edited: Option<(Arguments, SafeText)>,
    pub rationale: Rationale,
    /// Numbers of the actions that must succeed first.
    pub depends_on: Vec<u32>,
    pub state: ActionState,
    /// Why it is blocked, rejected or voided, or why its approval lapsed.
    pub state_reason: Option<SafeText>,
    pub rejected_by: Option<SafeText>,
    /// `None` when blocked.
    pub allowance: Option<Allowance>,
    /// Set once it has been pending.
    pub terms: Option<Terms>,
    pub approvals: Vec<Approval>,
    /// An approval of it lapsed, so only a person may approve it again.
    pub lapsed: bool,
    /// An undo of it has succeeded.
    pub undone: bool,
    /// It was meant for another fault, which was moved to that incident.
    pub moved_to: Option<IncidentId>,
    pub execution: Option<Execution>,
    pub verification: Option<Verification>,
}

impl Action {
    pub fn plan_version(&self) -> Option<u32> {
        match self.origin {
            Origin::Plan { version, .. } => Some(version),
            Origin::Person { .. } | Origin::Undo { .. } => None,
        }
    }

    pub fn is_fix(&self) -> bool {
        self.allowance.as_ref().is_some_and(|allowance| allowance.is_fix)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.verification.as_ref().map(|verification| verification.verdict)
    }

    /// It has succeeded, and whether it helped is still open.
    pub fn is_verifying(&self) -> bool {
        self.state == ActionState::Succeeded
            && self.is_fix()
            && self.verification.is_none()
            && self.moved_to.is_none()
    }

    /// It helped, and a relapse would still count against it. Once it is undone, none does.
    pub fn is_watched(&self, now: Timestamp) -> bool {
        let until = self.verification.as_ref().and_then(|verification| verification.watch_until);
        !self.undone && until.is_some_and(|until| now < until)
    }

    /// When the target's cooldown after this call ends.
    pub fn rests_until(&self) -> Option<Timestamp> {
        let cooldown = self.allowance.as_ref()?.cooldown;
        (self.state == ActionState::Succeeded).then_some(self.finished_at()? + cooldown)
    }

    /// When a rule approved it with no person.
    pub fn unattended_at(&self) -> Option<Timestamp> {
        self.approvals.iter().find(|approval| approval.unattended).map(|approval| approval.at)
    }

    /// The call that puts things back, or why there is none.
    pub fn undo_call(&self) -> Result<Call, String> {
        let Self { number, state, .. } = self;
        match self.execution.as_ref().and_then(|execution| execution.undo.clone()) {
            _ if *state != ActionState::Succeeded => {
                Err(format!("#{number} is {state}; only an action that succeeded can be undone"))
            }
            Some(undo) => Ok(undo),
            None => Err(format!("#{number} has no undo; its rule can name one with `undo`")),
        }
    }

    pub fn finished_at(&self) -> Option<Timestamp> {
        self.execution.as_ref()?.finished_at
    }
}

impl ActionState {
    /// It may yet run.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Queued | Self::Pending | Self::Approved)
    }

    /// It keeps every other action off its target.
    pub fn holds_lock(self) -> bool {
        matches!(self, Self::Running | Self::Unknown)
    }

    pub fn is_editable(self) -> bool {
        self.is_waiting()
            || matches!(self, Self::Blocked | Self::Expired | Self::Superseded | Self::Voided)
    }
}

impl ToolDefinition {
    pub fn digest(&self) -> String {
        digest([self.name.as_str(), &self.description, &self.input_schema.to_string()])
    }
}

/// Writes a variant as its JSON name, with spaces between the words.
macro_rules! display_as_serialised {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                let name = serde_json::to_value(self).map_err(|_| fmt::Error)?;
                formatter.pad(&name.as_str().ok_or(fmt::Error)?.replace('_', " "))
            }
        }
    )*};
}

display_as_serialised!(
    Risk,
    ActionState,
    Outcome,
    Verdict,
    super::IncidentStatus,
    super::Role,
    super::Phase
);
