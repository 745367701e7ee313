use std::io::Write;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use crate::support::presets::BASE;
use crate::support::served::Served;
use crate::support::{Finished, Sandbox};

#[test]
fn a_misspelt_command_exits_with_2_and_suggests_the_right_one() {
    Sandbox::new().run(&["completion"]).fails(2, &["completions"]);
}

#[test]
fn completions_cover_the_global_flags() {
    assert!(Sandbox::new().run(&["completions", "bash"]).text().contains("--data-dir"));
}

#[test]
fn a_config_from_a_pipe_holds_for_the_whole_command() {
    let (piped, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "journal.url = 'postgresql://reader@127.0.0.1:1/none'").unwrap();
    drop(writer);
    let sandbox = Sandbox::new();
    Finished::of(sandbox.command(&["incidents", "--config", "/dev/stdin"]).stdin(piped))
        .fails(1, &["postgresql://127.0.0.1:1/none"]);
}

#[test]
fn a_period_that_ends_before_it_begins_is_refused() {
    let period = ["--since", "2026-03-02", "--until", "2026-03-01"];
    for command in [&["incidents"][..], &["metrics", "-"], &["diagnose", "-"]] {
        Sandbox::new().run(&[command, &period].concat()).fails(2, &["is not before --until"]);
    }
}

#[test]
fn a_server_keeps_its_config_when_that_was_a_pipe() {
    let sandbox = Sandbox::new();
    let pipe = sandbox.path().join("guardian.toml");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    std::thread::spawn(move || std::fs::write(pipe, BASE));
    let server = Served::start(&sandbox);
    server.signal(Signal::SIGHUP);
    let refusal = "is not a file to read again";
    server.wait_for(refusal, || server.output().contains(refusal).then_some(()));
}
