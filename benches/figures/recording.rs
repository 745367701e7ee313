//! An exported incident far larger than an engine would store. Its rows have no hashes, so a replay
//! marks its chain as broken, and shows it all the same.

use serde_json::{Value, json};

const SIZE: usize = 10_000;
const AT: &str = "2026-01-01T00:00:00Z";

/// 10,000 events, with 10,000 log patterns and a trace of 10,000 spans.
pub fn large() -> String {
    let pattern = |n| json!({"template": format!("pattern {n} took <*>"), "level": "warn", "count": n, "first": AT, "buckets": vec![n; 20]});
    let logs = json!({"lines": 5_000_000, "patterns": Vec::from_iter((0..SIZE).map(pattern))});
    let mut rows =
        vec![(json!({"kind": "incident_opened", "service": "shop", "opening": "alert"}), None)];
    for (kind, evidence) in [("logs", logs), ("traces", traces())] {
        let seq = rows.len() + 1;
        let slot = json!({"id": format!("e{seq}"), "kind": kind, "source": "files", "subject": "shop", "seq": seq, "at": AT, "took_ms": 1});
        rows.push((
            json!({"kind": "evidence_gathered", "slot": slot}),
            Some(json!({"evidence": {kind: evidence}})),
        ));
    }
    rows.extend((rows.len()..SIZE).map(|n| {
        let content = json!({"name": "Down", "labels": {"service": "shop", "pod": n.to_string()}, "annotations": {}});
        let alert = json!({"fingerprint": n.to_string(), "service": "shop", "severity": "error", "started_at": AT, "content": content});
        (json!({"kind": "alerts_fired", "alerts": [alert]}), None)
    }));
    let row = |(seq, (event, attachment)): (usize, (Value, Option<Value>))| {
        json!({
            "incident": "INC-1", "seq": seq, "kind": event["kind"], "version": 1, "at": AT, "actor": "engine",
            "payload": event.to_string(), "prev_hash": "", "hash": "",
            "attachment": attachment.map(|body| json!({"salt": "", "body": body.to_string()})),
        })
    };
    let header = json!({"guardian_export": 1, "events": SIZE, "head": ""});
    [header].into_iter().chain((1..).zip(rows).map(row)).map(|line| format!("{line}\n")).collect()
}

fn traces() -> Value {
    let span = |n: usize| {
        json!({
            "depth": n % 6, "service": "shop", "operation": format!("call {n}"), "span_id": n.to_string(),
            "start_ms": n, "duration_ms": 40, "self_ms": 1, "critical_ms": 1, "critical": true,
            "error": false, "culprit": false, "hidden": 0, "notes": [], "attributes": {},
        })
    };
    let trace = json!({
        "trace_id": "7f3a91c2", "start": AT, "duration_ms": SIZE, "roots": [], "reason": "", "repeats": [],
        "spans": SIZE, "error_spans": 0, "shared_spans": 0, "untimed_spans": 0, "span_ids": SIZE,
        "duplicates": 0, "orphans": 0, "cycles": 0,
        "rows": Vec::from_iter((0..SIZE).map(span)), "rows_left_out": 0,
    });
    json!({
        "trace_count": 1, "span_count": SIZE, "baseline_count": 0, "failed_count": 0, "errors": [], "notes": [],
        "latency": {"median_ms": 1, "p99_ms": 1, "slow": 0, "rule": "", "waits": []}, "typical": [trace],
    })
}
