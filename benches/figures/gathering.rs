//! How long gathering takes beside its slowest source, and what following a long log file costs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::process;

/// Each store's section, its kind, the seconds that it takes to answer, and its empty answer.
const STORES: [(&str, &str, u64, &str); 3] = [
    ("logs", "loki", 1, r#"{"data": {"resultType": "streams", "result": []}}"#),
    ("traces", "jaeger", 2, r#"{"data": []}"#),
    ("metrics", "prometheus", 3, r#"{"status": "success", "data": {"result": []}}"#),
];
/// A day of them is about 500 MB.
const LINES_PER_SECOND: i64 = 70;
const FOLLOWED_SECONDS: u64 = 60;
const TOKEN: &str = "benchmark";

pub fn timings(binary: &Path) -> anyhow::Result<()> {
    let (runtime, folder) = (tokio::runtime::Runtime::new()?, tempfile::tempdir()?);
    let mut log = BufWriter::new(File::create(folder.path().join("web.log"))?);
    let now = Timestamp::now().as_second();
    (now - 24 * 3600..now).try_for_each(|second| write_second(&mut log, second))?;
    log.flush()?;
    let mut settings = "server.listen = '127.0.0.1:0'\nmodel.provider = 'none'\n".to_owned();
    settings += "[[logs]]\nkind = 'file'\npath = 'web.log'\n";
    for (section, kind, seconds, body) in STORES {
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        settings +=
            &format!("[[{section}]]\nkind = '{kind}'\nurl = 'http://{}'\n", listener.local_addr()?);
        let answer = async move || {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            body
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    }
    fs::write(folder.path().join("guardian.toml"), settings)?;
    let guardian = |words: &str| {
        let mut command = Command::new(binary);
        command.args(words.split(' ')).args(["--config", "guardian.toml", "--data-dir", "data"]);
        command.current_dir(folder.path()).env_clear().env("GUARDIAN_INGEST_TOKEN", TOKEN);
        command
    };
    let mut engine = guardian("serve").stderr(Stdio::null()).spawn()?;
    let used = runtime.block_on(follow(folder.path(), engine.id(), &mut log));
    engine.kill()?;
    engine.wait()?;

    let (share, replay) = (used?, guardian("replay latest --json").output()?.stdout);
    let events = serde_json::Deserializer::from_slice(&replay)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>()?;
    let time = |event: &Value| event["at"].as_str()?.parse::<Timestamp>().ok();
    let alerted = events.first().and_then(time).context("no incident was opened")?;
    println!(
        "a log file of {} MB; stores that take 1, 2 and 3 s to answer",
        log.get_ref().metadata()?.len() / 1_000_000
    );
    for source in ["log files", "loki", "jaeger", "prometheus", "guardian"] {
        let stored = events.iter().find(|event| event["slot"]["source"] == source).and_then(time);
        let seconds = stored.context(source)?.duration_since(alerted).as_secs_f64();
        println!(
            "{:<12} stored {seconds:.2} s after the alert",
            source.replace("guardian", "the ranking")
        );
    }
    println!("following the file with the incident open: {share:.2}% of a core");
    Ok(())
}

fn write_second(log: &mut impl Write, second: i64) -> anyhow::Result<()> {
    let time = Timestamp::from_second(second)?;
    for line in 0..LINES_PER_SECOND {
        let (order, millis) = (second * LINES_PER_SECOND + line, (second + line) % 900);
        writeln!(log, "{time} INFO shop.orders stored order {order} for the basket in {millis}ms")?;
    }
    Ok(())
}

/// Opens an incident, and gives the engine's percentage of a core while the log grows.
async fn follow(folder: &Path, pid: u32, log: &mut impl Write) -> anyhow::Result<f64> {
    let (contact, began) = (folder.join("data/engine.json"), Instant::now());
    while !contact.exists() {
        ensure!(began.elapsed().as_secs() < 60, "the engine did not start");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let contact: Value = serde_json::from_slice(&fs::read(contact)?)?;
    let url = format!("{}/v1/alerts", contact["url"].as_str().context("no address")?);
    let request = reqwest::Client::builder().no_proxy().build()?.post(url).bearer_auth(TOKEN);
    request.json(&json!({"service": "web"})).send().await?.error_for_status()?;
    tokio::time::sleep(Duration::from_secs(15)).await;
    let before = process::cpu_seconds(pid)?;
    for _ in 0..FOLLOWED_SECONDS {
        write_second(log, Timestamp::now().as_second())?;
        log.flush()?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(100.0 * (process::cpu_seconds(pid)? - before) / FOLLOWED_SECONDS as f64)
}
