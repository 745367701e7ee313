//! Merges groups whose values differ in number or length: lists, empty values and payloads.

use super::items::{Nature, VARIES};
use super::{Group, Level, merge_equal, mix};

/// Long lines that agree in so many first words are one statement with different payloads.
const SHARED_START: usize = 14;

pub fn merge(groups: Vec<Group>) -> Vec<Group> {
    let mut groups = merge_equal(groups, words_key);
    let mut starts = hashbrown::HashMap::<u64, usize>::new();
    for group in groups.iter().filter(|group| has_payload(group)) {
        *starts.entry(start_key(group)).or_default() += 1;
    }
    for group in groups.iter_mut().filter(|group| has_payload(group)) {
        if starts[&start_key(group)] >= 3 {
            let later_words =
                group.items.iter_mut().filter(|item| item.word != VARIES).skip(SHARED_START);
            later_words.for_each(|item| item.word = VARIES);
        }
    }
    merge_equal(groups, words_key)
}

fn level_key(group: &Group) -> u64 {
    group.level.map_or(0, |level| level as u64 + 1)
}

/// A line with no words has only its punctuation to be known by.
fn words_key(group: &Group) -> u64 {
    match group.words().next() {
        Some(_) => group.words().fold(level_key(group), mix),
        None => group.frame(),
    }
}

fn start_key(group: &Group) -> u64 {
    group.words().take(SHARED_START).fold(level_key(group), mix)
}

/// The end of a long error is often its cause, so errors have no payload.
fn has_payload(group: &Group) -> bool {
    let mut later_words =
        group.items.iter().filter(|item| item.word != VARIES).skip(SHARED_START).peekable();
    group.level < Some(Level::Warn)
        && later_words.peek().is_some()
        && later_words.all(|item| item.nature != Nature::Failure)
}
