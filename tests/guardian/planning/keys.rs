//! Keys, consent, and mistakes in the model's settings.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::holds;
use crate::support::keyring;

fn store_key(sandbox: &Sandbox, typed: &str) -> std::process::Output {
    let input = fs::File::open(sandbox.write("typed", typed)).unwrap();
    sandbox.command(&["auth"]).stdin(input).output().unwrap()
}

#[test]
fn a_key_is_stored_privately_on_a_host_with_no_keyring_and_never_printed() {
    let sandbox = Sandbox::new();
    sandbox.run(&["auth", "--status"]).fails(1, &["there is no key"]);
    for mistake in ["", "export GEMINI_API_KEY=secret-one"] {
        let refused = store_key(&sandbox, mistake);
        assert_eq!(refused.status.code(), Some(2));
        assert!(!format!("{refused:?}").contains("secret-one"));
    }
    let stored = store_key(&sandbox, "\u{feff}\"secret-one\"\r\n");
    assert!(stored.status.success() && !format!("{stored:?}").contains("secret-one"), "{stored:?}");
    let place = sandbox.run(&["auth", "--status", "--json"]).json()["place"].take();
    let file = place.as_str().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "secret-one\n");
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    let status = sandbox.command(&["auth", "--status"]).env("GEMINI_API_KEY", "other").output();
    holds(String::from_utf8(status.unwrap().stdout).unwrap(), "found in GEMINI_API_KEY");
    sandbox.run(&["auth", "--remove"]).text();
    sandbox.run(&["auth", "--status"]).fails(1, &["there is no key"]);
}

#[test]
#[ignore = "needs gnome-keyring"]
fn a_key_in_a_real_keyring_reaches_the_model_until_it_is_removed_and_outlasts_the_keyring() {
    let model = Model::start(sound);
    let scene = Scene::new(&format!("[model]\nprovider = 'gemini'\nbase_url = '{}'", model.url));
    let sandbox = &scene.sandbox;
    let (mut keyring, bus) = keyring::start(sandbox);
    keyring.wait_until(|| {
        sandbox.run(&["auth", "--remove"]);
        store_key(sandbox, KEY).stdout.ends_with(b"stored in the keyring.\n")
    });
    let served = scene.start();
    assert_eq!(plan(&served, 1)["planner"]["kind"], "model");
    let replan = |version| {
        served.run(&["incident", "replan", "latest"]).text();
        plan(&served, version)
    };
    holds(sandbox.run(&["auth", "--remove"]).text(), "removed from the keyring.");
    sandbox.run(&["auth", "--status"]).fails(1, &["there is no key"]);
    holds(&replan(2)["content"]["notices"], "there is no key");
    store_key(sandbox, KEY);
    assert_eq!(replan(3)["planner"]["kind"], "model");
    drop((keyring, bus));
    assert_eq!(replan(4)["planner"]["kind"], "model");
}

#[test]
fn a_key_that_is_stored_while_the_engine_runs_is_used_for_the_next_plan() {
    let model = Model::start(sound);
    let scene = Scene::new(&format!("[model]\nprovider = 'gemini'\nbase_url = '{}'", model.url));
    let served = scene.start();
    let notices = &plan(&served, 1)["content"]["notices"];
    assert_eq!(
        *notices,
        json!(["Gemini was not asked: there is no key; set GEMINI_API_KEY or run `guardian auth`"])
    );
    assert!(store_key(&scene.sandbox, KEY).status.success());
    served.run(&["incident", "replan", "latest"]).text();
    assert_eq!(plan(&served, 2)["planner"]["model"], "gemini-4-hydrogen-001");
}

fn get_json(served: &Served, route: &str) -> Value {
    block_on(get(served, route).json()).unwrap()
}

#[test]
fn nothing_is_sent_to_an_unnamed_model_until_a_person_agrees_and_the_preview_is_what_goes() {
    let model = Model::start(sound);
    let scene = Scene::new(&model.as_gemini().replace("name = 'first'\n", ""));
    let served = scene.start();
    holds(&plan(&served, 1)["content"]["notices"], "agree on screen");
    served.run(&["incident", "ask", "latest", "Why is the pool exhausted?"]).text();
    holds(&served.event("question_answered", |_| true)["content"], "See runbook pool");
    holds(&get_json(&served, "status")["consent_question"], "may be read by people");
    let preview = get_json(&served, "incidents/INC-1/prompt").as_str().unwrap().to_owned();
    holds(&preview, "Nothing is sent until you agree");
    assert!(model.asked().is_empty() && !preview.contains(KEY));

    served.post(
        "/v1/commands",
        &served.owner_token(),
        json!({"command": "allow_model"}).to_string(),
    );
    served.run(&["incident", "replan", "latest"]).text();
    assert_eq!(plan(&served, 2)["planner"]["kind"], "model");
    let sent = &model.asked()[0];
    holds(&preview, sent.body["systemInstruction"]["parts"][0]["text"].as_str().unwrap());
    let (_, shown) = preview.split_once("=== body\n").unwrap();
    let shown: Value = serde_json::from_str(shown).unwrap();
    assert_eq!(shown["generationConfig"], sent.body["generationConfig"]);
    let (_, after_evidence) = sent.prompt().split_once("<history>").unwrap();
    holds(&preview, after_evidence);

    drop(served);
    let served = Served::start(&scene.sandbox);
    assert!(get_json(&served, "status")["consent_question"].is_null());
}

#[test]
fn a_mistake_in_the_model_s_settings_is_named_with_its_line() {
    let url = "base_url = 'http://127.0.0.1:1'";
    for (settings, message) in [
        (format!("[model]\n{url}\nprovider = 'openai-compatible'"), "needs a name and a base_url"),
        (format!("[model]\n{url}\nname = 'Gemini 4'"), "not a Gemini model id"),
        (format!("[model]\n{url}\ncontext_tokens = 2048"), "at least 4096"),
        (format!("[model]\n{url}\nprovider = 'gemeni'"), "gemini"),
        ("[model]\nbase_url = 'localhost:1'".into(), "must start with http"),
        ("[planning]\ntoken_budget = 60".into(), "at least 10000"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("guardian.toml", format!("environment = 'test'\n{settings}"));
        sandbox.run(&["auth", "--status"]).fails(2, &["guardian.toml, line ", message]);
    }
}
