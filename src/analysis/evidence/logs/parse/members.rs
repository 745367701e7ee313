//! Lists the names and values of a JSON object or a logfmt line, without allocating.

use std::ops::Range;

use super::scan::{Piece, closing_quote, either, unescape};
use crate::evidence::logs::record::{ParsedRecord, TextRange};
use crate::evidence::logs::simd::{chunk_at, positions, run_in};

/// Objects deeper than this stay whole, as one value.
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 1024;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Nested names are joined with dots.
    pub name: TextRange,
    pub value: TextRange,
}

/// Reads the object at the start, and gives what follows it. An object that is cut off gives the
/// members that it has.
pub fn json<'a>(
    record: &mut ParsedRecord,
    text: Piece<'a>,
    members: &mut Vec<Member>,
) -> Option<Piece<'a>> {
    let mut parents = [TextRange::default(); MAX_DEPTH];
    text.strip("{")?;
    let (bytes, mut at, mut depth) = (text.bytes, 1, 0);
    plain_members(text, &mut at, members);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        if byte != b'"' {
            match byte {
                b'}' if depth == 0 => break,
                b'}' => depth -= 1,
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => return None,
            }
            continue;
        }
        let (end, _) = closing_quote(bytes, at);
        let (mut name, is_wanted) =
            (text.span_of(at..end), members.len() < MAX_MEMBERS && end - at < MAX_NAME_BYTES);
        at = past_spaces(bytes, end + 1);
        match bytes.get(at) {
            Some(b':') => at = past_spaces(bytes, at + 1),
            Some(_) => return None,
            None => break,
        }
        if depth > 0 && is_wanted {
            name = record.join(&[("", parents[depth - 1]), (".", name)]);
        }
        let value;
        (value, at) = match bytes.get(at) {
            Some(b'"') => string(record, text, at + 1),
            Some(b'{') if depth < MAX_DEPTH && is_wanted => {
                parents[depth] = name;
                (depth, at) = (depth + 1, at + 1);
                continue;
            }
            Some(b'{' | b'[') => literal(text, at..nested_end(bytes, at)),
            _ => literal(text, at..either(bytes, at, b',', b'}')),
        };
        if is_wanted && !value.is_empty() {
            members.push(Member { name, value });
        }
        at += usize::from(bytes.get(at) == Some(&b','));
    }
    Some(text.after(at))
}

/// Moves past members for as long as they are numbers and strings with no escapes and no spaces
/// between them. Those of most lines are, and their quotes alone tell where they lie.
#[inline(never)]
fn plain_members(text: Piece<'_>, at: &mut usize, members: &mut Vec<Member>) -> Option<()> {
    let bytes = text.bytes;
    let mut marks = positions(bytes, |simd| simd.is(b'"') | simd.is(b'\\'));
    while members.len() < MAX_MEMBERS {
        let (open, close) = (marks.next()?, marks.next()?);
        if open != *at || bytes[open] != b'"' || close - open > MAX_NAME_BYTES {
            return None;
        }
        let (value, end) = match chunk_at(bytes, close)? {
            b"\":\"" => {
                let (_, end) = (marks.next()?, marks.next()?);
                (bytes[end] == b'"').then_some((close + 3..end, end + 1))?
            }
            [b'"', b':', b'0'..=b'9'] => {
                let end = run_in(bytes, close + 2..bytes.len(), |simd| simd.within(b'.', b'9'));
                matches!(bytes.get(end)?, b',' | b'}').then_some((close + 2..end, end))?
            }
            _ => return None,
        };
        if !value.is_empty() {
            members
                .push(Member { name: text.span_of(open + 1..close), value: text.span_of(value) });
        }
        *at = end + usize::from(bytes.get(end) == Some(&b','));
    }
    None
}

#[inline(always)]
fn past_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|byte| *byte <= b' ' && byte.is_ascii_whitespace()) {
        at += 1;
    }
    at
}

/// A value that is not a string, and the place after it.
#[inline(always)]
fn literal(text: Piece<'_>, range: Range<usize>) -> (TextRange, usize) {
    let value = text.take(range.end).after(range.start).trim_end();
    (if value.bytes == b"null" { TextRange::default() } else { value.span() }, range.end)
}

/// The string whose inside starts at a place, and the place after its closing quote.
#[inline(always)]
fn string(record: &mut ParsedRecord, text: Piece<'_>, start: usize) -> (TextRange, usize) {
    let (end, is_escaped) = closing_quote(text.bytes, start);
    let span = match is_escaped {
        true => record.compose(|plain| unescape(&text.bytes[start..end], plain)),
        false => text.span_of(start..end),
    };
    (span, end + 1)
}

fn nested_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = closing_quote(bytes, at).0 + 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    at.min(bytes.len())
}

/// Reads `name=value` pairs for as long as they last, and gives what follows them.
#[inline(always)]
pub fn logfmt<'a>(
    record: &mut ParsedRecord,
    text: Piece<'a>,
    members: &mut Vec<Member>,
) -> Piece<'a> {
    let (bytes, mut at) = (text.bytes, 0);
    loop {
        let equals = run_in(bytes, at..bytes.len(), |simd| {
            simd.letters() | simd.within(b'-', b'9') | simd.is(b'_') | simd.is(b'@')
        });
        if equals == at || bytes.get(equals) != Some(&b'=') {
            return text.after(at);
        }
        let (value, end) = if bytes.get(equals + 1) == Some(&b'"') {
            string(record, text, equals + 2)
        } else {
            let end = either(bytes, equals + 1, b' ', b'\t');
            (text.span_of(equals + 1..end), end)
        };
        if !value.is_empty() && members.len() < MAX_MEMBERS {
            members.push(Member { name: text.span_of(at..equals), value });
        }
        at = past_spaces(bytes, end);
    }
}
