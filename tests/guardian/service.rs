//! `guardian service`, from trace files and a catalog.

use crate::support::Sandbox;
use crate::traces::incident;

const CATALOG: &str = r#"
[services.orders]
description = "Takes and stores orders"
owner = "shop-team"

[services.reports]
uses = ["postgresql/shop"]

[services.web.endpoints."POST /checkout"]
page = "/basket"
button = "Pay now"
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spans.jsonl", incident());
    sandbox.write("catalog.toml", CATALOG);
    sandbox
}

#[test]
fn the_profile_joins_traces_and_the_catalog() {
    let report =
        sandbox().run(&["service", "orders", "spans.jsonl", "--catalog", "catalog.toml"]).text();
    insta::assert_snapshot!(report, @"");
}

#[test]
fn one_endpoint_has_a_profile_of_its_own() {
    let arguments = ["service", "web", "spans.jsonl", "--endpoint", "POST /checkout", "--json"];
    let profile = sandbox().run(&arguments).json();
    let callee = &profile["callees"][0];
    assert_eq!([&callee["service"], &callee["endpoint"]], ["orders", "POST /orders"]);
    assert_eq!([&callee["calls"], &callee["errors"]], [16, 2]);
}

#[test]
fn a_catalog_alone_will_do_however_it_was_saved() {
    let sandbox = sandbox();
    sandbox.write("saved.toml", format!("\u{feff}{}", CATALOG.replace('\n', "\r\n")));
    let profile = sandbox.run(&["service", "orders", "--catalog", "saved.toml", "--json"]).json();
    assert_eq!(profile["owner"], "shop-team");
}

#[test]
fn mistakes_name_the_value_and_the_fix() {
    let sandbox = sandbox();
    sandbox.write("typo.toml", "[services.orders]\nowners = \"a\"\n");
    sandbox.run(&["service", "ordres", "spans.jsonl"]).fails(1, &["ordres", "nearest: orders"]);
    sandbox
        .run(&["service", "web", "spans.jsonl", "--endpoint", "/x"])
        .fails(1, &["POST /checkout"]);
    sandbox
        .run(&["service", "web", "--catalog", "typo.toml"])
        .fails(2, &["typo.toml", "line 2", "owner"]);
}
