//! Lists the names and values of a JSON object or a logfmt line, without allocating.

use super::scan::{Piece, quoted_length, run, unescape, until_either};
use crate::evidence::logs::record::{Record, Span};

/// Objects deeper than this stay whole, as one value.
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Nested names are joined with dots.
    pub name: Span,
    pub value: Span,
}

/// Reads the object at the start, and gives what follows it. An object that is cut off gives the
/// members that it has.
pub fn json<'a>(
    record: &mut Record,
    text: Piece<'a>,
    members: &mut Vec<Member>,
) -> Option<Piece<'a>> {
    let mut parents = [Span::default(); MAX_DEPTH];
    let mut depth = 0;
    let mut rest = text.strip("{")?;
    loop {
        match rest.bytes.first() {
            None => return Some(rest),
            Some(b'}') if depth == 0 => return Some(rest.after(1)),
            Some(b'}') => (depth, rest) = (depth - 1, rest.after(1)),
            Some(b',' | b' ' | b'\t' | b'\r' | b'\n') => rest = rest.after(1),
            Some(b'"') => {
                let (length, _) = quoted_length(&rest.bytes[1..]);
                let mut name = rest.after(1).take(length).span();
                rest = rest.after(length + 2).trim_start();
                if rest.bytes.is_empty() {
                    return Some(rest);
                }
                rest = rest.strip(":")?.trim_start();
                let is_wanted = members.len() < MAX_MEMBERS && length < 256;
                if depth > 0 && is_wanted {
                    name = record.join(&[("", parents[depth - 1]), (".", name)]);
                }
                if rest.bytes.first() == Some(&b'{') && depth < MAX_DEPTH && is_wanted {
                    parents[depth] = name;
                    (depth, rest) = (depth + 1, rest.after(1));
                    continue;
                }
                let value;
                (value, rest) = json_value(record, rest);
                if is_wanted && !value.is_empty() {
                    members.push(Member { name, value });
                }
            }
            Some(_) => return None,
        }
    }
}

#[inline(always)]
fn json_value<'a>(record: &mut Record, text: Piece<'a>) -> (Span, Piece<'a>) {
    let length = match text.bytes.first() {
        Some(b'"') => return string(record, text.after(1)),
        Some(b'{' | b'[') => nested_length(text.bytes),
        _ => until_either(text.bytes, b',', b'}'),
    };
    let value = text.take(length).trim_end();
    (if value.bytes == b"null" { Span::default() } else { value.span() }, text.after(length))
}

#[inline(always)]
fn string<'a>(record: &mut Record, inside: Piece<'a>) -> (Span, Piece<'a>) {
    let (length, is_escaped) = quoted_length(inside.bytes);
    let value = inside.take(length);
    let span =
        if is_escaped { record.compose(|text| unescape(value.bytes, text)) } else { value.span() };
    (span, inside.after(length + 1))
}

fn nested_length(bytes: &[u8]) -> usize {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at += quoted_length(&bytes[at..]).0 + 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    at.min(bytes.len())
}

/// Reads `name=value` pairs for as long as they last, and gives what follows them.
pub fn logfmt<'a>(
    record: &mut Record,
    mut rest: Piece<'a>,
    members: &mut Vec<Member>,
) -> Piece<'a> {
    loop {
        let length = run(rest.bytes, |byte| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'@' | b'/')
        });
        let Some(after) = rest.after(length).strip("=").filter(|_| length > 0) else { return rest };
        let name = rest.take(length).span();
        let (value, after) = match after.strip("\"") {
            Some(inside) => string(record, inside),
            None => {
                let length = until_either(after.bytes, b' ', b'\t');
                (after.take(length).span(), after.after(length))
            }
        };
        if !value.is_empty() && members.len() < MAX_MEMBERS {
            members.push(Member { name, value });
        }
        rest = after.trim_start();
    }
}
