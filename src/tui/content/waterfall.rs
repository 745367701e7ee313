//! One trace as a tree beside a time line.

use std::collections::BTreeSet;

use super::RenderContext;
use crate::evidence::traces::{SpanRow as Span, TraceView};
use crate::incident::Evidence;
use crate::text::human::millis;
use crate::tui::line::{Line, line};
use crate::tui::model::App;
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::PaneRow;
use crate::tui::theme::Tone;

const MIN_WIDTH_FOR_REMARKS: usize = 100;
const MAX_INDENT: usize = 10;

pub fn span_id(app: &App, seq: u64, trace: usize, row: usize) -> Option<String> {
    let Evidence::Traces(traces) = app.evidence_cache.evidence(seq)? else { return None };
    Some(traces.typical.get(trace)?.rows.get(row)?.span_id.to_string())
}

/// The positions of the spans that no folded span hides.
pub fn unfolded(view: &TraceView, folded: &BTreeSet<String>) -> Vec<usize> {
    let mut hidden_below = usize::MAX;
    let is_shown = |(_, span): &(usize, &Span)| {
        let is_shown = span.depth <= hidden_below;
        if is_shown {
            hidden_below =
                if folded.contains(span.span_id.as_str()) { span.depth } else { usize::MAX };
        }
        is_shown
    };
    view.rows.iter().enumerate().filter(is_shown).map(|(index, _)| index).collect()
}

pub(super) fn row(
    context: RenderContext,
    seq: u64,
    trace: usize,
    view: &TraceView,
    index: usize,
) -> PaneRow {
    let span = &view.rows[index];
    let has_children = view.rows.get(index + 1).is_some_and(|next| next.depth > span.depth);
    let fold = match has_children {
        true if context.viewport.folded.contains(span.span_id.as_str()) => "▸ ",
        true => "▾ ",
        false => "  ",
    };
    let depth = if span.depth > MAX_INDENT { format!("[{}] ", span.depth) } else { String::new() };
    let name = Line::default()
        .space(span.depth.min(MAX_INDENT))
        .put(Tone::Faint, depth + fold)
        .put(if span.culprit { Tone::Bad } else { Tone::Accent }, &span.service)
        .space(1)
        .put(if span.critical { Tone::Strong } else { Tone::Text }, &span.operation)
        .put(
            Tone::Warn,
            span.folded.map(|folded| format!(" ×{}", folded.count)).unwrap_or_default(),
        );
    let state = match (span.culprit, span.error) {
        (true, _) => line(Tone::Alarm, "CAUSE"),
        (_, true) => line(Tone::Bad, "ERR"),
        _ => Line::default(),
    };
    let wide = context.width >= MIN_WIDTH_FOR_REMARKS;
    let (names, bars) = if wide {
        ((context.width / 3).min(56), context.width / 5)
    } else {
        ((context.width * 4 / 5).saturating_sub(14), context.width / 5)
    };
    let mut shown = name
        .clip(names)
        .pad(names)
        .figure(Tone::Text, took(span.duration_ms), 7)
        .join(state.pad(6));
    shown = shown.join(bar(span, view.overview.duration_ms, bars));
    if wide {
        shown =
            shown.space(1).put(if span.error { Tone::Bad } else { Tone::Faint }, span.remarks());
    }
    // Fresh evidence brings another trace, in which the same call is the same row to a reader.
    let key = (index, &span.service);
    PaneRow::new(shown).keyed(key).opens(Page::Stored(seq, Detail::Span { trace, row: index }))
}

/// To a hundredth of a millisecond, so that it fits its column.
fn took(milliseconds: f64) -> String {
    millis((milliseconds * 100.0).round() / 100.0)
}

/// Heavy on the critical path, and light off it.
fn bar(span: &Span, whole_ms: f64, cells: usize) -> Line {
    let cell = |milliseconds: f64| (milliseconds / whole_ms * cells as f64).round() as usize;
    let start = cell(span.start_ms).min(cells.saturating_sub(1));
    let length = cell(span.duration_ms).max(1).min(cells - start);
    let tone = if span.error {
        Tone::Bad
    } else if span.critical {
        Tone::Accent
    } else {
        Tone::Faint
    };
    let stroke = if span.critical { "■" } else { "─" };
    Line::default().space(start).put(tone, stroke.repeat(length)).pad(cells)
}
