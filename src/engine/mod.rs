//! The driver around the pure core: one writer decides and stores, and workers do what is due.
//!
//! A `Supervisor` starts an `Engine` from a `Launch`, and starts another after a reload or a
//! takeover. The engine owns the writer and every adapter. Its `scheduler` hands what is due to
//! `gathering`, `planning` or `acting`, which do the I/O and submit the result as a command. A
//! `Local` is the engine with one `User`, and is what the screen and the routes call.

mod acting;
mod feed;
pub mod folder;
mod gathering;
mod housekeeping;
mod indexer;
mod inspect;
mod local;
mod notify;
mod planning;
mod scheduler;
mod supervised;
mod supervisor;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use tokio::sync::{broadcast, mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use local::{Local, User};
pub use supervised::Supervised;
pub use supervisor::{ServerRole, Supervisor, SupervisorControl};

use crate::alerts::{self, Intake};
use crate::backend::BackendError;
use crate::collect::Sources;
use crate::config::Config;
use crate::health::{ComponentKind, ComponentState, Health};
use crate::incident::{Incident, IncidentId, Intent, Opening, Token};
use crate::journal::{self, Database, Epoch, Journal};
use crate::mcp_client::Servers;
use crate::planner::Planners;
use crate::policy::Policy;
use crate::stores::otlp::{Buffer, BufferLocation, OtlpSettings};
use crate::text::{Period, SafeText};
use crate::workflow::{Command, Refusal};
use crate::writer::{Committer, Writer};

/// How long stopping waits for a call that is running.
const CALL_GRACE: Duration = Duration::from_secs(20);

/// What an engine is started with.
#[derive(Clone)]
pub struct Launch {
    pub config: Config,
    /// The data folder, which the caller has claimed.
    pub folder: PathBuf,
    /// There is no screen, so rules may run unattended.
    pub headless: bool,
    /// Files, folders or `-` to make one incident from, in place of the configured alerts.
    pub paths: Vec<PathBuf>,
    /// Where alerts can be posted.
    pub address: Option<SafeText>,
    /// What OTLP has brought, which outlasts a reload.
    pub buffer: Arc<Buffer>,
}

pub struct Engine {
    pub writer: Writer,
    pub health: Health,
    pub intake: Intake,
    config: Config,
    address: Option<SafeText>,
    policy: Arc<Policy>,
    sources: Sources,
    planners: Planners,
    servers: Servers,
    /// A second connection, so that reading never waits for the writer.
    archive: Arc<Mutex<Journal>>,
    progress: broadcast::Sender<(IncidentId, SafeText)>,
    /// How many streams each person has open.
    watchers: watch::Sender<BTreeMap<SafeText, usize>>,
    /// Calls that have passed the gate.
    calls: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    /// With no database, the journal is the folder's.
    async fn start(
        launch: Launch,
        shared: Option<(&Database, Epoch)>,
    ) -> anyhow::Result<Arc<Self>> {
        let Launch { mut config, folder, headless, paths, address, buffer } = launch;
        config.otlp.iter_mut().for_each(|otlp| otlp.place = BufferLocation::Here(buffer.clone()));
        let mut policy = config.policy(headless);
        if !paths.is_empty() {
            policy.incidents.refresh_every = Period::seconds(1);
        }
        let policy = Arc::new(policy);
        let health = Health::new(config.redactor());
        let (committer, archive) = match shared {
            Some((database, epoch)) => (
                Committer::open(Journal::open_shared(database, epoch))?,
                Journal::read_shared(database)?,
            ),
            None => {
                let committer = Journal::open(&folder).and_then(Committer::open);
                (committer.with_context(|| folder::advice(&folder))?, Journal::read(&folder)?)
            }
        };
        let archive = archive.context("the journal vanished as it was opened")?;
        health.report(ComponentKind::Journal, "journal", ComponentState::Ok, "");
        let servers = Servers::start(&config.mcp, &config.folder, health.clone());
        let sources = match paths.is_empty() {
            true => Sources::new(&config.sources(), servers.reader(), health.clone())?,
            false => {
                Sources::from_paths(&paths, &config.sources(), servers.reader(), health.clone())?
            }
        };
        let engine = Arc::new(Self {
            writer: Writer::start(committer, policy.clone(), health.clone())?,
            intake: config.intake(),
            planners: config.planners(&folder, health.clone())?,
            archive: Arc::new(Mutex::new(archive)),
            progress: broadcast::channel(64).0,
            watchers: watch::Sender::default(),
            calls: TaskTracker::new(),
            stopping: CancellationToken::new(),
            health,
            config,
            address,
            policy,
            sources,
            servers,
        });
        engine.writer.submit(Command::Restarted).await?;
        if let Some(chat) = engine.config.chat()? {
            notify::start(&engine, chat);
        }
        match paths.is_empty() {
            true => engine.spawn(engine.clone().poll_alerts()),
            false => engine.open_from_files().await?,
        }
        engine.spawn(scheduler::run(engine.clone()));
        engine.spawn(housekeeping::run(engine.clone()));
        engine.spawn(housekeeping::notice_recovery(engine.clone()));
        engine.spawn(indexer::run(engine.clone()));
        Ok(engine)
    }

    /// The token in force that has this hash, and its name.
    pub async fn token(&self, hash: String) -> Result<Option<(SafeText, Token)>, BackendError> {
        let find = move |board: &crate::incident::Board| {
            let found = board.tokens.iter().find(|(_, token)| token.hash == hash);
            let found = found.filter(|(_, token)| !token.has_expired(Timestamp::now()));
            found.map(|(name, token)| (name.clone(), token.clone()))
        };
        self.writer.look(find).await
    }

    fn is_journal_down(&self) -> bool {
        self.health.watch().borrow().iter().any(housekeeping::is_journal_down)
    }

    pub fn otlp(&self) -> Option<&OtlpSettings> {
        self.config.otlp.as_ref()
    }

    pub fn followers(&self) -> usize {
        self.watchers.borrow().values().sum()
    }

    pub fn has_call_running(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Starts nothing more, and waits a while for running calls unless `hurry` comes first.
    /// What is still running then is recorded as unknown.
    async fn stop(&self, hurry: impl Future<Output = ()>) {
        self.stopping.cancel();
        self.calls.close();
        tokio::select! {
            _ = tokio::time::timeout(CALL_GRACE, self.calls.wait()) => {}
            () = hurry => {}
        }
        if let Err(error) = self.writer.submit(Command::Restarted).await {
            tracing::error!("running calls will be marked unknown at the next start: {error}");
        }
        // If this fails, the next start does it.
        _ = self.close_from_files().await;
        self.writer.close().await;
        self.servers.shutdown().await;
    }

    /// Reads the journal off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Journal) -> journal::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let archive = self.archive.clone();
        let reading = move || read(&mut archive.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(tokio::task::spawn_blocking(reading).await.map_err(BackendError::unavailable)??)
    }

    /// An incident as it stands, in play or not.
    async fn incident(&self, id: IncidentId) -> Result<Incident, BackendError> {
        if let Some(incident) = self.writer.look(move |b| b.incidents.get(&id).cloned()).await? {
            return Ok(incident);
        }
        let records = self.read(move |journal| journal.records(id)).await?;
        Ok(Incident::replay(&records).ok_or_else(|| Refusal::no_incident(id))?)
    }

    /// Runs a task until the engine stops.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    async fn poll_alerts(self: Arc<Self>) {
        let (sender, mut listings) = mpsc::channel(4);
        self.spawn(self.config.pollers().run(self.health.clone(), sender));
        while let Some(alerts::FiringAlerts { source, firing, suppressed, restart }) =
            listings.recv().await
        {
            let listing = Command::Listing {
                source,
                firing,
                muted: suppressed.into_iter().collect(),
                restart,
            };
            // The next poll says the same again.
            if let Err(error) = self.writer.submit_in_bulk(listing).await {
                tracing::warn!("a list of alerts was not stored: {error}");
            }
        }
    }

    /// An incident made from files lasts as long as its screen.
    async fn close_from_files(&self) -> Result<(), BackendError> {
        let is_followed =
            |incident: &&Incident| incident.is_open() && incident.opening == Opening::Files;
        let open = self.writer.look(move |board| {
            board.incidents.values().filter(is_followed).map(|i| i.id).collect::<Vec<_>>()
        });
        for incident in open.await? {
            let intent = Intent::Resolve { incident };
            self.writer
                .submit(Command::Person { name: User::owner().name, intent, inspection: None })
                .await?;
        }
        Ok(())
    }

    async fn open_from_files(&self) -> Result<(), BackendError> {
        self.close_from_files().await?;
        self.writer
            .submit(Command::OpenFromFiles { subject: self.sources.subject() })
            .await
            .map(drop)
    }

    async fn in_play(&self) -> Result<Vec<IncidentId>, BackendError> {
        self.read(|journal| journal.in_play(Timestamp::now())).await
    }
}
