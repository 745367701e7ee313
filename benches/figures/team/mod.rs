//! A shared server on real PostgreSQL: how soon a standby takes over, and how soon an event reaches
//! every client.

pub mod fan_out;
pub mod takeover;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reqwest::Client;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::servers::daemon::{Daemon, free_ports, output_of};

struct Server {
    url: String,
    daemon: Daemon,
    binary: PathBuf,
    home: TempDir,
}

/// Blocking requests.
struct Web {
    runtime: Runtime,
    client: Client,
}

impl Server {
    /// With no database, it keeps its own SQLite journal.
    fn start(binary: &Path, database: Option<&str>, web: &Web) -> Self {
        let (home, [port]) = (TempDir::new().unwrap(), free_ports());
        let journal = database.map(|url| format!("journal.url = '{url}'")).unwrap_or_default();
        let config =
            format!("model.provider = 'none'\nserver.listen = '127.0.0.1:{port}'\n{journal}");
        std::fs::write(home.path().join("guardian.toml"), config).unwrap();
        let mut daemon = Daemon::start(command(binary, home.path()).arg("serve"), home.path());
        let url = format!("http://127.0.0.1:{port}");
        daemon.wait_until(|| web.succeeds(web.client.get(format!("{url}/health"))));
        Self { url, daemon, binary: binary.into(), home }
    }

    fn token(&self, name: &str, role: &str) -> String {
        let mut create = command(&self.binary, self.home.path());
        output_of(create.args(["token", "create", name, "--role", role])).trim().to_owned()
    }

    fn takes_an_alert(&self, token: &str, web: &Web) -> bool {
        let request = web.client.post(format!("{}/v1/alerts", self.url)).bearer_auth(token);
        web.succeeds(request.json(&json!({"service": "checkout", "name": "Errors are up"})))
    }
}

impl Web {
    fn new() -> Self {
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { runtime: Runtime::new().unwrap(), client }
    }

    fn succeeds(&self, request: reqwest::RequestBuilder) -> bool {
        let answer =
            self.runtime.block_on(async { request.timeout(Duration::from_secs(30)).send().await });
        answer.is_ok_and(|answer| answer.status().is_success())
    }
}

fn command(binary: &Path, home: &Path) -> Command {
    let mut command = Command::new(std::path::absolute(binary).unwrap());
    command.current_dir(home).env_clear().args(["--config", "guardian.toml", "--data-dir", "data"]);
    command
}
