//! Counts records by shape, within a fixed amount of memory.
//!
//! `Counts` has a `Shape` for each kind of record, with a `Histogram` of its times and its
//! `Variables`, a `Tally` for each value and field. When many shapes differ in one word, `Masks`
//! learns that the word is a value. Two caches only save time: `ShapeMatchCache` finds a masked shape
//! by comparing bytes, and `HotShapeCounts` lets a thread count the commonest shapes without sharing.

mod common;
mod histogram;
mod hot_shapes;
mod masks;
mod match_cache;
mod shape;
mod tally;
mod variables;

use hashbrown::HashMap;
use rayon::prelude::*;

pub use self::hot_shapes::HotShapeCounts;
pub use self::shape::Shape;
pub use self::tally::{MAX_VALUE_BYTES, Tally};

use self::common::CommonFields;
use self::masks::Masks;
use self::match_cache::ShapeMatchCache;
use super::Level;
use super::group::Group;
use super::record::{HashedText, ParsedRecord};

/// Bytes for shapes below `warn`, and of `warn`, `error` and `fatal`. Each has its own, so that a
/// flood of one level cannot crowd out a more severe line.
const BUDGET_BY_SEVERITY: [isize; 4] = [24 << 20, 6 << 20, 10 << 20, 3 << 20];
const BUDGET_FOR_VALUES: isize = 12 << 20;

#[derive(Clone)]
pub struct Counts {
    pub shapes: Vec<Shape>,
    pub common: CommonFields,
    /// Records for whose shape there was no room. They share one shape for each level.
    pub overflowed: u64,
    by_hash: HashMap<u64, usize>,
    masks: Masks,
    match_cache: ShapeMatchCache,
    budget: [isize; 4],
    budget_for_values: isize,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            common: CommonFields::default(),
            overflowed: 0,
            by_hash: HashMap::new(),
            masks: Masks::default(),
            match_cache: ShapeMatchCache::default(),
            budget: BUDGET_BY_SEVERITY,
            budget_for_values: BUDGET_FOR_VALUES,
        }
    }
}

impl Counts {
    /// The index of the record's shape, which may be new. The record gets that shape's values.
    pub fn shape_of(&mut self, record: &mut ParsedRecord) -> usize {
        let known = self.by_hash.get(&record.parts.shape).copied();
        known.or_else(|| self.match_cache.apply(record)).unwrap_or_else(|| self.admit(record))
    }

    pub fn add_to(&mut self, shape: usize, record: &ParsedRecord) {
        self.shapes[shape].add(record, &mut self.budget_for_values);
        self.common.add(record);
    }

    /// Each shape as a group of its own.
    pub fn groups(&self) -> Vec<Group> {
        self.shapes
            .par_iter()
            .enumerate()
            .map(|(index, shape)| Group::of(&shape.example, index))
            .collect()
    }

    fn admit(&mut self, record: &mut ParsedRecord) -> usize {
        let severity = record
            .parts
            .level
            .map_or(0, |level| (level as usize).saturating_sub(Level::Info as usize));
        let plain_values = self.masks.generalise(record);
        if let Some((plain, index)) =
            plain_values.as_ref().zip(self.by_hash.get(&record.parts.shape))
        {
            self.match_cache.learn(record, plain, *index);
            return *index;
        }
        let has_room = self.budget[severity] > 0;
        if !has_room {
            record.values.clear();
            record.values.push(HashedText::of(&record.text, record.parts.headline.range()));
            super::shape::seal(record);
            self.overflowed += 1;
        }
        *self.by_hash.entry(record.parts.shape).or_insert_with(|| {
            self.budget[severity] -= Shape::cost(record);
            self.shapes.push(Shape::new(record.clone()));
            if has_room && plain_values.is_none() {
                self.masks.watch(&self.shapes);
            }
            self.shapes.len() - 1
        })
    }
}
