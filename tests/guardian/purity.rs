//! Holds the pure modules to their place: no clock, no I/O, and imports that run one way.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import those before it.
const PURE: [&str; 7] =
    ["text", "evidence", "diagnosis", "incident", "policy", "workflow", "report"];
const IMPURE: &str = r"\b(tokio|reqwest|rusqlite|axum|rmcp|tracing|tempfile|getrandom|std::(fs|net|env|process)|SystemTime|(Timestamp|Zoned|Instant)::now|TimeZone::system)\b|\be?print(ln)?!";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.filter(|path| !path.file_name().unwrap().to_str().unwrap().starts_with("test"));
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn pure_modules_use_no_clock_no_io_and_nothing_above_them() {
    let (impure, import) = (Regex::new(IMPURE).unwrap(), Regex::new(r"\bcrate::(\w+)").unwrap());
    let mut offences = Vec::new();
    for (place, module) in PURE.iter().enumerate() {
        for path in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)) {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let reaches_up =
                    import.captures_iter(line).any(|found| !PURE[..=place].contains(&&found[1]));
                if reaches_up || impure.is_match(line) {
                    offences.push(format!("{}: {}", path.display(), line.trim()));
                }
            }
        }
    }
    assert!(offences.is_empty(), "{}", offences.join("\n"));
}
