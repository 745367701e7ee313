//! Remembers the wording of records that a mask fitted. Comparing bytes with a matcher is several
//! times as fast as outlining a record and trying the masks again.

use std::ops::Range;

use hashbrown::HashMap;

use crate::evidence::logs::Level;
use crate::evidence::logs::group::items::word_at;
use crate::evidence::logs::group::lexicon;
use crate::evidence::logs::hash::{hash_in, mix};
use crate::evidence::logs::record::{HashedText, ParsedRecord};
use crate::evidence::logs::simd::{Lanes, run_in};

const MAX_STEPS_IN_PER_FAMILY: usize = 100;
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Default)]
pub struct ShapeMatchCache {
    /// By level, number of plain values and, unless a value is in it, first word. A family's
    /// matchers lie end to end, so that trying them reads few cache lines.
    families: HashMap<u64, Vec<MatchStep>>,
    steps: usize,
    values: Vec<HashedText>,
}

/// A stretch of constant text, and what follows it.
#[derive(Clone, Copy)]
struct MatchStep {
    length: u32,
    hash: u32,
    then: MatchSlot,
}

#[derive(Clone, Copy, PartialEq)]
enum MatchSlot {
    /// One of the values that the record was parsed with.
    Plain,
    Word,
    /// With the index of the shape.
    End(u32),
}

impl ShapeMatchCache {
    /// Gives the record the values of a matcher that fits it, and returns the index of its shape.
    #[inline(never)]
    pub fn apply(&mut self, record: &mut ParsedRecord) -> Option<usize> {
        let (_, families) = families(record, record.values.len());
        for key in families {
            let Some(family) = self.families.get(&key) else { continue };
            for matcher in family.split_inclusive(|step| matches!(step.then, MatchSlot::End(_))) {
                if let Some(shape) = read(matcher, record, &mut self.values) {
                    record.values.clone_from(&self.values);
                    return Some(shape);
                }
            }
        }
        None
    }

    /// Learns from a record that a mask has changed. It was parsed with the values in `plain`.
    pub fn learn(&mut self, record: &ParsedRecord, plain: &[HashedText], shape: usize) {
        let Range { start: mut at, end } = record.parts.headline.range();
        let slots = record.values.iter().map(|value| {
            let is_plain = plain.iter().any(|plain| plain.span == value.span);
            (value.span.range(), if is_plain { MatchSlot::Plain } else { MatchSlot::Word })
        });
        let (first_word_end, [named, unnamed]) = families(record, plain.len());
        let starts_with_value =
            record.values.first().is_some_and(|value| value.span.range().start < first_word_end);
        let family = self.families.entry(if starts_with_value { unnamed } else { named });
        let family = family.or_default();
        if family.len() >= MAX_STEPS_IN_PER_FAMILY || self.steps >= MAX_STEPS {
            return;
        }
        let steps = slots.chain([(end..end, MatchSlot::End(shape as u32))]).map(|(slot, then)| {
            let constant = std::mem::replace(&mut at, slot.end)..slot.start;
            let length = constant.len() as u32;
            MatchStep { length, hash: HashedText::of(&record.text, constant).hash, then }
        });
        family.extend(steps);
        self.steps += record.values.len() + 1;
    }
}

/// If the record's headline is this wording, lists its values and gives the index of its shape.
#[inline(always)]
fn read(
    matcher: &[MatchStep],
    record: &ParsedRecord,
    values: &mut Vec<HashedText>,
) -> Option<usize> {
    let (text, Range { start: mut at, end }) = (&record.text[..], record.parts.headline.range());
    let mut plain = &record.values[..];
    values.clear();
    for step in matcher {
        let limit = plain.first().map_or(end, |value| value.span.range().start);
        let next = at + step.length as usize;
        if next > limit || HashedText::of(text, at..next).hash != step.hash {
            return None;
        }
        let value = match step.then {
            MatchSlot::End(shape) => {
                return (next == end && plain.is_empty()).then_some(shape as usize);
            }
            MatchSlot::Plain => *plain.split_off_first().filter(|_| next == limit)?,
            MatchSlot::Word => word_at(text, next..limit)
                .filter(|word| !lexicon::is_failure(text, word.span.range()))?,
        };
        values.push(value);
        at = value.span.range().end;
    }
    None
}

/// Where the headline's first word ends, and the keys of the families with and without that word.
#[inline(always)]
fn families(record: &ParsedRecord, plain_values: usize) -> (usize, [u64; 2]) {
    let headline = record.parts.headline.range();
    let unnamed = mix(Level::key(record.parts.level), plain_values as u64);
    let end = run_in(&record.text, headline.clone(), Lanes::letters);
    (end, [hash_in(unnamed, &record.text, headline.start..end), unnamed])
}
