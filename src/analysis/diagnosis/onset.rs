//! Finds when the trouble began, and reads each source at that moment.
//!
//! A few rough splits between baseline and incident bring out the strongest anomalies. Those date
//! themselves, and the data is then read again at their date.

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::anomaly::Anomaly;
use super::rank::strongest_score;
use super::rules::{RankingRule, Rules};
use super::shift::{self, Rise};
use super::weights::THIN_DATA;

/// The shares of the data that the rough splits count as incident. A fault shows at any split that
/// leaves it at least a sixth of the incident, so the shares may lie far apart.
const INCIDENT_SHARES: [f64; 6] = [0.75, 0.5, 0.25, 0.1, 0.03, 0.01];
/// Anything shorter is a blip, or the ragged end of an export.
const MIN_INCIDENT: SignedDuration = SignedDuration::from_secs(2);
/// An alert is rarely later than this.
const MAX_ALERT_DELAY: SignedDuration = SignedDuration::from_hours(1);
/// Sources lag each other, and an alert may be newer than the last sample, by up to this.
const MAX_LAG: SignedDuration = SignedDuration::from_mins(5);
/// A change this clear may move the onset.
const CLEAR: f64 = 1.0;
/// An earlier onset replaces the hint when it is about as clear.
const NEARLY_AS_CLEAR: f64 = 0.9;
const UNCONFIRMED_SHARE: f64 = 0.7;
/// Anomalies with this share of the strongest one's weight help to date the onset.
const STRONG_SHARE: f64 = 0.6;

/// How an ill-timed anomaly fades: the minutes that take it half way, and the least that it keeps.
const EARLY: (i64, f64) = (12, 0.4);
const LATE: (i64, f64) = (5, 0.2);
const PASSED: (i64, f64) = (10, 0.4);
const OVER: (i64, f64) = (5, 0.3);

/// Metrics, or the spans and log records of requests.
pub trait Detector: Sync {
    /// The times of its samples, in order.
    fn times(&self) -> &[Timestamp];
    /// What it lacks to tell health from trouble at this split.
    fn obstacle(&self, split: Timestamp) -> Option<String>;
    /// What is worse from `split` on than before it.
    fn anomalies(&self, split: Timestamp) -> Vec<Anomaly>;
    /// The same, for dating the onset. A source with very much data may look only at what moves most.
    fn rough_anomalies(&self, split: Timestamp) -> Vec<Anomaly> {
        self.anomalies(split)
    }
}

#[derive(Default)]
pub struct Detection {
    pub onset: Option<Timestamp>,
    pub anomalies: Vec<Anomaly>,
    pub obstacles: Vec<String>,
    /// Whether any source had enough data.
    pub can_judge: bool,
}

/// One source, and when the alert fired.
#[derive(Clone, Copy)]
struct OnsetSearch<'a> {
    source: &'a dyn Detector,
    hint: Option<Timestamp>,
    rules: Rules,
}

/// What a source shows at one split.
struct View {
    split: Timestamp,
    anomalies: Vec<Anomaly>,
    /// The strongest service's weight, counting anomalies as far as they look like a lasting step.
    clarity: f64,
}

pub fn read(sources: &[&dyn Detector], hint: Option<Timestamp>, rules: Rules) -> Detection {
    let sources: Vec<_> = sources.iter().copied().filter(|one| !one.times().is_empty()).collect();
    let outside = hint.and_then(|hint| outside(&sources, hint));
    let hint = hint.filter(|_| outside.is_none());
    let searches: Vec<_> =
        sources.into_iter().map(|source| OnsetSearch { source, hint, rules }).collect();
    let views: Vec<View> = searches.par_iter().map(OnsetSearch::clearest).collect();
    let Some(onset) = views.iter().max_by(|a, b| a.clarity.total_cmp(&b.clarity)).map(|v| v.split)
    else {
        return Detection { onset: hint, ..Detection::default() };
    };

    let mut reading = Detection { onset: Some(onset), ..Detection::default() };
    for (search, own) in searches.iter().zip(views) {
        let is_near = own.split.duration_since(onset).abs() <= MAX_LAG;
        let keeps_own = own.split == onset || (is_near && (hint.is_some() || own.clarity >= CLEAR));
        let View { split, anomalies, .. } = if keeps_own { own } else { search.view(onset) };
        let obstacle = search.source.obstacle(split);
        reading.can_judge |= obstacle.is_none();
        let trust = if obstacle.is_some() { THIN_DATA } else { 1.0 };
        let discount = |one: Anomaly| Anomaly { strength: one.strength * trust, ..one };
        reading.anomalies.extend(anomalies.into_iter().map(discount));
        reading.obstacles.extend(obstacle);
    }
    if let Some(outside) = outside {
        reading.obstacles.insert(0, outside);
        reading.can_judge = false;
    }
    reading
}

fn outside(sources: &[&dyn Detector], hint: Timestamp) -> Option<String> {
    let first = *sources.iter().filter_map(|source| source.times().first()).min()?;
    let last = *sources.iter().filter_map(|source| source.times().last()).max()?;
    (hint < first || hint.duration_since(last) > MAX_LAG)
        .then(|| format!("data around {hint:.0}: it runs from {first:.0} to {last:.0}"))
}

impl OnsetSearch<'_> {
    /// The split with the clearest change, no later than the hint.
    fn clearest(&self) -> View {
        let is_possible = |split: &Timestamp| {
            let fits = |hint| *split < hint && hint.duration_since(*split) <= MAX_ALERT_DELAY;
            let lasts = |end: &Timestamp| end.duration_since(*split) >= MIN_INCIDENT;
            self.hint.is_none_or(fits)
                && self.source.times().last().is_some_and(lasts)
                && self.source.obstacle(*split).is_none()
        };
        let possible = |mut splits: Vec<Timestamp>| {
            splits.sort_unstable();
            splits.dedup();
            splits.into_par_iter().filter(is_possible)
        };
        let at_hint = self.hint.map(|hint| self.view(hint));
        let rough = possible(INCIDENT_SHARES.map(|share| self.split_leaving(share)).into());
        let rough: Vec<View> =
            rough.map(|split| self.view_of(self.source.rough_anomalies(split), split)).collect();
        let dates = possible(rough.iter().chain(&at_hint).filter_map(View::date).collect());
        let dated: Vec<View> = dates.map(|split| self.view(split)).collect();
        // A split that its own anomalies confirm beats one that merely brings them out.
        let merit = |view: &View| {
            view.clarity * if view.date() == Some(view.split) { 1.0 } else { UNCONFIRMED_SHARE }
        };
        let found = dated.into_iter().max_by(|a, b| merit(a).total_cmp(&merit(b)));
        match (found, at_hint) {
            (Some(found), Some(at_hint)) => {
                let is_clear = found.clarity >= CLEAR.max(at_hint.clarity * NEARLY_AS_CLEAR);
                if is_clear { found } else { at_hint }
            }
            (found, at_hint) => {
                found.or(at_hint).unwrap_or_else(|| self.view(self.split_leaving(0.25)))
            }
        }
    }

    fn split_leaving(&self, share: f64) -> Timestamp {
        let times = self.source.times();
        let incident = ((times.len() as f64 * share) as usize).max(2);
        times[times.len().saturating_sub(incident)]
    }

    fn view(&self, split: Timestamp) -> View {
        self.view_of(self.source.anomalies(split), split)
    }

    fn view_of(&self, mut anomalies: Vec<Anomaly>, split: Timestamp) -> View {
        for anomaly in anomalies.iter_mut().filter(|_| self.rules.has(RankingRule::Timeliness)) {
            anomaly.strength *= anomaly.rise.map_or(1.0, |rise| self.timeliness(rise));
        }
        View { split, clarity: strongest_score(&anomalies, lasting_weight), anomalies }
    }

    /// What began long before the alert, began after it or was over by then is less likely to be what set it off.
    /// Without an alert, the same goes for what has passed.
    fn timeliness(&self, rise: Rise) -> f64 {
        let fading = |distance: SignedDuration, (minutes, min): (i64, f64)| {
            min + (1.0 - min) * shift::fading(distance, SignedDuration::from_mins(minutes))
        };
        let times = self.source.times();
        let Some(hint) = self.hint else {
            let since =
                times.last().map_or(SignedDuration::ZERO, |end| end.duration_since(rise.last));
            return fading(since, PASSED);
        };
        // A change shows only in the next sample, however late that is.
        let first_chance = times.get(times.partition_point(|time| *time <= hint));
        let late = rise.at.duration_since(*first_chance.unwrap_or(&hint));
        let over = if rise.has_ended { fading(hint.duration_since(rise.last), OVER) } else { 1.0 };
        fading(hint.duration_since(rise.at), EARLY) * fading(late, LATE) * over
    }
}

impl View {
    /// When the strong anomalies began: early among them, since causes come before effects.
    fn date(&self) -> Option<Timestamp> {
        let min = self.anomalies.iter().map(lasting_weight).fold(0.0, f64::max) * STRONG_SHARE;
        let strong = self.anomalies.iter().filter(|one| lasting_weight(one) >= min);
        let mut dates: Vec<Timestamp> = strong.filter_map(|one| Some(one.rise?.at)).collect();
        dates.sort_unstable();
        dates.get(dates.len() / 4).copied()
    }
}

fn lasting_weight(anomaly: &Anomaly) -> f64 {
    anomaly.weight() * anomaly.rise.map_or(0.0, |rise| rise.clarity)
}
