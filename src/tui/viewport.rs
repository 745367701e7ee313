//! A person's place in a pane or page. The cursor follows its row, so new data never moves it.

use std::collections::BTreeSet;

use super::page::Page;
use super::pane_content::PaneContent;
use crate::evidence::logs::Filter;
use crate::incident::EvidenceId;

#[derive(Clone, Debug)]
pub struct Viewport {
    pub page: Page,
    pub cursor: Cursor,
    /// What was typed after `/`.
    pub query: String,
    /// The last query that was a valid log filter.
    pub filter: Option<Filter>,
    /// The keys of folded spans.
    pub folded: BTreeSet<String>,
    /// The evidence that a person chose for this pane.
    pub source: Option<EvidenceId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    pub index: usize,
    /// The first row on screen.
    pub top: usize,
    /// A person put it here.
    is_placed: bool,
    key: Option<u64>,
}

impl Viewport {
    pub fn new(page: Page) -> Self {
        let (cursor, query, folded) = Default::default();
        Self { page, cursor, query, filter: None, folded, source: None }
    }
}

impl Cursor {
    /// On the row with this key, wherever that is.
    pub fn on(key: Option<u64>) -> Self {
        Self { key, is_placed: true, ..Self::default() }
    }

    pub fn is_placed(self) -> bool {
        self.is_placed
    }

    pub fn moved_to(self, index: usize, content: &PaneContent) -> Self {
        let index = index.min(content.len.saturating_sub(1));
        let key = content.row(index).and_then(|row| row.key);
        Self { index, key, is_placed: content.len > 0, top: self.top }
    }

    /// Finds its row again. If that has gone, so has the selection.
    pub fn found(self, content: &PaneContent) -> Self {
        let last = content.len.saturating_sub(1);
        let is_mine = |index: &usize| content.row(*index).is_some_and(|row| row.key == self.key);
        let start = self.index.min(last);
        let mut outward =
            (0..content.len).flat_map(|far| [start + far, start.wrapping_sub(far + 1)]);
        let index = match self.key {
            _ if !self.is_placed => None,
            // The rows may be on their way.
            _ if content.len == 0 => return self,
            None => Some(start),
            Some(_) => outward.find(is_mine),
        };
        match index {
            Some(index) => {
                Self { index, top: (self.top + index).saturating_sub(self.index), ..self }
            }
            None => Self { index: content.home.min(last), ..Self::default() },
        }
    }

    /// Scrolls as little as shows its row in so many lines, and leaves none blank needlessly.
    pub fn scrolled(self, content: &PaneContent, height: usize) -> Self {
        let Some(last) = content.len.checked_sub(1) else { return self };
        let top_that_shows = |index: usize| {
            let mut used = 0;
            let fitting = (0..=index).rev().take_while(|earlier| {
                used += content.row(*earlier).map_or(1, |row| row.height());
                used <= height
            });
            fitting.last().unwrap_or(index)
        };
        // Some of what follows stays in sight. At home, that matters as much as the row.
        let ahead = if self.is_placed { (height / 3).min(2) } else { height / 2 };
        let min = top_that_shows((self.index + ahead).min(last));
        Self { top: self.top.min(top_that_shows(last)).max(min).min(self.index), ..self }
    }
}
