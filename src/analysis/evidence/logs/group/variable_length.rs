//! Merges groups whose values differ in number or length: lists, empty values and payloads.

use hashbrown::{HashMap, HashSet};

use super::items::{Item, VARIES, WordClass, WordContext};
use super::{Group, Level, merge_equal, mix};

/// Long lines that agree in so many first words are one statement with different payloads.
const SHARED_START: usize = 14;

pub fn merge(mut groups: Vec<Group>) -> Vec<Group> {
    absorb_hosts(&mut groups);
    let mut groups = merge_equal(groups, words_key);
    absorb_names(&mut groups);

    let mut starts = HashMap::<u64, usize>::new();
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

/// Takes a name of several words, such as "Acme Mail", for a value where another group has the
/// same words around a value that was learned from names.
fn absorb_names(groups: &mut [Group]) {
    let mut openings = HashSet::new();
    for group in groups.iter() {
        let key = words_key(group);
        let mut words_before = 0;
        for item in &group.items {
            words_before += u32::from(item.word != VARIES);
            if item.word == VARIES && item.slot.is_none() && item.setting <= WordContext::Marked {
                openings.insert(mix(key, words_before));
            }
        }
    }
    let is_name = |item: &Item| {
        let is_marked_out = item.is_capitalised || item.class <= WordClass::Identifier;
        item.word != VARIES
            && is_marked_out
            && item.class <= WordClass::Constant
            && item.setting < WordContext::First
    };
    for group in groups.iter_mut().filter(|group| group.level < Some(Level::Error)) {
        let mut start = 0;
        let runs = group.items.chunk_by(|left, right| is_name(left) && is_name(right)).map(|run| {
            start += run.len();
            start - run.len()..start
        });
        let name = runs.filter(|run| is_name(&group.items[run.start])).find(|run| {
            let (before, after) = (&group.items[..run.start], &group.items[run.end..]);
            let words =
                before.iter().chain(after).map(|item| item.word).filter(|word| *word != VARIES);
            let words_before = before.iter().filter(|item| item.word != VARIES).count();
            let stands_alone =
                before.last().into_iter().chain(after.first()).all(|item| item.word != VARIES);
            stands_alone
                && openings
                    .contains(&mix(words.fold(Level::key(group.level), mix), words_before as u32))
        });
        group.items[name.unwrap_or_default()].iter_mut().for_each(|item| item.word = VARIES);
    }
}

/// Takes `db:5432` for one value where another group has just a value.
fn absorb_hosts(groups: &mut [Group]) {
    let known: HashSet<u64> = groups.iter().map(Group::key).collect();
    for group in groups.iter_mut() {
        let is_host = |pair: &[Item]| {
            let is_name = pair[0].word != VARIES && pair[0].class <= WordClass::Plain;
            is_name
                && pair[1].slot.is_some()
                && pair[1].range().start == pair[0].range().end + 1
                && pair[1].lead == u32::from(b':')
        };
        let hosts = group.items.windows(2).enumerate().filter(|(_, pair)| is_host(pair));
        let hosts: Vec<usize> = hosts.map(|(position, _)| position).collect();
        if hosts.is_empty() {
            continue;
        }
        let mut general =
            Group { items: group.items.clone(), level: group.level, shapes: Vec::new() };
        for &position in hosts.iter().rev() {
            general.items[position].word = VARIES;
            general.items.remove(position + 1);
        }
        if known.contains(&general.key()) {
            group.items = general.items;
        }
    }
}

/// A line with no words has only its punctuation to be known by.
fn words_key(group: &Group) -> u64 {
    match group.words().next() {
        Some(_) => group.words().fold(Level::key(group.level), mix),
        None => group.frame(),
    }
}

fn start_key(group: &Group) -> u64 {
    group.words().take(SHARED_START).fold(Level::key(group.level), mix)
}

/// The end of a long error is often its cause, so errors have no payload.
fn has_payload(group: &Group) -> bool {
    let mut later_words =
        group.items.iter().filter(|item| item.word != VARIES).skip(SHARED_START).peekable();
    group.level < Some(Level::Warn)
        && later_words.peek().is_some()
        && later_words.all(|item| item.class != WordClass::Failure)
}
