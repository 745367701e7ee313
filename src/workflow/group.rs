//! Which incident an alert belongs to, and which incidents are really one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::known::Known;
use super::{Context, Events, Refusal, consequences, within};
use crate::incident::{
    ActionState, Alert, AlertReport, Event, Incident, IncidentId, Opening, PlanCause, TrackedAlert,
};
use crate::text::SafeText;

const MAX_EVENT_BYTES: usize = 16 * 1024;
const FINGERPRINTS_AN_EVENT: usize = 200;
const OVERFLOW_SERVICE: &str = "overflow";

pub(super) fn receive(reports: &[AlertReport], context: Context<'_>) -> Events {
    let alerts = |firing| reports.iter().filter(move |r| r.firing == firing).map(|r| &r.alert);
    let known = Known::new(context.board, reports.iter().map(|report| &report.alert));
    let mut events = fire(alerts(true), &known, context);
    let mut resolved: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for alert in alerts(false) {
        // A late resolution of an earlier episode says nothing about this one.
        let ends = |known: &TrackedAlert| {
            alert.started_at.as_second() >= known.alert.started_at.as_second()
        };
        if let Some((incident, _)) = known.firing(alert).filter(|(_, known)| ends(known)) {
            resolved.entry(incident).or_default().push(alert.fingerprint.clone());
        }
    }
    events.extend(in_chunks(resolved, |fingerprints| Event::AlertsResolved { fingerprints }));
    events
}

pub(super) fn list(
    source: &SafeText,
    alerts: &[Alert],
    muted: &BTreeSet<String>,
    context: Context<'_>,
) -> Events {
    let listed: HashSet<_> = alerts.iter().map(|alert| &alert.fingerprint).chain(muted).collect();
    let mut adopted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut gone: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for incident in context.board.incidents.values().filter(|incident| !incident.read_only) {
        for (fingerprint, tracked) in
            incident.alerts.iter().filter(|(_, t)| t.resolved_at.is_none())
        {
            let list = match (&tracked.alert.listed_by, listed.contains(fingerprint)) {
                (None, true) => &mut adopted,
                (Some(lister), false) if lister == source => &mut gone,
                _ => continue,
            };
            list.entry(incident.id).or_default().push(fingerprint.clone());
        }
    }
    let mut events = fire(alerts.iter(), &Known::new(context.board, alerts.iter()), context);
    let adopt = |fingerprints| Event::AlertsListed { source: source.clone(), fingerprints };
    events.extend(in_chunks(adopted, adopt));
    events.extend(in_chunks(gone, |fingerprints| Event::AlertsResolved { fingerprints }));
    events
}

fn fire<'a>(
    alerts: impl Iterator<Item = &'a Alert>,
    known: &Known<'_>,
    context: Context<'_>,
) -> Events {
    let mut router = Router::new(context);
    let mut seen = HashSet::new();
    let mut routed: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for alert in
        alerts.filter(|alert| seen.insert(&alert.fingerprint) && !known.has(alert, context.now))
    {
        routed.entry(router.route(alert, known.holders(alert))).or_default().push(alert);
    }
    let mut events = router.events;
    for (incident, alerts) in routed {
        events.extend(within(incident, fired(alerts)));
    }
    events
}

/// Picks the incident for each service of one batch, opening incidents as needed.
struct Router<'a> {
    context: Context<'a>,
    chosen: HashMap<SafeText, IncidentId>,
    overflow: Option<IncidentId>,
    open: usize,
    last_number: u32,
    events: Events,
}

impl<'a> Router<'a> {
    fn new(context: Context<'a>) -> Self {
        let open = || context.board.incidents.values().filter(|i| i.is_open() && !i.read_only);
        Self {
            context,
            chosen: HashMap::new(),
            overflow: open().find(|i| i.opening == Opening::Overflow).map(|incident| incident.id),
            open: open().filter(|incident| incident.opening != Opening::Overflow).count(),
            last_number: context.board.last_number,
            events: Vec::new(),
        }
    }

    fn route(&mut self, alert: &Alert, holders: &[&Incident]) -> IncidentId {
        if let Some(chosen) = self.chosen.get(&alert.service) {
            return *chosen;
        }
        let chosen = self.existing(alert, holders).unwrap_or_else(|| self.new_incident(alert));
        self.chosen.insert(alert.service.clone(), chosen);
        chosen
    }

    fn existing(&mut self, alert: &Alert, holders: &[&Incident]) -> Option<IncidentId> {
        let Context { board, now, .. } = self.context;
        let takes_more = |i: &&Incident| !i.erased && i.opening != Opening::Overflow;
        let own = || holders.iter().copied().rev().filter(takes_more);
        if let Some(incident) = own().find(|incident| incident.is_open()) {
            return Some(incident.id);
        }
        let (incident, event) = match own().find(|i| i.actions.iter().any(|a| a.is_watched(now))) {
            Some(relapsed) if relapsed.merged_into.is_none() => (relapsed, Event::IncidentReopened),
            _ => {
                let near = |incident: &&Incident| {
                    incident.neighbours.contains(&alert.service)
                        && may_join(incident)
                        && together(incident.started_at(), alert.started_at, self.context)
                };
                (
                    board.incidents.values().rfind(near)?,
                    Event::PlanRequested { cause: PlanCause::SituationChanged },
                )
            }
        };
        if !self.chosen.values().any(|chosen| *chosen == incident.id) {
            self.events.push((incident.id, event));
        }
        Some(incident.id)
    }

    fn new_incident(&mut self, alert: &Alert) -> IncidentId {
        if self.open < self.context.policy.incidents.max_open {
            self.open += 1;
            return self.opened(alert.service.clone(), Opening::Alert);
        }
        let overflow = self
            .overflow
            .unwrap_or_else(|| self.opened(OVERFLOW_SERVICE.into(), Opening::Overflow));
        *self.overflow.insert(overflow)
    }

    fn opened(&mut self, service: SafeText, opening: Opening) -> IncidentId {
        self.last_number += 1;
        let id = IncidentId(self.last_number);
        self.events.push((id, Event::IncidentOpened { service, opening }));
        id
    }
}

fn may_join(incident: &Incident) -> bool {
    incident.is_open()
        && incident.opening == Opening::Alert
        && !(incident.was_split || incident.read_only || incident.erased)
}

fn together(one: Timestamp, other: Timestamp, context: Context<'_>) -> bool {
    one.duration_since(other).abs() <= context.policy.incidents.join_within.signed()
}

/// Joins the incidents of neighbouring services that fired together, unless people have begun on both.
pub(super) fn join_neighbours(
    incident: &Incident,
    neighbours: &BTreeSet<SafeText>,
    context: Context<'_>,
) -> Events {
    let is_partner = |other: &&Incident| {
        other.id != incident.id
            && may_join(other)
            && !other.services.is_disjoint(neighbours)
            && together(other.started_at(), incident.started_at(), context)
    };
    if neighbours.is_empty() || !may_join(incident) {
        return Vec::new();
    }
    let untouched = |i: &Incident| i.last_decision == 0 && i.review.is_none() && i.notes.is_empty();
    let mut group: Vec<_> = context.board.incidents.values().filter(is_partner).collect();
    group.push(incident);
    group.sort_by_key(|member| (untouched(member), member.id));
    let Some((into, others)) = group.split_first() else { return Vec::new() };
    let leaving: Vec<_> = others.iter().copied().filter(|other| untouched(other)).collect();
    absorb(into, &leaving)
}

pub(super) fn merge(incident: &Incident, into: &Incident) -> Result<Events, Refusal> {
    let busy = [ActionState::Approved, ActionState::Running, ActionState::Unknown];
    if incident.id == into.id {
        Err(format!("{} cannot be merged into itself", into.id).into())
    } else if let Some(closed) = [incident, into].iter().find(|incident| !incident.is_open()) {
        Err(format!("{} is {}; only open incidents merge", closed.id, closed.status).into())
    } else if let Some(state) = busy.iter().find(|state| incident.has_action(**state)) {
        Err(format!("{} has an action that is {state}; merge the other way", incident.id).into())
    } else {
        Ok(absorb(into, &[incident]))
    }
}

fn absorb(into: &Incident, leaving: &[&Incident]) -> Events {
    let mut events = Vec::new();
    for incident in leaving {
        let reason = format!("the incident was merged into {}", into.id);
        events.push((incident.id, Event::IncidentMerged { into: into.id }));
        events.extend(within(incident.id, consequences::void_waiting(incident, &reason, |_| true)));
        events.extend(within(into.id, arrive(incident.alerts.values().collect())));
    }
    let replan = Event::PlanRequested { cause: PlanCause::SituationChanged };
    events.extend(within(into.id, (!leaving.is_empty()).then_some(replan)));
    events
}

pub(super) fn split(
    incident: &Incident,
    service: &SafeText,
    context: Context<'_>,
) -> Result<Events, Refusal> {
    let leaving: Vec<_> =
        incident.alerts.values().filter(|t| t.alert.service == *service).collect();
    if leaving.is_empty() || *service == incident.service || !incident.is_open() {
        let others = incident.services.iter().filter(|other| **other != incident.service);
        let others: Vec<_> = others.take(10).map(SafeText::as_str).collect();
        return Err(Refusal::No(match others.is_empty() || !incident.is_open() {
            true => format!("{} has no other service's open alerts to split off", incident.id),
            false => format!("{service} cannot be split off; choose from {}", others.join(", ")),
        }));
    }
    let to = IncidentId(context.board.last_number + 1);
    let mut events = vec![
        (incident.id, Event::AlertsMoved { service: service.clone(), to }),
        (to, Event::IncidentOpened { service: service.clone(), opening: Opening::Split }),
    ];
    events.extend(within(to, arrive(leaving)));
    Ok(events)
}

/// Brings alerts from another incident, each in the state that it had there.
fn arrive(alerts: Vec<&TrackedAlert>) -> Vec<Event> {
    let resolved = alerts.iter().filter(|tracked| tracked.resolved_at.is_some());
    let resolved: Vec<_> = resolved.map(|tracked| tracked.alert.fingerprint.clone()).collect();
    let mut events = fired(alerts.iter().map(|tracked| &tracked.alert));
    let chunks = resolved.chunks(FINGERPRINTS_AN_EVENT);
    events.extend(chunks.map(|chunk| Event::AlertsResolved { fingerprints: chunk.to_vec() }));
    events
}

/// As few events as hold these alerts.
fn fired<'a>(alerts: impl IntoIterator<Item = &'a Alert>) -> Vec<Event> {
    let mut chunks: Vec<Vec<Alert>> = Vec::new();
    let mut used = 0;
    for alert in alerts {
        let size = stored_size(alert);
        used += size;
        match chunks.last_mut().filter(|_| used <= MAX_EVENT_BYTES) {
            Some(chunk) => chunk.push(alert.clone()),
            None => {
                chunks.push(vec![alert.clone()]);
                used = size;
            }
        }
    }
    chunks.into_iter().map(|alerts| Event::AlertsFired { alerts }).collect()
}

/// About the size of the alert's JSON, without the cost of writing it.
fn stored_size(alert: &Alert) -> usize {
    let text = &alert.content;
    let pairs = text.labels.iter().chain(&text.annotations).map(|(k, v)| k.len() + v.len() + 8);
    let condition = text.condition.as_ref().map_or(0, |condition| condition.len());
    256 + alert.service.len() + text.name.len() + condition + pairs.sum::<usize>()
}

fn in_chunks(
    fingerprints: BTreeMap<IncidentId, Vec<String>>,
    event: impl Fn(Vec<String>) -> Event,
) -> Events {
    let mut events = Vec::new();
    for (incident, fingerprints) in fingerprints {
        let chunks = fingerprints.chunks(FINGERPRINTS_AN_EVENT);
        events.extend(chunks.map(|chunk| (incident, event(chunk.to_vec()))));
    }
    events
}
