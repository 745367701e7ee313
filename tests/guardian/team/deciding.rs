//! Several people on one incident.

use super::*;

#[test]
fn a_rule_names_its_approvers_and_needs_two_different_people() {
    let fleet = Fleet::listen();
    let home = home(&format!("{}approvals = 2\napprovers = ['first', 'second']", allowing(&fleet)));
    let server = Served::start(&home);
    let person = |name| Person::new(&home, name, "approver", &[&server.url]);
    let [first, second, outsider] = ["first", "second", "outsider"].map(person);
    server.alert(&alert("checkout"));

    let action = outsider.propose("checkout");
    outsider.approve(&action).fails(1, &["only first or second"]);
    assert_eq!(first.approve(&action).json()["state"], "pending");
    first.approve(&action).fails(1, &["another person"]);
    let edit = ["action", "edit", "1", "1", "--args", r#"{"name": "cart"}"#, "--json"];
    let edited = second.run(&edit).json();
    second.approve(&action).fails(1, &["digest"]);
    assert_eq!(second.approve(&edited).json()["state"], "pending", "an edit clears approvals");
    assert!(called(&fleet).is_empty());

    first.approve(&edited).text();
    server.action(1, "succeeded");
    assert_eq!(called(&fleet), ["cart"]);
    let approvals = server.events().into_iter().filter(|event| event["kind"] == "action_approved");
    assert!(approvals.map(|event| event["actor"].clone()).eq(["first", "second", "first"]));
}

#[test]
fn of_two_who_decide_at_once_one_wins_and_the_other_is_told_who() {
    let fleet = Fleet::listen();
    let home = home(&allowing(&fleet));
    let server = Served::start(&home);
    let names = ["first", "second"];
    let people = names.map(|name| Person::new(&home, name, "approver", &[&server.url]));
    server.alert(&alert("checkout"));
    for number in 1..=5 {
        let action = people[0].propose(&format!("pod-{number}"));
        let command = json!({
            "command": "approve", "action": {"incident": "INC-1", "number": number}, "digest": action["digest"],
        });
        let approve =
            |person: &Person| ask(&server.url, "POST /v1/commands", Some(&person.token), &command);
        let answers = std::thread::scope(|scope| {
            people
                .each_ref()
                .map(|person| scope.spawn(|| approve(person)))
                .map(|t| t.join().unwrap())
        });
        let winner = answers.iter().position(|(status, _)| *status == 200).unwrap();
        assert_eq!(answers[1 - winner].0, 409);
        holds(&answers[1 - winner].1, &format!("already approved by {}", names[winner]));
        server.action(number, "succeeded");
    }
    assert_eq!(called(&fleet), ["pod-1", "pod-2", "pod-3", "pod-4", "pod-5"]);
}

#[test]
fn a_shift_is_handed_over_from_other_machines() {
    let fleet = Fleet::listen();
    let home = home(&allowing(&fleet));
    let server = Served::start(&home);
    let night = Person::new(&home, "night-shift", "approver", &[&server.url]);
    let day = Person::new(&home, "day-shift", "viewer", &[&server.url]);
    let watching = day.follow(&server);
    server.alert(&alert("checkout"));

    night.run(&["incident", "take", "latest"]).text();
    night.approve(&night.propose("checkout")).text();
    server.action(1, "succeeded");
    night.propose("database");
    night.run(&["action", "reject", "1", "2", "--reason", "too risky"]).text();
    night.propose("cart");
    night.run(&["incident", "note", "1", "the deploy went out at 02:08"]).text();
    watching.wait_for_note(&server, "the deploy went out at 02:08");
    assert_eq!(night.run(&["status", "--json"]).json()["watching"], json!(["day-shift"]));
    drop(watching);
    server.wait_for("the watcher to leave", || {
        night.run(&["status"]).text().contains("nobody").then_some(())
    });

    let handover = day.run(&["incident", "handover"]).text();
    for phrase in [
        "INC-1 P3 checkout: Errors are up",
        "- night-shift has it",
        "Waiting for a person\n- #3 fleet.scale name=\"cart\": medium risk",
        "Tried\n- #1 fleet.scale name=\"checkout\": approved by night-shift, succeeded (scaled)",
        "rejected by night-shift (too risky)",
        "night-shift: the deploy went out at 02:08",
    ] {
        holds(&handover, phrase);
    }
    day.run(&["incident", "take", "1"]).fails(1, &["day-shift may only view"]);
    for (command, phrase) in [
        ("incidents", "checkout"),
        ("action list 1", "fleet.scale"),
        ("replay latest --json", "incident_taken"),
        ("postmortem 1", "night-shift"),
        ("journal export 1", "guardian_export"),
        ("journal verify", "ok      INC-1"),
        ("journal verify", "ok      the engine's own events"),
        ("token list", "night-shift"),
    ] {
        holds(day.run(&command.split(' ').collect::<Vec<_>>()).text(), phrase);
    }
    assert!(!day.home.path().join("data").exists());
}

#[test]
fn a_stream_resumes_after_its_cursor() {
    let home = home("");
    let server = Served::start(&home);
    let token = new_token(&home, "script", "viewer");
    // The text up to the first status, which says that the stream has caught up.
    let catch_up = |last_id: &str| {
        let request = client().get(format!("{}/v1/stream", server.url)).bearer_auth(&token);
        block_on(async {
            let mut response = request.header("last-event-id", last_id).send().await.unwrap();
            let mut text = String::new();
            while !text.contains(r#""type":"status""#) {
                text += &String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap());
            }
            text
        })
    };
    server.alert(&alert("checkout"));
    server.event("plan_proposed", |_| true);
    server.run(&["incident", "resolve", "1"]).text();
    let is_quiet = || server.events().pop().filter(|last| last["kind"] == "gathering_finished");
    server.wait_for("the closing round of evidence", is_quiet);
    let first = catch_up("");
    holds(&first, "checkout");
    server.alert(&alert("search"));

    let resumed = catch_up(first.lines().rev().find_map(|line| line.strip_prefix("id: ")).unwrap());
    assert!(resumed.contains("search") && !resumed.contains("checkout"), "{resumed}");
    // A cursor from another journal would hide everything up to it.
    holds(catch_up("99999"), "checkout");
}
