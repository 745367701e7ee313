//! Each source's own limit and back-off, so that one which hangs holds up nothing but itself.
//!
//! A call waits for one of the source's permits. It is turned away, with the reason, when the source
//! has stalled with every permit taken, or is backing off after a call that failed slowly.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

const MAX_CALLS: usize = 16;
/// A source that is silent for this long, and for twice as long as it has lately taken, has stalled.
const MIN_SILENCE: Duration = Duration::from_millis(1500);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);
const MIN_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub struct Admission {
    permits: Semaphore,
    state: Mutex<AdmissionState>,
}

#[derive(Default)]
struct AdmissionState {
    /// When each running call began.
    running: Vec<Instant>,
    answered_at: Option<Instant>,
    /// The longest that an answer has lately taken.
    slowest: Duration,
    backoff: Option<Backoff>,
    turned_away_at: Option<Instant>,
}

struct Backoff {
    until: Instant,
    length: Duration,
    /// The failure that it follows.
    cause: String,
}

/// A running call. Dropping it frees its place, also when its caller gives up.
struct RunningCall<'a> {
    admission: &'a Admission,
    began: Instant,
    _permit: SemaphorePermit<'a>,
}

impl Default for Admission {
    fn default() -> Self {
        Self { permits: Semaphore::new(MAX_CALLS), state: Mutex::default() }
    }
}

impl Admission {
    pub async fn run<T>(&self, call: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let permit = self
            .enter()
            .await
            .inspect_err(|_| self.state().turned_away_at = Some(Instant::now()))?;
        let result = call.await;
        self.state().note(permit.began, Instant::now(), result.as_ref().err());
        result
    }

    /// How many calls wait for it, if it has stalled.
    pub fn stalled_calls(&self) -> usize {
        let state = self.state();
        if state.has_stalled(Instant::now()) { state.running.len() } else { 0 }
    }

    /// Whether it has answered since it last turned a call away. It says so once.
    pub fn take_recovery(&self) -> bool {
        let mut state = self.state();
        let answered_at = state.answered_at;
        state.turned_away_at.take_if(|at| Some(*at) < answered_at).is_some()
    }

    async fn enter(&self) -> Result<RunningCall<'_>, String> {
        let mut waiting = std::pin::pin!(self.permits.acquire());
        loop {
            let permit = timeout(LOOK_AGAIN_AFTER, &mut waiting).await.ok().and_then(Result::ok);
            let (mut state, now) = (self.state(), Instant::now());
            if let Some(cause) = state.backoff_cause(now) {
                return Err(format!("{cause}; it is left alone for a while"));
            } else if let Some(permit) = permit {
                state.running.push(now);
                return Ok(RunningCall { admission: self, began: now, _permit: permit });
            } else if state.has_stalled(now) {
                return Err(format!(
                    "it has left {MAX_CALLS} calls unanswered, so this one waits for a refresh"
                ));
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, AdmissionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AdmissionState {
    fn has_stalled(&self, now: Instant) -> bool {
        let silent_since =
            self.running.first().copied().map(|began| self.answered_at.unwrap_or(began).max(began));
        silent_since.is_some_and(|since| now - since >= MIN_SILENCE.max(2 * self.slowest))
    }

    /// Once a back-off is over, calls go ahead until they show that it still hangs.
    fn backoff_cause(&self, now: Instant) -> Option<&str> {
        let backoff =
            self.backoff.as_ref().filter(|backoff| now < backoff.until || self.has_stalled(now))?;
        Some(&backoff.cause)
    }

    fn note(&mut self, began: Instant, now: Instant, failure: Option<&String>) {
        let Some(cause) = failure else {
            (self.answered_at, self.backoff) = (Some(now), None);
            self.slowest = (now - began).max(self.slowest.mul_f32(0.9));
            return;
        };
        // A quick failure holds nobody up, and one heavy query can fail while others are answered.
        let has_hung = now - began >= MIN_SILENCE && self.answered_at.is_none_or(|at| at < began);
        if has_hung && self.backoff.as_ref().is_none_or(|backoff| backoff.until <= began) {
            let earlier = self.backoff.as_ref().map_or(Duration::ZERO, |backoff| backoff.length);
            let length = (2 * earlier).clamp(MIN_BACKOFF, MAX_BACKOFF);
            self.backoff = Some(Backoff { until: now + length, length, cause: cause.clone() });
        }
    }
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        let mut state = self.admission.state();
        if let Some(index) = state.running.iter().position(|began| *began == self.began) {
            state.running.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_source_that_hangs_backs_off_for_longer_each_time_until_it_answers() {
        let (mut state, at, failure) = (AdmissionState::default(), clock(), "no answer".to_owned());
        let mut now = 0;
        for backoff in [5, 10, 20, 40, 60, 60] {
            // Calls that hung together count once.
            (0..3).for_each(|_| state.note(at(now), at(now + 10), Some(&failure)));
            now += 10 + backoff;
            assert_eq!(state.backoff_cause(at(now - 1)), Some("no answer"));
            assert_eq!(state.backoff_cause(at(now)), None);
        }
        state.note(at(now), at(now), None);
        state.note(at(now + 1), at(now + 11), Some(&failure));
        assert_eq!(state.backoff_cause(at(now + 16)), None);
    }

    #[test]
    fn neither_a_quick_failure_nor_one_among_answers_starts_a_backoff() {
        let (mut state, at, failure) = (AdmissionState::default(), clock(), "refused".to_owned());
        state.note(at(0), at(0), Some(&failure));
        assert_eq!(state.backoff_cause(at(0)), None);
        state.note(at(1), at(2), None);
        state.note(at(1), at(11), Some(&failure));
        assert_eq!(state.backoff_cause(at(11)), None);
    }

    #[test]
    fn a_source_that_is_known_to_be_slow_is_given_longer() {
        let (mut state, at) = (AdmissionState::default(), clock());
        state.running.push(at(10));
        assert!(!state.has_stalled(at(11)) && state.has_stalled(at(12)));
        state.note(at(0), at(4), None);
        assert!(!state.has_stalled(at(17)) && state.has_stalled(at(18)));
    }
}
