//! Turns a request's credential into a user, or into leave to send alerts.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use subtle::ConstantTimeEq;

use super::Service;
use super::failure::Failure;
use crate::engine::{Local, User};

pub struct Tokens {
    /// Lets alerts in, and opens nothing else.
    pub ingest: String,
    /// Kept in the data folder, so whoever has it is that folder's owner.
    pub owner: String,
}

impl Tokens {
    pub(super) fn may_ingest(&self, headers: &HeaderMap) -> bool {
        presented(headers).is_some_and(|token| equal(&token, &self.ingest))
    }
}

impl FromRequestParts<Arc<Service>> for Local {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        match presented(&parts.headers) {
            Some(token) if equal(&token, &service.tokens.owner) => {
                Ok(Self { engine: service.engine.clone(), user: User::owner() })
            }
            Some(_) => Err(Failure::unauthorised("this token is not a viewer's or an approver's")),
            None => Err(Failure::unauthorised(
                "send a viewer's or an approver's token as a Bearer token",
            )),
        }
    }
}

/// A Bearer token, or the password of Basic authentication.
fn presented(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let token = match scheme.to_ascii_lowercase().as_str() {
        "bearer" => value.to_owned(),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            pair.split_once(':')?.1.to_owned()
        }
        _ => return None,
    };
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn equal(presented: &str, expected: &str) -> bool {
    presented.as_bytes().ct_eq(expected.as_bytes()).into()
}
