//! `guardian logs`, on files as people save them.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::Sandbox;

const CHECKOUT: &str = r#"{"time":"2026-03-01T02:08:02.114Z","level":"info","service":"checkout","msg":"café opened password=hunter2"}
{"time":"2026-03-01T02:08:41Z","level":"error","service":"checkout","trace_id":"4bf92f3577b34da6","msg":"acquire timed out after 2000ms"}
{"time":"2026-03-01T02:08:02.340Z","level":"warn","service":"checkout","trace_id":"4bf92f3577b34da6","msg":"pool is small"}
{"time":"2026-03-01T02:08:42Z","level":"error","service":"checkout","msg":"acquire timed out after 2100ms"}
"#;
const ORDERS: &str =
    "2026-03-01 03:08:20 ERROR could not save\n\tat shop.Cart.save(Cart.java:41)\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("logs/checkout.log", CHECKOUT);
    sandbox.write("logs/orders.log", ORDERS);
    sandbox
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    packed
}

#[test]
fn the_table_shows_patterns_in_the_order_of_their_times() {
    let table =
        sandbox().run(&["logs", "logs/checkout.log", "--at", "2026-03-01T02:08:30Z"]).text();
    let expected = "\
4 lines -> 3 patterns, 2026-03-01T02:08:02Z to 2026-03-01T02:08:42Z
common: service=checkout

#  TIME             GAP  LVL  COUNT  TREND             MESSAGE
1  02:08:02.114          INF      1  █                 café opened password=[redacted]
2  02:08:02.340  +226ms  WRN      1  █                 pool is small
3  02:08:41.000  +38.7s  ERR      2                 █  [new] acquire timed out after <*>
";
    assert_eq!(table, expected);
}

#[test]
fn json_has_the_promised_fields() {
    let summary = sandbox().run(&["logs", "logs/checkout.log", "--json"]).json();
    assert_eq!((&summary["lines"], &summary["records"]), (&json!(4), &json!(4)));
    assert_eq!(summary["common"], json!({"service": "checkout"}));
    let promised = json!({
        "id": 3, "template": "acquire timed out after <*>", "level": "error", "count": 2,
        "first": "2026-03-01T02:08:41Z", "last": "2026-03-01T02:08:42Z",
        "example": "acquire timed out after 2000ms",
    });
    for (name, value) in promised.as_object().unwrap() {
        assert_eq!(&summary["patterns"][2][name], value, "{name}");
    }
}

#[test]
fn records_of_a_folder_are_in_order_with_their_patterns_and_gaps() {
    let sandbox = sandbox();
    sandbox.write("logs/README.md", "These are the shop's logs.");
    let run = sandbox.run(&["logs", "logs", "--records", "--timezone", "Europe/Berlin"]);
    assert!(run.stderr.contains("README.md: skipped") && !run.stdout.contains("hunter2"));
    let records = run.json_lines();
    let column = |name: &str| Value::from_iter(records.iter().map(|record| record[name].clone()));
    assert_eq!(column("line"), json!([1, 3, 1, 2, 4]));
    assert_eq!(column("pattern"), json!([1, 2, 3, 4, 4]));
    assert_eq!(column("gap_ms"), json!([null, 226, 17_660, 21_000, 1000]));
    assert_eq!(records[2]["message"], "could not save\n\tat shop.Cart.save(Cart.java:41)");
    assert_eq!(records[2]["file"], "logs/orders.log");
}

#[test]
fn every_saved_form_gives_the_same_result() {
    let sandbox = sandbox();
    let patterns = |name: &str| sandbox.run(&["logs", name, "--json"]).json()["patterns"].take();
    let marked = format!("\u{feff}{CHECKOUT}");
    for (name, saved) in [
        ("marked", marked.clone().into_bytes()),
        ("utf16", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("crlf", CHECKOUT.replace('\n', "\r\n").into()),
        ("cr", CHECKOUT.replace('\n', "\r").into()),
        ("blank", CHECKOUT.replace('\n', "\n\n  \n").into()),
        ("cut", CHECKOUT.trim_end_matches(['\n', '}', '"']).into()),
        ("hole", ["\0".repeat(5000), CHECKOUT.into()].concat().into()),
        ("gzip", gzip(CHECKOUT)),
        ("zstd", zstd::encode_all(CHECKOUT.as_bytes(), 0).unwrap()),
    ] {
        sandbox.write(name, saved);
        assert_eq!(patterns(name), patterns("logs/checkout.log"), "{name}");
    }
    sandbox.write("stray", [b"INFO caf\xe9 opened\n", CHECKOUT.as_bytes()].concat());
    assert_eq!(patterns("stray")[0]["template"], "caf\u{fffd} opened");
}

#[test]
fn a_pipe_is_read() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["logs", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&gzip(CHECKOUT)).unwrap();
    assert!(child.wait_with_output().unwrap().stdout.starts_with(b"4 lines -> 3 patterns"));
}

#[test]
fn filters_and_times_select_records() {
    let sandbox = sandbox();
    for (flags, lines) in [
        (&["--filter", "level:error AND NOT 2100ms"][..], json!([2])),
        (&["--filter", r#"(café OR "is small") service:checkout"#], json!([1, 3])),
        (&["--since", "2026-03-01 02:08:41"], json!([2, 4])),
        (&["--until", "2026-03-01T02:08:41Z"], json!([1, 3])),
        (&["--trace", "4BF92F3577B34DA6"], json!([3, 2])),
        (&["--pattern", "3"], json!([2, 4])),
    ] {
        let records = sandbox.run(&[&["logs", "logs/checkout.log", "--records"], flags].concat());
        let found = records.json_lines().into_iter().map(|mut record| record["line"].take());
        assert_eq!(Value::from_iter(found), lines, "{flags:?}");
    }
}

#[test]
fn a_trace_a_pattern_and_the_top_few_can_be_shown() {
    let sandbox = sandbox();
    let shown =
        |flags: &[&str]| sandbox.run(&[&["logs", "logs/checkout.log"], flags].concat()).text();
    assert!(shown(&["--trace", "4bf92f3577b34da6"]).contains("+38.7s  slowest  ERR  checkout"));
    assert!(shown(&["--pattern", "3"]).contains("after: 2000ms, 2100ms"));
    let top = shown(&["--top", "1"]);
    assert!(
        top.contains("timed out") && top.contains("2 patterns with 2 records left out"),
        "{top}"
    );
}

#[test]
fn a_cut_off_archive_counts_as_far_as_it_goes_and_says_so() {
    let sandbox = Sandbox::new();
    let packed = gzip(&CHECKOUT.repeat(2000));
    sandbox.write("cut.gz", &packed[..packed.len() / 2]);
    let table = sandbox.run(&["logs", "cut.gz"]).text();
    assert!(
        table.contains("timed out") && table.contains("cut.gz was read only in part"),
        "{table}"
    );
}

#[test]
fn mistakes_name_the_value_and_the_fix() {
    let sandbox = sandbox();
    sandbox.write("core", Vec::from_iter((0..4000_u32).flat_map(u32::to_le_bytes)));
    sandbox.run(&["logs", "missing.log"]).fails(1, &["missing.log", "No such file"]);
    sandbox.run(&["logs", "core"]).fails(1, &["core", "not text"]);
    sandbox.run(&["logs", "logs", "--pattern", "9"]).fails(1, &["no pattern 9 among 4"]);
    sandbox.run(&["logs", "logs", "--trace", "abc123"]).fails(1, &["no record has", "abc123"]);
    sandbox.run(&["logs", "logs", "--filter", "(a OR b"]).fails(2, &["column 1", "never closed"]);
    sandbox.run(&["logs", "logs", "--since", "noon"]).fails(2, &["--since noon", "15m"]);
    sandbox.run(&["logs", "logs", "--since", "1m", "--until", "1h"]).fails(2, &["is not before"]);
}
