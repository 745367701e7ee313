//! `guardian auth`: stores, shows or removes the model's API key. The key is never printed.

use std::fs::{self, DirBuilder};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::terminal;
use secrecy::ExposeSecret;
use serde_json::json;

use super::Global;
use super::output::{self, UsageError};
use crate::io::key::{self, FoundKey, KeyLocations};

#[derive(Args)]
pub struct AuthArguments {
    /// Say where the key in use comes from
    #[arg(long, conflicts_with_all = ["remove", "file"])]
    status: bool,
    /// Remove the stored key from the keyring and the key file
    #[arg(long, conflicts_with = "file")]
    remove: bool,
    /// Store it in a private file, even where there is a keyring
    #[arg(long)]
    file: bool,
}

pub fn run(global: &Global, arguments: &AuthArguments) -> Result<()> {
    let config = global.config()?;
    let locations = config.model.key_locations(&config.folder);
    let (done, location) = if arguments.status {
        let found = locations.find().map_err(|problem| anyhow!(problem))?;
        ("found in", found.context("there is no key; store one with `guardian auth`")?.place)
    } else if arguments.remove {
        ("removed from", remove(&locations)?)
    } else {
        ("stored in", store(&locations, arguments.file)?)
    };
    if let Some(name) = locations.variable.as_ref().filter(|_| !arguments.status)
        && std::env::var(name).is_ok_and(|key| !key.trim().is_empty())
    {
        output::note(format_args!("{name} is set, and is used before any stored key"));
    }
    match global.json {
        true => output::print_json(&json!({ "account": locations.account, "place": location })),
        false => output::print(format_args!("Key for {} {done} {location}.\n", locations.account)),
    }
}

/// From a hidden prompt, or from a pipe.
pub fn read_secret(prompt: &str) -> Result<FoundKey> {
    let typed = match io::stdin().is_terminal() {
        true => ask(prompt)?,
        false => key::read(Path::new("-")).context("cannot read the key")?,
    };
    let found = key::found_in(&typed, "the input").map_err(UsageError)?;
    Ok(found.ok_or_else(|| UsageError("no key was given; type it or pipe it in".into()))?)
}

fn store(locations: &KeyLocations, wants_file: bool) -> Result<String> {
    let found = read_secret(&format!("API key for {}", locations.account))?;
    let secret = found.secret.expose_secret();
    let file = locations.file();
    // A key file is read before the keyring, so an older one would hide the new key.
    let must_be_file = locations.named_file.is_some() || file.as_deref().is_some_and(Path::exists);
    if !wants_file && !must_be_file {
        match locations.keyring().and_then(|entry| entry.set_password(secret)) {
            Ok(()) => return Ok("the keyring".into()),
            Err(_) => output::note("there is no usable keyring, so the key goes in a private file"),
        }
    }
    let file = file.context("there is no home folder; name a key_file under [model]")?;
    write_privately(&file, secret).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file.display().to_string())
}

fn write_privately(file: &Path, secret: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut private = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(private, "{secret}")?;
    private.persist(file).map(drop).map_err(|error| error.error)
}

/// A file that the config names is someone's own, so it is left alone.
fn remove(locations: &KeyLocations) -> Result<String> {
    if let Some(file) = &locations.named_file {
        bail!("the config names the key file {}; remove that setting or the file", file.display());
    }
    let mut removed = Vec::new();
    if let Some(file) = locations.file().filter(|file| file.exists()) {
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        removed.push(file.display().to_string());
    }
    if locations.keyring().and_then(|entry| entry.delete_credential()).is_ok() {
        removed.push("the keyring".into());
    }
    if removed.is_empty() {
        bail!("no key is stored for {}", locations.account);
    }
    Ok(removed.join(" and "))
}

/// Reads a line without showing it. Raw mode makes Ctrl-c a key, so the echo always comes back.
fn ask(prompt: &str) -> Result<String> {
    terminal::enable_raw_mode()?;
    _ = write!(io::stderr(), "{prompt} (not shown): ");
    let typed = read_hidden();
    terminal::disable_raw_mode()?;
    _ = writeln!(io::stderr());
    typed
}

fn read_hidden() -> Result<String> {
    let mut typed = String::new();
    loop {
        let Event::Key(key) = event::read()? else { continue };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('j' | 'd'), true) => return Ok(typed),
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => bail!("no key was stored"),
            (KeyCode::Char('u'), true) => typed.clear(),
            (KeyCode::Backspace, _) => _ = typed.pop(),
            (KeyCode::Char(character), false) => typed.push(character),
            _ => {}
        }
    }
}
