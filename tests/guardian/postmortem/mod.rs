//! `guardian postmortem` and `guardian incidents`, on incidents that a real engine stored.

mod browser;

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::presets::BASE;
use crate::support::served::Served;
use crate::support::telemetry::{PASSWORD, SOURCES, write_fault};
use crate::support::{Sandbox, holds};

const HOSTILE: &str = "</title><img src=x onerror=alert(1)> [pay](javascript:x) | 数据库";

/// An alert that began a minute after the fault, and has resolved.
fn closed_incident(sandbox: &Sandbox) -> Served<'_> {
    let onset = write_fault(sandbox, ".", Timestamp::now(), HOSTILE);
    sandbox.write("guardian.toml", format!("{BASE}{SOURCES}"));
    let served = Served::start(sandbox);
    let mut alert = json!({
        "service": "orders", "name": "HighErrorRate", "severity": "critical", "summary": HOSTILE,
        "started_at": onset + SignedDuration::from_mins(1),
    });
    served.alert(&alert);
    served.event("plan_proposed", |_| true);
    alert["status"] = "resolved".into();
    served.alert(&alert);
    served.event("incident_resolved", |_| true);
    served
}

#[test]
fn the_report_is_the_same_from_the_engine_the_journal_and_an_export() {
    let sandbox = Sandbox::new();
    let served = closed_incident(&sandbox);
    let live = served.run(&["postmortem", "latest", "--json"]).json();
    drop(served);
    let stored = sandbox.run(&["postmortem", "INC-1", "--format", "json"]).json();
    assert_eq!((&live["summary"], &live["times"]), (&stored["summary"], &stored["times"]));
    holds(&stored["summary"], "The telemetry pointed to orders");
    holds(&stored["times"]["detect"]["basis"], "the onset in the telemetry");
    assert!(stored["times"]["detect"]["seconds"].as_f64() > Some(280.0));
    assert_eq!(stored["impact"]["metrics"][0]["worst"]["text"], "40%");

    let export = sandbox.path().join("incident.jsonl");
    sandbox.run(&["journal", "export", "1", "--output", "incident.jsonl"]).text();
    let elsewhere = Sandbox::new();
    let head = stored["journal"]["head"].as_str().unwrap();
    holds(fs::read_to_string(&export).unwrap().lines().next().unwrap(), head);
    for format in ["md", "html", "json"] {
        let report = sandbox.run(&["postmortem", "1", "--format", format]).text();
        let copy = elsewhere.run(&["postmortem", export.to_str().unwrap(), "--format", format]);
        assert_eq!(report, copy.text());
        assert!(report.contains(head) && !report.contains(PASSWORD));
        assert!(!report.contains("model-drafted</span></"), "no model wrote any of it");
    }

    let edited = fs::read_to_string(&export).unwrap().replacen("HighErrorRate", "LowErrorRate", 1);
    elsewhere.write("edited.jsonl", edited);
    let doubted = elsewhere.run(&["postmortem", "edited.jsonl"]);
    holds(&doubted.stdout, "> The hash chain is broken at event 2");
    doubted.fails(1, &["BROKEN"]);
}

#[test]
fn an_erased_incident_keeps_its_times_and_loses_its_words() {
    let sandbox = Sandbox::new();
    let served = closed_incident(&sandbox);
    served.run(&["journal", "erase", "INC-1"]).text();
    let report = served.run(&["postmortem", "1"]).text();
    holds(&report, "were erased");
    holds(&report, "to the last alert's end");
    assert!(!report.contains("onerror") && !report.contains("HighErrorRate"), "{report}");
}

#[test]
fn incidents_are_filtered_and_measured_over_a_period() {
    let sandbox = Sandbox::new();
    let served = closed_incident(&sandbox);
    served.alert(&json!({"service": "search", "name": "Slow", "summary": "Queries are slow"}));
    let ids = |filters: &str| {
        let arguments =
            Vec::from_iter(["incidents", "--json"].into_iter().chain(filters.split(' ')));
        let listed = served.run(&arguments).json();
        Vec::from_iter(listed.as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()))
            .join(" ")
    };
    for (filters, expected) in [
        ("--since 1h", "INC-2 INC-1"),
        ("--until 1h", ""),
        ("--since 2020-01-01 --limit 1", "INC-2"),
        ("--status closed", "INC-1"),
        ("--severity P2", "INC-1"),
        ("--service Search,cart", "INC-2"),
        ("--search 数据库", "INC-1"),
        ("--owner first-approver", ""),
    ] {
        assert_eq!(ids(filters), expected, "{filters}");
    }
    served.run(&["incidents", "--since", "lately"]).fails(2, &["--since lately"]);

    let stats = served.run(&["incidents", "--stats", "--since", "7d", "--json"]).json();
    let report = served.run(&["postmortem", "1", "--json"]).json();
    assert_eq!((&stats["incidents"], &stats["detect"]["measured"]), (&json!(2), &json!(2)));
    assert_eq!(stats["recover"]["median_seconds"], report["times"]["recover"]["seconds"]);
    assert_eq!(stats["decide"]["median_seconds"], Value::Null);
    holds(served.run(&["incidents", "--stats"]).text(), "recover     1 of 2");
}
