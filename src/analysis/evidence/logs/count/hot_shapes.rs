//! One thread's own counts of the shapes that keep coming. Counts that all threads shared would
//! move between the cores' caches all the time, and only one thread could count at once.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::common::CommonFields;
use super::match_cache::ShapeMatchCache;
use super::variables::AWAKE;
use super::{Counts, Shape};
use crate::evidence::logs::record::{HashedText, ParsedRecord};

const BUDGET: isize = 6 << 20;

pub struct HotShapeCounts {
    shapes: Vec<Shape>,
    /// For each of `shapes`, its index among all shapes.
    origins: Vec<usize>,
    by_hash: HashMap<u64, usize>,
    match_cache: ShapeMatchCache,
    common: CommonFields,
    budget: isize,
    /// The values that the latest record was parsed with.
    plain_values: Vec<HashedText>,
}

impl HotShapeCounts {
    /// For a short input the cache costs more than it saves, so it gets no budget and stays empty.
    pub fn new(is_long_input: bool) -> Self {
        Self {
            shapes: Vec::new(),
            origins: Vec::new(),
            by_hash: HashMap::new(),
            match_cache: ShapeMatchCache::default(),
            common: CommonFields::default(),
            budget: if is_long_input { BUDGET } else { 0 },
            plain_values: Vec::new(),
        }
    }

    /// The index of the record's shape, if it is a hot one. The record gets that shape's values.
    #[inline(always)]
    pub fn shape_of(&mut self, record: &mut ParsedRecord) -> Option<usize> {
        let known = self.by_hash.get(&record.parts.shape).copied();
        known.or_else(|| self.match_cache.apply(record))
    }

    /// The shape's index among all shapes.
    #[inline(always)]
    pub fn origin(&self, shape: usize) -> usize {
        self.origins[shape]
    }

    /// Reads the cache lines that `add_to` needs. Doing so for many shapes in a row fetches them all
    /// at once, where `add_to` would wait for each.
    #[inline(always)]
    pub fn warm(&self, shape: usize) {
        let shape = &self.shapes[shape];
        std::hint::black_box(shape.count + shape.variables.values.len() as u64);
    }

    #[inline(always)]
    pub fn add_to(&mut self, shape: usize, record: &ParsedRecord) {
        self.shapes[shape].add(record, &mut self.budget);
        self.common.add(record);
    }

    /// Counts the record here or in `counts`, and takes its shape on if that keeps coming.
    /// Returns the shape's index among all shapes.
    pub fn add_or_leave(&mut self, record: &mut ParsedRecord, counts: &mut Counts) -> usize {
        if let Some(index) = self.shape_of(record) {
            self.add_to(index, record);
            return self.origin(index);
        }
        let (plain_shape, overflowed) = (record.parts.shape, counts.overflowed);
        self.plain_values.clone_from(&record.values);
        let origin = counts.shape_of(record);
        let shape = &counts.shapes[origin];
        // By then it is known which of its variables are worth counting.
        let is_hot = shape.count >= AWAKE && shape.is_tallied;
        if !is_hot || self.budget <= 0 || counts.overflowed > overflowed {
            counts.add_to(origin, record);
            return origin;
        }
        let index = *self.by_hash.entry(shape.example.parts.shape).or_insert(self.shapes.len());
        if plain_shape != shape.example.parts.shape {
            self.match_cache.learn(record, &self.plain_values, index);
        }
        if index == self.shapes.len() {
            self.shapes.push(shape.blank(&mut self.budget));
            self.origins.push(origin);
        }
        self.add_to(index, record);
        origin
    }
}

impl Counts {
    pub fn absorb(&mut self, shares: &[HotShapeCounts]) {
        let mut apart = vec![Vec::new(); self.shapes.len()];
        for HotShapeCounts { shapes, origins, common, .. } in shares {
            origins.iter().zip(shapes).for_each(|(origin, shape)| apart[*origin].push(shape));
            self.common.absorb(common);
        }
        // Each shape may spend all the room. Together they spend no more than the hot shapes did.
        let before = self.budget_for_values;
        let spent = self.shapes.par_iter_mut().zip(apart).map(|(shape, apart)| {
            let mut budget = before;
            apart.into_iter().for_each(|other| shape.absorb(other, &mut budget));
            before - budget
        });
        self.budget_for_values -= spent.sum::<isize>();
    }
}
