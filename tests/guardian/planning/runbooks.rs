//! The planner that needs no model.

use super::*;
use crate::support::holds;

pub const NO_MODEL: &str = "[model]\nprovider = 'none'\n";

#[test]
fn a_runbook_plans_the_same_however_it_was_saved_and_a_broken_one_is_named() {
    let scene = Scene::new(NO_MODEL);
    let utf16 = format!("\u{feff}{}", RUNBOOK.replace('\n', "\r\n"));
    scene.sandbox.write(
        "runbooks/pool.md",
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    scene.sandbox.write("runbooks/team/typo.md", RUNBOOK.replace("summary", "sumary"));
    let served = scene.start();
    let plan = plan(&served, 1);
    assert_eq!(plan["content"]["summary"], "The pool orders of checkout is too small.");
    holds(&plan["content"]["hypotheses"][0]["supporting"][0]["text"], "was logged 40 times");
    holds(&plan["content"]["notices"][0], "typo.md");
    holds(&plan["content"]["notices"][0], "line 3");
    assert_eq!(served.action(1, "pending")["args"], json!({"service": "checkout", "replicas": 4}));
}

#[test]
fn a_rejected_fix_gives_way_to_its_alternative_and_then_to_an_honest_end() {
    let scene = Scene::new(NO_MODEL);
    let alternative = "alternatives: [{ tool: ops.scale, args: { service: checkout, replicas: '{labels.most}' } }] }";
    scene
        .sandbox
        .write("runbooks/pool.md", RUNBOOK.replace("reason: More replicas. }", alternative));
    let served = Served::start(&scene.sandbox);
    served.alert(&json!({"service": "checkout", "name": "HighErrorRate", "labels": {"most": "8"}}));
    for (number, replicas) in [(1, 4), (2, 8)] {
        assert_eq!(served.action(number, "pending")["args"]["replicas"], replicas);
        served.run(&["action", "reject", "latest", &number.to_string()]).text();
        served.run(&["incident", "replan", "latest"]).text();
    }
    holds(&plan(&served, 3)["content"]["summary"], "no fix left");
}

#[test]
fn with_no_matching_runbook_the_plan_says_what_to_look_at_and_a_new_file_counts_at_once() {
    let scene = Scene::new(NO_MODEL);
    scene
        .sandbox
        .write("runbooks/pool.md", RUNBOOK.replace("when: {", "when: { labels: { team: [a, b] },"));
    let served = scene.start();
    let unknown = plan(&served, 1);
    assert_eq!(unknown["planner"], json!({"kind": "runbook", "runbook": null}));
    holds(&unknown["content"]["look_at"], "pool orders exhausted");
    assert_eq!(served.run(&["action", "list", "latest", "--json"]).json(), json!([]));
    scene.sandbox.write("runbooks/new.md", RUNBOOK);
    served.run(&["incident", "replan", "latest"]).text();
    assert_eq!(plan(&served, 2)["planner"]["runbook"], "new");
}
