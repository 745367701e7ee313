//! `guardian serve`: the engine with no screen.

use std::net::SocketAddr;

use clap::Args;

use super::Global;
use super::launch::{self, Host, Purpose};

#[derive(Args)]
pub struct Arguments {
    /// The address to listen on, in place of `server.listen`
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

pub async fn run(global: &Global, arguments: Arguments) -> anyhow::Result<()> {
    let mut config = global.config()?;
    config.server.listen = arguments.listen.unwrap_or(config.server.listen);
    let told_to_stop = launch::told_to_stop()?;
    let host = Host::start(config, launch::claim(&global.data_folder()?)?, Purpose::Serve).await?;
    tracing::info!(
        "listening on {}; post alerts to /v1/alerts with the token in {}",
        host.url,
        host.ingest_token_origin()
    );
    tokio::select! {
        () = told_to_stop => {}
        () = host.engine.writer.closed() => anyhow::bail!("the engine has failed"),
    }
    tracing::info!("stopping");
    host.stop().await
}
