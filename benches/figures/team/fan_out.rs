//! From sending a note until the last of many clients has it, the durable commit included. The peer
//! is the least that could do the job: an insert and a NOTIFY, straight from the same database.

use std::path::Path;
use std::time::{Duration, Instant};

use clap::Args;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde_json::json;
use tokio_postgres::{AsyncMessage, NoTls};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::{Server, Web};
use crate::servers::postgres::Postgres;

const MARK: &str = "timed note";
const BETWEEN_EVENTS: Duration = Duration::from_millis(20);

#[derive(Args, Clone, Copy)]
pub struct Crowd {
    #[arg(long, default_value_t = 50)]
    clients: usize,
    #[arg(long, default_value_t = 500)]
    events: usize,
}

/// It yields once for each timed event.
type Listener = BoxStream<'static, ()>;

pub fn measure(binary: &Path, crowd: Crowd) -> anyhow::Result<()> {
    let (database, web) = (Postgres::start(), Web::new());
    println!(
        "{} events to {} clients; milliseconds until the last has each",
        crowd.events, crowd.clients
    );
    println!("{:<26}{:>8}{:>8}{:>8}", "", "median", "p99", "most");
    print("guardian on SQLite", guardian(&Server::start(binary, None, &web), crowd, &web));
    let shared = guardian(&Server::start(binary, Some(&database.url), &web), crowd, &web);
    print("guardian on PostgreSQL", shared);
    database.run("CREATE TABLE notes (note TEXT)").unwrap();
    print("PostgreSQL's own NOTIFY", web.runtime.block_on(notify(&database.url, crowd)));
    Ok(())
}

fn guardian(server: &Server, crowd: Crowd, web: &Web) -> Vec<Duration> {
    assert!(server.takes_an_alert(&server.token("sender", "ingest"), web));
    let writer = server.token("writer", "approver");
    let listen = |number| {
        let request = web.client.get(format!("{}/v1/stream", server.url));
        let request = request.bearer_auth(server.token(&format!("viewer-{number}"), "viewer"));
        let response = web.runtime.block_on(async { request.send().await }).unwrap();
        let bytes = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new());
        lines.filter_map(async |line| line.unwrap().contains(MARK).then_some(())).boxed()
    };
    let listeners = (0..crowd.clients).map(listen).collect();
    web.runtime.block_on(time(listeners, crowd.events, async || {
        let request = web.client.post(format!("{}/v1/commands", server.url)).bearer_auth(&writer);
        let note = json!({"command": "note", "incident": "INC-1", "text": MARK});
        request.json(&note).send().await.unwrap().error_for_status().unwrap();
    }))
}

async fn notify(url: &str, crowd: Crowd) -> Vec<Duration> {
    let (mut clients, mut listeners) = (Vec::new(), Vec::new());
    for _ in 0..crowd.clients {
        let (client, mut connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        let messages = stream::poll_fn(move |task| connection.poll_message(task));
        let is_note =
            async |message| matches!(message, Ok(AsyncMessage::Notification(_))).then_some(());
        let mut notes = messages.filter_map(is_note).boxed();
        // The connection makes progress only while it is read.
        tokio::select! {
            listening = client.batch_execute("LISTEN notes") => listening.unwrap(),
            _ = notes.next() => unreachable!("nothing has been sent"),
        }
        clients.push(client);
        listeners.push(notes);
    }
    let (writer, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    let sql = format!("INSERT INTO notes VALUES ('{MARK}'); NOTIFY notes, '{MARK}'");
    time(listeners, crowd.events, async || writer.batch_execute(&sql).await.unwrap()).await
}

async fn time(listeners: Vec<Listener>, events: usize, send: impl AsyncFn()) -> Vec<Duration> {
    let arrivals =
        |listener: Listener| listener.take(events).map(|()| Instant::now()).collect::<Vec<_>>();
    let readers: Vec<_> =
        listeners.into_iter().map(|listener| tokio::spawn(arrivals(listener))).collect();
    let mut sent = Vec::new();
    for _ in 0..events {
        tokio::time::sleep(BETWEEN_EVENTS).await;
        sent.push(Instant::now());
        send().await;
    }
    let arrived =
        futures::future::join_all(readers.into_iter().map(|reader| reader.map(Result::unwrap)))
            .await;
    let last = |event: usize| arrived.iter().map(|client| client[event]).max().unwrap();
    sent.iter().enumerate().map(|(event, sent)| last(event) - *sent).collect()
}

fn print(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let [median, p99, max] = [50, 99, 100]
        .map(|percent| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3);
    println!("{name:<26}{median:>8.1}{p99:>8.1}{max:>8.1}");
}
