//! Which commands `--connect` takes to the server, and the lines that they offer to paste.

use super::*;
use crate::support::presets::BASE;
use crate::support::terminal::Terminal;

#[test]
fn a_server_s_knowledge_and_history_are_used_from_another_machine() {
    let home = home("[knowledge]\nrunbooks = ['disk.md', 'gone.md']");
    home.write("disk.md", "# Disk full\nDelete old logs.");
    let server = Served::start(&home);
    let reader = Person::new(&home, "reader", "viewer", &[&server.url]);
    reader.home.write("guardian.toml", BASE);
    server.alert(&alert("checkout"));
    server.event("plan_proposed", |_| true);
    server.run(&["incident", "resolve", "1"]).text();

    let found = reader.run(&["knowledge", "disk", "full"]);
    holds(&found.stderr, "gone.md");
    assert_eq!(found.text(), "runbook disk: Disk full\nDelete old logs.\n");
    let search = ["knowledge", "checkout errors", "--json"];
    let past = server.wait_for("the index", || reader.run(&search).json().get(0).cloned());
    assert_eq!(past["source"], "INC-1");
    assert_eq!(past["text"], server.run(&search).json()[0]["text"]);
    assert_eq!(reader.run(&["eval", "--history", "--json"]).json()["cases"][0]["case"], "INC-1");
    assert!(!reader.home.path().join("data").exists());
}

#[test]
fn one_incident_is_found_without_listing_the_others() {
    let home = home("");
    let server = Served::start(&home);
    let reader = Person::new(&home, "reader", "viewer", &[&server.url]);
    ["checkout", "search"].into_iter().for_each(|service| server.alert(&alert(service)));
    let services = |id: &str| {
        let line = format!("GET /v1/incidents?id={id}");
        let (_, body) = ask(&server.url, &line, Some(&reader.token), &Value::Null);
        let listed: Vec<Value> = serde_json::from_str(&body).unwrap();
        Value::from_iter(listed.iter().map(|summary| summary["service"].clone()))
    };
    assert_eq!([services("INC-1"), services("INC-3")], [json!(["checkout"]), json!([])]);
    reader.run(&["action", "list", "3"]).fails(1, &["INC-3"]);
}

#[test]
fn a_command_of_this_machine_refuses_the_flag_but_not_the_variable() {
    let (home, nowhere) = (home(""), "http://127.0.0.1:1");
    for command in
        ["check", "eval", "service cart", "mcp evidence", "auth", "journal move", "serve", "demo"]
    {
        let words = Vec::from_iter(command.split(' ').chain(["--connect", nowhere]));
        home.run(&words).fails(2, &["leave out --connect: "]);
    }
    Finished::of(home.command(&["check"]).env("GUARDIAN_CONNECT", nowhere)).text();
}

#[test]
fn a_line_to_paste_reaches_the_same_server() -> anyhow::Result<()> {
    let fleet = Fleet::listen();
    let home = home(&allowing(&fleet));
    let server = Served::start(&home);
    let decider = Person::new(&home, "decider", "approver", &[&server.url]);
    server.alert(&alert("checkout"));
    decider.propose("checkout");

    let mut screen = Terminal::start(&decider.command(&["tui"]), (120, 36))?;
    screen.wait_for("fleet.scale")?;
    screen.press("q")?;
    screen.wait_for(&format!("`guardian replay latest --connect {}`", server.url))?;

    let listed = decider.run(&["action", "list", "1", "--data-dir", "my data"]).text();
    let line = listed.lines().find_map(|line| line.split_once(" guardian ")).unwrap().1;
    holds(line, "--data-dir 'my data'");
    let mut pasted = decider.home.command(&[]);
    pasted.args(shlex::split(line).unwrap()).env("GUARDIAN_TOKEN", &decider.token);
    Finished::of(&mut pasted).text();
    server.action(1, "succeeded");
    Ok(())
}
