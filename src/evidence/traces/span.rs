//! One span, in the same shape whichever format it came in.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Attribute, Role, SpanId, TraceId};

/// gRPC status names, by code.
const RPC_STATUSES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// The statuses that OpenTelemetry counts as the server's fault.
const RPC_FAULTS: [&str; 6] =
    ["UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"];

const TIMEOUT_WORDS: [&str; 5] = ["timeout", "timed out", "timedout", "deadline", "time out"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    #[default]
    Unspecified,
    Internal,
    Server,
    Client,
    Producer,
    Consumer,
}

/// Its text is as it came: neither redacted nor safe to show.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub trace_id: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub service: Arc<str>,
    pub operation: Arc<str>,
    pub kind: Kind,
    /// Since the Unix epoch; zero unless `timed`.
    pub start_ns: i64,
    /// Never negative.
    pub duration_ns: i64,
    /// Whether the record has a start time.
    pub timed: bool,
    /// The server half of a Zipkin call, which has its client's id.
    pub shared: bool,
    /// The parent set this span off and did not wait for it.
    pub follows: bool,
    /// Marked by an error status or tag. See also [`Span::failed`].
    pub error: bool,
    pub attributes: Box<[Arc<Attribute>]>,
}

impl Span {
    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add(self.duration_ns)
    }

    pub fn start(&self) -> Timestamp {
        Timestamp::from_nanosecond(self.start_ns.into()).unwrap_or_default()
    }

    pub fn duration_ms(&self) -> f64 {
        self.duration_ns as f64 / 1e6
    }

    /// The most telling attribute with this role.
    pub fn attribute(&self, role: Role) -> Option<&str> {
        let candidates = self.attributes.iter().filter(|attribute| attribute.role == role);
        candidates.min_by_key(|attribute| attribute.rank).map(|attribute| &*attribute.value)
    }

    pub fn http_status(&self) -> Option<u16> {
        self.attribute(Role::HttpStatus)?.parse().ok().filter(|status| *status >= 100)
    }

    /// The gRPC status by name, such as `UNAVAILABLE`.
    pub fn rpc_status(&self) -> Option<&'static str> {
        let status = self.attribute(Role::RpcStatus)?;
        match status.parse::<usize>() {
            Ok(code) => RPC_STATUSES.get(code).copied(),
            Err(_) => RPC_STATUSES.into_iter().find(|name| name.eq_ignore_ascii_case(status)),
        }
    }

    /// Marked as an error, or answered with a status that is the server's fault.
    pub fn failed(&self) -> bool {
        self.error
            || self.http_status().is_some_and(|status| status >= 500)
            || self.rpc_status().is_some_and(|status| RPC_FAULTS.contains(&status))
    }

    /// What went wrong, in a word: `503`, `UNAVAILABLE` or an exception's type.
    pub fn error_code(&self) -> Option<&str> {
        let http = self.http_status().filter(|status| *status >= 400);
        http.and_then(|_| self.attribute(Role::HttpStatus))
            .or_else(|| self.rpc_status().filter(|status| *status != "OK"))
            .or_else(|| self.attribute(Role::ErrorType).filter(|_| self.error))
    }

    /// Whether the status or the error's own words say that time ran out.
    pub fn timed_out(&self) -> bool {
        let says_so = |role| {
            let text = self.attribute(role).unwrap_or_default().to_lowercase();
            TIMEOUT_WORDS.iter().any(|word| text.contains(word))
        };
        matches!(self.http_status(), Some(408 | 504))
            || self.rpc_status() == Some("DEADLINE_EXCEEDED")
            || (self.failed() && (says_so(Role::Message) || says_so(Role::ErrorType)))
    }
}
