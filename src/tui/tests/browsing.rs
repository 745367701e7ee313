//! Getting around, live and in a replay, and no input that breaks the screen.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use serde_json::json;

use super::fixture::{logs, offer, planned, recovered, store};
use super::*;
use crate::incident::{Evidence, IncidentId, Lookup, TextEvidence};
use crate::tui::command::COMMANDS;
use crate::tui::theme::{Theme, Tone};

fn selected(frame: &str) -> &str {
    frame.lines().find(|line| line.contains("┃›")).unwrap_or_else(|| panic!("{frame}"))
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Message {
    Message::Input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
}

#[test]
fn new_data_never_moves_the_cursor_and_none_shows_while_frozen() {
    let mut screen = Screen::live(planned("medium"));
    shows(selected(&screen.press("2 g")), "db pool size");
    screen.press("f");
    store(&mut screen.story, 2, "logs", logs(&["a newcomer", "another"]));
    screen.catch_up();
    assert!(!screen.draw().contains("another"));
    let frame = screen.press("f");
    shows(selected(&frame), "db pool size");
    shows(&frame, "a newcomer");
}

#[test]
fn a_cursor_stays_where_the_focus_found_it() {
    let mut screen = Screen::live(planned("medium"));
    shows(selected(&screen.press("2")), "acquire timed out");
    let Evidence::Logs(mut summary) = logs(&["a worse fault"]) else { panic!() };
    let known = summary.patterns[2].clone();
    (summary.patterns[0].level, summary.patterns[0].change) = (known.level, known.change);
    store(&mut screen.story, 2, "logs", Evidence::Logs(summary));
    screen.catch_up();
    let frame = screen.draw();
    shows(&frame, "NEW a worse fault");
    shows(selected(&frame), "acquire timed out");
}

#[test]
fn the_log_filter_applies_as_typed_and_names_its_mistakes() {
    let mut screen = Screen::live(planned("medium"));
    shows(&screen.write("2/(level:error"), "never closed");
    let frame = screen.write(" OR agent)");
    assert!(
        frame.contains("acquire timed out after") && !frame.contains("db pool size"),
        "{frame}"
    );
    shows(&screen.press("enter esc"), "db pool size");
}

#[test]
fn enter_leads_from_a_citation_or_a_reason_to_its_evidence() {
    let mut screen = Screen::live(planned("medium"));
    let start = screen.draw();
    shows(&screen.press("W j enter enter"), "at pool.Acquire");
    assert_eq!(screen.press("esc esc esc"), start);
    shows(&screen.press("S j enter"), "deploy checkout");
    shows(&screen.press("j enter"), "By error");
    screen.write(":trace 1234");
    shows(&screen.press("enter"), "Fetching");
    assert!(matches!(
        screen.submitted()[..],
        [Intent::LookUp { lookup: Lookup::Traces { .. }, .. }]
    ));
}

#[test]
fn the_mouse_focuses_selects_and_scrolls() {
    let mut screen = Screen::live(planned("medium"));
    screen.send(mouse(MouseEventKind::Down(MouseButton::Left), 60, 4));
    shows(selected(&screen.draw()), "db pool size");
    screen.send(mouse(MouseEventKind::ScrollDown, 60, 4));
    shows(selected(&screen.draw()), "bad agent ^[[2J");
}

#[test]
fn a_new_decision_rings_once_and_an_old_one_does_not() {
    let mut screen = Screen::live(planned("medium"));
    screen.app.look.settings.notify = true;
    assert!(!screen.effects.contains(&Effect::Ring));
    for digest in ["b", "c"] {
        screen.happen("engine", offer("medium", digest, json!({})));
    }
    assert_eq!(screen.effects.iter().filter(|effect| **effect == Effect::Ring).count(), 1);
    let notice = Effect::Notify("INC-7: kubernetes.scale needs a decision".into());
    assert!(screen.effects.contains(&notice));
}

#[test]
fn the_screen_says_what_needs_a_person_after_a_recovery_or_a_rejection() {
    let mut screen = Screen::live(recovered());
    let mut ticket = offer("low", "b", json!({}));
    (ticket["number"], ticket["allowance"]["is_fix"]) = (2.into(), false.into());
    screen.happen("engine", ticket);
    shows(&screen.draw(), "RECOVERED   #2 needs a decision");

    let mut screen = Screen::live(planned("medium"));
    assert!(!screen.draw().contains("still fires"));
    screen.happen("first-approver", json!({"kind": "action_rejected", "number": 1}));
    shows(&screen.draw(), "still fires. R plans again");
}

#[test]
fn an_incident_that_opens_behind_the_one_on_screen_is_announced() {
    let mut screen = Screen::live(planned("medium")).sized(80, 24);
    let mut records = Story::alerted("search is slow").records;
    records.iter_mut().for_each(|record| record.incident = IncidentId(8));
    screen.send(Message::Update(Update::Records { cursor: 0, records }));
    shows(&screen.draw(), "1 open elsewhere");
    shows(&screen.draw(), "INC-7 P1");
}

#[test]
fn a_lost_link_says_why_at_either_size() {
    let mut screen = Screen::live(planned("medium"));
    screen.send(Message::EngineStopped);
    shows(&screen.draw(), "start guardian again");
    shows(&screen.sized(80, 24).draw(), "start guardian again");
}

#[test]
fn the_timeline_lists_a_read_once_and_opens_its_answer() {
    let mut screen = Screen::live(planned("medium"));
    for text in ["5 connections", "6 connections"] {
        let answer = TextEvidence { title: "pool".into(), text: text.into() };
        store(&mut screen.story, 6, "query", Evidence::Text(answer));
    }
    screen.catch_up();
    assert_eq!(screen.press("t").matches("read [e6]").count(), 1);
    screen.write("/read [e6]");
    shows(&screen.press("enter enter"), "5 connections");
}

#[test]
fn one_traces_records_are_filtered_by_words() {
    let mut screen = Screen::live(planned("medium"));
    let steps = ["took the lock", "gave up (late)"]
        .map(|message| json!({"message": message, "slowest": false}));
    let summary = serde_json::from_value(json!({"timeline": steps})).unwrap();
    store(&mut screen.story, 2, "logs", Evidence::Logs(summary));
    screen.catch_up();
    shows(&screen.draw(), "took the lock");
    let frame = screen.write("2/(late");
    assert!(frame.contains("gave up") && !frame.contains("took the lock"), "{frame}");
    shows(&screen.write("r"), "Nothing matches");
}

#[test]
fn a_badge_keeps_its_colours_on_the_selected_row() {
    let mut screen = Screen::live(planned("medium"));
    let theme = Theme::load("dark", tempfile::tempdir().unwrap().path(), Colours::True).unwrap();
    screen.app.look.theme = theme.clone();
    shows(selected(&screen.press("4")), "CAUSE");
    let buffer = screen.buffer();
    let on =
        |tone| buffer.content.iter().filter(|cell| Some(cell.bg) == theme.style(tone).bg).count();
    assert!(on(Tone::Alarm) == "CAUSE".len() && on(Tone::Selected) > 0);
}

#[test]
fn the_scrubber_is_clicked_and_dragged() {
    let mut screen = Screen::replay(recovered());
    let frame = screen.draw();
    let (row, track) = (0..).zip(frame.lines()).find(|(_, line)| line.contains("┄A")).unwrap();
    let approval = track.chars().position(|symbol| symbol == 'A').unwrap();
    screen.send(mouse(MouseEventKind::Down(MouseButton::Left), approval as u16, row));
    shows(selected(&screen.draw()), "A first-approver");
    screen.send(mouse(MouseEventKind::Drag(MouseButton::Left), 117, row));
    shows(&screen.draw(), "RECOVERED");
}

#[test]
fn a_replay_shows_the_same_moment_from_either_side_and_plays_through_idle_time() {
    let mut screen = Screen::replay(recovered());
    let panes = |frame: String| Vec::from_iter(frame.lines().take(20).map(String::from));
    shows(&screen.draw(), "PENDING");
    assert!(!screen.press("g").contains("acquire timed out"));
    let steps = screen.story.records.len();
    let mut forward = Vec::from_iter((1..steps).map(|_| panes(screen.press("l"))));
    shows(&screen.draw(), "RECOVERED");
    while let Some(expected) = forward.pop() {
        assert_eq!(panes(screen.draw()), expected);
        screen.press("h");
    }
    shows(&screen.press("] ]"), "APPROVED");
    screen.press("space");
    let last = (0..10).map(|_| screen.wait(1000)).last().unwrap();
    shows(&last, &format!("{steps}/{steps}  paused"));
}

#[test]
fn ascii_mode_draws_nothing_else() {
    for keys in ["", "a", "e", "3 enter", "2 +", "p", "t", ":"] {
        let mut screen = Screen::live(planned("high"));
        screen.app.look.settings.ascii = true;
        let frame = screen.press(keys).replace("订单 🔥", "");
        assert!(frame.is_ascii(), "{frame}");
    }
}

#[test]
fn random_keys_and_sizes_neither_panic_nor_act_in_a_replay() {
    let mut keys = Vec::from_iter(COMMANDS.iter().flat_map(|entry| entry.keys.split_whitespace()));
    keys.extend(["enter"; 8].iter().chain(&["esc"; 6]).chain(&[
        "ctrl-s",
        "ctrl-c",
        "backspace",
        "界",
        "\"",
        "(",
    ]));
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut screen = match seed % 3 {
            0 => Screen::replay(recovered()),
            1 => Screen::live(planned(if random.bool() { "high" } else { "low" })),
            _ => Screen::live(Story::two_fixes(
                "数据 \u{202e}\u{1b}[2J\n❤️ long ".repeat(9).as_str(),
            )),
        };
        for _ in 0..250 {
            match random.u8(..16) {
                0 => screen.area = Rect::new(0, 0, random.u16(..210), random.u16(..55)),
                1 => screen.area = Rect::new(0, 0, random.u16(..12), random.u16(..9)),
                2 => screen.area = Rect::new(0, 0, 80, 24),
                3 => screen.send(mouse(
                    MouseEventKind::Down(MouseButton::Left),
                    random.u16(..90),
                    random.u16(..30),
                )),
                4 => screen.send(Message::Input(Event::Paste("y\r\n\u{1b}[1m\u{200b}界".into()))),
                5 if screen.app.dialog.is_none() => {
                    screen.app.run_line(random.choice(COMMANDS).unwrap().name)
                }
                _ => screen.burst(random.choice(&keys).unwrap()),
            }
            let frame = screen.wait(random.u64(..700));
            assert!(!frame.chars().any(crate::text::is_hidden), "seed {seed}");
        }
        assert!(screen.app.is_live() || screen.submitted().is_empty(), "seed {seed}");
    }
}
