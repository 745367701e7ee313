//! The commonest values of one variable, in a fixed space (Misra and Gries, 1982).

use std::cmp::Reverse;

use wide::u32x8;

use crate::evidence::logs::hash::hash;
use crate::evidence::logs::record::{HashedText, ParsedRecord};

const SLOTS: usize = 8;
/// Among many values, one that is held with fewer records than this may be there by chance.
const STANDS_OUT: u32 = 4;
/// A longer value is counted, but its text is not kept.
pub const MAX_VALUE_BYTES: usize = 240;

/// In this order, the members that every record reads stay together.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub struct Tally {
    hashes: [u32; SLOTS],
    /// A slot is free at zero. Each value that finds no slot costs every slot one.
    credits: [u32; SLOTS],
    /// How often each value has been seen since it got its slot.
    counts: [u64; SLOTS],
    texts: Vec<Option<Box<[u8]>>>,
    /// Whether there were more different values than slots.
    pub overflowed: bool,
    /// Whether its one value stands for every record, without being counted.
    pub is_steady: bool,
}

struct TallySlot<'a> {
    hash: u32,
    credit: u32,
    count: u64,
    text: Option<&'a [u8]>,
}

impl Tally {
    /// The tally of a value that is taken to be in every record, until one differs.
    pub fn steady(value: HashedText, record: &ParsedRecord, budget: &mut isize) -> Self {
        let mut tally = Self { is_steady: true, ..Self::default() };
        *budget -= size_of::<Self>() as isize;
        tally.add(value, record, budget);
        tally
    }

    /// A tally of the same variable with nothing counted.
    pub fn blank(&self, budget: &mut isize) -> Self {
        let blank = match self.is_steady {
            true => self.clone(),
            false => Self { overflowed: self.overflowed, ..Self::default() },
        };
        *budget -= size_of::<Self>() as isize + blank.texts.iter().map(cost).sum::<isize>();
        blank
    }

    /// Starts to count, after so many records with the steady value, unless the next has it too.
    pub fn unsettle_unless(&mut self, next: Option<HashedText>, records: u64) {
        if next.is_none_or(|next| next.hash != self.hashes[0]) {
            self.credits[0] = records.try_into().unwrap_or(u32::MAX);
            (self.counts[0], self.is_steady) = (records, false);
        }
    }

    /// Counts a value of the record. `budget` is how many more bytes of text may be kept.
    #[inline(always)]
    pub fn add(&mut self, value: HashedText, record: &ParsedRecord, budget: &mut isize) {
        let held = slots_with(self.hashes, value.hash);
        if held != 0 {
            let slot = held.trailing_zeros() as usize % SLOTS;
            self.credits[slot] = self.credits[slot].saturating_add(1);
            self.counts[slot] += 1;
            // Among many different values, most never come again, so their text waits for a repeat.
            if self.counts[slot] <= 2 {
                self.keep_text(slot, record.get(value.span), budget);
            }
            return;
        }
        let free = slots_with(self.credits, 0);
        if free == 0 {
            self.overflowed = true;
            self.credits = self.credits.map(|credit| credit - 1);
            return;
        }
        let slot = free.trailing_zeros() as usize % SLOTS;
        let is_unused = self.counts[slot] == 0 && !self.overflowed;
        (self.hashes[slot], self.credits[slot], self.counts[slot]) = (value.hash, 1, 1);
        if is_unused {
            self.keep_text(slot, record.get(value.span), budget);
        }
    }

    /// Adds what was counted apart, where each stands for so many records.
    pub fn absorb(&mut self, own: u64, other: &Self, theirs: u64, budget: &mut isize) {
        let is_same = self.is_steady && other.is_steady && self.hashes == other.hashes;
        let is_chance =
            other.overflowed && other.counts.iter().all(|count| *count < STANDS_OUT.into());
        if is_same || (is_chance && self.overflowed) {
            return;
        }
        let before = std::mem::take(self);
        *budget += before.texts.iter().map(cost).sum::<isize>();
        let mut slots: Vec<TallySlot<'_>> = before.slots(own).collect();
        for slot in other.slots(theirs) {
            match slots.iter_mut().find(|known| known.hash == slot.hash) {
                Some(known) => {
                    known.count += slot.count;
                    known.credit = known.credit.saturating_add(slot.credit);
                    known.text = known.text.or(slot.text);
                }
                None => slots.push(slot),
            }
        }
        self.overflowed = before.overflowed || other.overflowed || slots.len() > SLOTS;
        slots.sort_by_key(|slot| Reverse(slot.count));
        for (index, slot) in slots.into_iter().take(SLOTS).enumerate() {
            (self.hashes[index], self.counts[index]) = (slot.hash, slot.count);
            self.credits[index] = slot.credit;
            slot.text.into_iter().for_each(|text| self.keep_text(index, text, budget));
        }
    }

    /// Whether there are many values, and none stands out.
    pub fn is_scattered(&self) -> bool {
        self.overflowed && self.credits.iter().all(|credit| *credit < STANDS_OUT)
    }

    #[cold]
    fn keep_text(&mut self, slot: usize, text: &[u8], budget: &mut isize) {
        self.texts.resize(self.texts.len().max(slot + 1), None);
        if self.texts[slot].as_deref() != Some(text) {
            *budget += cost(&self.texts[slot]);
            self.texts[slot] = (text.len() <= MAX_VALUE_BYTES && *budget > 0).then(|| text.into());
            *budget -= cost(&self.texts[slot]);
        }
    }

    /// Each value's count among a shape's records, with its text if that was kept.
    pub fn values(&self, records: u64) -> impl Iterator<Item = (Option<&[u8]>, u64)> {
        self.slots(records).map(|slot| (slot.text, slot.count))
    }

    fn slots(&self, records: u64) -> impl Iterator<Item = TallySlot<'_>> {
        (0..SLOTS).filter(|slot| self.counts[*slot] > 0).map(move |slot| {
            let text = self.texts.get(slot).and_then(Option::as_deref);
            let text = text.filter(|text| hash(0, text) as u32 == self.hashes[slot]);
            let (credit, count) = match self.is_steady {
                true => (records.try_into().unwrap_or(u32::MAX), records),
                false => (self.credits[slot], self.counts[slot]),
            };
            TallySlot { hash: self.hashes[slot], credit, count, text }
        })
    }
}

/// The bytes that a kept text takes.
fn cost(text: &Option<Box<[u8]>>) -> isize {
    text.as_ref().map_or(0, |text| text.len() as isize + 40)
}

/// A bit for each slot that holds this number.
#[inline(always)]
fn slots_with(slots: [u32; SLOTS], number: u32) -> u32 {
    u32x8::from_array(slots).simd_eq(u32x8::splat(number)).to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_becomes_common_late_is_found_among_many() {
        let mut tally = Tally::default();
        let noise = (0..5000).map(|number| number.to_string());
        let mixed = (0..3000)
            .map(|number| if number % 3 == 0 { "hot".to_owned() } else { format!("n{number}") });
        for value in noise.chain(mixed) {
            let record = ParsedRecord { text: value.into(), ..ParsedRecord::default() };
            tally.add(HashedText::of(&record.text, 0..record.text.len()), &record, &mut 1000);
        }
        let (text, count) = tally.values(8000).max_by_key(|(_, count)| *count).unwrap();
        assert!(
            tally.overflowed && text == Some(b"hot") && (995..=1000).contains(&count),
            "{count}"
        );
    }
}
