//! A replay from end to end on one line. Idle time is drawn short, as it is played.

use std::time::Duration;

use ratatui::layout::Position;

use super::margins;
use crate::tui::layout;
use crate::tui::line::{Line, line};
use crate::tui::model::App;
use crate::tui::moment::{Mark, Moment};
use crate::tui::player::{MAX_WAIT, Player};
use crate::tui::theme::Tone;

/// Events that came together still get some room.
const MIN_STEP: Duration = Duration::from_millis(300);
const CLOCKS: usize = 18;

#[derive(Clone, Copy, Default)]
struct ScrubberCell {
    mark: Option<Mark>,
    is_idle: bool,
}

/// The scrubber, its legend, and the present event at more length than the list has room for.
pub fn lines(app: &App, player: &Player, width: usize) -> [Line; 3] {
    let (cells, event_cells) = cells(player, width);
    let here = event_cells[player.position];
    let time = |index: usize| app.look.zone.time(player.moments[index].at);
    let track = cells.iter().enumerate().fold(
        line(Tone::Faint, time(0)).space(1),
        |track, (index, cell)| {
            let (symbol, tone, _) =
                match cell.mark.filter(|mark| *mark > Mark::Other || *mark == Mark::Evidence) {
                    Some(mark) => mark.legend(),
                    None if index == here => ('●', Tone::Focus, ""),
                    None if cell.is_idle => ('┄', Tone::Faint, ""),
                    None if index < here => ('━', Tone::Accent, ""),
                    None => ('─', Tone::Border, ""),
                };
            track.put(if index == here { Tone::Badge } else { tone }, symbol)
        },
    );
    let marks = std::collections::BTreeSet::from_iter(cells.iter().filter_map(|cell| cell.mark));
    let named = marks.into_iter().map(Mark::legend).filter(|(.., name)| !name.is_empty());
    let idle = cells.iter().any(|cell| cell.is_idle).then_some(('┄', Tone::Faint, "idle, skipped"));
    let legend = named.chain(idle).fold(
        Line::default().space(CLOCKS / 2),
        |legend, (symbol, tone, name)| {
            legend.put(tone, symbol).put(Tone::Faint, format!(" {name}  "))
        },
    );
    let Moment { actor, text, .. } = &player.moments[player.position];
    let event = line(Tone::Accent, actor).space(1).put(Tone::Strong, text);
    [track.space(1).put(Tone::Faint, time(player.moments.len() - 1)), legend, event]
}

/// The event that the scrubber shows under the pointer, if that is on it.
pub fn event_at(app: &App, pointer: Position) -> Option<usize> {
    let area = margins(layout::regions(app.area, true).scrubber);
    let player = app.player().filter(|_| area.contains(pointer) && pointer.y == area.y)?;
    let cell = usize::from(pointer.x - area.x).saturating_sub(CLOCKS / 2);
    cells(player, area.width.into()).1.iter().rposition(|event_cell| *event_cell <= cell)
}

/// The cells between the clocks, and for each event the cell that it falls in.
fn cells(player: &Player, width: usize) -> (Vec<ScrubberCell>, Vec<usize>) {
    let width = width.saturating_sub(CLOCKS).max(1);
    let waits = &player.waits;
    let drawn = |wait: &Duration| (*wait).clamp(MIN_STEP, MAX_WAIT);
    let whole: Duration = waits.iter().map(drawn).sum();
    let cell_at =
        |elapsed: Duration| (elapsed.div_duration_f64(whole) * (width - 1) as f64) as usize;
    let (mut cells, mut event_cells) = (vec![ScrubberCell::default(); width], Vec::new());
    let mut elapsed = Duration::ZERO;
    for (index, moment) in player.moments.iter().enumerate() {
        let start = cell_at(elapsed);
        // A round of evidence is a dozen events, and gets one mark.
        let is_repeat = moment.mark == Mark::Evidence
            && index > 0
            && player.moments[index - 1].mark == Mark::Evidence;
        cells[start].mark = cells[start].mark.max((!is_repeat).then_some(moment.mark));
        event_cells.push(start);
        let Some(wait) = waits.get(index) else { break };
        elapsed += drawn(wait);
        if *wait > MAX_WAIT {
            cells[start..cell_at(elapsed)].iter_mut().for_each(|cell| cell.is_idle = true);
        }
    }
    (cells, event_cells)
}
