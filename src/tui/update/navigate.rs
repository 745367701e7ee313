//! Getting around: the cursor, the focus, pages, folds and the mouse.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use crate::incident::ActionState;
use crate::tui::command::Move;
use crate::tui::dialog::{Confirm, PromptPurpose};
use crate::tui::message::{Effect, EngineRequest};
use crate::tui::model::{App, Mode};
use crate::tui::page::{Detail, Page, Pane};
use crate::tui::pane_content::{LinkTarget, PaneRow};
use crate::tui::{content, view};

const WHEEL_ROWS: isize = 3;

/// How many rows a mouse event scrolls.
pub fn wheel(mouse: MouseEvent) -> isize {
    match mouse.kind {
        MouseEventKind::ScrollDown => WHEEL_ROWS,
        MouseEventKind::ScrollUp => -WHEEL_ROWS,
        _ => 0,
    }
}

impl App {
    pub(super) fn navigate(&mut self, command: Move, argument: &str) {
        match command {
            Move::Down => self.step(1),
            Move::Up => self.step(-1),
            Move::Top => self.place_cursor(0),
            Move::Bottom => self.place_cursor(usize::MAX),
            Move::PageDown => self.step(self.half_page()),
            Move::PageUp => self.step(-self.half_page()),
            Move::Open => self.follow_link(),
            Move::Back => self.go_back(),
            Move::Quit if self.pages.is_empty() => self.quit(),
            Move::Quit => self.close_page(),
            Move::Search => self.prompt(PromptPurpose::Query),
            Move::NextMatch => self.find(1),
            Move::PreviousMatch => self.find(-1),
            Move::Copy => self.copy(),
            _ if matches!(self.mode, Mode::Picker(_)) => {}
            Move::NextPane => self.cycle_focus(1),
            Move::PreviousPane => self.cycle_focus(-1),
            Move::Pane(number) => {
                let pane = self.tab_order().into_iter().find(|pane| pane.number() == number);
                match (pane.unwrap_or(Pane::Events), argument) {
                    (pane, "") => self.move_focus(pane),
                    (pane, _) => {
                        self.look_up_in(pane, argument).unwrap_or_else(|why| self.complain(why))
                    }
                }
            }
            Move::Zoom => self.is_zoomed ^= self.pages.is_empty(),
            Move::Fold => self.fold_span(Some(true)),
            Move::Unfold => self.fold_span(Some(false)),
            Move::ToggleFold => self.fold_span(None),
            Move::Source => self.next_source(),
            Move::Freeze => self.evidence_cache.is_frozen ^= true,
            Move::Wrap => self.wraps ^= true,
            Move::Palette => self.prompt(PromptPurpose::Palette),
        }
    }

    pub(super) fn quit(&mut self) {
        let running = self.board.actions().find(|(_, action)| action.state == ActionState::Running);
        match running.filter(|_| self.stale.is_none()) {
            Some((id, _)) => self.confirm(Confirm::quit(id)),
            None => self.effects.push(Effect::Quit),
        }
    }

    pub fn selected(&self) -> Option<PaneRow> {
        let (content, cursor, _) = self.front_content();
        content.row(cursor.index)
    }

    fn half_page(&self) -> isize {
        (self.front_content().2 / 2).max(1).cast_signed()
    }

    fn step(&mut self, rows: isize) {
        let index = self.front_content().1.index;
        let is_unselected =
            self.current.is_none() && self.front().page == Page::Pane(Pane::Incidents);
        self.place_cursor(if is_unselected { 0 } else { index.saturating_add_signed(rows) });
    }

    fn place_cursor(&mut self, index: usize) {
        let (content, cursor, _) = self.front_content();
        let cursor = cursor.moved_to(index, &content);
        let link = content.row(cursor.index).and_then(|row| row.link);
        drop(content);
        // What a person is reading stays, whoever is suspected next.
        let source = content::sources_of(self, self.front()).first().map(|slot| slot.id);
        let front = self.front_mut();
        (front.cursor, front.source) = (cursor, front.source.or(source));
        let is_events = self.front().page == Page::Pane(Pane::Events);
        match (link, &mut self.mode) {
            (Some(LinkTarget::Incident(id)), _) => self.select(id),
            (_, Mode::Replay(player)) if is_events => player.pause_at(cursor.index),
            _ => {}
        }
    }

    fn follow_link(&mut self) {
        match (self.selected().and_then(|row| row.link), &mut self.mode) {
            (Some(LinkTarget::Page(page)), _) => self.open(page),
            (Some(LinkTarget::LookUp(lookup)), _) => {
                self.look_up(lookup).unwrap_or_else(|why| self.complain(why))
            }
            (Some(LinkTarget::Command(command)), _) => self.run(command, ""),
            (Some(LinkTarget::Incident(id)), _) => {
                self.select(id);
                self.focus(Pane::Logs);
                self.move_focus(Pane::Plan);
            }
            (Some(LinkTarget::Replay(index)), Mode::Picker(picked)) => {
                *picked = Some(index);
                self.effects.push(Effect::Quit);
            }
            (Some(LinkTarget::Replay(index)), _) => {
                if let Some(summary) = self.history.iter().flatten().nth(index) {
                    self.ask(EngineRequest::Records(summary.id));
                }
            }
            (None, _) => {}
        }
    }

    fn go_back(&mut self) {
        if !self.front().query.is_empty() {
            _ = self.set_query("");
        } else if self.pages.is_empty() {
            self.is_zoomed = false;
        } else {
            self.close_page();
        }
    }

    fn close_page(&mut self) {
        match self.mode {
            Mode::Picker(_) if self.pages.len() == 1 => self.effects.push(Effect::Quit),
            _ => _ = self.pages.pop(),
        }
    }

    pub(super) fn move_focus(&mut self, pane: Pane) {
        self.pages.clear();
        self.focus(pane);
        self.arrange_incidents();
        // Until now its cursor went to the most telling row. New data must not move it any more.
        if self.is_live() && matches!(pane, Pane::Logs | Pane::Metrics | Pane::Trace) {
            let (content, cursor, _) = self.front_content();
            let cursor = cursor.moved_to(cursor.index, &content);
            drop(content);
            self.front_mut().cursor = cursor;
        }
    }

    fn cycle_focus(&mut self, step: isize) {
        let panes = self.tab_order();
        let index = panes.iter().position(|pane| self.panes[0].page == Page::Pane(*pane));
        let next = (index.unwrap_or(0) + panes.len()).saturating_add_signed(step);
        self.move_focus(panes[next % panes.len()]);
    }

    /// Filters or searches as the person types. A log filter that is not valid yet says why.
    pub fn set_query(&mut self, query: &str) -> Result<(), String> {
        let is_log_filter = content::shows_patterns(self, self.front());
        let front = self.front_mut();
        if is_log_filter {
            front.filter = Some(query.parse().map_err(|error| format!("{error}"))?);
        }
        query.trim().clone_into(&mut front.query);
        if query.trim().is_empty() {
            front.filter = None;
        } else if !self.front_content().0.is_filtered {
            self.find(0);
        }
        Ok(())
    }

    /// Goes to the nearest match: after the cursor, before it, or with 0 from it on.
    fn find(&mut self, direction: isize) {
        let query = self.front().query.clone();
        let (content, cursor, _) = self.front_content();
        let position = |far: usize| match direction {
            ..0 => (cursor.index + 2 * content.len - far - 1) % content.len,
            _ => (cursor.index + far).saturating_add_signed(direction) % content.len,
        };
        let matches = |index: &usize| {
            content.is_filtered || content.row(*index).is_some_and(|row| row.holds(&query))
        };
        let found = (0..content.len).map(position).find(matches);
        drop(content);
        match found {
            _ if query.is_empty() => {
                self.complain(format!("search with {} first", self.key(Move::Search)))
            }
            Some(index) => self.place_cursor(index),
            None => self.complain(format!("nothing here matches {query:?}")),
        }
    }

    fn copy(&mut self) {
        let Some(row) = self.selected() else { return };
        let text = row.copy.clone().unwrap_or_else(|| row.text());
        let text = crate::text::SafeText::from(text);
        self.say(format!("copied: {}", text.one_line(60)));
        self.effects.push(Effect::Copy(text.to_string()));
    }

    fn fold_span(&mut self, fold: Option<bool>) {
        let Some(LinkTarget::Page(Page::Stored(seq, Detail::Span { trace, row }))) =
            self.selected().and_then(|row| row.link)
        else {
            return;
        };
        let Some(span) = content::span_id(self, seq, trace, row) else { return };
        let folded = &mut self.front_mut().folded;
        if fold.unwrap_or(!folded.contains(&span)) {
            folded.insert(span);
        } else {
            folded.remove(&span);
        }
    }

    fn next_source(&mut self) {
        let slots = content::sources_of(self, self.front());
        let shown = content::chosen(&slots, self.front());
        match slots.len() {
            0 => self.complain("the logs, metrics and trace panes have sources to choose from"),
            1 => self.complain("this is the only source of its kind"),
            all => self.front_mut().source = Some(slots[(shown + 1) % all].id),
        }
    }

    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) {
        let is_click = mouse.kind == MouseEventKind::Down(MouseButton::Left);
        let pointer = Position::new(mouse.column, mouse.row);
        let is_held = is_click || mouse.kind == MouseEventKind::Drag(MouseButton::Left);
        if let Some(event) = view::event_at(self, pointer).filter(|_| is_held)
            && let Mode::Replay(player) = &mut self.mode
        {
            return player.pause_at(event);
        }
        let under = self.frame.windows.iter().find(|window| window.area.contains(pointer));
        let Some(window) = under.filter(|_| is_click || wheel(mouse) != 0) else { return };
        let tab = view::tab_at(window, pointer).filter(|_| is_click);
        let row = window.row_at(pointer.y).filter(|_| is_click);
        let is_selected = window.has_focus && row == Some(window.cursor.index);
        if let Some(pane) = tab.or(window.pane) {
            self.move_focus(pane);
        }
        match row {
            Some(_) if is_selected => self.follow_link(),
            Some(index) => self.place_cursor(index),
            None if is_click => {}
            None => self.step(wheel(mouse)),
        }
    }
}
