//! What the team already knows: its runbooks and its closed incidents, indexed for search.
//!
//! `Knowledge` gets each `Runbook` from the `Library` and each closed incident as a `Precedent`, and
//! keeps both in the `Index`, cut into `Passage`s. `search` ranks those, with the help of any
//! `SearchServer`, and gives `FoundPassages`. The built-in `recipes` are runbooks that a finding
//! triggers.

mod fault;
mod found;
mod index;
pub mod instructions;
mod library;
mod passage;
pub mod precedent;
pub mod recipes;
pub mod remote;
pub mod runbook;
mod search;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::fault::FaultSignature;
pub use found::{FoundPassages, Hits};
pub use library::LoadedRunbooks;
pub use passage::Passage;
pub use search::Asker;

use self::index::Index;
use self::library::Library;
use self::precedent::Precedent;
use self::remote::{SearchServer, SearchServerSettings};
use crate::health::HealthResult;
use crate::incident::{Evidence, Incident, IncidentId};
use crate::text::Redactor;

const INDEX_FILE: &str = "knowledge.db";

/// The `[knowledge]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KnowledgeSettings {
    /// Markdown files, and folders of them.
    pub runbooks: Vec<PathBuf>,
    /// A server with OpenAI's `/embeddings`, to search by meaning too.
    pub embeddings: Option<SearchServerSettings>,
    /// A server with a `/rerank`, as llama.cpp has.
    pub reranker: Option<SearchServerSettings>,
}

/// Clones share one index. Nothing is read from disk before it is needed.
#[derive(Clone)]
pub struct Knowledge(Arc<KnowledgeState>);

struct KnowledgeState {
    library: Library,
    path: PathBuf,
    /// With the runbooks that it was last given.
    index: Mutex<Option<(Index, Option<Arc<LoadedRunbooks>>)>>,
    embedder: Option<SearchServer>,
    embedding: tokio::sync::Mutex<()>,
    reranker: Option<SearchServer>,
    redactor: Redactor,
}

/// Removes an incident from a data folder's index while no engine runs there.
pub fn forget(data_folder: &Path, id: IncidentId) -> Result<()> {
    Index::open(&data_folder.join(INDEX_FILE))?.put_incident(id, 0, None)
}

impl Knowledge {
    /// Relative paths start at `folder`.
    pub fn new(
        settings: &KnowledgeSettings,
        folder: &Path,
        data_folder: &Path,
        redactor: Redactor,
    ) -> Self {
        let server = |settings| SearchServer::new(settings, folder);
        Self(Arc::new(KnowledgeState {
            library: Library::new(settings.runbooks.iter().map(|path| folder.join(path)).collect()),
            path: data_folder.join(INDEX_FILE),
            index: Mutex::default(),
            embedder: settings.embeddings.as_ref().map(server),
            embedding: tokio::sync::Mutex::default(),
            reranker: settings.reranker.as_ref().map(server),
            redactor,
        }))
    }

    pub async fn runbooks(&self) -> Arc<LoadedRunbooks> {
        let shared = self.0.clone();
        tokio::task::spawn_blocking(move || shared.library.current()).await.unwrap_or_default()
    }

    /// Blocks. An incident that is open again, merged or erased is forgotten.
    pub fn remember(&self, incident: &Incident, evidence: &[Evidence]) -> Result<()> {
        let passage = Precedent::passage(incident, evidence);
        self.0.with_index(None, |index| {
            index.put_incident(incident.id, incident.updated_at.as_millisecond(), passage.as_ref())
        })
    }

    /// Blocks.
    pub fn forget(&self, id: IncidentId) -> Result<()> {
        self.0.with_index(None, |index| index.put_incident(id, 0, None))
    }

    /// Blocks. Each remembered incident, and the millisecond of its last known event.
    pub fn remembered(&self) -> Result<Vec<(IncidentId, i64)>> {
        self.0.with_index(None, |index| index.incidents())
    }

    /// Each configured server's name, and whether it does its job.
    pub async fn check_servers(&self) -> Vec<HealthResult> {
        let sample = ["a connection test".to_owned()];
        let mut checked = Vec::new();
        if let Some(server) = &self.0.embedder {
            checked.push(("embeddings", server, server.embed(&sample).await.map(drop)));
        }
        if let Some(server) = &self.0.reranker {
            checked.push(("reranker", server, server.rerank("test", &sample).await.map(drop)));
        }
        let describe = |(role, server, outcome): (&str, &SearchServer, Result<()>)| {
            let fix = |error| format!("{error:#}; check knowledge.{role}");
            (
                format!("{role} {}", server.settings.name),
                outcome.map(|()| "it answers".into()).map_err(fix),
            )
        };
        checked.into_iter().map(describe).collect()
    }

    /// Runs the work off the async threads, on an index that has today's runbooks.
    async fn on_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Index) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        tokio::task::spawn_blocking(move || shared.with_index(Some(shared.library.current()), work))
            .await?
    }
}

impl KnowledgeState {
    fn with_index<T>(
        &self,
        loaded: Option<Arc<LoadedRunbooks>>,
        work: impl FnOnce(&mut Index) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        let (index, indexed) = match &mut *slot {
            Some(open) => open,
            closed => closed.insert((Index::open(&self.path)?, None)),
        };
        let result = (|| {
            // Another process may have put the runbooks of another config there.
            if index.was_changed_elsewhere()? {
                *indexed = None;
            }
            let is_new = |new: &Arc<LoadedRunbooks>| {
                indexed.as_ref().is_none_or(|old| !Arc::ptr_eq(old, new))
            };
            if let Some(loaded) = loaded.filter(is_new) {
                let runbooks = loaded.runbooks.iter();
                let sections = runbooks.flat_map(|one| passage::sections(one, &self.redactor));
                index.put_sections(&sections.collect::<Vec<_>>())?;
                *indexed = Some(loaded);
            }
            work(index)
        })();
        if result.as_ref().is_err_and(index::is_damage) {
            *slot = None;
            std::fs::remove_file(&self.path)?;
        }
        result
    }
}
