//! The few headers that most lines of an input have. Checking a line for one of them is several
//! times as fast as working its header out, and one is used only if that gave the same answer on
//! every line of the sample.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::column::{MAX_COLUMNS, level_of};
use super::scan::{Piece, run, until};
use super::text::Cell;
use super::{Parser, stamp};
use crate::evidence::logs::record::{Form, Record};

const MAX_SHORTCUTS: usize = 6;
/// With fewer lines, there is no time to save and too little to check against.
const MIN_LINES: usize = 100;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shortcut {
    /// What comes before the first cell. Here and after each cell, a space stands for one or more.
    opening: Vec<u8>,
    cells: Vec<(Cell, Vec<u8>)>,
    form: Form,
}

impl Parser {
    pub(super) fn learn_shortcuts(&mut self, lines: &[Vec<u8>]) {
        let mut counts: BTreeMap<Shortcut, usize> = BTreeMap::new();
        let mut record = Record::default();
        let mut answer = |parser: &mut Self, line: &[u8]| {
            record.clear();
            let line = Piece::new(line, record.store(line));
            let start = parser.text_header(&mut record, line)?.at;
            let parts = record.parts;
            Some((
                start,
                parts.form,
                parts.time,
                parts.level,
                parts.stream,
                parts.source,
                parts.trace_id,
            ))
        };
        let mut answers = Vec::new();
        for line in lines {
            answers.push(answer(self, line));
            if let Some(&Some((start, form @ (Form::Headed | Form::Relayed), Some(_), ..))) =
                answers.last()
            {
                *counts.entry(Shortcut::of(&line[..start], &self.cells, form)).or_default() += 1;
            }
        }
        let mut candidates = Vec::from_iter(counts);
        candidates.retain(|(shortcut, count)| *count >= MIN_LINES && shortcut.cells.len() > 1);
        // A header that starts like a longer one must be tried after it.
        candidates.sort_by_key(|(shortcut, count)| Reverse((shortcut.cells.len(), *count)));
        for (shortcut, _) in candidates.into_iter().take(MAX_SHORTCUTS) {
            self.shortcuts.push(shortcut);
            if !lines.iter().zip(&answers).all(|(line, expected)| answer(self, line) == *expected) {
                self.shortcuts.pop();
            }
        }
    }

    /// Reads the header by the first shortcut that fits, and gives what follows it.
    #[inline]
    pub(super) fn take_shortcut<'a>(
        &mut self,
        record: &mut Record,
        line: Piece<'a>,
    ) -> Option<Piece<'a>> {
        let mut found = [const { 0..0 }; MAX_COLUMNS];
        'shortcuts: for shortcut in &self.shortcuts {
            let (mut stamp, mut level) = (None, None);
            let Some(mut at) = past(line.bytes, 0, &shortcut.opening) else { continue };
            for ((cell, gap), range) in shortcut.cells.iter().zip(&mut found) {
                let rest = &line.bytes[at..];
                let length = match cell {
                    Cell::Time => stamp::read(rest).map_or(0, |(read, length)| {
                        stamp = Some(read);
                        length
                    }),
                    Cell::Level => {
                        let length = run(rest, |byte| byte.is_ascii_alphabetic());
                        level = level_of(&rest[..length]);
                        level.map_or(0, |_| length)
                    }
                    _ => name_length(rest, gap),
                };
                *range = at as u32..(at + length) as u32;
                match past(line.bytes, at + length, gap) {
                    Some(next) if length > 0 => at = next,
                    _ => continue 'shortcuts,
                }
            }
            let text =
                |range: &Range<u32>| line.take(range.end as usize).after(range.start as usize);
            // With no mark after it, a last cell of letters alone may be the message's first word.
            if let Some((Cell::Field(_) | Cell::Source, gap)) = shortcut.cells.last()
                && gap == b" "
                && text(&found[shortcut.cells.len() - 1]).bytes.iter().all(u8::is_ascii_alphabetic)
            {
                continue;
            }
            for ((cell, _), range) in shortcut.cells.iter().zip(&found) {
                cell.store(record, text(range));
            }
            let parts = &mut record.parts;
            parts.time =
                stamp.and_then(|stamp| self.clock.resolve(stamp, parts.time)).or(parts.time);
            (parts.level, parts.form) = (level.or(parts.level), shortcut.form);
            return Some(super::text::message_after(line, at, shortcut.form));
        }
        None
    }
}

impl Shortcut {
    fn of(header: &[u8], cells: &[(Cell, Range<usize>)], form: Form) -> Self {
        let gap = |range: Range<usize>| {
            let mut gap = header.get(range).unwrap_or_default().to_vec();
            gap.iter_mut().filter(|byte| **byte == b'\t').for_each(|tab| *tab = b' ');
            gap.dedup_by(|next, last| *next == b' ' && *last == b' ');
            gap
        };
        let mut starts = cells.iter().map(|(_, range)| range.start).chain([header.len()]);
        let opening = gap(0..starts.next().unwrap_or(0));
        let cells =
            cells.iter().zip(starts).map(|((cell, range), next)| (*cell, gap(range.end..next)));
        Self { opening, cells: cells.collect(), form }
    }
}

/// The place after the gap, if it stands at this one.
#[inline(always)]
fn past(line: &[u8], mut at: usize, gap: &[u8]) -> Option<usize> {
    for &expected in gap {
        match *line.get(at)? {
            b' ' | b'\t' if expected == b' ' => {
                at += 1 + run(&line[at + 1..], |byte| byte == b' ' || byte == b'\t')
            }
            found if found == expected => at += 1,
            _ => return None,
        }
    }
    Some(at)
}

/// The length of a thread, logger, host or program, given what must follow it.
#[inline(always)]
fn name_length(text: &[u8], gap: &[u8]) -> usize {
    if gap.starts_with(b"]") {
        return until(text, |byte| (byte == b']') | (byte == b'[') | (byte == b'\n'));
    }
    let length =
        until(text, |byte| (byte <= b' ') | (byte == b'|') | (byte == b'=') | (byte == b'"'));
    length - usize::from(length > 0 && gap.starts_with(b":"))
}
