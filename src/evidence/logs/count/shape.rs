//! What is known of the records of one shape.

use super::histogram::Histogram;
use super::tally::Tally;
use crate::evidence::logs::record::{Nanos, Record, Span, Value};

const MAX_TRACE_IDS: usize = 3;
const MAX_COUNTED_FIELDS: usize = 24;
/// A tally in which nothing repeats, as of ids, is dear and says nothing. It rests for most of each
/// cycle of records, and stays awake once a value does repeat.
const CYCLE: u64 = 512;
const AWAKE: u64 = 48;

/// Its members stay in this order, so that those which every record touches share a cache line.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Shape {
    pub count: u64,
    pub baseline_count: u64,
    /// A bit for each tally that rests: those of fields, then those of values.
    resting: u64,
    /// Whether the tallies were there from the first record.
    pub is_tallied: bool,
    traced_in_incident: bool,
    /// The hash of the name of each of `fields`.
    field_hashes: [u32; MAX_COUNTED_FIELDS],
    /// One for each of the example's values. They start with the second record.
    pub values: Vec<Tally>,
    pub fields: Vec<(Box<[u8]>, Tally)>,
    /// Those from after the onset take the place of those from before it.
    pub trace_ids: Vec<Box<[u8]>>,
    pub times: Option<Histogram>,
    /// The first record.
    pub example: Record,
}

impl Shape {
    pub fn new(example: Record) -> Self {
        Self {
            count: 0,
            baseline_count: 0,
            values: Vec::new(),
            fields: Vec::new(),
            is_tallied: false,
            resting: 0,
            field_hashes: [0; MAX_COUNTED_FIELDS],
            times: None,
            trace_ids: Vec::new(),
            traced_in_incident: false,
            example,
        }
    }

    /// About how many bytes a shape with this example takes, also while shapes are grouped.
    pub fn cost(example: &Record) -> isize {
        let Record { text, tail, fields, values, parts } = example;
        let grouping = parts.headline.range().len().min(1000) * 12;
        let lists = size_of_val(&fields[..]) + size_of_val(&values[..]);
        (size_of::<Self>() * 2 + (text.len() + tail.len()) * 2 + lists + grouping) as isize
    }

    /// `room` is how many more bytes may be spent on counting values.
    pub fn add(
        &mut self,
        record: &Record,
        time: Option<Nanos>,
        in_baseline: bool,
        room: &mut isize,
    ) {
        self.count += 1;
        self.baseline_count += u64::from(in_baseline);
        if let Some(time) = time {
            self.times.get_or_insert_with(|| Histogram::new(time)).add(time);
        }
        if !record.parts.trace_id.is_empty() {
            self.add_trace_id(record, record.parts.trace_id, in_baseline);
        }
        if self.count == 2 && *room > 0 {
            self.start_tallies(room);
        }
        if self.is_tallied {
            self.tally(record, room);
        }
        match self.count % CYCLE {
            0 => self.resting = 0,
            AWAKE => self.rest(),
            _ => {}
        }
    }

    fn rest(&mut self) {
        let fields = self.fields.iter().map(|(.., tally)| tally).zip(0..);
        let tallies = fields.chain(self.values.iter().zip(MAX_COUNTED_FIELDS..u64::BITS as usize));
        self.resting =
            tallies.filter(|(tally, _)| tally.is_scattered()).map(|(_, bit)| 1 << bit).sum();
    }

    /// Counts the example's own values.
    fn start_tallies(&mut self, room: &mut isize) {
        let example = std::mem::take(&mut self.example);
        self.values = vec![Tally::default(); example.values.len()];
        self.fields.reserve_exact(example.fields.len().min(MAX_COUNTED_FIELDS));
        *room -= size_of_val(&self.values[..]) as isize;
        self.tally(&example, room);
        (self.example, self.is_tallied) = (example, true);
    }

    fn tally(&mut self, record: &Record, room: &mut isize) {
        let mut resting = self.resting >> MAX_COUNTED_FIELDS;
        for (tally, Value { span, hash }) in self.values.iter_mut().zip(&record.values) {
            if resting & 1 == 0 {
                tally.add(*hash, record.get(*span), room);
            }
            resting >>= 1;
        }
        for (expected, field) in record.fields.iter().enumerate() {
            let known = &self.field_hashes[..self.fields.len()];
            let place = match known.get(expected) {
                Some(hash) if *hash == field.name.hash => expected,
                _ => known.iter().position(|hash| *hash == field.name.hash).unwrap_or(known.len()),
            };
            if place == self.fields.len() {
                if place == MAX_COUNTED_FIELDS || *room <= 0 {
                    continue;
                }
                self.field_hashes[place] = field.name.hash;
                self.fields.push((record.get(field.name.span).into(), Tally::default()));
                *room -= 2 * size_of_val(&self.fields[place]) as isize;
            }
            if self.resting >> place & 1 == 0 {
                self.fields[place].1.add(field.value.hash, record.get(field.value.span), room);
            }
        }
    }

    fn add_trace_id(&mut self, record: &Record, id: Span, in_baseline: bool) {
        if !in_baseline && !std::mem::replace(&mut self.traced_in_incident, true) {
            self.trace_ids.clear();
        }
        let is_wanted =
            self.trace_ids.len() < MAX_TRACE_IDS && in_baseline != self.traced_in_incident;
        if is_wanted && !self.trace_ids.iter().any(|known| **known == *record.get(id)) {
            self.trace_ids.push(record.get(id).into());
        }
    }
}
