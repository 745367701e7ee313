//! Counts records by shape, within a fixed amount of memory.

mod common;
mod histogram;
mod masks;
mod shape;
mod tally;

use hashbrown::HashMap;
use rayon::prelude::*;

pub use self::shape::Shape;
pub use self::tally::{MAX_VALUE_BYTES, Tally};

use self::common::CommonFields;
use self::masks::Masks;
use super::Level;
use super::group::Group;
use super::record::{Nanos, Record, Value};

/// Bytes for shapes below `warn`, and of `warn`, `error` and `fatal`. Each has its own, so that a
/// flood of one level cannot crowd out a more severe line.
const ROOM_BY_SEVERITY: [isize; 4] = [28 << 20, 7 << 20, 10 << 20, 3 << 20];
const ROOM_FOR_VALUES: isize = 14 << 20;

#[derive(Clone)]
pub struct Counts {
    pub shapes: Vec<Shape>,
    pub common: CommonFields,
    /// Records for whose shape there was no room. They share one shape for each level.
    pub overflowed: u64,
    by_hash: HashMap<u64, usize>,
    masks: Masks,
    room: [isize; 4],
    room_for_values: isize,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            common: CommonFields::default(),
            overflowed: 0,
            by_hash: HashMap::new(),
            masks: Masks::default(),
            room: ROOM_BY_SEVERITY,
            room_for_values: ROOM_FOR_VALUES,
        }
    }
}

impl Counts {
    /// Counts the record, and gives the index of its shape.
    pub fn add(&mut self, record: &mut Record, time: Option<Nanos>, in_baseline: bool) -> usize {
        let index = match self.by_hash.get(&record.parts.shape) {
            Some(index) => *index,
            None => self.admit(record),
        };
        self.shapes[index].add(record, time, in_baseline, &mut self.room_for_values);
        self.common.add(record);
        index
    }

    /// Each shape as a group of its own.
    pub fn groups(&self) -> Vec<Group> {
        self.shapes
            .par_iter()
            .enumerate()
            .map(|(index, shape)| Group::of(&shape.example, index))
            .collect()
    }

    fn admit(&mut self, record: &mut Record) -> usize {
        let severity = record
            .parts
            .level
            .map_or(0, |level| (level as usize).saturating_sub(Level::Info as usize));
        let is_general = self.masks.generalise(record);
        if let Some(index) = self.by_hash.get(&record.parts.shape) {
            return *index;
        }
        let has_room = self.room[severity] > 0;
        if !has_room {
            let headline = record.parts.headline;
            record.values.clear();
            record.values.push(Value::new(headline, record.get(headline)));
            super::shape::seal(record);
            self.overflowed += 1;
        }
        *self.by_hash.entry(record.parts.shape).or_insert_with(|| {
            self.room[severity] -= Shape::cost(record);
            self.shapes.push(Shape::new(record.clone()));
            if has_room && !is_general {
                self.masks.watch(&self.shapes);
            }
            self.shapes.len() - 1
        })
    }
}
