//! The first ranking of a large namespace, beside the time that Prometheus needs for the same queries.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use axum::body::Bytes;
use axum::http::{Method, Uri};
use clap::Args;
use futures::future::try_join_all;
use jiff::Timestamp;
use serde_json::Value;

use super::{Engine, NAMESPACE, client, is_ranking};
use crate::process;
use crate::servers::prometheus::Recording;

const INTERVAL: i64 = 15;
const RUNS: usize = 3;
const BOUNDS: [f64; 8] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5];

#[derive(Args)]
pub struct Sizes {
    /// The numbers of services to try
    #[arg(default_values_t = [100, 1000])]
    services: Vec<usize>,
}

#[derive(Clone)]
struct Query {
    method: Method,
    uri: Uri,
    body: Bytes,
    began: Timestamp,
    ended: Timestamp,
}

pub fn measure(binary: &Path, Sizes { services }: Sizes) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    println!(
        "| services | first ranking | Prometheus alone | ratio | queries before it | in the whole gathering | peak memory |\n|--:|--:|--:|--:|--:|--:|--:|"
    );
    services.into_iter().try_for_each(|count| runtime.block_on(run(binary, count)))
}

/// Each service has requests by status, a histogram, CPU and memory. One has been slow for three minutes.
fn record(count: usize, now: i64) -> Recording {
    let (mut recording, mut random) = (Recording::default(), fastrand::Rng::with_seed(1));
    let times = Vec::from_iter((-150..30).map(|step| now + step * INTERVAL));
    for number in 0..count {
        let own = format!(r#"namespace="{NAMESPACE}",service="s{number}""#);
        let pod =
            format!(r#"namespace="{NAMESPACE}",pod="s{number}-7d9f8b6c5-x7k2p",container="app""#);
        let mut noisy = |level: f64| {
            Vec::from_iter(times.iter().map(|at| (*at, level * (0.9 + random.f64() / 5.0))))
        };
        let rates = noisy(20.0);
        recording.counter("http_requests_total", &format!(r#"{own},code="200""#), rates.clone());
        recording.counter("http_requests_total", &format!(r#"{own},code="500""#), noisy(0.02));
        recording.counter("container_cpu_usage_seconds_total", &pod, noisy(0.2));
        recording.gauge("container_memory_working_set_bytes", &pod, noisy(2e8));
        let slowdown = |at| if number == count / 2 && at > now - 180 { 20.0 } else { 1.0 };
        let sample =
            |(&(at, rate), (_, mean)): (&(i64, f64), (i64, f64))| (at, rate, mean * slowdown(at));
        let samples = Vec::from_iter(rates.iter().zip(noisy(0.02)).map(sample));
        let below = |index: usize, bound: f64| 1.0 - (-bound / samples[index].2).exp();
        recording.histogram("http_request_duration_seconds", &own, &samples, &BOUNDS, below);
    }
    recording
}

async fn send(store: &str, query: &Query) -> reqwest::Result<Bytes> {
    let request = client()?.request(query.method.clone(), format!("{store}{}", query.uri));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    request.body(query.body.clone()).send().await?.bytes().await
}

/// A relay that notes each query. Gives its address.
async fn relay(store: String, log: Arc<Mutex<Vec<Query>>>) -> anyhow::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let pass = move |method: Method, uri: Uri, body: Bytes| async move {
        let query = Query { method, uri, body, began: Timestamp::now(), ended: Timestamp::now() };
        let reply = send(&store, &query).await.unwrap_or_default();
        log.lock()
            .iter_mut()
            .for_each(|log| log.push(Query { ended: Timestamp::now(), ..query.clone() }));
        reply
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(pass)).into_future());
    Ok(url)
}

async fn run(binary: &Path, count: usize) -> anyhow::Result<()> {
    let prometheus = record(count, Timestamp::now().as_second()).serve(&[]);
    let log = Arc::new(Mutex::new(Vec::new()));
    let relayed = relay(prometheus.url.clone(), log.clone()).await?;
    let (_, ranked_at, _) = incident(binary, &relayed, count).await?;
    let all = log.lock().map_err(|_| anyhow!("the relay failed"))?.clone();
    let before = Vec::from_iter(all.iter().filter(|query| query.ended <= ranked_at));

    let (mut own, mut alone, mut peak) = (Vec::new(), Vec::new(), 0);
    for _ in 0..RUNS {
        let (took, _, memory) = incident(binary, &prometheus.url, count).await?;
        own.push(took);
        peak = peak.max(memory);
        // All at once and unread, which is the least that the store could take.
        let began = Instant::now();
        try_join_all(before.iter().map(|query| send(&prometheus.url, query))).await?;
        alone.push(began.elapsed());
    }
    let [own, alone] = [own, alone].map(|mut times| {
        times.sort();
        times[RUNS / 2].as_secs_f64()
    });
    let asked = all.iter().filter(|query| query.began <= ranked_at).count();
    println!(
        "| {count} | {own:.2} s | {alone:.2} s | {:.2} | {asked} | {} | {} MB |",
        own / alone,
        all.len(),
        peak
    );
    Ok(())
}

/// The time to the first ranking, when that was, and the engine's peak memory in MB.
async fn incident(
    binary: &Path,
    store: &str,
    count: usize,
) -> anyhow::Result<(Duration, Timestamp, u64)> {
    let engine = Engine::start(binary, &[("metrics", "prometheus", store)]).await?;
    let alerted = Timestamp::now();
    engine.alert("s0", alerted).await?;
    let events = engine.gathered().await?;
    let first = events.iter().find(is_ranking).context("nothing was ranked")?;
    let ranking = engine.ranking(first).await?;
    let is_right = ranking["suspects"][0]["service"] == format!("s{}", count / 2);
    ensure!(
        is_right && ranking["services_seen"] == count,
        "a wrong ranking: {:.600}",
        ranking.to_string()
    );
    let ranked_at: Timestamp = serde_json::from_value(Value::clone(&first["at"]))?;
    Ok((
        ranked_at.duration_since(alerted).try_into()?,
        ranked_at,
        process::peak_mb(engine.child.id())?,
    ))
}
