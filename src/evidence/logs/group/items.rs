//! A shape as a row of words and values, with the punctuation between them.

use std::ops::Range;

use super::lexicon;
use crate::evidence::logs::parse::scan::run;
use crate::evidence::logs::record::{Record, hash};
use crate::evidence::logs::shape::is_word_byte;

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
    pub nature: Nature,
    pub setting: Setting,
}

/// What a word is, from the likeliest to be a value to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nature {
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
pub enum Setting {
    /// After "user" or "host".
    Named,
    /// In quotes or brackets, or after a colon or a preposition.
    Marked,
    Sentence,
    /// First in the line, or the name of a value.
    Label,
}

impl Item {
    /// Its place in the record's text.
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub fn items(record: &Record) -> Vec<Item> {
    let headline = record.parts.headline.range();
    let mut items = Vec::new();
    let mut at = headline.start;
    for (slot, value) in record.values.iter().enumerate() {
        add_words(record, at..value.span.range().start, &mut items);
        add(record, value.span.range(), Some(slot as u8), &mut items);
        at = value.span.range().end;
    }
    add_words(record, at..headline.end, &mut items);
    items
}

fn add_words(record: &Record, range: Range<usize>, items: &mut Vec<Item>) {
    let text = &record.text[..range.end];
    let mut at = range.start;
    while at < text.len() {
        at +=
            run(&text[at..], |byte| !byte.is_ascii_alphabetic() && byte.is_ascii() && byte != b'_');
        let length = run(&text[at..], |byte| is_word_byte(byte) || !byte.is_ascii());
        let word = &text[at..at + length];
        let trimmed = length - word.iter().rev().take_while(|byte| b".-".contains(byte)).count();
        if trimmed > 0 {
            add(record, at..at + trimmed, None, items);
        }
        at += length;
    }
}

fn add(record: &Record, range: Range<usize>, slot: Option<u8>, items: &mut Vec<Item>) {
    let previous = items.last();
    let lead = &record.text[previous
        .map_or(record.parts.headline.range().start, |item| item.range().end)
        ..range.start];
    let text = &record.text[range.clone()];
    let after_value =
        previous.is_some_and(|item| item.word == VARIES) && lead.trim_ascii().is_empty();
    let varies =
        slot.is_some() || lexicon::is_literal(text) || (after_value && lexicon::is_unit(text));
    let previous_word =
        previous.filter(|item| item.slot.is_none()).map(|item| &record.text[item.range()]);
    let after = &record.text[range.end..record.parts.headline.range().end];
    items.push(Item {
        word: if varies { VARIES } else { (hash(0, text) as u32).max(1) },
        lead: lead
            .iter()
            .filter(|byte| !byte.is_ascii_whitespace())
            .fold(0, |sum: u32, byte| sum.wrapping_mul(131).wrapping_add(u32::from(*byte))),
        start: range.start as u32,
        end: range.end as u32,
        slot,
        nature: if varies { Nature::Identifier } else { nature(text) },
        setting: setting(
            previous.is_none(),
            previous_word.unwrap_or_default(),
            lead.trim_ascii(),
            after,
        ),
    });
}

fn nature(word: &[u8]) -> Nature {
    let is_compound = word.iter().any(|byte| b"._-/@".contains(byte))
        || word.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let last_part = word.rsplit(|byte| *byte == b'.').next().unwrap_or(word);
    if lexicon::is_failure(word) {
        Nature::Failure
    } else if lexicon::is_wording(word) {
        Nature::Wording
    } else if last_part.is_ascii() && !last_part.iter().any(u8::is_ascii_lowercase) {
        Nature::Constant
    } else if is_compound {
        Nature::Identifier
    } else {
        Nature::Plain
    }
}

fn setting(is_first: bool, previous_word: &[u8], lead: &[u8], after: &[u8]) -> Setting {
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
    if is_first || names_value {
        Setting::Label
    } else if lexicon::introduces_name(previous_word)
        && matches!(lead, [] | [b':' | b'=' | b'"' | b'\'', ..])
    {
        Setting::Named
    } else if is_enclosed
        || matches!(lead, b":" | b"=")
        || (lead.is_empty() && lexicon::is_preposition(previous_word))
    {
        Setting::Marked
    } else {
        Setting::Sentence
    }
}
