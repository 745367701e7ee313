//! The screen's figures, taken from outside: a key goes into a pseudo-terminal, and the clock stops
//! when the answer has been read from it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process;
use crate::recording;
use crate::terminal::Terminal;

const LARGE: (u16, u16) = (200, 50);
const IDLE: Duration = Duration::from_secs(30);
const SETTINGS: &str = "[server]\nlisten = \"127.0.0.1:0\"\n[model]\nprovider = \"none\"\nbase_url = \"http://127.0.0.1:9\"\n";

#[derive(Args)]
pub struct Parts {
    /// Without any, all of them
    parts: Vec<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Demo,
    Idle,
    Frames,
    Storm,
    Past,
}

/// A scratch home with settings that reach nothing outside it.
pub struct Home<'a> {
    binary: &'a Path,
    folder: TempDir,
}

pub fn run(binary: &Path, Parts { parts }: Parts) -> Result<()> {
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        let home = Home::new(binary, "")?;
        match part {
            Part::Demo => demo(&home)?,
            Part::Idle => idle(&home)?,
            Part::Frames => frames(&home)?,
            Part::Storm => storm(&home)?,
            Part::Past => past(&home)?,
        }
    }
    Ok(())
}

impl<'a> Home<'a> {
    pub fn new(binary: &'a Path, settings: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("guardian.toml"), format!("{SETTINGS}{settings}"))?;
        Ok(Self { binary, folder })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let (mut command, home) = (Command::new(self.binary), self.folder.path());
        command.args(arguments).args(["--config", "guardian.toml", "--data-dir", "data"]);
        command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
        command.current_dir(home);
        command
    }

    pub fn open(&self, arguments: &[&str], first: &str) -> Result<(Terminal, Duration)> {
        let start = Instant::now();
        let terminal = Terminal::start(&self.command(arguments), LARGE)?;
        terminal.wait_for(first)?;
        Ok((terminal, start.elapsed()))
    }

    pub fn json_lines(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let output = self.command(arguments).arg("--json").output()?.stdout;
        Ok(serde_json::Deserializer::from_slice(&output).into_iter().collect::<Result<_, _>>()?)
    }

    /// The address of a route of the running engine, and its ingest token.
    pub fn ingest(&self, route: &str) -> Result<(String, String)> {
        let data = self.folder.path().join("data");
        let contact: Value = serde_json::from_slice(&fs::read(data.join("engine.json"))?)?;
        let url = format!("{}/v1/{route}", contact["url"].as_str().context("no address")?);
        Ok((url, fs::read_to_string(data.join("ingest-token"))?))
    }

    /// Posts these batches in Alertmanager's format, from so many senders at once.
    fn post(&self, batches: impl Iterator<Item = Vec<Value>>, senders: usize) -> Result<()> {
        use futures::{StreamExt, TryStreamExt};
        let (url, token) = self.ingest("alerts")?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let send = |alerts| {
            let body = json!({"version": "4", "status": "firing", "receiver": "guardian", "alerts": alerts});
            let request = client.post(&url).bearer_auth(token.trim()).json(&body);
            async { request.send().await?.error_for_status().map(drop) }
        };
        let sending = futures::stream::iter(batches).map(send).buffer_unordered(senders);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(sending.try_collect())?)
    }
}

fn alert(service: usize, number: usize, status: &str) -> Value {
    let labels = json!({"alertname": "Down", "service": format!("service-{service}"), "pod": number.to_string()});
    json!({"status": status, "labels": labels, "startsAt": "2026-01-01T00:00:00Z"})
}

pub fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
    println!("{name}: median {:.1?}, p99 {:.1?} ({} samples)", at(50), at(99), times.len());
}

fn demo(home: &Home) -> Result<()> {
    let (mut terminal, first_frame) = home.open(&["demo"], "guardian")?;
    let start = Instant::now() - first_frame;
    terminal.wait_until("evidence in every pane", |screen| {
        let text = screen.contents();
        ["ERR ", "error rate", "CAUSE", "NEW"].iter().all(|part| text.contains(part))
    })?;
    let shown_at = Timestamp::now();
    terminal.wait_for("needs a decision")?;
    let plan = start.elapsed();
    terminal.answer("a", "y approve and run")?;
    terminal.answer("y", "RECOVERED")?;
    let recovery = start.elapsed();
    let opened =
        home.json_lines(&["replay", "latest"])?.first().context("no incident")?["at"].clone();
    let evidence = shown_at.duration_since(serde_json::from_value(opened)?).unsigned_abs();
    println!("demo: first frame {first_frame:.0?}, alert to evidence {evidence:.0?}");
    println!("demo: start to first plan {plan:.1?}, to verified recovery {recovery:.1?}");
    Ok(())
}

fn first_frames(home: &Home, name: &str, listed: &str) -> Result<()> {
    let times = (0..20).map(|_| Ok(home.open(&["tui"], listed)?.1));
    times.collect::<Result<_>>().map(|times| report(name, times))
}

/// With an incident open, so that its evidence is fetched again and its age is redrawn.
fn idle(home: &Home) -> Result<()> {
    first_frames(home, "first frame", "All quiet")?;
    let (terminal, _) = home.open(&["tui"], "All quiet")?;
    home.post([vec![alert(1, 1, "firing")]].into_iter(), 1)?;
    terminal.wait_for("None is proposed")?;
    let before = process::cpu_seconds(terminal.pid)?;
    std::thread::sleep(IDLE);
    let share = 100.0 * (process::cpu_seconds(terminal.pid)? - before) / IDLE.as_secs_f64();
    println!("idle: {share:.2}% of a core, {} MB resident", process::resident_mb(terminal.pid)?);
    Ok(())
}

fn frames(home: &Home) -> Result<()> {
    fs::write(home.folder.path().join("large.jsonl"), recording::large())?;
    let (mut terminal, _) = home.open(&["replay", "large.jsonl"], "10000/10000")?;
    terminal.wait_for("10,000 patterns")?;
    let mut alternate = |first: &str, steps: [(&str, &str); 2]| -> Result<Vec<Duration>> {
        terminal.press(first)?;
        steps.iter().cycle().take(400).map(|(keys, text)| terminal.answer(keys, text)).collect()
    };
    let logs = alternate("2", [("G", "pattern 9999 "), ("g", "pattern 0 ")])?;
    report("key to frame, end to end of 10,000 patterns", logs);
    let spans = alternate("4", [("G", "call 9999 "), ("g", "call 0 ")])?;
    report("key to frame, end to end of 10,000 spans", spans);
    // A step back from the end folds every earlier event again, which is the slowest seek there is.
    report(
        "seek in 10,000 events",
        alternate("1", [("h", "9999/10000"), ("l", "10000/10000")])?
            .into_iter()
            .step_by(2)
            .collect(),
    );
    Ok(())
}

fn storm(home: &Home) -> Result<()> {
    let (mut terminal, _) = home.open(&["tui"], "All quiet")?;
    let batch = |batch: usize| {
        (batch * 100..(batch + 1) * 100).map(|n| alert(n % 50, n, "firing")).collect()
    };
    let (start, mut times) = (Instant::now(), Vec::new());
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| home.post((0..200).map(batch), 4));
        while !sender.is_finished() {
            times.push(terminal.answer("?", "Keys and commands")?);
            times.push(terminal.answer("q", "1 Incidents")?);
        }
        sender.join().ok().context("the sender crashed")?
    })?;
    println!(
        "storm: 20,000 alerts in {:.1?}, peak memory {} MB",
        start.elapsed(),
        process::peak_mb(terminal.pid)?
    );
    report("key to frame during the storm", times);
    Ok(())
}

/// An incident is past once the engine has no work left for it, so each hundred is waited for.
fn past(home: &Home) -> Result<()> {
    const IN_PLAY: &str =
        "SELECT count(*) FROM streams WHERE incident > 0 AND in_play_until >= unixepoch()";
    for batch in 0..100 {
        let _engine = home.open(&["tui"], "All quiet")?;
        let alerts =
            |status: &str| Vec::from_iter((0..100).map(|n| alert(batch * 100 + n, 0, status)));
        home.post([alerts("firing"), alerts("resolved")].into_iter(), 1)?;
        let journal = rusqlite::Connection::open(home.folder.path().join("data/journal.sqlite"))?;
        let start = Instant::now();
        while journal.query_row(IN_PLAY, [], |row| row.get::<_, i64>(0))? > 0 {
            anyhow::ensure!(start.elapsed() < IDLE * 4, "resolved incidents stay in play");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    let stored = home.json_lines(&["incidents"])?;
    let stored = stored.first().and_then(Value::as_array).context("no incidents")?.len();
    first_frames(home, &format!("first frame with {stored} past incidents"), "resolved")
}
