//! Finds a model's API key: in the environment, else in a key file, else in the keyring.

use std::io;
use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::paths;
use crate::io::input;

const KEYRING_SERVICE: &str = "guardian";
const MAX_KEY_BYTES: u64 = 16 * 1024;

/// Everywhere that one key may be.
#[derive(Clone, Debug)]
pub struct KeyLocations {
    pub variable: Option<String>,
    /// A file that the config names, and that must therefore exist.
    pub named_file: Option<PathBuf>,
    /// The name under which `guardian auth` stores it.
    pub account: String,
}

#[derive(Clone)]
pub struct FoundKey {
    pub secret: SecretString,
    /// Where it was, for people.
    pub place: String,
    /// The Google project that a person's own login is billed to.
    pub quota_project: Option<String>,
}

impl KeyLocations {
    pub fn file(&self) -> Option<PathBuf> {
        let name = format!("{}.key", self.account.replace(':', "-"));
        self.named_file.clone().or_else(|| Some(paths::config_file()?.with_file_name(name)))
    }

    pub fn keyring(&self) -> keyring::Result<keyring::Entry> {
        keyring_entry(&self.account)
    }

    /// Blocks for as long as the keyring takes. A host without one simply has no key there.
    pub fn find(&self) -> Result<Option<FoundKey>, String> {
        if let Some(found) = self.find_without_keyring()? {
            return Ok(Some(found));
        }
        self.find_in_keyring().unwrap_or(Ok(None))
    }

    /// Blocks. `None` when no keyring answers.
    pub fn find_in_keyring(&self) -> Option<Result<Option<FoundKey>, String>> {
        match self.keyring().and_then(|entry| entry.get_password()) {
            Ok(stored) => Some(found_in(&stored, "the keyring")),
            Err(keyring::Error::NoEntry) => Some(Ok(None)),
            Err(_) => None,
        }
    }

    pub fn find_without_keyring(&self) -> Result<Option<FoundKey>, String> {
        if let Some(name) = &self.variable
            && let Some(found) = found_in(&std::env::var(name).unwrap_or_default(), name)?
        {
            return Ok(Some(found));
        }
        let Some(file) = self.file() else { return Ok(None) };
        match read(&file) {
            Ok(text) => found_in(&text, &file.display().to_string()),
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.named_file.is_none() => {
                Ok(None)
            }
            Err(error) => Err(format!("cannot read the key file {}: {error}", file.display())),
        }
    }
}

pub fn keyring_entry(account: &str) -> keyring::Result<keyring::Entry> {
    keyring::Entry::new(KEYRING_SERVICE, account)
}

/// The text of a key file, or of `-` for standard input.
pub fn read(file: &Path) -> io::Result<String> {
    io::read_to_string(io::Read::take(input::open(file)?, MAX_KEY_BYTES))
}

/// Keys have no fixed prefix, so only what cannot go in a header is refused.
pub fn found_in(text: &str, place: &str) -> Result<Option<FoundKey>, String> {
    let key = text.trim().trim_matches(['"', '\'']);
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "the key in {place} has a space, a second line or a character that no key has; put only the key there"
        ));
    }
    Ok((!key.is_empty()).then(|| FoundKey {
        secret: key.into(),
        place: place.to_owned(),
        quota_project: None,
    }))
}
