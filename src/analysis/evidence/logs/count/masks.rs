//! Learns, while records arrive, which words are values, so that a million user names do not become
//! a million shapes.

use hashbrown::{HashMap, HashSet};

use super::Shape;
use crate::evidence::logs::group::items::{Item, VARIES, outline};
use crate::evidence::logs::group::{self, Group, lexicon, word_key};
use crate::evidence::logs::record::{HashedText, ParsedRecord};
use crate::evidence::logs::shape::seal;

/// A log with fewer shapes is grouped only at its end, when all of them can be compared.
const FREE_SHAPES: usize = 1024;
/// So many shapes of one pattern show that more will follow.
const FLOOD: usize = 8;
const MAX_MASKS_PER_FAMILY: usize = 32;

#[derive(Clone, Default)]
pub struct Masks {
    /// By frame, the shapes that no mask covers.
    waiting: HashMap<u64, UnmaskedShapes>,
    /// By frame and first word, sets of positions where words have proved to be values.
    masks: HashMap<(u64, u32), Vec<Vec<usize>>>,
    /// The keys of the groups that those masks lead to.
    general: HashSet<u64>,
    /// The latest record.
    outline: Group,
}

#[derive(Clone, Default)]
struct UnmaskedShapes {
    shapes: Vec<usize>,
    /// How many the last review left. The next comes when there are half as many again.
    reviewed: usize,
}

impl Masks {
    /// Gives the record the shape of a known flood, if one fits, and returns the values that it had.
    pub fn generalise(&mut self, record: &mut ParsedRecord) -> Option<Vec<HashedText>> {
        self.outline.level = record.parts.level;
        outline(record, &mut self.outline.items);
        let (frame, items) = (self.outline.frame(), &self.outline.items);
        let key = self.outline.key_in(frame);
        let first_words = [items.first().map_or(VARIES, |item| item.word), VARIES];
        let mut masks =
            first_words.iter().filter_map(|word| self.masks.get(&(frame, *word))).flatten();
        let is_failure =
            |item: &Item| item.slot.is_none() && lexicon::is_failure(&record.text, item.range());
        let fitting = masks.find(|mask| {
            let mut masked = mask.iter().filter_map(|index| Some((*index, items.get(*index)?)));
            let without = |key: u64, (index, item): (usize, &Item)| {
                key.wrapping_sub(word_key(index, item.word))
            };
            self.general.contains(&masked.clone().fold(key, without))
                && !masked.any(|(_, item)| is_failure(item))
        });
        let masked = fitting?.iter().filter_map(|index| items.get(*index));
        let values = masked.map(|item| HashedText::of(&record.text, item.range())).collect();
        let plain = std::mem::replace(&mut record.values, values);
        seal(record);
        Some(plain)
    }

    /// Notes that the record that did not fit has become the last of these shapes.
    pub fn watch(&mut self, shapes: &[Shape]) {
        let frame = self.outline.frame();
        let waiting = self.waiting.entry(frame).or_default();
        waiting.shapes.push(shapes.len() - 1);
        if shapes.len() < FREE_SHAPES || waiting.shapes.len() < waiting.reviewed * 3 / 2 + FLOOD {
            return;
        }
        let groups = waiting.shapes.drain(..).map(|index| Group::of(&shapes[index].example, index));
        for group in group::align(groups.collect()) {
            if group.shapes.len() < FLOOD {
                waiting.shapes.extend(group.shapes);
                continue;
            }
            let indices = group.items.iter().enumerate().filter(|(_, item)| item.word == VARIES);
            let mask: Vec<usize> = indices.map(|(position, _)| position).collect();
            let first_word = group.items.first().map_or(VARIES, |item| item.word);
            let masks = self.masks.entry((frame, first_word)).or_default();
            if masks.len() < MAX_MASKS_PER_FAMILY
                && !masks.contains(&mask)
                && mask.len() <= usize::from(u8::MAX)
            {
                masks.push(mask);
            }
            self.general.insert(group.key());
        }
        waiting.reviewed = waiting.shapes.len();
    }
}
