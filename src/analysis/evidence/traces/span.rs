//! One span, in the same shape whichever format it came in.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;

use super::code::{self, RPC_FAULTS};
use super::{Attribute, AttributeRole, SpanId, TraceId};

const TIMEOUT_WORDS: [&str; 5] = ["timeout", "timed out", "timedout", "deadline", "time out"];

/// A service and an endpoint: what spans that do the same thing have in common.
pub type Signature<'a> = (&'a str, Cow<'a, str>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpanKind {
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
    pub kind: SpanKind,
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
    /// Marked in its format's own way: OTLP's status, or the others' tag. See also [`Span::failed`].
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
    pub fn attribute(&self, role: AttributeRole) -> Option<&str> {
        let candidates = self.attributes.iter().filter(|attribute| attribute.role == role);
        candidates.min_by_key(|attribute| attribute.rank).map(|attribute| &*attribute.value)
    }

    /// The operation or, where that is a bare HTTP method, the method and the route.
    pub fn title(&self) -> Cow<'_, str> {
        const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
        let method = self.operation.trim_start_matches("HTTP ");
        if !METHODS.iter().any(|known| known.eq_ignore_ascii_case(method)) {
            return Cow::Borrowed(&self.operation);
        }
        // A path that is called may be a secret that only its host gives away, as a webhook's is.
        let served_url =
            || self.attribute(AttributeRole::Url).filter(|_| self.kind == SpanKind::Server);
        match self.attribute(AttributeRole::Route).or_else(|| served_url().and_then(path)) {
            Some(route) => format!("{method} {route}").into(),
            None => Cow::Borrowed(&self.operation),
        }
    }

    /// The title with ids taken out of its path: `GET /orders/{id}`.
    pub fn endpoint(&self) -> Cow<'_, str> {
        let title = self.title();
        if !title.split('/').skip(1).any(is_id) {
            return title;
        }
        let segments = title.split('/').enumerate();
        let general =
            segments.map(|(index, text)| if index > 0 && is_id(text) { "{id}" } else { text });
        Vec::from_iter(general).join("/").into()
    }

    pub fn signature(&self) -> Signature<'_> {
        (&self.service, self.endpoint())
    }

    /// The name that a calling span has for what it calls.
    pub fn remote(&self) -> Option<&str> {
        let roles = [
            AttributeRole::Peer,
            AttributeRole::DbSystem,
            AttributeRole::MessagingSystem,
            AttributeRole::Host,
        ];
        let calls = matches!(self.kind, SpanKind::Client | SpanKind::Producer);
        let telling = |role: &&AttributeRole| calls || **role == AttributeRole::DbSystem;
        let named = roles.iter().filter(telling).find_map(|role| self.attribute(*role));
        named.or_else(|| self.attribute(AttributeRole::Url).filter(|_| calls).and_then(host))
    }

    /// The host, and the port if it is given, that a calling span connects to.
    pub fn remote_address(&self) -> Option<&str> {
        self.attribute(AttributeRole::Url)
            .and_then(host)
            .or_else(|| self.attribute(AttributeRole::Host))
    }

    /// The first word of the remote's name: `orders`, from `orders.shop.svc:8080`.
    pub fn remote_service(&self) -> Option<&str> {
        self.remote()?.split(['.', ':']).next()
    }

    pub fn http_status(&self) -> Option<u16> {
        self.attribute(AttributeRole::HttpStatus)?.parse().ok().filter(|status| *status >= 100)
    }

    /// The gRPC status by name, such as `UNAVAILABLE`.
    pub fn rpc_status(&self) -> Option<&'static str> {
        let status = self.attribute(AttributeRole::RpcStatus)?;
        status.parse().map_or_else(|_| code::rpc_by_name(status), code::rpc_by_number)
    }

    /// Marked as an error, or answered with a status that is the server's fault.
    pub fn failed(&self) -> bool {
        self.error
            || self.attribute(AttributeRole::ErrorFlag) == Some("true")
            || self.http_status().is_some_and(|status| status >= 500)
            || self.rpc_status().is_some_and(|status| RPC_FAULTS.contains(&status))
    }

    /// What went wrong, in a word: `503`, `UNAVAILABLE` or an exception's type.
    pub fn error_code(&self) -> Option<&str> {
        let http = self.http_status().filter(|status| *status >= 400);
        http.and_then(|_| self.attribute(AttributeRole::HttpStatus))
            .or_else(|| self.rpc_status().filter(|status| *status != "OK"))
            .or_else(|| self.attribute(AttributeRole::ErrorType).filter(|_| self.failed()))
    }

    /// Whether the status or the error's own words say that time ran out.
    pub fn timed_out(&self) -> bool {
        let says_so = |role| {
            let text = self.attribute(role).unwrap_or_default().to_lowercase();
            TIMEOUT_WORDS.iter().any(|word| text.contains(word))
        };
        matches!(self.http_status(), Some(408 | 504))
            || self.rpc_status() == Some("DEADLINE_EXCEEDED")
            || (self.failed()
                && (says_so(AttributeRole::Message) || says_so(AttributeRole::ErrorType)))
    }
}

/// The host of a URL, without any user or password.
fn host(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split(['/', '?', '#']).next()?.rsplit('@').next()
}

/// The path of a URL, without its query.
fn path(url: &str) -> Option<&str> {
    let url = url.split(['?', '#']).next()?;
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    after_scheme.find('/').map(|start| &after_scheme[start..])
}

/// A number, or a long word with digits in it; not `v1` or `oauth2`.
fn is_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    let is_code = digits > 1 || !segment.contains(|letter: char| letter.is_lowercase());
    let is_long_code = is_code && segment.len() >= 8 && !segment.contains('.');
    digits > 0 && (digits == segment.len() || is_long_code)
}
