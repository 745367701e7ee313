//! OTLP over HTTP: `POST /v1/traces`, `/v1/logs` and `/v1/metrics`, answered as its specification says.

use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use prost::Message;
use serde_json::json;
use tokio::sync::Semaphore;

use super::failure::ApiError;
use super::{ApiContext, ApiState};
use crate::backend::BackendError;
use crate::engine::{Engine, Local};
use crate::stores::OtlpSettings;
use crate::stores::otlp::{BufferQuery, BufferReply, Encoding, OtlpSignal, Rejected};
use crate::text::SafeText;

/// Before and after gzip. A Collector's largest usual batch is about a third of it.
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(3);
/// The bytes of the bodies that are being read, or wait to be decoded.
static BODY_BUDGET: Semaphore = Semaphore::const_new(2 * MAX_BODY_BYTES);
/// A core is left for the screen and the alerts.
static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, 3)),
    )
});

/// `google.rpc.Status`, and also OTLP's partial success, whose number counts the items rejected.
#[derive(Message)]
struct RpcStatus {
    #[prost(int64, tag = "1")]
    number: i64,
    #[prost(string, tag = "2")]
    message: String,
}

#[derive(Message)]
struct Success {
    #[prost(message, optional, tag = "1")]
    partial: Option<RpcStatus>,
}

pub fn routes() -> Router<Arc<ApiContext>> {
    let route = |signal| {
        post(move |service: ApiState, headers, body| receive(service, signal, headers, body))
    };
    Router::new()
        .route("/v1/traces", route(OtlpSignal::Traces))
        .route("/v1/logs", route(OtlpSignal::Logs))
        .route("/v1/metrics", route(OtlpSignal::Metrics))
        .route("/v1/buffer", post(search))
}

async fn receive(
    service: ApiState,
    signal: OtlpSignal,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let encoding =
        match text(&headers, header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim() {
            "application/x-protobuf" | "application/protobuf" => Some(Encoding::Protobuf),
            "application/json" => Some(Encoding::Json),
            _ => None,
        };
    let (mut response, json, protobuf) = match take(&service, signal, encoding, &headers, body)
        .await
    {
        Ok(Rejected { count: 0, .. }) => (StatusCode::OK.into_response(), json!({}), Vec::new()),
        Ok(Rejected { count, reason }) => {
            let name = match signal {
                OtlpSignal::Traces => "rejectedSpans",
                OtlpSignal::Logs => "rejectedLogRecords",
                OtlpSignal::Metrics => "rejectedDataPoints",
            };
            let json = json!({"partialSuccess": {name: count.to_string(), "errorMessage": reason}});
            let partial = Some(RpcStatus { number: count as i64, message: reason });
            (StatusCode::OK.into_response(), json, Success { partial }.encode_to_vec())
        }
        Err(error) => {
            let message = error.1.to_string();
            (
                error.into_response(),
                json!({"message": message}),
                RpcStatus { number: 0, message }.encode_to_vec(),
            )
        }
    };
    let (kind, body) = match encoding {
        Some(Encoding::Protobuf) => ("application/x-protobuf", protobuf),
        _ => ("application/json", json.to_string().into_bytes()),
    };
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(kind));
    response.map(|_| body.into())
}

async fn take(
    service: &ApiContext,
    signal: OtlpSignal,
    encoding: Option<Encoding>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Rejected, ApiError> {
    let engine = service.engine(false).await?;
    if !service.may_ingest(&engine, headers).await? {
        return Err(ApiError::unauthorised("send the ingest token as a Bearer token"));
    }
    let otlp = settings(&engine)?.clone();
    let unsupported = |why: &str| ApiError(StatusCode::UNSUPPORTED_MEDIA_TYPE, why.into());
    let encoding = encoding.ok_or_else(|| {
        unsupported("send application/x-protobuf or application/json; there is no gRPC")
    })?;
    let is_gzip = match text(headers, header::CONTENT_ENCODING).as_str() {
        "gzip" => true,
        "" | "identity" => false,
        _ => return Err(unsupported("compress with gzip, or not at all")),
    };
    let busy = |_| BackendError::unavailable("more is arriving than can be taken in; send again");
    let length = text(headers, header::CONTENT_LENGTH)
        .parse()
        .unwrap_or(MAX_BODY_BYTES / 4)
        .min(MAX_BODY_BYTES);
    let _room = tokio::time::timeout(MAX_WAIT, BODY_BUDGET.acquire_many(length as u32))
        .await
        .map_err(busy)?;
    let body = service.read_body(body, MAX_BODY_BYTES).await?;
    let turn = tokio::time::timeout(MAX_WAIT, DECODERS.acquire()).await.map_err(busy)?;
    let decode = move || {
        let (_turn, body) = (turn, if is_gzip { expand(&body)? } else { body });
        let unreadable =
            |why: String| ApiError::malformed(format!("the body was not taken: {why}"));
        otlp.receive(signal, encoding, body, Timestamp::now()).map_err(unreadable)
    };
    tokio::task::spawn_blocking(decode).await.map_err(BackendError::unavailable)?
}

fn expand(body: &[u8]) -> Result<Bytes, ApiError> {
    let mut plain = Vec::new();
    let read = MultiGzDecoder::new(body).take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain);
    if read.map_err(|error| ApiError::malformed(format!("the body is not gzip: {error}")))?
        > MAX_BODY_BYTES
    {
        let why =
            format!("the body expands to over {} MiB; send smaller batches", MAX_BODY_BYTES >> 20);
        return Err(ApiError(StatusCode::PAYLOAD_TOO_LARGE, why.into()));
    }
    Ok(plain.into())
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> String {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase()
}

fn settings(engine: &Engine) -> Result<&OtlpSettings, BackendError> {
    engine
        .otlp()
        .ok_or_else(|| BackendError::NotFound("OTLP is off; add [otlp] to the config".into()))
}

/// For the commands on this machine. The reply is not redacted, so no named token gets it.
async fn search(local: Local, body: Bytes) -> Result<Json<BufferReply>, ApiError> {
    if local.user.token.is_some() {
        return Err(BackendError::Forbidden(SafeText::from(
            "only commands on the server may read the buffer",
        ))
        .into());
    }
    let query: BufferQuery = serde_json::from_slice(&body).map_err(ApiError::malformed)?;
    Ok(Json(settings(&local.engine)?.ask(query).await.map_err(BackendError::unavailable)?))
}
