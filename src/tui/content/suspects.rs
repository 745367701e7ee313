//! The ranking that needs no model. Each reason leads to the evidence that it rests on.

use super::RenderContext;
use super::trace::{trace_lookup, trace_page};
use crate::diagnosis::{
    Confidence, Diagnosis, EvidenceRef as Basis, Finding, RankingVerdict, Suspect,
};
use crate::incident::{Evidence, EvidenceKind};
use crate::tui::evidence_cache::Held;
use crate::tui::line::{Line, line};
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::{LinkTarget, PaneContent, PaneRow};
use crate::tui::theme::Tone;

const SCORE_CELLS: usize = 10;

pub fn label(finding: &Finding) -> &'static str {
    if finding.is_symptom { "Symptom" } else { "Cause" }
}

/// The verdict with its strongest reason but the finding that is `shown`, and the runners-up.
pub fn brief(diagnosis: &Diagnosis, shown: Option<&Finding>) -> Line {
    let Some(culprit) = diagnosis.culprit() else {
        let tone =
            if diagnosis.verdict == RankingVerdict::Healthy { Tone::Good } else { Tone::Text };
        return line(tone, diagnosis.headline());
    };
    let others =
        diagnosis.suspects.iter().skip(1).filter(|other| !other.reasons.is_empty()).take(2);
    let others = Vec::from_iter(others.map(|other| other.service.as_str()));
    let others =
        if others.is_empty() { String::new() } else { format!("; then {}", others.join(", ")) };
    let mut reasons = culprit.reasons.iter().map(|reason| &reason.text);
    let again = diagnosis.findings.iter().find(|one| shown.is_some_and(|it| it.is_same_fault(one)));
    let reason = reasons.find(|text| again.is_none_or(|finding| finding.summary != **text));
    line(Tone::Strong, &culprit.service)
        .put(
            if diagnosis.confidence == Some(Confidence::High) { Tone::Faint } else { Tone::Warn },
            diagnosis.caveat(),
        )
        .space(2)
        .put(Tone::Text, reason.map_or("", |text| text))
        .put(Tone::Faint, others)
}

pub(super) fn latest(context: RenderContext) -> PaneContent {
    match context.app.evidence_cache.diagnosis() {
        Some(diagnosis) => page(context, diagnosis),
        None => context.saying(
            "No ranking yet. It needs metrics, traces or logs from before the trouble too.",
        ),
    }
}

pub(super) fn page<'a>(context: RenderContext<'a>, diagnosis: &Diagnosis) -> PaneContent<'a> {
    let mut document = context.document();
    document.heading("What the checks found");
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        document.push(finding_row(context, diagnosis, finding).keyed(("finding", index)));
    }
    document.heading("Likeliest first; a score is the weight of the evidence, not a probability");
    for (rank, suspect) in (1..).zip(&diagnosis.suspects) {
        let service = &suspect.service;
        document.push(
            PaneRow::new(ranked(rank, suspect, diagnosis))
                .keyed(service)
                .leads(context.profile(service)),
        );
        for (index, reason) in suspect.reasons.iter().enumerate() {
            let lines =
                line(Tone::Link, "    → ").hang(&line(Tone::Text, &reason.text), context.width);
            let row = PaneRow { lines, ..PaneRow::default() }.keyed((service, index));
            document.push(row.leads(
                basis(context, &reason.evidence).unwrap_or(LinkTarget::Page(Page::Sources)),
            ));
        }
    }
    document.heading("A close call");
    diagnosis.close_call.iter().for_each(|text| document.text(Tone::Warn, text));
    document.heading("Calls");
    diagnosis.calls.iter().for_each(|call| document.text(Tone::Text, call.to_string()));
    document.heading("Wrong before the onset too");
    diagnosis.chronic.iter().for_each(|text| document.text(Tone::Faint, text));
    document.heading("Changes");
    for change in &diagnosis.changes {
        let tone = if change.is_candidate { Tone::Warn } else { Tone::Text };
        let time = line(Tone::Faint, context.time(change.change.at)).space(2);
        document.lines(time.hang(&line(tone, &change.text), context.width));
    }
    document.heading("A firmer answer would need");
    diagnosis.missing.iter().for_each(|missing| document.text(Tone::Text, missing));
    document.heading("Left out");
    diagnosis.notes.iter().for_each(|note| document.text(Tone::Faint, note));
    let onset = diagnosis
        .onset
        .map(|onset| format!("; figures are since the trouble began at {}", context.time(onset)));
    document.into_content(format!(
        "Suspects (verdict: {}{}){}",
        diagnosis.verdict.name(),
        diagnosis.breadth().map(|breadth| format!(", {breadth}")).unwrap_or_default(),
        onset.unwrap_or_default()
    ))
}

/// It leads to the evidence that it rests on, or else to its service.
fn finding_row(context: RenderContext, diagnosis: &Diagnosis, finding: &Finding) -> PaneRow {
    let labelled =
        |tone, label, text: Line| Line::default().cell(tone, label, 8).hang(&text, context.width);
    let summary =
        line(Tone::Text, &finding.summary).put(Tone::Faint, format!("  {}", finding.check));
    let tone = if finding.is_symptom { Tone::Warn } else { Tone::Bad };
    let mut lines = labelled(tone, label(finding), summary);
    if !finding.fix.is_empty() {
        lines.extend(labelled(Tone::Faint, "Fix", line(Tone::Strong, &finding.fix)));
    }
    let mut reasons = diagnosis.suspects.iter().flat_map(|suspect| &suspect.reasons);
    let proof = reasons.find(|reason| reason.text == finding.summary);
    let link = proof.and_then(|reason| basis(context, &reason.evidence));
    let row = PaneRow::prose(lines).copies(format!("{} {}", finding.summary, finding.fix));
    row.leads(link.or_else(|| context.profile(&finding.service)))
}

fn ranked(rank: usize, suspect: &Suspect, diagnosis: &Diagnosis) -> Line {
    let is_culprit = rank == 1 && diagnosis.verdict == RankingVerdict::Suspect;
    let filled = ((suspect.score * SCORE_CELLS as f64).round() as usize).min(SCORE_CELLS);
    Line::default()
        .figure(Tone::Faint, rank, 2)
        .space(1)
        .cell(Tone::Strong, &suspect.service, 28)
        .put(if is_culprit { Tone::Bad } else { Tone::Accent }, "■".repeat(filled))
        .put(Tone::Border, "·".repeat(SCORE_CELLS - filled))
        .put(Tone::Text, format!(" {:.2}", suspect.score))
        .put(Tone::Faint, if is_culprit { diagnosis.caveat() } else { String::new() })
}

/// The very row, trace or pattern where that is at hand, and else the evidence that would hold it.
fn basis(context: RenderContext, basis: &Basis) -> Option<LinkTarget> {
    let evidence_cache = &context.app.evidence_cache;
    let (kind, service) = match basis {
        Basis::Metric { service, .. } => (EvidenceKind::Metrics, service),
        Basis::LogPattern { service, .. } => (EvidenceKind::Logs, service),
        Basis::Change { service } => (EvidenceKind::Changes, service),
        Basis::Workload { service } => (EvidenceKind::Workload, service),
        Basis::Read { service, .. } => (EvidenceKind::Query, service),
        Basis::SlowTraces { service, trace_id } | Basis::FailingTraces { service, trace_id } => {
            let whole = evidence_cache.held(EvidenceKind::Traces, service).next();
            let whole = whole.map(|held| LinkTarget::Page(Page::Stored(held.seq, Detail::Whole)));
            let one =
                |id: &str| context.reach(trace_page(evidence_cache, id), trace_lookup(service, id));
            return trace_id.as_deref().and_then(one).or(whole);
        }
    };
    let exact = |Held { seq, evidence }| {
        let detail = match (evidence, basis) {
            (Evidence::Metrics(table), Basis::Metric { metric, .. })
                if table.service == *service =>
            {
                Detail::Metric(table.rows.iter().position(|row| row.metric == *metric)?)
            }
            (Evidence::Logs(logs), Basis::LogPattern { template, .. }) => {
                Detail::Pattern(logs.patterns.iter().position(|one| one.template == *template)?)
            }
            _ => return None,
        };
        Some(Page::Stored(seq, detail))
    };
    let whole = || {
        if kind == EvidenceKind::Logs { context.logs(service) } else { context.metrics(service) }
    };
    evidence_cache.held(kind, service).find_map(exact).map(LinkTarget::Page).or_else(whole)
}
