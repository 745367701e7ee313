//! `guardian mcp`: guardian's own MCP servers, on standard input and output.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use serde_json::json;

use super::Global;
use super::output::UsageError;
use crate::io::http::{Address, Endpoint};
use crate::knowledge::Knowledge;
use crate::mcp_servers::{
    Alertmanager, Commands, Credentials, EvidenceServer, Kubernetes, Toolbox, serve_stdio,
};

const ALERTMANAGER_TOKEN: &str = "ALERTMANAGER_TOKEN";

#[derive(Subcommand)]
pub enum Server {
    /// Offer compacted logs, metrics, traces and runbooks to other assistants; it only reads
    Evidence {
        /// The most that one answer may hold
        #[arg(long, value_name = "BYTES", default_value_t = 12_000)]
        #[arg(value_parser = clap::value_parser!(u32).range(1000..))]
        max_bytes: u32,
    },
    /// Scale, restart, roll back and patch workloads, delete a pod, cordon a node; reads KUBECONFIG
    Kubernetes {
        /// The kubeconfig's context [default: its current one]
        #[arg(long, value_name = "NAME")]
        context: Option<String>,
        /// Use the pod's service account instead of a kubeconfig
        #[arg(long, conflicts_with = "context")]
        in_cluster: bool,
    },
    /// Offer the fixed argument lists under [commands] as tools; no shell runs them
    Commands {
        /// Offer only [commands.GROUP] [default: every group, with tools named GROUP_TOOL]
        group: Option<String>,
    },
    /// Silence alerts for a time; sends ALERTMANAGER_TOKEN as a Bearer token if it is set
    Alertmanager(AlertmanagerArguments),
}

#[derive(Args)]
pub struct AlertmanagerArguments {
    /// Alertmanager's address
    #[arg(long, value_parser = |url: &str| Address::try_from(url.to_owned()))]
    url: Address,
    /// Sent as X-Scope-OrgID
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// A PEM file with the certificate authorities to trust
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub fn run(global: &Global, server: Server) -> anyhow::Result<()> {
    match server {
        Server::Evidence { max_bytes } => {
            let config = global.config()?;
            let knowledge = Knowledge::new(
                &config.knowledge,
                &config.folder,
                &global.data_folder()?,
                config.redactor(),
            );
            serve(EvidenceServer::new(config.sources(), knowledge, max_bytes as usize)?)
        }
        Server::Kubernetes { in_cluster: true, .. } => {
            serve(Kubernetes::new(Credentials::ServiceAccount))
        }
        Server::Kubernetes { context, .. } => {
            serve(Kubernetes::new(Credentials::Kubeconfig { context }))
        }
        Server::Commands { group } => {
            let config = global.config()?;
            serve(
                Commands::new(&config.commands, &config.folder, group.as_deref())
                    .map_err(UsageError)?,
            )
        }
        Server::Alertmanager(arguments) => serve(alertmanager(arguments)?),
    }
}

fn alertmanager(arguments: AlertmanagerArguments) -> anyhow::Result<Alertmanager> {
    let AlertmanagerArguments { url, tenant, ca_file } = arguments;
    let token =
        std::env::var_os(ALERTMANAGER_TOKEN).map(|_| json!({"from_env": ALERTMANAGER_TOKEN}));
    let auth = json!({"token": token, "tenant": tenant, "ca_file": ca_file});
    Ok(Alertmanager(Endpoint::new(&url, &serde_json::from_value(auth)?, Path::new(""))))
}

fn serve(toolbox: impl Toolbox) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serve_stdio(Arc::new(toolbox)));
    // A read of standard input cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    served
}
