use jiff::SignedDuration;

use crate::incident::{Intent, Outcome, PlanCause, Verdict};
use crate::workflow::testing::*;
use crate::workflow::{Command, Reading, Sample, Signal, Traffic, Work, conditions};

fn fixed() -> Core {
    let mut core = Core::planned(&[scale(4)]);
    core.run(id(1), Outcome::Succeeded, "scaled");
    core
}

/// Lets time pass with a sample every ten seconds, and reads them.
fn observe(core: &mut Core, seconds: i64, breached: bool) -> Reading {
    let since = core.now;
    core.pass(seconds);
    let sample =
        |step| Sample { at: since + SignedDuration::from_secs(step * 10), value: 0.5, breached };
    let samples = (0..=seconds / 10).map(sample).collect();
    Reading { signal: Some(Signal { name: "error ratio".into(), samples }), ..Reading::default() }
}

fn judge(core: &mut Core, reading: Reading) -> Option<Verdict> {
    let readings =
        conditions(core.incident(FIRST)).into_iter().map(|c| (c, reading.clone())).collect();
    core.submit(Command::Verify { action: id(1), readings }).unwrap();
    core.incident(FIRST).last_verdict()
}

#[test]
fn the_verdict_follows_the_signal_that_fired() {
    let cases = [
        (110, false, None),
        (120, false, Some(Verdict::Recovered)),
        (290, true, None),
        (300, true, Some(Verdict::NotRecovered)),
    ];
    for (seconds, breached, verdict) in cases {
        let mut core = fixed();
        let reading = observe(&mut core, seconds, breached);
        assert_eq!(judge(&mut core, reading), verdict, "after {seconds}s");
        let replans = core.incident(FIRST).plan_wanted.is_some();
        assert_eq!(replans, verdict == Some(Verdict::NotRecovered));
    }
}

#[test]
fn no_data_or_no_traffic_is_not_recovery() {
    let spoilers: [fn(&mut Reading); 3] = [
        |reading| reading.signal.as_mut().unwrap().samples.clear(),
        |reading| reading.signal.as_mut().unwrap().samples.truncate(14),
        |reading| reading.traffic = Some(Traffic { before: 100.0, now: 1.0 }),
    ];
    for spoil in spoilers {
        let mut core = fixed();
        let mut reading = observe(&mut core, 300, false);
        spoil(&mut reading);
        assert_eq!(judge(&mut core, reading), Some(Verdict::Inconclusive));
    }
}

#[test]
fn without_a_signal_the_alert_decides() {
    let mut core = fixed();
    assert_eq!(judge(&mut core, Reading::default()), None);
    core.clear("checkout", "errors");
    core.submit(core.gathered(FIRST, &[])).unwrap();
    assert_eq!(judge(&mut core, Reading::default()), Some(Verdict::Recovered));
    assert!(core.due().contains(&Work::Gather(FIRST)), "a last round shows the recovery");
}

#[test]
fn a_relapse_in_the_signal_marks_the_fix_regressed_and_plans_again() {
    let mut core = fixed();
    let healthy = observe(&mut core, 120, false);
    judge(&mut core, healthy);
    core.clear("checkout", "errors");
    core.pass(5);
    let blip = observe(&mut core, 10, true);
    assert_eq!(judge(&mut core, blip), Some(Verdict::Recovered));
    let relapse = observe(&mut core, 60, true);
    assert_eq!(judge(&mut core, relapse), Some(Verdict::Regressed));
    assert!(core.incident(FIRST).is_open());
    assert_eq!(core.incident(FIRST).plan_wanted.unwrap().0, PlanCause::Regressed);
}

#[test]
fn an_alert_that_returns_reopens_the_incident_only_while_the_fix_is_watched() {
    for (seconds, incidents, verdict) in
        [(600, 1, Verdict::Regressed), (1800, 2, Verdict::Recovered)]
    {
        let mut core = fixed();
        core.clear("checkout", "errors");
        judge(&mut core, Reading::default());
        core.pass(seconds);
        core.fire("checkout", "errors");
        assert_eq!(core.board.incidents.len(), incidents);
        assert_eq!(core.incident(FIRST).last_verdict(), Some(verdict));
    }
}

#[test]
fn a_fix_that_was_undone_is_not_blamed_for_what_follows() {
    let mut core = fixed();
    let healthy = observe(&mut core, 120, false);
    judge(&mut core, healthy);
    core.person("primary", Intent::Undo { action: id(1) }).unwrap();
    assert!(core.due().contains(&Work::Verify(id(1))));
    core.run(id(2), Outcome::Succeeded, "scaled back");
    let broken = observe(&mut core, 60, true);
    assert_eq!(judge(&mut core, broken), Some(Verdict::Recovered));
    assert!(!core.due().contains(&Work::Verify(id(1))));
}
