//! What the board already knows of a batch of alerts. It looks at each incident once, since in a
//! storm a look for each alert would take most of the writer's time.

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;

use super::Entry;
use crate::incident::{Alert, AlertReport, Board, Event, Incident, IncidentId, TrackedAlert};
use crate::text::{Period, SafeText};

/// A poll or a retry that was in flight can repeat an alert for this long after it resolved.
pub(super) const ECHO: Period = Period::seconds(60);

/// For each service of the batch, the incidents that hold it, the oldest first.
pub(super) struct Known<'a>(HashMap<&'a SafeText, Vec<&'a Incident>>);

impl<'a> Known<'a> {
    pub fn new(board: &'a Board, alerts: impl Iterator<Item = &'a Alert>) -> Self {
        let mut holders: HashMap<_, _> = alerts.map(|alert| (&alert.service, Vec::new())).collect();
        for incident in board.incidents.values().filter(|incident| !incident.read_only) {
            for service in &incident.services {
                if let Some(holders) = holders.get_mut(service) {
                    holders.push(incident);
                }
            }
        }
        Self(holders)
    }

    pub fn holders(&self, alert: &Alert) -> &[&'a Incident] {
        self.0.get(&alert.service).map_or(&[], Vec::as_slice)
    }

    pub fn firing(&self, alert: &Alert) -> Option<(IncidentId, &'a TrackedAlert)> {
        self.episodes(alert).find(|(_, known)| known.resolved_at.is_none())
    }

    /// It is firing, or this is an echo from before it resolved.
    pub fn has(&self, alert: &Alert, now: Timestamp) -> bool {
        self.episodes(alert).any(|(_, known)| {
            known.resolved_at.is_none_or(|resolved_at| {
                now < resolved_at + ECHO
                    && alert.started_at.as_second() <= known.alert.started_at.as_second()
            })
        })
    }

    fn episodes(&self, alert: &Alert) -> impl Iterator<Item = (IncidentId, &'a TrackedAlert)> {
        let holders = self.holders(alert).iter().copied();
        holders.filter_map(move |incident| {
            Some((incident.id, incident.alerts.get(alert.fingerprint.as_str())?))
        })
    }
}

/// The incident of each report that repeated a firing alert, given the board and the entries that
/// the reports led to. Repeats are counted, not stored.
pub fn repeats(board: &Board, reports: &[AlertReport], entries: &[Entry]) -> Vec<IncidentId> {
    let firing = || reports.iter().filter(|report| report.firing).map(|report| &report.alert);
    let fired = entries.iter().flat_map(|entry| match &entry.record.event {
        Event::AlertsFired { alerts } => alerts.as_slice(),
        _ => &[],
    });
    if fired.clone().count() == firing().count() {
        return Vec::new();
    }
    let mut new: HashSet<_> = fired.map(|alert| &alert.fingerprint).collect();
    let known = Known::new(board, firing());
    let repeated = firing().filter(|alert| !new.remove(&alert.fingerprint));
    repeated.filter_map(|alert| Some(known.firing(alert)?.0)).collect()
}
