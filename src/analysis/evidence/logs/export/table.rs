//! Records in rows: CSV with a column for the message, and tables that spaces align, as kubectl's.

use std::io::{self, BufRead};

use csv::{ByteRecord, ReaderBuilder};
use serde_json::Value;

use super::{Lines, object};
use crate::evidence::logs::blocks::lines;
use crate::evidence::logs::parse::stamp;
use crate::evidence::spreadsheet::{MAX_LINES_TO_HEADER, TIME_HEADINGS};

const SEPARATORS: [u8; 3] = *b",;\t";
const MESSAGE_HEADINGS: [&str; 12] = [
    "message",
    "@message",
    "msg",
    "line",
    "content",
    "_raw",
    "log",
    "body",
    "text",
    "textpayload",
    "jsonpayload.message",
    "_source.message",
];
/// PostgreSQL's csvlog has no header. An empty name is a column that is left out.
const POSTGRES: [&str; 20] = [
    "time",
    "user",
    "database",
    "pid",
    "client",
    "",
    "",
    "command",
    "",
    "",
    "",
    "error_severity",
    "sql_state",
    "message",
    "detail",
    "hint",
    "",
    "",
    "context",
    "query",
];

pub struct TableLayout {
    names: Vec<String>,
    /// How many lines lie above the first row.
    skipped: usize,
    line_end: u8,
    cells: Cells,
}

enum Cells {
    Separated(u8),
    /// By the place at which each column starts.
    Aligned(Vec<usize>),
}

impl TableLayout {
    pub fn find(head: &[u8]) -> Option<Self> {
        if head.contains(&b'\r') && !head.contains(&b'\n') {
            let head =
                Vec::from_iter(head.iter().map(|byte| if *byte == b'\r' { b'\n' } else { *byte }));
            return Self::find(&head).map(|layout| Self { line_end: b'\r', ..layout });
        }
        let is_blank = |line: &&[u8]| {
            line.trim_ascii().is_empty()
                || line.starts_with(b"sep=")
                || line.trim_ascii() == b"Events:"
        };
        let first = lines(head).take_while(is_blank).count();
        let is_title = |line: &&[u8]| !line.first().is_some_and(u8::is_ascii_digit);
        let titles = lines(head).take(MAX_LINES_TO_HEADER).take_while(is_title).count();
        Self::below(head, first).or_else(|| {
            let is_borne_out = |layout: &Self| layout.has_timed_row(head).unwrap_or(false);
            (first + 1..titles).find_map(|above| Self::below(head, above).filter(is_borne_out))
        })
    }

    /// Any log may have a line that lists columns, so below a title the next line must be a row of them.
    fn has_timed_row(&self, head: &[u8]) -> Option<bool> {
        let Cells::Separated(separator) = self.cells else { return None };
        let is_time = |name: &String| TIME_HEADINGS.contains(&&*name.to_lowercase());
        let above: usize = lines(head).take(self.skipped).map(|line| line.len() + 1).sum();
        let row = reader(head.get(above..)?, separator).into_byte_records().next()?.ok()?;
        let time = row.get(self.names.iter().position(is_time)?)?.trim_ascii();
        let is_unix_time = time.len() >= 10 && time.iter().all(u8::is_ascii_digit);
        Some(row.len() == self.names.len() && (is_unix_time || stamp::read(time).is_some()))
    }

    /// The table whose header or first row has so many lines above it.
    fn below(head: &[u8], above: usize) -> Option<Self> {
        let first = str::from_utf8(lines(head).nth(above)?).ok()?.trim_end();
        let separated = |separator| {
            let names = reader(first.as_bytes(), separator).into_records().next()?.ok()?;
            let names = Vec::from_iter(names.iter().map(|name| name.trim().to_owned()));
            let cells = Cells::Separated(separator);
            let is_postgres = names.len() > 13
                && stamp::read(names[0].as_bytes()).is_some()
                && names[12].len() == 5
                && names[11].len() > 2
                && names[11].starts_with(|letter: char| letter.is_ascii_uppercase());
            match is_postgres {
                true => Some(Self {
                    names: POSTGRES.map(String::from).into(),
                    skipped: above,
                    line_end: b'\n',
                    cells,
                }),
                false => Self::headed(names, above + 1, cells),
            }
        };
        SEPARATORS.into_iter().find_map(separated).or_else(|| {
            let starts = first.char_indices().filter(|(at, letter)| {
                *letter != ' ' && (first[..*at].ends_with("  ") || *at == 0)
            });
            let starts = Vec::from_iter(starts.map(|(at, _)| at));
            // Kubernetes' events are of the type Normal or Warning.
            let name = |name: &[u8]| {
                String::from_utf8_lossy(name).trim().to_lowercase().replace("type", "level")
            };
            Self::headed(
                aligned(first.as_bytes(), &starts).map(name).collect(),
                above + 1,
                Cells::Aligned(starts),
            )
        })
    }

    fn headed(mut names: Vec<String>, skipped: usize, cells: Cells) -> Option<Self> {
        let is_heading = |name: &String| {
            name.len() < 100
                && !name.starts_with(|letter: char| letter.is_ascii_digit())
                && !name.contains(['=', '{'])
        };
        let has_message =
            names.iter().any(|name| MESSAGE_HEADINGS.contains(&&*name.to_lowercase()));
        names
            .iter_mut()
            .filter(|name| name.eq_ignore_ascii_case("line"))
            .for_each(|name| *name = "line".into());
        (names.len() > 1 && has_message && names.iter().all(is_heading)).then_some(Self {
            names,
            skipped,
            line_end: b'\n',
            cells,
        })
    }

    pub fn write_lines(&self, mut input: impl BufRead, lines: &mut Lines<'_>) -> io::Result<()> {
        (0..self.skipped).try_for_each(|_| input.skip_until(self.line_end).map(drop))?;
        let above = self.skipped as u64;
        match &self.cells {
            Cells::Separated(separator) => {
                let (mut rows, mut row) = (reader(input, *separator), ByteRecord::new());
                while rows.read_byte_record(&mut row)? {
                    self.write(
                        lines,
                        above + row.position().map_or(0, csv::Position::line),
                        row.iter(),
                    )?;
                }
            }
            Cells::Aligned(starts) => {
                for (line, row) in (above + 1..).zip(input.split(self.line_end)) {
                    self.write(lines, line, aligned(&row?, starts))?;
                }
            }
        }
        Ok(())
    }

    fn write<'a>(
        &self,
        lines: &mut Lines<'_>,
        line: u64,
        cells: impl Iterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        let cells = self.names.iter().map(String::as_str).zip(cells).map(|(name, cell)| {
            // A message's indentation says that it continues the one before.
            let is_message = MESSAGE_HEADINGS.iter().any(|one| one.eq_ignore_ascii_case(name));
            let cell = if is_message { cell.trim_ascii_end() } else { cell.trim_ascii() };
            (name, String::from_utf8_lossy(cell))
        });
        // Kibana writes a dash for no value, and kubectl a row of them under a header.
        let mut cells =
            Vec::from_iter(cells.filter(|(name, cell)| {
                !name.is_empty() && !cell.trim_matches(['-', ' ']).is_empty()
            }));
        let index =
            |wanted: &str| cells.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted));
        if let Some((date, time)) = index("date").zip(index("time")) {
            cells[time].1 = format!("{} {}", cells[date].1, cells[time].1).into();
            cells.remove(date);
        }
        if cells.iter().all(|(name, cell)| name == cell) {
            return Ok(());
        }
        // Datadog quotes a cell twice.
        let text = |cell: &str| {
            Value::from(
                cell.strip_prefix('"')
                    .and_then(|rest| rest.strip_suffix('"'))
                    .filter(|rest| !rest.contains('"'))
                    .unwrap_or(cell),
            )
            .to_string()
        };
        lines.write(line, &object(cells.iter().map(|(name, cell)| (*name, text(cell)))))
    }
}

fn reader<R: io::Read>(input: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(input)
}

fn aligned<'a>(row: &'a [u8], starts: &[usize]) -> impl Iterator<Item = &'a [u8]> {
    let ends = starts.iter().skip(1).copied().chain([usize::MAX]);
    starts.iter().zip(ends).map(|(start, end)| &row[row.len().min(*start)..row.len().min(end)])
}
