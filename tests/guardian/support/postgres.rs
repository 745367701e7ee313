//! A real PostgreSQL server with an empty database.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use tempfile::TempDir;

use super::daemon::{Daemon, free_ports, output_of};

pub struct Postgres {
    pub url: String,
    _server: Daemon,
    _folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        // PostgreSQL refuses to run as root.
        let owner = Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        let owner = owner.map(|user| (user.uid.as_raw(), user.gid.as_raw()));
        chown(&folder, owner.map(|ids| ids.0), owner.map(|ids| ids.1)).unwrap();
        let command = |line: &str| {
            let mut words = line.split(' ');
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(&folder);
            if let Some((user, group)) = owner {
                command.uid(user).gid(group);
            }
            command
        };
        output_of(&mut command("initdb -D db -A trust -U postgres -E UTF8 --no-locale --no-sync"));
        let [port] = free_ports();
        let mut server =
            command(&format!("postgres -D db -h 127.0.0.1 -p {port} -c unix_socket_directories="));
        let mut server = Daemon::start(&mut server, folder.path()).stop_with(Signal::SIGQUIT);
        let url = format!("postgresql://postgres@127.0.0.1:{port}/postgres");
        server.wait_until(|| psql(&url, "SELECT 1").is_ok());
        Self { url, _server: server, _folder: folder }
    }

    /// The rows as text, or the server's error.
    pub fn run(&self, sql: &str) -> Result<String, String> {
        psql(&self.url, sql)
    }
}

fn psql(url: &str, sql: &str) -> Result<String, String> {
    let output = Command::new("psql").args(["-XAtq", url, "-c", sql]).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
