//! The engine over HTTP: the routes that serve it, and the client that is a `Backend` for them.

mod access;
mod api;
mod client;
mod failure;
mod probes;
mod webhook;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use serde::Deserialize;
use tokio::net::TcpListener;

pub use access::Tokens;
pub use client::Remote;

use crate::engine::Engine;

/// The `[server]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub listen: SocketAddr,
    /// A proxy in front provides TLS, so an address beyond loopback may do without.
    pub behind_proxy: bool,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 7337).into(), behind_proxy: false }
    }
}

impl ServerSettings {
    pub fn validate(&self) -> Result<(), String> {
        if self.listen.ip().is_loopback() || self.behind_proxy {
            return Ok(());
        }
        Err(format!(
            "listen = \"{}\" would send tokens in the clear; listen on 127.0.0.1, or set behind_proxy = true if a proxy provides TLS",
            self.listen
        ))
    }
}

/// What every route can reach.
struct Service {
    engine: Arc<Engine>,
    tokens: Tokens,
    counters: probes::Counters,
}

type State = axum::extract::State<Arc<Service>>;

/// Serves until the future is dropped.
pub async fn serve(
    listener: TcpListener,
    engine: Arc<Engine>,
    tokens: Tokens,
) -> std::io::Result<()> {
    let service = Arc::new(Service { engine, tokens, counters: probes::Counters::default() });
    let router = Router::new()
        .route("/health", get(probes::health))
        .route("/metrics", get(probes::metrics))
        // Grafana can be set to send with PUT.
        .route("/v1/alerts", post(webhook::receive).put(webhook::receive))
        .merge(api::routes())
        .with_state(service);
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    axum::serve(listener, router).await
}
