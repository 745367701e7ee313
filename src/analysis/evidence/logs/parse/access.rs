//! Reads the request and its status from an access log of any layout.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scan::{Piece, whole_number};
use crate::evidence::logs::Level;
use crate::evidence::logs::record::{LineForm, ParsedRecord};

/// A line that is read further has one of these, which most lines can be seen not to.
#[expect(clippy::expect_used, reason = "every test of an access log compiles it")]
static METHOD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)[ \t]").expect("the pattern is valid")
});
const MAX_WORDS: usize = 40;

/// It is grouped as `GET /path 200`.
pub fn read(record: &mut ParsedRecord, line: Piece<'_>) -> Option<()> {
    let found = METHOD.find(line.bytes)?;
    let opening = line.bytes[..found.start()].last();
    opening.is_none_or(|byte| !byte.is_ascii_alphanumeric()).then_some(())?;
    let (method, mut after) =
        (line.after(found.start()).take(found.len() - 1), words(line.after(found.end())));
    // CloudFront puts the host between them.
    let path = after
        .by_ref()
        .take(2)
        .find(|word| word.bytes.contains(&b'/') && !word.bytes.starts_with(b"HTTP/"))?;
    let (before, after) = (Vec::from_iter(words(line.take(found.start()))), Vec::from_iter(after));
    // After a quoted request comes its status, or else text that may hold any number.
    let directly = after
        .iter()
        .position(|word| !word.bytes.starts_with(b"HTTP/"))
        .and_then(|at| status_in(&after[at..after.len().min(at + 2)], 1));
    let later = || status_in(&after, MAX_WORDS).filter(|_| opening != Some(&b'"'));
    let status = directly.or_else(later).or_else(|| status_in(&before, MAX_WORDS))?;
    let path = path.strip("\"").unwrap_or(path);
    let path = path.take(path.bytes.strip_suffix(b"\"").unwrap_or(path.bytes).len());
    (record.parts.level, record.parts.form) =
        (Level::from_status(whole_number(status.bytes)?), LineForm::Structured);
    record.parts.headline =
        record.join(&[("", method.span()), (" ", path.span()), (" ", status.span())]);
    for (name, value) in [("method", method), ("path", path), ("status", status)] {
        record.add_column(name, value.span());
    }
    Some(())
}

fn words(mut rest: Piece<'_>) -> impl Iterator<Item = Piece<'_>> {
    let next = move || {
        rest = rest.trim_start();
        let word = rest.take(super::scan::run(rest.bytes, |byte| !byte.is_ascii_whitespace()));
        rest = rest.after(word.bytes.len());
        (!word.bytes.is_empty()).then_some(word)
    };
    std::iter::from_fn(next).take(MAX_WORDS)
}

/// The first of so many words that is a status which servers send, and not an amount with a unit.
fn status_in<'a>(words: &[Piece<'a>], max: usize) -> Option<Piece<'a>> {
    words.iter().enumerate().take(max).find_map(|(at, word)| {
        // Squid writes `TCP_MISS/503`.
        let word = if word.bytes.starts_with(b"TCP_") { word.after(word.bytes.len() - 3) } else { *word };
        let is_status = matches!(whole_number(word.bytes)?, 101 | 200..=208 | 300..=308 | 400..=431 | 444 | 451 | 460..=464 | 494..=511 | 520..=530 | 561);
        let has_unit = words.get(at + 1).is_some_and(|next| matches!(next.bytes, b"ms" | b"s" | b"bytes" | b"times" | b"seconds"));
        (is_status && word.bytes.len() == 3 && !has_unit).then_some(word)
    })
}
