//! A service's metrics as one table, and one metric as a chart with its breakdown.

use super::RenderContext;
use super::chart::{Chart, sparkline};
use crate::evidence::Window;
use crate::evidence::metrics::{Comparison, Figure, Jump, MetricRow, MetricTable, Standard};
use crate::incident::{Evidence, EvidenceKind, Lookup};
use crate::text::human;
use crate::tui::line::{Line, line};
use crate::tui::page::{Detail, Page};
use crate::tui::pane_content::{LinkTarget, PaneContent, PaneRow};
use crate::tui::theme::Tone;

const MIN_WIDTH_FOR_YESTERDAY: usize = 70;
const FIGURE: usize = 8;
const MAX_TREND_WIDTH: usize = 40;

/// The name and four figures of a table's row, as far as there is room.
fn columns(width: usize, name: (Tone, &str), figures: [(Tone, &str); 4]) -> Line {
    let [now, before, yesterday, change] = figures;
    let wide = width >= MIN_WIDTH_FOR_YESTERDAY;
    let figures = [Some(now), Some(before), wide.then_some(yesterday), Some(change)];
    let start = Line::default().cell(name.0, name.1, (width / 5).clamp(14, 32));
    let figure_width = FIGURE + usize::from(wide);
    figures
        .into_iter()
        .flatten()
        .fold(start, |row, (tone, text)| row.figure(tone, text, figure_width))
}

fn heading(width: usize, name: &str) -> Line {
    let figures = ["NOW", "BEFORE", "YESTERDAY", "CHANGE"].map(|name| (Tone::Faint, name));
    columns(width, (Tone::Faint, name), figures)
}

/// A figure too long for its column, such as a count of bytes without a unit, as `408M`.
fn brief(figure: &Figure) -> String {
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    let value = figure
        .value
        .filter(|_| figure.text.len() > FIGURE && !figure.text.contains(char::is_alphabetic));
    match value
        .and_then(|value| Some((value, scales.into_iter().find(|scale| value.abs() >= scale.0)?)))
    {
        Some((value, (scale, letter))) => human::number(value / scale) + letter,
        None if figure.text.len() > FIGURE => figure.text.replace(" cores", "").replace(' ', ""),
        None => figure.text.to_string(),
    }
}

/// The figures of a row, or of one of its parts.
fn comparison(
    width: usize,
    of: &MetricRow,
    name: &str,
    figures: &Comparison,
    trend: &[Option<f64>],
) -> Line {
    let Comparison { now, baseline, yesterday, change, is_notable, .. } = figures;
    let (strong, loud) = match (of.is_harmed(figures), is_notable) {
        (true, _) => (Tone::Strong, Tone::Bad),
        (false, true) => (Tone::Strong, Tone::Text),
        (false, false) => (Tone::Text, Tone::Faint),
    };
    let change = if change.value.is_some() { &change.text } else { "" };
    let row = columns(
        width,
        (strong, name),
        [
            (strong, &brief(now)),
            (Tone::Faint, &brief(baseline)),
            (Tone::Faint, &brief(yesterday)),
            (loud, change),
        ],
    );
    let row = row.put(loud, if *is_notable { "!" } else { " " });
    let budget = width.saturating_sub(row.width()).min(MAX_TREND_WIDTH);
    row.put(loud, sparkline(trend, budget))
}

/// The steps at the start of the window in which no row has a value. They are not drawn.
fn empty_lead(table: &MetricTable) -> usize {
    let firsts =
        table.rows.iter().filter_map(|row| row.trend.values.iter().position(Option::is_some));
    firsts.min().unwrap_or(0)
}

fn since(curve: &[Option<f64>], lead: usize) -> &[Option<f64>] {
    curve.get(lead..).unwrap_or_default()
}

pub(super) fn table<'a>(
    context: RenderContext<'a>,
    seq: u64,
    table: &'a MetricTable,
) -> PaneContent<'a> {
    let lead = empty_lead(table);
    let mut rows = Vec::from_iter(table.rows.iter().enumerate());
    rows.sort_by_key(|(_, row)| {
        (!row.has_data(), row.standard.is_none() && !row.figures.is_notable)
    });
    let home = rows.iter().position(|(_, row)| row.is_harmed(&row.figures)).unwrap_or(0);
    let mut content = PaneContent::list("", rows, move |(index, row)| {
        let shown = match row.has_data() {
            true => comparison(
                context.width,
                row,
                &row.name,
                &row.figures,
                since(&row.trend.values, lead),
            ),
            false => columns(
                context.width,
                (Tone::Faint, &row.name),
                ["no data", "", "", ""].map(|text| (Tone::Faint, text)),
            ),
        };
        PaneRow::new(shown).keyed(&row.name).opens(Page::Stored(seq, Detail::Metric(*index)))
    });
    content.home = home;
    if context.viewport.page.attachment().is_some() {
        content.title = line(Tone::Text, format!("Metrics of {}", table.service));
    }
    let rates =
        table.rate_seconds.map(|seconds| format!(", rates over {seconds}s")).unwrap_or_default();
    let gap = if table.notes.is_empty() { 0 } else { 2 };
    let now = format!("NOW: {}{rates}", context.time(table.window.end));
    content.note = line(Tone::Warn, table.notes.join("; ")).space(gap).put(Tone::Faint, now);
    content.headed([heading(context.width, "")]).filtered(&context.viewport.query)
}

pub(super) fn one<'a>(
    context: RenderContext<'a>,
    seq: u64,
    table: &MetricTable,
    row: &MetricRow,
) -> PaneContent<'a> {
    let (mut document, lead) = (context.document(), empty_lead(table));
    let jump = |jump: &Option<Jump>| destination(context, seq, table, jump.as_ref()?);
    document.columns(heading(context.width, ""));
    document.push(PaneRow::new(comparison(
        context.width,
        row,
        &row.name,
        &row.figures,
        since(&row.trend.values, lead),
    )));
    if let Some((name, link)) = jump(&row.jump) {
        document.link(name, Some(link));
    }
    for parts in row.breakdown.chunk_by(|one, next| one.label == next.label) {
        document.heading(format!("By {}", parts[0].label));
        for part in parts {
            let shown = comparison(
                context.width,
                row,
                &part.value,
                &part.figures,
                since(&part.trend, lead),
            );
            document.push(PaneRow::new(shown).leads(jump(&part.jump).map(|(_, link)| link)));
        }
    }
    document.heading("What it is");
    document.field("Meaning", &row.meaning);
    document.field("Formula", &row.formula);
    let Window { start, onset, end } = table.window;
    let rates =
        table.rate_seconds.map(|seconds| format!("; a rate covers {seconds}s")).unwrap_or_default();
    document.field("Now", format!("the newest samples up to {}{rates}", context.time(end)));
    document.field(
        "Before",
        format!("the median from {} to {}", context.time(start), context.time(onset)),
    );
    document.field("Peak", &row.figures.peak.text);
    let mut content = document.into_content(format!("{} of {}", row.name, table.service));
    let trend = &row.trend;
    if let (Some(from), Some(to)) = (trend.times.get(lead), trend.times.last()) {
        let tone = if row.is_harmed(&row.figures) && row.standard != Some(Standard::Requests) {
            Tone::Bad
        } else {
            Tone::Accent
        };
        let show = |value| row.unit.show(value);
        let chart = Chart {
            values: since(&trend.values, lead),
            comparison: since(&trend.comparison, lead),
            failing: &[],
            from: *from,
            to: table.window.end.max(*to),
            tone,
            show: &show,
        };
        content.head = chart.lines(context, (context.height * 2 / 5).min(16));
        let compared = if trend.compares_with_yesterday {
            "the same time yesterday"
        } else {
            "the baseline before the incident"
        };
        content.note = line(Tone::Strong, "╌▒ ").put(Tone::Faint, compared);
    }
    content
}

pub(super) fn resources<'a>(
    context: RenderContext<'a>,
    table: &'a MetricTable,
    label: &str,
    value: &str,
) -> PaneContent<'a> {
    let title = format!("{} where {label} is {value}", table.service);
    let content = PaneContent::list(title, table.for_label(label, value), move |(row, part)| {
        PaneRow::new(comparison(
            context.width,
            row,
            &row.name,
            &part.figures,
            since(&part.trend, empty_lead(table)),
        ))
    });
    content.headed([heading(context.width, "")])
}

/// What a jump is called and where it leads, if that evidence is at hand.
fn destination(
    context: RenderContext,
    seq: u64,
    table: &MetricTable,
    jump: &Jump,
) -> Option<(&'static str, LinkTarget)> {
    let service = &table.service;
    let traces =
        context.app.evidence_cache.held(EvidenceKind::Traces, service).find_map(|held| match held
            .evidence
        {
            Evidence::Traces(traces) => Some((held.seq, traces)),
            _ => None,
        });
    let overview = traces.map(|(seq, _)| Page::Stored(seq, Detail::Whole));
    let lookup = |code: Option<&str>| Lookup::Traces {
        service: service.to_string(),
        error_code: code.map(String::from),
        slower_than_ms: None,
        trace_id: None,
    };
    Some(match jump {
        Jump::Resources { label, value } => {
            let detail = Detail::Resources { label: label.clone(), value: value.clone() };
            ("its resources", LinkTarget::Page(Page::Stored(seq, detail)))
        }
        Jump::Logs => ("the logs", context.logs(service)?),
        Jump::SlowTraces => ("what slow requests wait on", context.reach(overview, lookup(None))?),
        Jump::FailingTraces { code: None } => {
            ("the failing traces", context.reach(overview, lookup(None))?)
        }
        Jump::FailingTraces { code: Some(code) } => {
            let typical = traces.and_then(|(seq, all)| {
                Some(Page::Stored(seq, Detail::Trace(all.position_of_error(code)?)))
            });
            ("its traces", context.reach(typical, lookup(Some(code)))?)
        }
    })
}
