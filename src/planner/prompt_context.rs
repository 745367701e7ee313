//! What a model is told about an incident, within a number of bytes. Every cut is stated.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{OfferedTool, PlanInput};
use crate::incident::{Action, ActionState, Evidence, EvidenceId, EvidenceKind, EvidenceSlot};
use crate::knowledge::precedent::outcome;
use crate::text::{SafeText, human};

/// A block with less room than this would say nothing.
const MIN_BLOCK: usize = 240;
/// These open the parts of the history that a model wrote.
const LAST_PLAN: &str = "The last plan said:";
const ANSWERED: &str = "The model answered:";
/// What the tags around a block take.
const FRAME_BYTES: usize = 80;

#[expect(clippy::expect_used, reason = "every test of a prompt compiles it")]
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)<(\s*/?\s*(?:incident|evidence|missing|history|tools|plan)\b)")
        .expect("the pattern is valid")
});

#[derive(Default, Serialize)]
pub struct PromptContext {
    pub incident: String,
    pub evidence: Vec<PromptBlock>,
    /// Sources that failed, and evidence for which there was no room.
    pub missing: String,
    pub history: String,
    pub tools: String,
}

#[derive(Serialize)]
pub struct PromptBlock {
    pub id: EvidenceId,
    kind: &'static str,
    about: String,
    pub text: String,
}

/// Outside text that can neither close the tag around it nor open another.
pub fn enclosed(text: &str) -> String {
    TAG.replace_all(text, "&lt;$1").into_owned()
}

impl PromptContext {
    pub fn of(input: &PlanInput, bytes: usize) -> Self {
        let incident = within(describe(input), bytes / 8, "lines about alerts");
        let history = within(history(input), bytes / 5, "older lines");
        let tools = within(tools(&input.tools, bytes / 4), bytes / 4, "tools");
        let used = incident.len() + history.len() + tools.len();
        let mut missing = problems(input);
        let kept_for_missing = (bytes / 8).min(missing.concat().len() + 200);
        let (evidence, left_out) = blocks(input, bytes.saturating_sub(used + kept_for_missing));
        if !left_out.is_empty() {
            let names =
                left_out.iter().map(|slot| format!("{} of {}", slot.kind.name(), slot.subject));
            missing.push(format!("Left out for space: {}", names.collect::<Vec<_>>().join(", ")));
        }
        let missing = within(missing, bytes / 8, "gaps in the evidence");
        Self { incident, evidence, missing, history, tools }
    }

    /// What is known besides the evidence. A model's earlier words prove nothing.
    pub fn facts(&self) -> impl Iterator<Item = &str> {
        let history = self
            .history
            .lines()
            .filter_map(|line| line.split(LAST_PLAN).next()?.split(ANSWERED).next());
        history.chain([self.incident.as_str(), &self.missing])
    }
}

/// The first lines that fit, and a count of the rest.
fn within(lines: Vec<String>, bytes: usize, what: &str) -> String {
    let mut kept = Vec::new();
    let mut budget = bytes;
    for line in lines.iter().map(|line| enclosed(line)) {
        if line.len() > budget && (budget < 100 && !kept.is_empty()) {
            break;
        }
        kept.push(SafeText::from(line.as_str()).cut(budget.max(100)).to_string());
        budget = budget.saturating_sub(line.len() + 1);
    }
    let left = lines.len() - kept.len();
    kept.extend((left > 0).then(|| format!("[{left} more {what} left out]")));
    kept.join("\n")
}

fn describe(input: &PlanInput) -> Vec<String> {
    let incident = &input.incident;
    let time = |at: jiff::Timestamp| at.strftime("%F %TZ").to_string();
    let place = Some(&input.environment).filter(|name| !name.is_empty());
    let mut lines = vec![format!(
        "{} on {}{}: {}. It began at {}; it is now {}. {} of {} firing.",
        incident.id,
        incident.service_id(),
        place.map(|name| format!(" in {name}")).unwrap_or_default(),
        incident.title().one_line(200),
        time(incident.started_at()),
        time(input.now),
        incident.firing,
        human::counted(incident.alerts.len() as u64, "alert"),
    )];
    lines.extend(incident.runbook_url().map(|url| format!("Its runbook: {}", url.one_line(300))));
    let mut alerts: Vec<_> = incident.alerts.values().collect();
    alerts.sort_by_key(|one| (one.resolved_at.is_some(), one.alert.severity, one.alert.started_at));
    // In a storm, one alert of each name on each service says more than the first fifty.
    let mut seen = std::collections::BTreeSet::new();
    alerts.retain(|one| seen.insert((&one.alert.service, &one.alert.content.name)));
    lines.extend(alerts.iter().map(|tracked| {
        let (alert, text) = (&tracked.alert, &tracked.alert.content);
        let state = if tracked.resolved_at.is_some() { "resolved" } else { "firing" };
        let details = (text.labels.iter().chain(&text.annotations))
            .map(|(name, value)| format!("{name}={}", value.one_line(200)))
            .chain(text.condition.iter().map(|condition| format!("condition: {condition}")));
        let details = details.collect::<Vec<_>>().join(", ");
        let line = format!("Alert {} on {}, {state}: {details}", text.name, alert.service);
        SafeText::from(line).one_line(700)
    }));
    lines
}

/// What people said and decided, and what came of it, newest first.
fn history(input: &PlanInput) -> Vec<String> {
    let incident = &input.incident;
    let notes = (incident.notes.iter())
        .map(|note| (note.at, format!("The engineer notes: {}", note.text.one_line(600))));
    let answers = incident.questions.iter().filter_map(|question| {
        let (asked, answer) = (question.asked.text.one_line(200), question.answer.as_ref()?);
        Some((
            question.asked.at,
            format!("The engineer asked \"{asked}\". {ANSWERED} {}", answer.one_line(300)),
        ))
    });
    let actions = (incident.actions.iter()).filter_map(|action| {
        Some((action.finished_at().unwrap_or(action.proposed_at), story(action)?))
    });
    let plan = (incident.plan())
        .map(|plan| (plan.at, format!("{LAST_PLAN} {}", plan.content.summary.one_line(300))));
    let mut lines: Vec<_> = plan.into_iter().chain(notes).chain(answers).chain(actions).collect();
    lines.sort_by_key(|(at, _)| Reverse(*at));
    lines.into_iter().map(|(at, line)| format!("{} {line}", at.strftime("%T"))).collect()
}

fn story(action: &Action) -> Option<String> {
    let show = |arguments| {
        SafeText::from(Value::Object(Clone::clone(arguments)).to_string()).one_line(300)
    };
    let ending = outcome(action).or_else(|| match action.state {
        ActionState::Blocked => {
            Some(format!("was blocked ({})", action.state_reason.as_ref()?.one_line(200)))
        }
        ActionState::Running | ActionState::Approved => Some("is running".into()),
        state => (action.edited.is_some() || action.plan_version().is_none())
            .then(|| format!("is {state}")),
    })?;
    let edit = (action.edited.iter())
        .map(|(before, _)| format!(", which the engineer edited from {},", show(before)));
    let result = action.execution.iter().map(|execution| &execution.result);
    let details = result.chain(action.verification.iter().map(|verification| &verification.detail));
    let details =
        details.filter(|text| !text.is_empty()).map(|text| format!("; {}", text.one_line(200)));
    Some(format!(
        "{} {}{} {ending}{}",
        action.call.tool,
        show(&action.call.args),
        edit.collect::<String>(),
        details.collect::<String>()
    ))
}

/// Descriptions are shortened before any tool is left out.
fn tools(offered: &[OfferedTool], bytes: usize) -> Vec<String> {
    let lines = |columns: usize| -> Vec<String> {
        let line = |tool: &OfferedTool| {
            let arguments = tool.arguments().map(|mut argument| {
                let keywords = argument.schema.as_object_mut().into_iter();
                let about = keywords.filter_map(|keywords| {
                    keywords.remove("title");
                    Some(
                        SafeText::from(keywords.remove("description")?.as_str()?)
                            .one_line(columns / 2),
                    )
                });
                let about = about.collect::<String>();
                let optional = if argument.is_required { "" } else { " (optional)" };
                format!("\n  {}{optional}: {} {about}", argument.name, argument.schema)
            });
            let (rule, about) = (&tool.rule, tool.definition.description.one_line(columns));
            let limit = rule.sql.iter().map(|sql| format!("\n  {}", sql.describe()));
            let arguments: String = arguments.chain(limit).collect();
            format!("{} ({} risk) {about}{arguments}", rule.tool, rule.risk)
        };
        offered.iter().map(line).collect()
    };
    let fitting = [300, 80].map(lines).into_iter().find(|lines| lines.concat().len() < bytes);
    fitting.unwrap_or_else(|| lines(0))
}

fn problems(input: &PlanInput) -> Vec<String> {
    let mut slots: Vec<_> = input.evidence.iter().collect();
    slots.sort_by_key(|(slot, evidence)| {
        (evidence.is_some(), slot.subject != input.incident.service)
    });
    let line = |(slot, evidence): &(EvidenceSlot, Option<Evidence>)| {
        let problem = slot.content.problem.as_ref()?.one_line(240);
        let what = format!("{} of {} from {}", slot.kind.name(), slot.subject, slot.source);
        Some(match evidence {
            None => format!("No {what}: {problem}"),
            Some(_) => format!("{} ({what}) is incomplete or old: {problem}", slot.id),
        })
    };
    let mut lines: Vec<_> = slots.into_iter().filter_map(line).collect();
    let absent = [EvidenceKind::Logs, EvidenceKind::Metrics, EvidenceKind::Traces].into_iter();
    let absent = absent.filter(|kind| input.evidence.iter().all(|(slot, _)| slot.kind != *kind));
    lines.extend(absent.map(|kind| format!("No source gave {}.", kind.name())));
    lines
}

/// Shares the room by weight. What a small block does not need goes to the others.
fn blocks(input: &PlanInput, mut budget: usize) -> (Vec<PromptBlock>, Vec<&EvidenceSlot>) {
    let suspect = input.suspect().map(|blamed| blamed.service);
    let weight = |slot: &EvidenceSlot| {
        let is_central =
            slot.subject == input.incident.service || Some(&slot.subject) == suspect.as_ref();
        match slot.kind {
            EvidenceKind::Logs if is_central => 6,
            EvidenceKind::Suspects => 8,
            EvidenceKind::Query | EvidenceKind::Knowledge => 3,
            EvidenceKind::Profile => 1 + usize::from(is_central),
            _ => 1 + 2 * usize::from(is_central),
        }
    };
    let present = input.evidence.iter().filter_map(|(slot, found)| Some((slot, found.as_ref()?)));
    let mut present: Vec<_> = present.collect();
    present.sort_by_key(|(slot, _)| Reverse(weight(slot)));
    let max = (budget / (2 * MIN_BLOCK)).clamp(1, present.len().max(1)).min(present.len());
    let left_out = present.split_off(max).into_iter().map(|(slot, _)| slot).collect();
    budget = budget.saturating_sub(present.len() * FRAME_BYTES);
    let mut wanted: Vec<_> =
        present.into_iter().map(|(slot, found)| (slot, found, found.for_model(budget))).collect();
    wanted.sort_by_key(|(slot, _, whole)| whole.len() / weight(slot));
    let mut weights: usize = wanted.iter().map(|(slot, ..)| weight(slot)).sum();
    let mut blocks = Vec::new();
    for (slot, found, whole) in wanted {
        let share = (budget * weight(slot) / weights).max(MIN_BLOCK);
        let text = if whole.len() <= share { whole } else { found.for_model(share) };
        (budget, weights) = (budget.saturating_sub(text.len()), weights - weight(slot));
        let about = match slot.kind {
            EvidenceKind::Query => SafeText::from(format!("{} {}", slot.source, slot.subject)),
            _ => slot.subject.clone(),
        };
        let about = about.one_line(100).replace(['"', '<', '>'], "'");
        let block = PromptBlock {
            id: slot.id,
            kind: slot.kind.name(),
            about,
            text: enclosed(text.trim_end()),
        };
        blocks.push((slot.kind, block));
    }
    blocks.sort_by_key(|(kind, block)| (*kind, block.id));
    (blocks.into_iter().map(|(_, block)| block).collect(), left_out)
}
