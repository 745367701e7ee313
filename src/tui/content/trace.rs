//! Traces by their three ways in: by error, by latency and by id.

use super::{RenderContext, waterfall};
use crate::evidence::traces::{TraceSummary, TraceView};
use crate::incident::{Evidence, EvidenceKind, Lookup};
use crate::text::SafeText;
use crate::text::human::{count, millis, percent};
use crate::tui::command::Show;
use crate::tui::evidence_cache::{EvidenceCache, Held};
use crate::tui::line::{Line, line};
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::{LinkTarget, PaneContent, PaneRow};
use crate::tui::theme::Tone;

/// The trace whose id begins so, if it is at hand.
pub fn trace_page(evidence_cache: &EvidenceCache, id: &str) -> Option<Page> {
    let id = id.to_lowercase();
    evidence_cache.held(EvidenceKind::Traces, "").find_map(|Held { seq, evidence }| {
        let Evidence::Traces(traces) = evidence else { return None };
        let index =
            traces.typical.iter().position(|view| view.overview.trace_id.starts_with(&id))?;
        Some(Page::Stored(seq, Detail::Trace(index)))
    })
}

pub fn trace_lookup(service: &str, id: &str) -> Lookup {
    let (service, trace_id) = (service.to_owned(), Some(id.to_owned()));
    Lookup::Traces { service, error_code: None, slower_than_ms: None, trace_id }
}

pub(super) fn trace_link(context: RenderContext, id: &SafeText) -> PaneRow {
    let service = context.incident().map_or("", |incident| &incident.service);
    let link =
        context.reach(trace_page(&context.app.evidence_cache, id), trace_lookup(service, id));
    PaneRow::new(line(if link.is_some() { Tone::Link } else { Tone::Text }, id)).leads(link)
}

/// The trace's own records where they can be fetched, and else the patterns that name it.
fn logs_link(context: RenderContext, service: &SafeText, id: &SafeText) -> Option<LinkTarget> {
    let names_it = |held: &Held| match held.evidence {
        Evidence::Logs(logs) => logs.patterns.iter().any(|one| one.trace_ids.contains(id)),
        _ => false,
    };
    let held = context.app.evidence_cache.held(EvidenceKind::Logs, service).find(names_it);
    let held = held.filter(|_| !context.app.may_decide());
    let page = held.map(|logs| Page::Stored(logs.seq, Detail::TraceLogs(id.clone())));
    context.reach(
        page,
        Lookup::Logs { service: service.to_string(), filter: None, trace_id: Some(id.to_string()) },
    )
}

/// The conclusion, and below it the trace that shows it best.
pub(super) fn pane<'a>(
    context: RenderContext<'a>,
    seq: u64,
    traces: &'a TraceSummary,
) -> PaneContent<'a> {
    let headline =
        line(if traces.failed_count > 0 { Tone::Warn } else { Tone::Text }, traces.headline());
    let mut content = match traces.typical.first() {
        Some(view) => tree(context, seq, 0, view, Vec::new()),
        None => PaneContent::list("", Vec::new(), PaneRow::clone),
    };
    let spare = context.height.saturating_sub(content.len);
    content.head = headline.wrap_within(context.width, spare.clamp(1, 3));
    content.note =
        line(Tone::Faint, format!("{}: all errors and waits", context.app.key(Show::Traces)));
    let id = traces
        .typical
        .first()
        .map(|view| String::from_iter(view.overview.trace_id.chars().take(8)));
    content.title = line(Tone::Text, id.unwrap_or_default())
        .space(1)
        .put(Tone::Faint, traces.typical.first().map_or("", |view| &view.reason));
    content
}

pub(super) fn one<'a>(
    context: RenderContext<'a>,
    seq: u64,
    traces: &'a TraceSummary,
    index: usize,
) -> Option<PaneContent<'a>> {
    let view = traces.typical.get(index)?;
    let cause = view
        .overview
        .culprit
        .as_ref()
        .map(|culprit| format!("The failure began at {}", culprit.sentence()));
    let items = cause.into_iter().chain(view.conclusions());
    let mut first = Vec::from_iter(
        items.map(|text| PaneRow::prose(line(Tone::Warn, text).wrap(context.width))),
    );
    let entry = view.rows.iter().find(|span| span.culprit).or(view.rows.first())?;
    let logs = logs_link(context, &entry.service, &view.overview.trace_id);
    first.extend(logs.map(|link| {
        PaneRow::pointer(format!("this trace's logs in {}", entry.service)).leads(link)
    }));
    Some(tree(context, seq, index, view, first))
}

fn tree<'a>(
    context: RenderContext<'a>,
    seq: u64,
    index: usize,
    view: &'a TraceView,
    first: Vec<PaneRow>,
) -> PaneContent<'a> {
    let shown = waterfall::unfolded(view, &context.viewport.folded);
    let culprit = shown
        .iter()
        .position(|span| view.rows[*span].culprit)
        .map(|position| first.len() + position);

    let mut content = PaneContent::new(view.title(), first.len() + shown.len(), move |position| {
        match position.checked_sub(first.len()) {
            Some(span) => waterfall::row(context, seq, index, view, shown[span]),
            None => first[position].clone(),
        }
    });
    content.home = culprit.unwrap_or(0);
    content.note = line(Tone::Faint, "■ critical path");
    content
}

pub(super) fn ways_in<'a>(
    context: RenderContext<'a>,
    seq: u64,
    traces: &TraceSummary,
) -> PaneContent<'a> {
    let mut document = context.document();
    let typical =
        |id: &str| traces.position_of(id).map(|index| Page::Stored(seq, Detail::Trace(index)));
    let entry = |figure: String, tone, text: String| {
        let lines = Line::default()
            .figure(Tone::Strong, figure, 7)
            .space(1)
            .hang(&line(tone, text), context.width);
        PaneRow { lines, ..PaneRow::default() }
    };
    document.text(Tone::Strong, traces.headline());
    document.heading("By error: traces, and where the failure began");
    for error in &traces.errors {
        let tone = if error.background || error.failed == 0 { Tone::Text } else { Tone::Bad };
        document.push(
            entry(count(error.traces as u64), tone, error.sentence())
                .opens(typical(&error.trace_id)),
        );
    }
    document.heading("By latency: the share of slow requests, and what they wait on");
    for wait in &traces.latency.waits {
        let usual =
            wait.baseline_ms.map(|usual| format!(", was {}", millis(usual))).unwrap_or_default();
        let own = if wait.own { " (its own code)" } else { "" };
        let text =
            format!("{} {}{own}: {}{usual}", wait.service, wait.operation, millis(wait.mean_ms));
        document.push(entry(percent(wait.share), Tone::Text, text).opens(typical(&wait.trace_id)));
    }
    document.text(Tone::Faint, traces.latency_line());
    document.heading("By id; :trace ID opens one");
    for (index, view) in traces.typical.iter().enumerate() {
        let row = PaneRow::new(line(Tone::Link, view.title()))
            .opens(Page::Stored(seq, Detail::Trace(index)));
        document.push(row.copies(&view.overview.trace_id));
    }
    document.heading("Left out");
    traces.notes.iter().for_each(|note| document.text(Tone::Faint, note));
    document.into_content("Traces")
}

pub(super) fn span<'a>(
    context: RenderContext<'a>,
    view: &TraceView,
    index: usize,
) -> Option<PaneContent<'a>> {
    let (span, mut document) = (view.rows.get(index)?, context.document());
    let [took, own, critical, start] =
        [span.duration_ms, span.self_ms, span.critical_ms, span.start_ms].map(millis);
    document.field("Took", format!("{took}: {own} in itself, {critical} on the critical path"));
    document.field(
        "Began",
        format!(
            "{start} into the trace, which began at {}",
            context.app.look.zone.in_full(view.overview.start)
        ),
    );
    document.field("Remarks", span.remarks());
    document.field("Span", &span.span_id);
    document.field("Trace", &view.overview.trace_id);
    let service = &span.service;
    document.link(
        format!("this trace's logs in {service}"),
        logs_link(context, service, &view.overview.trace_id),
    );
    document.link(format!("the metrics of {service}"), context.metrics(service));
    document.link(format!("the profile of {service}"), context.profile(service));
    document.heading("Attributes");
    document.pairs(&span.attributes);
    Some(document.into_content(format!("{} {}", span.service, span.operation)))
}
