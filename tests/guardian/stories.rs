//! Two incidents from alert to verified recovery, through the binary and against real programs.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::kubernetes::Cluster;
use crate::support::postgres::Postgres;
use crate::support::presets::{BASE, CHANNEL, Hosted, TICKET, preset};
use crate::support::served::Served;
use crate::support::{Sandbox, holds};

const APPLICATION: &str = include_str!("stories/orders.py");
const SOURCES: &str = r#"
[knowledge]
runbooks = ["runbooks"]
[[logs]]
kind = "file"
path = "{service}.log"
[[metrics]]
kind = "file"
path = "{service}.csv"
[[repositories]]
service = "checkout"
path = "shop"
"#;

#[test]
#[ignore = "needs git, python3, postgres, postgres-mcp, mcp-atlassian and mcp-server-slack"]
fn a_missing_column_is_added_in_postgres_and_a_ticket_and_a_message_go_out() {
    let (sandbox, postgres, hosted) = (Sandbox::new(), Postgres::start(), Hosted::start());
    postgres.run("CREATE TABLE orders (id serial, cents int)").unwrap();
    let first_release = APPLICATION.replace(", email", "").replace(", 'buyer'", "");
    sandbox.write("shop/app/orders.py", first_release);
    sandbox.commit("shop", "Take orders");
    sandbox.write("shop/app/orders.py", APPLICATION);
    sandbox.commit("shop", "Store the buyer's email");
    sandbox.write("runbooks/missing-column.md", include_str!("stories/missing-column.md"));
    let database = preset("postgres", &[("tables", "orders"), ("DATABASE_URI", &postgres.url)]);
    let settings = [BASE, SOURCES, &database, &hosted.atlassian(), &hosted.slack(&sandbox)];
    sandbox.write("guardian.toml", settings.join("\n"));
    let served = Served::start(&sandbox);
    served.wait_for_servers();

    let mut python = Command::new("python3");
    let mut application =
        Daemon::start(python.args(["shop/app/orders.py", &postgres.url]), sandbox.path());
    let log = || fs::read_to_string(sandbox.path().join("checkout.log")).unwrap_or_default();
    application.wait_until(|| log().contains("does not exist"));
    served.alert(&json!({
        "service": "checkout",
        "name": "OrdersFailing",
        "condition": "checkout/error_ratio > 0.05",
    }));

    let fix = served.action(1, "pending");
    assert_eq!(fix["args"]["sql"], "ALTER TABLE orders ADD COLUMN email text");
    holds(served.evidence("table schema"), "'column': 'cents'");
    holds(served.evidence("code"), "INSERT INTO orders (cents, email)");
    holds(served.evidence("changes"), "Store the buyer's email");
    assert_eq!(postgres.run("SELECT count(*) FROM orders").unwrap(), "0");
    served.approve(&fix);
    served.verdict(1, "recovered");
    assert_eq!(postgres.run("SELECT DISTINCT email FROM orders").unwrap(), "buyer");

    served.approve(&served.action(2, "pending"));
    let message = served.action(3, "pending");
    let text = format!("checkout takes orders again. Follow-up: {TICKET}");
    assert_eq!(message["args"]["text"], text);
    served.approve(&message);
    let done = served.action(3, "succeeded");
    let [ticket] = hosted.received("/rest/api/2/issue").try_into().unwrap();
    holds(&ticket["fields"]["summary"], "orders.email");
    assert_eq!(
        hosted.received("/api/chat.postMessage"),
        [json!({"channel": CHANNEL, "text": text})]
    );
    print_time_to(&served, &done["execution"]["finished_at"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kube-controller-manager and kubectl"]
fn a_bad_rollout_is_undone_on_a_real_api_server_and_the_undo_can_be_undone() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox);
    let image = || {
        let deployment = cluster.get("deployment/checkout");
        deployment["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    let is_rolled_out = || start_pods(&cluster, GOOD_IMAGE);
    cluster.kubectl(&format!("create deployment checkout --replicas=2 --image={GOOD_IMAGE}"));
    sandbox.write("runbooks/stuck-rollout.md", include_str!("stories/stuck-rollout.md"));
    let sources = "[knowledge]\nrunbooks = ['runbooks']\n[kubernetes]\nnamespace = 'shop'";
    let actions = preset("kubernetes", &[("namespaces", "shop")]);
    sandbox.write("guardian.toml", [BASE, sources, &actions].join("\n"));
    let served = Served::start(&sandbox);
    served.wait_for("the first rollout", || is_rolled_out().then_some(()));

    cluster.kubectl(&format!("set image deployment/checkout checkout={BAD_IMAGE}"));
    cluster.observe("deployment/checkout");
    assert!(!is_rolled_out());
    let alert = |status: &str| {
        let labels = json!({"namespace": "shop", "deployment": "checkout"});
        json!({"name": "KubeDeploymentRolloutStuck", "labels": labels, "status": status})
    };
    served.alert(&alert("firing"));
    let fix = served.action(1, "pending");
    holds(served.evidence("workload"), BAD_IMAGE);
    holds(&fix["review"]["diff"], &format!("+pod.containers.checkout.image: {GOOD_IMAGE}"));
    assert_eq!((&fix["target"], image()), (&json!("shop/checkout"), json!(BAD_IMAGE)));
    served.approve(&fix);
    served.action(1, "succeeded");
    served.wait_for("the rollback", || is_rolled_out().then_some(()));
    served.alert(&alert("resolved"));
    print_time_to(&served, &served.verdict(1, "recovered")["at"]);
    assert_eq!(image(), GOOD_IMAGE);

    served.run(&["action", "undo", "latest", "1"]).text();
    served.approve(&served.action(2, "pending"));
    served.action(2, "succeeded");
    assert_eq!(image(), BAD_IMAGE);

    cluster.observe("deployment/checkout");
    let target = json!({"namespace": "shop", "name": "checkout"});
    let stale = served.propose("kubernetes.rollout_undo", &target);
    cluster.kubectl("rollout undo deployment/checkout");
    cluster.observe("deployment/checkout");
    served.approve(&stale);
    served.action(3, "voided");
    assert_eq!(image(), GOOD_IMAGE);
}

const GOOD_IMAGE: &str = "example.invalid/checkout:1";
const BAD_IMAGE: &str = "example.invalid/checkout:2";

/// Stands in for a kubelet that can run only this image. Returns whether the rollout is complete.
fn start_pods(cluster: &Cluster, image: &str) -> bool {
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in cluster.get("pods")["items"].as_array().unwrap() {
        if pod["spec"]["containers"][0]["image"] == image && pod["status"]["phase"] == "Pending" {
            let name = pod["metadata"]["name"].as_str().unwrap();
            cluster.kubectl(&format!("patch pod {name} --subresource=status --patch={ready}"));
        }
    }
    cluster.kubectl("rollout status deployment/checkout --watch=false").contains("successfully")
}

/// Shown with `--nocapture`.
fn print_time_to(served: &Served, end: &Value) {
    let time = |at: &Value| at.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let took = time(end).duration_since(time(&served.events()[0]["at"]));
    println!("from the alert to the end: {:.1} s", took.as_secs_f64());
}
