//! Sorts more records than fit in memory. Each thread writes sorted runs to unnamed files of its
//! own, and the runs are then merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use crate::evidence::logs::Level;

const RUN_BYTES: usize = if cfg!(test) { 1000 } else { 2 << 20 };
/// For all the runs together, as they are merged.
const MERGE_BYTES: usize = if cfg!(test) { 1 } else { 16 << 20 };
const BATCH_BYTES: usize = if cfg!(test) { 500 } else { 120 << 10 };
/// Closing a file of gigabytes takes seconds, so there are several, and each is closed as the merge goes on.
const FIRST_FILE_BYTES: u64 = if cfg!(test) { 20_000 } else { 64 << 20 };
/// An entry is its key, its length and its text.
const HEADER_BYTES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortKey {
    /// Nanoseconds since 1970.
    pub position: i64,
    pub line: u64,
    pub input: u32,
    pub shape: u32,
    pub level: Option<Level>,
    pub has_own_time: bool,
}

/// Entries sort by time, and at equal times by line and by input.
type SortOrder = (i64, u64, u32);

#[derive(Default)]
pub struct Sorter {
    /// The entries that are held, one after another.
    entries: Vec<u8>,
    held: Vec<(SortOrder, Range<usize>)>,
    runs: Vec<SpilledRun>,
    spilled_bytes: u64,
    last_spilled: Option<SortOrder>,
}

struct SpilledRun {
    file: Arc<File>,
    range: Range<u64>,
}

/// Reads one run's entries.
#[derive(Default)]
struct RunReader {
    /// What is not yet in the buffer.
    unread: Option<SpilledRun>,
    buffer: Vec<u8>,
    /// Where the next entry starts in the buffer.
    at: usize,
}

impl Sorter {
    #[inline]
    pub fn add(&mut self, key: SortKey, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.entries.len();
        self.entries.extend_from_slice(&[0; HEADER_BYTES]);
        write(&mut self.entries);
        let entry = &mut self.entries[start..];
        let header = key.header(entry.len());
        entry[..HEADER_BYTES].copy_from_slice(&header);
        self.held.push((key.order(), start..self.entries.len()));
        if self.entries.len() >= RUN_BYTES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        // Files grow with the input, so that any input needs few.
        let has_room =
            |run: &&SpilledRun| run.range.end < FIRST_FILE_BYTES + self.spilled_bytes / 8;
        let (file, start) = match self.runs.last().filter(has_room) {
            Some(last) => (last.file.clone(), last.range.end),
            None => (Arc::new(tempfile::tempfile()?), 0),
        };
        self.write_sorted(&mut &*file)?;
        let end = start + self.entries.len() as u64;
        // A log that is in order makes long runs.
        let goes_on = start > 0 && self.last_spilled <= self.held.first().map(|(order, _)| *order);
        match self.runs.last_mut().filter(|_| goes_on) {
            Some(run) => run.range.end = end,
            None => self.runs.push(SpilledRun { file, range: start..end }),
        }
        self.spilled_bytes += end - start;
        self.last_spilled = self.held.last().map(|(order, _)| *order);
        self.entries.clear();
        self.held.clear();
        Ok(())
    }

    fn write_sorted(&mut self, output: &mut impl Write) -> io::Result<()> {
        self.held.sort_by_key(|(order, _)| *order);
        let mut output = BufWriter::with_capacity(256 << 10, output);
        for adjacent in self.held.chunk_by(|(_, one), (_, next)| one.end == next.start) {
            let (first, last) = (&adjacent[0].1, &adjacent[adjacent.len() - 1].1);
            output.write_all(&self.entries[first.start..last.end])?;
        }
        output.flush()
    }
}

/// Gives `each` every entry of the sorters, in order. Equal entries of one sorter keep their order.
pub fn merge(
    sorters: Vec<Sorter>,
    mut each: impl FnMut(SortKey, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    // `each` takes about as long as the merge, so the two run side by side.
    let (sender, batches) = mpsc::sync_channel(4);
    std::thread::scope(|scope| {
        let merging = scope.spawn(move || merge_runs(sorters, &sender));
        for batch in batches {
            let mut rest = &batch[..];
            while let Some((key, length)) = rest.first_chunk().map(SortKey::from_header) {
                each(key, &rest[HEADER_BYTES..length])?;
                rest = &rest[length..];
            }
        }
        merging.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Sends whole entries in batches, for as long as they are taken.
fn merge_runs(sorters: Vec<Sorter>, batches: &SyncSender<Vec<u8>>) -> io::Result<()> {
    let (mut runs, mut batch) = (Vec::new(), Vec::new());
    for mut sorter in sorters {
        let mut held = RunReader::default();
        sorter.write_sorted(&mut held.buffer)?;
        let spilled = |run| RunReader { unread: Some(run), ..RunReader::default() };
        runs.extend(sorter.runs.into_iter().map(spilled).chain([held]));
    }
    let budget = (MERGE_BYTES / runs.len().max(1)).min(128 << 10);
    let mut heads = BinaryHeap::new();
    for (number, run) in runs.iter_mut().enumerate() {
        heads.extend(run.peek(budget)?.map(|(key, _)| Reverse((key.order(), number))));
    }
    while let Some(Reverse((_, number))) = heads.pop() {
        // Entries mostly come in stretches from one run, which need no turn through the heap.
        let (run, limit) = (&mut runs[number], heads.peek().map(|Reverse(head)| *head));
        while let Some((key, length)) = run.peek(budget)? {
            if limit.is_some_and(|limit| limit < (key.order(), number)) {
                heads.push(Reverse((key.order(), number)));
                break;
            }
            if batch.len() + length > BATCH_BYTES {
                let full = std::mem::replace(&mut batch, Vec::with_capacity(BATCH_BYTES));
                batches.send(full).map_err(io::Error::other)?;
            }
            batch.extend_from_slice(&run.buffer[run.at..run.at + length]);
            run.at += length;
        }
    }
    batches.send(batch).map_err(io::Error::other)
}

impl RunReader {
    /// The next entry's key and length. All of that entry is then in the buffer.
    #[inline]
    fn peek(&mut self, budget: usize) -> io::Result<Option<(SortKey, usize)>> {
        loop {
            let rest = &self.buffer[self.at..];
            let next = rest.first_chunk().map(SortKey::from_header);
            let missing =
                next.map_or(HEADER_BYTES, |(_, length)| length).saturating_sub(rest.len());
            match self.unread.take_if(|_| missing > 0) {
                Some(unread) => self.read_more(unread, missing.max(budget))?,
                None => return Ok(next),
            }
        }
    }

    fn read_more(&mut self, mut unread: SpilledRun, bytes: usize) -> io::Result<()> {
        let bytes = bytes.min((unread.range.end - unread.range.start) as usize);
        let kept = self.buffer.len() - self.at;
        self.buffer.copy_within(self.at.., 0);
        self.buffer.reserve_exact((kept + bytes).saturating_sub(self.buffer.len()));
        self.buffer.resize(kept + bytes, 0);
        unread.file.read_exact_at(&mut self.buffer[kept..], unread.range.start)?;
        (self.at, unread.range.start) = (0, unread.range.start + bytes as u64);
        match unread.range.is_empty() {
            true => rayon::spawn(|| drop(unread)),
            false => self.unread = Some(unread),
        }
        Ok(())
    }
}

impl SortKey {
    fn order(&self) -> SortOrder {
        (self.position, self.line, self.input)
    }

    #[inline]
    fn header(self, length: usize) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(&self.position.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.line.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.input.to_le_bytes());
        bytes[20..24].copy_from_slice(&self.shape.to_le_bytes());
        bytes[24..28].copy_from_slice(&(length as u32).to_le_bytes());
        bytes[28] = self.level.map_or(u8::MAX, |level| level as u8);
        bytes[29] = self.has_own_time.into();
        bytes
    }

    #[inline]
    fn from_header(header: &[u8; HEADER_BYTES]) -> (Self, usize) {
        let key = Self {
            position: i64::from_le_bytes(bytes_at(header, 0)),
            line: u64::from_le_bytes(bytes_at(header, 8)),
            input: u32::from_le_bytes(bytes_at(header, 16)),
            shape: u32::from_le_bytes(bytes_at(header, 20)),
            level: Level::ALL.get(usize::from(header[28])).copied(),
            has_own_time: header[29] == 1,
        };
        (key, u32::from_le_bytes(bytes_at(header, 24)) as usize)
    }
}

#[inline]
fn bytes_at<const N: usize>(header: &[u8; HEADER_BYTES], start: usize) -> [u8; N] {
    std::array::from_fn(|at| header[start + at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_entries_come_back_whole_and_in_order() {
        let scattered: fn(u64) -> i64 = |line| (line * 37 % 101) as i64 - 50;
        for (position, is_in_order) in [(scattered, false), (|line| line as i64 / 7, true)] {
            // Three entries share each line, as the records of an OTLP request do.
            let entry = |number: u64| {
                let line = number / 3;
                let key = SortKey {
                    position: position(line),
                    line,
                    input: 2,
                    shape: 10,
                    level: Level::ALL.get(line as usize % 7).copied(),
                    has_own_time: line.is_multiple_of(2),
                };
                (key, number.to_string().repeat(number as usize % 40).into_bytes())
            };
            let mut sorters = vec![Sorter::default(), Sorter::default(), Sorter::default()];
            for (key, text) in (0..900).map(entry) {
                sorters[key.line as usize / 20 % 2].add(key, |to| to.extend(text)).unwrap();
            }
            let runs = sorters[0].runs.len();
            assert!(if is_in_order { runs == 2 } else { runs > 10 }, "{runs}");
            let (mut sorted, mut expected) = (Vec::new(), Vec::from_iter((0..900).map(entry)));
            let keep = |key, text: &[u8]| {
                sorted.push((key, text.to_vec()));
                Ok(())
            };
            merge(sorters, keep).unwrap();
            expected.sort_by_key(|(key, _)| key.order());
            assert_eq!(sorted, expected);
        }
    }
}
