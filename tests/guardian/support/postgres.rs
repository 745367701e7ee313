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
    port: u16,
    server: Option<Daemon>,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        chown(&folder, owner().map(|ids| ids.0), owner().map(|ids| ids.1)).unwrap();
        let [port] = free_ports();
        let url = format!("postgresql://postgres@127.0.0.1:{port}/postgres");
        let mut postgres = Self { url, port, server: None, folder };
        let create = "initdb -D db -A trust -U postgres -E UTF8 --no-locale --no-sync";
        output_of(&mut postgres.command(create));
        postgres.serve();
        postgres
    }

    /// Stops it with no checkpoint, and then starts it again.
    pub fn crash(&mut self, meanwhile: impl FnOnce()) {
        self.server = None;
        meanwhile();
        self.serve();
    }

    /// The rows as text, or the server's error.
    pub fn run(&self, sql: &str) -> Result<String, String> {
        let output = Command::new("psql").args(["-XAtq", &self.url, "-c", sql]).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn serve(&mut self) {
        let line =
            format!("postgres -D db -h 127.0.0.1 -p {} -c unix_socket_directories=", self.port);
        let server = Daemon::start(&mut self.command(&line), self.folder.path());
        let mut server = server.stop_with(Signal::SIGQUIT);
        server.wait_until(|| self.run("SELECT 1").is_ok());
        self.server = Some(server);
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder);
        if let Some((user, group)) = owner() {
            command.uid(user).gid(group);
        }
        command
    }
}

/// PostgreSQL refuses to run as root.
fn owner() -> Option<(u32, u32)> {
    let owner = Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
    owner.map(|user| (user.uid.as_raw(), user.gid.as_raw()))
}
