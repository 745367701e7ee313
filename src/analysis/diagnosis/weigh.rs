//! Turns the movements of a service's signals into anomalies, in the light of its traffic.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::anomaly::{Anomaly, AnomalyKind, FAINTEST};
use super::rules::{RankingRule, Rules};
use super::scaled_series::{Movement, ScaledSeries};
use super::shift::{beyond, saturate};
use super::weights::DOUBTFUL;
use crate::evidence::metrics::statistics::{mean, values};
use crate::evidence::metrics::{MetricKind, Unit};
use crate::text::SafeText;

/// How steeply a movement fades with its share of the worst harm: a thirtieth counts half.
const HARM_POWER: f64 = 0.2;
/// Below this share of the busiest service's traffic, a few requests can move a rate.
const TRICKLE: f64 = 0.1;
/// A share of failures that rests on this few requests is half believed.
const FEW_FAILURES: f64 = 4.0;

/// A service's request rate on each side of the split.
#[derive(Clone, Copy)]
pub struct RequestRates {
    before: f64,
    after: f64,
    is_per_second: bool,
}

/// By [`ScaledSeries::subject`].
pub type TrafficRates<'a> = BTreeMap<(&'a SafeText, Option<&'a SafeText>), RequestRates>;

#[derive(Clone, Copy)]
pub struct Moved<'a> {
    pub signal: &'a ScaledSeries,
    pub movement: Movement,
    /// From 0 to 1: how much the movement matters to the system as a whole.
    pub reach: f64,
}

/// Each with the caller whose calls it is about, if it is only one's.
pub fn anomalies(
    mut moved: Vec<Moved>,
    traffic: &TrafficRates,
    rules: Rules,
) -> Vec<(Option<SafeText>, Anomaly)> {
    if rules.has(RankingRule::Harm) && !traffic.is_empty() {
        weigh_by_harm(&mut moved, traffic);
    }
    let kind_of = |one: &Moved| (one.signal.kind, one.signal.meaning.is_outbound);
    moved.sort_by_key(|one| (one.signal.subject(), kind_of(one)));
    let mut anomalies = Vec::new();
    for own in moved.chunk_by(|a, b| a.signal.subject() == b.signal.subject()) {
        let subject = own[0].signal.subject();
        let groups = || own.chunk_by(|a, b| kind_of(a) == kind_of(b));
        let inbound = |kind| groups().find(|group| kind_of(&group[0]) == (kind, false));
        let shows_harm = inbound(AnomalyKind::Latency).or(inbound(AnomalyKind::Errors)).is_some();
        for group in groups() {
            let may_stall = kind_of(&group[0]) == (AnomalyKind::Latency, false)
                && rules.has(RankingRule::Stalls);
            let stall = inbound(AnomalyKind::Traffic)
                .filter(|_| may_stall)
                .and_then(|all| stall(group, all));
            let found =
                anomaly(group, traffic.get(&subject).copied(), shows_harm).into_iter().chain(stall);
            anomalies.extend(found.map(|anomaly| (subject.1.cloned(), anomaly)));
        }
    }
    anomalies
}

impl Moved<'_> {
    /// Some kinds start from next to nothing, and would drown the others if they counted in full.
    fn strength(&self) -> f64 {
        let max_doublings = match self.signal.kind {
            AnomalyKind::Traffic | AnomalyKind::Other | AnomalyKind::Memory => 4.0,
            AnomalyKind::Errors => 7.0,
            _ => 30.0,
        };
        saturate(self.movement.strength, max_doublings) * self.reach
    }
}

impl RequestRates {
    pub fn of(signals: &[ScaledSeries], split: Timestamp) -> Option<Self> {
        let is_requests = |one: &&ScaledSeries| one.meaning.kind == MetricKind::Requests;
        let signal =
            signals.iter().filter(is_requests).min_by_key(|one| one.meaning.is_outbound)?;
        let (before, after) = signal.points.split_at(signal.index(split));
        let is_per_second = signal.meaning.unit == Unit::PerSecond;
        Some(Self {
            before: mean(values(before))?,
            after: mean(values(after)).unwrap_or(0.0),
            is_per_second,
        })
    }

    pub fn volume(self) -> f64 {
        self.before.max(self.after)
    }
}

/// Callers only pass on the waiting and the failures that a fault causes, so the service at fault
/// has about as much of them as any. One with a sliver of the total is a bystander.
fn weigh_by_harm(moved: &mut [Moved], traffic: &TrafficRates) {
    let harm = |Moved { signal, movement, .. }: &Moved| {
        let is_per_request = signal.kind == AnomalyKind::Latency
            || (signal.kind == AnomalyKind::Errors && signal.meaning.unit == Unit::Ratio);
        let traffic = traffic.get(&signal.subject()).filter(|_| is_per_request)?;
        // Slow requests hold back later ones, but failures are a share of those that were made.
        let volume =
            if signal.kind == AnomalyKind::Errors { traffic.after } else { traffic.volume() };
        Some((
            volume,
            (movement.after - movement.before).max(0.0) * volume * movement.strength.min(1.0),
        ))
    };
    let busiest = traffic.values().map(|one| one.volume()).fold(f64::MIN_POSITIVE, f64::max);
    let mut worst: BTreeMap<&SafeText, f64> = BTreeMap::new();
    for one in moved.iter() {
        let max = worst.entry(&one.signal.metric).or_insert(f64::MIN_POSITIVE);
        *max = max.max(harm(one).map_or(0.0, |(_, harm)| harm));
    }
    for one in moved {
        if let Some((volume, harm)) = harm(one) {
            let power = if one.signal.kind == AnomalyKind::Errors { 0.5 } else { 0.25 };
            one.reach = (harm / worst[&one.signal.metric]).max(0.01).powf(HARM_POWER)
                * (volume / busiest / TRICKLE).clamp(0.02, 1.0).powf(power);
            if one.signal.kind == AnomalyKind::Errors
                && traffic[&one.signal.subject()].is_per_second
            {
                let Movement { before, after, held, .. } = one.movement;
                one.reach *= beyond((after - before) * volume * held.as_secs_f64(), FEW_FAILURES);
            }
        }
    }
}

/// One anomaly from a service's signals of one kind.
fn anomaly(group: &[Moved], traffic: Option<RequestRates>, shows_harm: bool) -> Option<Anomaly> {
    // A count of errors has no scale, so it gives way to their share where that is known.
    let is_share = |one: &Moved| {
        one.signal.kind == AnomalyKind::Errors && one.signal.meaning.unit == Unit::Ratio
    };
    let has_share = group.iter().any(is_share);
    let strongest = group
        .iter()
        .filter(|one| is_share(one) || !has_share)
        .max_by(|a, b| a.strength().total_cmp(&b.strength()))?;
    let Moved { signal, movement, .. } = strongest;
    let mut strength = match (signal.kind, traffic) {
        // The more percentiles agree, the less likely it is noise.
        (AnomalyKind::Latency, _) => mean(group.iter().map(|one| one.strength().powi(2)))?.sqrt(),
        // More work explains more CPU.
        (AnomalyKind::Cpu, Some(RequestRates { before, after, .. }))
            if before > 0.0 && after > before =>
        {
            (strongest.strength() - (after / before).log2()).max(strongest.strength() / 2.0)
        }
        _ => strongest.strength(),
    };
    if signal.meaning.is_outbound {
        strength *= DOUBTFUL;
    }
    let anomaly = (strength > FAINTEST).then(|| signal.anomaly(movement))?;
    let is_memory = signal.kind == AnomalyKind::Memory;
    // Memory also rises and then levels off when a cache fills or a heap grows.
    if is_memory && shows_harm && anomaly.rise.is_some_and(|rise| signal.has_settled(rise.at)) {
        strength *= DOUBTFUL;
    }
    let kind = if is_memory && !shows_harm { AnomalyKind::UncheckedMemory } else { signal.kind };
    Some(Anomaly { kind, strength, ..anomaly })
}

/// Fewer requests alone are a caller's doing. Fewer and slower ones mean that the service is stuck.
fn stall(latency: &[Moved], traffic: &[Moved]) -> Option<Anomaly> {
    let fewer @ Moved { signal, movement, .. } =
        traffic.iter().find(|Moved { signal, movement, .. }| {
            signal.meaning.kind == MetricKind::Requests && movement.after < movement.before
        })?;
    let slower = latency.iter().map(Moved::strength).fold(0.0, f64::max);
    let strength = fewer.strength() * beyond(slower, 0.5);
    let kind = AnomalyKind::Stalled;
    (strength > FAINTEST).then(|| Anomaly {
        kind,
        strength,
        is_inherited: true,
        ..signal.anomaly(movement)
    })
}
