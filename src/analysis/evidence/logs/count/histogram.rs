//! When a shape's records came, in a fixed space: buckets double in width as the span grows.

use std::ops::RangeInclusive;

use crate::evidence::logs::record::Nanos;

const BUCKETS: i64 = 64;
/// The narrowest bucket is about a millisecond.
const FIRST_SHIFT: u32 = 20;

/// In this order, the members that every record reads come last, beside those of its shape.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Histogram {
    /// A ring: the bucket of a time is `(time >> shift) % BUCKETS`.
    counts: [u32; BUCKETS as usize],
    /// Before `first` while there are no times.
    last: Nanos,
    first: Nanos,
    shift: u32,
    /// The count of the last time's bucket, which most times fall in, is kept here alone.
    in_last_bucket: u32,
}

impl Default for Histogram {
    fn default() -> Self {
        let counts = [0; BUCKETS as usize];
        Self { last: Nanos::MIN, first: Nanos::MAX, shift: FIRST_SHIFT, in_last_bucket: 0, counts }
    }
}

impl Histogram {
    /// An empty one with buckets as wide as these, to be absorbed later.
    pub fn blank(&self) -> Self {
        Self { shift: self.shift, ..Self::default() }
    }

    /// The first and the last time.
    pub fn span(&self) -> Option<(Nanos, Nanos)> {
        (self.first <= self.last).then_some((self.first, self.last))
    }

    #[inline(always)]
    pub fn add(&mut self, time: Nanos) {
        let (bucket, last_bucket) = (time >> self.shift, self.last >> self.shift);
        if time < self.last.max(self.first) || bucket - (self.first >> self.shift) >= BUCKETS {
            return self.add_many(time, 1);
        }
        // Times mostly come in order. A new bucket is then empty, and the ring need not be read.
        if bucket > last_bucket {
            self.counts[slot_of(last_bucket)] = std::mem::take(&mut self.in_last_bucket);
        }
        (self.last, self.in_last_bucket) = (time, self.in_last_bucket.saturating_add(1));
    }

    pub fn absorb(&mut self, other: &Self) {
        let Some((first, last)) = other.span() else { return };
        // With both spans covered, no bucket here is narrower than one of the other's.
        self.add_many(first, 0);
        self.add_many(last, 0);
        other.buckets().for_each(|(times, count)| self.add_many(*times.start(), count));
    }

    #[inline(never)]
    fn add_many(&mut self, time: Nanos, records: u32) {
        self.counts[slot_of(self.last >> self.shift)] = self.in_last_bucket;
        let (first, last) = (self.first.min(time), self.last.max(time));
        let fits = |shift: &u32| (last >> shift) - (first >> shift) < BUCKETS;
        if !fits(&self.shift) {
            self.widen((self.shift..Nanos::BITS).find(fits).unwrap_or(self.shift));
        }
        (self.first, self.last) = (first, last);
        let count = &mut self.counts[slot_of(time >> self.shift)];
        *count = count.saturating_add(records);
        self.in_last_bucket = self.counts[slot_of(last >> self.shift)];
    }

    #[cold]
    fn widen(&mut self, shift: u32) {
        let mut wider = [0_u32; BUCKETS as usize];
        for bucket in self.first >> self.shift..=self.last >> self.shift {
            let count = &mut wider[slot_of(bucket >> (shift - self.shift))];
            *count = count.saturating_add(self.counts[slot_of(bucket)]);
        }
        (self.counts, self.shift) = (wider, shift);
    }

    /// Adds its counts to equal steps from `start` to `end`. A bucket that straddles two steps is
    /// shared between them.
    pub fn spread(&self, start: Nanos, end: Nanos, steps: &mut [u64]) {
        let scale = steps.len() as f64 / (end.abs_diff(start) as f64 + 1.0);
        let position = |time: Nanos| time.abs_diff(start) as f64 * scale;
        let last_step = steps.len() - 1;
        for (times, count) in self.buckets().filter(|(_, count)| *count > 0) {
            let (from, to, count) =
                (position(*times.start()), position(*times.end()), count.into());
            let step = (from as usize).min(last_step);
            let next = (to as usize).min(last_step);
            let later_share = if next > step { (to - next as f64) / (to - from) } else { 0.0 };
            let later = u64::min(count, (count as f64 * later_share).round() as u64);
            steps[next] += later;
            steps[step] += count - later;
        }
    }

    fn buckets(&self) -> impl Iterator<Item = (RangeInclusive<Nanos>, u32)> {
        let last = self.last >> self.shift;
        (self.first >> self.shift..=last).map(move |bucket| {
            let (start, end) =
                (bucket << self.shift, bucket << self.shift | ((1 << self.shift) - 1));
            let count =
                if bucket == last { self.in_last_bucket } else { self.counts[slot_of(bucket)] };
            (start.max(self.first)..=end.min(self.last), count)
        })
    }
}

fn slot_of(bucket: i64) -> usize {
    bucket.rem_euclid(BUCKETS) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_even_rate_looks_even_in_whatever_order_it_came() {
        let second = 1_000_000_000;
        let mut histogram = Histogram::default();
        (0..1000).map(|step| step * 37 % 1000).for_each(|time| histogram.add(time * second));
        let mut steps = [0; 20];
        histogram.spread(0, 2000 * second, &mut steps);
        assert_eq!(steps.iter().sum::<u64>(), 1000);
        assert!(steps[..10].iter().all(|count| (98..=102).contains(count)), "{steps:?}");
    }
}
