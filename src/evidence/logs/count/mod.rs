//! Counts records by shape, within a fixed amount of memory.

mod common;
mod histogram;
mod shape;
mod tally;

use hashbrown::{HashMap, HashSet};

pub use self::shape::Shape;
pub use self::tally::{MAX_VALUE_BYTES, Tally};

use self::common::CommonFields;
use super::Level;
use super::group::items::{VARIES, items};
use super::group::{self, Group};
use super::record::{Nanos, Record, Span, Value};

/// Bytes for shapes below `warn`, and of `warn`, `error` and `fatal`. Each has its own, so that a
/// flood of one level cannot crowd out a more severe line.
const ROOM_BY_SEVERITY: [isize; 4] = [20 << 20, 6 << 20, 12 << 20, 4 << 20];
const ROOM_FOR_VALUES: isize = 16 << 20;
/// After so many new shapes, look among them for words that are values.
const SHAPES_BETWEEN_REVIEWS: usize = 512;
/// So many shapes of one pattern show that more will follow.
const FLOOD: usize = 32;
const MAX_MASKS_IN_A_FRAME: usize = 8;

#[derive(Clone)]
pub struct Counts {
    pub shapes: Vec<Shape>,
    pub common: CommonFields,
    /// Records for whose shape there was no room. They share one shape for each level.
    pub overflowed: u64,
    by_hash: HashMap<u64, usize>,
    /// For each frame, sets of places where words have proved to be values.
    masks: HashMap<u64, Vec<Vec<usize>>>,
    /// The shapes that those masks lead to.
    general_shapes: HashSet<u64>,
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
            masks: HashMap::new(),
            general_shapes: HashSet::new(),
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

    pub fn groups(&self, from: usize) -> Vec<Group> {
        let shapes = self.shapes.iter().enumerate().skip(from);
        shapes.map(|(index, shape)| alone(&shape.example, vec![index])).collect()
    }

    fn admit(&mut self, record: &mut Record) -> usize {
        let severity = record
            .parts
            .level
            .map_or(0, |level| (level as usize).saturating_sub(Level::Info as usize));
        if !self.generalise(record) && self.room[severity] <= 0 {
            let headline = record.parts.headline;
            record.values.clear();
            record.values.push(Value::new(headline, record.get(headline)));
            super::shape::seal(record);
            self.overflowed += 1;
        }
        if let Some(index) = self.by_hash.get(&record.parts.shape) {
            return *index;
        }
        self.room[severity] -= Shape::cost(record);
        self.by_hash.insert(record.parts.shape, self.shapes.len());
        self.shapes.push(Shape::new(record.clone()));
        if self.shapes.len().is_multiple_of(SHAPES_BETWEEN_REVIEWS) {
            self.review();
        }
        self.shapes.len() - 1
    }

    /// Learns which words vary in the newest shapes, so that a million user names do not become a
    /// million shapes.
    fn review(&mut self) {
        let groups = group::align(self.groups(self.shapes.len() - SHAPES_BETWEEN_REVIEWS));
        for group in groups.iter().filter(|group| group.shapes.len() >= FLOOD) {
            let places = group.items.iter().enumerate().filter(|(_, item)| item.word == VARIES);
            let mask: Vec<usize> = places.map(|(place, _)| place).collect();
            let mut example = self.shapes[group.shapes[0]].example.clone();
            apply(&mask, &group.items, &mut example);
            self.general_shapes.insert(example.parts.shape);
            let masks = self.masks.entry(group.frame()).or_default();
            if masks.len() < MAX_MASKS_IN_A_FRAME && !masks.contains(&mask) {
                masks.push(mask);
            }
        }
    }

    /// Gives the record a shape that a review found, if one fits.
    fn generalise(&self, record: &mut Record) -> bool {
        if self.masks.is_empty() {
            return false;
        }
        let group = alone(record, Vec::new());
        let Some(masks) = self.masks.get(&group.frame()) else { return false };
        let hides_failure = |mask: &[usize]| {
            mask.iter().any(|place| {
                group
                    .items
                    .get(*place)
                    .is_none_or(|item| item.nature == group::items::Nature::Failure)
            })
        };
        let fits = masks.iter().filter(|mask| !hides_failure(mask)).any(|mask| {
            apply(mask, &group.items, record);
            self.general_shapes.contains(&record.parts.shape)
        });
        if !fits {
            super::shape::find(record);
        }
        fits
    }
}

fn alone(record: &Record, shapes: Vec<usize>) -> Group {
    Group { level: record.parts.level, items: items(record), shapes }
}

/// Makes the items at these places the record's values.
fn apply(mask: &[usize], items: &[group::items::Item], record: &mut Record) {
    record.values.clear();
    for range in mask.iter().map(|place| items[*place].range()) {
        record.values.push(Value::new(Span::new(range.clone()), &record.text[range]));
    }
    super::shape::seal(record);
}
