//! Decides which shapes are one pattern. It sees every shape at once, so the order of the lines
//! does not matter.

pub mod items;
pub mod lexicon;
mod substitute;
mod variable_length;

use hashbrown::{HashMap, HashSet};

use self::items::{Item, VARIES};
use super::Level;
use super::record::ParsedRecord;

const MAX_ROUNDS: usize = 6;

/// Shapes that say the same thing.
#[derive(Clone, Default)]
pub struct Group {
    pub level: Option<Level>,
    /// Those of its first shape, with the words that vary among its shapes marked so.
    pub items: Vec<Item>,
    pub shapes: Vec<usize>,
}

impl Group {
    pub fn of(record: &ParsedRecord, shape: usize) -> Self {
        Self { level: record.parts.level, items: items::items(record), shapes: vec![shape] }
    }

    /// The words that all its shapes have, in order.
    pub fn words(&self) -> impl Iterator<Item = u32> + Clone {
        self.items.iter().map(|item| item.word).filter(|word| *word != VARIES)
    }

    /// Equal for groups with the same level, length and punctuation.
    pub fn frame(&self) -> u64 {
        let level = Level::key(self.level);
        self.items.iter().fold(level, |frame, item| mix(frame, item.lead))
    }

    /// A sum, so that one word can be taken out of it.
    pub fn key(&self) -> u64 {
        self.key_in(self.frame())
    }

    pub fn key_in(&self, frame: u64) -> u64 {
        let words =
            self.items.iter().enumerate().map(|(position, item)| word_key(position, item.word));
        words.fold(frame, u64::wrapping_add)
    }
}

#[inline]
pub fn word_key(position: usize, word: u32) -> u64 {
    if word == VARIES { 0 } else { mix(position as u64, word) }
}

fn mix(state: u64, value: u32) -> u64 {
    super::hash::mix(state, value.into())
}

/// Merges groups of one length, by finding the words that are values.
pub fn align(mut groups: Vec<Group>) -> Vec<Group> {
    groups = merge_equal(groups, Group::key);
    let mut proven = HashSet::new();
    for round in 0..MAX_ROUNDS {
        let changed = substitute::single_words(&mut groups, &mut proven)
            || (round < 3 && substitute::rare_words(&mut groups));
        if !changed {
            break;
        }
        groups = merge_equal(groups, Group::key);
    }
    groups
}

/// Merges groups as far as they go: after `align`, those whose values differ in number or length.
pub fn merge(groups: Vec<Group>) -> Vec<Group> {
    variable_length::merge(align(groups))
}

fn merge_equal(groups: Vec<Group>, key: impl Fn(&Group) -> u64) -> Vec<Group> {
    let mut merged: Vec<Group> = Vec::new();
    let mut positions = HashMap::new();
    for group in groups {
        let position = *positions.entry(key(&group)).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(first) => first.shapes.extend(group.shapes),
            None => merged.push(group),
        }
    }
    merged
}
