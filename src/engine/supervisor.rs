//! Keeps an engine running for as long as this server may have one. Work derives from the journal,
//! so taking over from another server and taking up a new config are both an ordinary start.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Engine, Launch};
use crate::backend::BackendError;
use crate::config::Config;
use crate::journal::{Database, Epoch, JournalError, Lease, LeaseState};
use crate::text::SafeText;

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(250);

/// What this server can do for a request now.
#[derive(Clone)]
pub enum ServerRole {
    Active(Arc<Engine>),
    /// An engine is about to start, so a request may wait for it.
    Starting,
    /// The name of the server that is active.
    Standby(SafeText),
    /// The database is out of reach. Another server may be active, so this one must not answer.
    CutOff(SafeText),
}

/// How a running supervisor is steered.
#[derive(Clone, Default)]
pub struct SupervisorControl {
    /// A config to take up as soon as no call is running.
    pub reload: watch::Sender<Option<Config>>,
    pub stop: CancellationToken,
    /// Gives up waiting for running calls.
    pub hurry: CancellationToken,
}

pub struct Supervisor {
    launch: Launch,
    /// `None` for SQLite, which the data folder's lock guards.
    shared: Option<(Database, Lease)>,
    running: Option<(Arc<Engine>, Option<Epoch>)>,
    next_config: Option<Config>,
    role: watch::Sender<ServerRole>,
}

impl Supervisor {
    /// Starts an engine unless another server has the lease or the database is down.
    pub async fn start(launch: Launch, shared: Option<(Database, Lease)>) -> anyhow::Result<Self> {
        let role = watch::Sender::new(ServerRole::Starting);
        let mut supervisor = Self { launch, shared, running: None, next_config: None, role };
        supervisor.settle().await?;
        Ok(supervisor)
    }

    pub fn role(&self) -> watch::Receiver<ServerRole> {
        self.role.subscribe()
    }

    /// Ends when told to or when the engine fails, and then gives the lease up.
    pub async fn run(mut self, control: SupervisorControl) -> anyhow::Result<()> {
        let watched = self.watch(&control).await;
        if let Some((engine, _)) = self.running.take() {
            engine.stop(control.hurry.cancelled()).await;
        }
        tokio::task::spawn_blocking(move || drop(self)).await?;
        watched
    }

    async fn watch(&mut self, control: &SupervisorControl) -> anyhow::Result<()> {
        let mut reloads = control.reload.subscribe();
        reloads.mark_changed();
        let mut standing = self.shared.as_ref().map(|(_, lease)| lease.standing());
        loop {
            let is_settled = self.settle().await?;
            let engine = self.running.as_ref().map(|(engine, _)| engine);
            tokio::select! {
                biased;
                () = control.stop.cancelled() => return Ok(()),
                () = if_any(engine.map(|engine| engine.writer.closed())) => {
                    anyhow::bail!("the engine has failed");
                }
                Ok(()) = if_any(standing.as_mut().map(watch::Receiver::changed)) => {}
                Ok(()) = reloads.changed() => self.next_config.clone_from(&reloads.borrow_and_update()),
                () = tokio::time::sleep(TRY_AGAIN_AFTER), if !is_settled => {}
            }
        }
    }

    /// Brings the engine in line with the lease and the config, and says whether that is done.
    async fn settle(&mut self) -> anyhow::Result<bool> {
        let epoch = match self.shared.as_ref().map(|(_, lease)| lease.standing().borrow().clone()) {
            None => None,
            Some(LeaseState::Held(epoch)) => Some(epoch),
            // The engine stays, since it may hold the result of a call that is not yet stored.
            Some(LeaseState::Unknown(error)) => {
                self.cut_off(error.to_string().into());
                return Ok(true);
            }
            Some(LeaseState::Taken(active)) => {
                self.stand_by(active).await;
                return Ok(true);
            }
        };
        let is_outdated = |(engine, held): &mut (Arc<Engine>, _)| {
            *held != epoch || (self.next_config.is_some() && !engine.has_call_running())
        };
        if let Some((engine, held)) = self.running.take_if(is_outdated) {
            self.role.send_replace(ServerRole::Starting);
            // Without its epoch it could not store what it waited for.
            engine.stop(if_any((held != epoch).then(|| ready(())))).await;
        }
        let engine = match &self.running {
            Some((engine, _)) => engine.clone(),
            None => match self.start_engine(epoch).await {
                Ok(engine) => self.running.insert((engine, epoch)).0.clone(),
                Err(error) if epoch.is_some() && is_passing(&error) => {
                    self.cut_off(format!("{error:#}").into());
                    return Ok(false);
                }
                Err(error) => return Err(error),
            },
        };
        if !matches!(*self.role.borrow(), ServerRole::Active(_)) {
            self.shared.iter().for_each(|(database, _)| tracing::info!("active on {database}"));
            self.role.send_replace(ServerRole::Active(engine));
        }
        Ok(self.next_config.is_none())
    }

    async fn start_engine(&mut self, epoch: Option<Epoch>) -> anyhow::Result<Arc<Engine>> {
        if matches!(*self.role.borrow(), ServerRole::Standby(_)) {
            self.role.send_replace(ServerRole::Starting);
        }
        let shared = self.shared.as_ref().map(|(database, _)| database).zip(epoch);
        if let Some(config) = self.next_config.clone() {
            let launch = Launch { config, ..self.launch.clone() };
            match Engine::start(launch.clone(), shared).await {
                Ok(engine) => {
                    tracing::info!("the new config is in force");
                    (self.launch, self.next_config) = (launch, None);
                    return Ok(engine);
                }
                Err(error) if is_passing(&error) => return Err(error),
                Err(error) => tracing::error!("the old config stays: {error:#}"),
            }
            self.next_config = None;
        }
        Engine::start(self.launch.clone(), shared).await
    }

    async fn stand_by(&mut self, active: SafeText) {
        if !matches!(&*self.role.borrow(), ServerRole::Standby(known) if *known == active) {
            tracing::info!("standing by, since {active} is active");
            self.role.send_replace(ServerRole::Standby(active));
        }
        if let Some((engine, _)) = self.running.take() {
            engine.stop(ready(())).await;
        }
    }

    fn cut_off(&self, why: SafeText) {
        if !matches!(&*self.role.borrow(), ServerRole::CutOff(known) if *known == why) {
            tracing::error!("{why}; nothing is taken in or run until it is back");
            self.role.send_replace(ServerRole::CutOff(why));
        }
    }
}

/// Never completes without a future.
async fn if_any<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(JournalError::Unavailable(_)))
        || matches!(error.downcast_ref(), Some(BackendError::Unavailable(_)))
}
