//! `POST /v1/alerts`. It answers 202 only once the alerts are stored.

use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::failure::ApiError;
use super::{ApiContext, ApiState};
use crate::alerts::{Received, Rejection};
use crate::backend::BackendError;
use crate::workflow::Command;

const MAX_BODY_BYTES: usize = 4 << 20;

/// Bounds the memory that bodies take. Senders with the token have places that others cannot fill.
static BODY_PERMITS: [Semaphore; 2] = [Semaphore::const_new(16), Semaphore::const_new(128)];

pub async fn receive(
    service: ApiState,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let answer = store(&service, &headers, body).await;
    if answer.is_err() {
        service.webhooks_refused.fetch_add(1, Relaxed);
    }
    Ok((StatusCode::ACCEPTED, Json(answer?)))
}

async fn store(service: &ApiContext, headers: &HeaderMap, body: Body) -> Result<Value, ApiError> {
    let engine = service.engine(false).await?;
    let has_token = service.may_ingest(&engine, headers).await?;
    let busy = |_| BackendError::unavailable("too many alerts are arriving at once; send again");
    let _permit = BODY_PERMITS[usize::from(has_token)].try_acquire().map_err(busy)?;
    let body = service.read_body(body, MAX_BODY_BYTES).await?;
    let received = engine.intake.receive(headers, &body, has_token, Timestamp::now()).await;
    let Received { reports, skipped } = received.map_err(|rejection| match rejection {
        Rejection::Unauthorised(why) => ApiError::unauthorised(why),
        Rejection::Malformed(why) => ApiError::malformed(why),
    })?;
    let accepted = reports.len();
    engine.writer.submit_in_bulk(Command::Alerts(reports)).await?;
    service.alerts_received.fetch_add(accepted as u64, Relaxed);
    if let Some(first) = skipped.first() {
        tracing::warn!("skipped {} of a body's alerts, such as: {first}", skipped.len());
    }
    Ok(json!({ "accepted": accepted, "skipped": skipped }))
}
