//! Real models. They test the plumbing; a model this small writes no plan worth following.

use super::*;
use crate::support::llama::Llama;

#[test]
#[ignore = "needs llama.cpp"]
fn a_real_llama_cpp_server_gives_a_valid_plan_within_the_smallest_context() {
    let folder = Sandbox::new();
    let llama =
        Llama::start("distilgpt2", "--ctx-size 4096 --temp 0 --repeat-penalty 1.1", folder.path());
    let model =
        format!("provider = 'openai-compatible'\nname = 'small'\nbase_url = '{}'", llama.url);
    let scene = Scene::new(&format!(
        "[model]\n{model}\noutput_tokens = 1500\ntimeout = '15m'\n[planning]\nreview = false"
    ));
    super::prompt::flood(&scene, 3000);
    let served = scene.start();
    let attempt = |version: u64| {
        if version > 1 {
            served.run(&["incident", "replan", "latest"]).text();
        }
        // On a busy machine the model takes longer than `plan` would wait.
        let is_done = || served.events().iter().any(|event| event["plan"]["version"] == version);
        for _ in (0..450).take_while(|_| !is_done()) {
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
        plan(&served, version)
    };
    // The prompt holds the time, and on some prompts so small a model rambles to its token limit.
    let plan = (1..=3).map(attempt).find(|plan| plan["planner"]["kind"] == "model");
    let plan = plan.unwrap_or_else(|| panic!("no plan from the model: {:?}", served.events()));
    assert_eq!(plan["planner"]["model"], "distilgpt2", "{plan}");
    let call = &served.event("model_called", |event| event["call"]["content"].is_null())["call"];
    assert!((1000..=4096 - 1500).contains(&call["input_tokens"].as_u64().unwrap()), "{call}");
}

#[test]
#[ignore = "needs llama.cpp"]
fn real_embeddings_find_a_runbook_that_shares_no_word_with_the_query() {
    let sandbox = Sandbox::new();
    sandbox
        .write("runbooks/disk.md", "# Disk full\nThe volume has no free space. Delete old files.");
    sandbox.write("runbooks/tls.md", "# Certificate expired\nRenew it and reload the proxy.");
    sandbox.write("runbooks/lag.md", "# Consumer lag\nMessages pile up in the queue. Add workers.");
    sandbox.write("runbooks/dns.md", "# Names do not resolve\nRestart the resolver.");
    let first = |servers: &str| {
        sandbox.write("guardian.toml", format!("[knowledge]\nrunbooks = ['runbooks']\n{servers}"));
        let searched = sandbox.run(&["knowledge", "hard drive storage exhausted", "--json"]);
        assert_eq!(searched.stderr, "");
        searched.json()[0]["source"].clone()
    };
    let [(_embedder, embeddings), (_reranker, reranker)] = Llama::for_search(sandbox.path());
    assert_eq!(first(""), Value::Null);
    assert_eq!(first(&embeddings), "disk");
    assert_eq!(first(&(embeddings + &reranker)), "disk");
}

/// Sends a made-up incident to Google. `GUARDIAN_LIVE_KEY_FILE` names a file that holds a key.
#[test]
#[ignore = "needs a Gemini key and the internet"]
fn live_gemini() {
    let key_file = std::env::var("GUARDIAN_LIVE_KEY_FILE").expect("set GUARDIAN_LIVE_KEY_FILE");
    let key_file = std::fs::canonicalize(key_file).unwrap();
    let scene = Scene::new(&format!("[model]\nprovider = 'gemini'\nkey_file = {key_file:?}"));
    let plan = plan(&scene.start(), 1);
    assert_eq!(plan["planner"]["provider"], "Gemini", "{plan}");
    assert_eq!(plan["content"]["hypotheses"][0]["service"], "checkout", "{plan}");
}
