//! `--connect`, and `guardian login` and `logout`, which keep a server's token in the keyring.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use secrecy::ExposeSecret;
use serde_json::json;

use super::output::{self, UsageError};
use super::{Global, auth};
use crate::http::{Remote, ServerUrl};
use crate::io::key;

const TOKEN_VARIABLE: &str = "GUARDIAN_TOKEN";

#[derive(Args)]
pub struct ConnectArguments {
    /// Work through a server. Name its standbys too, with commas between
    #[arg(
        long,
        global = true,
        env = "GUARDIAN_CONNECT",
        value_name = "URL",
        value_delimiter = ','
    )]
    connect: Vec<ServerUrl>,
    /// With --connect: the authorities to trust, as PEM, in place of the system's
    #[arg(long, global = true, env = "GUARDIAN_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct ServerUrls {
    /// The server and its standbys. The default is --connect
    #[arg(value_name = "URL", value_delimiter = ',')]
    urls: Vec<ServerUrl>,
}

impl ConnectArguments {
    pub fn is_given(&self) -> bool {
        !self.connect.is_empty()
    }

    /// `None` without `--connect`.
    pub fn remote(&self) -> Result<Option<Remote>> {
        let Some(first) = self.connect.first() else { return Ok(None) };
        let given = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        let token = match key::found_in(&given, TOKEN_VARIABLE).map_err(UsageError)? {
            Some(found) => Some(found.secret.expose_secret().to_owned()),
            None => {
                self.connect.iter().find_map(|url| keyring(url, keyring::Entry::get_password).ok())
            }
        };
        let missing = format!(
            "there is no token for {first}; run `guardian login {first}`, or set {TOKEN_VARIABLE}"
        );
        self.open(&self.connect, token.ok_or(UsageError(missing))?).map(Some)
    }

    fn open(&self, urls: &[ServerUrl], token: String) -> Result<Remote> {
        Ok(Remote::new(urls, token, self.ca_file.as_deref()).map_err(UsageError::of)?)
    }
}

impl ServerUrls {
    fn or_connected<'a>(&'a self, global: &'a Global) -> Result<&'a [ServerUrl], UsageError> {
        let named =
            [&self.urls, &global.connection.connect].into_iter().find(|urls| !urls.is_empty());
        named.map(Vec::as_slice).ok_or_else(|| UsageError("give the server's URL".into()))
    }
}

pub async fn login(global: &Global, servers: ServerUrls) -> Result<()> {
    let urls = servers.or_connected(global)?;
    let token = auth::read_secret("Token")?.secret.expose_secret().to_owned();
    let status = global.connection.open(urls, token.clone())?.status().await?;
    for url in urls {
        keyring(url, |entry| entry.set_password(&token)).with_context(|| {
            format!("the token is good, but no keyring took it; set {TOKEN_VARIABLE} instead")
        })?;
    }
    match global.json {
        true => output::print_json(&json!({ "user": status.user, "role": status.role() })),
        false => output::print(format_args!("Logged in as {} ({}).\n", status.user, status.role())),
    }
}

pub fn logout(global: &Global, servers: &ServerUrls) -> Result<()> {
    let mut removed = 0;
    for url in servers.or_connected(global)? {
        match keyring(url, keyring::Entry::delete_credential) {
            Ok(()) => removed += 1,
            Err(keyring::Error::NoEntry) => {}
            Err(error) => bail!("the keyring cannot be used: {error}"),
        }
    }
    ensure!(removed > 0, "the keyring holds no token for that server");
    match global.json {
        true => output::print_json(&json!({ "removed": removed })),
        false => output::print("Logged out. The token works until it is revoked on the server.\n"),
    }
}

fn keyring<T>(
    url: &ServerUrl,
    use_it: impl FnOnce(&keyring::Entry) -> keyring::Result<T>,
) -> keyring::Result<T> {
    tokio::task::block_in_place(|| use_it(&key::keyring_entry(&format!("server:{url}"))?))
}
