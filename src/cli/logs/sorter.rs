//! Sorts more records than fit in memory: sorted runs go to one unnamed file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const RUN_BYTES: usize = if cfg!(test) { 1000 } else { 8 << 20 };

/// Entries sort by time, and at equal times by line.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Nanoseconds since 1970.
    pub position: i64,
    pub line: u64,
    pub has_own_time: bool,
    pub shape: u32,
    /// Holds no newline.
    pub json: Vec<u8>,
}

#[derive(Default)]
pub struct Sorter {
    held: Vec<Entry>,
    held_bytes: usize,
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

struct Run<'a> {
    file: &'a File,
    unread: Range<u64>,
}

impl Sorter {
    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        self.held_bytes += size_of::<Entry>() + entry.json.capacity();
        self.held.push(entry);
        if self.held_bytes >= RUN_BYTES { self.spill() } else { Ok(()) }
    }

    /// Gives `each` every entry, in order.
    pub fn drain(mut self, mut each: impl FnMut(Entry) -> io::Result<()>) -> io::Result<()> {
        if self.file.is_some() {
            self.spill()?;
        }
        let Some(file) = &self.file else {
            self.sort();
            return self.held.into_iter().try_for_each(each);
        };
        let runs = self.runs.iter().cloned().map(|unread| BufReader::new(Run { file, unread }));
        let mut runs: Vec<_> = runs.collect();
        let mut heads = BinaryHeap::new();
        let mut next = |run: usize| {
            let entry = Entry::read(&mut runs[run])?;
            io::Result::Ok(entry.map(|entry| Reverse((entry.key(), run, entry))))
        };
        for run in 0..self.runs.len() {
            heads.extend(next(run)?);
        }
        while let Some(Reverse((_, run, entry))) = heads.pop() {
            each(entry)?;
            heads.extend(next(run)?);
        }
        Ok(())
    }

    fn sort(&mut self) {
        self.held.sort_by_key(Entry::key);
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let mut file = BufWriter::new(self.file.take().map_or_else(tempfile::tempfile, Ok)?);
        let start = file.stream_position()?;
        self.held.drain(..).try_for_each(|entry| entry.write(&mut file))?;
        self.runs.push(start..file.stream_position()?);
        (self.file, self.held_bytes) = (Some(file.into_inner()?), 0);
        Ok(())
    }
}

impl Entry {
    fn key(&self) -> (i64, u64) {
        (self.position, self.line)
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(&self.position.to_le_bytes())?;
        file.write_all(&self.line.to_le_bytes())?;
        file.write_all(&[self.has_own_time.into()])?;
        file.write_all(&self.shape.to_le_bytes())?;
        file.write_all(&self.json)?;
        file.write_all(b"\n")
    }

    fn read(run: &mut impl BufRead) -> io::Result<Option<Self>> {
        if run.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut entry = Self {
            position: i64::from_le_bytes(bytes(run)?),
            line: u64::from_le_bytes(bytes(run)?),
            has_own_time: bytes(run)? == [1],
            shape: u32::from_le_bytes(bytes(run)?),
            json: Vec::new(),
        };
        run.read_until(b'\n', &mut entry.json)?;
        entry.json.pop();
        Ok(Some(entry))
    }
}

fn bytes<const N: usize>(run: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    run.read_exact(&mut bytes).map(|()| bytes)
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min((self.unread.end - self.unread.start) as usize);
        let read = self.file.read_at(&mut buffer[..length], self.unread.start)?;
        self.unread.start += read as u64;
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_entries_come_back_whole_and_in_order() {
        let entry = |line: u64| Entry {
            position: (line * 37 % 101) as i64 - 50,
            line,
            has_own_time: line.is_multiple_of(2),
            shape: 10,
            json: line.to_string().into(),
        };
        let mut sorter = Sorter::default();
        (0..500).try_for_each(|line| sorter.add(entry(line))).unwrap();
        assert!(sorter.runs.len() > 10);
        let (mut sorted, mut expected) = (Vec::new(), Vec::from_iter((0..500).map(entry)));
        let keep = |entry| {
            sorted.push(entry);
            Ok(())
        };
        sorter.drain(keep).unwrap();
        expected.sort();
        assert_eq!(sorted, expected);
    }
}
