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
    insta::assert_snapshot!(report, @"
    orders: Takes and stores orders; owner shop-team; 16 calls (1.07/s), 12.5% failed, mean 231ms; 1 upstream, 0 downstream
    blast radius: 1 service upstream of orders (directly: web); 1.07 calls/s; behind /basket; shares postgresql/shop with reports

    CALLERS  CALLS  PER SECOND  FAILED   MEAN
    web         16        1.07   12.5%  231ms

    STORES           CALLS  PER SECOND  FAILED   MEAN  KIND      ALSO USED BY
    postgresql/shop     16        1.07   12.5%  229ms  database  reports

    ENDPOINTS     CALLS  PER SECOND  FAILED   MEAN
    POST /orders     16        1.07   12.5%  231ms

    PAGES [BUTTONS]    CALLS  ENDPOINT
    /basket [Pay now]     16  POST /orders
    ");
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
