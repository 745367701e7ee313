//! Runs the work that is due: each piece once at a time, and only so much of the costly kinds.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Engine, acting, gathering, planning};
use crate::backend::BackendError;
use crate::workflow::{self, Command, Due, Work};

/// Keeps work that leaves the state as it was from spinning.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const FAILURE_BACKOFF: Duration = Duration::from_secs(1);
/// The wall clock can jump, as when a laptop wakes, so no deadline is trusted for longer.
const MAX_SLEEP: Duration = Duration::from_secs(10);
/// In a storm, one look at the board serves many commits.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// A capacity can grow with no commit to say so.
const WHILE_FULL: Duration = Duration::from_millis(250);

/// How many of this kind of work may run at once.
fn capacity(work: Work, engine: &Engine) -> usize {
    match work {
        // The limit is for memory and processors, which a round that waits for a hung source does not use.
        Work::Gather(_) => 6 + engine.sources.stalled_calls(),
        // While the journal is down, a model's answer could not be stored, so none is paid for.
        Work::Plan(_) | Work::Answer(..) if engine.is_journal_down() => 0,
        Work::Plan(_) | Work::Answer(..) => 3,
        Work::Verify(_) | Work::Offer(_) | Work::ReadTarget(_) => 16,
        Work::Tick | Work::Start(_) => usize::MAX,
    }
}

/// Work that somebody waits for comes first, then repeated work by how many turns it has missed.
/// Equals keep the order of `due`, which is by severity.
fn urgency(rest: Duration, since_last: Option<Duration>) -> Reverse<u128> {
    Reverse(match since_last {
        _ if rest.is_zero() => u128::MAX,
        None => u128::MAX - 1,
        Some(since_last) => since_last.as_nanos() / rest.as_nanos(),
    })
}

#[derive(Default)]
struct Scheduler {
    tasks: JoinSet<Result<(), BackendError>>,
    running: HashMap<Id, Work>,
    /// When each piece of work last ended, and the least that it then rests.
    ended: HashMap<Work, (Instant, Duration)>,
    /// Running rounds that began before a source answered again, and so may have gone without it.
    outdated: HashSet<Work>,
}

pub(super) async fn run(engine: Arc<Engine>) {
    let mut scheduler = Scheduler::default();
    let mut commits = engine.writer.subscribe();
    loop {
        commits = commits.resubscribe();
        let policy = engine.policy.clone();
        let wake = match engine
            .writer
            .look(move |board| workflow::due(board, &policy, Timestamp::now()))
            .await
        {
            Ok(due) => scheduler.start(due, &engine),
            Err(_) => Instant::now() + FAILURE_BACKOFF,
        };
        tokio::select! {
            _ = commits.recv() => {}
            () = sleep_until(wake) => {}
            Some(ended) = scheduler.tasks.join_next_with_id() => scheduler.end(ended),
        }
        sleep(BETWEEN_LOOKS).await;
        while let Some(ended) = scheduler.tasks.try_join_next_with_id() {
            scheduler.end(ended);
        }
    }
}

impl Scheduler {
    /// Starts what may start, and says when to look again.
    fn start(&mut self, mut due: Due, engine: &Arc<Engine>) -> Instant {
        let now = Instant::now();
        let until_next = due.next.map(|next| next.duration_since(Timestamp::now()));
        let until_next = until_next.map(|wait| Duration::try_from(wait).unwrap_or_default());
        let mut wake = now + until_next.unwrap_or(MAX_SLEEP).min(MAX_SLEEP);
        if engine.sources.take_recovery() {
            self.gather_again();
        }
        due.work.sort_by_cached_key(|(work, rest)| {
            urgency(rest.duration(), self.ended.get(work).map(|(at, _)| now - *at))
        });
        let mut slots = HashMap::new();
        let mut still_due = HashMap::new();
        for (work, rest) in due.work {
            let last = self.ended.get(&work).copied();
            still_due.extend(last.map(|last| (work, last)));
            let ready = last.map_or(now, |(at, min)| at + rest.duration().max(min));
            let slots = slots.entry(discriminant(&work)).or_insert_with(|| {
                let is_alike = |other: &&Work| discriminant(*other) == discriminant(&work);
                capacity(work, engine)
                    .saturating_sub(self.running.values().filter(is_alike).count())
            });
            if ready > now {
                wake = wake.min(ready);
            } else if *slots == 0 {
                wake = wake.min(now + WHILE_FULL);
            } else if !self.running.values().any(|other| *other == work) {
                *slots -= 1;
                self.running.insert(self.tasks.spawn(perform(engine.clone(), work)).id(), work);
            }
        }
        self.ended = still_due;
        wake
    }

    /// Some incidents have gone without a source, and should not wait for their next refresh.
    fn gather_again(&mut self) {
        let is_round = |work: &Work| matches!(work, Work::Gather(_));
        self.ended.retain(|work, _| !is_round(work));
        self.outdated.extend(self.running.values().copied().filter(is_round));
    }

    fn end(&mut self, ended: Result<(Id, Result<(), BackendError>), tokio::task::JoinError>) {
        let (id, result) = match ended {
            Ok(ended) => ended,
            Err(panic) => (panic.id(), Err(BackendError::unavailable(panic))),
        };
        let Some(work) = self.running.remove(&id) else { return };
        let rest = match result {
            Ok(()) | Err(BackendError::Refused(_)) => MIN_INTERVAL,
            Err(error) => {
                tracing::warn!("{work:?} will be tried again: {error}");
                FAILURE_BACKOFF
            }
        };
        if !self.outdated.remove(&work) {
            self.ended.insert(work, (Instant::now(), rest));
        }
    }
}

async fn perform(engine: Arc<Engine>, work: Work) -> Result<(), BackendError> {
    match work {
        Work::Tick => engine.writer.submit(Command::Tick).await.map(drop),
        Work::Gather(incident) => gathering::gather(&engine, incident).await,
        Work::Plan(incident) => planning::plan(&engine, incident).await,
        Work::Answer(incident, question) => planning::answer(&engine, incident, question).await,
        Work::Offer(action) => acting::offer(&engine, action).await,
        Work::Start(action) => acting::start(engine, action).await,
        Work::ReadTarget(action) => acting::read_target(&engine, action).await,
        Work::Verify(action) => acting::verify(&engine, action).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::IncidentId;

    #[test]
    fn first_rounds_come_first_and_then_what_has_missed_the_most_turns() {
        let seconds = Duration::from_secs;
        let in_order = [
            urgency(seconds(0), Some(seconds(1))),
            urgency(seconds(30), None),
            urgency(seconds(60), Some(seconds(200))),
            urgency(seconds(30), Some(seconds(70))),
            urgency(seconds(3), Some(seconds(4))),
        ];
        assert!(in_order.is_sorted_by(|earlier, later| earlier < later), "{in_order:?}");
    }

    #[tokio::test]
    async fn a_round_that_ran_while_a_source_recovered_does_not_rest_afterwards() {
        let (mut scheduler, round) = (Scheduler::default(), Work::Gather(IncidentId(1)));
        for has_recovered in [true, false] {
            scheduler.running.insert(scheduler.tasks.spawn(async { Ok(()) }).id(), round);
            if has_recovered {
                scheduler.gather_again();
            }
            let ended = scheduler.tasks.join_next_with_id().await.unwrap();
            scheduler.end(ended);
            assert_eq!(scheduler.ended.contains_key(&round), !has_recovered);
        }
    }
}
