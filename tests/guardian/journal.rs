//! What is stored: private, redacted, verifiable, erasable, portable, and never overwritten.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::support::served::Served;
use crate::support::tools::Fleet;
use crate::support::{Sandbox, holds};

const PRIVATE: &str = "customer-7741";

/// An engine with one planned incident whose alert, logs and note hold secrets and private text.
fn incident<'a>(sandbox: &'a Sandbox, more: &str) -> Served<'a> {
    let now = jiff::Timestamp::now();
    sandbox.write(
        "checkout.log",
        format!("{now} ERROR {PRIVATE} cannot use postgres://app:hunter2@db as ops@example.com\n"),
    );
    let settings = "[[logs]]\nkind = 'file'\npath = '{service}.log'\n[redaction]\nemails = true\npatterns = ['card-\\d+']";
    Fleet::start(sandbox, &format!("{more}\n{settings}"));
    let engine = Served::start(sandbox);
    let summary = format!("{PRIVATE} paid with card-4242 \x1b]0;title\x07");
    engine.alert(
        &json!({"service": "checkout", "summary": summary, "labels": {"api_key": "hunter2"}}),
    );
    engine.event("plan_proposed", |_| true);
    engine.run(&["incident", "note", "INC-1", &format!("{PRIVATE} has password=hunter2")]).text();
    engine
}

fn is_on_disk(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        match path.is_dir() {
            true => is_on_disk(&path, text),
            false => {
                memchr::memmem::find(&fs::read(path).unwrap_or_default(), text.as_bytes()).is_some()
            }
        }
    })
}

fn alter(sandbox: &Sandbox, sql: &str) {
    let journal = rusqlite::Connection::open(sandbox.path().join("data/journal.sqlite")).unwrap();
    journal.execute_batch(sql).unwrap();
}

#[test]
fn secrets_reach_no_file_and_escapes_no_terminal() {
    let sandbox = Sandbox::new();
    let engine = incident(&sandbox, "");
    assert!(is_on_disk(&engine.folder, PRIVATE));
    for secret in ["hunter2", "card-4242", "ops@example.com"] {
        assert!(
            !is_on_disk(&engine.folder, secret) && !engine.output().contains(secret),
            "{secret}"
        );
    }
    for command in [["incidents"].as_slice(), &["replay", "INC-1"]] {
        holds(engine.run(command).text(), "^[]0;title^G");
    }
    let files = fs::read_dir(&engine.folder).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([engine.folder.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn erasing_removes_content_from_every_file_and_the_chain_still_verifies() {
    for is_running in [true, false] {
        let sandbox = Sandbox::new();
        let engine = incident(&sandbox, "");
        engine.run(&["incident", "resolve", "INC-1"]).text();
        let engine = is_running.then_some(engine);
        sandbox.run(&["journal", "erase", "INC-1"]).text();
        let is_gone = || (!is_on_disk(&sandbox.path().join("data"), PRIVATE)).then_some(());
        match &engine {
            Some(engine) => engine.wait_for("the index to forget", is_gone),
            None => is_gone().unwrap(),
        }
        holds(sandbox.run(&["journal", "verify"]).text(), "ok");
        let replay = sandbox.run(&["replay", "INC-1", "--json"]).text();
        assert!(replay.contains("note_added") && !replay.contains(PRIVATE), "{replay}");
    }
}

#[test]
fn retention_erases_closed_incidents_only_and_gets_past_a_damaged_one() {
    let sandbox = Sandbox::new();
    let engine = incident(&sandbox, "[journal]\nretention = '1ms'");
    for service in ["search", "cart"] {
        engine.alert(&json!({"service": service}));
        engine.alert(&json!({"service": service, "status": "resolved"}));
    }
    drop(engine);
    alter(&sandbox, "UPDATE events SET actor = 'someone else' WHERE incident = 3");
    let engine = Served::start(&sandbox);
    let replay = || engine.run(&["replay", "INC-2", "--json"]).text();
    engine.wait_for("the erasure", || replay().contains("content_erased").then_some(()));
    holds(engine.run(&["replay", "INC-1"]).text(), PRIVATE);
}

#[test]
fn an_export_replays_the_same_elsewhere_and_shows_tampering() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    drop(incident(&sandbox, ""));
    sandbox.run(&["journal", "export", "INC-1", "--output", "incident.jsonl"]).text();
    let exported = fs::read_to_string(sandbox.path().join("incident.jsonl")).unwrap();
    let replay = |content: &str| {
        elsewhere.write("copy", content);
        elsewhere.run(&["replay", "copy", "--json"])
    };
    let original = sandbox.run(&["replay", "INC-1", "--json"]).text();
    assert_eq!(replay(&exported).text(), original);
    assert_eq!(replay(&format!("\u{feff}{}", exported.replace('\n', "\r\n"))).text(), original);
    replay(&exported.replace(PRIVATE, "someone else")).fails(1, &["BROKEN"]);
    replay(exported.trim_end().rsplit_once('\n').unwrap().0).fails(1, &["it is missing"]);
    replay(&exported[..exported.len() - 20]).fails(1, &["cut off"]);
    replay("{}").fails(1, &["not a file from `guardian journal export`"]);
}

#[test]
fn a_changed_or_missing_row_is_reported_and_no_engine_acts_on_it() {
    let changes = [
        "UPDATE events SET actor = 'someone else' WHERE seq = 2",
        "UPDATE blobs SET body = replace(body, 'paid', 'left')",
        "DELETE FROM events WHERE seq = 2",
        "DELETE FROM events WHERE cursor = (SELECT max(cursor) FROM events)",
    ];
    for change in changes {
        let sandbox = Sandbox::new();
        drop(incident(&sandbox, ""));
        alter(&sandbox, change);
        let verified = sandbox.run(&["journal", "verify"]);
        holds(&verified.stdout, "BROKEN  INC-1");
        verified.fails(1, &["cannot be trusted"]);
        sandbox.run(&["serve"]).fails(1, &["damaged", "INC-1", "left as it is"]);
    }
}

#[test]
fn a_damaged_or_newer_file_is_reported_and_not_overwritten() {
    let sandbox = Sandbox::new();
    drop(incident(&sandbox, ""));
    let path = sandbox.path().join("data/journal.sqlite");
    alter(&sandbox, "PRAGMA user_version = 99");
    sandbox.run(&["serve"]).fails(1, &["newer guardian"]);
    alter(&sandbox, "PRAGMA user_version = 1");
    let sound = fs::read(&path).unwrap();
    let scrambled = [&sound[..4096], &vec![0x5a; sound.len() - 4096]].concat();
    for damaged in
        [b"not a database at all, but someone's notes".to_vec(), scrambled, sound[..6000].to_vec()]
    {
        fs::write(&path, &damaged).unwrap();
        for command in [["serve"].as_slice(), &["journal", "verify"], &["incidents"]] {
            sandbox.run(command).fails(1, &["damaged"]);
        }
        assert!(fs::read(&path).unwrap() == damaged);
    }
}
