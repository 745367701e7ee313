//! Finds the parts of a headline that are plainly values: numbers, ids, paths, hosts and what
//! follows `=`. The rest is its shape. This runs for every line; `group` does the subtler work
//! once for each shape.

use super::group::lexicon;
use super::parse::scan::{quoted_length, run, until_in};
use super::record::{Record, Span, Value, hash};

/// Past either of these, the rest of a headline is one value.
const MAX_VALUES: usize = 40;
const MAX_CONSTANT_BYTES: usize = 600;

/// Its tests have no branches, so that `until` can make them on many bytes at once.
#[inline(always)]
pub fn is_word_byte(byte: u8) -> bool {
    within(byte | 0x20, b'a', b'z')
        | within(byte, b'-', b'9')
        | within(byte, b'#', b'%')
        | (byte == b'+')
        | (byte == b'@')
        | (byte == b'\\')
        | (byte == b'_')
        | (byte == b'~')
}

/// Ends a path, or a value after `=`.
#[inline(always)]
fn is_stop(byte: u8) -> bool {
    (byte <= b' ')
        | within(byte, b'\'', b')')
        | within(byte, b';', b'<')
        | within(byte, b'{', b'}')
        | (byte == b'"')
        | (byte == b',')
        | (byte == b'>')
        | (byte == b'[')
        | (byte == b']')
        | (byte == b'`')
}

#[inline(always)]
fn within(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

/// Sets the record's values and shape from its headline.
pub fn find(record: &mut Record) {
    let Record { text, values, parts, .. } = record;
    values.clear();
    let (offset, headline) = (parts.headline.range().start, &text[parts.headline.range()]);

    // `settled` is the end of the last value.
    let (mut at, mut settled, mut count, mut room) = (0, 0, 0, MAX_CONSTANT_BYTES);
    loop {
        let limit = headline.len().min(settled + room).max(at);
        at += until_in(&headline[..limit], at, is_sign);
        if at == headline.len() {
            break;
        }
        if at == limit || count == MAX_VALUES {
            let start = memchr::memrchr(b' ', &headline[settled..at])
                .map_or(at, |space| settled + space + 1);
            values.push(Value::new(
                Span::new(offset + start..offset + headline.len()),
                &headline[start..],
            ));
            break;
        }
        let found =
            if headline[at] == b'=' { assigned(headline, at) } else { word(headline, settled, at) };
        match found {
            Ok((start, end)) => {
                values.push(Value::new(
                    Span::new(offset + start..offset + end),
                    &headline[start..end],
                ));
                room = room.saturating_sub(start - settled);
                (at, settled, count) = (end, end, count + 1);
            }
            Err(next) => at = next,
        }
    }
    seal(record);
}

/// Sets the record's shape from its headline and values.
pub fn seal(record: &mut Record) {
    let headline = record.parts.headline.range();
    let mut shape = record.parts.level.map_or(0, |level| level as u64 + 1);
    let mut at = headline.start;
    for value in &record.values {
        shape = hash(shape, &record.text[at..value.span.range().start]);
        at = value.span.range().end;
    }
    record.parts.shape = hash(shape, &record.text[at..headline.end]);
}

/// A digit, dot, slash, `=` or `@`: without one, a word is not plainly a value.
#[inline]
fn is_sign(byte: u8) -> bool {
    within(byte, b'.', b'9') | (byte == b'=') | (byte == b'@') | (byte == b'\\')
}

/// A value's start and end or, where there is none, the place to look on from.
type Found = Result<(usize, usize), usize>;

/// The word around a sign.
fn word(text: &[u8], settled: usize, sign: usize) -> Found {
    let mut start = sign
        - text[settled..sign]
            .iter()
            .rev()
            .take_while(|byte| **byte != b' ' && is_word_byte(**byte))
            .count();
    let mut end = word_end(text, sign);
    let word = &text[start..end];
    if word[0] == b'/' {
        if word.starts_with(b"//") && text[settled..start].ends_with(b":") {
            start -= 1 + text[settled..start - 1]
                .iter()
                .rev()
                .take_while(|byte| is_word_byte(**byte))
                .count();
        }
        end += until_in(text, end, is_stop);
    } else if text[sign..end].iter().any(u8::is_ascii_digit)
        || is_host_before_port(word, &text[end..])
    {
        // A hardware address can start with letters.
        while word.len() == 2
            && let [before @ .., b'a'..=b'f' | b'A'..=b'F', b'a'..=b'f' | b'A'..=b'F', b':'] =
                &text[settled..start]
            && !before.last().is_some_and(|byte| is_word_byte(*byte))
        {
            start -= 3;
        }
        // Ports, clock times and IPv6 addresses.
        while let [b':', next, ..] = text[end..]
            && (next.is_ascii_digit() || next == b':' || is_hex_group(&text[end + 1..]))
        {
            end = word_end(text, end + 1);
        }
    } else if !is_value_without_digits(word) {
        return Err(end);
    }
    Ok((start, without_full_stop(text, start, end)))
}

#[inline(always)]
fn word_end(text: &[u8], from: usize) -> usize {
    from + until_in(text, from, |byte| !is_word_byte(byte))
}

fn is_host_before_port(word: &[u8], after: &[u8]) -> bool {
    matches!(after, [b':', b'0'..=b'9', b'0'..=b'9', ..])
        && !word.iter().any(u8::is_ascii_uppercase)
}

fn is_hex_group(text: &[u8]) -> bool {
    let length = run(text, |byte| byte.is_ascii_hexdigit());
    (1..=4).contains(&length) && !text.get(length).is_some_and(u8::is_ascii_alphabetic)
}

fn without_full_stop(text: &[u8], start: usize, end: usize) -> usize {
    end - text[start + 1..end].iter().rev().take_while(|byte| matches!(byte, b'.' | b':')).count()
}

/// Paths, e-mail addresses and host names, but not `and/or`, `db.query` or `java.io.IOException`.
fn is_value_without_digits(word: &[u8]) -> bool {
    let dots =
        word.windows(2).filter(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic()).count();
    let slashes = word.iter().filter(|byte| matches!(byte, b'/' | b'\\')).count();
    let is_host = (dots >= 2 || (dots == 1 && lexicon::ends_in_domain(word)))
        && word.len() > 5
        && !word.iter().any(u8::is_ascii_uppercase);
    is_host || slashes >= 2 || (dots > 0 && (slashes > 0 || word.contains(&b'@')))
}

/// What follows `=`, unless it says what went wrong.
fn assigned(text: &[u8], equals: usize) -> Found {
    let is_spaced = text[..equals].ends_with(b" ") && text.get(equals + 1) == Some(&b' ');
    let start = equals + 1 + usize::from(is_spaced);
    let key = text[..equals].trim_ascii_end();
    if !key.last().is_some_and(u8::is_ascii_alphanumeric) || lexicon::ends_in_prose_key(key) {
        return Err(equals + 1);
    }
    if text.get(start) == Some(&b'"') {
        let end = start + 1 + quoted_length(&text[start + 1..]).0;
        return if end < text.len() { Ok((start + 1, end)) } else { Err(start) };
    }
    let length = until_in(text, start, |byte| is_stop(byte) | (byte == b'&'));
    let value = &text[start..start + length];
    let opens_more = matches!(text.get(start + length), Some(b'(' | b'{' | b'['))
        || (is_spaced && value.contains(&b'='));
    match value {
        [] | [b'=' | b':', ..] => Err(start),
        [first, ..] if first.is_ascii_alphabetic() && (opens_more || is_failure(value)) => {
            Err(start)
        }
        _ => Ok((start, without_full_stop(text, start, start + length))),
    }
}

/// Most values are ids, which their digits rule out at once.
fn is_failure(value: &[u8]) -> bool {
    !value.iter().any(u8::is_ascii_digit) && lexicon::kind(value) == lexicon::Kind::Failure
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(headline: &str) -> String {
        let mut record = Record::default();
        record.parts.headline = record.store(headline.as_bytes());
        find(&mut record);
        let mut masked = headline.to_owned();
        record.values.iter().rev().for_each(|value| masked.replace_range(value.span.range(), "*"));
        masked
    }

    #[test]
    fn values_are_told_from_words() {
        for (headline, expected) in [
            ("took 12.5ms for order-81.", "took * for *."),
            ("dial 10.0.0.7:5432: refused", "dial *: refused"),
            ("GET /cart?item=tea&n=2 by ana@example.com", "GET * by *"),
            ("fetch https://cdn.example.com/a, then stop", "fetch *, then stop"),
            (
                "lookup db.shop.internal: java.net.UnknownHostException",
                "lookup *: java.net.UnknownHostException",
            ),
            (
                r#"user=ana note="two words" group= mode = fast"#,
                r#"user=* note="*" group= mode = *"#,
            ),
            ("lease for ce:ab:44:5f:aa:01 at shop.org", "lease for * at *"),
            ("result=failed reason=quota", "result=failed reason=quota"),
            (r#"column "email" and/or db.query"#, r#"column "email" and/or db.query"#),
            ("用户1042登录失败", "用户*登录失败"),
        ] {
            assert_eq!(masked(headline), expected);
        }
    }

    #[test]
    fn the_end_of_a_very_long_headline_is_one_value() {
        assert_eq!(masked(&"7 ".repeat(500)), format!("{}*", "* ".repeat(MAX_VALUES)));
        assert_eq!(masked(&"word ".repeat(500)), format!("{}*", "word ".repeat(120)));
    }
}
