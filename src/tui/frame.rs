//! Fits what there is to show to the screen. All that changes with time alone happens here, so
//! that painting changes nothing.

use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::dialog::Panel;
use super::line::Line;
use super::message::Effect;
use super::model::{App, Mode, Now};
use super::page::{Page, Pane};
use super::pane_content::{PaneContent, PaneRow};
use super::viewport::{Cursor, Viewport};
use super::{content, layout};

#[derive(Default)]
pub struct Frame {
    pub windows: Vec<PaneWindow>,
    pub panel: Option<Panel>,
}

/// The visible part of a pane's content.
pub struct PaneWindow {
    pub area: Rect,
    /// `None` for a page.
    pub pane: Option<Pane>,
    pub tabs: &'static [Pane],
    pub has_focus: bool,
    pub title: Line,
    pub note: Line,
    pub head: Vec<Line>,
    /// From the cursor's `top` on.
    pub rows: Vec<PaneRow>,
    pub len: usize,
    pub cursor: Cursor,
    pub query: String,
}

impl App {
    pub fn prepare(&mut self, area: Rect, now: Now) {
        if std::mem::replace(&mut self.area, area) != area {
            self.disarm();
        }
        self.now = now;
        self.flash.take_if(|flash| flash.until.is_some_and(|until| until <= now.instant));
        if let Mode::Replay(player) = &mut self.mode {
            player.advance(now.instant);
        }
        self.load_evidence();
        self.renew_hold();
        let windows =
            self.places().into_iter().map(|(area, tabs)| self.window(area, tabs)).collect();
        self.frame = Frame { windows, panel: self.prepare_dialog() };
    }

    /// When the screen must be drawn again even if nothing arrives.
    pub fn next_change(&self) -> Option<Instant> {
        let into_second =
            Duration::from_nanos(self.now.wall.subsec_nanosecond().unsigned_abs().into());
        let tick = self.is_live().then(|| self.now.instant + Duration::from_secs(1) - into_second);
        let playing = self.player().and_then(|player| player.due);
        let flash = self.flash.as_ref().and_then(|flash| flash.until);
        let arming = self.dialog.as_ref().and_then(|dialog| dialog.arms_at());
        let ahead = [flash, arming].map(|moment| moment.filter(|at| *at > self.now.instant));
        [tick, playing].into_iter().chain(ahead).flatten().min()
    }

    /// The content in front with its cursor, and the lines that it has.
    pub fn front_content(&self) -> (PaneContent<'_>, Cursor, usize) {
        let is_front =
            |tabs: &[Pane]| tabs.iter().any(|tab| Page::Pane(*tab) == self.panes[0].page);
        let place = self.places().into_iter().find(|(_, tabs)| tabs.is_empty() || is_front(tabs));
        let (width, height) = layout::inside(place.map_or(self.area, |(area, _)| area));
        let content = content::of(self, self.front(), width, height);
        let cursor = self.cursor_in(self.front(), &content);
        (content, cursor, height)
    }

    /// The panes of this screen, in the order of their numbers.
    pub fn tab_order(&self) -> Vec<Pane> {
        let places = layout::places(self.area, !self.is_live());
        let mut panes = Vec::from_iter(places.into_iter().flat_map(|(_, tabs)| tabs).copied());
        panes.sort_by_key(|pane| pane.number());
        panes
    }

    /// A page's place has no tabs.
    fn places(&self) -> Vec<(Rect, &'static [Pane])> {
        let is_replay = self.player().is_some();
        let body = layout::regions(self.area, is_replay).body;
        match self.panes[0].page {
            _ if !self.pages.is_empty() => vec![(body, &[])],
            Page::Pane(pane) if self.is_zoomed => {
                vec![(body, std::slice::from_ref(&Pane::ALL[pane as usize]))]
            }
            _ => layout::places(self.area, is_replay),
        }
    }

    fn load_evidence(&mut self) {
        let mut evidence_cache = std::mem::take(&mut self.evidence_cache);
        if let Some(incident) = self.incident() {
            let opened =
                Vec::from_iter(self.pages.iter().filter_map(|open| open.page.attachment()));
            let wanted = evidence_cache.follow(incident, &opened, self.is_live());
            let incident = incident.id;
            self.effects.extend(wanted.into_iter().map(|seq| Effect::Load { incident, seq }));
        }
        self.evidence_cache = evidence_cache;
    }

    fn cursor_in(&self, viewport: &Viewport, content: &PaneContent) -> Cursor {
        match viewport.page {
            // Their selection is the incident or the event on screen.
            Page::Pane(Pane::Incidents | Pane::Events) => {
                viewport.cursor.moved_to(content.home, content)
            }
            _ => viewport.cursor.found(content),
        }
    }

    fn window(&mut self, area: Rect, tabs: &'static [Pane]) -> PaneWindow {
        let is_tab = |open: &Viewport| tabs.iter().any(|tab| open.page == Page::Pane(*tab));
        let place = self.panes.iter().position(is_tab);
        let viewport = place.map_or(self.front(), |place| &self.panes[place]);
        let (width, height) = layout::inside(area);
        let mut content = content::of(self, viewport, width, height);
        content.head.truncate(height.saturating_sub(content.len.min(1)));
        let budget = height - content.head.len();
        let cursor = self.cursor_in(viewport, &content).scrolled(&content, budget);
        let mut used = 0;
        let has_room = |row: &PaneRow| {
            used += row.height();
            used - row.height() < budget
        };
        let window = PaneWindow {
            area,
            pane: tabs.iter().copied().find(|tab| viewport.page == Page::Pane(*tab)),
            tabs,
            has_focus: place.is_none_or(|place| place == 0),
            rows: (cursor.top..)
                .map_while(|index| content.row(index))
                .take_while(has_room)
                .collect(),
            title: std::mem::take(&mut content.title),
            note: std::mem::take(&mut content.note),
            head: std::mem::take(&mut content.head),
            len: content.len,
            cursor,
            query: viewport.query.clone(),
        };
        drop(content);
        match place {
            Some(place) => self.panes[place].cursor = cursor,
            None => self.front_mut().cursor = cursor,
        }
        window
    }
}

impl PaneWindow {
    /// The row that is drawn on this line of the screen.
    pub fn row_at(&self, y: u16) -> Option<usize> {
        let mut left = usize::from(y.checked_sub(self.area.y + 1)?).checked_sub(self.head.len())?;
        let holds_it =
            |row: &PaneRow| left.checked_sub(row.height()).map(|rest| left = rest).is_none();
        Some(self.cursor.top + self.rows.iter().position(holds_it)?)
    }

    pub fn selected(&self) -> Option<&PaneRow> {
        self.rows.get(self.cursor.index.checked_sub(self.cursor.top)?)
    }
}
