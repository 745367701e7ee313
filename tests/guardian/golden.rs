//! What each release stored must open, verify and replay the same in every later one.
//!
//! A folder in `tests/golden` holds a journal, an export and a config as that release wrote them,
//! with what it printed for them. Those files never change.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::served::Served;
use crate::support::{Sandbox, block_on};

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

fn unpack(path: &Path) -> Vec<u8> {
    zstd::decode_all(fs::File::open(path).unwrap()).unwrap()
}

fn documents(json: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(json).into_iter().map(Result::unwrap).collect()
}

/// Later releases may add members, and may word a description anew.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(members)) => {
            for (name, member) in members.iter().filter(|(name, _)| *name != "description") {
                assert_keeps(&now[name], member, &format!("{place}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(earlier)) if items.len() == earlier.len() => {
            for (index, (item, earlier)) in items.iter().zip(earlier).enumerate() {
                assert_keeps(item, earlier, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn every_released_journal_export_and_config_opens_and_replays_the_same() {
    for release in releases() {
        let sandbox = Sandbox::new();
        sandbox.write("data/journal.sqlite", unpack(&release.join("journal.sqlite.zst")));
        sandbox.write("guardian.toml", fs::read(release.join("guardian.toml")).unwrap());
        let export = release.join("export.jsonl.zst");
        let printed = [
            (["replay", "INC-1"].as_slice(), "replay.jsonl.zst"),
            (&["replay", export.to_str().unwrap()], "replay.jsonl.zst"),
            (&["action", "list", "INC-1"], "actions.json.zst"),
            (&["incidents"], "incidents.json.zst"),
        ];
        for (command, file) in printed {
            let now = sandbox.run(&[command, &["--json"]].concat()).json_lines();
            assert_keeps(&now.into(), &documents(&unpack(&release.join(file))).into(), file);
        }
        sandbox.run(&["journal", "verify"]).text();
        sandbox.run(&["postmortem", "INC-1"]).text();
    }
}

#[test]
fn an_engine_starts_on_every_released_journal_and_loads_all_its_evidence() {
    for release in releases() {
        let sandbox = Sandbox::new();
        sandbox.write("data/journal.sqlite", unpack(&release.join("journal.sqlite.zst")));
        sandbox
            .write("guardian.toml", "[server]\nlisten = '127.0.0.1:0'\n[model]\nprovider = 'none'");
        let engine = Served::start(&sandbox);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let rows = documents(&unpack(&release.join("export.jsonl.zst")));
        let attached: Vec<_> = rows.iter().filter(|row| row["attachment"].is_object()).collect();
        assert!(!attached.is_empty());
        for row in attached {
            let url = format!("{}/v1/incidents/INC-1/events/{}/attachment", engine.url, row["seq"]);
            let request = client.get(&url).bearer_auth(engine.owner_token());
            let loaded = block_on(async { request.send().await?.json().await }).unwrap();
            let stored = serde_json::from_str(row["attachment"]["body"].as_str().unwrap()).unwrap();
            assert_keeps(&loaded, &stored, &url);
        }
        engine.run(&["incident", "note", "INC-1", "written by a later release"]).text();
        engine.run(&["journal", "verify"]).text();
    }
}
