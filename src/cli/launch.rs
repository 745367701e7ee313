//! Starts an engine in this process, with the HTTP routes through which other commands find it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use super::{logging, output};
use crate::backend::{Backend, PartKind, PartState};
use crate::config::Config;
use crate::engine::folder::{self, Claim, Contact};
use crate::engine::{Engine, Launch, Local, User};
use crate::http::{self, Tokens};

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

pub struct Host {
    pub engine: Arc<Engine>,
    /// Such as `http://127.0.0.1:7337`.
    pub url: String,
    pub ingest_token: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// The sole right to run an engine on a folder. Unset when another process has it.
pub fn try_claim(folder: &Path) -> anyhow::Result<Option<Claim>> {
    Claim::take(folder).with_context(|| format!("cannot use the data folder {}", folder.display()))
}

pub fn claim(folder: &Path) -> anyhow::Result<Claim> {
    try_claim(folder)?.with_context(|| {
        format!(
            "an engine already runs on {}; `guardian tui` attaches to it, or give another --data-dir",
            folder.display()
        )
    })
}

impl Host {
    pub async fn start(config: Config, claim: Claim, purpose: Purpose) -> anyhow::Result<Self> {
        let headless = purpose == Purpose::Serve;
        match headless {
            true => logging::start(std::io::stderr(), config.redactor()),
            false => logging::start(claim.log_file()?, config.redactor()),
        }
        let (listener, problem) = listen(&config, &purpose).await?;
        let url = format!("http://{}", reachable(listener.local_addr()?));
        let ingest_token = match ingest_token_from_environment() {
            Some(token) => token,
            None => claim.ingest_token().context("cannot keep the ingest token")?,
        };
        let paths = if let Purpose::Files(paths) = purpose { paths } else { Vec::new() };
        let address = paths.is_empty().then(|| format!("{url}/v1/alerts").into());
        let engine = Engine::start(Launch { config, headless, paths, address }, claim).await?;
        if let Some(problem) = problem {
            engine.health.report(PartKind::Alerts, "webhook", PartState::Down, &problem);
        }
        let owner = folder::new_token()?;
        let contact = Contact { url: url.clone(), token: owner.clone() };
        let tokens = Tokens { ingest: ingest_token.clone(), owner };
        let server = tokio::spawn(http::serve(listener, engine.clone(), tokens));
        engine.claim().publish(&contact).context("cannot write to the data folder")?;
        Ok(Self { engine, url, ingest_token, _server: AbortOnDropHandle::new(server) })
    }

    /// The engine as the person at this terminal.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(Local { engine: self.engine.clone(), user: User::owner() })
    }

    /// Where a sender's token comes from, without the token.
    pub fn ingest_token_origin(&self) -> String {
        match ingest_token_from_environment() {
            Some(_) => INGEST_TOKEN_VARIABLE.into(),
            None => self.engine.claim().ingest_token_file().display().to_string(),
        }
    }

    /// Lets a running call end first, unless the person insists.
    pub async fn stop(self) -> anyhow::Result<()> {
        if self.engine.has_call_running() {
            output::note("waiting for a running call; Ctrl-C leaves its outcome unknown");
        }
        self.engine.stop(told_to_stop()?).await;
        Ok(())
    }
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

/// The listener, and why it is not on the configured address.
async fn listen(
    config: &Config,
    purpose: &Purpose,
) -> anyhow::Result<(TcpListener, Option<String>)> {
    let any_port = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    if matches!(purpose, Purpose::Files(_)) {
        return Ok((any_port().await?, None));
    }
    config.server.validate().map_err(output::UsageError)?;
    let address = config.server.listen;
    match TcpListener::bind(address).await {
        Ok(listener) => Ok((listener, None)),
        Err(error) => {
            let problem = format!("cannot listen on {address}: {error}; set another server.listen");
            anyhow::ensure!(*purpose == Purpose::Screen, problem);
            Ok((any_port().await?, Some(problem)))
        }
    }
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}
