//! A journal as commands reach it without an engine: a folder's SQLite file, or the config's database.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::output::UsageError;
use super::{Global, launch};
use crate::engine::{User, folder};
use crate::incident::{Intent, Receipt};
use crate::journal::{Database, Epoch, Journal, Lease, LeaseState};
use crate::text::Period;
use crate::workflow::Command;
use crate::writer::{Committer, Submission};

/// Who holds the lease for a moment, as other servers are told.
const A_COMMAND: &str = "a command";

pub struct Storage {
    folder: PathBuf,
    /// Only production's journal can be in one.
    database: Option<Database>,
}

impl Storage {
    pub fn of(global: &Global, folder: &Path) -> Result<Self> {
        let database = match folder == global.data_folder()? {
            true => {
                let config = global.config()?;
                config.journal.database(&config.folder).map_err(UsageError)?
            }
            false => None,
        };
        Ok(Self { folder: folder.to_owned(), database })
    }

    /// `None` when no engine has ever run on it.
    pub fn read(&self) -> Result<Option<Journal>> {
        match &self.database {
            Some(database) => Ok(Journal::read_shared(database)?),
            None => Journal::read(&self.folder).with_context(|| self.advice()),
        }
    }

    pub fn advice(&self) -> String {
        match self.database {
            Some(_) => format!("{self} was left as it is"),
            None => folder::advice(&self.folder),
        }
    }

    /// Stands in for an engine, for one command of the owner's that needs none.
    pub fn commit(&self, global: &Global, intent: Intent) -> Result<Receipt> {
        let (_claim, config) = (launch::claim(&self.folder)?, global.config()?);
        let (_lease, journal) = match &self.database {
            Some(database) => {
                require_moved(&self.folder, database)?;
                let lease = seek_lease(database, A_COMMAND, config.journal.lease)?;
                let journal = Journal::open_shared(database, require_held(&lease)?);
                (Some(lease), journal)
            }
            None => (None, Journal::open(&self.folder).with_context(|| self.advice())?),
        };
        let command = Command::Person { name: User::owner().name, intent, inspection: None };
        // No engine holds the journal, so no call can still be running.
        let submissions =
            [Command::Restarted, command].map(|command| Submission { command, id: None });
        let mut commit =
            Committer::open(journal)?.commit(submissions.into(), &config.policy(false))?;
        Ok(Receipt { events: commit.answers.pop().context("nothing was stored")?? })
    }

    /// Copies the folder's SQLite journal into the database, and leaves the file as it is.
    pub fn move_to_database(&self, global: &Global) -> Result<()> {
        let missing = || UsageError("name the PostgreSQL database in journal.url first".into());
        let database = self.database.as_ref().ok_or_else(missing)?;
        let _claim = launch::claim(&self.folder)?;
        let journal = Journal::read(&self.folder)?;
        let mut journal =
            journal.with_context(|| format!("{} holds no journal", self.folder.display()))?;
        let lease = seek_lease(database, A_COMMAND, global.config()?.journal.lease)?;
        journal
            .copy_to(database, require_held(&lease)?)
            .map(drop)
            .context("the journal was not moved")
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => database.fmt(formatter),
            None => self.folder.display().fmt(formatter),
        }
    }
}

pub fn seek_lease(database: &Database, holder: &str, lasts: Period) -> Result<Lease> {
    let name = format!("{holder} on {}", whoami::hostname().unwrap_or_default());
    Ok(Lease::seek(database, name, lasts.duration())?)
}

pub fn require_held(lease: &Lease) -> Result<Epoch> {
    match lease.standing().borrow().clone() {
        LeaseState::Held(epoch) => Ok(epoch),
        LeaseState::Taken(active) => {
            bail!("{active} is active; run this there, or reach it with --connect")
        }
        LeaseState::Unknown(error) => Err(error.into()),
    }
}

/// The first write to an empty database would shut the folder's history and tokens out of it for good.
pub fn require_moved(folder: &Path, database: &Database) -> Result<()> {
    let is_empty =
        |journal: Option<Journal>| journal.is_none_or(|mut journal| journal.cursor() == Ok(0));
    let is_left_behind = Journal::read(folder).is_ok_and(|journal| !is_empty(journal))
        && Journal::read_shared(database).is_ok_and(is_empty);
    let advice = format!(
        "{database} is empty and {} has a journal; run `guardian journal move`, or start afresh with another --data-dir",
        folder.display()
    );
    ensure!(!is_left_behind, UsageError(advice));
    Ok(())
}
