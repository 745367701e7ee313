//! Finds when the trouble began, and reads each source at that moment.
//!
//! A few rough splits between baseline and incident bring out the strongest findings. Those date
//! themselves, and the data is then read again at their date.

use jiff::{SignedDuration, Timestamp};

use super::finding::Finding;
use super::rank::strongest_score;

/// The shares of the data that the rough splits count as incident. A fault shows at any split that
/// leaves it at least a sixth of the incident, so the shares may lie far apart.
const INCIDENT_SHARES: [f64; 6] = [0.75, 0.5, 0.25, 0.1, 0.03, 0.01];
/// An alert is rarely later than this.
const LONGEST_ALERT_DELAY: SignedDuration = SignedDuration::from_hours(1);
/// Sources lag each other, and an alert may be newer than the last sample, by up to this.
const LONGEST_LAG: SignedDuration = SignedDuration::from_mins(5);

/// Metrics, or the spans and log records of requests.
pub trait Source: Sync {
    /// The times of its samples, in order.
    fn times(&self) -> &[Timestamp];
    /// What it lacks to tell health from trouble at this split.
    fn obstacle(&self, split: Timestamp) -> Option<String>;
    /// What is worse from `split` on than before it.
    fn findings(&self, split: Timestamp) -> Vec<Finding>;
}

#[derive(Default)]
pub struct Reading {
    pub onset: Option<Timestamp>,
    pub findings: Vec<Finding>,
    pub obstacles: Vec<String>,
    /// Whether any source had enough data.
    pub can_judge: bool,
    pub is_hint_outside: bool,
}

struct View {
    split: Timestamp,
    findings: Vec<Finding>,
    /// The strongest service's score, counting findings as far as they look like a lasting step.
    clarity: f64,
}

pub fn read(sources: &[&dyn Source], hint: Option<Timestamp>) -> Reading {
    let sources: Vec<_> = sources.iter().copied().filter(|one| !one.times().is_empty()).collect();
    let outside = hint.and_then(|hint| outside(&sources, hint));
    let hint = hint.filter(|_| outside.is_none());
    let own: Vec<Option<View>> = sources.iter().map(|source| search(*source, hint)).collect();
    let clearest = own.iter().flatten().max_by(|a, b| a.clarity.total_cmp(&b.clarity));
    let Some(onset) = clearest.map(|view| view.split) else {
        return Reading { onset: hint, ..Reading::default() };
    };

    let mut reading = Reading { onset: Some(onset), ..Reading::default() };
    for (source, view) in sources.into_iter().zip(own) {
        let agrees = |view: &View| {
            let is_near = view.split.duration_since(onset).abs() <= LONGEST_LAG;
            hint.is_some() || view.split == onset || (is_near && view.clarity >= 1.5)
        };
        let View { split, findings, .. } =
            view.filter(agrees).unwrap_or_else(|| View::at(source, onset));
        let obstacle = source.obstacle(split);
        reading.can_judge |= obstacle.is_none();
        // Too little data may still order the services, but must not make one a suspect.
        let trust = if obstacle.is_some() { 0.5 } else { 1.0 };
        let discount = |one: Finding| Finding { strength: one.strength * trust, ..one };
        reading.findings.extend(findings.into_iter().map(discount));
        reading.obstacles.extend(obstacle);
    }
    if let Some(outside) = outside {
        reading.obstacles.insert(0, outside);
        (reading.can_judge, reading.is_hint_outside) = (false, true);
    }
    reading
}

fn outside(sources: &[&dyn Source], hint: Timestamp) -> Option<String> {
    let first = *sources.iter().filter_map(|source| source.times().first()).min()?;
    let last = *sources.iter().filter_map(|source| source.times().last()).max()?;
    (hint < first || hint.duration_since(last) > LONGEST_LAG)
        .then(|| format!("data around {hint:.0}: it runs from {first:.0} to {last:.0}"))
}

/// The split at which a source shows its clearest change, no later than the hint.
fn search(source: &dyn Source, hint: Option<Timestamp>) -> Option<View> {
    let times = source.times();
    let is_possible = |split: &Timestamp| {
        let fits =
            |hint: Timestamp| *split < hint && hint.duration_since(*split) <= LONGEST_ALERT_DELAY;
        hint.is_none_or(fits) && source.obstacle(*split).is_none()
    };
    let at_share = |share: f64| {
        let incident = ((times.len() as f64 * share) as usize).max(2);
        times[times.len().saturating_sub(incident)]
    };
    let mut splits = Vec::from(INCIDENT_SHARES.map(at_share));
    splits.dedup();
    splits.retain(is_possible);
    let at_hint = hint.map(|hint| View::at(source, hint));
    let rough: Vec<View> = splits.into_iter().map(|split| View::at(source, split)).collect();
    let mut dates: Vec<_> = rough.iter().chain(&at_hint).filter_map(View::date).collect();
    dates.sort_unstable();
    dates.dedup();
    let dated = dates.into_iter().filter(is_possible).map(|date| View::at(source, date));
    // A split that its own findings confirm beats one that merely brings them out.
    let merit =
        |view: &View| view.clarity * if view.date() == Some(view.split) { 1.0 } else { 0.7 };
    let found = dated.max_by(|a, b| merit(a).total_cmp(&merit(b)));
    match (found, at_hint) {
        (Some(found), Some(at_hint)) => {
            let is_clear = found.clarity >= 1.5_f64.max(at_hint.clarity * 0.9);
            Some(if is_clear { found } else { at_hint })
        }
        (None, None) => Some(View::at(source, at_share(0.25))),
        (found, at_hint) => found.or(at_hint),
    }
}

impl View {
    fn at(source: &dyn Source, split: Timestamp) -> Self {
        let findings = source.findings(split);
        Self { split, clarity: strongest_score(&findings, lasting_weight), findings }
    }

    /// When the strong findings began: early among them, since causes come before effects.
    fn date(&self) -> Option<Timestamp> {
        let strongest = self.findings.iter().map(lasting_weight).fold(0.0, f64::max);
        let strong = self.findings.iter().filter(|one| lasting_weight(one) >= strongest * 0.6);
        let mut dates: Vec<Timestamp> = strong.filter_map(|one| Some(one.rise?.at)).collect();
        dates.sort_unstable();
        dates.get(dates.len() / 4).copied()
    }
}

fn lasting_weight(finding: &Finding) -> f64 {
    finding.weight() * finding.rise.map_or(0.0, |rise| rise.clarity)
}
