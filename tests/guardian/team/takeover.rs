//! Two servers on one PostgreSQL database, and what happens when a part of that fails.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;

use super::*;
use crate::support::postgres::Postgres;

#[track_caller]
fn wait_for_status(server: &Served, status: &str) {
    server.wait_for(status, || {
        server.get("/health").1.contains(&format!("\"status\":\"{status}\"")).then_some(())
    });
}

/// Posts distinct alerts to both servers in turn, and returns the names of those that got a 202.
fn keep_alerting(urls: [&str; 2], token: &str, is_over: &AtomicBool) -> BTreeSet<String> {
    let names = (0..10_000).take_while(|_| !is_over.load(Ordering::SeqCst));
    let acknowledged = names.filter_map(|number| {
        let name = format!("alert {number}");
        let request = client().post(format!("{}/v1/alerts", urls[number % 2])).bearer_auth(token);
        let request = request.json(&json!({"service": "search", "name": name}));
        let answer = block_on(async { request.timeout(Duration::from_secs(1)).send().await });
        std::thread::sleep(Duration::from_millis(25));
        answer.is_ok_and(|answer| answer.status() == 202).then_some(name)
    });
    acknowledged.collect()
}

/// The active server gets the signal in the middle of a call and of a stream of alerts.
fn take_over(signal: Signal) {
    let (database, fleet) = (Postgres::start(), Fleet::listen());
    let homes = [(); 2]
        .map(|()| home(&format!("[journal]\nurl = '{}'\n{}", database.url, allowing(&fleet))));
    let [old, new] = homes.each_ref().map(Served::start);
    let urls = [old.url.as_str(), &new.url];
    let person = Person::new(&homes[0], "on-call", "approver", &urls);
    let sender = new_token(&homes[0], "sender", "ingest");
    wait_for_status(&new, "standby");
    assert_eq!([old.get("/ready").0, new.get("/health").0, new.get("/ready").0], [200, 200, 503]);
    assert_eq!(ask(&new.url, "POST /v1/alerts", Some(&sender), &alert("checkout")).0, 503);
    new.run(&["incidents"]).fails(1, &["standby", &old.url]);

    let follower = person.follow(&old);
    old.alert(&alert("checkout"));
    let (running, waiting) = (person.propose("checkout"), person.propose("cart"));
    fleet.hang(true);
    person.approve(&running).text();
    old.wait_for("the call", || (called(&fleet).len() == 1).then_some(()));

    let is_over = AtomicBool::new(false);
    let acknowledged = std::thread::scope(|scope| {
        let alerting = scope.spawn(|| keep_alerting(urls, &sender, &is_over));
        let takes_alerts = |server: &Served| {
            let is_counted = || !server.get("/metrics").1.contains("alerts_received_total 0");
            server.wait_for("alerts", || is_counted().then_some(()));
        };
        old.wait_for("alerts", || {
            follower.events().iter().any(|e| e["service"] == "search").then_some(())
        });
        old.signal(signal);
        takes_alerts(&new);
        // The answer to the first call now reaches a server that has lost its right to store it.
        fleet.hang(false);
        if signal == Signal::SIGSTOP {
            new.wait_for("the follower", || {
                follower.notes().contains("trying again").then_some(())
            });
            old.signal(Signal::SIGCONT);
            wait_for_status(&old, "standby");
        }
        is_over.store(true, Ordering::SeqCst);
        alerting.join().unwrap()
    });

    assert_eq!(person.run(&["action", "list", "1", "--json"]).json()[0]["state"], "unknown");
    person.approve(&running).fails(1, &["already approved by on-call"]);
    person.approve(&waiting).text();
    new.wait_for("the second call", || (called(&fleet).len() > 1).then_some(()));
    for incident in ["1", "2"] {
        let text = format!("the end of {incident}");
        person.run(&["incident", "note", incident, &text]).text();
        follower.wait_for_note(&new, &text);
        let stored = person.run(&["replay", incident, "--json"]).json_lines();
        let seen = follower
            .events()
            .into_iter()
            .filter(|event| event["incident"] == format!("INC-{incident}"));
        let up_to_the_note = stored.iter().position(|event| event["content"] == text).unwrap() + 1;
        assert!(
            seen.take(up_to_the_note).eq(stored.into_iter().take(up_to_the_note)),
            "the follower missed events"
        );
    }
    assert_eq!(called(&fleet), ["checkout", "cart"]);
    let stored = person.run(&["replay", "2", "--json"]).text();
    assert!(
        acknowledged.iter().all(|name| stored.contains(&format!("\"{name}\"")))
            && acknowledged.len() > 1
    );
    holds(new.run(&["journal", "verify"]).text(), "ok      INC-2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_from_a_killed_server() {
    take_over(Signal::SIGKILL);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_from_a_paused_server_which_then_stands_by() {
    take_over(Signal::SIGSTOP);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_the_database_down_nothing_runs_and_nothing_is_lost() {
    let (mut database, fleet) = (Postgres::start(), Fleet::listen());
    let home = home(&format!("[journal]\nurl = '{}'\n{}", database.url, allowing(&fleet)));
    let server = Served::start(&home);
    let person = Person::new(&home, "on-call", "approver", &[&server.url]);
    let sender = new_token(&home, "sender", "ingest");
    let post = || ask(&server.url, "POST /v1/alerts", Some(&sender), &alert("search")).0;
    let follower = person.follow(&server);
    server.alert(&alert("checkout"));
    let (running, waiting) = (person.propose("checkout"), person.propose("cart"));
    fleet.hang(true);
    person.approve(&running).text();
    server.wait_for("the call", || (called(&fleet).len() == 1).then_some(()));

    database.crash(|| {
        fleet.hang(false);
        let nothing_works = || {
            assert_eq!(post(), 503);
            person.approve(&waiting).fails(1, &["journal"]);
            assert_eq!(server.get("/health").0, 503);
        };
        nothing_works();
        server.wait_for("the lease to run out", || (server.get("/ready").0 == 503).then_some(()));
        nothing_works();
        server.wait_for("a stale link", || follower.notes().contains("trying again").then_some(()));
    });
    server.wait_for("intake", || (post() == 202).then_some(()));
    assert_eq!(called(&fleet), ["checkout"]);
    let states = || person.run(&["action", "list", "1", "--json"]).json();
    server.wait_for("the result", || (states()[0]["state"] == "succeeded").then_some(()));
    assert_eq!(states()[1]["state"], "pending");
    person.run(&["incident", "note", "1", "back"]).text();
    follower.wait_for_note(&server, "back");
    assert_eq!(server.get("/health").0, 200);
}
