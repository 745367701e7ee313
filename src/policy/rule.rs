//! An `[[allow]]` rule as the config states it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::constraint::Constraint;
use super::remedy::Serves;
use crate::incident::{AlertLabels, Arguments, Call, Notice, Risk};
use crate::sql::SqlLimit;
use crate::text::template::{self, Missing};
use crate::text::{Pattern, Period, SafeText, digest};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Shown in the review. The default is the tool's name.
    pub name: Option<SafeText>,
    /// The tool that it allows, as `server.tool`.
    pub tool: SafeText,
    /// How much care an approval takes. For `high`, the target's name must be typed.
    pub risk: Risk,
    /// The limits of each argument. One that is not named here is refused.
    #[serde(default)]
    pub args: BTreeMap<String, Constraint>,
    /// Constrained arguments that a call may leave out, and so get the server's default.
    #[serde(default)]
    pub optional: Vec<String>,
    /// Limits one argument to forms of SQL statement. That argument needs no entry in `args`.
    pub sql: Option<SqlLimit>,
    /// What a call changes, such as `{namespace}/{name}`. One call at a time runs on a target.
    pub target: Option<String>,
    /// The remedies of runbooks that this tool carries out, each with the arguments to call it with.
    // It allows nothing, so it is left out of the digest that an approval names.
    #[serde(default, skip_serializing)]
    pub serves: Serves,
    /// The status updates and messages to a pager that this tool sends, each with its arguments.
    #[serde(default, skip_serializing)]
    pub sends: BTreeMap<Notice, Arguments>,
    /// The incidents that the rule covers.
    #[serde(default)]
    pub when: Condition,
    /// The incidents that it never covers.
    #[serde(default)]
    pub unless: Condition,
    /// Whether the call is meant to end the incident, and is judged by that.
    #[serde(default = "yes")]
    pub verify: bool,
    /// How long a call may take before its outcome counts as unknown.
    #[serde(default = "one_minute")]
    pub timeout: Period,
    /// How long the target rests after a call.
    #[serde(default)]
    pub cooldown: Period,
    /// Matches the result of a tool that reports failure as ordinary text.
    pub fails_when: Option<Pattern>,
    /// A read whose result must be the same at the start as in the review.
    pub precondition: Option<Precondition>,
    /// How to put things back.
    pub undo: Option<Undo>,
    /// How many different people must approve.
    #[serde(default = "one")]
    pub approvals: u32,
    /// Who may approve. Empty means any approver.
    #[serde(default)]
    pub approvers: Vec<SafeText>,
    /// Runs without a person under `serve`.
    #[serde(default)]
    pub unattended: bool,
    /// How many calls may run without a person in any hour.
    #[serde(default = "six")]
    pub unattended_per_hour: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    /// Labels of an alert, each with the value that it must have.
    pub labels: AlertLabels,
    /// A pattern for a line of the incident's logs.
    pub log: Option<Pattern>,
}

/// A call whose arguments may hold `{name}` placeholders.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallTemplate {
    /// As `server.tool`.
    pub tool: SafeText,
    /// Its arguments, in which `{name}` stands for one of the action's.
    #[serde(default)]
    pub args: Arguments,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Precondition {
    /// The call that reads the state of the target.
    pub read: CallTemplate,
    /// The members of a JSON result that count. Empty means the whole result.
    #[serde(default)]
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// Captures the state just before the action. `restore` sees its result as `{before}`, parsed
    /// if it is JSON, and exactly as it came as `{before_text}`.
    pub read: Option<CallTemplate>,
    /// The call that reverses the action.
    pub restore: CallTemplate,
}

fn yes() -> bool {
    true
}

fn one() -> u32 {
    1
}

fn six() -> usize {
    6
}

fn one_minute() -> Period {
    Period::minutes(1)
}

impl Rule {
    pub fn name(&self) -> &SafeText {
        self.name.as_ref().unwrap_or(&self.tool)
    }

    pub fn digest(&self) -> String {
        digest([serde_json::to_string(self).unwrap_or_default()])
    }

    /// The reads that the rule itself names.
    pub fn reads(&self) -> impl Iterator<Item = &CallTemplate> {
        let before = self.undo.as_ref().and_then(|undo| undo.read.as_ref());
        self.precondition.iter().map(|precondition| &precondition.read).chain(before)
    }

    /// Finds what cannot have been meant, and says how to fix it.
    pub fn validate(&self) -> Result<(), String> {
        let tool = &self.tool;
        let served = self.serves.values().flat_map(|calls| calls.iter());
        let served =
            served.chain(self.sends.values()).flat_map(Arguments::keys).map(String::as_str);
        let mut named = template::names(self.target.as_deref().unwrap_or_default())
            .map(|path| if self.args.contains_key(path) { path } else { first_part(path) })
            .chain(self.optional.iter().map(String::as_str))
            .chain(served.filter(|name| self.sql.as_ref().is_none_or(|sql| sql.argument != *name)));
        if !tool
            .split_once('.')
            .is_some_and(|(server, name)| !server.is_empty() && !name.is_empty())
        {
            Err(format!("tool = \"{tool}\" must be written <name under [mcp]>.<tool>"))
        } else if let Some(name) = named.find(|name| !self.args.contains_key(*name)) {
            Err(format!("the rule for {tool} uses the argument {name}; list it as args.{name}"))
        } else if self.sql.as_ref().is_some_and(SqlLimit::allows_nothing) {
            Err(format!("the rule for {tool} must list sql.forms and sql.tables"))
        } else if self.approvals == 0 || self.timeout == Period::default() {
            Err(format!("the rule for {tool} needs approvals and timeout above zero"))
        } else if !self.approvers.is_empty() && self.approvers.len() < self.approvals as usize {
            Err(format!("the rule for {tool} needs more approvals than it names approvers"))
        } else if self.unattended && self.risk != Risk::Low {
            Err(format!("{tool} has {} risk; only a low-risk rule can run unattended", self.risk))
        } else if self.unattended && self.when.is_empty() {
            Err(format!("to run {tool} unattended, limit the rule with when.labels or when.log"))
        } else if self.unattended && (self.approvals > 1 || !self.approvers.is_empty()) {
            Err(format!("the rule for {tool} cannot both run unattended and ask for approvers"))
        } else {
            Ok(())
        }
    }
}

fn first_part(path: &str) -> &str {
    path.split_once('.').map_or(path, |(first, _)| first)
}

impl Condition {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.log.is_none()
    }

    pub fn matches_labels(&self, labels: &AlertLabels) -> bool {
        self.labels.iter().all(|(name, value)| labels.get(name) == Some(value))
    }
}

impl CallTemplate {
    pub fn fill(&self, values: &Value) -> Result<Call, Missing> {
        Ok(Call { tool: self.tool.clone(), args: template::fill(&self.args, values)? })
    }
}
