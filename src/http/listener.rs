//! Accepts connections, within limits of number and of time, and speaks TLS where that is set.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{StatusCode, header};
use futures::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::either::Either;

use super::failure::ApiError;
use crate::config::ListenerSettings;

/// Connections over the limit that are told so. Any more are closed without a word.
const MAX_TURNED_AWAY: usize = 64;
const MAX_HEAD_BYTES: usize = 64 * 1024;

/// Since when a connection has waited for a request. `None` while one is being answered.
type IdleSince = Arc<Mutex<Option<Instant>>>;

/// Serves until the future is dropped, which also closes every connection. When every place is taken,
/// the connection that has been idle longest gives up its own, so idle ones cannot shut anyone out.
pub(super) async fn accept(
    mut listener: TcpListener,
    routes: Router,
    listener_settings: impl Fn() -> ListenerSettings,
) {
    let full = Router::new().fallback(async || {
        let why = "this server has all the connections that server.max_connections allows";
        ApiError(StatusCode::SERVICE_UNAVAILABLE, why.into())
    });
    let (mut tasks, mut turned_away) = (JoinSet::new(), JoinSet::new());
    let mut served: Vec<(AbortHandle, IdleSince)> = Vec::new();
    loop {
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        while tasks.try_join_next().or_else(|| turned_away.try_join_next()).is_some() {}
        served.retain(|(task, _)| !task.is_finished());
        let listener_settings = listener_settings();
        if served.len() >= listener_settings.max_connections {
            let idle = served
                .iter()
                .enumerate()
                .filter_map(|(index, (_, since))| Some(((*lock(since))?, index)));
            if let Some((_, longest)) = idle.min() {
                served.swap_remove(longest).0.abort();
            }
        }
        let idle_since = Arc::new(Mutex::new(Some(Instant::now())));
        if served.len() < listener_settings.max_connections {
            let conversation =
                converse(socket, routes.clone(), listener_settings, true, idle_since.clone());
            served.push((tasks.spawn(conversation), idle_since));
        } else if turned_away.len() < MAX_TURNED_AWAY {
            let listener_settings =
                ListenerSettings { timeout: Duration::from_secs(2), ..listener_settings };
            turned_away.spawn(converse(socket, full.clone(), listener_settings, false, idle_since));
        }
    }
}

fn lock(idle_since: &IdleSince) -> MutexGuard<'_, Option<Instant>> {
    idle_since.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn converse(
    socket: TcpStream,
    routes: Router,
    listener_settings: ListenerSettings,
    keep_alive: bool,
    idle_since: IdleSince,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request| {
        *lock(&idle_since) = None;
        let idle_since = idle_since.clone();
        routes.call(request).inspect_ok(move |response| {
            let kind = response.headers().get(header::CONTENT_TYPE);
            let goes_on = kind.is_some_and(|kind| kind == "text/event-stream");
            *lock(&idle_since) = (!goes_on).then(Instant::now);
        })
    });
    let conversation = async {
        socket.set_nodelay(true)?;
        // This ends the stream of a client that has stopped reading, or whose laptop was shut.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(listener_settings.timeout))?;
        let stream = match &listener_settings.tls {
            Some(tls) => Either::Left(
                tokio::time::timeout(listener_settings.timeout, tls.accept(socket)).await??,
            ),
            None => Either::Right(socket),
        };
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(listener_settings.timeout);
        http.max_buf_size(MAX_HEAD_BYTES).keep_alive(keep_alive);
        http.serve_connection(TokioIo::new(stream), service).await?;
        anyhow::Ok(())
    };
    if let Err(error) = conversation.await {
        tracing::debug!("a connection ended: {error:#}");
    }
}
