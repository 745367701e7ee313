//! When a shape's records came, in a fixed space: buckets double in width as the span grows.

use crate::evidence::logs::record::Nanos;

const BUCKETS: i64 = 64;
/// The narrowest bucket is about a millisecond.
const FIRST_SHIFT: u32 = 20;

/// In this order, the members that every record reads stay together.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Histogram {
    pub first: Nanos,
    pub last: Nanos,
    shift: u32,
    /// A ring: the bucket of a time is `(time >> shift) % BUCKETS`.
    counts: [u32; BUCKETS as usize],
}

impl Histogram {
    pub fn new(time: Nanos) -> Self {
        Self { first: time, last: time, shift: FIRST_SHIFT, counts: [0; BUCKETS as usize] }
    }

    #[inline]
    pub fn add(&mut self, time: Nanos) {
        let (first, last) = (self.first.min(time), self.last.max(time));
        while (last >> self.shift) - (first >> self.shift) >= BUCKETS {
            self.widen();
        }
        (self.first, self.last) = (first, last);
        let count = &mut self.counts[place(time >> self.shift)];
        *count = count.saturating_add(1);
    }

    #[cold]
    fn widen(&mut self) {
        let mut wider = [0_u32; BUCKETS as usize];
        for bucket in self.first >> self.shift..=self.last >> self.shift {
            wider[place(bucket >> 1)] =
                wider[place(bucket >> 1)].saturating_add(self.counts[place(bucket)]);
        }
        (self.counts, self.shift) = (wider, self.shift + 1);
    }

    /// Adds its counts to equal steps from `start` to `end`. A bucket that straddles two steps is
    /// shared between them.
    pub fn spread(&self, start: Nanos, end: Nanos, steps: &mut [u64]) {
        let scale = steps.len() as f64 / (end.abs_diff(start) as f64 + 1.0);
        let position = |time: Nanos| time.abs_diff(start) as f64 * scale;
        let last_step = steps.len() - 1;
        for bucket in self.first >> self.shift..=self.last >> self.shift {
            let count = u64::from(self.counts[place(bucket)]);
            let from = position((bucket << self.shift).max(self.first));
            let to = position((bucket << self.shift | ((1 << self.shift) - 1)).min(self.last));
            let step = (from as usize).min(last_step);
            let next = (to as usize).min(last_step);
            let later_share = if next > step { (to - next as f64) / (to - from) } else { 0.0 };
            let later = count.min((count as f64 * later_share).round() as u64);
            steps[next] += later;
            steps[step] += count - later;
        }
    }
}

fn place(bucket: i64) -> usize {
    bucket.rem_euclid(BUCKETS) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_even_rate_looks_even_in_whatever_order_it_came() {
        let second = 1_000_000_000;
        let mut histogram = Histogram::new(500 * second);
        (0..1000).map(|step| step * 37 % 1000).for_each(|time| histogram.add(time * second));
        let mut steps = [0; 20];
        histogram.spread(0, 2000 * second, &mut steps);
        assert_eq!(steps.iter().sum::<u64>(), 1000);
        assert!(steps[..10].iter().all(|count| (98..=102).contains(count)), "{steps:?}");
    }
}
