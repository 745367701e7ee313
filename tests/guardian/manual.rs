//! What guardian says about itself: help, man pages and the config's schema.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::daemon::output_of;
use crate::support::{Sandbox, holds};

#[test]
fn help_ends_with_examples() {
    let help = Sandbox::new().run(&["action", "approve", "--help"]).text();
    holds(help.split_once("Examples:").unwrap().1, "guardian action approve INC-12 1 --digest");
    holds(Sandbox::new().run(&["serve", "--help"]).text(), "SIGHUP reads the config again");
}

#[test]
#[ignore = "needs mandoc"]
fn every_man_page_renders() {
    let sandbox = Sandbox::new();
    sandbox.run(&["man", "--output", "man1"]).text();
    let render = |page: &Path| {
        let text = output_of(Command::new("mandoc").args(["-T", "ascii", "-W", "error"]).arg(page));
        // Bold and underline are overstruck.
        regex::Regex::new(".\x08").unwrap().replace_all(&text, "").into_owned()
    };
    for page in fs::read_dir(sandbox.path().join("man1")).unwrap() {
        holds(render(&page.unwrap().path()), "EXAMPLES");
    }
    holds(render(&sandbox.path().join("man1/guardian-action-approve.1")), "--digest");
    holds(render(&sandbox.path().join("man1/guardian-serve.1")), "SIGHUP");
    let first = render(&sandbox.write("guardian.1", sandbox.run(&["man"]).text()));
    holds(first, "guardian-postmortem(1)");
}

#[test]
fn the_schema_is_printed() {
    let schema = Sandbox::new().run(&["schema"]).json();
    assert_eq!(schema["properties"]["allow"]["type"], "array");
}
