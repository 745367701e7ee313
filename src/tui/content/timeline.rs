//! What happened, in order: the telling events among deploys and commits, or every event of a replay.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::RenderContext;
use crate::diagnosis::TiedChange;
use crate::tui::line::{Line, line, shorten};
use crate::tui::moment::{Mark, Moment};
use crate::tui::page::Page;
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

enum TimelineItem<'a> {
    Event(&'a Moment),
    Change(&'a TiedChange),
    Onset,
}

pub(super) fn pane(context: RenderContext) -> PaneContent {
    // A configured read is asked again with every round, so only a read's first answer is listed.
    let mut reads = BTreeSet::new();
    let telling = context.app.past().iter().filter(|moment| {
        moment.mark > Mark::Evidence || moment.read.is_some_and(|read| reads.insert(read))
    });
    let mut entries: Vec<(Timestamp, _)> =
        telling.map(|moment| (moment.at, TimelineItem::Event(moment))).collect();
    if let Some(diagnosis) = context.app.evidence_cache.diagnosis() {
        entries.extend(
            diagnosis.changes.iter().map(|tied| (tied.change.at, TimelineItem::Change(tied))),
        );
        entries.extend(diagnosis.onset.map(|onset| (onset, TimelineItem::Onset)));
        entries.sort_by_key(|(at, _)| *at);
    }
    let max = if entries.len() * 3 / 2 < context.height { 2 } else { 1 };
    let fitted = move |start: Line, text: &Line| {
        let mut lines = start.hang(text, context.width);
        shorten(&mut lines, max, context.width);
        PaneRow { lines, ..PaneRow::default() }.copies(text.text())
    };
    // As a pane, it is named by its tab.
    let title = if context.app.pages.is_empty() { "" } else { "Timeline" };
    let mut content = PaneContent::list(title, entries, move |(at, entry)| {
        let start = line(Tone::Faint, context.time(*at)).space(1);
        match entry {
            TimelineItem::Event(moment) => {
                let (symbol, text) = event(moment, false);
                fitted(start.join(symbol), &text).keyed(moment.seq).opens(moment.page())
            }
            TimelineItem::Change(tied) => {
                let text =
                    line(if tied.is_candidate { Tone::Warn } else { Tone::Text }, &tied.text);
                fitted(start.put(Tone::Link, "Δ").space(1), &text)
                    .keyed((at, &tied.change.service))
                    .opens(Page::Suspects)
            }
            TimelineItem::Onset => PaneRow::new(start.put(Tone::Bad, "▲ the trouble began"))
                .keyed("onset")
                .opens(Page::Suspects),
        }
    });
    content.home = content.len.saturating_sub(1);
    content.filtered(&context.viewport.query)
}

/// Those still to come are dimmed.
pub(super) fn events(context: RenderContext) -> PaneContent {
    let Some(player) = context.app.player() else { return context.saying("") };
    let (all, position) = (player.moments.len(), player.position);
    let state = if player.due.is_some() { "playing" } else { "paused" };
    let title = format!("{}/{all}  {state} {}x", position + 1, player.speed());
    let mut content = PaneContent::new(title, all, move |index| {
        let moment = &player.moments[index];
        let number = Line::default().figure(Tone::Faint, moment.seq, all.to_string().len());
        let (symbol, text) = event(moment, index > position);
        let shown = number.cell(Tone::Faint, context.time(moment.at), 8).join(symbol).join(text);
        PaneRow::new(shown).keyed(moment.seq).opens(moment.page())
    });
    content.home = position;
    content
}

/// Its symbol, and who did what.
fn event(moment: &Moment, is_ahead: bool) -> (Line, Line) {
    let (symbol, tone, _) = moment.mark.legend();
    let dimmed = |tone| if is_ahead { Tone::Faint } else { tone };
    let text = dimmed(if moment.mark.is_decision() { Tone::Strong } else { Tone::Text });
    let who = if moment.actor == crate::workflow::ENGINE {
        Line::default()
    } else {
        line(dimmed(Tone::Accent), &moment.actor).space(1)
    };
    (
        line(dimmed(tone), symbol).space(1),
        who.put(text, moment.text.trim_end().replace('\n', " | ")),
    )
}
