//! The data folder: who runs an engine on it, and how commands find that engine.

pub use crate::io::Contact;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const LOCK: &str = "engine.lock";
const ADDRESS: &str = "engine.json";
const INGEST_TOKEN: &str = "ingest-token";
const DEMO: &str = "demo";
const FILES: &str = "files";

/// The sole right to write a folder's journal. The system takes it back when the process dies.
pub struct FolderLock {
    path: PathBuf,
    _lock: File,
}

impl FolderLock {
    /// `None` when another process holds the folder.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let lock = private().append(true).open(path.join(LOCK))?;
        // A command that only looks for an engine holds the lock for an instant.
        for _ in 0..3 {
            match lock.try_lock() {
                Ok(()) => {
                    _ = fs::remove_file(path.join(ADDRESS));
                    return Ok(Some(Self { path: path.to_owned(), _lock: lock }));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// A folder for an incident made from files, which never mixes with those from alerts.
    pub fn take_for_files(data_folder: &Path) -> io::Result<Self> {
        let mut free = (1..)
            .filter_map(|n| Self::take(&data_folder.join(FILES).join(n.to_string())).transpose());
        free.next().unwrap_or_else(|| Err(io::ErrorKind::ResourceBusy.into()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn publish(&self, contact: &Contact) -> io::Result<()> {
        write_whole(&self.path.join(ADDRESS), &serde_json::to_string(contact)?)
    }

    pub fn ingest_token_file(&self) -> PathBuf {
        self.path.join(INGEST_TOKEN)
    }

    /// The folder's token for senders of alerts, made on first use.
    pub fn ingest_token(&self) -> io::Result<String> {
        let path = self.ingest_token_file();
        if fs::metadata(&path).is_ok_and(|file| file.len() > 0) {
            return Ok(fs::read_to_string(&path)?.trim().to_owned());
        }
        let token = new_token()?;
        write_whole(&path, &token).map(|()| token)
    }

    pub fn log_file(&self) -> io::Result<File> {
        const MAX_BYTES: u64 = 8 << 20;
        let path = self.path.join("guardian.log");
        if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_BYTES) {
            fs::rename(&path, path.with_extension("log.1"))?;
        }
        private().append(true).open(path)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        _ = fs::remove_file(self.path.join(ADDRESS));
    }
}

/// The engine that runs on a folder. An address left by a dead one is never trusted with the token.
pub fn running_engine(path: &Path) -> Option<Contact> {
    for _ in 0..100 {
        if File::open(path.join(LOCK)).ok()?.try_lock_shared().is_ok() {
            return None;
        }
        match fs::read(path.join(ADDRESS)) {
            Ok(contact) => return serde_json::from_slice(&contact).ok(),
            // It is still starting.
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    None
}

/// The file in which a running engine publishes its `Contact`.
pub fn contact_file(path: &Path) -> PathBuf {
    path.join(ADDRESS)
}

pub fn demo(data_folder: &Path) -> PathBuf {
    data_folder.join(DEMO)
}

/// Every folder that may hold a journal: production's, the demo's, and those for files.
pub fn all(data_folder: &Path) -> Vec<PathBuf> {
    let for_files = (1..).map(|n| data_folder.join(FILES).join(n.to_string()));
    let own = [data_folder.to_owned(), demo(data_folder)];
    own.into_iter().chain(for_files.take_while(|folder| folder.exists())).collect()
}

pub fn advice(path: &Path) -> String {
    format!(
        "{} was left as it is; if its journal is damaged, restore it or move it aside to start afresh",
        path.display()
    )
}

pub fn new_token() -> io::Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    Ok(hex::encode(secret))
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    private().write(true).truncate(true).open(path)?.write_all(bytes)
}

/// A reader sees all of the text or no file.
fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
