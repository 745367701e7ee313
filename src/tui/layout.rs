//! Where each pane goes at each size. Panes that share a place are its tabs.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::page::Pane::{self, Events, Incidents, Logs, Metrics, Plan, Timeline, Trace};

/// Below this a review cannot be trusted to show everything, so nothing can be approved.
pub const MIN_SIZE: (u16, u16) = (80, 24);
const GRID: (u16, u16) = (110, 32);
const MIN_WIDTH_FOR_TIMELINE: u16 = 170;

pub struct Regions {
    pub header: Rect,
    pub body: Rect,
    pub scrubber: Rect,
    pub footer: Rect,
}

pub fn is_compact(area: Rect) -> bool {
    area.width < GRID.0 || area.height < GRID.1
}

pub fn is_too_small(area: Rect) -> bool {
    area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1
}

pub fn regions(area: Rect, is_replay: bool) -> Regions {
    let header = if is_compact(area) && !is_replay { 3 } else { 2 };
    let scrubber = if is_replay { 3 - 2 * u16::from(is_compact(area)) } else { 0 };
    let rows = [Length(header), Fill(1), Length(scrubber), Length(1)];
    let [header, body, scrubber, footer] = Layout::vertical(rows).areas(area);
    Regions { header, body, scrubber, footer }
}

pub fn places(area: Rect, is_replay: bool) -> Vec<(Rect, &'static [Pane])> {
    let body = regions(area, is_replay).body;
    if is_compact(area) && is_replay {
        let [top, plan, events] = Layout::vertical([Fill(7), Fill(8), Fill(5)]).areas(body);
        return vec![(top, &[Logs, Metrics, Trace]), (plan, &[Plan]), (events, &[Events])];
    } else if is_compact(area) {
        let [top, plan] =
            Layout::vertical([Fill(1), Length((body.height / 2).min(16))]).areas(body);
        return vec![(top, &[Incidents, Logs, Metrics, Trace, Timeline]), (plan, &[Plan])];
    }
    let [top, middle, bottom] = Layout::vertical([Fill(9), Fill(11), Fill(13)]).areas(body);
    let left = (body.width * 9 / 20).min(90);
    let [metrics, trace] = Layout::horizontal([Length(left), Fill(1)]).areas(middle);
    let list = (body.width / 4).min(46);
    let [incidents, logs] = Layout::horizontal([Length(list), Fill(1)]).areas(top);
    let [plan, side] = Layout::horizontal([Fill(3), Fill(2)]).areas(bottom);
    let mut places: Vec<(Rect, &[Pane])> = vec![(metrics, &[Metrics]), (trace, &[Trace])];
    if is_replay {
        places.extend([(top, &[Logs][..]), (plan, &[Plan]), (side, &[Events])]);
    } else if area.width >= MIN_WIDTH_FOR_TIMELINE {
        places.extend([(incidents, &[Incidents][..]), (logs, &[Logs])]);
        places.extend([(plan, &[Plan][..]), (side, &[Timeline])]);
    } else {
        places.extend([
            (incidents, &[Incidents][..]),
            (logs, &[Logs, Timeline]),
            (bottom, &[Plan]),
        ]);
    }
    places
}

/// The cells for text inside a border, a gutter for the cursor and a margin.
pub fn inside(area: Rect) -> (usize, usize) {
    (area.width.saturating_sub(5).into(), area.height.saturating_sub(2).into())
}
