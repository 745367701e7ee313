//! The engine under what is slow, long or repeated. Stores that hang or flood are stand-ins on loopback.

mod engine;
mod files;
mod soak;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::{Body, Bytes};
use clap::Subcommand;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::sleep;

use self::engine::Engine;

use crate::process;

const INCIDENTS: usize = 200;
const CYCLES: usize = 1000;
const REFRESHES: usize = 120;

#[derive(Subcommand)]
pub enum Load {
    /// Time to each incident's files and plan, with 200 incidents and a Prometheus that hangs
    Hung,
    /// Peak memory while three stores send replies without end, for 20 incidents
    Oversized,
    /// Memory before and after an alert fires and resolves a thousand times
    Flapping,
    /// What a refresh adds to the journal, for one new line, trace and sample
    Refresh,
    /// Memory, open files, CPU and the journal over a week on a fast clock; needs libfaketime
    Soak,
}

pub fn run(binary: &Path, load: &Load) -> Result<()> {
    let (runtime, folder) = (tokio::runtime::Runtime::new()?, tempfile::tempdir()?);
    let folder = folder.path();
    runtime.block_on(async {
        match load {
            Load::Hung => hung(binary, folder).await,
            Load::Oversized => oversized(binary, folder).await,
            Load::Flapping => flapping(binary, folder).await,
            Load::Refresh => refresh(binary, folder).await,
            Load::Soak => soak::week(binary, folder).await,
        }
    })
}

fn alert(service: &str, is_firing: bool) -> Value {
    json!({"service": service, "name": "Errors", "status": if is_firing { "firing" } else { "resolved" }})
}

fn store(section: &str, kind: &str, listener: &TcpListener) -> Result<String> {
    Ok(format!("[[{section}]]\nkind = '{kind}'\nurl = 'http://{}'\n", listener.local_addr()?))
}

async fn hung(binary: &Path, folder: &Path) -> Result<()> {
    let prometheus = TcpListener::bind("127.0.0.1:0").await?;
    let settings = "[[logs]]\nkind = 'file'\npath = 'logs/{service}.log'\n".to_owned();
    let settings = settings + &store("metrics", "prometheus", &prometheus)?;
    fs::create_dir(folder.join("logs"))?;
    for number in 0..INCIDENTS {
        let line = |line| format!("{:.3} ERROR cannot store order {line}\n", Timestamp::now());
        fs::write(
            folder.join(format!("logs/service-{number}.log")),
            (0..100).map(line).collect::<String>(),
        )?;
    }
    let engine = Engine::start(binary, folder, &settings, &[]).await?;
    for number in 0..INCIDENTS {
        engine.alert(&alert(&format!("service-{number}"), true)).await?;
    }
    sleep(Duration::from_secs(25)).await;
    let (mut files, mut plans) = (Vec::new(), Vec::new());
    for number in 1..=INCIDENTS {
        let events = engine.list(&format!("incidents/{number}/events")).await?;
        let time = |event: &Value| event["at"].as_str()?.parse::<Timestamp>().ok();
        let after = |event: Option<&Value>| {
            Some(time(event?)?.duration_since(time(&events[0])?).as_secs_f64())
        };
        files.extend(after(events.iter().find(|event| event["slot"]["source"] == "log files")));
        plans.extend(after(events.iter().find(|event| event["kind"] == "plan_proposed")));
    }
    for (what, times) in [("their files", files), ("a plan", plans)] {
        let last = times.iter().copied().fold(0.0, f64::max);
        println!(
            "{} of {INCIDENTS} had {what} within 25 s, the last after {last:.1} s",
            times.len()
        );
    }
    println!("peak memory {} MB", process::peak_mb(engine.pid())?);
    Ok(())
}

async fn oversized(binary: &Path, folder: &Path) -> Result<()> {
    let mut settings = String::new();
    for (section, kind) in [("metrics", "prometheus"), ("logs", "loki"), ("traces", "jaeger")] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        settings += &store(section, kind, &listener)?;
        let chunks = || {
            futures::stream::repeat(Ok::<_, std::convert::Infallible>(Bytes::from_static(
                &[b' '; 1 << 16],
            )))
        };
        let flood = axum::Router::new().fallback(async move || Body::from_stream(chunks()));
        tokio::spawn(axum::serve(listener, flood).into_future());
    }
    let engine = Engine::start(binary, folder, &settings, &[]).await?;
    for number in 0..20 {
        engine.alert(&alert(&format!("service-{number}"), true)).await?;
    }
    sleep(Duration::from_secs(25)).await;
    println!("peak memory {} MB", process::peak_mb(engine.pid())?);
    Ok(())
}

async fn flapping(binary: &Path, folder: &Path) -> Result<()> {
    files::write(folder, Timestamp::now(), 240)?;
    let engine = Engine::start(binary, folder, files::SOURCES, &[]).await?;
    for cycle in 1..=CYCLES + 10 {
        for is_firing in [true, false] {
            engine.alert(&alert("web", is_firing)).await?;
            sleep(Duration::from_millis(if cycle <= 10 { 500 } else { 15 })).await;
        }
        if [10, CYCLES + 10].contains(&cycle) {
            let (memory, incidents) =
                (process::resident_mb(engine.pid())?, engine.list("incidents").await?.len());
            println!("after {cycle} cycles: {memory} MB, {incidents} incidents");
        }
    }
    Ok(())
}

async fn refresh(binary: &Path, folder: &Path) -> Result<()> {
    files::write(folder, Timestamp::now(), 240)?;
    let settings = format!("incidents.refresh_every = '1s'\n{}", files::SOURCES);
    let engine = Engine::start(binary, folder, &settings, &[]).await?;
    engine.alert(&alert("web", true)).await?;
    sleep(Duration::from_secs(5)).await;
    let rounds = async || {
        let events = engine.list("incidents/1/events").await?;
        let is_own_log = |slot: &Value| slot["source"] == "log files" && slot["subject"] == "web";
        anyhow::Ok(events.iter().filter(|event| is_own_log(&event["slot"])).count())
    };
    let (bytes, first) = (engine.journal_bytes()?, rounds().await?);
    for round in 1..=REFRESHES {
        files::append(folder, Timestamp::now(), true, [1, 0, 0, 0, 0])?;
        // A new alert keeps the refreshes from slowing down.
        if round % 15 == 0 {
            engine.alert(&json!({"service": "web", "name": format!("Alert{round}")})).await?;
        }
        while rounds().await? < first + round {
            sleep(Duration::from_millis(200)).await;
        }
    }
    let each =
        (engine.journal_bytes()? - bytes).checked_div(REFRESHES as u64).context("no refresh")?;
    println!("{each} bytes a refresh, over {REFRESHES} refreshes");
    Ok(())
}
