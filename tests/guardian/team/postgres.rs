//! Moving to PostgreSQL, and what must work the same on either journal.

use super::*;
use crate::support::postgres::Postgres;

/// With a lease that only a clean stop can pass on in time.
fn using(database: &Postgres) -> String {
    format!("[journal]\nurl = '{}'\nlease = '1h'", database.url)
}

fn close_an_incident(server: &Served) {
    server.alert(&alert("checkout"));
    server.run(&["incident", "note", "1", "the quarantine queue was full"]).text();
    server.run(&["incident", "resolve", "1"]).text();
}

fn wait_for_search(server: &Served, finds_it: bool) {
    let search = || server.run(&["knowledge", "quarantine queue", "--json"]).text();
    server.wait_for("the index", || (search().contains("INC-1") == finds_it).then_some(()));
}

/// The index is local, so a server that has never seen the incident must find it in the journal.
fn search_finds_what_the_journal_holds_and_not_what_was_erased(home: &Sandbox) {
    close_an_incident(&Served::start(home));
    let index = home.path().join("data/knowledge.db");
    _ = fs::remove_file(&index);
    wait_for_search(&Served::start(home), true);

    // As when another server was active at the time.
    let before = fs::read(&index).unwrap();
    home.run(&["journal", "erase", "1"]).text();
    fs::write(&index, before).unwrap();
    wait_for_search(&Served::start(home), false);
    assert!(!String::from_utf8_lossy(&fs::read(index).unwrap()).contains("quarantine"));
}

#[test]
fn search_follows_sqlite() {
    search_finds_what_the_journal_holds_and_not_what_was_erased(&home(""));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn search_follows_postgresql() {
    let database = Postgres::start();
    search_finds_what_the_journal_holds_and_not_what_was_erased(&home(&using(&database)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_journal_moves_with_its_chain_and_its_tokens() {
    let (database, home) = (Postgres::start(), home(""));
    home.run(&["journal", "move"]).fails(2, &["journal.url"]);
    let server = Served::start(&home);
    let mut person = Person::new(&home, "on-call", "approver", &[]);
    close_an_incident(&server);
    configure(&home, &using(&database));
    holds(home.run(&["check"]).text(), "/postgres answers");
    home.run(&["journal", "move"]).fails(1, &["an engine already runs"]);
    drop(server);
    home.run(&["serve"]).fails(2, &["guardian journal move"]);
    configure(&home, "");
    let before = home.run(&["journal", "export", "1"]).text();

    configure(&home, &using(&database));
    holds(home.run(&["journal", "move"]).text(), "ok      INC-1 in postgresql://127.0.0.1");
    home.run(&["journal", "move"]).fails(1, &["already holds events"]);
    let elsewhere = super::home(&using(&database));
    assert_eq!(elsewhere.run(&["journal", "export", "1"]).text(), before);

    let (first, second) = (Served::start(&elsewhere), Served::start(&home));
    super::home(&using(&database))
        .run(&["token", "revoke", "on-call"])
        .fails(1, &[&first.url, "is active"]);
    person.urls = format!("{},{}", first.url, second.url);
    drop(first);
    person.run(&["incident", "note", "1", "moved"]).text();
    holds(person.run(&["journal", "verify", "1"]).text(), "ok      INC-1");
}
