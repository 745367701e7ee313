//! One blocking connection to the database, with a time limit. After a failure it is made afresh.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::Database;
use super::tls::Tls;
use crate::journal::{JournalError, Result};

/// Format 2 has the tables of format 1, and may hold deltas.
const FORMAT: i64 = 2;

/// Its own thread, so that no amount of other work can make a lease run out.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

pub enum Parameter<'a> {
    Number(i64),
    Text(&'a str),
}

pub struct PostgresLink {
    database: Database,
    timeout: Duration,
    session: Option<PostgresConnection>,
    /// A new connection would carry on outside the transaction, so none is made.
    in_transaction: bool,
}

struct PostgresConnection {
    client: Client,
    connection: AbortHandle,
}

impl PostgresLink {
    pub fn new(database: &Database, timeout: Duration) -> Self {
        Self { database: database.clone(), timeout, session: None, in_transaction: false }
    }

    /// Statements are unnamed, so a pooler in front need not keep any.
    pub fn query(&mut self, sql: &str, values: &[Parameter<'_>]) -> Result<Vec<Row>> {
        let typed: Vec<(&(dyn ToSql + Sync), Type)> = values
            .iter()
            .map(|value| match value {
                Parameter::Number(number) => (number as _, Type::INT8),
                Parameter::Text(text) => (text as _, Type::TEXT),
            })
            .collect();
        self.run(async |client| Ok(client.query_typed(sql, &typed).await?))
    }

    /// Makes the tables unless they are there.
    pub fn prepare(&mut self) -> Result<()> {
        self.run(async |client| {
            if !has_tables(client).await? {
                // Servers that start together take turns.
                let lock = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('guardian_journal'))";
                client.batch_execute(lock).await?;
                if !has_tables(client).await? {
                    client.batch_execute(include_str!("schema.sql")).await?;
                }
                client.batch_execute("COMMIT").await?;
            }
            Ok(())
        })
    }

    pub fn begin(&mut self) -> Result<()> {
        self.query("BEGIN", &[]).map(|_| self.in_transaction = true)
    }

    pub fn has_tables(&mut self) -> Result<bool> {
        self.run(has_tables)
    }

    /// Runs on one connection. Any failure ends it, and with it any open transaction.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&Client) -> anyhow::Result<T>) -> Result<T> {
        let Self { database, timeout, session, in_transaction } = self;
        let attempt = async {
            let open = match session.take().filter(|open| !open.client.is_closed()) {
                Some(open) => open,
                None if *in_transaction => bail!("the connection was lost"),
                None => PostgresConnection::open(database).await?,
            };
            let done = work(&open.client).await?;
            *session = Some(open);
            Ok(done)
        };
        let limited = async {
            let late = |_| anyhow!("no answer within {}s", timeout.as_secs());
            tokio::time::timeout(*timeout, attempt).await.map_err(late)?
        };
        let done = match &*RUNTIME {
            Ok(runtime) => tokio::task::block_in_place(|| runtime.block_on(limited)),
            Err(error) => Err(anyhow!("{error}")),
        };
        done.map_err(|error| JournalError::Unavailable(format!("{database}: {}", explain(&error))))
    }
}

impl PostgresConnection {
    async fn open(database: &Database) -> anyhow::Result<Self> {
        let (client, connection) = database.config.connect(Tls::new(database)?).await?;
        Ok(Self { client, connection: tokio::spawn(connection).abort_handle() })
    }
}

impl Drop for PostgresConnection {
    /// Left alone, the task would wait for ever on a server that has gone silent.
    fn drop(&mut self) {
        self.connection.abort();
    }
}

async fn has_tables(client: &Client) -> anyhow::Result<bool> {
    // Unlike `to_regclass`, a query sees a table that was committed while it waited for the lock.
    let sql =
        "SELECT FROM pg_class WHERE relname = 'guardian_journal' AND pg_table_is_visible(oid)";
    if client.query_typed(sql, &[]).await?.is_empty() {
        return Ok(false);
    }
    match client.query_typed_one("SELECT format FROM guardian_journal", &[]).await?.try_get(0)? {
        ..=FORMAT => Ok(true),
        format => bail!("it has format {format}, from a newer guardian; upgrade"),
    }
}

/// The server's detail is left out, since it can quote a row.
fn explain(error: &anyhow::Error) -> String {
    let refusal = error.downcast_ref().and_then(tokio_postgres::Error::as_db_error);
    let cause = refusal.map_or_else(|| format!("{error:#}"), |refusal| refusal.message().into());
    if cause.contains("invalid peer certificate") {
        format!("{cause}; name its authority with sslrootcert=FILE in journal.url")
    } else if cause.contains("does not support TLS") {
        format!("{cause}; turn it on, or add sslmode=disable to journal.url on a trusted network")
    } else {
        cause
    }
}
