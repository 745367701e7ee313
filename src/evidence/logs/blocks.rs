//! Reads an input in blocks of whole lines, parses the blocks on every core, and hands their lines
//! on in order. What is handed on does not depend on the number of threads.

use std::io::{self, Read};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};

use super::MAX_LINE_BYTES;
use super::parse::Parser;
use super::record::Record;

/// Small enough for a block and its records to stay in one core's cache.
const BLOCK_BYTES: usize = 64 << 10;
/// A block of very short lines is parsed in several goes.
const RECORDS_AT_ONCE: usize = 2048;
/// Records are counted on one thread at a time, so more threads than this would only wait.
const MAX_THREADS: usize = 4;

pub struct Blocks<R> {
    input: R,
    /// What was read past the last whole line.
    carry: Vec<u8>,
    is_finished: bool,
    /// Whether lines end in a carriage return alone.
    has_bare_returns: bool,
    pub error: Option<io::Error>,
    pub long_lines: u64,
}

impl<R: Read> Blocks<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            carry: Vec::new(),
            is_finished: false,
            has_bare_returns: false,
            error: None,
            long_lines: 0,
        }
    }

    /// The first bytes of the input. They are still read as blocks afterwards.
    pub fn sample(&mut self, bytes: usize) -> &[u8] {
        let mut sample = std::mem::take(&mut self.carry);
        self.read_more(&mut sample, bytes);
        self.has_bare_returns = !sample.contains(&b'\n') && sample.contains(&b'\r');
        self.end_lines(&mut sample);
        self.carry = sample;
        &self.carry
    }

    /// Leaves the block empty at the end of the input.
    fn fill(&mut self, block: &mut Vec<u8>) {
        block.clear();
        block.shrink_to(4 * BLOCK_BYTES);
        block.append(&mut self.carry);
        let mut is_cut = false;
        while !self.is_finished {
            let searched = block.len();
            self.read_more(block, BLOCK_BYTES);
            if let Some(newline) = memchr::memrchr(b'\n', &block[searched..]) {
                self.carry.extend(block.drain(searched + newline + 1..));
                if is_cut {
                    let end = memchr::memchr(b'\n', &block[searched..]).unwrap_or(0);
                    block.drain(searched..searched + end);
                }
                break;
            }
            if block.len() > MAX_LINE_BYTES {
                block.truncate(searched);
                is_cut = true;
            }
        }
        self.long_lines += u64::from(is_cut);
    }

    fn read_more(&mut self, block: &mut Vec<u8>, bytes: usize) {
        // `read_to_end` would start each block with many small reads.
        let start = block.len();
        let mut filled = start;
        block.resize(filled + bytes, 0);
        while filled < block.len() && !self.is_finished {
            match self.input.read(&mut block[filled..]) {
                Ok(read @ 1..) => filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                end => (self.is_finished, self.error) = (true, end.err()),
            }
        }
        block.truncate(filled);
        self.end_lines(&mut block[start..]);
    }

    fn end_lines(&self, bytes: &mut [u8]) {
        if self.has_bare_returns {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

/// The lines of a text, without their newlines.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let line = (!text.is_empty()).then(|| &text[..length]);
        text = text.get(length + 1..).unwrap_or_default();
        line
    })
}

/// Gives `take` every line of the input, parsed, in order.
pub fn parse_all<R, F>(blocks: &mut Blocks<R>, parser: &Parser, take: F)
where
    R: Read + Send,
    F: FnMut(&mut Record, &mut Parser) + Send,
{
    let threads =
        if blocks.is_finished { 1 } else { rayon::current_num_threads().min(MAX_THREADS) };
    // `take` travels from each block's thread to the next block's, like a baton.
    let (start, first_turn) = sync_channel(1);
    _ = start.send(take);
    let shared = Mutex::new((blocks, first_turn));
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|| work(&shared, parser.clone()));
        }
        work(&shared, parser.clone());
    });
}

fn work<R, F>(shared: &Mutex<(&mut Blocks<R>, Receiver<F>)>, mut parser: Parser) -> Option<()>
where
    R: Read,
    F: FnMut(&mut Record, &mut Parser),
{
    let (mut block, mut records) = (Vec::new(), Vec::new());
    loop {
        let (pass_on, next_turn) = sync_channel(1);
        let turn = {
            let (blocks, last_turn) = &mut *shared.lock().ok()?;
            blocks.fill(&mut block);
            if block.is_empty() {
                return Some(());
            }
            std::mem::replace(last_turn, next_turn)
        };
        let mut lines = lines(&block);
        let mut parsed = parse_some(&mut lines, &mut parser, &mut records);
        let mut take = turn.recv().ok()?;
        while parsed > 0 {
            records[..parsed].iter_mut().for_each(|record| take(record, &mut parser));
            parsed = parse_some(&mut lines, &mut parser, &mut records);
        }
        _ = pass_on.send(take);
        records
            .iter_mut()
            .filter(|record| record.text.capacity() > BLOCK_BYTES)
            .for_each(Record::clear);
    }
}

fn parse_some<'a>(
    lines: &mut impl Iterator<Item = &'a [u8]>,
    parser: &mut Parser,
    records: &mut Vec<Record>,
) -> usize {
    let mut parsed = 0;
    for line in lines.take(RECORDS_AT_ONCE) {
        if parsed == records.len() {
            records.push(Record::default());
        }
        parser.parse(&mut records[parsed], line);
        parsed += 1;
    }
    parsed
}
