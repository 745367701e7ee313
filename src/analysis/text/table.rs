//! Plain-text tables, aligned by terminal cells.

use std::fmt;
use std::sync::OnceLock;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::SafeText;

/// The width of the terminal, where the process prints to one. For a pipe, no row is ever broken.
pub static TERMINAL_WIDTH: OnceLock<usize> = OnceLock::new();
const GAP: usize = 2;
/// A column of text is narrowed to this before an optional column is left out.
const READABLE_WIDTH: usize = 32;
const MIN_WIDTH: usize = 6;

/// A table whose cells are made safe and kept to one line, unless that is too wide for the terminal.
pub struct Table {
    columns: Vec<TableColumn>,
    rows: Vec<Vec<SafeText>>,
}

struct TableColumn {
    is_right_aligned: bool,
    is_optional: bool,
}

impl Table {
    /// A heading may start with `?` for a column to leave out where there is no room, and then with `>`
    /// to align it to the right.
    pub fn new(headings: &[&str]) -> Self {
        let column = |heading: &&str| TableColumn {
            is_right_aligned: heading.trim_start_matches('?').starts_with('>'),
            is_optional: heading.starts_with('?'),
        };
        let names = headings.iter().map(|heading| heading.trim_start_matches(['?', '>']).into());
        Self { columns: headings.iter().map(column).collect(), rows: vec![names.collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<SafeText>>) {
        let cells = cells.into_iter().take(self.columns.len());
        let one_line = |cell: SafeText| {
            let is_one =
                !cell.ends_with(char::is_whitespace) && !cell.bytes().any(|byte| byte < b' ');
            if is_one { cell } else { cell.one_line(usize::MAX).into() }
        };
        self.rows.push(cells.map(Into::into).map(one_line).collect());
    }

    /// Each column that is shown, with its width.
    fn fitted(&self, max_width: usize) -> Vec<(usize, usize)> {
        let widest = |column: usize| {
            Some((
                column,
                self.rows
                    .iter()
                    .filter_map(|row| row.get(column))
                    .map(|cell| width_of(cell))
                    .max()?,
            ))
        };
        let mut shown = Vec::from_iter((0..self.columns.len()).filter_map(widest));
        let total = |shown: &[(usize, usize)], max: usize| {
            shown.iter().map(|(_, width)| max.min(*width) + GAP).sum::<usize>() - GAP
        };
        while total(&shown, READABLE_WIDTH) > max_width
            && let Some(place) =
                shown.iter().position(|(column, _)| self.columns[*column].is_optional)
        {
            shown.remove(place);
        }
        let widest = shown.iter().map(|(_, width)| *width).max().unwrap_or(0).min(max_width);
        let max = (MIN_WIDTH..=widest)
            .rev()
            .find(|max| total(&shown, *max) <= max_width)
            .unwrap_or(MIN_WIDTH);
        shown.into_iter().map(|(column, width)| (column, width.min(max))).collect()
    }

    fn write(&self, max_width: usize, formatter: &mut impl fmt::Write) -> fmt::Result {
        let shown = self.fitted(max_width);
        let (mut cells, mut line) = (Vec::new(), String::new());
        for row in &self.rows {
            cells.clear();
            cells.extend(
                shown.iter().map(|(column, _)| row.get(*column).map_or("", SafeText::as_str)),
            );
            loop {
                line.clear();
                for (rest, (column, width)) in cells.iter_mut().zip(&shown) {
                    let (part, used) = match width_of(rest) {
                        whole if whole <= *width => (std::mem::take(rest), whole),
                        _ => {
                            let part = take_line(rest, *width);
                            (part, width_of(part))
                        }
                    };
                    let padding = width.saturating_sub(used);
                    let before = if self.columns[*column].is_right_aligned { padding } else { 0 };
                    pad(&mut line, before);
                    line.push_str(part);
                    pad(&mut line, padding - before + GAP);
                }
                writeln!(formatter, "{}", line.trim_end())?;
                if cells.iter().all(|rest| rest.is_empty()) {
                    break;
                }
            }
        }
        Ok(())
    }
}

fn pad(line: &mut String, cells: usize) {
    const SPACES: &str = "                ";
    (0..cells / SPACES.len()).for_each(|_| line.push_str(SPACES));
    line.push_str(&SPACES[..cells % SPACES.len()]);
}

fn width_of(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Takes as many whole words as fit, or else as much of the first.
fn take_line<'a>(rest: &mut &'a str, width: usize) -> &'a str {
    let mut used = 0;
    let overflow = rest.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > width
    });
    let Some((end, grapheme)) = overflow else { return std::mem::take(rest) };
    let at_space =
        rest[..end + grapheme.len()].rfind(' ').filter(|at| !rest[..*at].trim().is_empty());
    let (line, more) = rest.split_at(at_space.unwrap_or(end.max(grapheme.len())));
    *rest = more.trim_start();
    line
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(TERMINAL_WIDTH.get().copied().unwrap_or(usize::MAX), formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_cells_and_escapes_stay_text() {
        let mut table = Table::new(&["NAME", ">N", "NOTE"]);
        table.row(["数据库", "12", "a\nb"]);
        table.row(["db", "3", "\x1b[2J"]);
        assert_eq!(table.to_string(), "NAME     N  NOTE\n数据库  12  a b\ndb       3  ^[[2J\n");
    }

    #[test]
    fn a_narrow_table_loses_its_optional_column_and_no_word() {
        let mut table = Table::new(&[">N", "?TREND", "NOTE"]);
        table.row(["1", "▁▂▃", "the pool of orders is exhausted"]);
        let mut text = String::new();
        table.write(20, &mut text).unwrap();
        assert_eq!(text, "N  NOTE\n1  the pool of\n   orders is\n   exhausted\n");
    }
}
