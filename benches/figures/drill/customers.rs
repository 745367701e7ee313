//! The library's customers. What they get says whether an incident is over, whatever guardian thinks.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

const DEFAULT_RATE: u32 = 2;
const TIMEOUT: Duration = Duration::from_secs(6);
/// Enough to have reached every instance a few times.
const SERVED_IN_A_ROW: u32 = 12;

/// They keep coming until this is dropped.
pub struct Customers(Arc<State>);

struct State {
    /// Requests a second.
    rate: AtomicU32,
    served_in_a_row: AtomicU32,
}

impl Customers {
    pub fn arrive(port: u16) -> Self {
        let state = Arc::new(State { rate: DEFAULT_RATE.into(), served_in_a_row: 0.into() });
        let weak = Arc::downgrade(&state);
        thread::spawn(move || keep_coming(&weak, port));
        Self(state)
    }

    pub fn multiply(&self, factor: u32) {
        self.0.rate.store(DEFAULT_RATE * factor, Relaxed);
    }

    pub fn are_served(&self) -> bool {
        self.0.served_in_a_row.load(Relaxed) >= SERVED_IN_A_ROW
    }
}

fn keep_coming(state: &Weak<State>, port: u16) {
    for number in 1.. {
        let Some(pause) =
            state.upgrade().map(|state| Duration::from_secs(1) / state.rate.load(Relaxed))
        else {
            return;
        };
        let state = state.clone();
        thread::spawn(move || {
            let is_served = get(port, &format!("/borrow/{number}"), TIMEOUT).is_some();
            let count = |served| Some(if is_served { served + 1 } else { 0 });
            state.upgrade().map(|state| state.served_in_a_row.fetch_update(Relaxed, Relaxed, count))
        });
        thread::sleep(pause);
    }
}

/// The body of an answer from a loopback port, if its status is 200.
pub fn get(port: u16, path: &str, timeout: Duration) -> Option<String> {
    get_with(port, path, "", timeout)
}

/// Each of the `headers` ends its own line.
pub fn get_with(port: u16, path: &str, headers: &str, timeout: Duration) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(timeout)).ok()?;
    let request = format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n{headers}\r\n");
    stream.write_all(request.as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
}
