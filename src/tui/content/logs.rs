//! Log patterns in the order of their first records, and one pattern down to its raw line.

use super::RenderContext;
use super::chart::{Chart, counts, sparkline};
use super::trace::trace_link;
use crate::evidence::logs::{Level, LogPattern, LogSummary, RateChange};
use crate::text::human::{self, count, millis};
use crate::tui::line::{Line, line};
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

const MIN_WIDTH_FOR_TREND: usize = 80;
const MIN_WIDTH_FOR_GAP: usize = 110;
const MIN_HEIGHT_FOR_HISTOGRAM: usize = 18;
const TREND_CELLS: usize = 8;

fn level_tone(level: Option<Level>) -> Tone {
    match level {
        Some(Level::Error | Level::Fatal) => Tone::Bad,
        Some(Level::Warn) => Tone::Warn,
        Some(Level::Info) | None => Tone::Text,
        Some(Level::Trace | Level::Debug) => Tone::Faint,
    }
}

fn gap(milliseconds: Option<i64>) -> String {
    milliseconds.map(|gap| format!("+{}", millis(gap as f64))).unwrap_or_default()
}

pub(super) fn patterns<'a>(
    context: RenderContext<'a>,
    seq: u64,
    summary: &'a LogSummary,
) -> PaneContent<'a> {
    if !summary.timeline.is_empty() {
        return steps(context, summary);
    }
    let filter = context.viewport.filter.as_ref();
    let kept =
        |pattern: &LogPattern| filter.is_none_or(|filter| filter.matches_pattern(summary, pattern));
    let mut content = listing(context, seq, summary, kept);
    if context.height >= MIN_HEIGHT_FOR_HISTOGRAM {
        content.head.splice(0..0, overview(context, summary));
    }
    if content.len == 0 {
        let why = if filter.is_some() {
            "No pattern matches the filter; Esc clears it."
        } else {
            "No log record falls in this stretch of time."
        };
        content.head = line(Tone::Faint, why).wrap(context.width);
    }
    content.is_filtered = true;
    content.note = line(Tone::Warn, summary.cut.statements().join("; "));
    content
}

/// The patterns that name a trace.
pub(super) fn of_trace<'a>(
    context: RenderContext<'a>,
    seq: u64,
    summary: &'a LogSummary,
    id: &str,
) -> PaneContent<'a> {
    let mut content =
        listing(context, seq, summary, |pattern| pattern.trace_ids.iter().any(|own| *own == id));
    content.title = line(Tone::Text, format!("Log patterns that name trace {id}"));
    content
}

fn listing<'a>(
    context: RenderContext<'a>,
    seq: u64,
    summary: &'a LogSummary,
    keeps: impl Fn(&LogPattern) -> bool,
) -> PaneContent<'a> {
    let kept =
        Vec::from_iter(summary.patterns.iter().enumerate().filter(|(_, pattern)| keeps(pattern)));
    let weight = |pattern: &LogPattern| {
        let is_news = matches!(pattern.change, Some(RateChange::New | RateChange::Surging));
        (
            pattern.level >= Some(Level::Warn) && is_news,
            pattern.level >= Some(Level::Error),
            is_news,
        )
    };
    let telling = kept.iter().enumerate().rev().max_by_key(|(_, (_, pattern))| weight(pattern));
    let home = telling.map_or(0, |(position, _)| position);
    // A few patterns have the room to be read whole.
    let wraps = context.app.wraps != (kept.len() * 3 / 2 < context.height);
    let mut content = PaneContent::list(
        summary.headline().replace("->", "→"),
        kept,
        move |(index, pattern)| {
            row(context, pattern, wraps).opens(Page::Stored(seq, Detail::Pattern(*index)))
        },
    );
    content.home = home;
    let names =
        ["FIRST", "GAP", "LVL", "COUNT", "TREND"].map(|name| (Tone::Faint, name.to_owned()));
    content.headed(
        (context.height > 6).then(|| columns(context.width, names).put(Tone::Faint, "MESSAGE")),
    )
}

fn columns(width: usize, [time, gap, level, count, trend]: [(Tone, String); 5]) -> Line {
    let mut cells =
        Line::default().cell(time.0, time.1, if width >= MIN_WIDTH_FOR_GAP { 12 } else { 8 });
    if width >= MIN_WIDTH_FOR_GAP {
        cells = cells.figure(gap.0, gap.1, 7);
    }
    cells = cells.cell(level.0, level.1, 3).figure(count.0, count.1, 7);
    if width >= MIN_WIDTH_FOR_TREND { cells.cell(trend.0, trend.1, TREND_CELLS) } else { cells }
}

fn row(context: RenderContext, pattern: &LogPattern, wraps: bool) -> PaneRow {
    let tone = level_tone(pattern.level);
    let format = if context.width >= MIN_WIDTH_FOR_GAP { "%H:%M:%S%.3f" } else { "%H:%M:%S" };
    let start = columns(
        context.width,
        [
            (
                Tone::Faint,
                pattern
                    .first
                    .map(|at| context.app.look.zone.format(at, format))
                    .unwrap_or_default(),
            ),
            (Tone::Faint, gap(pattern.gap_ms)),
            (tone, pattern.level.map_or("", Level::short).to_owned()),
            (Tone::Text, count(pattern.count)),
            (
                if tone == Tone::Text { Tone::Accent } else { tone },
                sparkline(&counts(&pattern.buckets), TREND_CELLS),
            ),
        ],
    );
    let change = match pattern.change {
        Some(RateChange::Gone) => line(Tone::Faint, "GONE "),
        Some(change) => line(Tone::Link, change.name().to_uppercase()).space(1),
        None => Line::default(),
    };
    let mut message = change.join(template(&pattern.template, tone));
    if let Some(source) = &pattern.source {
        message = message.space(2).put(Tone::Faint, source);
    }
    let lines = if wraps { start.hang(&message, context.width) } else { vec![start.join(message)] };
    PaneRow { lines, ..PaneRow::default() }
        .keyed((&pattern.template, pattern.level))
        .copies(&pattern.example)
}

fn template(text: &str, tone: Tone) -> Line {
    let mut parts = text.split("<*>");
    let first = line(tone, parts.next().unwrap_or_default());
    parts.fold(first, |shown, part| shown.put(Tone::Faint, "<*>").put(tone, part))
}

/// The fields that never change, and a histogram of all records with the errors among them.
fn overview(context: RenderContext, summary: &LogSummary) -> Vec<Line> {
    let total = |min: Option<Level>| {
        let mut sums: Vec<u64> = Vec::new();
        for pattern in summary.patterns.iter().filter(|pattern| pattern.level >= min) {
            sums.resize(sums.len().max(pattern.buckets.len()), 0);
            sums.iter_mut()
                .zip(&pattern.buckets)
                .for_each(|(sum, n)| *sum = sum.saturating_add(*n));
        }
        sums
    };
    let errors = total(Some(Level::Error));
    let common = summary.common.iter().map(|(name, value)| format!(" {name}={value}"));
    let always = if summary.common.is_empty() { "" } else { "   in every record:" };
    let legend = line(Tone::Accent, "Records")
        .put(Tone::Bad, if errors.is_empty() { "" } else { ", ▓ errors" });
    let mut lines =
        vec![legend.put(Tone::Faint, always).put(Tone::Text, String::from_iter(common))];
    lines.extend(histogram(context, summary, [&total(None), &errors], Tone::Accent));
    lines
}

fn histogram(
    context: RenderContext,
    summary: &LogSummary,
    buckets: [&[u64]; 2],
    tone: Tone,
) -> Vec<Line> {
    let [values, failing] = &buckets.map(counts);
    let Some((from, to)) = summary.first.zip(summary.last).filter(|_| !values.is_empty()) else {
        return Vec::new();
    };
    let chart = Chart { values, comparison: &[], failing, from, to, tone, show: &human::number };
    chart.lines(context, (context.height / 6).clamp(2, 6))
}

fn steps<'a>(context: RenderContext<'a>, summary: &'a LogSummary) -> PaneContent<'a> {
    let mut content = PaneContent::list(
        "One trace's records, in order",
        summary.timeline.iter().collect(),
        move |step| {
            let tone = level_tone(step.level);
            let start = Line::default()
                .cell(
                    Tone::Faint,
                    step.time
                        .map(|at| context.app.look.zone.format(at, "%H:%M:%S%.3f"))
                        .unwrap_or_default(),
                    12,
                )
                .figure(if step.slowest { Tone::Warn } else { Tone::Faint }, gap(step.gap_ms), 7)
                .cell(tone, step.level.map_or("", Level::short), 3)
                .cell(Tone::Accent, step.service.as_deref().unwrap_or_default(), 12);
            let slowest = line(Tone::Warn, if step.slowest { "SLOWEST GAP " } else { "" });
            let page = Page::Text { title: "Log record".into(), text: step.message.clone() };
            PaneRow::new(start.join(slowest).put(tone, &step.message))
                .opens(page)
                .copies(&step.message)
        },
    );
    content.note = line(Tone::Warn, summary.cut.statements().join("; "));
    content.filtered(&context.viewport.query)
}

pub(super) fn pattern<'a>(
    context: RenderContext<'a>,
    summary: &LogSummary,
    pattern: &LogPattern,
) -> PaneContent<'a> {
    let (mut document, zone) = (context.document(), &context.app.look.zone);
    let tone = level_tone(pattern.level);
    document.lines(template(&pattern.template, tone).wrap(context.width));
    let before = pattern
        .baseline_count
        .map(|before| format!(", {} of them before the onset", count(before)));
    let change = pattern.change.map(|change| format!(" ({})", change.name()));
    document.field(
        "Count",
        format!(
            "{}{}{}",
            count(pattern.count),
            before.unwrap_or_default(),
            change.unwrap_or_default()
        ),
    );
    if let Some((first, last)) = pattern.first.zip(pattern.last) {
        document.field("Seen", format!("{} to {}", zone.in_full(first), zone.time(last)));
    }
    document.field("Source", pattern.source.as_deref().unwrap_or_default());
    document.heading("The first record");
    document.text(Tone::Text, &pattern.example);
    document.heading("Commonest values");
    document.pairs(pattern.variables.iter().map(|variable| {
        let values =
            variable.values.iter().map(|one| format!("{} ×{}", one.value, count(one.count)));
        let values = Vec::from_iter(values.chain(variable.more.then(|| "and others".into())));
        (if variable.name.is_empty() { "<*>" } else { &variable.name }, values.join(", "))
    }));
    document.heading("Traces");
    pattern.trace_ids.iter().for_each(|id| document.push(trace_link(context, id)));
    document.heading("In every record of this log");
    document.pairs(&summary.common);
    let tone = if tone == Tone::Text { Tone::Accent } else { tone };
    document.into_content("Log pattern").headed(histogram(
        context,
        summary,
        [&pattern.buckets, &[]],
        tone,
    ))
}
