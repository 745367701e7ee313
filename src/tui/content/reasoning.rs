//! What the planner thinks and why, what it was asked, and what that cost.

use std::sync::LazyLock;

use regex::Regex;

use super::RenderContext;
use super::action::second_opinion;
use crate::incident::{Claim, EvidenceId, Exchange, Incident, Plan};
use crate::report::ModelUse;
use crate::text::human::{count, counted, millis};
use crate::tui::command::Act;
use crate::tui::line::{Line, line};
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::{LinkTarget, PaneBuilder, PaneContent, PaneRow};
use crate::tui::theme::Tone;

static CITATION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\[e\d+(, ?e\d+)*\]").ok());

/// The text with its citations marked.
pub fn cited(text: &str) -> Line {
    let plain = line(Tone::Text, text);
    let shown = plain.text();
    let found = CITATION.iter().flat_map(|citation| citation.find_iter(&shown));
    found.fold(plain, |marked, citation| marked.mark(citation.range(), Tone::Link))
}

fn citations(text: &str) -> std::collections::BTreeSet<EvidenceId> {
    let found = CITATION.iter().flat_map(|citation| citation.find_iter(text));
    found.flat_map(|list| list.as_str().split(['[', ',', ']']).flat_map(str::parse)).collect()
}

/// A row that opens the evidence as the planner saw it, or else as it is now.
fn citation(context: RenderContext, id: EvidenceId, plan: Option<&Plan>) -> PaneRow {
    let label = line(Tone::Link, format!("    [{id}] "));
    let Some(slot) = context.app.evidence_cache.slot(id) else {
        return PaneRow::new(label.put(Tone::Bad, "there is no such evidence"));
    };
    let seq = plan.and_then(|plan| plan.evidence.get(&id).copied()).or(slot.seq);
    let about = format!("{} of {}, from {}", slot.kind.name(), slot.subject, slot.source);
    PaneRow::new(label.put(Tone::Faint, about))
        .opens(seq.map(|seq| Page::Stored(seq, Detail::Whole)))
}

pub(super) fn page<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let Some(plan) = incident.plan() else { return context.saying("There is no plan yet.") };
    let (text, mut document) = (&plan.content, context.document());
    document.lines(cited(&text.summary).wrap(context.width));
    citations(&text.summary)
        .into_iter()
        .for_each(|id| document.push(citation(context, id, Some(plan))));
    for fix in &text.by_hand {
        document.heading(format!("By hand: {}", fix.what));
        for command in &fix.commands {
            document.push(
                PaneRow::prose(line(Tone::Accent, command).wrap(context.width)).copies(command),
            );
        }
        if fix.allowed_by.is_empty() {
            continue;
        }
        document.heading("For guardian to offer it, the config needs");
        let rule = fix.allowed_by.lines().flat_map(|one| line(Tone::Text, one).wrap(context.width));
        document.push(PaneRow::prose(rule.collect()).copies(&fix.allowed_by));
    }
    for (rank, hypothesis) in (1..).zip(&text.hypotheses) {
        let service = hypothesis.service.as_ref().map(|service| format!(", in {service}"));
        document.heading(format!(
            "Hypothesis {rank}: {} confidence{}",
            hypothesis.confidence,
            service.unwrap_or_default()
        ));
        document.text(Tone::Strong, &hypothesis.cause);
        for (label, claims) in
            [("  for ", &hypothesis.supporting), ("  against ", &hypothesis.opposing)]
        {
            claims.iter().for_each(|one| claim(&mut document, context, plan, label, one));
        }
    }
    document.heading("Second opinion");
    document.lines(second_opinion(plan).iter().flat_map(|opinion| opinion.wrap(context.width)));
    for (heading, tone, items) in [
        ("What the runbook says", Tone::Text, &text.instructions),
        ("What to look at", Tone::Text, &text.look_at),
        ("Precedents", Tone::Text, &text.precedents),
        ("Where planning fell short", Tone::Warn, &text.notices),
    ] {
        document.heading(heading);
        items.iter().for_each(|item| {
            document.lines(line(Tone::Faint, "• ").hang(&line(tone, item), context.width))
        });
    }
    document.heading("Earlier plans");
    for earlier in incident.plans.iter().rev().skip(1) {
        document.field(
            &format!("v{}", earlier.version),
            format!("{} {}", context.time(earlier.at), earlier.content.summary),
        );
    }
    if let Some(spent) = spending(incident) {
        document.heading("The model");
        document.link(
            format!("{spent}: what was sent and answered"),
            Some(LinkTarget::Page(Page::Tokens)),
        );
    }
    document.into_content(format!("Plan v{} by {}", plan.version, plan.planner))
}

fn claim(
    document: &mut PaneBuilder,
    context: RenderContext,
    plan: &Plan,
    label: &str,
    claim: &Claim,
) {
    let doubt = claim.unsupported.as_ref().map(|why| format!("  UNSUPPORTED: {why}"));
    let text = cited(&claim.text).put(Tone::Bad, doubt.unwrap_or_default());
    document.lines(line(Tone::Faint, label).hang(&text, context.width));
    claim.citations.iter().for_each(|id| document.push(citation(context, *id, Some(plan))));
}

pub(super) fn questions<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let (mut document, mut home) = (context.document(), 0);
    for question in &incident.questions {
        document.heading(format!(
            "{} {} asked",
            context.time(question.asked.at),
            question.asked.by
        ));
        home = document.len();
        document.text(Tone::Strong, &question.asked.text);
        let so_far = context.app.progress.get(&incident.id);
        let answer = question.answer.as_ref().or(so_far).map_or("thinking…", |text| text);
        document.lines(cited(answer).wrap(context.width));
        citations(answer).into_iter().for_each(|id| document.push(citation(context, id, None)));
    }
    if incident.questions.is_empty() {
        document.text(
            Tone::Faint,
            format!(
                "Nothing has been asked. {} asks the model about the evidence.",
                context.app.key(Act::Ask)
            ),
        );
    }
    let mut content = document.into_content("Questions");
    content.home = home;
    content
}

/// Calls, tokens, time and cost so far.
pub fn spending(incident: &Incident) -> Option<String> {
    let used = ModelUse::of(&incident.model_calls);
    let calls = counted(used.calls as u64, "model call");
    let tokens = counted(used.input_tokens.saturating_add(used.output_tokens), "token");
    let cost = used.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
    (used.calls > 0).then(|| format!("{calls}, {tokens}, {}{cost}", millis(used.seconds * 1000.0)))
}

pub(super) fn tokens<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let Some(spent) = spending(incident) else {
        return context.saying("No model has been called for this incident.");
    };
    let cells = |tone, [time, purpose, model, sent, answered, took]: [&str; 6]| {
        let start =
            Line::default().cell(tone, time, 9).cell(tone, purpose, 8).cell(tone, model, 26);
        start.figure(tone, sent, 8).figure(tone, answered, 8).figure(tone, took, 7).space(1)
    };
    let moments = context.app.past().iter().filter(|moment| moment.is_model_call);
    let calls = Vec::from_iter(moments.rev().zip(incident.model_calls.iter().rev()));
    let content =
        PaneContent::list(format!("Model calls: {spent}"), calls, move |(moment, call)| {
            let (sent, answered) = (count(call.input_tokens), count(call.output_tokens));
            let row = cells(
                Tone::Text,
                [
                    &context.time(moment.at),
                    &call.purpose,
                    &call.model,
                    &sent,
                    &answered,
                    &millis(call.took_ms as f64),
                ],
            );
            PaneRow::new(row.put(Tone::Bad, call.content.as_deref().unwrap_or_default()))
                .keyed(moment.seq)
                .opens(moment.page())
        });
    content.headed([cells(Tone::Faint, ["TIME", "PURPOSE", "MODEL", "SENT", "ANSWER", "TOOK"])])
}

pub(super) fn exchange<'a>(context: RenderContext<'a>, exchange: &Exchange) -> PaneContent<'a> {
    let mut document = context.document();
    document.heading("The model answered");
    document.text(
        Tone::Text,
        if exchange.answered.is_empty() { "nothing" } else { &exchange.answered },
    );
    document.heading("It had been sent");
    document.text(Tone::Text, &exchange.sent);
    document.into_content("Model call")
}
