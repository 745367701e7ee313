//! Paints the frame. It changes nothing.

mod ascii;
mod footer;
mod header;
mod scrubber;
mod window;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

pub use self::scrubber::event_at;
pub use self::window::tab_at;
use super::dialog::Panel;
use super::layout;
use super::line::{Line, line};
use super::model::App;
use super::theme::{Theme, Tone};

const MAX_FLASH_LINES: usize = 3;

struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
}

pub fn draw(app: &App, buffer: &mut Buffer) {
    let area = buffer.area;
    let mut canvas = Canvas { buffer, theme: &app.look.theme };
    canvas.clear(area);
    let regions = layout::regions(area, app.player().is_some());
    let width = usize::from(area.width.saturating_sub(2));
    canvas.lines(margins(regions.header), header::lines(app, width));
    app.frame.windows.iter().for_each(|one| window::draw(&mut canvas, one));
    if let Some(player) = app.player() {
        canvas.lines(margins(regions.scrubber), scrubber::lines(app, player, width));
    }
    match (&app.frame.panel, &app.flash) {
        (Some(panel), _) => canvas.panel(panel),
        (None, Some(flash)) => {
            let lines = line(flash.tone, &flash.text).wrap_within(width, MAX_FLASH_LINES);
            let rect = bottom(area, lines.len());
            canvas.clear(rect);
            canvas.lines(margins(rect), lines);
        }
        (None, None) => canvas.lines(margins(regions.footer), [footer::keys(app, width)]),
    }
    if app.look.settings.ascii {
        ascii::convert(buffer);
    }
}

fn margins(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

fn bottom(area: Rect, lines: usize) -> Rect {
    let height = area.height.min(lines.try_into().unwrap_or(u16::MAX));
    Rect { y: area.bottom() - height, height, ..area }
}

impl Canvas<'_> {
    /// Whole, so that nothing of what was in the cell shows through.
    fn style(&self, tone: Tone) -> Style {
        Style::reset().patch(self.theme.style(Tone::Text)).patch(self.theme.style(tone))
    }

    fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.style(Tone::Text));
    }

    fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        let area = area.intersection(self.buffer.area);
        for (row, line) in area.rows().zip(lines) {
            let mut x = row.x;
            for (tone, text) in line.clip(row.width.into()).parts() {
                let budget = row.right().saturating_sub(x).into();
                let style = self.style(tone);
                (x, _) = self.buffer.set_stringn(x, row.y, text, budget, style);
            }
        }
    }

    /// A badge keeps its own colours, since its text cannot be read on another background.
    fn highlight(&mut self, area: Rect) {
        let page = self.style(Tone::Text).bg;
        let selected = self.theme.style(Tone::Selected).remove_modifier(Modifier::DIM);
        for position in area.intersection(self.buffer.area).positions() {
            if Some(self.buffer[position].bg) == page {
                self.buffer[position].set_style(selected);
            }
        }
    }

    /// The border of what has the keys is heavy, so that colour is not the only sign.
    fn border(&mut self, area: Rect, tone: Tone, is_heavy: bool) {
        let kind = if is_heavy { BorderType::Thick } else { BorderType::Rounded };
        Block::bordered()
            .border_type(kind)
            .border_style(self.theme.style(tone))
            .render(area, self.buffer);
    }

    /// Writes on one line of a border, at its left and at its right.
    fn caption(&mut self, area: Rect, y: u16, left: Line, right: Line) {
        let padded = |text: Line, budget: usize| match text.is_empty() || budget < 4 {
            true => Line::default(),
            false => Line::default().space(1).join(text.clip(budget - 2)).space(1),
        };
        let inner = margins(Rect { y, height: area.height.min(1), ..area });
        let right = padded(right, usize::from(inner.width) / 2);
        let left = padded(left, usize::from(inner.width).saturating_sub(right.width()));
        let x = inner.right().saturating_sub(right.width() as u16);
        self.lines(inner, [left]);
        self.lines(Rect { x, width: inner.right() - x, ..inner }, [right]);
    }

    fn panel(&mut self, panel: &Panel) {
        let screen = self.buffer.area;
        let rule = usize::from(!panel.body.is_empty());
        let mut area = bottom(screen, panel.body.len() + rule + panel.foot.len() + 2);
        if !panel.is_docked {
            let behind = Rect { y: 1, ..screen };
            self.buffer.set_style(behind, self.style(Tone::Faint));
            self.clear(bottom(screen, 1));
            area.width = Panel::width(screen, false);
            (area.x, area.y) = ((screen.width - area.width) / 2, area.y.div_ceil(2));
        }
        self.clear(area);
        self.border(area, panel.tone, true);
        let more = |lines: usize, arrow| {
            line(
                Tone::Warn,
                if lines > 0 { format!("{arrow} {lines} more") } else { String::new() },
            )
        };
        self.caption(area, area.y, panel.title.clone(), more(panel.hidden.0, "↑"));
        let inner = area.inner(Margin::new(2, 1));
        let below = more(panel.hidden.1, " ↓");
        let divider =
            line(Tone::Border, "─".repeat(usize::from(inner.width).saturating_sub(below.width())))
                .join(below);
        let body = panel.body.iter().cloned().chain((rule > 0).then_some(divider));
        self.lines(inner, body.chain(panel.foot.iter().cloned()));
    }
}
