//! What the metrics say: each service's series against their own baseline and their peers'.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::anomaly::{Anomaly, AnomalyKind};
use super::edges::{self, Ends};
use super::onset::Detector;
use super::rules::{RankingRule, Rules};
use super::scaled_series::{PeerLevels, ScaledSeries};
use super::shift::{Baseline, Rise};
use super::weigh::{self, Moved, RequestRates, TrafficRates};
use crate::evidence::metrics::statistics::{median, quantile_of_unsorted, values};
use crate::evidence::metrics::{Measure, MetricKind, Series, Standard, whole_services};
use crate::text::{SafeText, human};

/// A verdict needs this many samples before the onset.
const MIN_BASELINE_SAMPLES: usize = 5;
const TWO_SIGMAS: f64 = 0.975;
/// A service has gone silent once it misses this many samples, and more than a scrape could be late.
const SILENT_STEPS: i32 = 4;
const MAX_SCRAPE_DELAY: SignedDuration = SignedDuration::from_secs(30);
const SILENCE_STRENGTH: f64 = 4.0;
/// The noise of a metric across services counts as much as this many of a series' own samples.
const PEER_SAMPLES: f64 = 10.0;
/// So many series tell that noise well enough.
const MAX_PEERS: usize = 5000;
/// Of more series than this, those that swing most date the onset. All are then read at that date.
const MAX_DATING_SERIES: usize = 10_000;
/// With a baseline this short, the noise is taken to be twice what it seems.
const DOUBTFUL_SAMPLES: f64 = 3.0;
/// In doublings: a change in a call that is worth telling.
const NOTABLE: f64 = 0.5;

pub struct MetricDetector {
    /// By subject, then by metric.
    signals: Vec<ScaledSeries>,
    /// The places of the signals that date the onset.
    dating: Vec<usize>,
    times: Vec<Timestamp>,
    /// For each metric, the time up to which a quarter of the services or more have it.
    usual_ends: BTreeMap<SafeText, Timestamp>,
    rules: Rules,
}

impl MetricDetector {
    pub fn new(series: &[Series], rules: Rules) -> Self {
        let (edges, own) = edges::split(series, rules);
        let mut measures = Vec::from_iter(whole_services(own).into_iter().map(|one| (None, one)));
        for (ends, series) in &edges {
            measures.extend(
                whole_services(series.iter().copied()).into_iter().map(|one| (Some(ends), one)),
            );
        }
        for (ends, Measure { meaning, points, .. }) in &mut measures {
            // A latency of zero stands for no requests.
            points.retain(|point| meaning.kind != MetricKind::Latency || point.value > 0.0);
            // A caller's outbound calls are its callee's inbound ones.
            meaning.is_outbound &= ends.is_none();
        }
        measures
            .retain(|(_, one)| one.meaning.kind != MetricKind::Setting && !one.points.is_empty());
        let peers = peer_levels(measures.iter().map(|(_, measure)| measure), rules);
        let signal = |(ends, measure): (Option<&Ends>, Measure)| {
            let peers = peers[&measure.metric];
            let mut signal = ScaledSeries::new(measure, peers);
            if let Some((caller, callee)) = ends.cloned() {
                (signal.caller, signal.service) = (Some(caller), callee);
            }
            signal
        };
        let mut signals: Vec<ScaledSeries> = measures.into_par_iter().map(signal).collect();
        signals.sort_by(|a, b| a.subject().cmp(&b.subject()));
        let mut times = foldhash::HashSet::default();
        // Series from one source mostly share their times.
        for alike in signals.chunk_by(|a, b| a.times().eq(b.times())) {
            times.extend(alike[0].times());
        }
        let mut times = Vec::from_iter(times);
        times.sort_unstable();
        Self { dating: dating(&signals), usual_ends: usual_ends(&signals), signals, times, rules }
    }

    pub fn services(&self) -> impl Iterator<Item = &SafeText> {
        self.by_subject().flat_map(|signals| signals[0].caller.iter().chain([&signals[0].service]))
    }

    pub fn calls(&self) -> impl Iterator<Item = Ends> {
        self.by_subject().filter_map(|all| Some((all[0].caller.clone()?, all[0].service.clone())))
    }

    /// The services that have a series of their own for which this holds.
    pub fn services_with(
        &self,
        is_wanted: fn(AnomalyKind) -> bool,
    ) -> impl Iterator<Item = &SafeText> {
        let own =
            self.signals.iter().filter(move |one| one.caller.is_none() && is_wanted(one.kind));
        own.map(|signal| &signal.service)
    }

    /// The share of each service's requests that failed before the split, where that is known.
    pub fn usual_failures(&self, split: Timestamp) -> impl Iterator<Item = (&SafeText, f64)> {
        let is_share = |one: &&ScaledSeries| {
            one.caller.is_none() && Standard::filled_by(&one.meaning) == Some(Standard::ErrorRate)
        };
        let shares = self.signals.iter().filter(is_share);
        shares.filter_map(move |one| {
            Some((&one.service, median(values(&one.points[..one.index(split)]))?))
        })
    }

    /// Whether requests are counted, and the latest sample of every count is zero.
    pub fn is_idle(&self) -> bool {
        let mut counts =
            self.signals.iter().filter(|one| one.meaning.kind == MetricKind::Requests).peekable();
        counts.peek().is_some()
            && counts.all(|one| one.points.last().is_none_or(|point| point.value <= 0.0))
    }

    /// What changed in each call that has series of its own.
    pub fn call_changes(&self, split: Timestamp) -> Vec<(Ends, String)> {
        let change = |signal: &ScaledSeries| {
            let caller = signal.caller.clone()?;
            let usual = Baseline::of(signal.baseline(split).iter().copied())?;
            let movement = signal
                .movement(split, usual, usual.spread)
                .filter(|one| one.strength >= NOTABLE)?;
            let [before, after] =
                [movement.before, movement.after].map(|value| signal.meaning.unit.show(value));
            Some((
                (caller, signal.service.clone()),
                format!("{} {before} -> {after}", signal.metric),
            ))
        };
        self.signals.iter().filter_map(change).collect()
    }

    fn by_subject(&self) -> impl Iterator<Item = &[ScaledSeries]> {
        self.signals.chunk_by(|a, b| a.subject() == b.subject())
    }

    fn anomalies_among(&self, signals: &[&ScaledSeries], split: Timestamp) -> Vec<Anomaly> {
        let rates = |signals| RequestRates::of(signals, split);
        let traffic: TrafficRates =
            self.by_subject().filter_map(|all| Some((all[0].subject(), rates(all)?))).collect();
        let weigh = |moved: Vec<Moved>| weigh::anomalies(moved, &traffic, self.rules);
        let mut anomalies =
            edges::with_slow_links(Self::movements(signals, split), &traffic, self.rules, weigh);
        if self.rules.has(RankingRule::Silence) {
            anomalies.extend(self.by_subject().filter_map(|all| self.silence(all, split)));
        }
        anomalies
    }

    fn movements<'a>(signals: &[&'a ScaledSeries], split: Timestamp) -> Vec<Moved<'a>> {
        let usual = |signal: &ScaledSeries| Baseline::of(signal.baseline(split).iter().copied());
        let known = signals.par_iter().filter_map(|signal| Some((*signal, usual(signal)?)));
        let known: Vec<_> = known.filter(|(_, usual)| usual.samples >= 2).collect();
        let mut by_metric: foldhash::HashMap<&SafeText, Vec<_>> = Default::default();
        known.iter().for_each(|one| by_metric.entry(&one.0.metric).or_default().push(one));
        let peers: foldhash::HashMap<_, _> =
            by_metric.into_iter().map(|(metric, all)| (metric, peer_spread(&all, split))).collect();

        let moved = |(signal, usual): (&ScaledSeries, Baseline)| {
            // A short baseline may have missed the spikes that this metric has in other services.
            let own_share = usual.samples as f64 / (usual.samples as f64 + PEER_SAMPLES);
            let of_peers = peers[&signal.metric].max(usual.spread);
            let variance = own_share * usual.spread.powi(2) + (1.0 - own_share) * of_peers.powi(2);
            let doubt = 1.0 + DOUBTFUL_SAMPLES / usual.samples as f64;
            signal.movement(split, usual, variance.sqrt() * doubt)
        };
        let all = known.into_par_iter();
        all.filter_map(|pair| Some(Moved { signal: pair.0, movement: moved(pair)?, reach: 1.0 }))
            .collect()
    }

    /// A service whose CPU, memory and health all stop while other services' go on has died.
    fn silence(&self, signals: &[ScaledSeries], split: Timestamp) -> Option<Anomaly> {
        let is_vital = |one: &&ScaledSeries| {
            matches!(one.kind, AnomalyKind::Cpu | AnomalyKind::Memory | AnomalyKind::Instances)
        };
        let last_time = |signal: &ScaledSeries| signal.points.last().map(|point| point.at);
        let signal = signals.iter().filter(is_vital).max_by_key(|signal| last_time(signal))?;
        let last = last_time(signal)?;
        let quiet = self.usual_ends.get(&signal.metric)?.duration_since(last);
        let max_age = signal.step.saturating_mul(SILENT_STEPS).max(MAX_SCRAPE_DELAY);
        let was_there = signal.index(split) >= MIN_BASELINE_SAMPLES
            && split.duration_since(last) < quiet.max(max_age);
        let at = *self.times.get(self.times.partition_point(|time| *time <= last))?;
        let text = format!("its metrics stopped {} before those of others", human::age(quiet));
        (was_there && quiet >= max_age).then(|| Anomaly {
            service: signal.service.clone(),
            kind: AnomalyKind::Instances,
            doublings: SILENCE_STRENGTH,
            strength: SILENCE_STRENGTH,
            is_inherited: false,
            rise: Some(Rise {
                at,
                last: *self.times.last().unwrap_or(&at),
                clarity: 1.0,
                has_ended: false,
            }),
            reason: signal.reason(text),
        })
    }
}

impl Detector for MetricDetector {
    fn times(&self) -> &[Timestamp] {
        &self.times
    }

    fn obstacle(&self, split: Timestamp) -> Option<String> {
        let varies =
            |one: &ScaledSeries| values(&one.points).any(|value| value != one.points[0].value);
        let baselines = || {
            let spanning = self.signals.iter().filter(|one| one.index(split) < one.points.len());
            spanning.map(|signal| signal.index(split))
        };
        match baselines()
            .find(|samples| *samples >= MIN_BASELINE_SAMPLES)
            .or_else(|| baselines().max())
        {
            _ if !self.signals.iter().any(varies) => {
                Some("metrics that move: every series is constant".to_owned())
            }
            None => Some(format!("metrics after {split:.0}")),
            Some(samples @ ..MIN_BASELINE_SAMPLES) => Some(format!(
                "a baseline for the metrics: {} before {split:.0}, and {MIN_BASELINE_SAMPLES} are needed",
                human::counted(samples as u64, "sample")
            )),
            Some(_) => None,
        }
    }

    fn anomalies(&self, split: Timestamp) -> Vec<Anomaly> {
        self.anomalies_among(&Vec::from_iter(&self.signals), split)
    }

    fn rough_anomalies(&self, split: Timestamp) -> Vec<Anomaly> {
        self.anomalies_among(
            &Vec::from_iter(self.dating.iter().map(|at| &self.signals[*at])),
            split,
        )
    }
}

fn dating(signals: &[ScaledSeries]) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..signals.len());
    if signals.len() > MAX_DATING_SERIES {
        let swings: Vec<f64> = signals.par_iter().map(ScaledSeries::swing).collect();
        indices.select_nth_unstable_by(MAX_DATING_SERIES, |a, b| swings[*b].total_cmp(&swings[*a]));
        indices.truncate(MAX_DATING_SERIES);
        indices.sort_unstable();
    }
    indices
}

fn usual_ends(signals: &[ScaledSeries]) -> BTreeMap<SafeText, Timestamp> {
    let mut ends: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for signal in signals {
        ends.entry(&signal.metric).or_default().extend(signal.points.last().map(|point| point.at));
    }
    ends.values_mut().for_each(|all| all.sort_unstable());
    ends.into_iter().map(|(metric, all)| (metric.clone(), all[all.len() * 3 / 4])).collect()
}

/// How far a metric's series stray above their medians before the split, in standard deviations.
fn peer_spread(peers: &[&(&ScaledSeries, Baseline)], split: Timestamp) -> f64 {
    let mut spikes = Vec::new();
    for (signal, usual) in peers.iter().step_by(peers.len().div_ceil(MAX_PEERS)) {
        let baseline = signal.baseline(split);
        let thinned = baseline.iter().step_by(baseline.len().div_ceil(64));
        spikes.extend(thinned.map(|level| level - usual.median));
    }
    quantile_of_unsorted(&mut spikes, TWO_SIGMAS).unwrap_or(0.0) / 2.0
}

fn peer_levels<'a>(
    measures: impl Iterator<Item = &'a Measure>,
    rules: Rules,
) -> BTreeMap<SafeText, PeerLevels> {
    let level = |measure: &'a Measure| (&measure.metric, median(values(&measure.points)));
    let own: Vec<_> = Vec::from_iter(measures).into_par_iter().map(level).collect();
    let mut levels: BTreeMap<&SafeText, Vec<f64>> = BTreeMap::new();
    own.into_iter().for_each(|(metric, level)| levels.entry(metric).or_default().extend(level));
    let of = |all: Vec<f64>| PeerLevels {
        largest: all
            .iter()
            .copied()
            .filter(|_| rules.has(RankingRule::PeerFloors))
            .fold(0.0, f64::max),
        typical: median(all).unwrap_or(0.0),
    };
    levels.into_iter().map(|(metric, all)| (metric.clone(), of(all))).collect()
}
