//! Planning and search: guardian's own time around a model, the size of its request, the speed of a
//! search over a long history, and how often the right runbook is among the best three.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::servers::llama::Llama;

const LINES: usize = 100_000;
const PLANS: usize = 9;
const BATCH: usize = 200;

#[derive(Deserialize)]
struct Labelled {
    text: String,
    printed: String,
    asked: String,
}

/// A folder with the labelled runbooks in it.
struct Team<'a> {
    binary: &'a Path,
    folder: TempDir,
    topics: BTreeMap<String, Labelled>,
}

struct Engine {
    child: Child,
    url: String,
    token: String,
    ingest_token: String,
    client: reqwest::Client,
}

pub fn recall(binary: &Path) -> Result<()> {
    let team = Team::new(binary)?;
    let [(_embedder, embeddings), (_reranker, reranker)] = Llama::for_search(team.folder.path());
    let queries = team.topics.len();
    println!("recall at 3, {queries} runbooks    printed   asked    all");
    let stages = [
        ("BM25", String::new()),
        ("and embeddings", embeddings.clone()),
        ("and reranking", embeddings + &reranker),
    ];
    for (stage, servers) in stages {
        team.configure(&servers)?;
        let mut hits = [0; 2];
        for (name, topic) in &team.topics {
            for (hit, query) in hits.iter_mut().zip([&topic.printed, &topic.asked]) {
                let found = team.run(&["knowledge", query])?;
                *hit += found.iter().filter(|one| one["source"] == **name).count();
            }
        }
        let [printed, asked] = hits.map(|hit| hit as f64 / queries as f64);
        println!("{stage:<27} {printed:>7.2} {asked:>7.2} {:>6.2}", (printed + asked) / 2.0);
    }
    Ok(())
}

/// Each incident is opened by an alert, gathers its logs and is closed, as real ones are.
#[tokio::main(flavor = "current_thread")]
pub async fn search(binary: &Path, incidents: usize) -> Result<()> {
    let team = Team::new(binary)?;
    team.configure(
        "[model]\nprovider = 'none'\n[[logs]]\nkind = 'file'\npath = 'logs/{topic}.log'",
    )?;
    let topics: Vec<_> = team.topics.iter().collect();
    let engine = team.serve()?;
    for first in (0..incidents).step_by(BATCH) {
        let now = Timestamp::now();
        for (name, Labelled { printed, .. }) in &topics {
            let lines =
                format!("{now} ERROR {printed}\n{now} ERROR request failed with status 500\n");
            team.write(&format!("logs/{name}.log"), &lines)?;
        }
        // A rule that fired again so soon would reopen its service's last incident.
        let rule = format!("HighErrorRate {first}");
        let batch = |status| {
            let alert = |number: usize| {
                let (name, topic) = topics[number % topics.len()];
                let labels = json!({"service": format!("shop-{}", number - first), "alertname": rule, "topic": name, "run": first.to_string()});
                json!({"status": status, "startsAt": now, "labels": labels, "annotations": {"summary": topic.asked}})
            };
            json!({"version": "4", "alerts": Vec::from_iter((first..incidents.min(first + BATCH)).map(alert))})
        };
        engine.post("alerts", &batch("firing")).await?;
        wait(|| Ok(team.run(&["incidents"])?.iter().all(|one| one["phase"] != "gathering")))?;
        engine.post("alerts", &batch("resolved")).await?;
    }
    let index = rusqlite::Connection::open(team.folder.path().join("data/knowledge.db"))?;
    let count = || {
        index.query_row("SELECT count(incident) FROM passages", [], |row| row.get::<_, usize>(0))
    };
    wait(|| Ok(count().is_ok_and(|count| count >= incidents)))?;
    drop(engine);
    let mut times = Vec::new();
    for (_, Labelled { printed, asked, .. }) in topics {
        // As long as the planner's own queries, and with words that every incident holds.
        let query =
            format!("shop-7 HighErrorRate {asked} {printed} request failed with status 500");
        let began = Instant::now();
        ensure!(!team.run(&["knowledge", &query])?.is_empty(), "nothing was found for {query}");
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    println!("guardian knowledge over {} incidents, start to exit: {}", count()?, spread(times));
    Ok(())
}

/// The model is a server that answers at once, so all the time measured is guardian's.
#[tokio::main(flavor = "current_thread")]
pub async fn own_time(binary: &Path) -> Result<()> {
    let team = Team::new(binary)?;
    let (now, mut random) = (Timestamp::now(), fastrand::Rng::with_seed(7));
    let word =
        |random: &mut fastrand::Rng| String::from_iter((0..7).map(|_| random.char('g'..='z')));
    let kinds: Vec<_> = (0..900).map(|_| [(); 4].map(|()| word(&mut random)).join(" ")).collect();
    let line = |number| match number == LINES / 2 {
        true => format!("{now} FATAL the ledger is corrupt\n"),
        false => format!("{now} ERROR {} after {number}ms\n", kinds[number % kinds.len()]),
    };
    team.write("shop.log", &(0..=LINES).map(line).collect::<String>())?;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let model = format!(
        "name = 'instant'\nbase_url = 'http://{}'\nkey_file = 'key'",
        listener.local_addr()?
    );
    let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let answer = move |body: String| async move {
        _ = sender.send((Timestamp::now(), body));
        let claim = json!({"claim": "\"the ledger is corrupt\" came 1 time", "citations": ["e1"]});
        let hypothesis =
            json!({"cause": "Corruption", "confidence": "low", "evidence_for": [claim]});
        let text =
            json!({"summary": "Wait.", "hypotheses": [hypothesis], "actions": []}).to_string();
        format!(
            "data: {}\n\n",
            json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]})
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    team.write("key", "unused")?;
    team.configure(&format!(
        "[model]\n{model}\n[[logs]]\nkind = 'file'\npath = 'shop.log'\ntimeout = '5m'"
    ))?;

    let engine = team.serve()?;
    let stream = engine.client.get(format!("{}/v1/stream", engine.url)).bearer_auth(&engine.token);
    let mut stream = stream.send().await?.error_for_status()?;
    engine.post("alerts", &json!({"service": "shop", "name": "HighErrorRate"})).await?;
    let (mut before, mut after, mut together, mut sent) =
        (Vec::new(), Vec::new(), Vec::new(), String::new());
    for plan in 0..=PLANS {
        let mut seen = String::new();
        while !seen.contains("plan_proposed") {
            seen.push_str(&String::from_utf8_lossy(
                &stream.chunk().await?.context("the stream ended")?,
            ));
        }
        let shown = Timestamp::now();
        let asked;
        (asked, sent) = requests.try_recv().context("the model was not asked")?;
        let events = team.run(&["replay", "latest"])?;
        let gathered = events.iter().rfind(|event| event["kind"] == "gathering_finished");
        let gathered: Timestamp =
            gathered.and_then(|event| event["at"].as_str()).context("no evidence")?.parse()?;
        // The first plan waits on purpose for more alerts.
        if plan > 0 {
            let millis = |from, to: Timestamp| to.duration_since(from).as_secs_f64() * 1000.0;
            before.push(millis(gathered, asked));
            after.push(millis(asked, shown));
            together.push(millis(gathered, shown));
        }
        engine.post("commands", &json!({"command": "replan", "incident": "INC-1"})).await?;
    }
    println!("request for {LINES} error lines: {} bytes", sent.len());
    println!("the lone fatal line is in it: {}", sent.contains("the ledger is corrupt"));
    println!("evidence to request: {}", spread(before));
    println!("reply to the screen's stream: {}", spread(after));
    println!("together: {}", spread(together));
    Ok(())
}

impl<'a> Team<'a> {
    fn new(binary: &'a Path) -> Result<Self> {
        let team = Self {
            binary,
            folder: TempDir::new()?,
            topics: toml::from_str(include_str!("recall.toml"))?,
        };
        for (name, topic) in &team.topics {
            team.write(&format!("runbooks/{name}.md"), &topic.text)?;
        }
        Ok(team)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.folder.path().join(name);
        fs::create_dir_all(file.parent().context("no folder")?)?;
        Ok(fs::write(file, text)?)
    }

    /// `rest` continues the `[knowledge]` section.
    fn configure(&self, rest: &str) -> Result<()> {
        let own = "[server]\nlisten = '127.0.0.1:0'\n[knowledge]\nrunbooks = ['runbooks']";
        self.write("guardian.toml", &format!("{own}\n{rest}"))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command.args(["--config", "guardian.toml", "--data-dir", "data"]).args(arguments);
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path());
        command
    }

    /// The items of a JSON list, or JSON lines.
    fn run(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let output = self.command(arguments).arg("--json").output()?;
        ensure!(
            output.status.success() && output.stderr.is_empty(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let lines = || serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect();
        Ok(serde_json::from_slice(&output.stdout).or_else(|_| lines())?)
    }

    fn serve(&self) -> Result<Engine> {
        let child = self.command(&["serve"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let (url, token, ingest_token) = Default::default();
        let mut engine = Engine { child, url, token, ingest_token, client };
        let data = self.folder.path().join("data");
        wait(|| Ok(data.join("engine.json").exists()))?;
        let contact: Value = serde_json::from_slice(&fs::read(data.join("engine.json"))?)?;
        [engine.url, engine.token] =
            ["url", "token"].map(|name| contact[name].as_str().unwrap_or_default().into());
        engine.ingest_token = fs::read_to_string(data.join("ingest-token"))?;
        Ok(engine)
    }
}

impl Engine {
    async fn post(&self, route: &str, body: &Value) -> Result<()> {
        let token = if route == "alerts" { self.ingest_token.trim() } else { &self.token };
        let request = self.client.post(format!("{}/v1/{route}", self.url)).bearer_auth(token);
        Ok(request.json(body).send().await?.error_for_status().map(drop)?)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn wait(is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !is_done()? {
        ensure!(began.elapsed() < Duration::from_secs(900), "waited in vain");
        sleep(Duration::from_millis(200));
    }
    Ok(())
}

fn spread(mut millis: Vec<f64>) -> String {
    millis.sort_by(f64::total_cmp);
    format!(
        "median {:.1} ms, slowest of {} {:.1} ms",
        millis[millis.len() / 2],
        millis.len(),
        millis[millis.len() - 1]
    )
}
