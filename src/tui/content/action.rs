//! One action in full: the terms that a person approves, and what came of it.

use super::RenderContext;
use super::json::{difference, escape_hidden};
use super::status::{standing, state, time_left};
use crate::incident::{
    Action, ActionState, Allowance, Call, Evidence, EvidenceKind, Incident, Origin, Plan, Planner,
    SecondOpinion,
};
use crate::text::human::counted;
use crate::tui::command::{Act, Move};
use crate::tui::line::{Line, field, line};
use crate::tui::model::App;
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

/// What would run, and every warning. A person must have been shown all of it, so it wraps and is
/// never clipped.
pub fn terms(action: &Action, app: &App, width: usize) -> Vec<Line> {
    let mut fields = Vec::new();
    let mut add = |label, value| fields.push((label, value));
    let review = action.terms.as_ref().map(|terms| &terms.content);
    let digest = action.terms.as_ref().map(|terms| format!("   digest {}", terms.digest));
    add("Call", line(Tone::Strong, &action.call.tool).put(Tone::Faint, digest.unwrap_or_default()));
    add("Arguments", arguments(&action.call));
    if let Some(allowance) = &action.allowance {
        add("Target", line(Tone::Strong, &allowance.target));
    }
    for warning in review.iter().flat_map(|review| &review.warnings) {
        add("Warning", line(Tone::Warn, warning));
    }
    if let Some(review) = review {
        add("Dry run", review.diff.as_deref().map(dry_run).unwrap_or_default());
        let holds = review.precondition.as_ref().map(|state| line(Tone::Text, state));
        add(
            "Only if",
            holds
                .map(|state| state.put(Tone::Faint, " still holds at the start"))
                .unwrap_or_default(),
        );
        let undo =
            review.undo.as_ref().map(|undo| format!("{} {}", undo.tool, undo.describe_args()));
        add("Undo", line(Tone::Text, undo.unwrap_or_default()));
    }
    let hypotheses = plan_of(action, app).into_iter().flat_map(|plan| &plan.content.hypotheses);
    for claim in
        hypotheses.flat_map(|hypothesis| hypothesis.supporting.iter().chain(&hypothesis.opposing))
    {
        if let Some(why) = &claim.unsupported {
            add(
                "Warning",
                line(Tone::Bad, format!("UNSUPPORTED claim in its plan: {} ({why})", claim.text)),
            );
        }
    }
    add("Checked", plan_of(action, app).and_then(second_opinion).unwrap_or_default());
    labelled(fields, width)
}

/// Why it was proposed, whom it touches, and under which rule.
pub fn citations(action: &Action, app: &App, width: usize) -> Vec<Line> {
    let mut fields = Vec::new();
    let mut add = |label, value| fields.push((label, value));
    add("Reaches", line(Tone::Text, blast_radius(action, app).unwrap_or_default()));
    add("Policy", line(Tone::Text, action.allowance.as_ref().map(policy).unwrap_or_default()));
    let plan = plan_of(action, app);
    let is_models = plan.is_some_and(|plan| matches!(plan.planner, Planner::Model { .. }));
    let caveat = if is_models { "the model says, unverified: " } else { "" };
    let said = |text: &str| {
        line(Tone::Faint, if text.is_empty() { "" } else { caveat }).put(Tone::Text, text)
    };
    add("Why", said(&action.rationale.reason));
    add("Expect", line(Tone::Text, &action.rationale.expected_outcome));
    add("Verify", verification(action, app));
    add("From", line(Tone::Text, origin(action, plan)));
    if action.state == ActionState::Pending {
        add("Note", standing(action, app));
        add("Time", freshness(action, app));
    }
    labelled(fields, width)
}

fn labelled(fields: Vec<(&str, Line)>, width: usize) -> Vec<Line> {
    let filled = fields.iter().filter(|(_, value)| !value.is_empty());
    filled.flat_map(|(label, value)| field(label, value, width)).collect()
}

/// Each value as JSON, so that what is shown is exactly what is sent.
fn arguments(call: &Call) -> Line {
    let pairs = call.args.iter().enumerate();
    let shown = pairs.fold(Line::default(), |shown, (index, (name, value))| {
        let value = escape_hidden(&value.to_string());
        let name = name.replace('\n', "\\n");
        shown
            .put(Tone::Text, if index == 0 { "" } else { "\n" })
            .put(Tone::Accent, name)
            .put(Tone::Faint, " = ")
            .put(Tone::Strong, value)
    });
    if shown.is_empty() { line(Tone::Faint, "none") } else { shown }
}

fn dry_run(diff: &str) -> Line {
    diff.trim_end().split_inclusive('\n').fold(Line::default(), |shown, row| {
        let tone = match row.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => Tone::Faint,
            [b'+', ..] => Tone::Good,
            [b'-', ..] => Tone::Bad,
            _ => Tone::Text,
        };
        shown.put(tone, row)
    })
}

/// From the profile of the service that the target names, or else of the incident's.
fn blast_radius(action: &Action, app: &App) -> Option<String> {
    let allowance = action.allowance.as_ref().filter(|allowance| allowance.is_fix)?;
    let held = app.evidence_cache.held(EvidenceKind::Profile, &app.incident()?.service);
    let profiles = Vec::from_iter(held.filter_map(|held| match held.evidence {
        Evidence::Profile(profile) if profile.endpoint.is_none() => Some(profile),
        _ => None,
    }));
    let mut parts = allowance.target.split(['/', ' ', ':']);
    let named = parts.find_map(|part| profiles.iter().find(|profile| profile.service == part));
    Some(named.or(profiles.first())?.blast_radius())
}

fn policy(allowance: &Allowance) -> String {
    let mut text = format!(
        "{}: {} risk, {}",
        allowance.rule,
        allowance.risk,
        counted(allowance.approvals.into(), "approver")
    );
    if !allowance.approvers.is_empty() {
        text += &format!(" ({})", allowance.approvers.join(", "));
    }
    if !allowance.cooldown.signed().is_zero() {
        text += &format!(", then the target rests for {}", allowance.cooldown);
    }
    text
}

fn plan_of<'a>(action: &Action, app: &'a App) -> Option<&'a Plan> {
    app.incident()?.plan_of(action)
}

fn verification(action: &Action, app: &App) -> Line {
    let how = line(Tone::Text, &action.rationale.how_to_verify);
    match app.status.as_ref().filter(|_| action.is_fix()) {
        Some(status) if how.is_empty() => {
            line(Tone::Text, format!("the alert's signal, {}", status.verification))
        }
        Some(status) => how.put(
            Tone::Faint,
            format!(" (guardian watches the alert's signal: {})", status.verification),
        ),
        None => how,
    }
}

pub fn second_opinion(plan: &Plan) -> Option<Line> {
    Some(match plan.content.second_opinion.as_ref()? {
        SecondOpinion::Agrees(why) => {
            line(Tone::Good, "a second pass agrees: ").put(Tone::Text, why)
        }
        SecondOpinion::Objects(why) => line(Tone::Bad, format!("a second pass OBJECTS: {why}")),
        SecondOpinion::Unreviewed(why) => line(Tone::Warn, format!("UNREVIEWED: {why}")),
    })
}

fn origin(action: &Action, plan: Option<&Plan>) -> String {
    let origin = match (&action.origin, plan) {
        (Origin::Plan { version, .. }, Some(plan)) => {
            format!("plan v{version} by {}", plan.planner)
        }
        (Origin::Plan { version, .. }, None) => format!("plan v{version}"),
        (Origin::Person { name }, _) => format!("{name}, by hand"),
        (Origin::Undo { name, of }, _) => format!("{name}, to undo #{of}"),
    };
    let edited = action.edited.as_ref().map(|(_, by)| format!("; edited by {by}"));
    origin + &edited.unwrap_or_default()
}

fn freshness(action: &Action, app: &App) -> Line {
    let gathered = app.evidence_cache.slots.iter().map(|slot| slot.at).max();
    let age = gathered.map(|at| format!("; the evidence is {} old", app.since(at)));
    let left = time_left(action, app).unwrap_or_default();
    line(Tone::Text, format!("expires in {left}{}", age.unwrap_or_default()))
}

/// What a person would run themselves: a command as it is, and any other call as JSON.
pub fn for_clipboard(call: &Call) -> String {
    let command = ["command", "cmd", "sql"].iter().find_map(|name| call.args.get(*name));
    match command {
        Some(serde_json::Value::String(command)) => command.clone(),
        _ => format!("{} {}", call.tool, serde_json::Value::from(call.args.clone())),
    }
}

pub(super) fn page<'a>(
    context: RenderContext<'a>,
    incident: &'a Incident,
    number: u32,
) -> PaneContent<'a> {
    let RenderContext { app, width, .. } = context;
    let Some(action) = incident.action(number) else {
        return context.saying(format!("#{number} has not been proposed at this moment."));
    };
    let mut document = context.document();
    let (tone, word) = state(action);
    let state = line(tone, word).space(2).join(standing(action, app));
    document
        .push(PaneRow::prose(field("State", &state, width)).copies(for_clipboard(&action.call)));
    document.lines(terms(action, app, width));
    document.lines(citations(action, app, width));
    if let Some((original, by)) = &action.edited {
        document.heading(format!("What {by} changed"));
        document.lines(difference(original, &action.call.args, width));
    }
    document.heading("What came of it");
    for approval in &action.approvals {
        let how = if approval.unattended { ", unattended" } else { "" };
        document
            .field("Approved", format!("{} by {}{how}", context.time(approval.at), approval.by));
    }
    if let Some(execution) = &action.execution {
        document.field("Started", context.time(execution.started_at));
        document
            .field("Ended", execution.finished_at.map(|at| context.time(at)).unwrap_or_default());
        document.field("Result", &execution.result);
        document.field("Target", execution.target_state.as_deref().unwrap_or_default());
        document.field(
            "Settled",
            execution.settled_by.as_ref().map(|by| format!("by {by}")).unwrap_or_default(),
        );
    }
    if let Some(verification) = &action.verification {
        document.field(
            "Verdict",
            format!(
                "{} {}: {}",
                context.time(verification.at),
                verification.verdict,
                verification.detail
            ),
        );
    }
    let mut content =
        document.into_content(format!("Action {number}, revision {}", action.revision));
    if action.state == ActionState::Blocked && app.is_live() {
        let (copy, edit) = (app.key(Move::Copy), app.key(Act::Edit));
        content.note = line(
            Tone::Faint,
            format!("guardian will not run this; {copy} copies it for you to run, {edit} edits it"),
        );
    }
    content
}
