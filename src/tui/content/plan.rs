//! The plan pane: who is suspected, what the planner concludes, and the actions. When room is
//! short, the actions keep theirs.

use super::action::{for_clipboard, second_opinion};
use super::reasoning::cited;
use super::status::{risk_tone, standing, state, time_left};
use super::{RenderContext, suspects};
use crate::diagnosis::Finding;
use crate::incident::{
    Action, ActionState, Incident, ManualFix, Opening, Phase, Plan, Planner, SecondOpinion,
};
use crate::knowledge::instructions::is_warning;
use crate::tui::command::Act;
use crate::tui::line::{Line, line, shorten};
use crate::tui::page::Page;
use crate::tui::pane_content::{LinkTarget, PaneContent, PaneRow};
use crate::tui::theme::Tone;

const LABEL: usize = 8;
const MIN_HEIGHT_FOR_EXTRAS: usize = 10;
const MAX_PRECEDENTS: usize = 2;

/// A row that shows its first line, and more of them as far as there is room.
struct PlanRow {
    row: PaneRow,
    /// Lower ranks get their further lines first.
    rank: u8,
}

pub(super) fn pane<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let mut parts = conclusions(context, incident);
    let actions =
        Vec::from_iter(incident.actions.iter().filter(|action| is_listed(action, incident)));
    let waits = |state| actions.iter().position(|action| action.state == state);
    let urgent = waits(ActionState::Unknown).or(waits(ActionState::Pending));
    let latest = actions.iter().rposition(|action| action.execution.is_some());
    // Its row comes right after the actions.
    let by_hand = manual_fix(incident).map(|_| actions.len());
    let home = urgent.or(waits(ActionState::Expired)).or(latest).or(by_hand);
    let home = home.map_or(0, |index| parts.len() + index);
    let tools = actions.iter().map(|action| action.call.tool.len()).max().unwrap_or(0);
    parts.extend(
        actions.iter().map(|action| action_part(context, action, tools.min(context.width / 3))),
    );
    let first_action = parts.len() - actions.len();
    parts.extend(afterword(context, incident, actions.is_empty()));
    let (mut rows, spare) = share(parts, context);
    if let Some(first) = rows.get_mut(first_action).filter(|_| spare > 0 && first_action > 0) {
        first.above.push(Line::default());
    }
    let title = incident
        .plan()
        .map(|plan| format!("v{} by {} at {}", plan.version, plan.planner, context.time(plan.at)));
    let mut content = PaneContent::list(title.unwrap_or_default(), rows, PaneRow::clone);
    content.home = home;
    content.note = line(Tone::Faint, super::reasoning::spending(incident).unwrap_or_default());
    content
}

/// What a newer plan has replaced is left to the timeline, unless it ran or a person made it.
fn is_listed(action: &Action, incident: &Incident) -> bool {
    let latest = incident.plan().map(|plan| plan.version);
    action.execution.is_some()
        || action.state.is_waiting()
        || action.plan_version().is_none_or(|version| Some(version) == latest)
}

/// Gives each part one line and shares out the rest. Also gives the lines left over.
fn share(mut parts: Vec<PlanRow>, context: RenderContext) -> (Vec<PaneRow>, usize) {
    let mut spare = context.height.saturating_sub(parts.len());
    let mut by_rank = Vec::from_iter(parts.iter_mut());
    by_rank.sort_by_key(|part| part.rank);
    for PlanRow { row, .. } in by_rank {
        let further = (row.lines.len() - 1).min(spare);
        spare -= further;
        if row.is_prose {
            shorten(&mut row.lines, further + 1, context.width);
        }
        row.lines.truncate(further + 1);
    }
    (parts.into_iter().map(|part| part.row).collect(), spare)
}

fn labelled(
    context: RenderContext,
    label: &str,
    text: &Line,
    rank: u8,
    link: LinkTarget,
) -> PlanRow {
    let lines = Line::default().cell(Tone::Faint, label, LABEL).hang(text, context.width);
    PlanRow {
        row: PaneRow::prose(lines).keyed((label, rank)).leads(link).copies(text.text()),
        rank,
    }
}

fn conclusions(context: RenderContext, incident: &Incident) -> Vec<PlanRow> {
    let mut parts = Vec::new();
    let mut add =
        |label, text: Line, rank, link| parts.push(labelled(context, label, &text, rank, link));
    let diagnosis = context.app.evidence_cache.diagnosis();
    // The plan's own stays in view once the fix has made it go away.
    let planned = incident.plan().and_then(|plan| plan.content.finding.as_ref());
    let finding = planned.or(diagnosis.and_then(|diagnosis| diagnosis.findings.first()));
    if let Some(finding) = finding {
        let text = line(Tone::Strong, &finding.summary);
        add(suspects::label(finding), text, 0, LinkTarget::Page(Page::Suspects));
    }
    if let Some(diagnosis) = diagnosis {
        let label = if diagnosis.culprit().is_some() { "Suspect" } else { "Verdict" };
        add(label, suspects::brief(diagnosis, finding), 4, LinkTarget::Page(Page::Suspects));
        if let Some(close_call) =
            diagnosis.close_call.as_ref().filter(|_| context.height >= MIN_HEIGHT_FOR_EXTRAS)
        {
            add("Or", line(Tone::Warn, close_call), 6, LinkTarget::Page(Page::Suspects));
        }
        let candidate = diagnosis.changes.iter().find(|change| change.is_candidate);
        if let Some(change) = candidate.filter(|_| context.height >= MIN_HEIGHT_FOR_EXTRAS) {
            add("Change", line(Tone::Text, &change.text), 8, LinkTarget::Page(Page::Suspects));
        }
    }
    let why = || LinkTarget::Page(Page::Reasoning);
    if let Some(plan) = incident.plan() {
        let (label, text) = match (&plan.planner, planned.and_then(|one| fix_of(plan, one))) {
            (Planner::Model { .. }, _) => ("Model", plan.content.summary.as_str()),
            (Planner::Runbook { .. }, Some(fix)) => ("Fix", fix),
            (Planner::Runbook { .. }, None) => ("Runbook", plan.content.summary.as_str()),
        };
        add(label, summary(plan, text), 1, why());
        if !matches!(plan.content.second_opinion, None | Some(SecondOpinion::Agrees(_))) {
            add("Review", second_opinion(plan).unwrap_or_default(), 2, why());
        }
        // A warning is shown at any size. The other instructions are one Enter away.
        let instruction = plan.content.instructions.first();
        match instruction.map(|text| (text, is_warning(text))) {
            Some((text, true)) => add("Careful", line(Tone::Warn, text), 2, why()),
            Some((text, false)) if context.height >= MIN_HEIGHT_FOR_EXTRAS => {
                add("Steps", line(Tone::Text, text), 9, why())
            }
            _ => {}
        }
        let budget = if context.height >= MIN_HEIGHT_FOR_EXTRAS { MAX_PRECEDENTS } else { 1 };
        // The title already names the runbook that made the plan.
        let own = plan.planner.to_string();
        let others = plan.content.precedents.iter().filter(|text| !text.starts_with(&own));
        for (rank, precedent) in (9..).zip(others.take(budget)) {
            add("Related", line(Tone::Text, precedent), rank, why());
        }
        if !plan.content.notices.is_empty() {
            add("Notice", line(Tone::Warn, plan.content.notices.join("; ")), 6, why());
        }
    }
    if let Some(url) = incident.runbook_url() {
        add("Link", line(Tone::Link, url), 9, LinkTarget::Page(Page::Alerts));
    }
    if let Some(work) = work_in_hand(context, incident) {
        add("Now", line(Tone::Accent, work), 3, LinkTarget::Page(Page::Sources));
    }
    if context.app.status.as_ref().is_some_and(|status| status.consent_question.is_some()) {
        let text = format!(
            "A model could plan too. Nothing goes to it until you agree: press {}.",
            context.app.key(Act::Model)
        );
        add("Consent", line(Tone::Warn, text), 7, LinkTarget::Command(Act::Model.into()));
    }
    parts
}

/// What a summary says after repeating the finding, which has a row of its own.
fn fix_of<'a>(plan: &'a Plan, finding: &Finding) -> Option<&'a str> {
    plan.content.summary.strip_prefix(finding.summary.trim_end_matches('.'))?.strip_prefix(". ")
}

fn summary(plan: &Plan, text: &str) -> Line {
    let summary = cited(text);
    let Some(likeliest) = plan.content.hypotheses.first() else { return summary };
    let claims = || likeliest.supporting.iter();
    let ids = std::collections::BTreeSet::from_iter(claims().flat_map(|claim| &claim.citations));
    let unquoted =
        ids.iter().map(|id| format!("[{id}]")).filter(|id| !plan.content.summary.contains(id));
    let summary = summary.space(1).put(Tone::Link, String::from_iter(unquoted)).trimmed();
    let summary = summary.put(Tone::Faint, format!(" {} confidence", likeliest.confidence));
    match claims().filter(|claim| claim.unsupported.is_some()).count() {
        0 => summary,
        some => line(Tone::Warn, format!("({some} UNSUPPORTED) ")).join(summary),
    }
}

fn work_in_hand(context: RenderContext, incident: &Incident) -> Option<String> {
    let (cause, _) = incident.plan_wanted?;
    let doing = match context.app.progress.get(&incident.id) {
        _ if incident.gather_wanted.is_some() => "gathering evidence…".to_owned(),
        Some(progress) => progress.lines().last().unwrap_or_default().to_owned(),
        None => "planning…".to_owned(),
    };
    Some(if cause.describe().is_empty() { doing } else { format!("{}; {doing}", cause.describe()) })
}

fn action_part(context: RenderContext, action: &Action, tool_width: usize) -> PlanRow {
    let (tone, word) = state(action);
    let risk = action.allowance.as_ref().map(|allowance| allowance.risk);
    let risk_word = risk.map_or("-".into(), |risk| risk.to_string().to_uppercase());
    let first = Line::default()
        .cell(Tone::Strong, format!("#{}", action.number), 3)
        .cell(tone, word, 10)
        .cell(risk.map_or(Tone::Faint, risk_tone), risk_word, 6)
        .cell(Tone::Strong, &action.call.tool, tool_width + 1);
    let args = line(Tone::Text, action.call.describe_args());
    let standing = standing(action, context.app);
    let is_news = !standing.is_empty();
    let below = if is_news { standing } else { line(Tone::Faint, &action.rationale.reason) };
    let left = line(Tone::Faint, time_left(action, context.app).unwrap_or_default());
    let mut lines = vec![first.join(args).spread(left, context.width)];
    lines.extend((!below.is_empty()).then(|| Line::default().space(4).join(below)));
    let row = PaneRow { lines, ..PaneRow::default() }
        .keyed(action.number)
        .opens(Page::Action(action.number));
    PlanRow { row: row.copies(for_clipboard(&action.call)), rank: if is_news { 0 } else { 5 } }
}

fn manual_fix(incident: &Incident) -> Option<&ManualFix> {
    incident.plan()?.content.by_hand.first().filter(|_| incident.is_open())
}

/// Copying the row gives the command alone.
fn manual_part(context: RenderContext, fix: &ManualFix, rank: u8) -> PlanRow {
    let text = match &fix.commands[..] {
        [only] => line(Tone::Accent, only),
        _ => line(Tone::Strong, &fix.what),
    };
    let hint =
        if fix.allowed_by.is_empty() { "" } else { "  (Enter shows how to let guardian do it)" };
    let text = text.put(Tone::Faint, hint);
    let mut part = labelled(context, "By hand", &text, rank, LinkTarget::Page(Page::Reasoning));
    if let [only] = &fix.commands[..] {
        part.row = part.row.copies(only);
    }
    part
}

/// Nothing waits, runs or is being planned, so nothing will happen until a person acts.
fn is_stalled(incident: &Incident) -> bool {
    incident.phase() == Phase::Watching && incident.firing > 0
}

fn afterword(context: RenderContext, incident: &Incident, has_no_action: bool) -> Vec<PlanRow> {
    let mut parts = Vec::new();
    let plan = incident.plan().map(|plan| &plan.content);
    let by_hand = manual_fix(incident);
    parts.extend(by_hand.map(|fix| manual_part(context, fix, if has_no_action { 1 } else { 7 })));
    let mut add = |label, text: Line, rank, page| {
        parts.push(labelled(context, label, &text, rank, LinkTarget::Page(page)))
    };
    if incident.opening == Opening::Overflow {
        let text = "Too many incidents are open, so further alerts collect here. :split SERVICE gives one its own.";
        add("Overflow", line(Tone::Warn, text), 2, Page::Alerts);
    } else if incident.read_only {
        add(
            "Notice",
            line(Tone::Warn, "A newer guardian wrote to this incident, so it is read-only here."),
            2,
            Page::Sources,
        );
    } else if let Some(plan) = incident.plan().filter(|_| has_no_action && by_hand.is_none()) {
        let look_at = &plan.content.look_at;
        let advice = if look_at.is_empty() {
            String::new()
        } else {
            format!(" Look at: {}", look_at.join("; "))
        };
        add(
            "Action",
            line(Tone::Strong, "None is proposed.").put(Tone::Text, advice),
            2,
            Page::Reasoning,
        );
    }
    let pending = incident.actions.iter().find(|action| action.state == ActionState::Pending);
    if let Some(action) = pending.filter(|action| action.plan_version().is_some())
        && plan.is_some_and(|plan| plan.finding.is_some())
        && context.app.may_decide()
        && context.height >= MIN_HEIGHT_FOR_EXTRAS
    {
        let (key, number) = (context.app.key(Act::Review), action.number);
        let text = format!("Press {key} to review #{number}. Nothing runs until you confirm.");
        add("Next", line(Tone::Strong, text), 7, Page::Action(number));
    }
    if !has_no_action && is_stalled(incident) && context.app.is_live() {
        let text = format!(
            "The alert still fires. {} plans again; :run proposes an action.",
            context.app.key(Act::Replan)
        );
        add("Next", line(Tone::Strong, text), 2, Page::Alerts);
    }
    if let Some(question) = incident.questions.last() {
        let answer = question.answer.as_deref().unwrap_or("…");
        add(
            "Asked",
            line(Tone::Faint, &question.asked.text).space(1).join(cited(answer)),
            11,
            Page::Questions,
        );
    }
    if let Some(note) = incident.notes.last() {
        let by = line(Tone::Faint, format!("{} {}: ", context.time(note.at), note.by));
        add("Note", by.put(Tone::Text, &note.text), 12, Page::Handover);
    }
    parts
}
