//! Holds the modules to their layers: imports run one way, the pure ones do no I/O, and a name
//! means one type.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const MEMBERS: [&str; 2] = ["analysis", "facades"];
/// The first three are in the `facades` crate, and the next five in `analysis`.
const PURE: [&str; 12] = [
    "diff",
    "json_schema",
    "sql",
    "text",
    "service",
    "evidence",
    "cluster",
    "diagnosis",
    "incident",
    "policy",
    "workflow",
    "report",
];
/// These follow the pure ones. Each module may import only those before it.
const IMPURE: [&str; 20] = [
    "mcp",
    "io",
    "health",
    "journal",
    "backend",
    "writer",
    "gate",
    "mcp_client",
    "stores",
    "collect",
    "knowledge",
    "planner",
    "alerts",
    "tui",
    "config",
    "engine",
    "http",
    "mcp_servers",
    "eval",
    "demo",
];
const TOP: &str = "cli";
const SIDE_EFFECTS: &str = r"\b(tokio|reqwest|rusqlite|axum|rmcp|tracing|tempfile|getrandom|std::(\{[^;]*\b)?(fs|net|env|process)|SystemTime|(Timestamp|Zoned|Instant)::now|TimeZone::system)\b|\be?print(ln)?!";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The folders that hold top-level modules.
fn crate_roots() -> Vec<PathBuf> {
    [root()].into_iter().chain(MEMBERS.map(|member| root().join(member))).collect()
}

fn layers() -> Vec<&'static str> {
    [&PURE[..], &IMPURE, &[TOP]].concat()
}

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let paths = entries.map(|entry| entry.unwrap().path());
    let is_test = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().contains("test");
    paths.filter(|path| !is_test(path)).flat_map(|path| files(&path)).collect()
}

/// Each file of a module, without its tests and comments.
fn code(module: &str) -> Vec<(PathBuf, String)> {
    let places = |folder: PathBuf| [folder.join(module), folder.join(format!("{module}.rs"))];
    let path = crate_roots().into_iter().flat_map(places).find(|path| path.exists()).unwrap();
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        (path, code.join("\n"))
    };
    let is_rust = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rs");
    files(&path).into_iter().filter(is_rust).map(read).collect()
}

#[test]
fn every_module_has_a_layer() {
    let entries = crate_roots().into_iter().map(|folder| fs::read_dir(folder).unwrap());
    let stem = |entry: fs::DirEntry| entry.path().file_stem().unwrap().to_str().unwrap().to_owned();
    let mut modules = BTreeSet::from_iter(entries.flatten().flatten().map(stem));
    modules.retain(|name| {
        ![&["main", "lib", "Cargo"][..], &MEMBERS].concat().contains(&name.as_str())
    });
    assert_eq!(modules, layers().into_iter().map(String::from).collect());
}

#[test]
fn no_module_imports_one_above_it() {
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let first_segment = Regex::new(r"(?:^|[{,]\s*)([a-z_]+)").unwrap();
    let (layers, mut offences) = (layers(), Vec::new());
    for (index, module) in layers.iter().enumerate() {
        for (path, code) in code(module) {
            for found in import.captures_iter(&code) {
                let mut named = first_segment.captures_iter(&found[1]);
                if named.any(|name| layers[index + 1..].contains(&&name[1])) {
                    offences.push(format!("{}: {}", path.display(), &found[0]));
                }
            }
        }
    }
    assert!(offences.is_empty(), "{}", offences.join("\n"));
}

#[test]
fn pure_modules_use_no_clock_and_no_io() {
    let side_effects = Regex::new(SIDE_EFFECTS).unwrap();
    let offence = |(path, code): (PathBuf, String)| {
        Some(format!("{}: {}", path.display(), side_effects.find(&code)?.as_str()))
    };
    let offences = Vec::from_iter(PURE.into_iter().flat_map(code).filter_map(offence));
    assert!(offences.is_empty(), "{}", offences.join("\n"));
}

#[test]
fn no_two_types_share_a_name() {
    // An indented `type` is a trait's, which chooses its name.
    let declaration =
        Regex::new(r"(?m)^(?:(?:pub\S* )?type| *(?:pub\S* )?(?:struct|enum|trait)) ([A-Z]\w*)")
            .unwrap();
    let mut places: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for (path, code) in layers().into_iter().flat_map(code) {
        for found in declaration.captures_iter(&code) {
            places.entry(found[1].to_owned()).or_default().push(path.clone());
        }
    }
    assert!(places.len() > 500);
    places.retain(|_, paths| paths.len() > 1);
    assert!(places.is_empty(), "{places:#?}");
}
