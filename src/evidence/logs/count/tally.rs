//! The commonest values of one variable, in a fixed space (Misra and Gries, 1982).

const SLOTS: usize = 8;
/// A longer value is counted, but its text is not kept.
pub const MAX_VALUE_BYTES: usize = 240;

/// In this order, the members that every record reads stay together.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Tally {
    hashes: [u32; SLOTS],
    /// A slot is free at zero. Each value that finds no slot costs every slot one.
    credits: [u32; SLOTS],
    /// How often each value has been seen since it got its slot.
    counts: [u64; SLOTS],
    texts: Vec<Option<Box<[u8]>>>,
    /// Whether there were more different values than slots.
    pub overflowed: bool,
}

impl Tally {
    /// Counts a value. `room` is how many more bytes of text may be kept.
    #[inline]
    pub fn add(&mut self, hash: u32, text: &[u8], room: &mut isize) {
        let held = slots_with(&self.hashes, hash);
        if held != 0 {
            let slot = held.trailing_zeros() as usize;
            self.credits[slot] = self.credits[slot].saturating_add(1);
            self.counts[slot] += 1;
            // Among many different values, most never come again, so their text waits for a repeat.
            if self.counts[slot] <= 2 {
                self.keep_text(slot, text, room);
            }
            return;
        }
        let free = slots_with(&self.credits, 0);
        if free == 0 {
            self.overflowed = true;
            self.credits = self.credits.map(|credit| credit - 1);
            return;
        }
        let slot = free.trailing_zeros() as usize;
        (self.hashes[slot], self.credits[slot], self.counts[slot]) = (hash, 1, 1);
        if !self.overflowed {
            self.keep_text(slot, text, room);
        }
    }

    /// Whether there are many values, and none stands out.
    pub fn is_scattered(&self) -> bool {
        self.overflowed && self.credits.iter().all(|credit| *credit < 4)
    }

    #[cold]
    fn keep_text(&mut self, slot: usize, text: &[u8], room: &mut isize) {
        const OVERHEAD: isize = 40;
        let cost = |text: &Option<Box<[u8]>>| {
            text.as_ref().map_or(0, |text| text.len() as isize + OVERHEAD)
        };
        self.texts.resize(self.texts.len().max(slot + 1), None);
        if self.texts[slot].as_deref() != Some(text) {
            *room += cost(&self.texts[slot]);
            self.texts[slot] = (text.len() <= MAX_VALUE_BYTES && *room > 0).then(|| text.into());
            *room -= cost(&self.texts[slot]);
        }
    }

    /// Each value's count, with its text if that was kept.
    pub fn values(&self) -> impl Iterator<Item = (Option<&[u8]>, u64)> {
        (0..SLOTS).filter(|slot| self.counts[*slot] > 0).map(|slot| {
            let text = self.texts.get(slot).and_then(Option::as_deref);
            let is_current = |text: &&[u8]| {
                crate::evidence::logs::record::hash(0, text) as u32 == self.hashes[slot]
            };
            (text.filter(is_current), self.counts[slot])
        })
    }
}

/// A bit for each slot that holds this number.
#[inline]
fn slots_with(slots: &[u32; SLOTS], number: u32) -> u32 {
    (0..SLOTS).fold(0, |bits, slot| bits | u32::from(slots[slot] == number) << slot)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::logs::record::hash;

    #[test]
    fn a_value_that_becomes_common_late_is_found_among_many() {
        let mut tally = Tally::default();
        let noise = (0..5000).map(|number| number.to_string());
        let mixed = (0..3000)
            .map(|number| if number % 3 == 0 { "hot".to_owned() } else { format!("n{number}") });
        for value in noise.chain(mixed) {
            tally.add(hash(0, value.as_bytes()) as u32, value.as_bytes(), &mut 1000);
        }
        let (text, count) = tally.values().max_by_key(|(_, count)| *count).unwrap();
        assert!(
            tally.overflowed && text == Some(b"hot") && (995..=1000).contains(&count),
            "{count}"
        );
    }
}
