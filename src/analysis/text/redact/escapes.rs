//! Takes one layer of escaping off a text, so that no rule has to know about escapes.

use super::scan::ByteRange;

const ENTITIES: [(&str, u8); 8] = [
    ("&quot;", b'"'),
    ("&#34;", b'"'),
    ("&apos;", b'\''),
    ("&#39;", b'\''),
    ("&#x27;", b'\''),
    ("&lt;", b'<'),
    ("&gt;", b'>'),
    ("&amp;", b'&'),
];
const MAX_COLOUR_LENGTH: usize = 24;

pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// For each escape, the place after it in `bytes` and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// Undoes backslash escapes, percent-encoding and XML entities, and drops terminal colours.
    /// None if the text has none of them.
    pub fn new(text: &[u8]) -> Option<Self> {
        memchr::memchr3(b'\\', b'%', b'&', text).or_else(|| memchr::memchr2(0x1b, b'^', text))?;
        let (mut bytes, mut ends, mut copied) = (Vec::new(), Vec::new(), 0);
        for (at, byte) in text.iter().enumerate() {
            if !matches!(byte, b'\\' | b'%' | b'&' | 0x1b | b'^') || at < copied {
                continue;
            }
            if let Some((length, byte)) = escape(&text[at..]) {
                bytes.extend(&text[copied..at]);
                bytes.extend(byte);
                copied = at + length;
                ends.push((bytes.len(), copied));
            }
        }
        (copied > 0).then(|| {
            bytes.extend(&text[copied..]);
            Self { bytes, ends }
        })
    }

    /// Where a part of `bytes` was in the original.
    pub fn original(&self, span: ByteRange) -> ByteRange {
        let position =
            |at: usize| match self.ends.partition_point(|(end, _)| *end <= at).checked_sub(1) {
                Some(last) => self.ends[last].1 + (at - self.ends[last].0),
                None => at,
            };
        position(span.start)..position(span.end)
    }
}

/// The length of the escape that `text` starts with, and the byte that it stands for.
fn escape(text: &[u8]) -> Option<(usize, Option<u8>)> {
    let hex = |high: &u8, low: &u8| {
        u8::try_from(char::from(*high).to_digit(16)? * 16 + char::from(*low).to_digit(16)?).ok()
    };
    let colour = |start: usize| {
        let mut codes = text[start..].iter().take(MAX_COLOUR_LENGTH);
        let end = start + codes.position(|byte| !byte.is_ascii_digit() && *byte != b';')?;
        (text[end] == b'm').then_some((end + 1, None))
    };
    let (length, byte) = match text {
        [0x1b, b'[', ..] => return colour(2),
        [b'^', b'[', b'[', ..] => return colour(3),
        [b'%', high, low, ..] => (3, hex(high, low)?),
        [b'\\', b'u', b'0', b'0', high, low, ..] => (6, hex(high, low)?),
        [b'\\', b'x', high, low, ..] => (4, hex(high, low)?),
        [b'\\', b'n', ..] => (2, b'\n'),
        [b'\\', b'r', ..] => (2, b'\r'),
        [b'\\', b't', ..] => (2, b'\t'),
        [b'\\', byte @ (b'"' | b'\'' | b'\\' | b'/'), ..] => (2, *byte),
        _ => {
            let (name, byte) =
                ENTITIES.iter().find(|(name, _)| text.starts_with(name.as_bytes()))?;
            (name.len(), *byte)
        }
    };
    Some((length, Some(byte)))
}
