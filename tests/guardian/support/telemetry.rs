//! A small recorded fault: for its last five minutes, `orders` fails and `checkout` fails with it.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Sandbox;

pub const PASSWORD: &str = "hunter2-hunter2";

/// The sources of a config whose folder holds the fault.
pub const SOURCES: &str = r#"
[[logs]]
kind = "file"
path = "logs/{service}.log"
[[traces]]
kind = "file"
path = "traces.jsonl"
[[metrics]]
kind = "file"
path = "metrics.csv"
"#;

/// Writes 45 minutes of it up to `end`, and gives the onset. `error` is what `orders` logs.
pub fn write_fault(sandbox: &Sandbox, folder: &str, end: Timestamp, error: &str) -> Timestamp {
    let mut metrics =
        "time,checkout/error_ratio,orders/error_ratio,orders/latency_p99_ms\n".to_owned();
    let (mut orders, mut checkout, mut traces) = <(String, String, String)>::default();
    for step in 0..=270 {
        let at = end - SignedDuration::from_secs(10 * (270 - step));
        let (is_bad, noise) = (step >= 240, (step * 7 % 5) as f64);
        let (errors, wait_ms) = if is_bad { (0.4, 2000.0) } else { (0.002, 40.0) };
        metrics += &format!("{at:.0},{},{errors},{}\n", errors / 2.0, wait_ms + noise);
        let trace = format!("{:032x}", 0xabc000 + step);
        let line = |level: &str, message: &str, service: &str| {
            let record = json!({"time": at, "level": level, "service": service, "msg": message, "trace_id": trace});
            format!("{record}\n")
        };
        checkout += &line("info", "order received", "checkout");
        orders += &match is_bad {
            true => line("error", &format!("{error} at postgres://app:{PASSWORD}@db"), "orders"),
            false => line("info", "order stored", "orders"),
        };
        let span = |id: &str, parent: &str, service: &str, inset: i64| {
            json!({
                "spanID": id, "parentSpanID": parent, "operationName": "POST /orders",
                "process": {"serviceName": service}, "startTime": at.as_microsecond() + inset,
                "duration": wait_ms as i64 * 1000 - 2 * inset,
                "tags": [{"key": "error", "value": is_bad}, {"key": "span.kind", "value": "server"}],
            })
        };
        let spans = [span("a", "", "checkout", 0), span("b", "a", "orders", 2000)];
        traces += &format!("{}\n", json!({"traceID": trace, "spans": spans}));
    }
    for (name, text) in [
        ("metrics.csv", metrics),
        ("logs/orders.log", orders),
        ("logs/checkout.log", checkout),
        ("traces.jsonl", traces),
    ] {
        sandbox.write(&format!("{folder}/{name}"), text);
    }
    end - SignedDuration::from_mins(5)
}
