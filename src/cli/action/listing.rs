//! Actions as they are printed. Nothing of a call is clipped, since this is what gets approved.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::{Global, output};
use crate::incident::{
    Action, ActionState, Approval, Arguments, Execution, Incident, IncidentId, Origin, Rationale,
    Review, Risk, Verification,
};
use crate::text::SafeText;
use crate::text::human::age;

#[derive(Serialize)]
pub struct ListedAction<'a> {
    incident: IncidentId,
    number: u32,
    revision: u32,
    tool: &'a SafeText,
    args: &'a Arguments,
    state: ActionState,
    /// Empty until the action has been pending.
    digest: &'a str,
    risk: Option<Risk>,
    target: Option<&'a SafeText>,
    /// Why it is blocked, rejected or voided, or why its approval lapsed.
    reason: Option<&'a SafeText>,
    rejected_by: Option<&'a SafeText>,
    origin: &'a Origin,
    rationale: &'a Rationale,
    depends_on: &'a [u32],
    expires_at: Option<Timestamp>,
    review: Option<&'a Review>,
    approvals_needed: Option<u32>,
    approvals: &'a [Approval],
    execution: Option<&'a Execution>,
    verification: Option<&'a Verification>,
    #[serde(skip)]
    global: &'a Global,
}

pub fn print(global: &Global, incident: &Incident) -> anyhow::Result<()> {
    let listed: Vec<_> = incident
        .actions
        .iter()
        .map(|action| ListedAction::new(global, incident.id, action))
        .collect();
    if global.json {
        return output::print_json(&listed);
    }
    if let Some(plan) = incident.plan() {
        let summary = plan.content.summary.one_line(usize::MAX);
        output::print(format_args!("Plan v{} by {}: {summary}\n", plan.version, plan.planner))?;
    }
    if listed.is_empty() {
        output::note(format_args!(
            "{} has no actions; `guardian action propose` adds one",
            incident.id
        ));
    }
    listed.iter().try_for_each(|action| output::print(format_args!("\n{action}")))
}

impl<'a> ListedAction<'a> {
    pub fn new(global: &'a Global, incident: IncidentId, action: &'a Action) -> Self {
        let (allowance, terms) = (action.allowance.as_ref(), action.terms.as_ref());
        Self {
            incident,
            number: action.number,
            revision: action.revision,
            tool: &action.call.tool,
            args: &action.call.args,
            state: action.state,
            digest: terms.map_or("", |terms| &terms.digest),
            risk: allowance.map(|allowance| allowance.risk),
            target: allowance.map(|allowance| &allowance.target),
            reason: action.state_reason.as_ref(),
            rejected_by: action.rejected_by.as_ref(),
            origin: &action.origin,
            rationale: &action.rationale,
            depends_on: &action.depends_on,
            expires_at: terms
                .filter(|_| action.state == ActionState::Pending)
                .map(|t| t.expires_at),
            review: terms.map(|terms| &terms.content),
            approvals_needed: allowance.map(|allowance| allowance.approvals),
            approvals: &action.approvals,
            execution: action.execution.as_ref(),
            verification: action.verification.as_ref(),
            global,
        }
    }

    pub fn print(&self) -> anyhow::Result<()> {
        if self.global.json { output::print_json(self) } else { output::print(self) }
    }

    fn details(&self) -> Vec<(&'static str, String)> {
        let shown = |text: Option<&SafeText>| text.map(ToString::to_string).unwrap_or_default();
        let approvers: Vec<_> =
            self.approvals.iter().map(|approval| approval.by.as_str()).collect();
        let mut details = vec![
            ("args", serde_json::to_string(self.args).unwrap_or_default()),
            ("target", shown(self.target)),
            ("purpose", self.rationale.reason.to_string()),
            ("reason", shown(self.reason)),
            ("rejected by", shown(self.rejected_by)),
            ("approved by", approvers.join(" and ")),
            ("result", shown(self.execution.map(|execution| &execution.result))),
            ("target now", shown(self.execution.and_then(|e| e.target_state.as_ref()))),
        ];
        details.extend(
            self.verification.map(|v| ("verified", format!("{}: {}", v.verdict, v.detail))),
        );
        if let (Some(review), Some(expires_at)) = (self.review, self.expires_at) {
            details
                .extend(review.precondition.as_ref().map(|state| ("only if", state.to_string())));
            details.push(("dry run", shown(review.diff.as_ref())));
            details.extend(review.warnings.iter().map(|warning| ("warning", warning.to_string())));
            details.push(("expires in", age(expires_at.duration_since(Timestamp::now()))));
            let Self { incident, number, digest, .. } = self;
            // The target is left for the person to type: that is the confirmation.
            let target = if self.risk == Some(Risk::High) { " --target TARGET" } else { "" };
            let approve = format!("action approve {incident} {number} --digest {digest}");
            details.push(("approve", self.global.command_line(&approve) + target));
        }
        details
    }
}

impl fmt::Display for ListedAction<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let risk = self.risk.map(|risk| format!("  {risk} risk")).unwrap_or_default();
        writeln!(formatter, "#{}  {}  {}{risk}", self.number, self.state, self.tool.one_line(200))?;
        for (name, text) in self.details() {
            // Further lines are indented, so that outside text cannot pose as another detail.
            for (index, line) in text.lines().enumerate() {
                writeln!(formatter, "    {:<12} {line}", if index == 0 { name } else { "" })?;
            }
        }
        Ok(())
    }
}
