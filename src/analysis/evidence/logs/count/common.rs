//! Finds the fields that never change.

use super::tally::MAX_VALUE_BYTES;
use crate::evidence::logs::record::{Field, ParsedRecord};

const MAX_NAMES: usize = 256;
const SLOTS: usize = 4 * MAX_NAMES;
/// A stray plain line among JSON lines does not stop their pod from being common.
const PRESENT_PERCENT: u64 = 90;

#[derive(Clone)]
pub struct CommonFields {
    /// Each name is at the place that its hash gives, or at the next that was free.
    candidates: Box<[CommonField; SLOTS]>,
    names: usize,
}

#[derive(Clone, Default)]
struct CommonField {
    name_hash: u32,
    value_hash: u32,
    /// Zero while the place is free.
    records: u64,
    has_changed: bool,
    /// The name and the first value, unless that is too long.
    text: Option<Box<(String, String)>>,
}

impl Default for CommonFields {
    fn default() -> Self {
        Self { candidates: Box::new(std::array::from_fn(|_| CommonField::default())), names: 0 }
    }
}

impl CommonFields {
    #[inline(always)]
    pub fn add(&mut self, record: &ParsedRecord) {
        for field in &record.fields {
            let known = self.place_of(field.name.hash);
            if known.records == 0 {
                self.add_name(field, record);
            } else {
                known.records += 1;
                known.has_changed |= known.value_hash != field.value.hash;
            }
        }
    }

    /// Adds what was counted apart.
    pub fn absorb(&mut self, other: &Self) {
        for other in other.candidates.iter().filter(|other| other.records > 0) {
            let known = self.place_of(other.name_hash);
            if known.records == 0 {
                self.insert(other.clone());
            } else {
                known.records += other.records;
                known.has_changed |= other.has_changed || known.value_hash != other.value_hash;
            }
        }
    }

    #[inline(always)]
    fn place_of(&mut self, name_hash: u32) -> &mut CommonField {
        let mut index = name_hash as usize % SLOTS;
        while self.candidates[index].name_hash != name_hash && self.candidates[index].records > 0 {
            index = (index + 1) % SLOTS;
        }
        &mut self.candidates[index]
    }

    #[cold]
    fn add_name(&mut self, Field { name, value, .. }: &Field, record: &ParsedRecord) {
        let text = || (record.string(name.span).into(), record.string(value.span).into());
        let is_kept = self.names < MAX_NAMES && value.span.range().len() <= MAX_VALUE_BYTES;
        self.insert(CommonField {
            name_hash: name.hash,
            value_hash: value.hash,
            records: 1,
            has_changed: false,
            text: is_kept.then(text).map(Box::new),
        });
    }

    fn insert(&mut self, candidate: CommonField) {
        if self.names < MAX_NAMES {
            let name_hash = candidate.name_hash;
            *self.place_of(name_hash) = candidate;
            self.names += 1;
        }
    }

    /// The names and values that are common to this many records.
    pub fn among(&self, records: u64) -> impl Iterator<Item = &(String, String)> {
        let unchanged = self.candidates.iter().filter(|known| !known.has_changed);
        let present =
            unchanged.filter(move |known| known.records * 100 >= records * PRESENT_PERCENT);
        present.filter_map(|known| known.text.as_deref())
    }
}
