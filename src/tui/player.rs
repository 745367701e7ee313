//! A position in a recorded incident, and the ways to move it.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::command::Seek;
use super::moment::{Mark, Moment};
use crate::incident::{Incident, Record};

const SPEEDS: [u32; 6] = [1, 2, 4, 8, 16, 64];
/// A longer wait between two events is idle time, and is played as this long.
pub const MAX_WAIT: Duration = Duration::from_secs(4);
/// Events that came together are still played one by one.
const MIN_WAIT: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub struct Player {
    pub records: Vec<Record>,
    pub moments: Vec<Moment>,
    /// The real time from each event to the next.
    pub waits: Vec<Duration>,
    pub position: usize,
    /// As the events up to the position leave it.
    pub incident: Incident,
    pub chain: Option<ChainBadge>,
    /// When the next event is due, while playing.
    pub due: Option<Instant>,
    speed: usize,
}

/// What checking the hash chain found.
#[derive(Debug)]
pub struct ChainBadge {
    pub text: String,
    pub is_sound: bool,
}

impl Player {
    /// It begins once the first plan is laid out, when there is something to see in every pane.
    pub fn new(records: Vec<Record>, chain: Option<ChainBadge>) -> Option<Self> {
        let incident = Incident::open(records.first()?)?;
        let moments = Vec::from_iter(records.iter().map(Moment::of));
        let wait =
            |pair: &[Moment]| pair[1].at.duration_since(pair[0].at).try_into().unwrap_or_default();
        let waits = moments.windows(2).map(wait).collect();
        let plan = moments.iter().position(|moment| moment.mark == Mark::Plan);
        let mut player =
            Self { records, moments, waits, position: 0, incident, chain, due: None, speed: 1 };
        player.go_to(plan.map_or(usize::MAX, |plan| player.end_of_step(plan)));
        Some(player)
    }

    pub fn now(&self) -> Timestamp {
        self.moments[self.position].at
    }

    pub fn speed(&self) -> u32 {
        SPEEDS[self.speed]
    }

    pub fn pause_at(&mut self, position: usize) {
        self.due = None;
        self.go_to(position);
    }

    fn go_to(&mut self, position: usize) {
        let position = position.min(self.records.len() - 1);
        if position >= self.position {
            let ahead = &self.records[self.position + 1..=position];
            ahead.iter().for_each(|record| self.incident.apply(record));
        } else if let Some(earlier) = Incident::replay(&self.records[..=position]) {
            self.incident = earlier;
        }
        self.position = position;
    }

    pub fn seek(&mut self, seek: Seek, now: Instant) {
        let (position, all) = (self.position, 0..self.moments.len());
        let minute = SignedDuration::from_mins(1);
        let since = |index: &usize| self.moments[*index].at.duration_since(self.now());
        let decisions = all.clone().filter(|index| self.moments[*index].mark.is_decision());
        let mut stops = decisions.map(|index| self.end_of_step(index));
        let target = match seek {
            Seek::Play => return self.toggle(now),
            Seek::Faster => return self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            Seek::Slower => return self.speed = self.speed.saturating_sub(1),
            Seek::NextEvent => position + 1,
            Seek::PreviousEvent => position.saturating_sub(1),
            Seek::NextDecision => stops.find(|stop| *stop > position).unwrap_or(all.end),
            Seek::PreviousDecision => stops.rfind(|stop| *stop < position).unwrap_or(0),
            Seek::NextMinute => (position..all.end).find(|i| since(i) >= minute).unwrap_or(all.end),
            Seek::PreviousMinute => (0..position).rfind(|i| since(i) <= -minute).unwrap_or(0),
        };
        self.pause_at(target);
    }

    /// Plays every event that is due.
    pub fn advance(&mut self, now: Instant) {
        while let Some(due) = self.due.filter(|due| *due <= now) {
            self.go_to(self.position + 1);
            self.schedule(due.max(now.checked_sub(MIN_WAIT).unwrap_or(now)));
        }
    }

    fn toggle(&mut self, now: Instant) {
        if self.due.take().is_none() {
            if self.position + 1 == self.records.len() {
                self.go_to(0);
            }
            self.schedule(now);
        }
    }

    fn schedule(&mut self, from: Instant) {
        let wait = self.waits.get(self.position).copied();
        self.due = wait.map(|wait| from + wait.clamp(MIN_WAIT, MAX_WAIT) / self.speed());
    }

    /// A plan's actions are events of their own, written with it. Stop after them.
    fn end_of_step(&self, index: usize) -> usize {
        let start = &self.moments[index];
        let follows = |next: &&Moment| {
            start.mark == Mark::Plan && next.at == start.at && !next.mark.is_decision()
        };
        index + self.moments[index + 1..].iter().take_while(follows).count()
    }
}
