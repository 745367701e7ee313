//! Instances that are down, and services that have stopped logging.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::complaint::subject;
use super::parts::{ServicePart, evidence};
use super::{Facts, UnweighedFinding};
use crate::diagnosis::EvidenceRef;
use crate::evidence::metrics::statistics::step;
use crate::evidence::metrics::{Measure, MetricKind};
use crate::evidence::traces::AttributeRole;
use crate::text::{SafeText, human};

/// Callers may take this long to show the loss of an instance.
const MAX_LEAD: SignedDuration = SignedDuration::from_mins(5);
/// A series that ends earlier than this belongs to an instance that was taken away on purpose.
const MAX_SAMPLE_AGE: SignedDuration = SignedDuration::from_secs(30);
const MIN_BASELINE_LINES: usize = 20;
const MIN_SILENCE: SignedDuration = SignedDuration::from_secs(10);
/// A silence counts at this many times the longest pause of the baseline.
const SILENCE_FACTOR: i32 = 4;

pub fn instance_down(facts: &Facts) -> Vec<UnweighedFinding> {
    let mut all = Vec::new();
    for parts in facts.parts.chunk_by(|a, b| a.service == b.service) {
        let watched = parts.iter().filter_map(|part| Some((part, health(facts, part)?)));
        let watched = Vec::from_iter(watched);
        let down = watched.iter().filter_map(|(part, health)| {
            let is_down = !serves_after(facts, part, down_since(facts, health)?);
            is_down.then_some((part.placement.instance.as_ref(), *health))
        });
        let (service, mut down) = (&parts[0].service, Vec::from_iter(down));
        let others = match watched.len() - down.len() {
            0 if down.len() > 1 => format!(", with all {} of its instances", down.len()),
            0 => String::new(),
            up => format!("; {up} of {} instances are up", watched.len()),
        };
        if down.len() == watched.len() && down.len() > 1 {
            down = vec![(None, down[0].1)];
        }
        for (instance, health) in down {
            let name = subject(service, instance);
            let summary = format!("{name} is down{others}");
            let fix = format!("Start {name}, and see in its last log lines why it stopped");
            let found = UnweighedFinding::new(service, summary, fix, evidence(health));
            all.push(found.with("instance", instance));
        }
    }
    all
}

fn health<'a>(facts: &Facts, part: &'a ServicePart) -> Option<&'a Measure> {
    part.measures.iter().filter(|one| one.meaning.kind == MetricKind::Health).find(|one| {
        let max_age = MAX_SAMPLE_AGE.max(step(&one.points).unwrap_or_default().saturating_mul(2));
        one.points.last().is_some_and(|last| facts.end.duration_since(last.at) <= max_age)
    })
}

fn down_since(facts: &Facts, health: &Measure) -> Option<Timestamp> {
    let last_up = health.points.iter().rposition(|point| point.value > 0.0)?;
    let since = health.points.get(last_up + 1)?.at;
    (facts.onset.duration_since(since) <= MAX_LEAD).then_some(since)
}

/// Then only its metrics cannot be scraped.
fn serves_after(facts: &Facts, part: &ServicePart, since: Timestamp) -> bool {
    let instance = part.placement.instance.as_deref();
    let spans = facts.traces.iter().flat_map(|trace| &trace.nodes).map(|node| &node.span);
    spans.filter(|span| *span.service == *part.service).any(|span| {
        span.start().duration_since(since) > MIN_SILENCE
            && instance.is_none_or(|name| span.attribute(AttributeRole::Instance) == Some(name))
    })
}

pub fn logs_stopped(facts: &Facts) -> Vec<UnweighedFinding> {
    let Some(logs) = Some(facts.logs).filter(|logs| !logs.is_cut) else { return Vec::new() };
    // A service also falls silent when its callers break, and that is not worth a word.
    let troubled = facts.suspects.first().into_iter().filter(|suspect| !suspect.reasons.is_empty());
    let blamed = facts.errors.iter().filter_map(|error| Some(&error.dependency.as_ref()?.name));
    let troubled = BTreeSet::from_iter(troubled.map(|suspect| &suspect.service).chain(blamed));
    let mut lines: BTreeMap<&SafeText, Vec<(Timestamp, u32)>> = BTreeMap::new();
    for event in &logs.events {
        let service = &logs.services[event.service as usize];
        if troubled.contains(service) {
            lines.entry(service).or_default().push((event.at, event.template));
        }
    }
    let newest = logs.events.iter().map(|event| event.at).max().unwrap_or(facts.onset);
    let found = |(service, mut lines): (&SafeText, Vec<(Timestamp, u32)>)| {
        lines.sort_unstable();
        let before = &lines[..lines.partition_point(|(at, _)| *at < facts.onset)];
        let pause = before.windows(2).map(|pair| pair[1].0.duration_since(pair[0].0)).max()?;
        let (last, template) = *lines.last()?;
        let silence = newest.duration_since(last);
        let has_stopped = before.len() >= MIN_BASELINE_LINES
            && facts.onset.duration_since(last) <= MAX_LEAD
            && silence >= MIN_SILENCE.max(pause.saturating_mul(SILENCE_FACTOR));
        let (silence, pause) = (human::age(silence), human::millis(pause.as_millis_f64()));
        let summary = format!(
            "{service} has logged nothing for {silence}; before, it paused {pause} at most"
        );
        let template = logs.templates[template as usize].clone();
        let evidence = EvidenceRef::LogPattern { service: service.clone(), template };
        let fix = format!("See whether {service} is running, and restart it if it hangs");
        has_stopped.then(|| UnweighedFinding::new(service, summary, fix, evidence))
    };
    lines.into_iter().filter_map(found).collect()
}
