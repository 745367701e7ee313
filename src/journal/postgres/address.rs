//! Where the database is, from a URL as `psql` takes it. Beyond loopback it needs verified TLS.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq)]
pub struct Database {
    pub(super) config: Config,
    /// The authorities to trust in place of the system's.
    pub(super) ca_file: Option<PathBuf>,
}

impl Database {
    /// A relative `sslrootcert` starts at `folder`. No error repeats the URL, which holds a password.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, String> {
        if !url.starts_with("postgresql://") && !url.starts_with("postgres://") {
            return Err("write it as postgresql://USER:PASSWORD@HOST/DATABASE".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut ca_file, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", file)) => {
                    ca_file = Some(folder.join(&*percent_decode_str(file).decode_utf8_lossy()));
                }
                _ => others.push(pair),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| {
                format!(
                    "{:#}; percent-encode any of @:/?# in a password",
                    anyhow::Error::new(error)
                )
            })?;
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && ca_file.is_none() => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(other) => return Err(format!("sslmode={other} is unknown; use verify-full")),
        });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("guardian");
        }
        Ok(Self { config, ca_file })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip| IpAddr::is_loopback(&ip))
        }
        Host::Unix(_) => true,
    }
}

/// Without the credentials.
impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| {
            let port = self.config.get_ports().get(index).unwrap_or(&5432);
            match host {
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => folder.display().to_string(),
            }
        });
        let name = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(formatter, "postgresql://{}/{name}", hosts.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Database, String> {
        Database::parse(url, Path::new("/etc/guardian"))
    }

    #[test]
    fn only_loopback_or_an_explicit_choice_goes_without_tls() {
        for (url, mode) in [
            ("postgres://u@127.0.0.1/d", SslMode::Disable),
            ("postgresql://u@localhost/d?sslmode=prefer", SslMode::Disable),
            ("postgresql:///d?host=/run/postgresql", SslMode::Disable),
            ("postgresql://u@localhost/d?sslrootcert=ca.pem", SslMode::Require),
            ("postgresql://u@db.example/d", SslMode::Require),
            ("postgresql://u@localhost,db.example/d?sslmode=prefer", SslMode::Require),
            ("postgresql://u@db.example/d?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_url_is_shown_and_refused_without_its_password() {
        let url =
            "postgresql://u:hunter2@a.example:6432/d?sslmode=verify-full&sslrootcert=my%20ca.pem";
        let database = parse(url).unwrap();
        assert_eq!(database.to_string(), "postgresql://a.example:6432/d");
        assert_eq!(database.ca_file.unwrap(), Path::new("/etc/guardian/my ca.pem"));
        for (url, phrase) in [
            ("mysql://u:hunter2@a.example/d", "postgresql://"),
            ("postgresql://u:hunter2@a.example:port/d", "port"),
            ("postgresql://u:hunter2@a.example/d?sslmode=yes", "sslmode=yes"),
            ("postgresql://u:hunter2@/d", "no host"),
        ] {
            let error = parse(url).err().unwrap();
            assert!(error.contains(phrase) && !error.contains("hunter2"), "{error}");
        }
    }
}
