//! The values and fields of one shape's records. Most are the same in every record or different in
//! every record, and neither kind is worth a look at its tally.

use super::tally::Tally;
use crate::evidence::logs::record::{Field, HashedText, ParsedRecord};

const MAX_VALUES: usize = u64::BITS as usize;
const MAX_FIELDS: usize = 24;
/// What keeping a name takes besides its text.
const NAME_BYTES: isize = 64;
/// High-cardinality fields, such as ids, are costly to count and say nothing. So they are sampled: only the
/// first `AWAKE` records of each `CYCLE` are counted, until a value repeats.
const CYCLE: u64 = 512;
pub const AWAKE: u64 = 48;

/// In this order, the members that every record reads stay together.
#[derive(Clone, Default)]
#[repr(C)]
pub struct Variables {
    signature: ExpectedVariables,
    value_states: States,
    field_states: States,
    /// One for each of the example's values.
    pub values: Vec<Tally>,
    /// One for each name, starting with the example's own.
    fields: Vec<Tally>,
    names: Vec<(u32, Box<[u8]>)>,
}

/// What the next record is expected to have, as hashes.
#[derive(Clone, Copy, Default, PartialEq)]
struct ExpectedVariables {
    /// The example's field names.
    names: u32,
    /// The values that have been steady.
    steady: u32,
}

/// A bit for each tally.
#[derive(Clone, Copy, Default)]
struct States {
    /// Every record so far had the example's value.
    steady: u64,
    awake: u64,
}

impl Variables {
    /// Counts a shape's first record. `budget` is how many more bytes may be spent on counting.
    pub fn new(example: &ParsedRecord, budget: &mut isize) -> Self {
        let values = example.values.iter().take(MAX_VALUES);
        let values = values.map(|value| Tally::steady(*value, example, budget));
        let mut new = Self { values: values.collect(), ..Self::default() };
        new.value_states.steady = first_bits(new.values.len());
        for field in example.fields.iter().take(MAX_FIELDS) {
            new.add_name(field, Tally::steady(field.value, example, budget), example, budget);
        }
        new.field_states.steady = first_bits(new.fields.len());
        new.signature = new.signature(example);
        new
    }

    /// The same variables with nothing counted, steady or resting where these are.
    pub fn blank(&self, budget: &mut isize) -> Self {
        *budget -=
            self.names.iter().map(|(_, name)| name.len() as isize + NAME_BYTES).sum::<isize>();
        let mut blank =
            |tallies: &[Tally]| tallies.iter().map(|tally| tally.blank(budget)).collect();
        let (values, fields) = (blank(&self.values), blank(&self.fields));
        Self { values, fields, names: self.names.clone(), ..*self }
    }

    /// Counts a later record, which is the shape's `count`th.
    #[inline(always)]
    pub fn add(&mut self, record: &ParsedRecord, count: u64, budget: &mut isize) {
        if self.signature(record) == self.signature || self.unsettle(record, count) {
            for index in set_bits(self.field_states.awake & first_bits(record.fields.len())) {
                self.fields[index].add(record.fields[index].value, record, budget);
            }
        } else {
            self.add_by_name(record, budget);
        }
        for index in set_bits(self.value_states.awake & first_bits(record.values.len())) {
            self.values[index].add(record.values[index], record, budget);
        }
        if matches!(count % CYCLE, 0 | AWAKE) {
            let may_rest = count % CYCLE == AWAKE;
            self.value_states.review(&self.values, may_rest);
            self.field_states.review(&self.fields, may_rest);
        }
    }

    /// Adds what was counted apart, where each stands for so many records.
    pub fn absorb(&mut self, own: u64, other: &Self, theirs: u64, budget: &mut isize) {
        let nothing = Tally::default();
        for (index, tally) in self.values.iter_mut().enumerate() {
            tally.absorb(own, other.values.get(index).unwrap_or(&nothing), theirs, budget);
            self.value_states.follow(index, tally);
        }
        let mut unmatched = Vec::from_iter(other.names.iter().zip(&other.fields));
        for (index, ((hash, _), tally)) in self.names.iter().zip(&mut self.fields).enumerate() {
            let same = unmatched.iter().position(|((other, _), _)| other == hash);
            tally.absorb(
                own,
                same.map_or(&nothing, |same| unmatched.remove(same).1),
                theirs,
                budget,
            );
            self.field_states.follow(index, tally);
        }
        for (name, other) in unmatched.into_iter().take(MAX_FIELDS - self.names.len()) {
            let mut tally = Tally::default();
            *budget -= size_of::<Tally>() as isize;
            tally.absorb(own, other, theirs, budget);
            self.field_states.follow(self.fields.len(), &tally);
            self.names.push(name.clone());
            self.fields.push(tally);
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&[u8], &Tally)> {
        self.names.iter().map(|(_, name)| &**name).zip(&self.fields)
    }

    #[inline(always)]
    fn signature(&self, record: &ParsedRecord) -> ExpectedVariables {
        let chain = |hash: u32, next: u32| hash.rotate_left(5).wrapping_add(next);
        let (mut signature, mut steady) = (ExpectedVariables::default(), self.value_states.steady);
        for value in &record.values {
            signature.steady = chain(signature.steady, value.hash * (steady & 1) as u32);
            steady >>= 1;
        }
        steady = self.field_states.steady;
        for Field { name, value, .. } in &record.fields {
            signature.names = chain(signature.names, name.hash);
            signature.steady = chain(signature.steady, value.hash * (steady & 1) as u32);
            steady >>= 1;
        }
        signature
    }

    /// Wakes what is steady no longer. Returns whether the record has the example's field names.
    #[inline(never)]
    fn unsettle(&mut self, record: &ParsedRecord, count: u64) -> bool {
        let has_same_names = self.signature(record).names == self.signature.names;
        let fields = if has_same_names { &record.fields[..] } else { &[] };
        let value = |index: usize| record.values.get(index).copied();
        self.value_states.unsettle(&mut self.values, count - 1, value);
        let value = |index: usize| fields.get(index).map(|field| field.value);
        self.field_states.unsettle(&mut self.fields, count - 1, value);
        self.signature.steady = self.signature(record).steady;
        has_same_names
    }

    #[inline(never)]
    fn add_by_name(&mut self, record: &ParsedRecord, budget: &mut isize) {
        for (likeliest, field) in record.fields.iter().enumerate() {
            let has_name = |(hash, _): &(u32, _)| *hash == field.name.hash;
            let index = match self.names.get(likeliest) {
                Some(known) if has_name(known) => likeliest,
                _ => self.names.iter().position(has_name).unwrap_or(self.names.len()),
            };
            if index == self.names.len() && index < MAX_FIELDS && *budget > 0 {
                *budget -= size_of::<Tally>() as isize;
                self.add_name(field, Tally::default(), record, budget);
                self.field_states.awake |= 1 << index;
            }
            if self.field_states.awake >> index & 1 == 1 {
                self.fields[index].add(field.value, record, budget);
            }
        }
    }

    fn add_name(&mut self, field: &Field, tally: Tally, record: &ParsedRecord, budget: &mut isize) {
        let name = record.get(field.name.span);
        *budget -= name.len() as isize + NAME_BYTES;
        self.names.push((field.name.hash, name.into()));
        self.fields.reserve_exact(1);
        self.fields.push(tally);
    }
}

impl States {
    fn unsettle(
        &mut self,
        tallies: &mut [Tally],
        records: u64,
        value: impl Fn(usize) -> Option<HashedText>,
    ) {
        for index in set_bits(self.steady) {
            tallies[index].unsettle_unless(value(index), records);
            self.follow(index, &tallies[index]);
        }
    }

    /// Wakes a tally that is not steady.
    fn follow(&mut self, index: usize, tally: &Tally) {
        if !tally.is_steady {
            self.steady &= !(1 << index);
            self.awake |= 1 << index;
        }
    }

    #[inline(never)]
    fn review(&mut self, tallies: &[Tally], may_rest: bool) {
        let varying = set_bits(first_bits(tallies.len()) & !self.steady);
        let awake = varying.filter(|index| !(may_rest && tallies[*index].is_scattered()));
        self.awake = awake.map(|index| 1 << index).sum();
    }
}

#[inline(always)]
fn first_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// The places of the bits that are set.
#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}
