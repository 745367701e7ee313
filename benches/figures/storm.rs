//! Intake in a storm: guardian storing alerts durably, beside Alertmanager taking them into memory.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::Args;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use crate::process;

const BATCH: usize = 100;
const SENDERS: usize = 4;
const TOKEN: &str = "benchmark";
const ALERTMANAGER_CONFIG: &str =
    "route: {receiver: none, group_by: [service]}\nreceivers: [{name: none}]";

#[derive(Args)]
pub struct Storm {
    #[arg(long, default_value_t = 20_000)]
    alerts: usize,
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// The Alertmanager to compare with
    #[arg(long, default_value = "prometheus-alertmanager")]
    alertmanager: String,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Run {
    a_second: f64,
    peak_mb: u64,
}

pub fn intake(binary: &Path, storm: &Storm) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    println!(
        "| services | guardian, alerts/s | Alertmanager, alerts/s | guardian, peak MB | Alertmanager, peak MB |"
    );
    println!("|--:|--:|--:|--:|--:|");
    for services in [1, 50, 1000] {
        let batches = batches(storm.alerts, services);
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..storm.runs {
            ours.push(runtime.block_on(guardian(binary, &batches, storm.alerts))?);
            theirs.push(runtime.block_on(alertmanager(&storm.alertmanager, &batches))?);
        }
        let [(ours, our_peak), (theirs, their_peak)] = [ours, theirs].map(|mut runs| {
            runs.sort_by(|a, b| a.a_second.total_cmp(&b.a_second));
            (runs[runs.len() / 2].a_second, runs.iter().map(|run| run.peak_mb).max().unwrap_or(0))
        });
        println!("| {services} | {ours:.0} | {theirs:.0} | {our_peak} | {their_peak} |");
    }
    println!(
        "Medians of {} runs. After each kill -9, all {} alerts were in the journal.",
        storm.runs, storm.alerts
    );
    Ok(())
}

fn batches(alerts: usize, services: usize) -> Vec<Vec<Value>> {
    let started = jiff::Timestamp::now().to_string();
    let alert = |number: usize| {
        let service = format!("service-{}", number % services);
        json!({
            "labels": {"alertname": "HighErrorRate", "service": service, "pod": format!("pod-{number}"), "severity": "critical"},
            "annotations": {"summary": format!("{service} fails {}% of its requests", number % 90 + 5)},
            "startsAt": started,
        })
    };
    (0..alerts).map(alert).collect::<Vec<_>>().chunks(BATCH).map(<[_]>::to_vec).collect()
}

async fn guardian(binary: &Path, batches: &[Vec<Value>], alerts: usize) -> anyhow::Result<Run> {
    let (folder, address) = (tempfile::tempdir()?, free_address()?);
    let config = folder.path().join("guardian.toml");
    fs::write(&config, format!("[server]\nlisten = '{address}'\n[model]\nprovider = 'none'"))?;
    let command = |arguments: &[&str]| {
        let mut command = Command::new(binary);
        command.args(arguments).env_clear().env("GUARDIAN_INGEST_TOKEN", TOKEN);
        command.env("GUARDIAN_CONFIG", &config).env("GUARDIAN_DATA_DIR", folder.path());
        command
    };
    let bodies =
        batches.iter().map(|alerts| json!({"version": "4", "status": "firing", "alerts": alerts}));
    let routes = ["health", "v1/alerts"].map(|route| format!("http://{address}/{route}"));
    let run = storm(command(&["serve"]), routes, bodies).await?;
    let incidents: Vec<Value> =
        serde_json::from_slice(&command(&["incidents", "--json"]).output()?.stdout)?;
    let stored: u64 = incidents.iter().filter_map(|incident| incident["alerts"].as_u64()).sum();
    ensure!(stored == alerts as u64, "only {stored} of {alerts} alerts outlived kill -9");
    Ok(run)
}

async fn alertmanager(program: &str, batches: &[Vec<Value>]) -> anyhow::Result<Run> {
    let (folder, address) = (tempfile::tempdir()?, free_address()?);
    fs::write(folder.path().join("alertmanager.yml"), ALERTMANAGER_CONFIG)?;
    let mut command = Command::new(program);
    command.current_dir(folder.path()).arg(format!("--web.listen-address={address}"));
    command.args([
        "--config.file=alertmanager.yml",
        "--storage.path=.",
        "--cluster.listen-address=",
    ]);
    let routes = ["-/ready", "api/v2/alerts"].map(|route| format!("http://{address}/{route}"));
    storm(command, routes, batches.iter().map(|alerts| json!(alerts))).await
}

/// Starts a server, posts every body to it, and kills it.
async fn storm(
    mut command: Command,
    [ready, intake]: [String; 2],
    bodies: impl Iterator<Item = Value>,
) -> anyhow::Result<Run> {
    let bodies: Vec<_> = bodies.map(|body| body.to_string()).collect();
    let alerts = bodies.len() * BATCH;
    let mut server =
        Server(command.stderr(Stdio::null()).spawn().with_context(|| format!("{command:?}"))?);
    let client = reqwest::Client::builder().no_proxy().build()?;
    while !client.get(&ready).send().await.is_ok_and(|answer| answer.status().is_success()) {
        ensure!(server.0.try_wait()?.is_none(), "{command:?} did not start");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let post = async |body: String| {
        let request =
            client.post(&intake).bearer_auth(TOKEN).header("content-type", "application/json");
        request.body(body).send().await?.error_for_status()?.bytes().await.map(drop)
    };
    let began = Instant::now();
    futures::stream::iter(bodies).map(post).buffer_unordered(SENDERS).try_collect::<()>().await?;
    let a_second = alerts as f64 / began.elapsed().as_secs_f64();
    Ok(Run { a_second, peak_mb: process::peak_mb(server.0.id())? })
}

fn free_address() -> std::io::Result<std::net::SocketAddr> {
    TcpListener::bind("127.0.0.1:0")?.local_addr()
}
