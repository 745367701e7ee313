//! `guardian init` and `guardian check`.

use std::fs;

use serde_json::Value;

use crate::support::daemon::free_ports;
use crate::support::mock::Mock;
use crate::support::presets::BASE;
use crate::support::{Finished, Sandbox, block_on, holds};

fn init(sandbox: &Sandbox, flags: &str) -> Finished {
    let words = "init --config guardian.toml".split(' ').chain(flags.split_whitespace());
    sandbox.run(&Vec::from_iter(words))
}

#[test]
fn init_writes_a_config_that_check_accepts_and_never_replaces_one_unasked() {
    let sandbox = Sandbox::new();
    let mock = block_on(Mock::start(|asked| match asked.path.as_str() {
        "/api/v2/alerts" => (200, "[]".into()),
        _ => (200, r#"{"status": "success", "data": {"result": [{"values": [[1, "3"]]}]}}"#.into()),
    }));
    sandbox.write("logs/web.log", "2026-03-01T12:00:00Z INFO up\n");
    let url = &mock.url;
    let flags =
        format!("--model none --alertmanager {url} --prometheus {url} --logs logs/{{service}}.log");
    holds(init(&sandbox, &flags).text(), "guardian check");
    let checked = sandbox.run(&["check"]).text();
    ["0 firing", "3 scraped targets", "1 file"].iter().for_each(|phrase| holds(&checked, phrase));
    init(&sandbox, "--model none").fails(1, &["exists", "--force"]);
    init(&sandbox, "--force --prometheus localhost:9090")
        .fails(2, &["nothing was written", "http://"]);
    holds(fs::read_to_string(sandbox.path().join("guardian.toml")).unwrap(), url);
}

#[test]
fn every_preset_takes_its_answers_as_text() {
    let sandbox = Sandbox::new();
    init(&sandbox, "--preset postgres").fails(2, &["--set tables=VALUE"]);
    init(&sandbox, "--set tables=orders").fails(2, &["no chosen preset asks for tables"]);
    let flags = "--print --preset kubernetes,postgres,atlassian,slack,git,filesystem,alertmanager \
        --kubernetes shop,pay --repository . --alertmanager http://127.0.0.1:1 --set tables=orders,users \
        --set jira_url=http://127.0.0.1:1 --set confluence_url=http://127.0.0.1:1 --set jira_project=OPS \
        --set confluence_space=OPS --set slack_team=T1 --set slack_channel=C1 --set folder=/fl\"ags";
    let config: toml::Table = init(&sandbox, flags).text().parse().unwrap();
    assert_eq!(config["kubernetes"]["namespace"].as_str(), Some("shop"));
    assert_eq!(config["allow"][0]["args"]["namespace"]["enum"].to_string(), r#"["shop", "pay"]"#);
    assert_eq!(config["mcp"]["files"]["command"][1].as_str(), Some("/fl\"ags"));
    assert!(!sandbox.path().join("guardian.toml").exists());
}

#[test]
fn check_names_each_failure_with_its_fix() {
    let sandbox = Sandbox::new();
    let locked = block_on(Mock::start(|_| (401, String::new())));
    let ([closed], url, guardian) = (free_ports(), &locked.url, env!("CARGO_BIN_EXE_guardian"));
    let settings = format!(
        r#"
        alerts = [{{ kind = "alertmanager", url = "http://127.0.0.1:{closed}" }}]
        metrics = [{{ kind = "prometheus", url = "{url}", auth.token = "sesame-sesame" }}]
        logs = [{{ kind = "file", path = "absent/*.log" }}]
        mcp.quiet.command = ["{guardian}", "mcp", "alertmanager", "--url", "{url}"]
        mcp.absent.command = ["no-such-program"]
        allow = [
            {{ name = "misspelt tool", tool = "quiet.silense", risk = "low" }},
            {{ name = "misspelt argument", tool = "quiet.silence", risk = "low", args.minuets = {{}} }},
            {{ name = "incomplete", tool = "quiet.silence", risk = "low", args.minutes = {{}} }},
        ]
        {BASE}"#
    );
    sandbox.write("guardian.toml", settings);
    let finished = sandbox.run(&["check", "--json"]);
    assert_eq!(finished.code, Some(1), "{}", finished.stderr);
    assert!(!finished.stdout.contains("sesame"));
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    let expected = [
        ("alerts: alertmanager", "that the server is up"),
        ("metrics: prometheus", "check the credentials"),
        ("logs: log files", "no file matches"),
        ("mcp: absent", "no-such-program"),
        ("allow: misspelt tool", "the nearest is quiet.silence"),
        ("allow: misspelt argument", "did you mean `minutes`"),
        ("allow: incomplete", "needs the argument"),
    ];
    let failed = Vec::from_iter(
        report["checks"].as_array().unwrap().iter().filter(|one| one["ok"] == false),
    );
    assert_eq!(failed.len(), expected.len(), "{report}");
    for (name, fix) in expected {
        holds(&failed.iter().find(|one| one["name"] == name).unwrap()["detail"], fix);
    }
}
