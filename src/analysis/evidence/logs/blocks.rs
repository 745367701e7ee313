//! Reads an input in blocks of whole lines.

use std::io::{self, Read};

use super::MAX_LINE_BYTES;
use super::simd::positions;

/// Small enough for a block and its records to stay in one core's cache.
const BLOCK_BYTES: usize = 32 << 10;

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

    /// Whether the input has no more to give.
    pub fn is_read(&self) -> bool {
        self.is_finished
    }

    /// Leaves the block empty at the end of the input.
    pub fn fill(&mut self, block: &mut Vec<u8>) {
        block.clear();
        block.shrink_to(4 * BLOCK_BYTES);
        // The sample is long enough for many blocks.
        let surplus = self.carry.get(BLOCK_BYTES..).unwrap_or_default();
        if let Some(newline) = memchr::memchr(b'\n', surplus) {
            return block.extend(self.carry.drain(..=BLOCK_BYTES + newline));
        }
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
#[inline(always)]
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut newlines, mut start) = (positions(text, |simd| simd.is(b'\n')), 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let end = newlines.next().or((start < text.len()).then_some(text.len()))?;
            text.get(std::mem::replace(&mut start, end + 1)..end)
        },
    )
}
