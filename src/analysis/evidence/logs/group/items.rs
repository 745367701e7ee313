//! A shape as a row of words and values, with the punctuation between them.

use std::ops::Range;

use super::lexicon::{self, WordKind};
use crate::evidence::logs::record::{HashedText, ParsedRecord};
use crate::evidence::logs::shape::{is_word_byte, run_of};

/// The word of an item that varies.
pub const VARIES: u32 = 0;

#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// The hash of its text, or `VARIES`.
    pub word: u32,
    /// The hash of the punctuation before it, spaces aside.
    pub lead: u32,
    start: u32,
    end: u32,
    /// Its index among the record's values.
    pub slot: Option<u8>,
    pub class: WordClass,
    pub setting: WordContext,
    pub is_capitalised: bool,
}

/// What a word is, from the likeliest to be a value to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WordClass {
    /// `com.shop.Cart`
    Qualified,
    /// `eu-west`, `cartItems`
    Identifier,
    Plain,
    /// `SHUTTING_DOWN`
    Constant,
    Wording,
    Failure,
}

/// What stands around a word, from the likeliest to hold a value to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WordContext {
    /// After "user" or "host".
    Named,
    /// In quotes or brackets, or after a colon or a preposition.
    Marked,
    Sentence,
    First,
    /// The name of a value.
    Label,
}

impl Item {
    /// Its place in the record's text.
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub fn items(record: &ParsedRecord) -> Vec<Item> {
    let mut items = Vec::with_capacity(16);
    outline(record, &mut items);
    let headline = record.parts.headline.range();
    let (mut previous, mut after_value, mut lead_start) = (WordKind::Other, false, headline.start);
    for (position, item) in items.iter_mut().enumerate() {
        let (text, lead) =
            (&record.text[item.range()], record.text[lead_start..item.range().start].trim_ascii());
        let kind = if item.slot.is_some() {
            WordKind::Literal
        } else {
            lexicon::kind(&record.text, item.range())
        };
        if kind == WordKind::Literal || (kind == WordKind::Unit && after_value && lead.is_empty()) {
            item.word = VARIES;
        } else {
            item.class = class(text, kind);
        }
        item.setting =
            setting(position == 0, previous, lead, &record.text[item.range().end..headline.end]);
        item.is_capitalised = text.first().is_some_and(u8::is_ascii_uppercase);
        (previous, after_value, lead_start) = (kind, item.word == VARIES, item.range().end);
    }
    items
}

/// Lists the items without judging their words, which is enough to find a known pattern.
pub fn outline(record: &ParsedRecord, items: &mut Vec<Item>) {
    items.clear();
    let headline = record.parts.headline.range();
    let (mut at, mut lead) = (headline.start, 0);
    let mut add = |range: Range<usize>, word, lead: &mut u32, slot| {
        let (start, end, lead) = (range.start as u32, range.end as u32, std::mem::take(lead));
        let (class, setting) = (WordClass::Identifier, WordContext::Sentence);
        items.push(Item { word, lead, start, end, slot, class, setting, is_capitalised: false });
    };
    let values = record.values.iter().map(|value| Some(value.span.range()));
    for (slot, value) in values.chain([None]).enumerate() {
        let end = value.as_ref().map_or(headline.end, |value| value.start);
        while let Some(&byte) = record.text[..end].get(at) {
            if let Some(word) = word_at(&record.text, at..end) {
                add(word.span.range(), word.hash.max(1), &mut lead, None);
                at = word.span.range().end;
            } else {
                lead = if byte.is_ascii_whitespace() {
                    lead
                } else {
                    lead.wrapping_mul(131).wrapping_add(byte.into())
                };
                at += 1;
            }
        }
        if let Some(value) = value {
            at = value.end;
            add(value, VARIES, &mut lead, Some(slot as u8));
        }
    }
}

/// The word that the range starts with, if it starts with one.
#[inline(always)]
pub fn word_at(text: &[u8], range: Range<usize>) -> Option<HashedText> {
    let (start, first) = (range.start, text.get(range.clone())?.first()?);
    if !(first.is_ascii_alphabetic() || *first == b'_' || !first.is_ascii()) {
        return None;
    }
    let mut end = run_of(text, range, |byte| is_word_byte(byte) || !byte.is_ascii());
    while matches!(text[end - 1], b'.' | b'-') {
        end -= 1;
    }
    Some(HashedText::of(text, start..end))
}

fn class(word: &[u8], kind: WordKind) -> WordClass {
    let is_compound = || {
        word.iter().any(|byte| matches!(byte, b'.' | b'_' | b'-' | b'/' | b'@'))
            || word
                .windows(2)
                .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let is_capitals = |part: &[u8]| !part.iter().any(u8::is_ascii_lowercase) && part.is_ascii();
    let mut parts = word.rsplit(|byte| *byte == b'.').filter(|part| !part.is_empty());
    match kind {
        WordKind::Failure => WordClass::Failure,
        WordKind::Wording | WordKind::Preposition => WordClass::Wording,
        _ if is_capitals(parts.next().unwrap_or(word)) => WordClass::Constant,
        _ if parts.count() >= 2 => WordClass::Qualified,
        _ if is_compound() || word.iter().all(u8::is_ascii_hexdigit) => WordClass::Identifier,
        _ => WordClass::Plain,
    }
}

fn setting(is_first: bool, previous: WordKind, lead: &[u8], after: &[u8]) -> WordContext {
    let is_enclosed = matches!(
        (lead.last(), after.first()),
        (Some(b'"'), Some(b'"'))
            | (Some(b'\''), Some(b'\''))
            | (Some(b'`'), Some(b'`'))
            | (Some(b'('), Some(b')'))
            | (Some(b'['), Some(b']'))
            | (Some(b'<'), Some(b'>'))
    );
    let names_value = matches!(after.trim_ascii_start(), [b'=', ..] | [b'"', b':', ..])
        || after.starts_with(b"(");
    if names_value {
        WordContext::Label
    } else if is_first {
        WordContext::First
    } else if previous == WordKind::Introducer
        && matches!(lead, [] | [b':' | b'=' | b'"' | b'\'', ..])
    {
        WordContext::Named
    } else if is_enclosed
        || matches!(lead, b":" | b"=")
        || (lead.is_empty() && previous == WordKind::Preposition)
    {
        WordContext::Marked
    } else {
        WordContext::Sentence
    }
}
