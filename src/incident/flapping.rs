//! An alert that comes and goes by itself. It reopens its incident, and from its third firing that
//! incident stays open between firings, so that a cycle costs two events and tells nobody again.

use jiff::Timestamp;

use super::{Incident, IncidentStatus, Opening, TrackedAlert};
use crate::text::Period;

/// An alert that has been quiet for this long is over.
pub const FLAP_WINDOW: Period = Period::minutes(15);
const FLAPPING_FIRINGS: u32 = 3;

impl TrackedAlert {
    pub(super) fn firings_with_one_at(&self, time: Timestamp) -> u32 {
        match self.resolved_at {
            None => self.firings,
            Some(resolved_at) if time < resolved_at + FLAP_WINDOW => self.firings.saturating_add(1),
            Some(_) => 1,
        }
    }

    pub fn is_flapping(&self) -> bool {
        self.firings >= FLAPPING_FIRINGS
    }
}

impl Incident {
    /// Until when one of its alerts that fires again reopens it. `None` unless it ended by itself:
    /// once a person has decided or written something, its ending is part of the record.
    pub fn may_flap_until(&self) -> Option<Timestamp> {
        let ended_by_itself = (self.status, self.opening)
            == (IncidentStatus::Resolved, Opening::Alert)
            && self.firing == 0
            && self.last_decision == 0
            && self.notes.is_empty()
            && self.corrections == Default::default()
            && self.separations.is_empty()
            && !self.erased
            // That closes only after a whole quiet window, unless a person closes it.
            && !self.is_flapping;
        let quiet_since = self.quiet_since().filter(|since| Some(*since) <= self.resolved_at)?;
        ended_by_itself.then(|| quiet_since + FLAP_WINDOW)
    }

    /// When its last alert resolved. `None` while any fires.
    pub fn quiet_since(&self) -> Option<Timestamp> {
        let alerts = (self.firing == 0).then(|| self.alerts.values())?;
        alerts.filter_map(|tracked| tracked.resolved_at).max()
    }
}
