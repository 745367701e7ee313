//! Finds the separator, the header, and which columns hold the time, labels and values.

use csv::{ReaderBuilder, StringRecord};

use super::{CsvError, number};
use crate::evidence::metrics::title::{WrittenLabels, by_slash};
use crate::evidence::spreadsheet::{MAX_LINES_TO_HEADER, TIME_HEADINGS};
use crate::text::human;

const SEPARATORS: [u8; 4] = *b",;\t|";
const ROWS_CHECKED: usize = 5;

/// With one of these, each row is of one service or one metric.
const KEY_HEADINGS: [&str; 8] =
    ["service", "service_name", "app", "application", "job", "metric", "metric_name", "__name__"];
/// Beside such a column, these hold labels.
const LABEL_HEADINGS: &str = "pod instance host node container namespace cluster env environment region zone version \
    endpoint route path method operation code status status_code le quantile unit";

pub struct CsvLayout {
    separator: u8,
    header_line: usize,
    headings: Vec<String>,
    /// One column, or a date and a time of day.
    time_columns: Vec<usize>,
    label_columns: Vec<usize>,
    value_columns: Vec<usize>,
    /// How many of those name their service before a slash.
    named_columns: usize,
    /// Whether the time column has one of the usual names.
    names_time: bool,
}

pub struct CsvRow {
    pub line: u64,
    pub cells: StringRecord,
}

impl CsvRow {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }
}

impl CsvLayout {
    /// The header is the line near the top that names the most series.
    pub fn find(text: &str) -> Option<Self> {
        let top = lines(text).take(MAX_LINES_TO_HEADER).enumerate();
        let mut candidates = Vec::<Self>::new();
        for (index, line) in top {
            // Below a header with a time, a line that starts with one is a row, however long it is.
            let starts_with_digit =
                line.trim_start_matches('"').starts_with(|first: char| first.is_ascii_digit());
            if !(starts_with_digit && candidates.iter().any(|layout| layout.names_time)) {
                let used = SEPARATORS
                    .into_iter()
                    .filter(|separator| line.contains(char::from(*separator)));
                candidates.extend(used.filter_map(|separator| Self::new(line, index, separator)));
            }
        }
        candidates.into_iter().max_by_key(|layout| {
            (
                layout.names_time,
                layout.named_columns,
                layout.value_columns.len(),
                usize::MAX - layout.header_line,
            )
        })
    }

    fn new(line: &str, header_line: usize, separator: u8) -> Option<Self> {
        let headings = headings(line, separator);
        let named = |name: &str| {
            let is_named = |heading: &String| {
                heading.split([' ', '(']).next().is_some_and(|word| word.eq_ignore_ascii_case(name))
            };
            headings.iter().position(is_named)
        };
        let by_name = match (named("date"), TIME_HEADINGS.into_iter().find_map(named)) {
            (Some(date), Some(time)) if date != time => vec![date, time],
            (_, time) => Vec::from_iter(time),
        };
        let names_time = !by_name.is_empty() && !line.trim_start().starts_with('{');
        let columns = |test: &dyn Fn(&str) -> bool| {
            Vec::from_iter(
                (0..headings.len()).filter(|at| !by_name.contains(at) && test(&headings[*at])),
            )
        };
        let is_key = |heading: &str| KEY_HEADINGS.contains(&&*label_of(heading));
        let is_label = |heading: &str| {
            is_key(heading)
                || LABEL_HEADINGS.split_whitespace().any(|known| known == label_of(heading))
        };
        let mut value_columns = columns(&|heading| by_slash(heading).is_some());
        let (named_columns, mut label_columns) = (value_columns.len(), Vec::new());
        if named_columns == 0 && names_time {
            let has_keys = headings.iter().any(|heading| is_key(heading));
            label_columns = columns(&|heading| has_keys && is_label(heading));
            value_columns =
                columns(&|heading| !(heading.is_empty() || has_keys && is_label(heading)));
        }
        let first = *value_columns.first()?;
        let time_columns = if by_name.is_empty() { vec![first.checked_sub(1)?] } else { by_name };
        Some(Self {
            separator,
            header_line,
            headings,
            time_columns,
            label_columns,
            value_columns,
            named_columns,
            names_time,
        })
    }

    /// Whether the lines below bear the header out. A log line can hold commas, slashes and the
    /// word "time" too.
    pub fn heads_numbers(&self, text: &str) -> bool {
        let below = lines(text).skip(self.header_line + 1).filter(|line| !line.trim().is_empty());
        // The head of a very wide file may end within its first row.
        let whole_cells = |line: &str| {
            let cells = headings(line, self.separator);
            (cells.len() >= self.headings.len() || line.ends_with(['\n', '\r'])).then_some(cells)
        };
        let mut rows = below.take(ROWS_CHECKED).filter_map(whole_cells).peekable();
        if rows.peek().is_none() {
            return self.names_time
                && self.header_line == 0
                && (self.named_columns > 0 || self.value_columns.len() > 100);
        }
        rows.any(|cells| {
            let has_time =
                |at: &usize| cells.get(*at).is_some_and(|cell| cell.contains(char::is_numeric));
            let values = self.series_columns().filter_map(|(at, _)| cells.get(at));
            let readable = values.filter(|cell| number::is_value(cell)).count();
            self.time_columns.iter().all(has_time) && readable * 2 > self.series_columns().count()
        })
    }

    /// As spreadsheets write where the decimal mark is a comma.
    pub fn has_semicolons(&self) -> bool {
        self.separator == b';'
    }

    pub fn series_columns(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.value_columns.iter().map(|column| (*column, self.headings[*column].as_str()))
    }

    pub fn labels(&self, row: &CsvRow) -> WrittenLabels {
        let cells = self
            .label_columns
            .iter()
            .map(|column| (label_of(&self.headings[*column]), row.cell(*column).to_owned()));
        cells.filter(|(label, value)| !value.is_empty() && label != "unit").collect()
    }

    pub fn note_on_unnamed_columns(&self) -> Option<String> {
        let others =
            self.headings.iter().enumerate().filter(|(column, _)| {
                self.named_columns > 0 && !self.time_columns.contains(column)
            });
        let mut unnamed = others.filter(|(column, heading)| {
            !heading.is_empty() && self.value_columns.binary_search(column).is_err()
        });
        let (_, first) = unnamed.next()?;
        let count = human::counted(unnamed.count() as u64 + 1, "such column");
        Some(format!("`{first}` is not named <service>/<metric>; {count} skipped"))
    }

    pub fn time_text(&self, row: &CsvRow) -> String {
        self.time_columns.iter().map(|column| row.cell(*column)).collect::<Vec<_>>().join(" ")
    }

    /// The rows under the header, without blank ones, repeats of the header or a cut-off last line.
    pub fn rows(&self, text: &str, notes: &mut Vec<String>) -> Result<Vec<CsvRow>, CsvError> {
        let expected = self.headings.len();
        let above: usize = lines(text).take(self.header_line + 1).map(str::len).sum();
        let mut rows = Vec::new();
        for cells in records(&text[above..], self.separator) {
            let line =
                cells.position().map_or(0, csv::Position::line) + self.header_line as u64 + 1;
            let row = CsvRow { line, cells };
            let found = (0..row.cells.len()).rfind(|column| !row.cell(*column).is_empty());
            let is_header = self.series_columns().take(1).any(|(at, name)| row.cell(at) == name);
            match found {
                _ if is_header || row.cell(0).starts_with('#') => {}
                Some(last) if last >= expected => {
                    return Err(CsvError::TooManyCells { line, found: last + 1, expected });
                }
                Some(_) => rows.push(row),
                None => {}
            }
        }
        if let Some(row) =
            rows.pop_if(|row| row.cells.len() < expected && !text.ends_with(['\n', '\r']))
        {
            notes.push(format!("line {} is cut off and was skipped", row.line));
        }
        Ok(rows)
    }
}

fn label_of(heading: &str) -> String {
    heading.to_lowercase().replace(['.', ' '], "_")
}

/// Lines with their endings, whether those are LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' })
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    // Text in memory with any number of cells leaves the reader nothing to fail on.
    builder.from_reader(text.as_bytes()).into_records().flatten()
}

/// The cells of a header. One typed by hand may have unquoted separators between its labels.
fn headings(line: &str, separator: u8) -> Vec<String> {
    let mut headings: Vec<String> = Vec::new();
    for cell in &records(line, separator).next().unwrap_or_default() {
        let cell = cell.trim().trim_start_matches('\u{feff}');
        let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
        match headings.last_mut().filter(|open| open.contains('{') && !open.contains('}')) {
            Some(open) => open.extend([",", cell]),
            None => headings.push(cell.to_owned()),
        }
    }
    headings
}
