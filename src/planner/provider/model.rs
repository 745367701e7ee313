//! A configured model: its key, its connection, and whether it has asked to be left alone.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use secrecy::ExposeSecret;
use url::Url;

use super::MAX_CALLS;
use super::stream::Documents;
use super::{
    Ending, InOrder, ModelFailure, ModelReply, ModelRequest, Quirks, Recourse, count,
    estimate_tokens,
};
use crate::io::google::GoogleCredentials;
use crate::io::key::{self, FoundKey, KeyLocations};
use crate::io::model_client::ModelClient;
use crate::io::process;
use crate::planner::settings::ModelSettings;
use crate::text::REDACTED;

const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A locked keyring waits for a password that nobody may be there to type.
const KEYRING_TIMEOUT: Duration = Duration::from_secs(3);
/// After a timeout, so that the next incident does not wait as long for its fallback.
const SILENCE_BACKOFF: Duration = Duration::from_secs(30);

pub struct Model {
    pub settings: ModelSettings,
    url: Url,
    locations: KeyLocations,
    /// What the keyring last said.
    stored_key: Mutex<Option<FoundKey>>,
    client: ModelClient,
    folder: PathBuf,
    google: GoogleCredentials,
    quirks: Mutex<Quirks>,
    /// Until when it is sent nothing, and why.
    backoff: Mutex<Option<(Instant, String)>>,
}

impl Model {
    pub fn new(settings: ModelSettings, folder: &Path) -> Result<Self, url::ParseError> {
        Ok(Self {
            url: settings.provider().url(&settings)?,
            locations: settings.key_locations(folder),
            settings,
            stored_key: Mutex::default(),
            client: ModelClient::default(),
            folder: folder.to_owned(),
            google: GoogleCredentials::default(),
            quirks: Mutex::default(),
            backoff: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        self.settings.name()
    }

    pub fn provider(&self) -> &'static str {
        self.settings.provider().defaults().title
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Whether a key is at hand without asking the keyring.
    pub fn has_key(&self) -> bool {
        self.stored_key.lock().is_ok_and(|key| key.is_some())
            || matches!(self.locations.find_without_keyring(), Ok(Some(_)))
    }

    /// Looked up each time, so that a key stored or rotated meanwhile takes effect.
    pub async fn key(&self) -> Result<Option<FoundKey>, String> {
        if let Some(words) = &self.settings.key_command {
            let printed = process::credential(words, &self.folder).await;
            let printed = printed.map_err(|error| format!("key_command: {error:#}"))?;
            let found = key::found_in(&printed, "the output of key_command")?;
            return found.ok_or("key_command printed nothing".to_owned()).map(Some);
        }
        let found = match self.locations.find_without_keyring()? {
            Some(found) => Some(found),
            None => self.key_in_keyring().await,
        };
        match (found, &self.locations.variable) {
            // A gateway may hold the key itself, and want only its own header.
            (None, _) if self.settings.headers.keys().any(|name| is_credential(name)) => Ok(None),
            (None, None) if self.settings.provider().defaults().takes_google_login => {
                let token = self.google.token().await.map_err(|error| format!("{error:#}"))?;
                let found = key::found_in(&token.secret, "Google's default credentials")?;
                Ok(found.map(|found| FoundKey { quota_project: token.quota_project, ..found }))
            }
            (None, Some(name)) => {
                Err(format!("there is no key; set {name} or run `guardian auth`"))
            }
            (found, _) => Ok(found),
        }
    }

    /// A keyring that has locked, or ended with its login, leaves its last answer in force.
    async fn key_in_keyring(&self) -> Option<FoundKey> {
        // A thread of its own, since the runtime would wait for a blocking task at exit.
        let (sender, answer) = tokio::sync::oneshot::channel();
        let locations = self.locations.clone();
        std::thread::spawn(move || _ = sender.send(locations.find_in_keyring()));
        let answer = tokio::time::timeout(KEYRING_TIMEOUT, answer).await;
        let mut last = self.stored_key.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(Ok(Some(found))) = answer {
            *last = found.unwrap_or_default();
        }
        last.clone()
    }

    pub fn back_off(&self, time: Duration, reason: &str) {
        let backoff = (Instant::now() + time, reason.to_owned());
        *self.backoff.lock().unwrap_or_else(PoisonError::into_inner) = Some(backoff);
    }

    /// Why it must not be asked now.
    pub fn backoff_cause(&self) -> Option<String> {
        let (until, reason) =
            self.backoff.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let left = until.checked_duration_since(Instant::now())?;
        Some(format!("{reason}; it is not asked for another {}s", left.as_secs() + 1))
    }

    pub fn quirks(&self) -> Quirks {
        *self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn body(&self, request: &ModelRequest) -> String {
        self.body_with(request, self.quirks())
    }

    fn body_with(&self, request: &ModelRequest, quirks: Quirks) -> String {
        let body = self.settings.provider().body(&self.settings, request, quirks);
        serde_json::to_string(&InOrder(&body, None)).unwrap_or_default()
    }

    pub fn input_tokens(&self, request: &ModelRequest) -> usize {
        let schema = request
            .schema
            .clone()
            .filter(|_| self.settings.provider().defaults().schema_takes_context);
        let frame = ModelRequest {
            schema,
            system: String::new(),
            prompt: String::new(),
            ..request.clone()
        };
        [&request.system, &request.prompt, &self.body(&frame)]
            .map(|t| estimate_tokens(t))
            .iter()
            .sum()
    }

    /// All of a request but its key, with the two long texts unescaped for reading.
    pub fn transcript(&self, request: &ModelRequest) -> String {
        let (system, prompt) = ("(system, above)".into(), "(user, above)".into());
        format!(
            "POST {}{}\n{} bytes, at most about {} tokens\n\n=== system\n{}\n\n=== user\n{}\n\n=== body\n{}\n",
            self.url.origin().ascii_serialization(),
            &self.url[url::Position::BeforePath..],
            self.body(request).len(),
            self.input_tokens(request),
            request.system,
            request.prompt,
            self.body(&ModelRequest { system, prompt, ..request.clone() }),
        )
    }

    /// Sends the request once. `reply` keeps whatever came, and `watch` sees its text grow.
    pub async fn send(
        &self,
        request: &ModelRequest,
        key: Option<&FoundKey>,
        reply: &mut ModelReply,
        watch: &(dyn Fn(&str) + Sync),
    ) -> Result<(), ModelFailure> {
        let limit = self.settings.timeout();
        let exchange = self.exchange(request, key, reply, watch);
        let Ok(outcome) = tokio::time::timeout(limit.duration(), exchange).await else {
            let reason = format!("it did not answer within {limit}");
            return Err(ModelFailure::midway(reason, Recourse::Wait(SILENCE_BACKOFF)));
        };
        // Some servers quote the key that they refuse.
        outcome.map_err(|failure| match key.map(|key| key.secret.expose_secret()) {
            Some(key) if key.len() > 4 => {
                ModelFailure { reason: failure.reason.replace(key, REDACTED), ..failure }
            }
            _ => failure,
        })
    }

    async fn exchange(
        &self,
        request: &ModelRequest,
        key: Option<&FoundKey>,
        reply: &mut ModelReply,
        watch: &(dyn Fn(&str) + Sync),
    ) -> Result<(), ModelFailure> {
        let mut response = self.post_adapting(request, key).await?;
        let provider = self.settings.provider();
        let (mut documents, mut received, mut is_understood) = (Documents::default(), 0, false);
        loop {
            let bytes = response.chunk().await.ok().flatten();
            for chunk in documents.push(bytes.as_deref().unwrap_or(b"\n")) {
                if let Some(error) = chunk.get("error").filter(|error| !error.is_null()) {
                    let status = u16::try_from(count(&error["code"])).ok().filter(|code| *code > 0);
                    let failure = ModelFailure::refusal(status.unwrap_or(500), None, &chunk);
                    return Err(ModelFailure { was_charged: true, ..failure });
                }
                is_understood = true;
                provider.absorb(reply, &chunk);
                if reply.call_count() > MAX_CALLS {
                    let why = format!("its reply has over {MAX_CALLS} function calls");
                    return Err(ModelFailure::midway(&why, Recourse::None));
                }
            }
            watch(&reply.text);
            let Some(bytes) = bytes else { break };
            received += bytes.len();
            // No token is this long, so the server is ignoring the limit.
            if received > MAX_REPLY_BYTES || reply.text.len() > request.output_tokens * 16 {
                return Err(ModelFailure::midway("its reply ran past the limit", Recourse::None));
            }
        }
        provider.finish(reply);
        match &reply.ending {
            Some(Ending::Complete | Ending::OutOfTokens) => Ok(()),
            Some(Ending::Stopped(reason)) => Err(ModelFailure::midway(reason, Recourse::None)),
            Some(Ending::Garbled(reason)) => Err(ModelFailure::midway(reason, Recourse::Retry)),
            None if is_understood => {
                Err(ModelFailure::midway("its reply was cut off", Recourse::Retry))
            }
            None => Err(ModelFailure::new("its reply is empty or not a model's; check base_url")),
        }
    }

    /// A quirk is remembered only once it has helped, since a refusal may have another cause.
    async fn post_adapting(
        &self,
        request: &ModelRequest,
        key: Option<&FoundKey>,
    ) -> Result<reqwest::Response, ModelFailure> {
        let (known, provider) = (self.quirks(), self.settings.provider());
        let mut quirks = known;
        loop {
            match self.post(self.body_with(request, quirks), key).await {
                Err(failure) if failure.recourse == Recourse::Adapt => {
                    quirks = provider.adapt(quirks, request, &failure.reason).ok_or(failure)?;
                }
                Ok(response) if quirks != known => {
                    *self.quirks.lock().unwrap_or_else(PoisonError::into_inner) = quirks;
                    return Ok(response);
                }
                outcome => return outcome,
            }
        }
    }

    async fn post(
        &self,
        body: String,
        key: Option<&FoundKey>,
    ) -> Result<reqwest::Response, ModelFailure> {
        let unreachable = |error: anyhow::Error| {
            let origin = self.url.origin().ascii_serialization();
            let cause = error.root_cause().to_string();
            let advice =
                if cause.contains("certificate") { "; name its authority in ca_file" } else { "" };
            ModelFailure::new(format!("cannot reach {origin}: {cause}{advice}"))
        };
        let unusable = |error: anyhow::Error| ModelFailure::new(format!("{error:#}"));
        let ca_file = self.settings.ca_file.as_ref().map(|file| self.folder.join(file));
        let mut post =
            self.client.post(self.url.clone(), ca_file.as_deref()).await.map_err(unusable)?;
        if let Some(FoundKey { secret, quota_project, .. }) = key {
            post = self.settings.provider().authorise(&self.settings, post, secret.expose_secret());
            post = quota_project
                .iter()
                .fold(post, |post, name| post.header("x-goog-user-project", name));
        }
        for (name, value) in &self.settings.headers {
            post = post.header(name, value.reveal(&self.folder).map_err(unusable)?);
        }
        let sent = post.header(CONTENT_TYPE, "application/json").body(body).send().await;
        let mut response = sent.map_err(|error| {
            // The connection was made and then lost, as an idle one is to a proxy.
            let is_reset = error.is_request() && !error.is_connect();
            let recourse = if is_reset { Recourse::Retry } else { Recourse::None };
            ModelFailure { recourse, ..unreachable(error.into()) }
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend_from_slice(&bytes);
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let body = serde_json::from_slice(&body).unwrap_or_default();
        Err(ModelFailure::refusal(response.status().as_u16(), retry_after, &body))
    }
}

fn is_credential(header: &str) -> bool {
    ["auth", "key", "token"].iter().any(|word| header.to_lowercase().contains(word))
}
