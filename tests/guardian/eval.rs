//! `guardian eval` on each kind of recorded incident.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::model::{Asked, KEY, Model, Turn};
use crate::support::presets::BASE;
use crate::support::served::Served;
use crate::support::telemetry::{PASSWORD, write_fault};
use crate::support::tools::Fleet;
use crate::support::{Sandbox, holds};

/// Two cases of one fault in `orders`.
fn cases(config: &str, labels: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let end: Timestamp = "2025-03-01T12:00:00Z".parse().unwrap();
    for case in ["cases/telltale-name", "cases/second"] {
        let onset = write_fault(&sandbox, case, end, "pool exhausted");
        sandbox.write(&format!("{case}/case.json"), json!({"alert_time": onset}).to_string());
    }
    sandbox.write("cases/labels.csv", labels);
    sandbox.write("guardian.toml", config);
    sandbox
}

fn share(count: u64, of: u64) -> Value {
    json!({"count": count, "of": of})
}

#[test]
fn labelled_cases_are_scored_as_a_spreadsheet_saves_them() {
    let labels = "\u{feff}Spring cases\r\nCase; Root cause service;fix\r\ntelltale-name;cart | Orders;none\r\nsecond;checkout\r\n;;\r\n";
    let sandbox = cases(BASE, labels);
    let totals = &sandbox.run(&["eval", "cases", "--json"]).json()["totals"];
    assert_eq!((&totals["right_cause"], &totals["right_action"]), (&share(1, 2), &share(1, 1)));
    assert_eq!(totals["planners"], json!({"runbooks": 2}));
    let table = sandbox.run(&["eval", "cases", "--only", "second"]).text();
    holds(&table, "WRONG orders");
    holds(&table, "right cause         0 of 1 (0%)");
    assert!(!sandbox.path().join("data").exists());
}

#[test]
fn mistakes_in_a_folder_are_named_and_lose_no_other_case() {
    let sandbox = cases(BASE, "");
    for (labels, phrase) in [
        ("name,service\nsecond,orders", "must name the columns"),
        ("case,root_cause_service\n", "lists no case"),
        (
            "case,root_cause_service\nsecond,orders\nthird,orders",
            "line 3: \"third\" is not a folder",
        ),
        ("case,root_cause_service\n..,orders", "is not a folder inside"),
    ] {
        sandbox.write("cases/labels.csv", labels);
        sandbox.run(&["eval", "cases"]).fails(1, &["labels.csv", phrase]);
    }
    sandbox.write(
        "cases/labels.csv",
        "case,root_cause_service\nsecond,orders\ntelltale-name,orders|ordres",
    );
    sandbox.write("cases/second/case.json", r#"{"alert_time": "noon"}"#);
    let partial = sandbox.run(&["eval", "cases"]);
    holds(&partial.stdout, "1 of 1 (100%)");
    partial.fails(
        1,
        &[
            "\"ordres\" is no service",
            "second: cannot use its case.json",
            "1 case could not be run",
        ],
    );
    sandbox.run(&["eval", "--history"]).fails(1, &["no closed incident"]);
}

#[test]
fn a_demo_scenario_is_played_and_scored() {
    let sandbox = Sandbox::new();
    sandbox.write("guardian.toml", BASE);
    let scored = sandbox.run(&["eval", "--only", "missing-column", "--json"]).json();
    let case = &scored["cases"][0];
    assert_eq!(
        (&case["service"], &case["fix"]["tool"]),
        (&json!("checkout"), &json!("shop.migrate"))
    );
    assert_eq!(scored["totals"]["right_action"], share(1, 1));
}

#[test]
fn a_closed_incident_is_judged_by_the_fix_that_worked() {
    let sandbox = Sandbox::new();
    sandbox.write("guardian.toml", BASE);
    let served = Served::demo(&sandbox, "missing-column");
    served.approve(&served.pending("shop.migrate"));
    served.verdict(1, "recovered");
    served.event("incident_resolved", |_| true);
    let report = served.run(&["postmortem", "latest", "--json"]).json();
    holds(&report["summary"], "Recovery was verified after shop.migrate on orders.");
    assert!(report["times"].as_object().unwrap().values().all(Value::is_object), "{report}");

    let shop = fs::read_to_string(sandbox.path().join("data/demo/shop/guardian.toml")).unwrap();
    let score = |config: &str| {
        let file = sandbox
            .write("data/demo/shop/trial.toml", format!("{config}\n[model]\nprovider = 'none'"));
        served.run(&["eval", "--history", "--json", "--config", file.to_str().unwrap()]).json()
    };
    let same = score(&shop);
    assert_eq!(
        same["cases"][0]["expected"]["fixes"],
        json!([{"tool": "shop.migrate", "target": "orders"}])
    );
    assert_eq!(same["totals"]["right_action"], share(1, 1));
    // Without its runbooks, the planner could know the fix only from the incident's own outcome.
    let bare = score(&shop.replace(r#"runbooks = ["runbooks"]"#, ""));
    assert_eq!(bare["totals"]["right_action"], share(0, 1));
    let started = served.events().into_iter().filter(|event| event["kind"] == "execution_started");
    assert_eq!(started.count(), 1);
}

/// Reads once, then proposes a call that no rule covers and one that a rule does.
fn scripted(asked: &Asked) -> Turn {
    if asked.is_review() {
        return Turn::json(json!({"reason": "The logs bear it out.", "verdict": "agree"}));
    } else if asked.number == 0 {
        return Turn::Call(vec![("compare_metrics", json!({"service": "checkout"}))]);
    }
    let claim = |text: &str| json!({"claim": text, "citations": [asked.id_of("logs")]});
    let scale = |replicas: u32| {
        json!({
            "tool": "fleet.scale", "arguments": {"name": "orders", "replicas": replicas},
            "reason": "More room.", "expected_outcome": "", "how_to_verify": "", "depends_on": [],
        })
    };
    let hypothesis = json!({
        "cause": "The pool is too small", "service": "orders", "confidence": "high",
        "evidence_for": [claim("\"pool exhausted\" is logged"), claim("\"disk is full\" is logged")],
        "evidence_against": [],
    });
    Turn::json(json!({
        "hypotheses": [hypothesis], "summary": "Scale.", "look_at": [], "actions": [scale(500), scale(6)],
    }))
}

#[test]
fn a_models_plan_is_scored_and_nothing_runs() {
    let sandbox = cases("", "case,root_cause_service,fix\ntelltale-name,orders,fleet.scale");
    let (fleet, model) = (Fleet::start(&sandbox, ""), Model::start(scripted));
    let config = fs::read_to_string(sandbox.path().join("guardian.toml")).unwrap();
    sandbox
        .write("guardian.toml", config.replace("[model]\nprovider = \"none\"", &model.as_gemini()));
    sandbox.write("model.key", KEY);
    let scored = sandbox.run(&["eval", "cases", "--json"]).json();

    let (totals, asked) = (&scored["totals"], model.asked());
    assert_eq!(totals["planners"], json!({"first-001": 1}), "{scored}");
    assert_eq!(
        (&totals["right_cause"], &totals["right_action"]),
        (&share(1, 1), &share(1, 1)),
        "{scored}"
    );
    assert_eq!(totals["unsupported_claims"], share(1, 2), "{scored}");
    assert_eq!(totals["blocked_proposals"], share(1, 2), "{scored}");
    assert_eq!(totals["input_tokens"], asked.iter().map(Asked::tokens).sum::<usize>());
    holds(&asked[1].body, "Metrics of checkout");
    assert!(asked.iter().all(|one| !one.text.contains("telltale") && !one.text.contains(PASSWORD)));
    assert!(fleet.calls().is_empty());
}
