//! `guardian tui`: the screen, on an engine of its own or on one that already runs.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;

use super::Global;
use super::launch::{self, Host, Purpose};
use super::output::UsageError;
use crate::config::Config;
use crate::engine::folder::{self, Claim};
use crate::http::Remote;
use crate::tui;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders or `-` to make an incident from. What is appended to them is followed
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub async fn run(global: &Global, Arguments { paths }: Arguments) -> anyhow::Result<()> {
    let config = global.config()?;
    tui::require_terminal()?;
    if let Some(server) = global.connection.remote()? {
        ensure!(
            paths.is_empty(),
            UsageError(
                "files are opened on this machine; leave out --connect and GUARDIAN_CONNECT".into()
            )
        );
        // A wrong address or token is better said here than as a link that stays stale.
        server.status().await?;
        return tui::live(Arc::new(server), &config.tui, &config.folder).await;
    }
    let folder = global.data_folder()?;
    if !paths.is_empty() {
        paths.iter().try_for_each(|path| require_readable(path))?;
        let claim = Claim::take_for_files(&folder)
            .with_context(|| format!("cannot use the data folder {}", folder.display()))?;
        return host(config, claim, Purpose::Files(paths)).await;
    }
    if let Some(claim) = launch::try_claim(&folder)? {
        return host(config, claim, Purpose::Screen).await;
    }
    let contact = folder::running_engine(&folder).with_context(|| {
        format!("the engine on {} does not answer; try again", folder.display())
    })?;
    tui::live(Arc::new(Remote::local(contact)?), &config.tui, &config.folder).await
}

async fn host(config: Config, claim: Claim, purpose: Purpose) -> anyhow::Result<()> {
    let host = Host::start(config.clone(), claim, purpose).await?;
    let shown = tui::live(host.backend(), &config.tui, &config.folder).await;
    shown.and(host.stop().await)
}

/// A mistyped path is better said here than in a pane.
fn require_readable(path: &Path) -> anyhow::Result<()> {
    if path == Path::new("-") {
        let advice = "`-` reads a pipe, as in `kubectl logs -f POD | guardian tui -`";
        ensure!(!std::io::stdin().is_terminal(), UsageError(advice.into()));
        return Ok(());
    }
    path.metadata().map(drop).with_context(|| format!("cannot read {}", path.display()))
}
