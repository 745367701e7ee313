//! The HTML page in a real browser.

use std::process::Command;

use serde_json::{Value, json};

use super::{HOSTILE, closed_incident};
use crate::support::daemon::output_of;
use crate::support::{Sandbox, holds};

/// Frames the page, which has no script of its own, and reports what the browser made of it.
const PROBE: &str = include_str!("probe.html");

#[test]
#[ignore = "needs chromium"]
fn the_page_draws_its_charts_loads_nothing_and_fits_a_phone() {
    let sandbox = Sandbox::new();
    drop(closed_incident(&sandbox));
    sandbox.write("page.html", sandbox.run(&["postmortem", "1", "--format", "html"]).text());
    let probe = sandbox.write("probe.html", PROBE);
    let mut browser = Command::new("chromium");
    browser.env_clear().envs(sandbox.environment()).args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]);
    // It does not start as root with its sandbox on.
    browser.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}/profile", sandbox.path().display()));
    let dump = output_of(browser.arg(format!("file://{}", probe.display())));
    let found = dump.split_once("<output>").unwrap().1.split_once("</output>").unwrap().0;
    let found = percent_encoding::percent_decode_str(found).decode_utf8().unwrap();
    let pages: Vec<Value> = serde_json::from_str(&found).unwrap();

    assert_eq!(pages.len(), 2);
    for page in pages {
        assert_eq!(page["title"], format!("INC-1: {HOSTILE}"));
        holds(page["evidence"].as_str().unwrap(), "<img src=x onerror=");
        for flaw in ["active", "loaded", "deadLinks", "clipped"] {
            assert_eq!(page[flaw], json!([]), "{flaw} at {}px", page["width"]);
        }
        assert_eq!(page["overflows"], false, "at {}px", page["width"]);
        let curves = page["curveHeights"].as_array().unwrap();
        assert!(curves.len() >= 2 && curves.iter().all(|height| height.as_f64() > Some(30.0)));
        assert!(page["markers"].as_array().unwrap().contains(&json!("alert")));
        assert!(page["barWidths"][0].as_f64() > Some(50.0), "{}", page["barWidths"]);
    }
}
