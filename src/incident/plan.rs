//! What a planner concludes and proposes. All of it is untrusted until policy has checked it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Call, EvidenceId, Rationale};
use crate::diagnosis::{Confidence, Finding};
use crate::text::SafeText;

/// A planner's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub planner: Planner,
    pub text: PlanText,
    /// Empty for "do nothing" and for "cause unknown".
    pub steps: Vec<Step>,
}

/// A text argument may hold `{{step1}}` or `{{step1.key}}`: an earlier step's result, or a member of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub call: Call,
    pub rationale: Rationale,
    /// Earlier steps, counted from 1, without which this one makes no sense.
    pub depends_on: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    pub at: Timestamp,
    pub planner: Planner,
    /// The last event that the planner knew of.
    pub based_on: u64,
    /// For each citation, the event whose attachment the planner saw.
    pub evidence: BTreeMap<EvidenceId, u64>,
    #[serde(default)]
    pub content: PlanText,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Planner {
    /// `model` is the one that answered, which may differ from the one that was asked for.
    Model { provider: SafeText, model: SafeText },
    /// `runbook` is `None` when none matched.
    Runbook { runbook: Option<SafeText> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanText {
    pub summary: SafeText,
    /// The likeliest first. Empty when the cause is unknown.
    pub hypotheses: Vec<Hypothesis>,
    /// What a person should look at, when the evidence is too thin.
    pub look_at: Vec<SafeText>,
    /// Similar past incidents and runbook sections, a line each.
    pub precedents: Vec<SafeText>,
    /// Every way in which planning fell short, such as a model that failed.
    pub notices: Vec<SafeText>,
    /// `None` when the plan needed none.
    pub second_opinion: Option<SecondOpinion>,
    /// The one that triggered the runbook, or else the likeliest at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_hand: Vec<ManualFix>,
    /// What the matching runbook's own text tells a person to do and not to do, the warnings first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<SafeText>,
}

/// A fix that no allowed tool carries out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ManualFix {
    pub what: SafeText,
    /// Lines for a shell. There are several where it is unknown what runs the service.
    pub commands: Vec<SafeText>,
    /// The rule that would allow it, or the commands that print one. Empty where no tool can do it.
    pub allowed_by: SafeText,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hypothesis {
    pub cause: SafeText,
    pub service: Option<SafeText>,
    pub confidence: Confidence,
    pub supporting: Vec<Claim>,
    pub opposing: Vec<Claim>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub text: SafeText,
    pub citations: Vec<EvidenceId>,
    /// Why the cited evidence does not bear the claim out.
    pub unsupported: Option<SafeText>,
}

/// A second model pass over a plan with a medium- or high-risk action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", content = "reason", rename_all = "snake_case")]
pub enum SecondOpinion {
    Agrees(SafeText),
    Objects(SafeText),
    Unreviewed(SafeText),
}

/// One request to a model. What was sent and answered is the event's attachment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelCall {
    pub provider: SafeText,
    pub model: SafeText,
    /// Such as `plan`, `repair`, `review` or `answer`.
    pub purpose: SafeText,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Where prices are configured.
    pub cost: Option<f64>,
    pub took_ms: u64,
    /// Why the call failed.
    #[serde(default)]
    pub content: Option<SafeText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub sent: SafeText,
    pub answered: SafeText,
}

impl Planner {
    /// A team's runbook is named after its file, so its name has no slash.
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::Runbook { runbook: Some(name) } if name.starts_with("built-in/"))
    }
}

impl std::fmt::Display for Planner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Model { provider, model } => write!(formatter, "{provider} ({model})"),
            Self::Runbook { runbook: Some(name) } => write!(formatter, "runbook {name}"),
            Self::Runbook { runbook: None } => write!(formatter, "the runbook planner"),
        }
    }
}
