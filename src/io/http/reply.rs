//! Reads a reply within a size, and puts a refusal in words that say what to do.

use anyhow::{anyhow, bail};
use reqwest::{Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

use crate::text::{Redactor, SafeText};

const MAX_REPLY_MIB: usize = 64;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Past this, a reply waits for its server's turn, so one server has one large reply at a time.
const LARGE_REPLY_BYTES: usize = 512 << 10;
/// Past this, it also waits for a turn that all servers share. One that stalls leaves the other free.
const HUGE_REPLY_BYTES: usize = 8 << 20;
static HUGE_REPLIES: Semaphore = Semaphore::const_new(2);

/// The server answered, and not with success.
#[derive(Debug, thiserror::Error)]
#[error("{status}{detail}{}", advice(*.status))]
pub struct StatusError {
    status: StatusCode,
    detail: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the reply is larger than {MAX_REPLY_MIB} MiB; narrow the query or its limit")]
pub struct TooLarge;

/// The body of a reply that is a success. `large_reply` is held while one from this server is read.
pub async fn body_of(response: Response, large_reply: &Mutex<()>) -> anyhow::Result<Vec<u8>> {
    let status = response.status();
    if !status.is_success() {
        let (body, _) = read(response, MAX_ERROR_BYTES, large_reply).await.unwrap_or_default();
        bail!(StatusError { status, detail: detail(&body) });
    }
    if response.content_length() > Some((MAX_REPLY_MIB as u64) << 20) {
        bail!(TooLarge);
    }
    match read(response, MAX_REPLY_MIB << 20, large_reply).await {
        Ok((body, true)) => Ok(body),
        Ok((_, false)) => bail!(TooLarge),
        Err(error) => bail!("the reply broke off: {}", anyhow!(error).root_cause()),
    }
}

/// AWS says so with a 400.
pub fn is_throttled(error: &anyhow::Error) -> bool {
    error.downcast_ref::<StatusError>().is_some_and(|refusal| {
        refusal.status == StatusCode::TOO_MANY_REQUESTS
            || refusal.detail.starts_with(" (Throttling")
    })
}

pub fn is_client_error(error: &anyhow::Error) -> bool {
    error.downcast_ref::<StatusError>().is_some_and(|refusal| refusal.status.is_client_error())
}

pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<StatusError>().map(|refusal| refusal.status)
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    status_of(error) == Some(StatusCode::NOT_FOUND)
}

/// Reads a reply that must be what `product` sends.
pub fn parse<T: DeserializeOwned>(body: &[u8], product: &str) -> anyhow::Result<T> {
    serde_json::from_slice(body).map_err(|error| match body.trim_ascii_start().first() {
        None => anyhow!("the reply is empty; is `url` the address of {product}?"),
        Some(b'<') => {
            anyhow!("the reply is a web page; is `url` {product}, with no login before it?")
        }
        Some(_) => anyhow!("the reply is not what {product} sends: {error}"),
    })
}

/// The body up to about `limit` bytes, and whether that is all of it.
async fn read(
    mut response: Response,
    limit: usize,
    large_reply: &Mutex<()>,
) -> reqwest::Result<(Vec<u8>, bool)> {
    let (mut body, mut own_turn, mut shared_turn) = (Vec::new(), None, None);
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGE_REPLY_BYTES && own_turn.is_none() {
            own_turn = Some(large_reply.lock().await);
        }
        if body.len() > HUGE_REPLY_BYTES && shared_turn.is_none() {
            shared_turn = HUGE_REPLIES.acquire().await.ok();
        }
        if body.len() > limit {
            return Ok((body, false));
        }
    }
    Ok((body, true))
}

/// The server's own words, from wherever the supported products put them.
fn detail(body: &[u8]) -> String {
    let document: Value = serde_json::from_slice(body).unwrap_or_default();
    let pointers = [
        "/error/root_cause/0/reason",
        "/error/message",
        "/error",
        "/errors/0/msg",
        "/errors/0/detail",
        "/errors/0",
        "/message",
        "/Message",
        "/exception",
    ];
    let stated = pointers.iter().find_map(|pointer| document.pointer(pointer)?.as_str());
    let text = stated.map_or_else(|| String::from_utf8_lossy(body), Into::into);
    // AWS names the kind of its error apart.
    let kind = document["__type"].as_str().and_then(|kind| kind.rsplit('#').next());
    let text = kind.map(|kind| format!("{kind}: {text}")).unwrap_or(text.into_owned());
    match text.trim() {
        text if text.is_empty() || text.starts_with('<') => String::new(),
        text => format!(" ({})", SafeText::from(&*Redactor::default().redact(text)).one_line(240)),
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => "; redirects are not followed, so put the final address in `url`",
        401 | 403 => "; check the credentials and the tenant under `auth`",
        404 => "; check `url`",
        429 => "; the server is limiting requests, and will be asked again",
        _ => "",
    }
}
