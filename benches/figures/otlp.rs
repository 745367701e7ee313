//! A flood of spans into guardian's OTLP receiver, and the same spans into Jaeger's all-in-one.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use futures::{StreamExt, TryStreamExt};
use guardian_analysis::evidence::otlp::traces::{
    ProtoResourceSpans, ProtoSpan, ProtoSpanStatus, ScopeSpans, TracesRequest,
};
use guardian_analysis::evidence::otlp::{AnyValue, KeyValue, Resource};
use guardian_analysis::evidence::traces::{read_protobuf, to_zipkin};
use prost::Message;

use crate::process;
use crate::screen::{Home, report};
use crate::servers::jaeger;

const SERVICES: u8 = 4;
const TRACES_PER_REQUEST: u64 = 128;
const SENDERS: usize = 4;
/// Stand in a request for its own number and its time, so that making one costs only a copy.
const NUMBER: u64 = 0xfeed_face_cafe_beef;
const TIME: u64 = 1_234_567_890_123_456_000;

#[derive(Args)]
pub struct Flood {
    /// How long guardian takes it
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// How long Jaeger takes it, which keeps every span in memory
    #[arg(long, default_value_t = 20)]
    jaeger_seconds: u64,
}

/// A request, and how its format writes a number and a time.
struct Template {
    body: Vec<u8>,
    content_type: &'static str,
    number: fn(u64) -> Vec<u8>,
    times: fn(u64) -> Vec<Vec<u8>>,
}

pub fn flood(binary: &Path, flood: &Flood) -> Result<()> {
    let protobuf = Template {
        body: request().encode_to_vec(),
        content_type: "application/x-protobuf",
        number: |number| number.to_be_bytes().into(),
        times: |time| vec![time.to_le_bytes().into(), (time + 5_000_000).to_le_bytes().into()],
    };
    // The Jaeger that can be installed here is older than its OTLP receiver.
    let spans = read_protobuf(protobuf.body.clone())?.spans;
    let zipkin = Template {
        body: serde_json::to_vec(&Vec::from_iter(spans.iter().map(to_zipkin)))?,
        content_type: "application/json",
        number: |number| format!("{number:016x}").into(),
        times: |time| vec![(time / 1000).to_string().into()],
    };
    let folder = tempfile::tempdir()?;
    let (server, [_, collector]) = jaeger::start(folder.path());
    let theirs = zipkin.send(&format!("{collector}/api/v2/spans"), "", flood.jaeger_seconds)?;
    drop(server);

    let home = Home::new(binary, "[otlp]")?;
    let (mut terminal, _) = home.open(&["tui"], "All quiet")?;
    let ((url, token), mut keys) = (home.ingest("traces")?, Vec::new());
    let ours = std::thread::scope(|scope| {
        let sender = scope.spawn(|| protobuf.send(&url, token.trim(), flood.seconds));
        while !sender.is_finished() {
            keys.push(terminal.answer("?", "Keys and commands")?);
            keys.push(terminal.answer("q", "1 Incidents")?);
            std::thread::sleep(Duration::from_millis(200));
        }
        sender.join().ok().context("the sender crashed")?
    })?;
    let looked_at = &home.json_lines(&["diagnose", "--live"])?[0]["suspects"];
    println!("spans a second: guardian {ours:.0}, Jaeger {theirs:.0}, ratio {:.1}", ours / theirs);
    println!(
        "peak memory over {} s and a ranking of {} services: {} MB",
        flood.seconds,
        looked_at.as_array().map_or(0, Vec::len),
        process::peak_mb(terminal.pid)?
    );
    report("key to frame during the flood", keys);
    Ok(())
}

fn request() -> TracesRequest {
    let pair = |key: &str, value: String| KeyValue {
        key: key.into(),
        value: Some(AnyValue { string_value: Some(value.into()), ..AnyValue::default() }),
    };
    let span = |service: u8, trace: u64| ProtoSpan {
        trace_id: [NUMBER.to_be_bytes(), trace.to_be_bytes()].concat(),
        span_id: vec![service; 8],
        parent_span_id: if service == 1 { Vec::new() } else { vec![service - 1; 8] },
        name: format!("GET /orders/{}", trace % 8),
        kind: 2,
        start_time_unix_nano: TIME,
        end_time_unix_nano: TIME + 5_000_000,
        attributes: vec![
            pair("http.request.method", "GET".into()),
            pair("http.route", "/orders/{id}".into()),
            pair("http.response.status_code", if trace == 1 { "500" } else { "200" }.into()),
            pair("url.full", format!("http://service-{service}.shop.svc/orders/{trace}")),
            pair("customer.id", (trace * 7919).to_string()),
        ],
        events: Vec::new(),
        status: (trace == 1)
            .then(|| ProtoSpanStatus { message: "no rate for CHF".into(), code: 2 }),
    };
    let of_service = |service| {
        let spans =
            (1..=TRACES_PER_REQUEST).map(|trace| span(service, trace).encode_to_vec().into());
        let attributes =
            vec![pair("service.name", format!("service-{service}")), pair("host.name", "a".into())];
        ProtoResourceSpans {
            resource: Some(Resource { attributes }),
            scope_spans: vec![ScopeSpans { spans: spans.collect() }],
        }
    };
    TracesRequest { resource_spans: (1..=SERVICES).map(of_service).collect() }
}

impl Template {
    /// Gives the spans a second that were accepted.
    fn send(&self, url: &str, token: &str, seconds: u64) -> Result<f64> {
        let values = |number, time| [vec![(self.number)(number)], (self.times)(time)].concat();
        let markers = values(NUMBER, TIME);
        let places = Vec::from_iter(
            markers
                .iter()
                .map(|marker| Vec::from_iter(memchr::memmem::find_iter(&self.body, marker))),
        );
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let send = |number: u64| {
            let mut body = self.body.clone();
            for (value, places) in
                values(number, jiff::Timestamp::now().as_nanosecond() as u64).iter().zip(&places)
            {
                places
                    .iter()
                    .for_each(|place| body[*place..][..value.len()].copy_from_slice(value));
            }
            let request = client
                .post(url)
                .bearer_auth(token)
                .header("content-type", self.content_type)
                .body(body);
            async { request.send().await?.error_for_status().map(drop) }
        };
        let start = Instant::now();
        let numbers = (1..).take_while(|_| start.elapsed().as_secs() < seconds);
        let sending = futures::stream::iter(numbers).map(send).buffer_unordered(SENDERS);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let requests = runtime.block_on(sending.try_collect::<Vec<()>>())?.len() as f64;
        Ok(requests * f64::from(SERVICES) * TRACES_PER_REQUEST as f64
            / start.elapsed().as_secs_f64())
    }
}
