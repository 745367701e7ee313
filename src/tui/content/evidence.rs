//! Which evidence a pane shows, and what it says when there is none. A source that failed is never
//! made to look like one that found nothing.

use super::{RenderContext, logs, metrics, reasoning, service, suspects, trace};
use crate::incident::{Attachment, Evidence, EvidenceKind, EvidenceSlot, Incident};
use crate::text::human::millis;
use crate::tui::command::Move;
use crate::tui::evidence_cache::Load;
use crate::tui::line::{Line, line};
use crate::tui::model::App;
use crate::tui::page::{Detail, Page, Pane};
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;
use crate::tui::viewport::Viewport;

fn kind_of(page: &Page) -> Option<EvidenceKind> {
    match page {
        Page::Pane(Pane::Logs) => Some(EvidenceKind::Logs),
        Page::Pane(Pane::Metrics) => Some(EvidenceKind::Metrics),
        Page::Pane(Pane::Trace) => Some(EvidenceKind::Traces),
        _ => None,
    }
}

/// What this pane could show, its default first.
pub fn sources_of<'a>(app: &'a App, viewport: &Viewport) -> Vec<&'a EvidenceSlot> {
    let Some((kind, incident)) = kind_of(&viewport.page).zip(app.incident()) else {
        return Vec::new();
    };
    let mut slots = app.evidence_cache.of_kind(kind, &incident.service);
    let culprit = app.evidence_cache.diagnosis().and_then(|diagnosis| diagnosis.culprit());
    if let Some(culprit) = culprit {
        slots.sort_by_key(|slot| slot.subject != culprit.service || slot.seq.is_none());
    }
    slots
}

/// The place among a pane's sources of the one that it shows.
pub fn chosen(slots: &[&EvidenceSlot], viewport: &Viewport) -> usize {
    slots.iter().position(|slot| Some(slot.id) == viewport.source).unwrap_or(0)
}

/// Whether `/` takes the log filter's language here. One trace's records are filtered by words.
pub fn shows_patterns(app: &App, viewport: &Viewport) -> bool {
    let slots = sources_of(app, viewport);
    let seq = match &viewport.page {
        Page::Stored(seq, Detail::Whole) => Some(*seq),
        _ => slots.get(chosen(&slots, viewport)).and_then(|slot| slot.seq),
    };
    match seq.and_then(|seq| app.evidence_cache.evidence(seq)) {
        Some(Evidence::Logs(summary)) => summary.timeline.is_empty(),
        _ => viewport.page == Page::Pane(Pane::Logs),
    }
}

pub(super) fn pane<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let RenderContext { app, viewport, width, .. } = context;
    let slots = sources_of(app, viewport);
    let chosen = chosen(&slots, viewport);
    let Some(slot) = slots.get(chosen) else {
        let kind = kind_of(&viewport.page).map_or("", EvidenceKind::name);
        return context.saying(match incident.gather_wanted {
            _ if incident.erased => "This incident's content was erased.".to_owned(),
            Some(_) => format!("Fetching {kind}…"),
            None if app.is_live() => format!("No source gave {kind} of {}. Add one under [[{kind}]] in the settings; `guardian check` tests it.", incident.service),
            None => format!("No {kind} were known at this moment."),
        });
    };
    let mut content = match (slot.seq, &viewport.page) {
        (Some(seq), Page::Pane(Pane::Trace)) => loaded(context, seq, |evidence| match evidence {
            Evidence::Traces(traces) => Some(trace::pane(context, seq, traces)),
            _ => None,
        }),
        (Some(seq), _) => stored(context, seq, &Detail::Whole),
        (None, _) => PaneContent::new("", 0, |_| PaneRow::default()),
    };
    let problems = slots.iter().filter_map(|slot| Some((slot, slot.content.problem.as_ref()?)));
    let problems = problems
        .filter(|(other, _)| [&slot.subject, &incident.service].contains(&&other.subject))
        .flat_map(|(slot, problem)| {
            let lines =
                line(Tone::Warn, format!("! {} on {}: {problem}", slot.source, slot.subject))
                    .wrap(width);
            lines.into_iter().take(if content.len == 0 { usize::MAX } else { 1 })
        });
    content.head.splice(0..0, Vec::from_iter(problems));
    content.title = line(Tone::Link, format!("[{}]", slot.id))
        .space(1)
        .put(Tone::Strong, &slot.subject)
        .space(2)
        .join(content.title);
    let next = slots[(chosen + 1) % slots.len()];
    let other = if next.subject == slot.subject { &next.source } else { &next.subject };
    let choice = (slots.len() > 1).then(|| format!("  {}: show {other}", app.key(Move::Source)));
    let source =
        format!("{}, {} ago{}", slot.source, context.since(slot.at), choice.unwrap_or_default());
    let gap = if content.note.is_empty() { 0 } else { 2 };
    content.note = line(Tone::Faint, source).space(gap).join(content.note);
    content
}

/// The evidence of an event, or a part of it.
pub(super) fn stored<'a>(context: RenderContext<'a>, seq: u64, detail: &Detail) -> PaneContent<'a> {
    loaded(context, seq, |evidence| {
        Some(match (evidence, detail) {
            (Evidence::Logs(summary), Detail::Pattern(index)) => {
                logs::pattern(context, summary, summary.patterns.get(*index)?)
            }
            (Evidence::Logs(summary), Detail::TraceLogs(id)) => {
                logs::of_trace(context, seq, summary, id)
            }
            (Evidence::Logs(summary), _) => logs::patterns(context, seq, summary),
            (Evidence::Metrics(table), Detail::Metric(index)) => {
                metrics::one(context, seq, table, table.rows.get(*index)?)
            }
            (Evidence::Metrics(table), Detail::Resources { label, value }) => {
                metrics::resources(context, table, label, value)
            }
            (Evidence::Metrics(table), _) => metrics::table(context, seq, table),
            (Evidence::Traces(traces), Detail::Trace(index)) => {
                trace::one(context, seq, traces, *index)?
            }
            (Evidence::Traces(traces), Detail::Span { trace, row }) => {
                trace::span(context, traces.typical.get(*trace)?, *row)?
            }
            (Evidence::Traces(traces), _) => trace::ways_in(context, seq, traces),
            (Evidence::Profile(profile), _) => service::page(context, profile),
            (Evidence::Suspects(diagnosis), _) => suspects::page(context, diagnosis),
            (Evidence::Text(evidence), _) => {
                let mut document = context.document();
                document.text(Tone::Text, &evidence.text);
                document.into_content(&evidence.title)
            }
        })
    })
}

fn loaded<'a>(
    context: RenderContext<'a>,
    seq: u64,
    show: impl FnOnce(&'a Evidence) -> Option<PaneContent<'a>>,
) -> PaneContent<'a> {
    match context.app.evidence_cache.load(seq) {
        Load::Pending => context.saying("Loading…"),
        Load::Erased => context.saying("This content was erased."),
        Load::Failed(why) => {
            PaneContent::saying(Tone::Bad, format!("It could not be loaded: {why}"), context.width)
        }
        Load::Ready(Attachment::Exchange(exchange)) => reasoning::exchange(context, exchange),
        Load::Ready(Attachment::Evidence(evidence)) => {
            show(evidence).unwrap_or_else(|| context.saying("Nothing was found."))
        }
    }
}

pub(super) fn list(context: RenderContext) -> PaneContent {
    let row = move |slot: &&EvidenceSlot| {
        let content = &slot.content;
        let first = Line::default()
            .cell(Tone::Link, format!("[{}]", slot.id), 5)
            .cell(Tone::Strong, slot.kind.name(), 9)
            .cell(Tone::Text, &slot.subject, 16)
            .put(Tone::Text, &content.headline);
        let origin = format!(
            "{}, {} ago, took {}  {}",
            slot.source,
            context.since(slot.at),
            millis(slot.took_ms as f64),
            content.query
        );
        let mut lines = vec![first, Line::default().space(6).put(Tone::Faint, origin)];
        let problem = content.problem.iter().map(|problem| line(Tone::Warn, problem));
        lines.extend(
            problem.flat_map(|problem| line(Tone::Warn, "    ! ").hang(&problem, context.width)),
        );
        let page = slot.seq.map(|seq| Page::Stored(seq, Detail::Whole));
        PaneRow { lines, ..PaneRow::default() }.keyed(slot.id).opens(page).copies(&content.query)
    };
    let mut pane_content =
        PaneContent::list("Evidence", context.app.evidence_cache.slots.iter().collect(), row)
            .or_saying("No source has answered yet.");
    pane_content.note =
        line(Tone::Faint, format!("{} copies the query", context.app.key(Move::Copy)));
    pane_content.filtered(&context.viewport.query)
}
