//! Finds words that are values, by comparing groups of one length and punctuation.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::items::{Item, VARIES, WordClass, WordContext};
use super::{Group, Level, word_key};

/// With so many different words in one place, even verbs there are taken for values.
const CROWD: usize = 24;
/// So many groups must agree before several of their words are taken for values at once.
const MIN_FAMILY: usize = 8;

/// Marks a word as varying where other groups differ from its group in that word alone.
/// `proven` gathers the words that were values anywhere. Returns whether it marked any.
pub fn single_words(groups: &mut [Group], proven: &mut HashSet<u32>) -> bool {
    let keys: Vec<u64> = groups.iter().map(Group::key).collect();
    let mut gaps: Vec<(u64, u32, u32)> = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let words = group.items.iter().enumerate().filter(|(_, item)| item.word != VARIES);
        let without = |(position, item): (usize, &Item)| {
            (keys[index].wrapping_sub(word_key(position, item.word)), position as u32, index as u32)
        };
        gaps.extend(words.map(without));
    }
    // Most gaps are like no other, and sorting those would take most of the time.
    let mut likes = vec![0_u8; (8 * gaps.len()).next_power_of_two()];
    let mask = likes.len() - 1;
    for key in gaps.iter().map(|gap| &gap.0).chain(&keys) {
        likes[*key as usize & mask] = likes[*key as usize & mask].saturating_add(1);
    }
    gaps.retain(|gap| likes[gap.0 as usize & mask] > 1);
    gaps.sort_unstable();
    let known: HashSet<u64> = keys.into_iter().collect();
    let families = gaps.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1));
    let mut families: Vec<_> =
        families.filter(|family| family.len() > 1 || known.contains(&family[0].0)).collect();
    families.sort_by_key(|family| (Reverse(family.len()), family[0].2, family[0].1));

    let mut marked = vec![false; groups.len()];
    for family in families {
        let (key, position, _) = family[0];
        let members: Vec<usize> =
            family.iter().map(|gap| gap.2 as usize).filter(|index| !marked[*index]).collect();
        for index in values_among(groups, &members, position as usize, known.contains(&key), proven)
        {
            proven.insert(std::mem::replace(
                &mut groups[index].items[position as usize].word,
                VARIES,
            ));
            marked[index] = true;
        }
    }
    marked.contains(&true)
}

/// The members whose word at this place is a value. `has_value` says that one more group has a
/// plain value there, such as a number.
fn values_among(
    groups: &[Group],
    members: &[usize],
    position: usize,
    has_value: bool,
    proven: &HashSet<u32>,
) -> Vec<usize> {
    let Some(group) = members.first().map(|first| &groups[*first]) else { return Vec::new() };
    let class = |index: usize| groups[index].items[position].class;
    let count = |natures: &[WordClass]| {
        members.iter().filter(|index| natures.contains(&class(**index))).count()
    };
    let (setting, other_words) = (group.items[position].setting, group.words().count() - 1);
    let names = count(&[WordClass::Qualified, WordClass::Identifier, WordClass::Plain]);
    let wordings = count(&[WordClass::Wording, WordClass::Failure]);

    // Evidence for a value, in halves of a differing word.
    let weight = |item: Item| match item.class {
        WordClass::Wording | WordClass::Failure => 0,
        WordClass::Qualified => 5,
        _ if proven.contains(&item.word) => 4,
        WordClass::Identifier => 3,
        WordClass::Plain => 2,
        WordClass::Constant => 1,
    };
    let mut evidence: usize =
        members.iter().map(|index| weight(groups[*index].items[position])).sum();
    evidence += if has_value { 8 } else { 0 };
    evidence += if other_words >= 6 { 1 } else { 0 };
    if members.len() < 2 && !has_value {
        return Vec::new();
    }
    let mut needed = match setting {
        WordContext::Named => 4,
        WordContext::Marked => 6,
        WordContext::Sentence => 10,
        WordContext::First if other_words >= 3 => 12,
        WordContext::First | WordContext::Label => 24,
    };
    needed += match other_words {
        0 => 2 * CROWD,
        1 => 4,
        _ => 0,
    };
    // Folding two different errors together costs more than showing one error twice.
    needed +=
        if group.level >= Some(Level::Error) && setting != WordContext::Named { 2 } else { 0 };
    needed += if setting == WordContext::Named { 0 } else { 2 * wordings.min(CROWD / 2) };
    if evidence < needed {
        return Vec::new();
    }
    let limit = if names >= CROWD || setting == WordContext::Named {
        WordClass::Wording
    } else {
        WordClass::Constant
    };
    members.iter().copied().filter(|index| class(*index) <= limit).collect()
}

/// Marks several words of a group at once, where they are rare and its other words are shared by
/// many groups. Returns whether it marked any.
pub fn rare_words(groups: &mut [Group]) -> bool {
    let frames: Vec<u64> = groups.iter().map(Group::frame).collect();
    let mut frequencies: HashMap<u64, usize> = HashMap::new();
    let slot = |index: usize, position: usize, item: &Item| {
        frames[index].wrapping_add(word_key(position, item.word))
    };
    for (index, group) in groups.iter().enumerate() {
        for (position, item) in
            group.items.iter().enumerate().filter(|(_, item)| item.word != VARIES)
        {
            *frequencies.entry(slot(index, position, item)).or_default() += 1;
        }
    }
    let mut families: HashMap<u64, Vec<(usize, Vec<usize>)>> = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        let words = group.items.iter().enumerate().filter(|(_, item)| item.word != VARIES);
        let mut counted: Vec<_> = words
            .map(|(position, item)| (frequencies[&slot(index, position, item)], position))
            .collect();
        counted.sort_unstable();
        let Some(&(usual, _)) =
            counted.get(counted.len() / 2).filter(|(usual, _)| *usual >= MIN_FAMILY)
        else {
            continue;
        };
        let rare = counted.iter().take_while(|(frequency, _)| frequency * 4 <= usual);
        let rare: Vec<usize> = rare
            .map(|(_, position)| *position)
            .filter(|position| group.items[*position].class != WordClass::Failure)
            .collect();
        if !rare.is_empty() && counted.len() - rare.len() >= 2 {
            let without = |key: u64, position: &usize| {
                key.wrapping_sub(word_key(*position, group.items[*position].word))
            };
            families.entry(rare.iter().fold(group.key(), without)).or_default().push((index, rare));
        }
    }
    let mut changed = false;
    for family in families.into_values().filter(|family| family.len() >= MIN_FAMILY) {
        let items = family.iter().flat_map(|(index, positions)| {
            positions.iter().map(|position| groups[*index].items[*position])
        });
        let (total, wordy) = items.fold((0, 0), |(total, wordy), item| {
            (
                total + 1,
                wordy
                    + usize::from(
                        item.class == WordClass::Wording || item.setting >= WordContext::First,
                    ),
            )
        });
        if wordy * 6 <= total {
            for (index, positions) in family {
                positions
                    .into_iter()
                    .for_each(|position| groups[index].items[position].word = VARIES);
            }
            changed = true;
        }
    }
    changed
}
