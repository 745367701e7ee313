//! An engine in another process, as a `Backend`. Among several servers it finds the active one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use jiff::Timestamp;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::api::{COMMAND_ID, HEARTBEAT};
use super::failure::{ApiError, ErrorBody};
use super::servers::{self, NoneActive, ServerUrl};
use crate::backend::{Backend, BackendError, BackendFuture, EngineStatus, Update};
use crate::engine::folder::{self, Contact};
use crate::incident::{
    Allowance, Attachment, Call, IncidentId, Intent, Lookup, LookupAnswer, Receipt, Record,
    Summary, ToolDefinition,
};
use crate::io::http::client_builder;
use crate::journal::Chain;
use crate::knowledge::Hits;
use crate::text::SafeText;

/// A command may wait for an MCP server to start and for the reads of its review.
const TIMEOUT: Duration = Duration::from_secs(90);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request waits for a standby to take over.
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(250);
const RETRY_REFUSED_AFTER: Duration = Duration::from_secs(5);
const MAX_UPDATE_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub struct Remote {
    client: Client,
    urls: Arc<[ServerUrl]>,
    token: String,
}

/// How far a follower has got.
struct FollowerPosition {
    cursor: Option<u64>,
    heard_at: Timestamp,
}

impl Remote {
    /// `ca_file` holds the authorities to trust in place of the system's.
    pub fn new(urls: &[ServerUrl], token: String, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let builder = client_builder(&Vec::from_iter(urls.iter().map(ServerUrl::url)), ca_file)?;
        Ok(Self {
            client: builder.connect_timeout(CONNECT_TIMEOUT).build()?,
            urls: urls.into(),
            token,
        })
    }

    /// The engine on this machine that wrote the contact.
    pub fn local(Contact { url, token }: Contact) -> anyhow::Result<Self> {
        Self::new(&[url.parse().map_err(anyhow::Error::msg)?], token, None)
    }

    pub fn status(&self) -> BackendFuture<EngineStatus> {
        self.get("status".into())
    }

    pub async fn summary(&self, incident: IncidentId) -> Result<Option<Summary>, BackendError> {
        let listed: Vec<Summary> = self.get(format!("incidents?id={incident}")).await?;
        // An older server lists them all.
        Ok(listed.into_iter().find(|summary| summary.id == incident))
    }

    pub fn search(&self, query: &str) -> BackendFuture<Hits> {
        self.post("knowledge/search".into(), json!({ "query": query }))
    }

    pub fn chain(&self, incident: IncidentId) -> BackendFuture<Chain> {
        self.get(format!("incidents/{incident}/chain"))
    }

    /// The incident as a file for `journal::export::read`.
    pub async fn export(&self, incident: IncidentId) -> Result<Vec<u8>, BackendError> {
        Ok(self.exchange(&format!("incidents/{incident}/export"), None).await?.into())
    }

    fn get<T: DeserializeOwned>(&self, path: String) -> BackendFuture<T> {
        let remote = self.clone();
        async move { decode(&remote.exchange(&path, None).await?) }.boxed()
    }

    fn post<T: DeserializeOwned>(&self, path: String, body: Value) -> BackendFuture<T> {
        let remote = self.clone();
        async move {
            let id = folder::new_token().map_err(BackendError::unavailable)?;
            let attempt = || remote.exchange(&path, Some((&body, &id)));
            // The id makes this safe: a command that did arrive is answered, not decided again.
            decode(&match attempt().await {
                Err(BackendError::Unavailable(_)) => attempt().await?,
                answer => answer?,
            })
        }
        .boxed()
    }

    /// A `posted` body goes with its command's id.
    async fn exchange(
        &self,
        path: &str,
        posted: Option<(&Value, &str)>,
    ) -> Result<Bytes, BackendError> {
        let url = self.wait_for_active().await?;
        let request = match posted {
            Some((body, id)) => {
                self.request(Method::POST, url, path).header(COMMAND_ID, id).json(body)
            }
            None => self.request(Method::GET, url, path),
        };
        let response = tokio::select! {
            response = send(url, request.timeout(TIMEOUT)) => response?,
            () = servers::gone_silent(&self.client, url) => {
                let sequel = if posted.is_some() { "; the command may still arrive if it wakes" } else { "" };
                return Err(BackendError::unavailable(format_args!(
                    "{url} takes connections and answers nothing; its process is paused or stuck{sequel}"
                )));
            }
        };
        response.bytes().await.map_err(|error| BackendError::unavailable(url.unreachable(error)))
    }

    fn request(&self, method: Method, url: &ServerUrl, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{url}/v1/{path}")).bearer_auth(&self.token)
    }

    async fn wait_for_active(&self) -> Result<&ServerUrl, BackendError> {
        let deadline = Instant::now() + TAKEOVER_TIMEOUT;
        loop {
            match servers::active(&self.client, &self.urls).await {
                Ok(url) => return Ok(url),
                Err(NoneActive { has_standby: true, .. }) if Instant::now() < deadline => {}
                Err(NoneActive { why, .. }) => return Err(BackendError::unavailable(why)),
            }
            sleep(RETRY_AFTER).await;
        }
    }

    /// Follows for as long as anyone listens, resuming from the last cursor after each break.
    async fn keep_following(self, updates: mpsc::Sender<Update>) {
        let mut position = FollowerPosition { cursor: None, heard_at: Timestamp::now() };
        while let Err(error) = self.follow_once(&updates, &mut position).await {
            let stale =
                Update::Stale { since: position.heard_at, reason: error.to_string().into() };
            if updates.send(stale).await.is_err() {
                return;
            }
            let is_passing = matches!(error, BackendError::Unavailable(_));
            sleep(if is_passing { RETRY_AFTER } else { RETRY_REFUSED_AFTER }).await;
        }
    }

    async fn follow_once(
        &self,
        updates: &mpsc::Sender<Update>,
        position: &mut FollowerPosition,
    ) -> Result<(), BackendError> {
        let active = servers::active(&self.client, &self.urls).await;
        let url = active.map_err(|none| BackendError::unavailable(none.why))?;
        let silent = || BackendError::unavailable(format_args!("{url} has gone silent"));
        let request =
            self.request(Method::GET, url, "stream").query(&[("cursor", position.cursor)]);
        let response = timeout(HEARTBEAT * 3, send(url, request)).await.map_err(|_| silent())??;
        // Silence is timed by the chunk, since a large update on a slow link takes long to arrive.
        let chunks = futures::stream::try_unfold(response, |mut response| async {
            let chunk = timeout(HEARTBEAT * 3, response.chunk()).await?;
            Ok::<_, std::io::Error>(
                chunk.map_err(std::io::Error::other)?.map(|chunk| (chunk, response)),
            )
        });
        let codec = LinesCodec::new_with_max_length(MAX_UPDATE_BYTES);
        let mut lines = FramedRead::new(StreamReader::new(chunks.boxed()), codec);
        while let Ok(Some(line)) = lines.try_next().await {
            position.heard_at = Timestamp::now();
            let Some(data) = line.strip_prefix("data:") else { continue };
            let update = decode(data.as_bytes())?;
            if let Update::Records { cursor, .. } = update {
                position.cursor = Some(cursor);
            }
            if updates.send(update).await.is_err() {
                return Ok(());
            }
        }
        Err(BackendError::unavailable(format_args!("the link to {url} has dropped")))
    }
}

async fn send(url: &ServerUrl, request: RequestBuilder) -> Result<Response, BackendError> {
    let response =
        request.send().await.map_err(|e| BackendError::unavailable(url.unreachable(e)))?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    match response.json().await {
        Ok(ErrorBody { error }) => Err(ApiError(status, error).into()),
        Err(_) => Err(BackendError::unavailable(format_args!(
            "{url} answered {status}; is guardian there?"
        ))),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, BackendError> {
    serde_json::from_slice(body).map_err(|error| {
        BackendError::unavailable(format_args!(
            "the answer cannot be read ({error}); is the server guardian, and no newer?"
        ))
    })
}

impl Backend for Remote {
    fn submit(&self, intent: Intent) -> BackendFuture<Receipt> {
        self.post("commands".into(), json!(intent))
    }

    fn follow(&self) -> BoxStream<'static, Update> {
        let (sender, mut updates) = mpsc::channel(8);
        tokio::spawn(self.clone().keep_following(sender));
        futures::stream::poll_fn(move |context| updates.poll_recv(context)).boxed()
    }

    fn incidents(&self) -> BackendFuture<Vec<Summary>> {
        self.get("incidents".into())
    }

    fn records(&self, incident: IncidentId) -> BackendFuture<Vec<Record>> {
        self.get(format!("incidents/{incident}/events"))
    }

    fn attachment(&self, incident: IncidentId, seq: u64) -> BackendFuture<Option<Attachment>> {
        self.get(format!("incidents/{incident}/events/{seq}/attachment"))
    }

    fn check(&self, incident: IncidentId, Call { tool, args }: Call) -> BackendFuture<Allowance> {
        self.post(format!("incidents/{incident}/check"), json!({ "tool": tool, "args": args }))
    }

    fn explore(
        &self,
        incident: Option<IncidentId>,
        lookup: Lookup,
    ) -> BackendFuture<Vec<LookupAnswer>> {
        self.post("lookups".into(), json!({ "incident": incident, "lookup": lookup }))
    }

    fn tools(&self) -> BackendFuture<Vec<ToolDefinition>> {
        self.get("tools".into())
    }

    fn prompt(&self, incident: IncidentId) -> BackendFuture<SafeText> {
        self.get(format!("incidents/{incident}/prompt"))
    }
}
