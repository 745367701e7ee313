//! Small, fast searches in bytes, and a slice that knows its place in a record's text.

use crate::evidence::logs::record::Span;

/// Bytes of which a record's text holds a copy, starting `at`.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Piece<'a> {
    pub fn new(bytes: &'a [u8], copy: Span) -> Self {
        Self { bytes, at: copy.range().start }
    }

    pub fn after(self, length: usize) -> Self {
        let length = length.min(self.bytes.len());
        Self { bytes: &self.bytes[length..], at: self.at + length }
    }

    pub fn take(self, length: usize) -> Self {
        Self { bytes: &self.bytes[..length.min(self.bytes.len())], at: self.at }
    }

    pub fn strip(self, prefix: &str) -> Option<Self> {
        self.bytes.starts_with(prefix.as_bytes()).then(|| self.after(prefix.len()))
    }

    pub fn trim_start(self) -> Self {
        self.after(self.bytes.len() - self.bytes.trim_ascii_start().len())
    }

    pub fn trim_end(self) -> Self {
        self.take(self.bytes.trim_ascii_end().len())
    }

    /// The text up to the next space, and what follows that space.
    pub fn word(self) -> (Self, Self) {
        let length = until(self.bytes, |byte| byte == b' ');
        (self.take(length), self.after(length + 1))
    }

    pub fn span(self) -> Span {
        Span::new(self.at..self.at + self.bytes.len())
    }
}

/// How many bytes at the start pass the test.
#[inline(always)]
pub fn run(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !test(byte)).unwrap_or(bytes.len())
}

/// The first place of a byte that passes the test, or the length.
#[inline(always)]
pub fn until(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    until_in(bytes, 0, test)
}

/// How far it is from a place to a byte that passes the test, or to the end. A test without branches
/// compiles to vector instructions, and over the short distances within a line this beats `memchr`.
#[inline(always)]
pub fn until_in(bytes: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    let mut at = from;
    while let Some(chunk) = bytes[at..].first_chunk() {
        match marks(chunk, &test) {
            0 => at += 16,
            found => return at - from + found.trailing_zeros() as usize / 8,
        }
    }
    let left = bytes.len() - at;
    let found = match bytes.last_chunk() {
        Some(last) if left > 0 => {
            (marks(last, &test) >> (8 * (16 - left))).trailing_zeros() as usize / 8
        }
        _ => run(&bytes[at..], |byte| !test(byte)),
    };
    at - from + found.min(left)
}

/// All ones in each byte that passes the test.
#[inline(always)]
fn marks(chunk: &[u8; 16], test: &impl Fn(u8) -> bool) -> u128 {
    let mut marks = [0; 16];
    for (mark, byte) in marks.iter_mut().zip(chunk) {
        *mark = if test(*byte) { 0xff } else { 0 };
    }
    u128::from_le_bytes(marks)
}

#[inline(always)]
pub fn until_either(bytes: &[u8], first: u8, second: u8) -> usize {
    until(bytes, |byte| (byte == first) | (byte == second))
}

/// The length of a quoted string's inside, given what follows its opening quote, and whether it
/// has escapes. Without a closing quote, it runs to the end.
#[inline(always)]
pub fn quoted_length(bytes: &[u8]) -> (usize, bool) {
    let mut length = until_either(bytes, b'"', b'\\');
    let escaped = bytes.get(length) == Some(&b'\\');
    while bytes.get(length) == Some(&b'\\') {
        length = bytes.len().min(length + 2);
        length += until_either(&bytes[length..], b'"', b'\\');
    }
    (length, escaped)
}

#[inline]
pub fn whole_number(bytes: &[u8]) -> Option<u64> {
    let is_number = (1..=19).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_digit);
    is_number.then(|| bytes.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')))
}

#[inline]
pub fn first_line(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())]
}

/// Undoes the escapes of a JSON or Go string. An unknown escape stays as written.
pub fn unescape(mut escaped: &[u8], plain: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', escaped) {
        plain.extend_from_slice(&escaped[..at]);
        let (letter, length) = match escaped.get(at + 1) {
            Some(b'n') => ('\n', 2),
            Some(b't') => ('\t', 2),
            Some(b'r') => ('\r', 2),
            Some(b'b') => ('\x08', 2),
            Some(b'f') => ('\x0c', 2),
            Some(&same @ (b'"' | b'\\' | b'/')) => (char::from(same), 2),
            _ => code_point(&escaped[at..]).unwrap_or(('\\', 1)),
        };
        plain.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        escaped = &escaped[at + length..];
    }
    plain.extend_from_slice(escaped);
}

fn code_point(escape: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = escape.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let letter = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
    Some((letter, letter.len_utf16() * 6))
}

/// Drops colour and erase-line codes. Any other escape sequence stays, to be shown as text.
pub fn strip_colours(mut coloured: &[u8], plain: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(0x1b, coloured) {
        let code = coloured[at + 1..].strip_prefix(b"[").unwrap_or_default();
        let parameters = run(code, |byte| matches!(byte, b'0'..=b';'));
        let is_colour = matches!(code.get(parameters), Some(b'm' | b'K'));
        plain.extend_from_slice(&coloured[..at + usize::from(!is_colour)]);
        coloured = &coloured[at + if is_colour { parameters + 3 } else { 1 }..];
    }
    plain.extend_from_slice(coloured);
}
