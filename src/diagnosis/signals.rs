//! What the metrics say: each service's series against their own baseline and their peers'.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::finding::{Clue, FAINTEST, Finding};
use super::onset::Source;
use super::shift::{Rise, Usual};
use super::signal::{Movement, Signal};
use super::{Evidence, Reason};
use crate::evidence::metrics::statistics::{mean, median, quantile, sorted, values};
use crate::evidence::metrics::{Kind, Measure, Series, Unit, whole_services};
use crate::text::{SafeText, human};

/// A verdict needs this many samples before the onset.
const FEWEST_BASELINE_SAMPLES: usize = 5;
const MOST_DOUBLINGS: f64 = 10.0;
/// For series of unknown meaning or size.
const MOST_VAGUE_DOUBLINGS: f64 = 3.0;
/// A service has gone silent once it misses this many samples, and more than a scrape could be late.
const SILENT_STEPS: i32 = 4;
const LONGEST_SCRAPE_DELAY: SignedDuration = SignedDuration::from_secs(30);
const SILENCE_STRENGTH: f64 = 4.0;

pub struct Signals {
    /// By service, then by metric.
    signals: Vec<Signal>,
    times: Vec<Timestamp>,
}

/// A service's request rate on each side of the split.
#[derive(Clone, Copy)]
struct Traffic {
    before: f64,
    after: f64,
}

struct Moved<'a> {
    signal: &'a Signal,
    movement: Movement,
}

impl Signals {
    pub fn new(series: &[Series]) -> Self {
        let mut measures = whole_services(series);
        for Measure { meaning, points, .. } in &mut measures {
            // A latency of zero stands for no requests.
            points.retain(|point| meaning.kind != Kind::Latency || point.value > 0.0);
        }
        measures.retain(|one| one.meaning.kind != Kind::Setting && !one.points.is_empty());
        let mut levels: BTreeMap<SafeText, Vec<f64>> = BTreeMap::new();
        for measure in &measures {
            let level = median(values(&measure.points));
            levels.entry(measure.metric.clone()).or_default().extend(level);
        }
        let typical: BTreeMap<_, _> =
            levels.into_iter().map(|(metric, all)| (metric, median(all).unwrap_or(0.0))).collect();
        let signal = |Measure { service, metric, meaning, points, .. }| {
            let typical = typical[&metric];
            Signal::new((service, metric), meaning, points, typical)
        };
        let signals: Vec<Signal> = measures.into_par_iter().map(signal).collect();
        let all_points = signals.iter().flat_map(|signal| &signal.points);
        let times: foldhash::HashSet<Timestamp> = all_points.map(|point| point.at).collect();
        let mut times = Vec::from_iter(times);
        times.sort_unstable();
        Self { signals, times }
    }

    pub fn services(&self) -> impl Iterator<Item = &SafeText> {
        self.by_service().map(|signals| &signals[0].service)
    }

    fn by_service(&self) -> impl Iterator<Item = &[Signal]> {
        self.signals.chunk_by(|a, b| a.service == b.service)
    }

    fn movements(&self, split: Timestamp) -> Vec<Moved<'_>> {
        let usual = |signal: &Signal| Usual::of(signal.baseline(split).iter().copied());
        let usuals: Vec<Option<Usual>> = self.signals.par_iter().map(usual).collect();
        let known = || self.signals.iter().zip(&usuals).filter_map(|(s, u)| Some((s, (*u)?)));
        let mut spikes: BTreeMap<&SafeText, Vec<f64>> = BTreeMap::new();
        for (signal, usual) in known().filter(|(_, usual)| usual.samples >= 2) {
            let baseline = signal.baseline(split);
            let thinned = baseline.iter().step_by(baseline.len().div_ceil(64));
            spikes.entry(&signal.metric).or_default().extend(thinned.map(|l| l - usual.median));
        }
        let spread = |all| quantile(&sorted(all), 0.975).unwrap_or(0.0) / 2.0;
        let peers: BTreeMap<_, _> = spikes.into_iter().map(|(m, all)| (m, spread(all))).collect();

        let moved = |(signal, usual): (&Signal, Usual)| {
            // A short baseline may have missed the spikes that this metric has in other services.
            let own_share = usual.samples as f64 / (usual.samples as f64 + 10.0);
            let of_peers = peers[&signal.metric].max(usual.spread * 1.0);
            let variance = own_share * usual.spread.powi(2) + (1.0 - own_share) * of_peers.powi(2);
            let doubt = 1.0 + 3.0 / usual.samples as f64;
            signal.movement(split, usual, variance.sqrt() * doubt)
        };
        let known: Vec<_> = known().filter(|(_, usual)| usual.samples >= 2).collect();
        let all = known.into_par_iter();
        all.filter_map(|pair| Some(Moved { signal: pair.0, movement: moved(pair)? })).collect()
    }

    /// A service whose CPU, memory and health all stop while other services' go on has died.
    fn silence(&self, signals: &[Signal], split: Timestamp) -> Option<Finding> {
        let is_vital =
            |one: &&Signal| matches!(one.clue, Clue::Cpu | Clue::Memory | Clue::Instances);
        let last_time = |signal: &Signal| signal.points.last().map(|point| point.at);
        let signal = signals.iter().filter(is_vital).max_by_key(|signal| last_time(signal))?;
        let last = last_time(signal)?;
        let peers = self.signals.iter().filter(|peer| peer.metric == signal.metric);
        let ends = peers.filter_map(last_time).map(|end| end.duration_since(last).as_secs_f64());
        let quiet = SignedDuration::try_from_secs_f64(quantile(&sorted(ends), 0.75)?).ok()?;
        let patience = signal.step.saturating_mul(SILENT_STEPS).max(LONGEST_SCRAPE_DELAY);
        let was_there = signal.place(split) >= FEWEST_BASELINE_SAMPLES
            && split.duration_since(last) < quiet.max(patience);
        let at = *self.times.get(self.times.partition_point(|time| *time <= last))?;
        let text = format!("its metrics stopped {} before those of others", human::age(quiet));
        (was_there && quiet >= patience).then(|| Finding {
            service: signal.service.clone(),
            clue: Clue::Instances,
            strength: SILENCE_STRENGTH,
            is_inherited: false,
            rise: Some(Rise { at, clarity: 1.0 }),
            reason: reason(signal, text),
        })
    }
}

impl Source for Signals {
    fn times(&self) -> &[Timestamp] {
        &self.times
    }

    fn obstacle(&self, split: Timestamp) -> Option<String> {
        let varies = |one: &Signal| values(&one.points).any(|value| value != one.points[0].value);
        let spanning = self.signals.iter().filter(|one| one.place(split) < one.points.len());
        match spanning.map(|signal| signal.place(split)).max() {
            _ if !self.signals.iter().any(varies) => {
                Some("metrics that move: every series is constant".to_owned())
            }
            None => Some(format!("metrics after {split:.0}")),
            Some(samples @ ..FEWEST_BASELINE_SAMPLES) => Some(format!(
                "a baseline for the metrics: {} before {split:.0}, and {FEWEST_BASELINE_SAMPLES} are needed",
                human::counted(samples as u64, "sample")
            )),
            Some(_) => None,
        }
    }

    fn findings(&self, split: Timestamp) -> Vec<Finding> {
        let traffic: BTreeMap<&SafeText, Traffic> = self
            .by_service()
            .filter_map(|signals| Some((&signals[0].service, Traffic::of(signals, split)?)))
            .collect();
        let mut moved = self.movements(split);
        weigh_by_harm(&mut moved, &traffic);
        let mut groups: BTreeMap<_, Vec<Moved>> = BTreeMap::new();
        for one in moved {
            let Signal { service, clue, meaning, .. } = one.signal;
            groups.entry((service, *clue, meaning.is_outbound)).or_default().push(one);
        }
        let findings = groups
            .iter()
            .filter_map(|((service, ..), group)| finding(group, traffic.get(service).copied()));
        findings.chain(self.by_service().filter_map(|all| self.silence(all, split))).collect()
    }
}

impl Traffic {
    fn of(signals: &[Signal], split: Timestamp) -> Option<Self> {
        let is_requests = |one: &&Signal| one.meaning.kind == Kind::Requests;
        let signal =
            signals.iter().filter(is_requests).min_by_key(|one| one.meaning.is_outbound)?;
        let (before, after) = signal.points.split_at(signal.place(split));
        Some(Self { before: mean(values(before))?, after: mean(values(after)).unwrap_or(0.0) })
    }

    fn volume(self) -> f64 {
        self.before.max(self.after)
    }
}

/// Callers only pass on the waiting and the failures that a fault causes, so the service at fault
/// has about as much of them as any. One with a sliver of the total is a bystander.
fn weigh_by_harm(moved: &mut [Moved], traffic: &BTreeMap<&SafeText, Traffic>) {
    let harm = |Moved { signal, movement }: &Moved| {
        let is_per_request = signal.clue == Clue::Latency
            || (signal.clue == Clue::Errors && signal.meaning.unit == Unit::Ratio);
        let volume = traffic.get(&signal.service).filter(|_| is_per_request)?.volume();
        Some((
            volume,
            (movement.after - movement.before).max(0.0) * volume * movement.strength.min(1.0),
        ))
    };
    let busiest = traffic.values().map(|one| one.volume()).fold(f64::MIN_POSITIVE, f64::max);
    let mut worst: BTreeMap<&SafeText, f64> = BTreeMap::new();
    for one in moved.iter() {
        let most = worst.entry(&one.signal.metric).or_insert(f64::MIN_POSITIVE);
        *most = most.max(harm(one).map_or(0.0, |(_, harm)| harm));
    }
    for one in moved {
        if let Some((volume, harm)) = harm(one) {
            one.movement.strength *= (harm / worst[&one.signal.metric]).max(0.01).powf(0.15)
                * (volume / busiest).max(0.01).powf(0.1);
        }
    }
}

/// One finding from a service's signals of one clue.
fn finding(group: &[Moved], traffic: Option<Traffic>) -> Option<Finding> {
    let strength = |Moved { signal, movement }: &Moved| {
        let is_vague = matches!(signal.clue, Clue::Traffic | Clue::Other);
        movement.strength.min(if is_vague { MOST_VAGUE_DOUBLINGS } else { MOST_DOUBLINGS })
    };
    let strongest = group.iter().max_by(|a, b| strength(a).total_cmp(&strength(b)))?;
    let Moved { signal, movement } = strongest;
    let mut strength = match (signal.clue, traffic) {
        // A fault slows the median and the tail, while noise mostly moves the tail.
        (Clue::Latency, _) => mean(group.iter().map(strength))?,
        // More work explains more CPU.
        (Clue::Cpu, Some(Traffic { before, after })) if before > 0.0 && after > before => {
            (strength(strongest) - (after / before).log2()).max(strength(strongest) / 2.0)
        }
        _ => strength(strongest),
    };
    if signal.meaning.is_outbound {
        strength *= 0.5;
    }
    (strength > FAINTEST).then(|| Finding {
        service: signal.service.clone(),
        clue: signal.clue,
        strength,
        is_inherited: matches!(
            signal.clue,
            Clue::Latency | Clue::Errors | Clue::Backlog | Clue::Sockets
        ),
        rise: signal.rise(movement),
        reason: reason(signal, signal.describe(movement)),
    })
}

fn reason(signal: &Signal, text: String) -> Reason {
    let (service, metric) = (signal.service.clone(), signal.metric.clone());
    Reason { text: text.into(), evidence: Evidence::Metric { service, metric } }
}
