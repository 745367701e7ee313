//! The board and its journal, kept in step. Nothing is answered until it is stored.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::backend::BackendError;
use crate::incident::{Board, Event, IncidentId, Intent, Record};
use crate::journal::{self, Journal};
use crate::policy::Policy;
use crate::workflow::{self, Command, Entry};

pub struct Ledger {
    journal: Journal,
    /// Unset after a failed commit, until the journal has said what it really holds.
    board: Option<Board>,
    repeats: BTreeMap<IncidentId, u64>,
}

pub struct Submission {
    pub command: Command,
    /// A command that is sent again under the same id gets its first answer.
    pub id: Option<String>,
}

/// The records of one command, or why there are none.
pub type Answer = Result<Vec<Record>, BackendError>;

#[derive(Default)]
pub struct Commit {
    /// In the order of the submissions.
    pub answers: Vec<Answer>,
    /// The new records, and the cursor after them.
    pub stored: Option<(u64, Vec<Record>)>,
}

enum Decided {
    New(Vec<Entry>),
    Answered(Answer),
}

impl Ledger {
    pub fn open(mut journal: Journal) -> journal::Result<Self> {
        let board = journal.load(Timestamp::now())?;
        Ok(Self { journal, board: Some(board), repeats: BTreeMap::new() })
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
        let mut decided = Vec::new();
        for Submission { command, id } in submissions {
            decided.push((self.decide(&mut board, command, id.as_deref(), policy), id));
        }
        let mut entries = Vec::new();
        for (decision, id) in &decided {
            if let Decided::New(new) = decision {
                entries.extend(new.iter().map(|entry| (entry, id.as_deref())));
            }
        }
        let mut commit = Commit::default();
        if !entries.is_empty() {
            let cursor = self.journal.append(&entries, &board)?;
            commit.stored =
                Some((cursor, entries.iter().map(|(entry, _)| entry.record.clone()).collect()));
        }
        // The board still holds erased text, so it is read again.
        if !entries.iter().any(|(entry, _)| entry.record.event == Event::ContentErased) {
            self.board = Some(board);
        }
        commit.answers.extend(decided.into_iter().map(|(decision, _)| match decision {
            Decided::New(entries) => Ok(entries.into_iter().map(|entry| entry.record).collect()),
            Decided::Answered(answer) => answer,
        }));
        Ok(commit)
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

    fn decide(
        &mut self,
        board: &mut Board,
        command: Command,
        id: Option<&str>,
        policy: &Policy,
    ) -> Decided {
        match self.earlier_answer(board, &command, id) {
            Ok(None) => {}
            Ok(Some(records)) => return Decided::Answered(Ok(records)),
            Err(error) => return Decided::Answered(Err(error.into())),
        }
        if let Command::Alerts(reports) = &command {
            for incident in workflow::repeats(board, reports) {
                *self.repeats.entry(incident).or_default() += 1;
            }
        }
        match workflow::step(board, command, policy, Timestamp::now()) {
            Ok(entries) => Decided::New(entries),
            Err(refusal) => Decided::Answered(Err(refusal.into())),
        }
    }

    /// Also brings back the closed incidents that a person's command names.
    fn earlier_answer(
        &mut self,
        board: &mut Board,
        command: &Command,
        id: Option<&str>,
    ) -> journal::Result<Option<Vec<Record>>> {
        let Command::Person { intent, .. } = command else { return Ok(None) };
        let other = if let Intent::Merge { into, .. } = intent { Some(*into) } else { None };
        for stream in other.into_iter().chain([intent.incident()]) {
            if board.seq(stream) == 0 {
                self.journal.checked_records(stream)?.iter().for_each(|record| board.apply(record));
            }
        }
        let earlier = id.map(|id| self.journal.records_of_command(id)).transpose()?;
        Ok(earlier.filter(|records| !records.is_empty()))
    }
}
