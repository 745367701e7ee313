use crate::incident::{Alert, AlertReport, IncidentId, IncidentStatus, Intent, Opening};
use crate::workflow::testing::*;
use crate::workflow::{Command, Work};

const SECOND: IncidentId = IncidentId(2);

fn firing(alerts: impl Iterator<Item = Alert>) -> Command {
    Command::Alerts(
        alerts
            .map(|alert| AlertReport { alert, firing: true, start_identifies_firing: true })
            .collect(),
    )
}

#[test]
fn alerts_group_by_service_and_the_last_resolution_closes_the_incident() {
    let mut core = Core::new(RULES);
    core.fire("checkout", "errors");
    core.fire("checkout", "latency");
    core.fire("search", "errors");
    assert_eq!(core.fire("checkout", "errors"), [], "a repeat is not stored");
    assert_eq!((core.board.incidents.len(), core.incident(FIRST).alerts.len()), (2, 2));
    core.clear("checkout", "errors");
    assert!(core.incident(FIRST).is_open());
    core.clear("checkout", "latency");
    assert_eq!(core.incident(FIRST).status, IncidentStatus::Resolved);
}

#[test]
fn an_incident_starts_with_the_earliest_of_its_alerts_as_they_stand() {
    let mut core = Core::new(RULES);
    let opened = core.now;
    let ago = |seconds| opened - jiff::SignedDuration::from_secs(seconds);
    for (name, seconds) in [("latency", 60), ("errors", 90), ("queue", 30)] {
        core.report(Alert { started_at: ago(seconds), ..core.alert("checkout", name) }, true);
    }
    assert_eq!(core.incident(FIRST).started_at(), ago(90));
    for (name, start) in [("errors", ago(60)), ("queue", ago(60)), ("latency", opened)] {
        core.pass(10);
        core.clear("checkout", name);
        core.pass(10);
        core.fire("checkout", name);
        assert_eq!(core.incident(FIRST).started_at(), start, "after {name} fired anew");
    }
}

#[test]
fn messages_that_arrive_late_change_nothing() {
    let mut core = Core::new(RULES);
    let earlier = core.alert("checkout", "errors");
    core.report(earlier.clone(), true);
    core.pass(30);
    core.report(earlier.clone(), false);
    assert_eq!(core.report(earlier.clone(), true), []);
    core.pass(120);
    core.fire("checkout", "errors");
    assert_eq!(core.report(earlier, false), []);
    assert_eq!(core.incident(FIRST).firing, 1);
}

#[test]
fn a_poller_resolves_only_what_it_has_listed() {
    let mut core = Core::new(RULES);
    core.fire("checkout", "errors");
    core.fire("search", "errors");
    let listing = |firing| Command::Listing {
        source: "poller".into(),
        firing,
        muted: Default::default(),
        restart: None,
    };
    core.submit(listing(vec![core.alert("checkout", "errors")])).unwrap();
    assert_eq!(core.incident(FIRST).alerts.len(), 1);
    core.submit(listing(Vec::new())).unwrap();
    assert_eq!((core.incident(FIRST).is_open(), core.incident(SECOND).is_open()), (false, true));
}

#[test]
fn evidence_is_gathered_at_once_and_planning_waits_at_most_five_seconds_for_more_alerts() {
    let mut core = Core::new(RULES);
    core.fire("checkout", "errors");
    assert_eq!(core.due(), [Work::Gather(FIRST)]);
    core.submit(core.gathered(FIRST, &[])).unwrap();
    for second in 1..=5 {
        assert!(!core.due().contains(&Work::Plan(FIRST)));
        core.pass(1);
        core.fire("checkout", &format!("alert {second}"));
    }
    assert!(core.due().contains(&Work::Plan(FIRST)));
}

#[test]
fn a_storm_fills_one_overflow_incident_with_small_events() {
    let mut core = Core::new(RULES);
    core.submit(firing((0..1000).map(|n| core.alert(&format!("service-{n}"), "errors")))).unwrap();
    let overflow = core.incident(IncidentId(201));
    assert_eq!((core.board.incidents.len(), overflow.opening), (201, Opening::Overflow));
    assert_eq!(overflow.alerts.len(), 800);
    let sizes = core.journal.iter().map(|entry| serde_json::to_vec(&entry.record).unwrap().len());
    assert!(sizes.max().unwrap() <= 16 * 1024);

    core.person("primary", Intent::Erase { incident: IncidentId(201) }).unwrap();
    core.fire("another", "errors");
    assert_eq!(core.incident(IncidentId(202)).opening, Opening::Overflow);
}

#[test]
fn neighbours_that_fire_together_join_and_stay_apart_once_split() {
    let mut core = Core::new(RULES);
    core.fire("checkout", "errors");
    core.fire("orders", "latency");
    core.submit(core.gathered(FIRST, &["orders", "cart"])).unwrap();
    assert_eq!(core.incident(SECOND).merged_into, Some(FIRST));
    core.fire("cart", "latency");
    assert_eq!(core.incident(FIRST).alerts.len(), 3);
    core.person("primary", Intent::Split { incident: FIRST, service: "orders".into() }).unwrap();
    core.submit(core.gathered(FIRST, &["orders"])).unwrap();
    assert_eq!((core.incident(FIRST).alerts.len(), core.incident(IncidentId(3)).firing), (2, 1));
    core.person("primary", Intent::Merge { incident: IncidentId(3), into: FIRST }).unwrap();
    assert_eq!(core.incident(FIRST).firing, 3);
}

#[test]
fn a_neighbour_that_fires_much_later_gets_its_own_incident() {
    let mut core = Core::new(RULES);
    core.fire("checkout", "errors");
    core.submit(core.gathered(FIRST, &["orders"])).unwrap();
    core.pass(601);
    core.fire("orders", "latency");
    core.submit(core.gathered(SECOND, &["checkout"])).unwrap();
    assert!(core.incident(FIRST).is_open() && core.incident(SECOND).is_open());
}

fn members(core: &Core) -> Vec<String> {
    let of = |incident: &crate::incident::Incident| {
        Vec::from_iter(incident.services.iter().map(ToString::to_string)).join(" ")
    };
    core.board.incidents.values().map(of).collect()
}

#[test]
fn one_name_in_two_places_is_two_incidents_in_any_order_and_batch() {
    let services = ["api", "staging/api", "prod/api", "us/prod/api", "eu/prod/api"];
    let (mut singly, mut at_once) = (Core::new(RULES), Core::new(RULES));
    for service in services {
        singly.fire(service, "errors");
    }
    let batch = firing(services.iter().map(|service| at_once.alert(service, "errors")));
    at_once.submit(batch).unwrap();
    for core in [singly, at_once] {
        let apart = |incident: &crate::incident::Incident| {
            let locations = || incident.alerts.values().map(|one| &one.alert.location);
            locations().all(|one| locations().all(|other| !one.conflicts_with(other)))
        };
        assert!(core.board.incidents.values().all(apart), "{:?}", members(&core));
        assert_eq!(core.board.incidents.len(), 3, "{:?}", members(&core));
    }
}

#[test]
fn a_neighbour_joins_only_from_where_the_call_graph_has_it() {
    let mut core = Core::new(RULES);
    core.fire("prod/web", "errors");
    core.fire("staging/api", "errors");
    core.submit(core.gathered(FIRST, &["prod/api", "money/ledger"])).unwrap();
    for service in ["staging/ledger", "prod/api", "money/ledger"] {
        core.fire(service, "errors");
    }
    assert_eq!(members(&core), ["prod/api money/ledger prod/web", "staging/api", "staging/ledger"]);
}

#[test]
fn an_alert_that_has_got_another_service_still_resolves() {
    let mut core = Core::new(RULES);
    let old = core.alert("kube-state-metrics", "crashing");
    core.report(old.clone(), true);
    let renamed = Alert { service: "checkout".into(), ..old };
    assert_eq!(core.report(renamed.clone(), true), []);
    core.report(renamed, false);
    assert!(!core.incident(FIRST).is_open());
}

#[test]
fn a_rule_for_one_namespace_never_covers_another_even_after_a_merge() {
    let mut core = Core::new(
        "[mcp.shop]\ncommand = ['true']\n[[allow]]\ntool = 'shop.wipe'\nrisk = 'low'\nwhen.labels = { namespace = 'staging' }",
    );
    let covers = |core: &Core, id| {
        let scope = crate::policy::Scope { incident: core.incident(id), log_lines: &[] };
        core.policy.rules_covering("shop.wipe", scope).is_ok()
    };
    core.fire("staging/api", "errors");
    core.fire("prod/api", "errors");
    let by_hand = Intent::Open {
        service: "web".into(),
        namespace: Some("staging".into()),
        cluster: None,
        title: None,
    };
    core.person("ana", by_hand).unwrap();
    assert_eq!([FIRST, SECOND, IncidentId(3)].map(|id| covers(&core, id)), [true, false, true]);
    core.person("ana", Intent::Merge { incident: SECOND, into: FIRST }).unwrap();
    assert!(!covers(&core, FIRST));
}
