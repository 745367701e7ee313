//! Curves as text: a sparkline of any width, and a full chart with its comparison and markers.

use jiff::Timestamp;

use super::RenderContext;
use crate::diagnosis::ChangeKind;
use crate::text::human;
use crate::tui::line::{Line, line};
use crate::tui::theme::Tone;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const AXIS: usize = 9;

/// Values in equal steps over a stretch of time.
pub struct Chart<'a> {
    pub values: &'a [Option<f64>],
    pub comparison: &'a [Option<f64>],
    /// The share of each value that is drawn as bad, in a shade of its own.
    pub failing: &'a [Option<f64>],
    pub from: Timestamp,
    pub to: Timestamp,
    pub tone: Tone,
    pub show: &'a dyn Fn(f64) -> String,
}

/// Exactly so many values. Where several share a cell the highest stands, so no spike is lost.
fn resample(values: &[Option<f64>], cells: usize) -> Vec<Option<f64>> {
    let cell = |index: usize| {
        let start = index * values.len() / cells;
        let end = ((index + 1) * values.len() / cells).max(start + 1);
        values.get(start..end)?.iter().flatten().copied().reduce(f64::max)
    };
    (0..cells).map(cell).collect()
}

pub fn sparkline(values: &[Option<f64>], cells: usize) -> String {
    // Full blocks would run into those of the row above.
    human::sparkline(resample(values, cells)).replace('█', "▇")
}

/// Counts as a curve, blank where there were none.
pub fn counts(buckets: &[u64]) -> Vec<Option<f64>> {
    buckets.iter().map(|count| (*count > 0).then_some(*count as f64)).collect()
}

impl Chart<'_> {
    /// `height` lines of plot, then the time axis and the names of the markers.
    pub(super) fn lines(&self, context: RenderContext, height: usize) -> Vec<Line> {
        let cells = context.width.saturating_sub(AXIS + 1);
        let (values, comparison) = (resample(self.values, cells), resample(self.comparison, cells));
        let peak = values
            .iter()
            .chain(&comparison)
            .flatten()
            .fold(0.0, |peak: f64, value| peak.max(*value));
        let eighths = |value: f64| (value / peak * (height * 8) as f64).ceil() as usize;
        let (markers, failing) = (self.markers(context, cells), resample(self.failing, cells));
        let plot = |level: usize| {
            let label = match level {
                0 => (self.show)(0.0),
                _ if level + 1 == height => (self.show)(peak),
                _ => String::new(),
            };
            let axis = Line::default().figure(Tone::Faint, label, AXIS - 1).put(Tone::Border, "│");
            (0..cells).fold(axis, |row, cell| {
                let filled = values[cell]
                    .map_or(0, |value| eighths(value).max(1).saturating_sub(level * 8).min(8));
                let is_compared = comparison[cell]
                    .is_some_and(|value| eighths(value).saturating_sub(1) / 8 == level);
                let is_failing = failing[cell].is_some_and(|value| eighths(value) > level * 8);
                match markers.iter().find(|marker| marker.0 == cell) {
                    _ if is_compared && filled == 8 => row.put(Tone::Faint, '▒'),
                    _ if is_compared && filled == 0 => row.put(Tone::Strong, '╌'),
                    Some((_, tone, _)) if filled == 0 => row.put(*tone, '┊'),
                    Some((_, tone, _)) => row.put(*tone, EIGHTHS[filled]),
                    None if is_failing && filled == 8 => row.put(Tone::Bad, '▓'),
                    None if is_failing => row.put(Tone::Bad, EIGHTHS[filled]),
                    None => row.put(self.tone, EIGHTHS[filled]),
                }
            })
        };
        let mut lines = Vec::from_iter((0..height).rev().map(plot));
        let start = Line::default().space(AXIS + 1).put(Tone::Faint, context.time(self.from));
        lines.push(start.spread(line(Tone::Faint, context.time(self.to)), context.width));
        lines.extend(names(&markers, context.width));
        lines
    }

    /// The cell, tone and name of each deploy, alert and action that falls within the chart.
    fn markers(&self, context: RenderContext, cells: usize) -> Vec<(usize, Tone, String)> {
        let changes = context
            .app
            .evidence_cache
            .diagnosis()
            .into_iter()
            .flat_map(|diagnosis| &diagnosis.changes);
        let deploys =
            changes.map(|tied| &tied.change).filter(|change| change.kind != ChangeKind::Commit);
        let mut moments = Vec::from_iter(
            deploys.map(|change| (change.at, Tone::Link, format!("deploy {}", change.service))),
        );
        if let Some(incident) = context.incident() {
            moments.extend(
                incident.lead_alert().map(|_| (incident.started_at(), Tone::Warn, "alert".into())),
            );
            moments.extend(incident.actions.iter().filter_map(|action| {
                Some((
                    action.execution.as_ref()?.started_at,
                    Tone::Good,
                    format!("action #{}", action.number),
                ))
            }));
        }
        moments.retain(|(at, ..)| (self.from..=self.to).contains(at));
        moments.sort();
        let span = self.to.duration_since(self.from).as_secs_f64();
        let cell = |at: Timestamp| {
            (at.duration_since(self.from).as_secs_f64() / span * cells.saturating_sub(1) as f64)
                as usize
        };
        moments.into_iter().map(|(at, tone, name)| (cell(at), tone, name)).collect()
    }
}

/// Each name under its marker, on the first line where it has room.
fn names(markers: &[(usize, Tone, String)], width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for (cell, tone, name) in markers {
        let (column, length) = (AXIS + 1 + cell, line(*tone, name).width() + 1);
        let (start, text) = match column + length < width {
            true => (column, format!("↑ {name}")),
            false => (column.saturating_sub(length), format!("{name} ↑")),
        };
        let free = lines.iter().position(|taken| taken.width() < start).unwrap_or(lines.len());
        lines.resize(lines.len().max(free + 1), Line::default());
        lines[free] = std::mem::take(&mut lines[free]).pad(start).put(*tone, text);
    }
    lines.truncate(3);
    lines
}
