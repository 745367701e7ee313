//! The pure core: `step` has `decide` turn a `Command` into events and `consequences` add what follows
//! from them. `due` says what work the state calls for. Time is an argument, and nothing here does I/O.

mod changes;
mod command;
mod consequences;
mod correcting;
mod decide;
mod due;
mod execution;
mod group;
mod known;
mod merging;
mod person;
mod planning;
mod reading;
mod relapse;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tokens;
mod verify;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use command::{Command, FiredCondition, Inspection, PlanResult, Refusal, SenderRestart};
pub use due::{Due, Work, due, in_play_until, may_leave_board};
pub use execution::CLOCK_SLACK;
pub use known::repeats;
pub use planning::with_results;
pub use reading::{Reading, Sample, Signal, Traffic};
pub use relapse::healthy_since;
pub use verify::conditions;

use crate::incident::{Attachment, Board, Event, IncidentId, Record};
use crate::policy::Policy;
use crate::text::SafeText;

/// The actor of every event that no person caused.
pub const ENGINE: &str = "engine";
/// The actor of the erasures that `journal.retention` calls for.
pub const RETENTION: &str = "retention";

/// An event that is ready to be stored.
#[derive(Clone, Debug, PartialEq)]
pub struct NewEvent {
    pub record: Record,
    pub attachment: Option<Attachment>,
}

/// What a decision may look at.
#[derive(Clone, Copy)]
struct DecisionContext<'a> {
    board: &'a Board,
    policy: &'a Policy,
    now: Timestamp,
}

/// Events, each with the stream that it belongs to.
type StreamEvents = Vec<(IncidentId, Event)>;

/// Decides a command and folds in its events, with all that follows from them. They must be stored
/// together or not at all. A refusal leaves the board as it was.
pub fn step(
    board: &mut Board,
    command: &Command,
    policy: &Policy,
    now: Timestamp,
) -> Result<Vec<NewEvent>, Refusal> {
    let events = decide::decide(command, DecisionContext { board, policy, now })?;
    let mut touched: BTreeSet<_> = events.iter().map(|(incident, _)| *incident).collect();
    if *command == Command::Tick {
        touched.extend(board.incidents.keys());
    }
    let actor = command.person().cloned().unwrap_or_else(|| ENGINE.into());
    let mut entries: Vec<_> = events
        .into_iter()
        .map(|(stream, event)| append(board, stream, event, &actor, now))
        .collect();
    if let Some(first) = entries.first_mut() {
        first.attachment = command.attachment();
    }
    for id in touched {
        while let Some(events) = board.incidents.get(&id).and_then(|incident| {
            consequences::next(incident, DecisionContext { board, policy, now })
        }) {
            entries.extend(events.into_iter().map(|e| append(board, id, e, &ENGINE.into(), now)));
        }
    }
    Ok(entries)
}

fn append(
    board: &mut Board,
    incident: IncidentId,
    event: Event,
    actor: &SafeText,
    at: Timestamp,
) -> NewEvent {
    let record = Record { incident, seq: board.seq(incident) + 1, at, actor: actor.clone(), event };
    board.apply(&record);
    NewEvent { record, attachment: None }
}

fn within(incident: IncidentId, events: impl IntoIterator<Item = Event>) -> StreamEvents {
    events.into_iter().map(|event| (incident, event)).collect()
}

impl DecisionContext<'_> {
    /// Outside text as an event may hold it: redacted, safe and bounded.
    fn storable(&self, text: &str) -> SafeText {
        const MAX_TEXT_BYTES: usize = 8 * 1024;
        let text = SafeText::from(self.policy.redactor.redact(text).as_ref());
        if text.len() <= MAX_TEXT_BYTES {
            return text;
        }
        format!("{}\n[cut from {} bytes]", text.cut(MAX_TEXT_BYTES), text.len()).into()
    }
}
