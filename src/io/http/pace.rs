//! Keeps to the rate limit that a server states in its replies.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::ensure;
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use tokio::time::Instant;

/// A longer wait fails the request, since its timeout would.
const MAX_WAIT: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

/// Until when the server wants no request.
#[derive(Debug, Default)]
pub struct Pace(Mutex<Option<Instant>>);

impl Pace {
    pub async fn wait(&self) -> anyhow::Result<()> {
        let until = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let left =
            until.map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default();
        ensure!(
            left <= MAX_WAIT,
            "its rate limit is reached, so it is not asked for another {}s",
            left.as_secs() + 1
        );
        if !left.is_zero() {
            tokio::time::sleep(left).await;
        }
        Ok(())
    }

    /// Gives whether the wait that the reply asks for is short enough to try again after it.
    pub fn note(&self, response: &Response) -> bool {
        let headers = response.headers();
        let is_refused = response.status() == StatusCode::TOO_MANY_REQUESTS;
        let is_spent = is_refused || number(headers, "x-ratelimit-remaining") == Some(0);
        let backoff = number(headers, "retry-after").or(number(headers, "x-ratelimit-reset"));
        // Some servers give a time of day as the reset, which is no length to wait.
        let backoff =
            backoff.map(Duration::from_secs).filter(|backoff| is_spent && *backoff <= MAX_BACKOFF);
        if let Some(backoff) = backoff {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now() + backoff);
        }
        backoff.is_none_or(|backoff| backoff <= MAX_WAIT)
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}
