//! Starts an engine in this process, with the HTTP routes through which other commands find it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::logging::{self, LogFormat};
use super::output::{self, UsageError};
use super::storage;
use crate::backend::Backend;
use crate::config::{Config, ListenerSettings};
use crate::engine::folder::{self, Contact, FolderLock};
use crate::engine::{Launch, ServerRole, Supervised, Supervisor, SupervisorControl};
use crate::health::{ComponentKind, ComponentState};
use crate::http::{self, Listeners, Tokens};
use crate::journal::{Database, Lease};
use crate::text::Period;

const INGEST_TOKEN_VARIABLE: &str = "GUARDIAN_INGEST_TOKEN";

#[derive(Clone, PartialEq)]
pub enum Purpose {
    /// No screen: the log goes to standard error, and the configured address is a must.
    Serve,
    /// Under a screen: the log goes to the data folder, and any port will do if that one is taken.
    Screen,
    /// Under a screen, on one incident made from these paths. It takes no configured port.
    Files(Vec<PathBuf>),
}

pub struct EngineHost {
    /// Such as `http://127.0.0.1:7337`.
    pub url: String,
    pub ingest_token: String,
    fixed: Fixed,
    listener_settings: watch::Sender<ListenerSettings>,
    role: watch::Receiver<ServerRole>,
    control: SupervisorControl,
    supervisor: JoinHandle<anyhow::Result<()>>,
    /// The screen's way to the engine.
    backend: Arc<dyn Backend>,
    _server: AbortOnDropHandle<()>,
    claim: FolderLock,
}

/// The settings that a reload cannot change.
#[derive(PartialEq)]
struct Fixed {
    listen: SocketAddr,
    has_tls: bool,
    database: Option<Database>,
    lease: Period,
}

/// The sole right to run an engine on a folder. `None` when another process has it.
pub fn try_claim(folder: &Path) -> anyhow::Result<Option<FolderLock>> {
    FolderLock::take(folder)
        .with_context(|| format!("cannot use the data folder {}", folder.display()))
}

pub fn claim(folder: &Path) -> anyhow::Result<FolderLock> {
    try_claim(folder)?.with_context(|| {
        format!(
            "an engine already runs on {}; `guardian tui` attaches to it, or give another --data-dir",
            folder.display()
        )
    })
}

impl EngineHost {
    pub async fn start(
        mut config: Config,
        claim: FolderLock,
        purpose: Purpose,
    ) -> anyhow::Result<Self> {
        let headless = purpose == Purpose::Serve;
        logging::redact_with(config.redactor());
        match headless {
            true => logging::start(std::io::stderr(), LogFormat::Text),
            false => logging::start(claim.log_file()?, LogFormat::Text),
        }
        let paths = if let Purpose::Files(paths) = purpose { paths } else { Vec::new() };
        if !paths.is_empty() {
            // What is made from files stays on this machine, away from the team's journal and chat.
            (config.server, config.journal, config.notify) = Default::default();
            config.server.listen.set_port(0);
        }
        let (fixed, listener_settings) = examine(&config)?;
        let (listeners, problem) = listen(&fixed, headless).await?;
        let address = listeners.public.local_addr()?;
        let url =
            format!("{}://{}", if fixed.has_tls { "https" } else { "http" }, reachable(address));
        let local_address = listeners.local.as_ref().unwrap_or(&listeners.public).local_addr()?;
        let contact = Contact {
            url: format!("http://{}", reachable(local_address)),
            token: folder::new_token()?,
        };
        let ingest_token = match ingest_token_from_environment() {
            Some(token) => token,
            None => claim.ingest_token().context("cannot keep the ingest token")?,
        };

        let share = |database| share(database, claim.path(), &url, fixed.lease, headless);
        let shared = fixed.database.clone().map(share).transpose()?;
        let address = paths.is_empty().then(|| format!("{url}/v1/alerts").into());
        let launch = Launch {
            config,
            folder: claim.path().into(),
            headless,
            paths,
            address,
            buffer: Arc::default(),
        };
        let supervisor = Supervisor::start(launch, shared).await?;
        let (role, control) = (supervisor.role(), SupervisorControl::default());
        let backend: Arc<dyn Backend> = match &fixed.database {
            None => Arc::new(Supervised::new(role.clone())),
            // Over HTTP, a screen says why an engine that has lost the lease is out of reach.
            Some(_) => Arc::new(http::Remote::local(contact.clone())?),
        };
        if let (ServerRole::Active(engine), Some(problem)) = (&*role.borrow(), problem) {
            engine.health.report(ComponentKind::Alerts, "webhook", ComponentState::Down, &problem);
        }

        let listener_settings = watch::Sender::new(listener_settings);
        let tokens = Tokens { ingest: ingest_token.clone(), owner: contact.token.clone() };
        let server = tokio::spawn(http::serve(
            listeners,
            role.clone(),
            listener_settings.subscribe(),
            tokens,
        ));
        claim.publish(&contact).context("cannot write to the data folder")?;
        let supervisor = tokio::spawn(supervisor.run(control.clone()));
        let _server = AbortOnDropHandle::new(server);
        Ok(Self {
            url,
            ingest_token,
            fixed,
            listener_settings,
            role,
            control,
            supervisor,
            backend,
            _server,
            claim,
        })
    }

    /// The engine as the person at this terminal.
    pub fn backend(&self) -> Arc<dyn Backend> {
        self.backend.clone()
    }

    /// Where a sender's token comes from, without the token.
    pub fn ingest_token_origin(&self) -> String {
        match ingest_token_from_environment() {
            Some(_) => INGEST_TOKEN_VARIABLE.into(),
            None => self.claim.ingest_token_file().display().to_string(),
        }
    }

    pub fn reload(&self, config: Config) -> Result<(), UsageError> {
        let (fixed, listener_settings) = examine(&config)?;
        if fixed != self.fixed {
            let which = "server.listen, journal.url, journal.lease and turning TLS on or off";
            return Err(UsageError(format!("{which} need a restart")));
        }
        tracing::info!(
            "read the config again; it takes effect once this server is active with no call running"
        );
        logging::redact_with(config.redactor());
        self.listener_settings.send_replace(listener_settings);
        self.control.reload.send_replace(Some(config));
        Ok(())
    }

    /// Completes if the engine ends unasked. `stop` then says why.
    pub async fn failed(&self) {
        _ = self.role.clone().wait_for(|_| false).await;
    }

    /// Lets a running call end first, unless the person insists.
    pub async fn stop(mut self) -> anyhow::Result<()> {
        if matches!(&*self.role.borrow(), ServerRole::Active(engine) if engine.has_call_running()) {
            output::note("waiting for a running call; Ctrl-C leaves its outcome unknown");
        }
        let insisted = told_to_stop()?;
        self.control.stop.cancel();
        tokio::select! {
            stopped = &mut self.supervisor => return stopped?,
            () = insisted => self.control.hurry.cancel(),
        }
        self.supervisor.await?
    }
}

/// Finds the mistakes that loading cannot, since they lie in other files or the environment.
fn examine(config: &Config) -> Result<(Fixed, ListenerSettings), UsageError> {
    let listener_settings =
        config.server.listener_settings(&config.folder).map_err(UsageError::of)?;
    config.chat().map_err(UsageError::of)?;
    let fixed = Fixed {
        listen: config.server.listen,
        has_tls: listener_settings.tls.is_some(),
        database: config.journal.database(&config.folder).map_err(UsageError)?,
        lease: config.journal.lease,
    };
    Ok((fixed, listener_settings))
}

/// Joins the servers of one database.
fn share(
    database: Database,
    folder: &Path,
    url: &str,
    lasts: Period,
    may_stand_by: bool,
) -> anyhow::Result<(Database, Lease)> {
    storage::require_moved(folder, &database)?;
    let lease = storage::seek_lease(&database, url, lasts)?;
    // A screen that stood by would take production onto a laptop unasked.
    if !may_stand_by {
        storage::require_held(&lease)?;
    }
    Ok((database, lease))
}

/// Completes on SIGINT or SIGTERM. From this call on, neither ends the process by itself.
pub fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

fn ingest_token_from_environment() -> Option<String> {
    let token = std::env::var(INGEST_TOKEN_VARIABLE).ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// The listeners, and why the public one is not on the configured address.
async fn listen(fixed: &Fixed, is_a_must: bool) -> anyhow::Result<(Listeners, Option<String>)> {
    let any_port = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let address = fixed.listen;
    let (public, problem) = match TcpListener::bind(address).await {
        Ok(listener) => (listener, None),
        Err(error) => {
            let problem = format!("cannot listen on {address}: {error}; set another server.listen");
            ensure!(!is_a_must, problem);
            (any_port().await?, Some(problem))
        }
    };
    let is_local = !fixed.has_tls && reachable(public.local_addr()?).ip().is_loopback();
    let local = if is_local { None } else { Some(any_port().await?) };
    Ok((Listeners { public, local }, problem))
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}
