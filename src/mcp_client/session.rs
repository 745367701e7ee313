//! One connection to a server.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{RoleClient, ServiceError};
use url::Url;

use super::child::Child;
use super::settings::{McpServerSettings, Transport};
use crate::io::Secret;
use crate::io::http::client_builder;
use crate::mcp::client::{self, Greeting, McpService};
use crate::text::Period;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub type McpPeer = rmcp::Peer<RoleClient>;
pub type HttpError = StreamableHttpError<reqwest::Error>;

pub struct Session {
    service: McpService,
    child: Option<Child>,
}

impl Session {
    pub async fn open(settings: &McpServerSettings, folder: &Path) -> Result<Self, String> {
        match &settings.transport {
            Transport::Stdio { program, arguments, env } => {
                let (mut child, pipes) = Child::spawn(program, arguments, env, folder)?;
                match finish(client::over_pipes(pipes), settings.start_timeout).await {
                    Ok(service) => Ok(Self { service, child: Some(child) }),
                    Err(symptom) => Err(child.explain(symptom).await),
                }
            }
            Transport::Http { url, token, headers } => {
                let greeting = http(url, reveal_headers(token.as_ref(), headers, folder)?)?;
                let service = finish(greeting, settings.start_timeout).await?;
                Ok(Self { service, child: None })
            }
        }
    }

    pub fn peer(&self) -> McpPeer {
        self.service.peer().clone()
    }

    /// Returns when the server's process ends. A remote server's end shows only in a request.
    pub async fn ended(&mut self) {
        match &mut self.child {
            Some(child) => child.exited().await,
            None => std::future::pending().await,
        }
    }

    pub async fn explain(&mut self, symptom: String) -> String {
        match &mut self.child {
            Some(child) => child.explain(symptom).await,
            None => symptom,
        }
    }

    pub async fn close(mut self) {
        _ = self.service.close_with_timeout(CLOSE_TIMEOUT).await;
        if let Some(child) = self.child {
            child.stop().await;
        }
    }
}

async fn finish(greeting: Greeting, limit: Period) -> Result<McpService, String> {
    tokio::time::timeout(limit.duration(), greeting)
        .await
        .map_err(|_| {
            format!("it did not answer within {limit}; if it is slow, raise start_timeout")
        })?
        .map_err(|error| describe_greeting(&error))
}

fn reveal_headers(
    token: Option<&Secret>,
    headers: &BTreeMap<String, Secret>,
    folder: &Path,
) -> Result<HashMap<HeaderName, HeaderValue>, String> {
    let headers = headers.iter().map(|(name, secret)| (name.as_str(), "", secret));
    let all = headers.chain(token.map(|token| ("Authorization", "Bearer ", token)));
    all.map(|(name, scheme, secret)| {
        let secret = secret.reveal(folder).map_err(|error| format!("{name}: {error:#}"))?;
        let header = name.parse().ok().zip(format!("{scheme}{secret}").parse().ok());
        let (name, mut value): (_, HeaderValue) = header
            .ok_or_else(|| format!("the header {name} holds a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok((name, value))
    })
    .collect()
}

fn http(url: &Url, headers: HashMap<HeaderName, HeaderValue>) -> Result<Greeting, String> {
    // A retry would send a call again. A reused connection that had died would turn a call that
    // was never sent into one whose outcome is unknown.
    let builder = client_builder(&[url], None)
        .map_err(|error| format!("{error:#}"))?
        .retry(reqwest::retry::never())
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIMEOUT);
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers)
        .reinit_on_expired_session(false);
    Ok(client::over_http(builder.build().map_err(|error| root_cause(&error))?, config))
}

fn describe_greeting(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => describe_transport(error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => describe_greeting(fallback),
        other => format!("it does not answer as an MCP server: {other}"),
    }
}

/// An error in plain words, without the library's type names.
pub fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => describe_transport(error),
        ServiceError::TransportClosed => "the connection closed".into(),
        ServiceError::ResponseTooLarge { max_line_length } => format!(
            "its answer is over the limit of {}; have the tool give less",
            crate::text::human::bytes(*max_line_length as f64)
        ),
        other => other.to_string(),
    }
}

fn describe_transport(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) if error.is_connect() => {
            format!("cannot connect: {}; check the url, and that it runs", root_cause(error))
        }
        Some(HttpError::Client(error)) => root_cause(error),
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
            "it refused the credentials; check its token in the config".into()
        }
        _ => error.error.to_string(),
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
