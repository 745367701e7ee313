//! Writes seeded logs of a busy service: 1,500 statements, a few of them far commoner than the
//! rest, with values that change on every line and a stack trace under some errors.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use jiff::Timestamp;

const STATEMENTS: usize = 1500;
const THINGS: &str = "cart order invoice session payment shipment coupon refund ledger catalog \
    webhook token index replica snapshot lease cursor batch schema export quota address receipt";
const EVENTS: &str = "created updated loaded evicted queued retried validated archived flushed \
    locked released skipped reconciled published received compacted expired scheduled";
const PLACES: &str = "cache primary queue gateway worker scheduler store mirror pool stream";
/// `#` stands for a number, `@` for an address, `%` for an id, `/` for a path and `~` for a name.
const DETAILS: [&str; 12] = [
    "in #ms",
    "after # attempts",
    "for user ~",
    "from @",
    "id=%",
    "at /",
    "size=# bytes",
    "on shard # of #",
    "(request %)",
    "with status #",
    "peer=@ latency=#ms",
    "while holding lock %",
];
const FRAMES: &str = "\njava.net.SocketTimeoutException: Read timed out\
    \n\tat java.base/sun.nio.ch.NioSocketImpl.timedRead(NioSocketImpl.java:288)\
    \n\tat com.shop.client.Transport.send(Transport.java:141)\
    \n\tat com.shop.client.Retry.call(Retry.java:57)\
    \n\tat java.base/java.lang.Thread.run(Thread.java:1583)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Json,
    /// Lines of random words, which have no template to fold into.
    AllDifferent,
}

struct Statement {
    level: &'static str,
    logger: String,
    wording: String,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "JSON lines",
            Self::AllDifferent => "lines that all differ",
        }
    }
}

pub fn write_log(path: &Path, kind: Kind, megabytes: u64) -> anyhow::Result<()> {
    let rng = &mut Rng::with_seed(7);
    let statements: Vec<_> = (0..STATEMENTS).map(|_| statement(rng)).collect();
    let users: Vec<_> = (0..5000).map(|_| random_word(rng)).collect();
    let mut file = BufWriter::new(File::create(path)?);
    let (mut written, mut millis) = (0, 1_767_225_600_000);
    while written < megabytes * 1_000_000 {
        millis += rng.i64(0..5);
        let time = Timestamp::from_millisecond(millis)?;
        let Statement { level, logger, wording } =
            &statements[(STATEMENTS as f64).powf(rng.f64()) as usize - 1];
        let message = match kind {
            Kind::AllDifferent => {
                Vec::from_iter((0..rng.u8(4..16)).map(|_| random_word(rng))).join(" ")
            }
            Kind::Text | Kind::Json => fill(wording, &users, rng),
        };
        let frames = if *level == "ERROR" && wording.len().is_multiple_of(4) { FRAMES } else { "" };
        let worker = rng.u8(1..33);
        let line = if kind == Kind::Json {
            let stack = if frames.is_empty() {
                String::new()
            } else {
                format!(r#","stack":{:?}"#, &frames[1..])
            };
            format!(
                r#"{{"name":"shop","hostname":"shop-7d9f-{worker}","pid":1,"level":"{level}","logger":"{logger}","trace_id":"{:032x}","msg":"{message}"{stack},"time":"{time:.3}"}}"#,
                rng.u128(..)
            )
        } else {
            let time = time.strftime("%F %T%.3f");
            format!("{time} [worker-{worker}] {level:5} {logger} - {message}{frames}")
        };
        writeln!(file, "{line}")?;
        written += line.len() as u64 + 1;
    }
    Ok(file.flush()?)
}

fn statement(rng: &mut Rng) -> Statement {
    let mut pick = |words: &'static str| {
        rng.choice(Vec::from_iter(words.split_whitespace())).unwrap_or_default()
    };
    let logger = format!("com.shop.{}.{}", pick(THINGS), pick(PLACES));
    let mut wording =
        format!("{} {} {} by the {}", pick(THINGS), pick(THINGS), pick(EVENTS), pick(PLACES));
    for _ in 0..rng.u8(1..4) {
        _ = write!(wording, " {}", DETAILS[rng.usize(..DETAILS.len())]);
    }
    let level = match rng.u8(..100) {
        0..20 => "DEBUG",
        20..82 => "INFO",
        82..93 => "WARN",
        _ => "ERROR",
    };
    Statement { level, logger, wording }
}

fn fill(wording: &str, users: &[String], rng: &mut Rng) -> String {
    let mut message = String::new();
    for letter in wording.chars() {
        _ = match letter {
            '#' => write!(message, "{}", 5000_f64.powf(rng.f64()) as u32),
            '@' => write!(message, "10.0.{}.{}:{}", rng.u8(..8), rng.u8(..), rng.u16(1024..)),
            '%' => write!(message, "{:016x}", rng.u64(..)),
            '/' => write!(message, "/data/{}/part-{}.bin", rng.u8(..16), rng.u16(..)),
            '~' => write!(message, "{}", users[rng.usize(..users.len())]),
            other => message.write_char(other),
        };
    }
    message
}

fn random_word(rng: &mut Rng) -> String {
    (0..rng.u8(4..10)).map(|_| rng.lowercase()).collect()
}
