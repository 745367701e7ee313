use serde_json::json;

use crate::incident::ActionState::*;
use crate::incident::{ActionId, IncidentId, Intent, Outcome, PlanCause};
use crate::workflow::testing::*;
use crate::workflow::{Command, Work};

const ELSEWHERE: ActionId = ActionId { incident: IncidentId(2), number: 1 };

/// Two incidents whose plans name the same target.
fn rivals(first: crate::incident::Call) -> Core {
    let mut core = Core::planned(&[first]);
    core.fire("search", "errors");
    core.plan(ELSEWHERE.incident, &[scale(7)]);
    core
}

#[test]
fn an_approval_starts_only_if_all_that_it_rested_on_still_holds() {
    type Change = fn(&mut Core);
    let cases: [(Change, _, &str); 6] = [
        (
            |core| core.now = core.now + core.policy.actions.approval_lasts,
            Pending,
            "did not start in time",
        ),
        (|core| drop(core.person("secondary", Intent::Halt)), Pending, "secondary has halted"),
        (|core| core.generation += 1, Voided, r#"from {"generation":1} to {"generation":2}"#),
        (|core| core.tool_version += 1, Voided, "definition has changed"),
        (
            |core| core.policy = policy(&RULES.replace("maximum = 20", "maximum = 3")),
            Voided,
            "no longer allows",
        ),
        (|core| core.policy = policy(&RULES.replace("medium", "high")), Voided, "rule has changed"),
    ];
    for (change, state, reason) in cases {
        let mut core = Core::planned(&[scale(4)]);
        core.approve("primary", id(1)).unwrap();
        change(&mut core);
        core.start(id(1)).unwrap();
        assert_eq!(core.states(), [state], "{reason}");
        assert!(core.reason(id(1)).contains(reason), "{}", core.reason(id(1)));
    }
}

#[test]
fn a_fix_is_void_once_its_alert_has_resolved_and_a_follow_up_is_not() {
    let mut core = Core::planned(&[scale(4), call("ticket", json!({"text": "errors"}))]);
    core.approve("primary", id(1)).unwrap();
    core.clear("checkout", "errors");
    assert_eq!(core.states(), [Voided, Queued]);
}

#[test]
fn an_approval_survives_a_restart_and_starts_once() {
    let mut core = Core::planned(&[scale(4)]);
    core.approve("primary", id(1)).unwrap();
    core.submit(Command::Restarted).unwrap();
    assert!(core.due().contains(&Work::Start(id(1))));
    core.start(id(1)).unwrap();
    assert!(core.start(id(1)).is_err());
    assert_eq!(core.states(), [Running]);
}

#[test]
fn an_interrupted_call_is_unknown_and_locks_its_target_until_a_person_settles_it() {
    let mut core = rivals(scale(4));
    core.approve("primary", id(1)).unwrap();
    core.start(id(1)).unwrap();
    core.submit(Command::Restarted).unwrap();
    assert_eq!(core.states(), [Unknown]);
    assert!(core.due().contains(&Work::ReadTarget(id(1))));
    assert!(
        core.approve("primary", ELSEWHERE).unwrap_err().contains("until someone settles INC-1")
    );
    core.finish(id(1), Outcome::Succeeded, "scaled");
    assert_eq!(core.states(), [Unknown], "a late answer is evidence, not an outcome");
    let execution = core.action(id(1)).execution.clone().unwrap();
    assert!(execution.target_state.unwrap().contains("came late"));
    core.person("primary", Intent::Settle { action: id(1), applied: true }).unwrap();
    assert_eq!(core.states(), [Succeeded]);
    core.approve("primary", ELSEWHERE).unwrap();
}

#[test]
fn a_call_that_never_reports_becomes_unknown_after_its_deadline() {
    let mut core = Core::planned(&[scale(4), scale(5)]);
    core.approve("primary", id(1)).unwrap();
    core.start(id(1)).unwrap();
    core.pass(75);
    assert_eq!(core.states(), [Unknown, Queued]);
    assert!(!core.due().contains(&Work::Offer(id(2))));
}

#[test]
fn of_two_approvals_on_one_target_only_the_first_starts() {
    let mut core = rivals(scale(4));
    core.approve("primary", id(1)).unwrap();
    core.approve("secondary", ELSEWHERE).unwrap();
    core.start(id(1)).unwrap();
    core.start(ELSEWHERE).unwrap();
    assert_eq!(core.action(ELSEWHERE).state, Pending);
    assert_eq!(core.reason(ELSEWHERE), "checkout is locked while INC-1 action 1 runs");
}

#[test]
fn a_cooldown_holds_across_incidents_but_not_against_an_undo() {
    let mut core = rivals(call("rollback", json!({"name": "checkout"})));
    core.run(id(1), Outcome::Succeeded, "done");
    core.pass(60);
    assert!(core.approve("primary", ELSEWHERE).unwrap_err().contains("for another 9m"));
    core.person("primary", Intent::Undo { action: id(1) }).unwrap();
    assert_eq!((core.action(id(2)).state, &core.action(id(2)).call), (Pending, &scale(2)));
    core.approve("primary", id(2)).unwrap();
}

#[test]
fn a_halt_lasts_until_it_is_lifted() {
    let mut core = Core::planned(&[scale(4)]);
    core.person("secondary", Intent::Halt).unwrap();
    assert!(core.approve("primary", id(1)).unwrap_err().contains("halted"));
    core.person("primary", Intent::Resume).unwrap();
    core.approve("primary", id(1)).unwrap();
}

#[test]
fn a_failed_fix_halts_its_plan_and_asks_for_another() {
    let mut core = Core::planned(&[scale(4), scale(5)]);
    core.run(id(1), Outcome::Failed, "forbidden");
    assert_eq!(core.states(), [Failed, Voided]);
    assert_eq!(core.incident(FIRST).plan_wanted.unwrap().0, PlanCause::ActionFailed);
}

#[test]
fn a_failure_in_ordinary_text_counts_and_results_are_redacted() {
    let mut core = Core::planned(&[call("ticket", json!({"text": "errors"}))]);
    core.run(id(1), Outcome::Succeeded, "Error: refused token=abc123 \x1b[2J");
    assert_eq!(core.states(), [Failed]);
    let result = core.action(id(1)).execution.clone().unwrap().result;
    assert_eq!(result, "Error: refused token=[redacted] ^[[2J");
}
