//! `guardian traces`, on files as people bring them.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A request in Zipkin's format that waits on `orders`, and perhaps fails there.
pub fn request(number: u64, wait_ms: u64, fails: bool) -> Value {
    let (trace_id, start) =
        (format!("{:032x}", 0xabc0_0000 + number), 1_700_000_000_000_000 + number * 1_000_000);
    let span = |id: u8, service: &str, name: &str, kind: &str, tags: Value| {
        let inset = u64::from(id) * 1000;
        json!({"traceId": trace_id, "id": id.to_string(), "parentId": (id - 1).to_string(), "name": name,
            "kind": kind, "timestamp": start + inset, "duration": wait_ms * 1000 + 10_000 - 2 * inset,
            "localEndpoint": {"serviceName": service}, "tags": tags})
    };
    let status = json!({"http.status_code": if fails { "503" } else { "200" }});
    let mut query = json!({"db.system": "postgresql", "db.name": "shop"});
    if fails {
        query["error"] = json!("café closed, password=hunter2 \u{1b}[2J");
    }
    json!([
        span(1, "web", "POST /checkout", "SERVER", status.clone()),
        span(2, "web", "POST", "CLIENT", status.clone()),
        span(3, "orders", "POST /orders", "SERVER", status),
        span(4, "orders", "INSERT", "CLIENT", query),
    ])
}

/// Ten healthy requests, four slow ones and two that fail, one a line.
pub fn incident() -> String {
    (0..16)
        .map(|n| format!("{}\n", request(n, if (10..14).contains(&n) { 900 } else { 3 }, n >= 14)))
        .collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spans.jsonl", incident());
    sandbox
}

#[test]
fn the_onset_may_be_an_age() {
    let with_onset = |at: &str| sandbox().run(&["traces", "spans.jsonl", "--json", "--at", at]);
    // The spans are from November 2023, so this age lies before all of them.
    assert_eq!(with_onset("20000d").json(), with_onset("2001-01-01T00:00:00Z").json());
    with_onset("lunch").fails(2, &["--at lunch is not a time"]);
}

#[test]
fn the_report_leads_with_the_conclusion() {
    let report = sandbox().run(&["traces", "spans.jsonl", "--at", "2023-11-14T22:13:30Z"]).text();
    insta::assert_snapshot!(report, @"
    2 of 6 traces failed, all with an error at orders INSERT calling postgresql (café closed, password=[redacted] ^[[2J); 100% of 4 slow requests wait on postgresql INSERT (902ms, was 5ms)

    TRACES  FAILED  BEFORE  TYPICAL                           ERROR
         2       2       0  000000000000000000000000abc0000f  an error at orders INSERT calling postgresql (café closed, password=[redacted] ^[[2J)

    latency: median 908ms, p99 908ms; 4 slow (over 1.5 times the endpoint's p95 before the onset)
    SLOW  SHARE   MEAN  BEFORE  TYPICAL                           TIME GOES TO
       4   100%  902ms     5ms  000000000000000000000000abc0000c  postgresql INSERT

    trace 000000000000000000000000abc0000f: 11ms, 4 spans, typical of 2 failures
    SPAN                   TIME  SELF  █ CRITICAL PATH       NOTES
    web POST /checkout     11ms   2ms  ████████████████████  ERROR 503
      orders POST /orders   9ms   4ms   █████████████████    ERROR 503
        orders INSERT       5ms   5ms       ██████████       ERROR; began here; to postgresql; café closed, password=[redacted] ^[[2J

    trace 000000000000000000000000abc0000c: 908ms, 4 spans, typical of 4 slow requests
    SPAN                    TIME   SELF  █ CRITICAL PATH       NOTES
    web POST /checkout     908ms    2ms  ████████████████████
      orders POST /orders  906ms    4ms  ████████████████████
        orders INSERT      902ms  902ms  ████████████████████  to postgresql
    ");
}

#[test]
fn json_lists_every_trace_with_its_culprit() {
    let report = sandbox().run(&["traces", "spans.jsonl", "--json"]).json();
    let traces = report["traces"].as_array().unwrap();
    assert_eq!((traces.len(), &traces[0]["culprit"]), (16, &Value::Null));
    let last = &traces[15];
    assert_eq!((&last["spans"], &last["duration_ms"]), (&json!(4), &json!(11.0)));
    assert_eq!([&last["culprit"]["service"], &last["culprit"]["operation"]], ["orders", "INSERT"]);
    assert_eq!(last["roots"][0]["service"], "web");
    assert!(!report.to_string().contains("hunter2"));
}

#[test]
fn each_way_in_selects_its_traces() {
    let sandbox = sandbox();
    for (flags, selected) in [
        (["--trace", "ABC00003"], 1),
        (["--trace", "AAAAAAAAAAAAAAAAq8AAAw=="], 1),
        (["--error", "503"], 2),
        (["--error", "404"], 0),
        (["--slow", "500ms"], 4),
        (["--service", "orders"], 16),
    ] {
        let report = sandbox.run(&["traces", "spans.jsonl", "--json", flags[0], flags[1]]).json();
        assert_eq!(report["traces"].as_array().unwrap().len(), selected, "{flags:?}");
    }
    let listed = sandbox.run(&["traces", "spans.jsonl", "--list", "--slow", "500ms"]).text();
    assert_eq!(listed.matches("908ms").count(), 4);
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let (sandbox, text) = (sandbox(), incident());
    let clean = sandbox.run(&["traces", "spans.jsonl", "--json"]).text();
    let mut gzip = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), Default::default())
        .read_to_end(&mut gzip)
        .unwrap();
    let marked = format!("\u{feff}{text}");
    let stray = [&text.as_bytes()[..2], b"\"note\":\"\xff\",", &text.as_bytes()[2..]].concat();
    for (form, bytes) in [
        ("UTF-16", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a byte order mark", marked.into_bytes()),
        ("CRLF and blank lines", text.replace('\n', "\r\n\r\n").into_bytes()),
        ("a cut-off last line", format!("{text}{}", &text[..150]).into_bytes()),
        ("a stray byte", stray),
        ("gzip that is cut off", gzip[..gzip.len() - 4].to_vec()),
        ("gzip", gzip),
        ("zstd", zstd::encode_all(text.as_bytes(), 0).unwrap()),
    ] {
        sandbox.write("saved", bytes);
        assert_eq!(sandbox.run(&["traces", "saved", "--json"]).text(), clean, "{form}");
    }
}

#[test]
fn the_settings_shape_the_report() {
    let sandbox = sandbox();
    sandbox.write("guardian.toml", "[redaction]\npatterns = ['café']\n");
    let report = sandbox.run(&["traces", "spans.jsonl", "--error", "503"]).text();
    assert!(report.contains("([redacted] closed") && !report.contains("café"), "{report}");
}

#[test]
fn a_folder_and_a_pipe_are_read() {
    let sandbox = sandbox();
    let expected = sandbox.run(&["traces", "spans.jsonl"]).text();
    sandbox.write("case/deep/spans", incident());
    sandbox.write("case/screen.png", b"\x89PNG\r\n\x1a\n\0\0\0\0");
    let folder = sandbox.run(&["traces", "case"]);
    assert!(folder.stderr.contains("screen.png"), "{}", folder.stderr);
    assert_eq!(folder.text(), expected);

    let mut command = sandbox.command(&["traces", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(incident().as_bytes()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, expected.as_bytes());
}

#[test]
fn a_trace_ten_thousand_deep_is_printed_whole() {
    let sandbox = Sandbox::new();
    let span = |n: u32| {
        json!({"traceId": "d", "id": n.to_string(), "parentId": (n - 1).to_string(), "name": "call",
            "timestamp": n, "duration": 30_000 - 2 * n, "localEndpoint": {"serviceName": "web"}})
    };
    sandbox.write("deep.json", Value::from_iter((1..=10_000).map(span)).to_string());
    let report = sandbox.run(&["traces", "deep.json", "--json"]).json();
    assert_eq!(report["typical"][0]["rows"][9_999]["depth"], 9_999);
    assert!(
        sandbox.run(&["traces", "deep.json", "--trace", "d"]).text().contains("[9999] web call")
    );
}

#[test]
fn mistakes_name_the_value_and_the_fix() {
    let sandbox = sandbox();
    sandbox.write("app.log", "12:00:01 INFO started\n");
    sandbox.write("half.json", &format!("{:#}", request(1, 3, false))[..400]);
    sandbox.run(&["traces", "absent.json"]).fails(1, &["absent.json"]);
    sandbox.run(&["traces", "app.log"]).fails(1, &["app.log", "holds no traces"]);
    sandbox.run(&["traces", "half.json"]).fails(1, &["half.json", "line", "cut off"]);
    sandbox.run(&["traces", "spans.jsonl", "--trace", "ff"]).fails(1, &["ff", "--list"]);
    sandbox
        .run(&["traces", "spans.jsonl", "--trace", "0000"])
        .fails(1, &["16 trace ids start with"]);
    sandbox
        .run(&["traces", "spans.jsonl", "--service", "order"])
        .fails(1, &["no trace reaches order"]);
    sandbox.run(&["traces", "spans.jsonl", "--slow", "fast"]).fails(2, &["--slow"]);
}

#[test]
fn the_json_lists_every_trace_once_and_in_order_however_many_there_are() {
    let sandbox = Sandbox::new();
    let span = |trace: u32, id: u32| {
        json!({"traceId": format!("t{trace}"), "id": id.to_string(), "name": "call",
            "parentId": if id == 1 { "0" } else { "1" }, "timestamp": 1 + trace, "duration": 5})
    };
    // Each trace's spans lie far apart, and the first trace is large enough for several cores.
    let small = (1..=2).flat_map(|id| (0..9000).map(move |trace| span(trace, id)));
    let spans = small.chain((3..=20_000).map(|id| span(0, id)));
    sandbox.write("many.json", Value::from_iter(spans).to_string());
    let report = sandbox.run(&["traces", "many.json", "--json"]).json();
    let traces = report["traces"].as_array().unwrap();
    assert_eq!(traces.len(), 9000);
    for (number, trace) in traces.iter().enumerate() {
        assert_eq!(trace["trace_id"], format!("t{number}"));
        assert_eq!(trace["spans"], if number == 0 { 20_000 } else { 2 });
        assert_eq!((&trace["orphans"], trace["roots"].as_array().unwrap().len()), (&json!(0), 1));
    }
    let none = sandbox.run(&["traces", "many.json", "--json", "--slow", "1h"]).json();
    assert_eq!(none["traces"], json!([]));
}
