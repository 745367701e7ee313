//! The arithmetic of change: how far a level moved, how sure that is, and when it happened.

use jiff::{SignedDuration, Timestamp};

use crate::evidence::metrics::statistics::{quantile, quantile_of_unsorted, sorted};

/// A longer baseline is thinned to this many samples, which pin its quantiles well enough.
const BASELINE_SAMPLES: usize = 400;
/// These turn a median absolute deviation and a 90th percentile into a standard deviation.
const DEVIATIONS_PER_MAD: f64 = 1.4826;
const DEVIATIONS_TO_P90: f64 = 1.28;
/// A rise has ended once this many observations lack it, where its pace promised this many hits.
const MIN_QUIET: usize = 4;
const MIN_MISSED_HITS: f64 = 3.5;
const MAX_LEAD: SignedDuration = SignedDuration::from_secs(90);

/// A baseline's level and noise, on whatever scale its values have.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub median: f64,
    /// A standard deviation that a few wild samples cannot move.
    pub spread: f64,
    pub samples: usize,
}

impl Baseline {
    pub fn of(values: impl ExactSizeIterator<Item = f64>) -> Option<Self> {
        let samples = values.len();
        let mut values = sorted(values.step_by(samples.div_ceil(BASELINE_SAMPLES).max(1)));
        let median = quantile(&values, 0.5)?;
        let upper = (quantile(&values, 0.9)? - median) / DEVIATIONS_TO_P90;
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        let deviation = quantile_of_unsorted(&mut values, 0.5)?;
        Some(Self { median, spread: upper.max(deviation * DEVIATIONS_PER_MAD), samples })
    }
}

/// From 0 to 1, and a half where `amount` equals `half`: a threshold without a cliff.
pub fn beyond(amount: f64, half: f64) -> f64 {
    if amount > 0.0 { 1.0 / (1.0 + (half / amount).powi(2)) } else { 0.0 }
}

/// 1 up to a distance of zero, a half at `half`, and on toward 0.
pub fn fading(distance: SignedDuration, half: SignedDuration) -> f64 {
    1.0 - beyond(distance.as_secs_f64(), half.as_secs_f64())
}

/// The moment from which an error counts as new. The first errors come before a rate shows them.
pub fn with_lead(onset: Timestamp, first_record: Option<Timestamp>) -> Timestamp {
    let baseline = onset.duration_since(first_record.unwrap_or(onset));
    onset.checked_sub((baseline / 4).clamp(SignedDuration::ZERO, MAX_LEAD)).unwrap_or(onset)
}

/// Close to `amount` while that is small, and never `most`: a cap that keeps the order.
pub fn saturate(amount: f64, max: f64) -> f64 {
    max * (amount / max).tanh()
}

/// The highest level that the values hold for `length` samples in a row, by their median.
pub fn sustained(values: &[f64], length: usize) -> Option<f64> {
    let length = length.min(values.len()).max(1);
    let (mut highest, mut scratch) = (None, Vec::with_capacity(length));
    for window in values.windows(length).rev().step_by(length.div_ceil(4)) {
        // Counting rules out most windows, and is much quicker than finding their median.
        let may_beat = |level| window.iter().filter(|value| **value > level).count() * 2 >= length;
        if highest.is_none_or(may_beat) {
            window.clone_into(&mut scratch);
            let median = quantile_of_unsorted(&mut scratch, 0.5)?;
            highest = Some(median.max(highest.unwrap_or(median)));
        }
    }
    highest
}

/// Something that happened `hits` times in `chances`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HitCounts {
    pub hits: usize,
    pub chances: usize,
}

impl std::iter::Sum for HitCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            hits: sum.hits + one.hits,
            chances: sum.chances + one.chances,
        })
    }
}

impl HitCounts {
    pub fn share(self) -> f64 {
        self.hits as f64 / self.chances.max(1) as f64
    }

    /// How unlikely so large a rise over `before` is by chance, in powers of ten (a G-test).
    pub fn surprise(self, before: Self) -> f64 {
        if self.share() <= before.share() {
            return 0.0;
        }
        let pooled = Self { hits: self.hits + before.hits, chances: self.chances + before.chances };
        (self.log_likelihood() + before.log_likelihood() - pooled.log_likelihood()).max(0.0)
    }

    fn log_likelihood(self) -> f64 {
        let term = |count: usize| match count {
            0 => 0.0,
            _ => count as f64 * (count as f64 / self.chances as f64).log10(),
        };
        term(self.hits) + term(self.chances - self.hits)
    }
}

/// The moment from which something is markedly more common.
#[derive(Clone, Copy, Debug)]
pub struct Rise {
    pub at: Timestamp,
    /// When it was last seen.
    pub last: Timestamp,
    /// From 0 to 1: how much it looks like one lasting step.
    pub clarity: f64,
    /// It has been absent for longer than chance would explain.
    pub has_ended: bool,
}

impl Rise {
    /// The likeliest single change in a run of observations that are in time order.
    pub fn find(observations: impl Iterator<Item = (Timestamp, bool)>) -> Option<Self> {
        let (mut hits, mut chances) = (Vec::new(), 0);
        for (at, is_hit) in observations {
            hits.extend(is_hit.then_some((chances, at)));
            chances += 1;
        }
        Self::among(&hits, chances)
    }

    /// The same from the hits alone, each with its place among all the observations.
    pub fn among(hits: &[(usize, Timestamp)], chances: usize) -> Option<Self> {
        let splits = hits.iter().enumerate().map(|(earlier, &(index, at))| {
            let before = HitCounts { hits: earlier, chances: index };
            let after = HitCounts { hits: hits.len() - earlier, chances: chances - index };
            (after.surprise(before), at, before, after)
        });
        let (surprise, at, before, after) = splits.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let clarity = (1.0 - before.share() / after.share()) * after.share().powf(0.25);
        let &(last_index, last) = hits.last()?;
        let since = chances - last_index - 1;
        let density = after.hits as f64 / (after.chances - since + 1) as f64;
        let has_ended = since >= MIN_QUIET && density * since as f64 >= MIN_MISSED_HITS;
        (surprise > 0.0).then_some(Self { at, last, clarity, has_ended })
    }
}
