//! A `guardian serve` in a folder of its own, and what the system says that it uses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const TOKEN: &str = "benchmark";

pub struct Engine {
    pub child: Child,
    folder: PathBuf,
    client: reqwest::Client,
    contact: Value,
}

impl Engine {
    pub async fn start(
        binary: &Path,
        folder: &Path,
        settings: &str,
        variables: &[(&str, PathBuf)],
    ) -> Result<Self> {
        let config = format!("server.listen = '127.0.0.1:0'\nmodel.provider = 'none'\n{settings}");
        fs::write(folder.join("guardian.toml"), config)?;
        let mut command = Command::new(binary);
        command
            .args(["serve", "--config", "guardian.toml", "--data-dir", "data"])
            .current_dir(folder);
        command.env_clear().env("GUARDIAN_INGEST_TOKEN", TOKEN).envs(variables.iter().cloned());
        // A connection that is kept would be closed by a step of the engine's clock.
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build()?;
        let child = command.stderr(Stdio::null()).spawn()?;
        let mut engine = Self { child, folder: folder.into(), client, contact: Value::Null };
        let (contact, began) = (folder.join("data/engine.json"), Instant::now());
        while !contact.exists() {
            ensure!(began.elapsed().as_secs() < 60, "the engine did not start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        engine.contact = serde_json::from_slice(&fs::read(contact)?)?;
        Ok(engine)
    }

    /// Sends again after a refusal, as Alertmanager does during a reload.
    pub async fn alert(&self, body: &Value) -> Result<()> {
        let began = Instant::now();
        loop {
            let request = self.client.post(self.url("alerts")?).bearer_auth(TOKEN).json(body);
            match request.send().await.and_then(reqwest::Response::error_for_status) {
                Err(_) if began.elapsed().as_secs() < 30 => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                sent => return Ok(sent.map(drop)?),
            }
        }
    }

    pub async fn list(&self, route: &str) -> Result<Vec<Value>> {
        let token = self.contact["token"].as_str().context("no token")?;
        Ok(self.client.get(self.url(route)?).bearer_auth(token).send().await?.json().await?)
    }

    fn url(&self, route: &str) -> Result<String> {
        Ok(format!("{}/v1/{route}", self.contact["url"].as_str().context("no address")?))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// With what is still in the write-ahead log.
    pub fn journal_bytes(&self) -> Result<u64> {
        let journal = rusqlite::Connection::open(self.folder.join("data/journal.sqlite"))?;
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(journal.query_row(sql, [], |row| row.get(0))?)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
