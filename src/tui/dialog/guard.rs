//! Keeps keys that were typed ahead from confirming anything.

use std::time::{Duration, Instant};

const QUIET: Duration = Duration::from_millis(500);

/// It arms once its dialog has been painted and no key has come for a moment.
#[derive(Debug, Default)]
pub struct Guard {
    quiet_since: Option<Instant>,
    was_armed: bool,
}

impl Guard {
    pub fn painted(&mut self, at: Instant) {
        self.quiet_since.get_or_insert(at);
    }

    pub fn arms_at(&self) -> Option<Instant> {
        Some(self.quiet_since? + QUIET)
    }

    pub fn is_armed(&self, now: Instant) -> bool {
        self.arms_at().is_some_and(|arms_at| arms_at <= now)
    }

    /// It has armed at some time. That is enough where a target must be typed too.
    pub fn has_armed(&self, now: Instant) -> bool {
        self.was_armed || self.is_armed(now)
    }

    /// Notes a key by the time at which it was read, and says whether it found the guard armed.
    pub fn key(&mut self, at: Instant) -> bool {
        let is_armed = self.is_armed(at);
        self.was_armed |= is_armed;
        self.quiet_since = self.quiet_since.map(|since| since.max(at));
        is_armed
    }
}
