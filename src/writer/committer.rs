//! The board and its journal, kept in step. Nothing is answered until it is stored.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::Timestamp;

use crate::backend::BackendError;
use crate::incident::{Board, Event, IncidentId, Intent, Record};
use crate::journal::{self, CommandId, Journal, JournalError};
use crate::policy::Policy;
use crate::workflow::{self, Command, NewEvent};

const KEY_IS_TAKEN: &str =
    "this Idempotency-Key was used for another command, so nothing was done; send a new key";

pub struct Committer {
    journal: Journal,
    /// `None` after a failed commit, until the journal has said what it really holds.
    board: Option<Board>,
    repeats: BTreeMap<IncidentId, u64>,
    /// Both clocks at the last commit, which shows a step of the wall clock.
    clocks: (Timestamp, Instant),
}

pub struct Submission {
    pub command: Command,
    /// A command that is sent again under the same id gets its first answer.
    pub id: Option<CommandId>,
}

/// The records of one command, or why there are none. Senders of alerts get none, since their
/// bodies may share events.
pub type CommandResult = Result<Vec<Record>, BackendError>;

pub struct Commit {
    /// In the order of the submissions.
    pub answers: Vec<CommandResult>,
    /// `None` when nothing was new.
    pub stored: Option<Stored>,
}

/// The records of one commit, and the cursor after them.
pub struct Stored {
    pub cursor: u64,
    pub records: Vec<Record>,
}

impl Committer {
    pub fn open(mut journal: Journal) -> journal::Result<Self> {
        let board = journal.load(Timestamp::now())?;
        let clocks = (Timestamp::now(), Instant::now());
        Ok(Self { journal, board: Some(board), repeats: BTreeMap::new(), clocks })
    }

    pub fn board(&mut self) -> journal::Result<&mut Board> {
        let board = self.take_board()?;
        Ok(self.board.insert(board))
    }

    /// Decides the commands in order and stores all their events in one transaction.
    pub fn commit(
        &mut self,
        submissions: Vec<Submission>,
        policy: &Policy,
    ) -> journal::Result<Commit> {
        let mut board = self.take_board()?;
        let (mut entries, mut answers) = (Vec::new(), Vec::new());
        let clocks = (Timestamp::now(), Instant::now());
        if clocks.0 + workflow::CLOCK_SLACK < self.clocks.0 + (clocks.1 - self.clocks.1) {
            let lapses = workflow::step(&mut board, &Command::ClockSetBack, policy, clocks.0);
            entries.extend(lapses.into_iter().flatten().map(|entry| (entry, None)));
        }
        let mut submissions = submissions.into_iter().peekable();
        while let Some(Submission { mut command, id }) = submissions.next() {
            let mut senders = 1;
            while submissions.peek_mut().is_some_and(|next| command.absorb(&mut next.command)) {
                submissions.next();
                senders += 1;
            }
            let answer = self.decide(&mut board, &command, id.as_ref(), policy);
            let answer = answer.map(|(new, records)| {
                entries.extend(new.into_iter().map(|entry| (entry, id.clone())));
                records
            });
            answers.extend(std::iter::repeat_n(answer, senders));
        }
        let named: Vec<_> = entries.iter().map(|(entry, id)| (entry, id.as_ref())).collect();
        let cursor =
            (!named.is_empty()).then(|| self.journal.append(&named, &board)).transpose()?;
        self.clocks = clocks;
        let records: Vec<_> = entries.into_iter().map(|(entry, _)| entry.record).collect();
        // Read again, the board cannot hold any text that the journal has erased.
        if !records.iter().any(|record| matches!(record.event, Event::ContentErased)) {
            self.board = Some(board);
        }
        Ok(Commit { answers, stored: cursor.map(|cursor| Stored { cursor, records }) })
    }

    /// Fails unless the journal takes a write, though an empty one.
    pub fn probe(&mut self) -> journal::Result<()> {
        self.journal.append(&[], &Board::default()).map(drop)
    }

    /// The repeats that were counted since the last time.
    pub fn take_repeats(&mut self) -> BTreeMap<IncidentId, u64> {
        std::mem::take(&mut self.repeats)
    }

    fn take_board(&mut self) -> journal::Result<Board> {
        self.board.take().map_or_else(|| self.journal.load(Timestamp::now()), Ok)
    }

    /// The entries to store for a command, and the records to answer it with.
    fn decide(
        &mut self,
        board: &mut Board,
        command: &Command,
        id: Option<&CommandId>,
        policy: &Policy,
    ) -> Result<(Vec<NewEvent>, Vec<Record>), BackendError> {
        if let Command::Person { intent, .. } = command {
            let other = if let Intent::Merge { into, .. } = intent { Some(*into) } else { None };
            for stream in other.into_iter().chain([intent.incident()]) {
                self.bring_back(board, stream)?;
            }
        }
        match id.map(|id| self.journal.records_of_command(id)).transpose()? {
            Some(None) => return Err(BackendError::Refused(KEY_IS_TAKEN.into())),
            Some(Some(records)) if !records.is_empty() => return Ok((Vec::new(), records)),
            _ => {}
        }
        // Whatever can fail comes before the board changes.
        let mut sequels = Vec::new();
        if let Command::Person { intent: Intent::Erase { incident: of }, .. } = command {
            for (incident, events) in self.journal.quotes_of(*of)? {
                match self.bring_back(board, incident) {
                    Ok(()) => sequels.push(Command::EraseQuotes { incident, of: *of, events }),
                    Err(damaged @ JournalError::Damaged(_)) => {
                        tracing::warn!("{incident} keeps what it quotes of {of}: {damaged}");
                    }
                    Err(error) => return Err(error.into()),
                }
            }
        }
        let mut entries = workflow::step(board, command, policy, Timestamp::now())?;
        for sequel in &sequels {
            entries.extend(
                workflow::step(board, sequel, policy, Timestamp::now()).into_iter().flatten(),
            );
        }
        if let Command::Alerts(reports) = command {
            for incident in workflow::repeats(board, reports, &entries) {
                *self.repeats.entry(incident).or_default() += 1;
            }
            return Ok((entries, Vec::new()));
        }
        let records = entries.iter().map(|entry| entry.record.clone()).collect();
        Ok((entries, records))
    }

    /// Puts an incident that has left the board on it again.
    fn bring_back(&mut self, board: &mut Board, stream: IncidentId) -> journal::Result<()> {
        if board.seq(stream) == 0 {
            self.journal.checked_records(stream)?.iter().for_each(|record| board.apply(record));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::AlertReport;
    use crate::workflow::testing::{Core, FIRST};

    /// Commits bodies of one alert each together, and gives what was stored.
    fn commit(committer: &mut Committer, bodies: &[(&str, bool)]) -> Vec<String> {
        let core = Core::new("");
        let submission = |&(name, firing): &(&str, bool)| {
            let report = AlertReport {
                alert: core.alert("checkout", name),
                firing,
                start_identifies_firing: true,
            };
            Submission { command: Command::Alerts(vec![report]), id: None }
        };
        let commit =
            committer.commit(bodies.iter().map(submission).collect(), &core.policy).unwrap();
        assert_eq!(commit.answers, vec![Ok(Vec::new()); bodies.len()]);
        let records = commit.stored.into_iter().flat_map(|stored| stored.records);
        records.map(|record| record.event.describe().to_string()).collect()
    }

    #[test]
    fn bodies_that_only_fire_share_events_and_others_keep_their_order() {
        let folder = tempfile::tempdir().unwrap();
        let mut committer = Committer::open(Journal::open(folder.path()).unwrap()).unwrap();
        assert_eq!(
            commit(
                &mut committer,
                &[("a", true), ("b", true), ("a", true), ("b", false), ("c", true)]
            ),
            ["opened for checkout", "2 alerts fired: a", "1 alert resolved", "1 alert fired: c"]
        );
        assert!(commit(&mut committer, &[("a", true), ("c", true)]).is_empty());
        assert_eq!(committer.take_repeats(), [(FIRST, 3)].into());
    }
}
