//! Finds the fields that never change.

use hashbrown::HashTable;

use super::tally::MAX_VALUE_BYTES;
use crate::evidence::logs::record::Record;

const MAX_NAMES: usize = 256;
/// A stray plain line among JSON lines does not stop their pod from being common.
const PRESENT_PERCENT: u64 = 90;

#[derive(Clone, Default)]
pub struct CommonFields(HashTable<Candidate>);

#[derive(Clone)]
struct Candidate {
    name_hash: u32,
    value_hash: u32,
    records: u64,
    /// The name and the value, until the value changes.
    text: Option<Box<(String, String)>>,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl CommonFields {
    pub fn add(&mut self, record: &Record) {
        for field in &record.fields {
            let (name_hash, value_hash) = (field.name.hash, field.value.hash);
            let is_full = self.0.len() == MAX_NAMES;
            match self.0.find_mut(spread(name_hash), |known| known.name_hash == name_hash) {
                Some(Candidate { text: None, .. }) => {}
                Some(known) if known.value_hash == value_hash => known.records += 1,
                Some(known) => known.text = None,
                None if is_full => {}
                None => {
                    let text = || {
                        Box::new((
                            record.string(field.name.span).into(),
                            record.string(field.value.span).into(),
                        ))
                    };
                    let text = (field.value.span.range().len() <= MAX_VALUE_BYTES).then(text);
                    let candidate = Candidate { name_hash, value_hash, records: 1, text };
                    self.0.insert_unique(spread(name_hash), candidate, |known| {
                        spread(known.name_hash)
                    });
                }
            }
        }
    }

    /// The names and values that are common to this many records.
    pub fn among(&self, records: u64) -> impl Iterator<Item = &(String, String)> {
        let present =
            self.0.iter().filter(move |known| known.records * 100 >= records * PRESENT_PERCENT);
        present.filter_map(|known| known.text.as_deref())
    }
}
