//! What happened, in order: the telling events among deploys and commits, or every event of a replay.

use jiff::Timestamp;

use super::Scene;
use crate::diagnosis::TiedChange;
use crate::tui::line::{Line, line};
use crate::tui::moment::{Mark, Moment};
use crate::tui::page::Page;
use crate::tui::sheet::{Row, Sheet};
use crate::tui::theme::Tone;

enum Entry<'a> {
    Event(&'a Moment),
    Change(&'a TiedChange),
    Onset,
}

pub(super) fn pane(scene: Scene) -> Sheet {
    let telling = scene.app.past().iter().filter(|moment| moment.mark > Mark::Evidence);
    let mut entries: Vec<(Timestamp, _)> =
        telling.map(|moment| (moment.at, Entry::Event(moment))).collect();
    if let Some(diagnosis) = scene.app.shelf.diagnosis() {
        entries.extend(diagnosis.changes.iter().map(|tied| (tied.change.at, Entry::Change(tied))));
        entries.extend(diagnosis.onset.map(|onset| (onset, Entry::Onset)));
        entries.sort_by_key(|(at, _)| *at);
    }
    let mut sheet = Sheet::list("", entries, move |(at, entry)| {
        let start = line(Tone::Faint, scene.time(*at)).space(1);
        match entry {
            Entry::Event(moment) => event(start, moment, false),
            Entry::Change(tied) => {
                let text = line(Tone::Link, "Δ ")
                    .put(if tied.is_candidate { Tone::Warn } else { Tone::Text }, &tied.text);
                Row::new(start.join(text)).keyed((at, &tied.change.service)).opens(Page::Suspects)
            }
            Entry::Onset => Row::new(start.put(Tone::Bad, "▲ the trouble began"))
                .keyed("onset")
                .opens(Page::Suspects),
        }
    });
    sheet.home = sheet.len.saturating_sub(1);
    sheet.filtered(&scene.viewport.query)
}

/// Those still to come are dimmed.
pub(super) fn events(scene: Scene) -> Sheet {
    let Some(player) = scene.app.player() else { return scene.saying("") };
    let (all, position) = (player.moments.len(), player.position);
    let state = if player.due.is_some() { "playing" } else { "paused" };
    let title = format!("{}/{all}  {state} {}x", position + 1, player.speed());
    let mut sheet = Sheet::new(title, all, move |index| {
        let moment = &player.moments[index];
        let number = Line::default().figure(Tone::Faint, moment.seq, all.to_string().len());
        event(number.cell(Tone::Faint, scene.time(moment.at), 8), moment, index > position)
    });
    sheet.home = position;
    sheet
}

fn event(start: Line, moment: &Moment, is_ahead: bool) -> Row {
    let (symbol, tone, _) = moment.mark.legend();
    let dimmed = |tone| if is_ahead { Tone::Faint } else { tone };
    let text = dimmed(if moment.mark.is_decision() { Tone::Strong } else { Tone::Text });
    let who = if moment.actor == crate::workflow::ENGINE {
        Line::default()
    } else {
        line(dimmed(Tone::Accent), &moment.actor).space(1)
    };
    let shown = start.put(dimmed(tone), symbol).space(1).join(who).put(text, &moment.text);
    Row::new(shown).keyed(moment.seq).opens(moment.page())
}
