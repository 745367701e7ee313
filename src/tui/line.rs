//! A line of text in tones. Whatever is put into one is made safe, so no pane can forget to.

use std::fmt::Display;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Tone;
use crate::text::SafeText;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    parts: Vec<(Tone, String)>,
}

pub fn line(tone: Tone, text: impl Display) -> Line {
    Line::default().put(tone, text)
}

impl Line {
    pub fn put(mut self, tone: Tone, text: impl Display) -> Self {
        let mut text = text.to_string();
        if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            text = SafeText::from(text).replace('\t', "    ");
        }
        if !text.is_empty() {
            self.parts.push((tone, text));
        }
        self
    }

    /// A left-aligned column and the gap after it.
    pub fn cell(self, tone: Tone, text: impl Display, width: usize) -> Self {
        self.join(line(tone, text).clip(width).pad(width + 1))
    }

    /// A right-aligned column and the gap after it.
    pub fn figure(self, tone: Tone, text: impl Display, width: usize) -> Self {
        let figure = line(tone, text).clip(width);
        self.space(width.saturating_sub(figure.width())).join(figure).space(1)
    }

    pub fn space(self, cells: usize) -> Self {
        self.put(Tone::Text, " ".repeat(cells))
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.space(missing)
    }

    pub fn trimmed(&self) -> Self {
        let text = self.text();
        self.slice(text.len() - text.trim_start().len()..text.trim_end().len())
    }

    pub fn join(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self
    }

    /// This line at the left and another at the right. The left one gives way.
    pub fn spread(self, right: Self, width: usize) -> Self {
        let budget = width.saturating_sub(right.width());
        self.clip(budget.saturating_sub(usize::from(!right.is_empty()))).pad(budget).join(right)
    }

    pub fn parts(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.parts.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn text(&self) -> String {
        self.parts().map(|(_, text)| text).collect()
    }

    pub fn width(&self) -> usize {
        self.parts().map(|(_, text)| if text.is_ascii() { text.len() } else { text.width() }).sum()
    }

    /// One row of at most `width` cells, ending in `…` where it was cut.
    pub fn clip(mut self, width: usize) -> Self {
        for (_, text) in self.parts.iter_mut().filter(|(_, text)| text.contains('\n')) {
            *text = text.replace('\n', " ");
        }
        if self.width() <= width {
            return self;
        }
        let kept = self.slice(0..fitting(&self.text(), width.saturating_sub(1)));
        let tone = kept.parts.last().map_or(Tone::Text, |(tone, _)| *tone);
        kept.put(tone, if width > 0 { "…" } else { "" })
    }

    /// Rows of at most `width` cells. No character is lost, not even a space.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let text = self.text();
        let (mut rows, mut start) = (Vec::new(), 0);
        for paragraph in text.split('\n') {
            let end = start + paragraph.len();
            loop {
                let length = first_row(&text[start..end], width);
                rows.push(self.slice(start..start + length));
                start += length;
                if start == end {
                    break;
                }
            }
            start += 1;
        }
        rows
    }

    /// At most so many rows, the last ending in `…` if more would follow.
    pub fn wrap_within(&self, width: usize, max: usize) -> Vec<Self> {
        let mut rows = self.wrap(width);
        shorten(&mut rows, max, width);
        rows
    }

    /// `body` wrapped to the right of this label.
    pub fn hang(self, body: &Self, width: usize) -> Vec<Self> {
        let indent = self.width();
        let mut label = Some(self);
        let rows = body.wrap(width.saturating_sub(indent)).into_iter();
        rows.map(|row| label.take().unwrap_or_default().pad(indent).join(row)).collect()
    }

    /// Gives these bytes of the text another tone.
    pub fn mark(&self, bytes: Range<usize>, tone: Tone) -> Self {
        let marked = self.slice(bytes.clone()).text();
        self.slice(0..bytes.start).put(tone, marked).join(self.slice(bytes.end..usize::MAX))
    }

    fn slice(&self, bytes: Range<usize>) -> Self {
        let (mut parts, mut offset) = (Vec::new(), 0);
        for (tone, text) in self.parts() {
            let from = bytes.start.saturating_sub(offset);
            let to = bytes.end.saturating_sub(offset).min(text.len());
            if let Some(kept) = text.get(from..to).filter(|kept| !kept.is_empty()) {
                parts.push((tone, kept.to_owned()));
            }
            offset += text.len();
        }
        Self { parts }
    }
}

/// Drops the wrapped rows past the first few, and ends the last with `…` if there were any.
pub fn shorten(rows: &mut Vec<Line>, max: usize, width: usize) {
    let dropped = rows.drain(max.min(rows.len())..).next();
    if let Some((last, next)) = rows.last_mut().zip(dropped) {
        let tone = next.parts.last().map_or(Tone::Text, |(tone, _)| *tone);
        *last = std::mem::take(last).put(tone, next.text().trim()).put(tone, "…").clip(width);
    }
}

/// A label in a column of its own, with its value wrapped beside it.
pub fn field(label: &str, value: &Line, width: usize) -> Vec<Line> {
    Line::default().cell(Tone::Faint, label, 9).hang(value, width)
}

/// How many bytes of the text fit into so many cells.
fn fitting(text: &str, width: usize) -> usize {
    if text.as_bytes()[..text.len().min(width + 1)].is_ascii() {
        return text.len().min(width);
    }
    let mut used = 0;
    let overflows = |(_, grapheme): &(usize, &str)| {
        used += grapheme.width();
        used > width
    };
    text.grapheme_indices(true).find(overflows).map_or(text.len(), |(offset, _)| offset)
}

/// The bytes up to the last space that fits, and always some.
fn first_row(text: &str, width: usize) -> usize {
    match fitting(text, width) {
        all if all == text.len() => all,
        0 => text.graphemes(true).next().map_or(0, str::len),
        some => text[..some].rfind(' ').filter(|at| at * 3 > some).map_or(some, |at| at + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_align_and_escapes_stay_text() {
        let cells = Line::default().cell(Tone::Text, "数据库连接", 6).figure(Tone::Text, "🔥", 4);
        assert_eq!((cells.text().as_str(), cells.width()), ("数据…    🔥 ", 12));
        assert_eq!(line(Tone::Text, "a\x1b[2J\nb").clip(20).text(), "a^[[2J b");
    }

    #[test]
    fn wrapping_loses_nothing_at_any_width() {
        let text =
            line(Tone::Text, "ALTER  TABLE 订单 ").put(Tone::Bad, "ADD COLUMN e\u{301}mail ❤️");
        for width in 0..40 {
            let rows = text.wrap(width);
            assert_eq!(rows.iter().map(Line::text).collect::<String>(), text.text());
            assert!(rows.iter().all(|row| row.width() <= width.max(2)), "{width}");
        }
    }
}
