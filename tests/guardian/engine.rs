//! The loop without a screen: `serve`, the webhook, `incidents`, `action` and `replay`.

use serde_json::{Value, json};

use crate::support::served::Served;
use crate::support::tools::{Fleet, alert, approve_and_wait, replicas};
use crate::support::{Sandbox, holds};

const RUNBOOK: &str = "---
when: { labels: { alertname: HighLatency } }
summary: '{service} is short of replicas.'
actions:
  - tool: fleet.scale
    args: { name: '{service}', replicas: 4 }
    reason: More replicas share the load.
---
# High latency
";

fn planned(sandbox: &Sandbox, more: &str) -> Fleet {
    sandbox.write("runbooks/latency.md", RUNBOOK);
    Fleet::start(
        sandbox,
        &format!("{more}\n[knowledge]\nrunbooks = ['runbooks']\n[verify]\nevery = '200ms'"),
    )
}

#[test]
fn an_alert_leads_to_a_plan_one_approved_call_and_a_verified_recovery() {
    let sandbox = Sandbox::new();
    let fleet = planned(&sandbox, "");
    let engine = Served::start(&sandbox);
    engine.alert(&alert("checkout", "firing"));
    let action = engine.pending("fleet.scale");
    assert_eq!(action["args"], replicas(4));
    holds(
        engine.run(&["action", "list", "INC-1"]).text(),
        "guardian action approve INC-1 1 --digest",
    );
    engine
        .run(&["action", "approve", "INC-1", "1", "--digest", "0000"])
        .fails(1, &["list it again"]);
    assert_eq!(fleet.calls(), [] as [Value; 0]);

    let approve = approve_and_wait("1", &action);
    holds(engine.run(&approve).text(), "succeeded");
    engine.run(&approve).fails(1, &["already approved"]);
    engine.alert(&alert("checkout", "resolved"));
    engine.verdict(1, "recovered");
    assert_eq!(fleet.calls(), [replicas(4)]);

    let live = engine.events();
    drop(engine);
    let listed = sandbox.run(&["incidents", "--json"]).json();
    assert_eq!(
        (&listed[0]["id"], &listed[0]["status"], &listed[0]["alerts"]),
        (&json!("INC-1"), &json!("resolved"), &json!(1))
    );
    assert_eq!(sandbox.run(&["replay", "INC-1", "--json"]).json_lines()[..live.len()], live);
    holds(sandbox.run(&["replay", "latest"]).text(), "after #1, recovered");
}

#[test]
fn an_edited_action_runs_as_edited_and_can_be_undone() {
    let sandbox = Sandbox::new();
    let fleet = planned(&sandbox, "");
    let engine = Served::start(&sandbox);
    engine.alert(&alert("checkout", "firing"));
    engine.pending("fleet.scale");
    let edit = |count| {
        engine.run(&[
            "action",
            "edit",
            "INC-1",
            "1",
            "--json",
            "--args",
            &replicas(count).to_string(),
        ])
    };
    edit(50).fails(1, &["maximum of 20"]);
    engine.approve(&edit(6).json());
    engine.action(1, "succeeded");
    engine.approve(&engine.run(&["action", "undo", "INC-1", "1", "--json"]).json());
    engine.action(2, "succeeded");
    assert_eq!(fleet.calls(), [replicas(6), replicas(2)]);
}

#[test]
fn what_is_blocked_rejected_expired_or_halted_never_runs() {
    let sandbox = Sandbox::new();
    let fleet = planned(&sandbox, "");
    let engine = Served::start(&sandbox);
    engine.alert(&alert("checkout", "firing"));
    let digest = engine.pending("fleet.scale")["digest"].as_str().unwrap().to_owned();
    let approve = |number| engine.run(&["action", "approve", "INC-1", number, "--digest", &digest]);
    engine.run(&["action", "halt"]).text();
    approve("1").fails(1, &["halted"]);
    engine.run(&["action", "resume"]).text();
    engine.run(&["action", "reject", "INC-1", "1", "--reason", "not the cause"]).text();
    approve("1").fails(1, &["rejected #1: not the cause"]);
    engine.run(&["action", "propose", "INC-1", "fleet.state"]).fails(1, &["not on the allow-list"]);
    approve("2").fails(1, &["blocked"]);
    approve("9").fails(1, &["has no action 9"]);
    engine
        .run(&["action", "propose", "INC-1", "fleet.scale", "--args", "[]"])
        .fails(2, &["JSON object"]);
    drop(engine);

    let hasty = planned(&sandbox, "[actions]\nexpire_after = '1s'");
    let engine = Served::start(&sandbox);
    let number = engine.propose("fleet.scale", &replicas(3))["number"].as_u64().unwrap();
    engine.action(number, "expired");
    assert_eq!(fleet.calls().len() + hasty.calls().len(), 0);
}

#[test]
fn an_approval_is_void_when_someone_else_changed_the_target_first() {
    let sandbox = Sandbox::new();
    let fleet = planned(&sandbox, "");
    let engine = Served::start(&sandbox);
    engine.alert(&alert("checkout", "firing"));
    let action = engine.pending("fleet.scale");
    fleet.scale(replicas(9));
    engine.approve(&action);
    holds(&engine.action(1, "voided")["reason"], "has changed since the review");
    assert_eq!(fleet.calls(), [replicas(9)]);
}

#[test]
fn a_fix_that_does_not_help_leads_to_a_new_plan() {
    let sandbox = Sandbox::new();
    sandbox.write("runbooks/latency.md", RUNBOOK);
    Fleet::start(
        &sandbox,
        "[knowledge]\nrunbooks = ['runbooks']\n[verify]\nevery = '200ms'\nwithin = '1s'\nhealthy_for = '1s'",
    );
    let engine = Served::start(&sandbox);
    engine.alert(&alert("checkout", "firing"));
    engine.approve(&engine.pending("fleet.scale"));
    engine.verdict(1, "not_recovered");
    engine.event("plan_proposed", |event| event["plan"]["version"] == 2);
}

#[test]
fn the_webhook_says_why_it_refuses_a_body() {
    let sandbox = Sandbox::new();
    Fleet::start(&sandbox, "");
    let engine = Served::start(&sandbox);
    let (token, firing) = (engine.ingest_token(), alert("checkout", "firing").to_string());
    let cases = [
        ("wrong", firing, 401, "token"),
        (&token, "{\"alerts\": [".into(), 400, "line 1"),
        (&token, "{\"colour\": 1}".into(), 400, "not an alert"),
        (&token, " ".repeat(5 << 20), 413, "4 MiB"),
    ];
    for (token, body, status, reason) in cases {
        let answer = engine.post("/v1/alerts", token, body).unwrap();
        assert_eq!(answer.0, status, "{}", answer.1);
        holds(answer.1, reason);
    }
    assert_eq!(engine.run(&["incidents", "--json"]).json(), json!([]));
}

#[test]
fn a_folder_has_one_engine_and_decisions_need_it() {
    let sandbox = Sandbox::new();
    Fleet::start(&sandbox, "");
    assert_eq!(sandbox.run(&["incidents", "--json"]).json(), json!([]));
    sandbox.run(&["replay", "latest"]).fails(1, &["no incident"]);
    sandbox.run(&["tui"]).fails(1, &["needs a terminal", "guardian serve"]);
    let engine = Served::start(&sandbox);
    sandbox.run(&["serve"]).fails(1, &["already runs"]);
    engine.alert(&alert("checkout", "firing"));
    drop(engine);
    sandbox.run(&["action", "list", "INC-7"]).fails(1, &["there is no INC-7"]);
    sandbox.run(&["action", "propose", "INC-1", "fleet.scale"]).fails(1, &["no engine runs"]);
}

#[test]
fn a_bad_config_names_the_file_the_line_and_the_fix() {
    let cases = [
        (
            "environment = 'prod'\n[server]\nlisen = '127.0.0.1:0'",
            "line 3",
            "did you mean `listen`",
        ),
        ("[[logs]]\nkind = 'file'\n\npth = 'a.log'", "line 4", "did you mean `path`"),
        ("[[allow]]\ntool = 'shop.fix'\nrisk = 'lo'", "line 3", "did you mean `low`"),
        ("\n[[allow]]\ntool = 'shop.fix'\nrisk = 'low'", "line 2", "add [mcp.shop]"),
        ("environment = “prod”", "line 1", "straight ones"),
        ("[verify]\nwithin = '5'", "line 2", "write 30s"),
    ];
    for (config, line, fix) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("guardian.toml", config);
        sandbox.run(&["incidents"]).fails(2, &["guardian.toml", line, fix]);
    }
}
