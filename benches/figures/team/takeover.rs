//! From a fault until alerts are stored again, and until a client is live again.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use clap::Args;
use nix::sys::signal::Signal;

use super::{Server, Web, command};
use crate::servers::postgres::Postgres;

#[derive(Args)]
pub struct Rounds {
    /// How often each fault is tried
    #[arg(long, default_value_t = 5)]
    rounds: u32,
}

pub fn measure(binary: &Path, &Rounds { rounds }: &Rounds) -> anyhow::Result<()> {
    let (mut database, web) = (Postgres::start(), Web::new());
    println!(
        "PostgreSQL {}; seconds, least to most of {rounds}",
        database.run("SHOW server_version").unwrap()
    );
    println!("{:<28}{:<16}client live", "fault", "alerts stored");
    for signal in [Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGTERM] {
        let round = |number| {
            database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public").unwrap();
            // Each round strikes at another point between two renewals.
            fail_over(binary, &database.url, signal, Duration::from_secs(1) * number / rounds, &web)
        };
        let (stored, live) = (0..rounds).map(round).unzip();
        println!(
            "{:<28}{:<16}{}",
            format!("{signal} to the active one"),
            range(stored),
            range(live)
        );
    }
    database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public").unwrap();
    let server = Server::start(binary, Some(&database.url), &web);
    let sender = server.token("sender", "ingest");
    database.crash(|| std::thread::sleep(Duration::from_secs(8)));
    let stored = wait_for_intake(&server, &sender, Instant::now(), &web);
    println!("{:<28}{stored:.1}", "database back after 8 s");
    Ok(())
}

fn fail_over(
    binary: &Path,
    database: &str,
    signal: Signal,
    delay: Duration,
    web: &Web,
) -> (f64, f64) {
    let [active, standby] = [(); 2].map(|()| Server::start(binary, Some(database), web));
    let sender = active.token("sender", "ingest");
    assert!(active.takes_an_alert(&sender, web));
    let mut follow = command(binary, active.home.path());
    follow.args(["follow", "--connect", &format!("{},{}", active.url, standby.url)]);
    follow.env("GUARDIAN_TOKEN", active.token("watcher", "viewer"));
    let mut follower = follow.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let notes = BufReader::new(follower.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut attachments = notes.filter(|note| note.contains("following as"));
    attachments.next().unwrap();

    std::thread::sleep(delay);
    let struck = Instant::now();
    active.daemon.signal(signal);
    let live =
        std::thread::spawn(move || attachments.next().map(|_| struck.elapsed().as_secs_f64()));
    let times = (wait_for_intake(&standby, &sender, struck, web), live.join().unwrap().unwrap());
    follower.kill().unwrap();
    follower.wait().unwrap();
    times
}

fn wait_for_intake(server: &Server, token: &str, since: Instant, web: &Web) -> f64 {
    while !server.takes_an_alert(token, web) {
        assert!(since.elapsed() < Duration::from_secs(60), "no alert was stored for a minute");
        std::thread::sleep(Duration::from_millis(20));
    }
    since.elapsed().as_secs_f64()
}

fn range(mut seconds: Vec<f64>) -> String {
    seconds.sort_by(f64::total_cmp);
    format!("{:.1} to {:.1}", seconds[0], seconds[seconds.len() - 1])
}
