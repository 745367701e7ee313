//! What the planner with no model makes of findings, under the shipped presets.

use std::path::Path;

use serde_json::{Value, json};

use super::{OfferedTool, PlanInput, runbook};
use crate::config::{Config, presets};
use crate::diagnosis::Confidence;
use crate::diagnosis::{Diagnosis, Finding, RankingVerdict};
use crate::incident::{
    Evidence, EvidenceId, EvidenceItem, EvidenceKind, Outcome, Proposal, ToolDefinition,
};
use crate::knowledge::runbook::Runbook;
use crate::mcp_servers::{Credentials, Kubernetes, Toolbox};
use crate::policy::Scope;
use crate::workflow::testing::{Core, FIRST, id};

/// A preset's `choices`, as supervisord would list them.
const PROCESSES: [&str; 3] = ["gateway", "pricing:pricing-1", "pricing:pricing-2"];
/// The rules that `guardian init` wrote before tools could serve remedies, on a renamed server.
const EARLIER_RULES: &str = r#"
[mcp.prod]
command = ["guardian", "mcp", "kubernetes"]
[[allow]]
tool = "prod.rollout_undo"
risk = "high"
args = { namespace = { enum = ["default"] }, name = {} }
target = "{namespace}/{name}"
[[allow]]
tool = "prod.rollout_restart"
risk = "medium"
args = { namespace = { enum = ["default"] }, name = {} }
"#;

fn preset(names: &str) -> String {
    let render = |name| presets::find(name).unwrap().render(&Default::default()).unwrap();
    names.split(' ').map(render).collect()
}

fn finding(check: &str, fields: Value) -> Finding {
    let finding = json!({
        "check": check, "service": "pricing", "summary": format!("pricing has {check}"),
        "fix": "Mend it", "is_symptom": fields["is_symptom"] == true, "object": fields["object"],
        "fields": fields,
    });
    serde_json::from_value(finding).unwrap()
}

fn definition(tool: &str) -> ToolDefinition {
    let own = Kubernetes::new(Credentials::ServiceAccount).tools();
    let own = own.iter().find(|own| tool.ends_with(&format!(".{}", own.name)));
    let listed = json!({"properties": {"process": {"enum": PROCESSES}}});
    let input_schema = own.map_or(listed, |own| json!(own.input_schema));
    ToolDefinition { name: tool.into(), description: Default::default(), input_schema }
}

/// The alert is on gateway, and the ranking blames pricing.
fn input(core: &Core, findings: &[Finding]) -> PlanInput {
    let incident = core.incident(FIRST).clone();
    let mut names = Vec::from_iter(core.policy.rules.iter().map(|rule| rule.tool.as_str()));
    names.dedup();
    let definitions = Vec::from_iter(names.into_iter().map(definition));
    let scope = Scope { incident: &incident, log_lines: &[] };
    let tools = OfferedTool::all(&definitions, &core.policy, scope);
    let (evidence, environment) = Default::default();
    let mut input =
        PlanInput { incident, evidence, tools, environment, model_allowed: false, now: core.now };
    let suspect = json!({"service": "pricing", "score": 0.9, "reasons": []});
    let suspect = serde_json::from_value(suspect).unwrap();
    let diagnosis = Diagnosis {
        verdict: RankingVerdict::Suspect,
        confidence: Some(Confidence::Medium),
        suspects: vec![suspect],
        findings: findings.to_vec(),
        ..Diagnosis::default()
    };
    let item = EvidenceItem {
        kind: EvidenceKind::Suspects,
        source: "ranking".into(),
        subject: "gateway".into(),
        query: Default::default(),
        evidence: Some(Evidence::Suspects(diagnosis)),
        problem: None,
        is_sound: true,
        took_ms: 0,
    };
    input.add(EvidenceId(1), item);
    input
}

fn paged(config: &str) -> Core {
    let mut core = Core::new(config);
    core.fire("gateway", "HighErrorRate");
    core
}

fn plan(config: &str, findings: &[Finding]) -> Proposal {
    runbook::plan(&input(&paged(config), findings), &[], &[])
}

fn calls(proposal: &Proposal) -> String {
    let calls = proposal.steps.iter().map(|step| &step.call);
    Vec::from_iter(calls.map(|call| format!("{} {}", call.tool, call.describe_args()))).join("; ")
}

#[track_caller]
fn offers(config: &str, findings: &[Finding], wanted: &[&str]) {
    let offered = calls(&plan(config, findings));
    assert_eq!(offered.is_empty(), wanted.is_empty(), "{findings:?}: {offered}");
    assert!(wanted.iter().all(|part| offered.contains(part)), "{findings:?}: {offered}");
}

#[test]
fn off_kubernetes_each_finding_gets_the_narrowest_call_that_a_preset_serves() {
    let config = preset("supervisord postgres deploy");
    let cases: [(&str, Value, &[&str]); 10] = [
        ("bad_instance", json!({"instance": "pricing-2"}), &["restart ", "pricing:pricing-2"]),
        ("instance_down", json!({"instance": "127.0.0.1:80"}), &["start_group", "pricing"]),
        ("dependency_refuses", json!({}), &["supervisord.start_group"]),
        ("dependency_refuses", json!({"is_symptom": true}), &[]),
        ("pool_exhausted", json!({}), &["restart_group"]),
        ("recent_release", json!({"previous_version": "1.4.0"}), &["deploy.release", "1.4.0"]),
        ("lock_held", json!({"pid": 42}), &["pg_terminate_backend", "pid = 42"]),
        ("slow_statement", json!({"table": "orders", "column": "at"}), &["INDEX ON orders (at)"]),
        ("slow_statement", json!({"table": "users", "column": "at"}), &[]),
        ("disk_full", json!({"instance": "pricing-2"}), &[]),
    ];
    for (check, fields, wanted) in cases {
        offers(&config, &[finding(check, fields)], wanted);
    }
}

#[test]
fn on_kubernetes_a_finding_s_fields_choose_the_fix() {
    let patch = |path| json!({"patch_kind": "Deployment", "patch_name": "pricing", "patch_path": path, "patch_value": 80});
    let cases: [(&str, Value, &[&str]); 10] = [
        ("image_not_found", json!({"previous_revision": 2}), &["rollout_undo", "to_revision=2"]),
        ("image_not_found", json!({}), &[]),
        ("container_crashes", json!({"pod": "pricing-x7"}), &[]),
        (
            "container_out_of_memory",
            json!({"suggested_memory_limit": "1Gi"}),
            &["resources", "1Gi"],
        ),
        ("scaled_to_zero", json!({"replicas": 0, "suggested_replicas": 1}), &["replicas=1"]),
        ("probe_wrong_port", patch("/spec/probe"), &["kubernetes.patch", "value=80"]),
        ("service_account_missing", patch("/spec/template/spec/serviceAccountName"), &[]),
        ("rollout_paused", patch("/spec/paused"), &[]),
        ("nodes_cordoned", json!({"node": "node-1"}), &["kubernetes.uncordon", "node-1"]),
        ("node_under_pressure", json!({"node": "node-1"}), &["kubernetes.cordon"]),
    ];
    for (check, mut fields, wanted) in cases {
        fields["namespace"] = "default".into();
        offers(&preset("kubernetes"), &[finding(check, fields)], wanted);
    }
}

#[test]
fn nothing_is_restarted_for_a_lock_or_a_surge() {
    let config = preset("supervisord kubernetes");
    let pool = finding("pool_exhausted", json!({}));
    let lock = finding("lock_held", json!({"pid": 42}));
    offers(&config, &[lock.clone(), pool.clone()], &[]);
    offers(&config, &[pool, lock], &[]);
    offers(&config, &[finding("traffic_surge", json!({"namespace": "default"}))], &[]);
}

#[test]
fn rules_that_name_no_remedy_serve_one_without_the_arguments_that_they_do_not_list() {
    let release = |kind| {
        let fields = json!({"namespace": "default", "previous_revision": 4, "workload_kind": kind});
        [finding("recent_release", fields)]
    };
    let offered = plan(EARLIER_RULES, &release("Deployment"));
    let arguments = Value::from(offered.steps[0].call.args.clone());
    assert_eq!(arguments, json!({"namespace": "default", "name": "pricing"}));
    // Without its kind, the call would reach a Deployment of that name.
    offers(EARLIER_RULES, &release("StatefulSet"), &[]);
    offers(&preset("kubernetes"), &release("StatefulSet"), &["StatefulSet", "to_revision"]);

    let pod = [finding("bad_instance", json!({"namespace": "default", "instance": "pricing-x7"}))];
    offers(EARLIER_RULES, &pod, &["prod.rollout_restart"]);
    offers(&preset("kubernetes"), &pod, &["delete_pod", "pricing-x7"]);
}

#[test]
fn the_rule_that_is_suggested_allows_the_fix_and_the_command_is_quoted() {
    let server = "[mcp.kubernetes]\ncommand = ['true']\n[mcp.postgres]\ncommand = ['true']\n";
    for (found, command) in [
        (
            finding("bad_version", json!({"namespace": "shop"})),
            "kubectl -n shop rollout undo Deployment/pricing",
        ),
        (finding("lock_held", json!({"pid": 42})), "psql -c 'SELECT pg_terminate_backend(42)'"),
        (
            finding("bad_node", json!({"namespace": "shop", "node": "a'; b"})),
            r"kubectl cordon 'a'\''; b'",
        ),
    ] {
        let found = [found];
        let proposal = plan(server, &found);
        let [fix] = &proposal.text.by_hand[..] else { panic!("{proposal:?}") };
        assert_eq!((&fix.commands[..], calls(&proposal)), (&[command.into()][..], String::new()));
        let config = format!("{server}{}", fix.allowed_by);
        Config::parse(&config, Path::new("guardian.toml")).unwrap();
        let allowed = plan(&config, &found);
        assert_eq!((allowed.steps.len(), allowed.text.by_hand.len()), (1, 0), "{config}");
    }
    let stopped = plan("", &[finding("instance_down", json!({"instance": "127.0.0.1:80"}))]);
    assert_eq!(stopped.text.by_hand[0].commands[0], "systemctl start pricing");
    assert!(stopped.text.by_hand[0].allowed_by.contains("--preset supervisord"));
}

#[test]
fn a_team_s_runbook_wins_and_takes_the_finding_s_values() {
    let text = "---\nwhen: { finding: [disk_full, bad_instance] }\nsummary: 'See {finding.instance}'\n\
        actions: [{ remedy: restart_service }]\n---";
    let own = [Runbook::parse("ours", text).unwrap()];
    let core = paged(&preset("supervisord"));
    let found = [finding("bad_instance", json!({"instance": "pricing-2"}))];
    let proposal = runbook::plan(&input(&core, &found), &own, &[]);
    assert_eq!(proposal.text.summary, "See pricing-2");
    assert_eq!(proposal.steps[0].call.args["group"], "pricing");
    let other = runbook::plan(&input(&core, &[finding("memory_leak", json!({}))]), &own, &[]);
    assert_eq!(other.planner.to_string(), "runbook built-in/leak");
}

#[test]
fn confidence_follows_the_evidence() {
    let elsewhere = Finding { service: "gateway".into(), ..finding("disk_full", json!({})) };
    let symptom_elsewhere = Finding { is_symptom: true, ..elsewhere.clone() };
    for (found, service, confidence) in [
        (finding("disk_full", json!({})), "pricing", Confidence::High),
        (finding("recent_release", json!({})), "pricing", Confidence::Medium),
        (finding("recent_release", json!({"is_symptom": true})), "pricing", Confidence::Low),
        (elsewhere, "gateway", Confidence::Medium),
        (symptom_elsewhere, "pricing", Confidence::Medium),
    ] {
        let likeliest = &plan("", &[found]).text.hypotheses[0];
        let blamed = likeliest.service.as_deref();
        assert_eq!((blamed, likeliest.confidence), (Some(service), confidence), "{likeliest:?}");
    }
    assert_eq!(plan("", &[]).text.look_at, ["what last changed in pricing"]);
}

#[test]
fn a_service_in_another_cluster_gets_no_call_through_this_cluster_s_rules() {
    for (service, calls) in [("west/default/pricing", 1), ("east/default/pricing", 0)] {
        let found = Finding { service: service.into(), ..finding("bad_version", json!({})) };
        let mut input = input(&paged(&preset("kubernetes")), &[found]);
        input.incident.location.cluster = Some("west".into());
        let proposal = runbook::plan(&input, &[], &[]);
        assert_eq!(proposal.steps.len(), calls, "{service}");
        assert!(proposal.steps.iter().all(|step| step.call.args["name"] == "pricing"));
    }
}

#[test]
fn a_rollback_is_not_itself_rolled_back() {
    let mut core = paged(&preset("deploy"));
    let release = |previous| [finding("recent_release", json!({"previous_version": previous}))];
    let first = runbook::plan(&input(&core, &release("1.4.0")), &[], &[]);
    core.plan(FIRST, &[first.steps[0].call.clone()]);
    core.run(id(1), Outcome::Succeeded, "done");
    assert_eq!(calls(&runbook::plan(&input(&core, &release("1.5.0")), &[], &[])), "");
}
