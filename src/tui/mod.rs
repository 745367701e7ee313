//! The terminal interface. It reaches an engine only through `Backend`, and a replay has none.
//!
//! A key becomes a `command`, `update` changes the `model` and asks for effects, `content` and
//! `dialog` say what there is to show, `frame` fits that to the screen, and `view` paints it. Only
//! `driver`, `terminal` and `export` touch the world, so the rest is tested without a terminal.

mod command;
mod content;
mod dialog;
mod drafts;
mod driver;
mod evidence_cache;
mod export;
mod frame;
mod keymap;
mod layout;
mod line;
mod message;
mod model;
mod moment;
mod page;
mod pane_content;
mod player;
mod settings;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod viewport;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use self::drafts::Drafts;
use self::driver::DataSource;
use self::model::App;
use self::player::ChainBadge;
use self::settings::Appearance;
pub use self::settings::ScreenSettings;
pub use self::terminal::require_terminal;
use crate::backend::{Backend, BackendFuture};
use crate::incident::{Attachment, Record, Summary};

/// Loads the attachment of an event. It is `None` when it was erased.
pub type Loader = Arc<dyn Fn(u64) -> BackendFuture<Option<Attachment>> + Send + Sync>;

/// Gives the engine the config as it is now, and returns the screen's part of it.
pub type Reload<'a> = &'a dyn Fn() -> anyhow::Result<ScreenSettings>;

/// All that a replay is handed.
pub struct Recording {
    pub records: Vec<Record>,
    /// Such as `chain ok (head 5be1c0d2)`.
    pub chain: String,
    pub chain_is_sound: bool,
    pub load: Loader,
}

/// Follows an engine until the person quits or a signal ends the program. Says whether an incident
/// was on the screen then.
pub async fn live(
    backend: Arc<dyn Backend>,
    settings: &ScreenSettings,
    config_folder: &Path,
    drafts_file: &Path,
    reload: Reload<'_>,
) -> anyhow::Result<bool> {
    require_terminal()?;
    let mut app = App::live(Appearance::new(settings, config_folder)?);
    let loaded = Drafts::load(drafts_file, app.now.wall);
    app.drafts = loaded.clone();
    let mut app =
        driver::run(app, DataSource::Engine(backend, reload), config_folder.to_owned()).await?;
    app.close_dialog();
    let saved = app.drafts.save(&loaded, drafts_file, app.now.wall);
    saved.with_context(|| format!("cannot keep the drafts in {}", drafts_file.display()))?;
    Ok(app.current.is_some())
}

pub async fn replay(
    Recording { records, chain, chain_is_sound, load }: Recording,
    settings: &ScreenSettings,
    config_folder: &Path,
) -> anyhow::Result<()> {
    require_terminal()?;
    let chain = ChainBadge { text: chain, is_sound: chain_is_sound };
    let app = App::replay(Appearance::new(settings, config_folder)?, records, Some(chain))
        .context("the recording does not begin with the opening of an incident")?;
    driver::run(app, DataSource::Recording(load), config_folder.to_owned()).await.map(drop)
}

/// Lets the person search these incidents, and gives the position of the one chosen.
pub async fn pick(
    incidents: Vec<Summary>,
    settings: &ScreenSettings,
    config_folder: &Path,
) -> anyhow::Result<Option<usize>> {
    require_terminal()?;
    let app = App::picker(Appearance::new(settings, config_folder)?, incidents);
    Ok(driver::run(app, DataSource::Nothing, config_folder.to_owned()).await?.picked())
}
