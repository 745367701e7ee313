//! Finds incidents for a command: through the engine where one runs, and else in its journal.

use std::future::ready;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, anyhow};
use futures::FutureExt;

use super::storage::Storage;
use super::{Global, output};
use crate::backend::{Backend, BackendError};
use crate::engine::folder;
use crate::http::Remote;
use crate::incident::{
    Attachment, Board, Incident, IncidentId, IncidentStatus, Intent, Receipt, Record, Summary,
};
use crate::io::input;
use crate::journal::{Chain, Journal, Row, export};
use crate::tui::Loader;
use crate::workflow::Refusal;

/// An incident as people name it on the command line.
#[derive(Clone, Copy)]
pub enum IncidentName {
    Id(IncidentId),
    Latest,
}

impl FromStr for IncidentName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("latest") {
            Ok(Self::Latest)
        } else {
            text.parse().map(Self::Id)
        }
    }
}

/// Whatever holds one journal's incidents.
pub enum Holder {
    Engine(Remote),
    Journal(Journal, PathBuf),
}

/// One incident's events, whose attachments are loaded as they are shown.
pub struct Archived {
    pub records: Vec<Record>,
    pub chain: Chain,
    pub load: Loader,
}

impl Holder {
    /// `None` when no engine has ever run on the folder. With `--connect`, the server's incidents
    /// stand in for production's, and there are no others.
    pub fn open(global: &Global, folder: &Path) -> anyhow::Result<Option<Self>> {
        if global.connection.is_given() && folder != global.data_folder()? {
            return Ok(None);
        } else if let Some(engine) = running_engine(global, folder)? {
            return Ok(Some(Self::Engine(engine)));
        }
        let journal = Storage::of(global, folder)?.read()?;
        Ok(journal.map(|journal| Self::Journal(journal, folder.to_owned())))
    }

    /// A board of only what holds across incidents: the tokens, and any halt.
    pub async fn engine_state(&mut self) -> anyhow::Result<Board> {
        let records = match self.records(IncidentId::ENGINE).await {
            Err(error) if matches!(error.downcast_ref(), Some(BackendError::NotFound(_))) => {
                Vec::new()
            }
            records => records?,
        };
        let mut board = Board::default();
        records.iter().for_each(|record| board.apply(record));
        Ok(board)
    }

    /// The newest first.
    pub async fn summaries(&mut self) -> anyhow::Result<Vec<Summary>> {
        Ok(match self {
            Self::Engine(engine) => engine.incidents().await?,
            Self::Journal(journal, _) => journal.summaries(None)?,
        })
    }

    async fn summary(&mut self, named: IncidentName) -> anyhow::Result<Option<Summary>> {
        Ok(match (self, named) {
            (Self::Engine(engine), IncidentName::Id(id)) => engine.summary(id).await?,
            (Self::Journal(journal, _), IncidentName::Id(id)) => journal.summary(id)?,
            (holder, IncidentName::Latest) => {
                let mut all = holder.summaries().await?.into_iter();
                all.find(|summary| summary.status != IncidentStatus::Merged)
            }
        })
    }

    pub async fn records(&mut self, id: IncidentId) -> anyhow::Result<Vec<Record>> {
        Ok(match self {
            Self::Engine(engine) => engine.records(id).await?,
            Self::Journal(journal, _) => journal.records(id)?,
        })
    }

    pub async fn attachment(
        &mut self,
        id: IncidentId,
        seq: u64,
    ) -> anyhow::Result<Option<Attachment>> {
        Ok(match self {
            Self::Engine(engine) => engine.attachment(id, seq).await?,
            Self::Journal(journal, _) => journal.attachment(id, seq)?,
        })
    }

    pub async fn incident(&mut self, id: IncidentId) -> anyhow::Result<Incident> {
        Ok(Incident::replay(&self.records(id).await?).ok_or_else(|| Refusal::no_incident(id))?)
    }

    /// Every row with its attachment, as an export holds them.
    pub async fn rows(&mut self, id: IncidentId) -> anyhow::Result<(Vec<Row>, Chain)> {
        Ok(match self {
            Self::Engine(engine) => {
                export::read(&*engine.export(id).await?).map_err(anyhow::Error::msg)?
            }
            Self::Journal(journal, _) => (journal.rows(id)?, journal.verify(id)?),
        })
    }

    pub async fn chain(&mut self, id: IncidentId) -> anyhow::Result<Chain> {
        let checked = match self {
            Self::Engine(engine) => engine.chain(id).await,
            Self::Journal(journal, _) => Ok(journal.verify(id)?),
        };
        match checked {
            // An older server has no such route.
            Err(BackendError::NotFound(_)) => Ok(self.rows(id).await?.1),
            checked => Ok(checked?),
        }
    }

    pub async fn archived(mut self, id: IncidentId) -> anyhow::Result<Archived> {
        let (records, chain) = (self.records(id).await?, self.chain(id).await?);
        let load: Loader = match self {
            Self::Engine(engine) => Arc::new(move |seq| engine.attachment(id, seq)),
            Self::Journal(journal, _) => {
                let journal = Mutex::new(journal);
                Arc::new(move |seq| {
                    let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
                    ready(journal.attachment(id, seq).map_err(Into::into)).boxed()
                })
            }
        };
        Ok(Archived { records, chain, load })
    }

    pub async fn submit(&self, intent: Intent) -> anyhow::Result<Receipt> {
        match self {
            Self::Engine(engine) => Ok(engine.submit(intent).await?),
            Self::Journal(_, folder) => Err(no_engine(folder)),
        }
    }
}

/// The server that `--connect` names, or else the engine on the folder, if one runs.
pub fn running_engine(global: &Global, folder: &Path) -> anyhow::Result<Option<Remote>> {
    match global.connection.remote()? {
        None => folder::running_engine(folder).map(Remote::local).transpose(),
        named => Ok(named),
    }
}

/// For a command that needs an engine.
pub fn engine(global: &Global) -> anyhow::Result<Remote> {
    let folder = global.data_folder()?;
    running_engine(global, &folder)?.ok_or_else(|| no_engine(&folder))
}

/// Submits a command that also works with no engine running.
pub async fn administer(global: &Global, intent: Intent) -> anyhow::Result<Receipt> {
    let folder = &global.data_folder()?;
    match running_engine(global, folder)? {
        Some(engine) => Ok(engine.submit(intent).await?),
        None => Storage::of(global, folder)?.commit(global, intent),
    }
}

pub fn no_engine(folder: &Path) -> anyhow::Error {
    anyhow!(
        "no engine runs on {}; start `guardian serve` or `guardian tui` first",
        folder.display()
    )
}

/// Production's incidents, then the demo's, then those made from files, each with its folder.
pub fn holders(
    global: &Global,
) -> anyhow::Result<impl Iterator<Item = anyhow::Result<(Holder, PathBuf)>>> {
    global.config()?;
    let open = |folder: PathBuf| {
        Holder::open(global, &folder).map(|holder| Some((holder?, folder))).transpose()
    };
    Ok(folder::all(&global.data_folder()?).into_iter().filter_map(open))
}

/// An id means the first holder that has it. `latest` is the last to have opened, in any of them.
pub async fn find(global: &Global, named: IncidentName) -> anyhow::Result<(Holder, IncidentId)> {
    let mut found: Option<(Holder, PathBuf, Summary)> = None;
    for holder in holders(global)? {
        let (mut holder, folder) = holder?;
        let Some(summary) = holder.summary(named).await? else { continue };
        if found.as_ref().is_none_or(|(.., best)| summary.opened_at > best.opened_at) {
            found = Some((holder, folder, summary));
        }
        if let IncidentName::Id(_) = named {
            break;
        }
    }
    let data_folder = global.data_folder()?;
    match (found, named) {
        (Some((holder, folder, summary)), _) => {
            if folder != data_folder {
                output::note(format_args!("{} is from {}", summary.id, folder.display()));
            }
            Ok((holder, summary.id))
        }
        (None, IncidentName::Id(id)) => Err(Refusal::no_incident(id).into()),
        (None, IncidentName::Latest) => Err(no_incidents(global, &data_folder)),
    }
}

pub fn no_incidents(global: &Global, folder: &Path) -> anyhow::Error {
    if global.connection.is_given() {
        return anyhow!("the server has no incident yet");
    }
    anyhow!("there is no incident in {} yet; `guardian demo` makes one", folder.display())
}

/// An incident by its id, as `latest`, or from an exported file.
pub async fn load(global: &Global, name: &str) -> anyhow::Result<Archived> {
    if let Ok(named) = name.parse() {
        let (holder, id) = find(global, named).await?;
        return holder.archived(id).await;
    }
    let file = input::open(Path::new(name))
        .with_context(|| format!("{name} is not an id like INC-1, `latest` or a readable file"))?;
    let (rows, chain) = export::read(file).map_err(|why| anyhow!("cannot read {name}: {why}"))?;
    let records = rows.iter().map(Row::decode).collect::<Result<_, _>>()?;
    let load = move |seq| {
        let row = rows.iter().find(|row| row.seq == seq);
        ready(row.map_or(Ok(None), Row::decode_attachment).map_err(Into::into)).boxed()
    };
    Ok(Archived { records, chain, load: Arc::new(load) })
}
