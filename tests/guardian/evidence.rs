//! Alerts and evidence from real programs, through the binary.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, free_ports, output_of};
use crate::support::kubernetes::Cluster;
use crate::support::mock::Mock;
use crate::support::presets::{BASE, preset};
use crate::support::served::Served;
use crate::support::{Sandbox, block_on, holds};

const RULES: &str = r#"
groups:
- name: shop
  rules:
  - alert: ErrorsAreUp
    expr: sum by (job) (rate(http_requests_total{code="500"}[10s])) / sum by (job) (rate(http_requests_total[10s])) > 0.05
"#;

/// A service's `/metrics`. Half of its requests fail while its `mode` file says so.
fn exporter(sandbox: &Sandbox) -> Mock {
    let (mode, counts) = (sandbox.write("flags/mode", "broken"), Mutex::new((0, 0)));
    block_on(Mock::start(move |_| {
        let (all, failed) = &mut *counts.lock().unwrap();
        *all += 20;
        *failed += if fs::read_to_string(&mode).unwrap() == "broken" { 10 } else { 0 };
        let (served, seconds) = (*all - *failed, f64::from(*all) / 4.0);
        let page = format!(
            "http_requests_total{{code=\"200\"}} {served}\nhttp_requests_total{{code=\"500\"}} {failed}\n\
             http_request_duration_seconds_bucket{{le=\"0.5\"}} {all}\n\
             http_request_duration_seconds_bucket{{le=\"+Inf\"}} {all}\n\
             http_request_duration_seconds_sum {seconds}\nhttp_request_duration_seconds_count {all}\n\
             process_resident_memory_bytes 1048576\n"
        );
        (200, page)
    }))
}

fn start(sandbox: &Sandbox, line: &str) -> Daemon {
    let mut words = line.split_whitespace();
    Daemon::start(Command::new(words.next().unwrap()).args(words), sandbox.path())
}

#[test]
#[ignore = "needs prometheus, prometheus-alertmanager and mcp-server-filesystem"]
fn a_real_rule_fires_through_alertmanager_and_its_own_expression_verifies_the_fix() {
    let (sandbox, laptop) = (Sandbox::new(), Sandbox::new());
    let service = exporter(&sandbox);
    let [prometheus, alertmanager] = free_ports().map(|port| format!("127.0.0.1:{port}"));
    let metrics = format!(
        "[[metrics]]\nkind = 'prometheus'\nurl = 'http://{prometheus}'\nrate_window = '10s'"
    );
    let actions =
        preset("filesystem", &[("folder", sandbox.path().join("flags").to_str().unwrap())]);
    let timing = "[evidence]\nlead = '1s'\nbaseline = '1m'\n[incidents]\nrefresh_every = '1s'";
    sandbox.write("guardian.toml", [BASE, &metrics, timing, &actions].join("\n"));
    let served = Served::start(&sandbox);

    let credentials = json!({"authorization": {"credentials_file": "data/ingest-token"}});
    let webhook = json!({"url": format!("{}/v1/alerts", served.url), "http_config": credentials});
    let route = json!({"receiver": "guardian", "group_wait": "0s", "group_interval": "1s"});
    let receivers = json!([{"name": "guardian", "webhook_configs": [webhook]}]);
    sandbox.write("alertmanager.yml", json!({"route": route, "receivers": receivers}).to_string());
    let targets = |address: &str| json!([{"targets": [address.trim_start_matches("http://")]}]);
    let settings = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [sandbox.write("rules.yml", RULES)],
        "alerting": {"alertmanagers": [{"static_configs": targets(&alertmanager)}]},
        "scrape_configs": [{"job_name": "checkout", "static_configs": targets(&service.url)}],
    });
    sandbox.write("prometheus.yml", settings.to_string());
    let _servers = [
        format!(
            "prometheus-alertmanager --config.file=alertmanager.yml --storage.path=silences \
             --web.listen-address={alertmanager} --cluster.listen-address="
        ),
        format!(
            "prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
             --web.listen-address={prometheus} --rules.alert.resend-delay=1s"
        ),
    ]
    .map(|line| start(&sandbox, &line));

    served.event("evidence_gathered", |event| event["slot"]["source"] == "prometheus");
    let figures = served.wait_for("a table with figures", || {
        let stored = served.run(&["journal", "export", "latest"]).json_lines();
        stored.iter().rev().find_map(|row| {
            let body: Value = serde_json::from_str(row["attachment"]["body"].as_str()?).ok()?;
            let rows = body["evidence"]["metrics"]["rows"].as_array()?;
            let now = [1, 4, 5, 7].map(|row| rows[row]["now"]["text"].clone());
            now.iter().all(|text| text != "no data").then_some(now)
        })
    });
    assert_eq!(figures, ["50%", "250ms", "495ms", "1 MiB"]);
    let trial = sandbox.run(&["check", "--service", "checkout"]);
    holds(trial.stdout, "errors 50%");

    let polling = format!(
        "{BASE}\n[[alerts]]\nkind = 'alertmanager'\nurl = 'http://{alertmanager}'\ninterval = '1s'"
    );
    laptop.write("guardian.toml", polling);
    let latecomer = Served::start(&laptop);
    let has_status = |engine: &Served, status| {
        let incidents = engine.run(&["incidents", "--json"]).json();
        (incidents[0]["service"] == "checkout" && incidents[0]["status"] == status).then_some(())
    };
    latecomer.wait_for("the alert that fired before it started", || has_status(&latecomer, "open"));

    served.wait_for_servers();
    served.propose("files.write_file", &json!({"path": "mode", "content": "mended"}));
    served.approve(&served.pending("files.write_file"));
    holds(served.verdict(1, "recovered"), "within its threshold");
    for engine in [&served, &latecomer] {
        engine.wait_for("the alert to resolve", || has_status(engine, "resolved"));
    }
}

#[test]
#[ignore = "needs openssl and prometheus"]
fn a_private_authority_is_trusted_only_when_the_config_names_it() {
    let (sandbox, [port]) = (Sandbox::new(), free_ports());
    let certify = |options: &str| {
        let request = format!("req -x509 -newkey rsa:2048 -nodes -days 1 {options}");
        output_of(
            Command::new("openssl").args(request.split_whitespace()).current_dir(sandbox.path()),
        )
    };
    certify("-subj /CN=authority -keyout ca.key -out ca.pem");
    certify(
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    sandbox.write("web.yml", "tls_server_config: {cert_file: server.pem, key_file: server.key}");
    sandbox.write("prometheus.yml", "{}");
    let line = format!(
        "prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
         --web.config.file=web.yml --web.listen-address=127.0.0.1:{port}"
    );
    let check = |auth: &str| {
        let source = format!("[[metrics]]\nkind = 'prometheus'\nurl = 'https://127.0.0.1:{port}'");
        sandbox.write("guardian.toml", [BASE, &source, auth].join("\n"));
        sandbox.run(&["check"])
    };
    let mut server = start(&sandbox, &line);
    server.wait_until(|| check("auth.ca_file = 'ca.pem'").code == Some(0));
    holds(check("").stdout, "name its authority in `auth.ca_file`");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kube-controller-manager and kubectl"]
fn an_alert_about_a_pod_gets_its_workload_with_kills_rollouts_and_events() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox);
    sandbox.write("guardian.toml", format!("{BASE}\n[kubernetes]\nkubeconfig = 'kubeconfig'"));
    let served = Served::start(&sandbox);
    cluster.kubectl("create deployment checkout --image=example.invalid/checkout:1");
    cluster.observe("deployment/checkout");
    cluster.kubectl("set image deployment/checkout checkout=example.invalid/checkout:2");
    let pods = served.wait_for("both pods", || {
        cluster.get("pods")["items"].as_array().filter(|pods| pods.len() == 2).cloned()
    });
    served
        .wait_for("an event", || cluster.kubectl("get events").contains("Scaled up").then_some(()));
    let pod = pods[0]["metadata"]["name"].as_str().unwrap();
    let status = json!({"status": {"containerStatuses": [{
        "name": "checkout", "image": "checkout", "imageID": "", "ready": false, "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    }]}});
    cluster.kubectl(&format!("patch pod {pod} --subresource=status --patch={status}"));
    holds(sandbox.run(&["check"]).text(), "of the namespace shop can be read");

    let labels = json!({"job": "kube-state-metrics", "namespace": "shop", "pod": pod});
    served.alert(&json!({"name": "KubePodCrashLooping", "labels": labels}));
    let state = served.evidence("workload");
    for phrase in [
        "Deployment shop/checkout: 0 ready of 1",
        "137 (OOMKilled)",
        "CrashLoopBackOff",
        "Scaled up",
    ] {
        holds(&state, phrase);
    }
    holds(
        served.evidence("suspects"),
        "revision 2, example.invalid/checkout:1 -> example.invalid/checkout:2",
    );
}

#[test]
fn a_watch_opens_an_early_warning_and_resolves_it() {
    let sandbox = Sandbox::new();
    let write = |latest_ms: u32| {
        let rows = (0..100).rev().map(|age| {
            let millis = if age < 5 { latest_ms } else { 100 + age % 7 };
            format!("{},{millis}\n", Timestamp::now().as_second() - i64::from(age) * 30)
        });
        let draft =
            sandbox.write("draft", format!("time,web/latency_p99_ms\n{}", String::from_iter(rows)));
        fs::rename(draft, sandbox.path().join("web.csv")).unwrap();
    };
    write(900);
    let settings = "metrics = [{ kind = 'file', path = 'web.csv' }]\nwatches = [{ service = 'web', interval = '200ms' }]";
    sandbox.write("guardian.toml", [settings, BASE].join("\n"));
    let served = Served::start(&sandbox);
    holds(served.evidence("metrics"), "900ms");
    holds(Value::from(served.events()), "Early warning");
    write(100);
    served.event("alerts_resolved", |_| true);
}
