//! The screen through the binary, in a pseudo-terminal.

use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::LocalFlags;
use portable_pty::PtySize;

use crate::support::served::Served;
use crate::support::terminal::Terminal;
use crate::support::{Sandbox, holds};

const SIZE: (u16, u16) = (120, 36);
const SETTINGS: &str = "[server]\nlisten = \"127.0.0.1:0\"\n[model]\nprovider = \"none\"\nbase_url = \"http://127.0.0.1:9\"\n";

fn sandbox(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("guardian.toml", format!("{SETTINGS}{more}"));
    sandbox
}

/// A shell line in which `$0` is guardian.
fn shell(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line, env!("CARGO_BIN_EXE_guardian")]).envs(sandbox.environment());
    command.current_dir(sandbox.path());
    command
}

fn assert_restored(terminal: &Terminal) -> Result<()> {
    terminal.wait_until("the terminal as it was", |screen| {
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    })
}

fn echoes(terminal: &Terminal) -> bool {
    terminal.master.get_termios().unwrap().local_flags.bits() & LocalFlags::ECHO.bits() != 0
}

#[test]
fn the_demo_goes_from_alert_to_recovery_and_is_replayed() -> Result<()> {
    let sandbox = sandbox("");
    let mut live = Terminal::start(&sandbox.command(&["demo"]), SIZE)?;
    for evidence in ["failed: table orders has no", "error rate", "CAUSE", "Suspect", "by runbook"]
    {
        live.wait_for(evidence)?;
    }
    live.wait_for("needs a decision")?;
    live.answer("ay", "MEDIUM RISK")?;
    live.wait_for("y approve and run")?;
    let actions = || sandbox.run(&["action", "list", "latest", "--json"]).json();
    assert_eq!(actions()[0]["state"], "pending", "a key typed ahead approved");
    live.answer("y", "RECOVERED")?;
    live.answer(":export ~/report.html\r", "/report.html")?;
    holds(std::fs::read_to_string(sandbox.path().join("report.html"))?, "shop.migrate");
    live.press("q")?;
    assert_eq!(live.wait_for_exit()?, 0);
    assert_restored(&live)?;
    live.wait_for("guardian replay latest")?;

    let mut replay = Terminal::start(&sandbox.command(&["replay"]), (80, 24))?;
    replay.wait_for("Choose an incident")?;
    replay.answer("/checkout\r\r", "chain ok")?;
    replay.wait_for("PENDING")?;
    replay.answer("G", "RECOVERED")?;
    replay.answer("g", "Events  1/")?;
    replay.answer("ll", "Events  3/")?;
    replay.answer("h:halt\r", "a replay is read-only")?;
    replay.wait_for("Events  2/")
}

#[test]
fn an_action_is_edited_in_the_users_editor_and_then_rejected() -> Result<()> {
    let sandbox = sandbox("");
    let mut command = sandbox.command(&["demo", "crash-loop"]);
    let mut live =
        Terminal::start(command.env("EDITOR", "sed -i.old s/inventory/payments/"), (80, 24))?;
    live.wait_for("needs a decision")?;
    live.answer("e", "allowed by")?;
    live.answer("!", "✗ service")?;
    live.answer("\x7f\x07", "\"service\": \"payments\"")?;
    live.answer("\x13", "-   \"service\": \"inventory\"")?;
    live.answer("\r", "saved #1")?;
    live.answer("xwrong service\r", "rejected #1")?;
    let action = &sandbox.run(&["action", "list", "latest", "--json"]).json()[0];
    assert_eq!(
        (&action["state"], &action["args"]["service"]),
        (&"rejected".into(), &"payments".into())
    );
    holds(action, "wrong service");
    Ok(())
}

#[test]
fn the_terminal_is_given_back_on_every_way_out() -> Result<()> {
    let sandbox = sandbox("");
    let ways = ["q", "\x03", ":q\r"].map(Ok).into_iter();
    for way in ways.chain([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].map(Err)) {
        let mut terminal = Terminal::start(&sandbox.command(&["tui"]), SIZE)?;
        terminal.wait_for("All quiet")?;
        assert!(!echoes(&terminal));
        match way {
            Ok(keys) => terminal.press(keys)?,
            Err(signal) => kill(terminal.pid, signal)?,
        }
        assert_eq!(terminal.wait_for_exit()?, 0, "{way:?}");
        assert_restored(&terminal)?;
        assert!(echoes(&terminal), "{way:?}");
    }
    Ok(())
}

#[test]
fn a_pipe_is_followed_while_keys_and_resizing_work() -> Result<()> {
    let sandbox =
        sandbox("[tui]\nascii = true\nkeys.help = \"f1 H\"\nkeys.previous-minute = \"\"\n");
    let feed = "echo 'ERROR disk is full'; until [ -e more ]; do sleep 0.1; done; echo 'WARN fan has stopped'";
    let mut command = shell(&sandbox, &format!("({feed}) | \"$0\" tui -"));
    let mut terminal = Terminal::start(command.env("NO_COLOR", "1"), SIZE)?;
    terminal.wait_for("disk is full")?;
    sandbox.write("more", "");
    terminal.wait_for("fan has stopped")?;
    let screen = terminal.screen();
    assert!(screen.contents().is_ascii());
    assert!((0..SIZE.0).all(|x| screen.cell(2, x).unwrap().fgcolor() == vt100::Color::Default));
    terminal.master.resize(PtySize { rows: 20, cols: 70, ..PtySize::default() })?;
    terminal.wait_for("Too small to approve")?;
    terminal.answer("H", "Keys and commands")?;
    terminal.press("qq")?;
    assert_eq!(terminal.wait_for_exit()?, 0);
    Ok(())
}

#[test]
fn a_second_screen_attaches_and_says_when_the_engine_has_gone() -> Result<()> {
    let sandbox = sandbox("");
    let served = Served::start(&sandbox);
    let mut terminal = Terminal::start(&sandbox.command(&["tui"]), SIZE)?;
    terminal.wait_for("LIVE")?;
    served.alert(&serde_json::json!({"service": "billing", "summary": "slow \u{1b}[2J 账单"}));
    terminal.wait_for("billing: slow ^[[2J 账单")?;
    terminal.answer("con my way\r", ": on my way")?;
    served.event("note_added", |event| event["content"] == "on my way");
    drop(served);
    terminal.wait_for("STALE")
}

#[test]
fn a_missing_terminal_and_a_bad_theme_are_named() -> Result<()> {
    let sandbox = sandbox("[tui]\ntheme = \"drak\"\n");
    sandbox.run(&["tui"]).fails(1, &["needs a terminal", "guardian serve"]);
    Terminal::start(&sandbox.command(&["tui"]), SIZE)?.wait_for("there is no theme \"drak\"")
}
