//! Tests sixteen bytes at once. Over the short distances within a line this beats `memchr`, and
//! it can look for whole classes of bytes.

use std::ops::{BitOr, Range};

use wide::i8x16;

pub const LANES: usize = 16;

/// Sixteen bytes of a text.
#[derive(Clone, Copy)]
pub struct Lanes(i8x16);

/// Which of the lanes passed a test.
#[derive(Clone, Copy)]
pub struct Marks(i8x16);

impl Lanes {
    /// The bytes from a place on, and zeros past the text's end.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        match chunk_at(text, at) {
            Some(bytes) => Self::new(*bytes),
            None => Self::new(last_bytes(text, at).to_le_bytes()),
        }
    }

    #[inline(always)]
    fn new(bytes: [u8; LANES]) -> Self {
        Self(wide::u8x16::from_array(bytes).cast_signed())
    }

    #[inline(always)]
    pub fn is(self, byte: u8) -> Marks {
        Marks(self.0.simd_eq(i8x16::splat(byte.cast_signed())))
    }

    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> Marks {
        // The processor compares signed numbers, so the range is moved to start at the lowest.
        let moved = self.0 + i8x16::splat(0x80_u8.wrapping_sub(first).cast_signed());
        Marks(moved.simd_lt(i8x16::splat((0x81 + (last - first)).cast_signed())))
    }

    #[inline(always)]
    pub fn digits(self) -> Marks {
        self.within(b'0', b'9')
    }

    #[inline(always)]
    pub fn letters(self) -> Marks {
        Self(self.0 | i8x16::splat(0x20)).within(b'a', b'z')
    }
}

impl Marks {
    /// A bit for each lane, the first in the lowest.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.to_bitmask()
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The first place in the range whose byte passes the test, or else the range's end. It is quickest
/// where the text goes on past the range.
#[inline(always)]
pub fn first_in(text: &[u8], range: Range<usize>, test: impl Fn(Lanes) -> Marks) -> usize {
    first_bit(text, range, |simd| test(simd).bits())
}

/// The first place in the range whose byte fails the test, or else the range's end.
#[inline(always)]
pub fn run_in(text: &[u8], range: Range<usize>, test: impl Fn(Lanes) -> Marks) -> usize {
    first_bit(text, range, |simd| test(simd).bits() ^ 0xffff)
}

#[inline(always)]
fn first_bit(text: &[u8], range: Range<usize>, bits: impl Fn(Lanes) -> u32) -> usize {
    let mut at = range.start;
    loop {
        let found = bits(Lanes::at(text, at));
        if found != 0 {
            return range.end.min(at + found.trailing_zeros() as usize);
        }
        at += LANES;
        if at >= range.end {
            return range.end;
        }
    }
}

/// The place of every byte that passes the test. Where there are many, this beats searching for each.
#[inline(always)]
pub fn positions(
    text: &[u8],
    test: impl Fn(Lanes) -> Marks,
) -> Positions<'_, impl Fn(Lanes) -> Marks> {
    Positions { text, test, searched: 0, ahead: 0 }
}

pub struct Positions<'a, F> {
    text: &'a [u8],
    test: F,
    searched: usize,
    /// A bit for each place yet to be given among the 64 before `searched`.
    ahead: u64,
}

impl<F: Fn(Lanes) -> Marks> Iterator for Positions<'_, F> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.ahead == 0 {
            let (rest, test) = (self.text.get(self.searched..)?, &self.test);
            self.ahead = match (rest.first_chunk(), self.text.last_chunk()) {
                _ if rest.is_empty() => return None,
                (Some(whole), _) => bits_of_64(whole, test),
                (None, Some(last)) => bits_of_64(last, test) >> (64 - rest.len()),
                (None, None) => bits_of_64(&padded(rest), test) & ((1 << rest.len()) - 1),
            };
            self.searched += 64;
        }
        let position = self.searched - 64 + self.ahead.trailing_zeros() as usize;
        self.ahead &= self.ahead - 1;
        Some(position)
    }
}

#[inline(always)]
fn bits_of_64(text: &[u8; 64], test: impl Fn(Lanes) -> Marks) -> u64 {
    let mut bits = 0;
    for at in [0, 16, 32, 48] {
        bits |= u64::from(test(Lanes::at(text, at)).bits()) << at;
    }
    bits
}

#[cold]
fn padded(text: &[u8]) -> [u8; 64] {
    std::array::from_fn(|at| text.get(at).copied().unwrap_or(0))
}

/// The range's first sixteen bytes as one number, with zeros in the place of any that it lacks.
#[inline(always)]
pub fn packed(text: &[u8], range: Range<usize>) -> u128 {
    const KEPT: [u128; LANES + 1] = {
        let mut kept = [0; LANES + 1];
        let mut length = 1;
        while length <= LANES {
            kept[length] = kept[length - 1] << 8 | 0xff;
            length += 1;
        }
        kept
    };
    let Range { start, end } = range;
    let bytes = match chunk_at(text, start) {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => last_bytes(text, start),
    };
    bytes & KEPT[(end - start).min(LANES)]
}

/// No text is as long as 4 GiB. Knowing that, the compiler needs one comparison here.
#[inline(always)]
pub fn chunk_at<const N: usize>(text: &[u8], at: usize) -> Option<&[u8; N]> {
    let at = at as u32 as usize;
    text.get(at..at + N)?.first_chunk()
}

/// The fewer than sixteen bytes from a place to the end.
#[cold]
#[inline(never)]
fn last_bytes(text: &[u8], at: usize) -> u128 {
    let rest = text.get(at..).unwrap_or_default();
    match text.last_chunk() {
        Some(last) if !rest.is_empty() => u128::from_le_bytes(*last) >> (8 * (LANES - rest.len())),
        _ => {
            let mut bytes = [0; LANES];
            bytes[..rest.len()].copy_from_slice(rest);
            u128::from_le_bytes(bytes)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_looking_at_one_byte_after_another() {
        let rng = &mut fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let mut byte = || if rng.u8(..12) == 0 { rng.u8(..) } else { b'x' };
            let mut text = Vec::from_iter((0..150).map(|_| byte()));
            text.truncate(rng.usize(..=150));
            let start = rng.usize(..=text.len());
            let range = start..rng.usize(start..=text.len());
            let (first, last) = (rng.u8(..128), rng.u8(..100));
            let test = |simd: Lanes| simd.within(first, first + last) | simd.is(0xff);
            let passes =
                |at: &usize| (first..=first + last).contains(&text[*at]) || text[*at] == 0xff;
            let run = range.clone().find(|at| !passes(at)).unwrap_or(range.end);
            assert_eq!(run_in(&text, range.clone(), test), run);
            let expected = range.clone().find(passes).unwrap_or(range.end);
            assert_eq!(first_in(&text, range.clone(), test), expected);
            assert!(positions(&text, test).eq((0..text.len()).filter(passes)));
            let mut bytes = text[range.clone()].to_vec();
            bytes.resize(LANES, 0);
            assert_eq!(packed(&text, range).to_le_bytes()[..], bytes);
        }
    }
}
