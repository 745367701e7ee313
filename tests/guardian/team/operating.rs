//! Reloading, logs, figures and the chat.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;

use super::*;
use crate::support::daemon::{free_ports, output_of};
use crate::support::mock::Mock;

#[test]
fn a_reload_waits_for_a_running_call_and_a_bad_file_changes_nothing() {
    let fleet = Fleet::listen();
    let home = home(&allowing(&fleet));
    let server = Served::start(&home);
    let person = Person::new(&home, "on-call", "approver", &[&server.url]);
    let follower = person.follow(&server);
    server.alert(&alert("checkout"));

    for (mistake, phrase) in
        [("lisen = 1", "did you mean `listen`"), ("[notify]\nurl = 'chat'", "notify.url")]
    {
        configure(&home, mistake);
        server.signal(Signal::SIGHUP);
        wait_for_log(&server, phrase);
    }
    configure(&home, "");
    let (running, waiting) = (person.propose("checkout"), person.propose("cart"));
    fleet.hang(true);
    person.approve(&running).text();
    server.action(1, "running");
    server.signal(Signal::SIGHUP);
    wait_for_log(&server, "with no call running");
    fleet.hang(false);
    wait_for_log(&server, "the new config is in force");

    server.action(1, "succeeded");
    person.approve(&waiting).text();
    holds(&server.action(2, "voided")["reason"], "policy no longer allows it");
    assert_eq!(called(&fleet), ["checkout"]);
    person.run(&["incident", "note", "1", "after the reload"]).text();
    follower.wait_for_note(&server, "after the reload");
}

#[test]
fn the_log_can_be_json() {
    let home = home("");
    let server = Served::with(&home, &["--log-format", "json"]);
    server.alert(&alert("checkout"));
    let lines: Vec<Value> =
        server.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let opened = lines.iter().find(|line| line["incident"] == "INC-1").unwrap();
    assert_eq!((&opened["level"], &opened["actor"]), (&json!("INFO"), &json!("engine")));
}

#[test]
#[ignore = "needs Prometheus"]
fn figures_pass_promtool_and_name_no_incident() {
    let home = home("");
    let server = Served::start(&home);
    server.alert(&alert("checkout"));
    let page = server.get("/metrics").1;
    for line in
        ["guardian_active 1", "guardian_incidents_open 1", "guardian_alerts_received_total 1"]
    {
        holds(&page, line);
    }
    assert!(!page.contains("checkout") && !server.get("/health").1.contains("checkout"));
    let page = File::open(home.write("metrics", page)).unwrap();
    output_of(Command::new("promtool").args(["check", "metrics"]).stdin(page));
}

#[test]
fn the_chat_hears_once_of_each_waiting_action_and_each_failed_part() {
    let has_refused = Arc::new(AtomicBool::new(false));
    let refuse_first = move |_: &_| {
        (if has_refused.swap(true, Ordering::SeqCst) { 200 } else { 500 }, String::new())
    };
    let chat = block_on(Mock::start(refuse_first));
    let (fleet, [nobody]) = (Fleet::listen(), free_ports());
    let home = Sandbox::new();
    home.write(
        "guardian.toml",
        format!(
            "server.listen = '127.0.0.1:0'\nnotify.url = '{}/hooks/secret-path'\n\
             model = {{ provider = 'openai-compatible', name = 'local', base_url = 'http://127.0.0.1:{nobody}' }}\n\
             [mcp.tracker]\nurl = 'http://127.0.0.1:{nobody}'\n{}approvals = 2",
            chat.url,
            allowing(&fleet)
        ),
    );
    let server = Served::start(&home);
    let heard = || {
        let taken =
            chat.asked().into_iter().skip(1).filter(|asked| asked.path == "/hooks/secret-path");
        taken.map(|asked| asked.body["text"].as_str().unwrap().to_owned()).collect::<String>()
    };
    let wait_to_hear =
        |phrase: &str| server.wait_for(phrase, || heard().contains(phrase).then_some(()));
    let person = Person::new(&home, "first", "approver", &[&server.url]);
    server.alert(&alert("checkout"));
    let action = person.propose("<!channel>");
    let phrases = [
        "INC-1 action 1 for `checkout` waits for a decision: `fleet.scale` on `&lt;!channel&gt;`, medium risk",
        "The MCP server `tracker` has failed",
        "The model ",
    ];
    phrases.into_iter().for_each(wait_to_hear);
    person.approve(&action).text();
    wait_to_hear("needs another approver after `first`");
    assert_eq!(phrases.map(|phrase| heard().matches(phrase).count()), [1; 3]);
    assert!(!server.output().contains("secret-path"));
}
