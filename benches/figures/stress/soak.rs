//! A week of `serve`. libfaketime moves all its clocks on by ten minutes at a time, and between two
//! steps it gets a third of a second to do what has come due.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::TcpListener;

use super::engine::Engine;
use super::{alert, files, store};
use crate::process;
use crate::servers::clock;

const STEP_SECONDS: i64 = 600;
const STEPS_A_DAY: i64 = 86_400 / STEP_SECONDS;
const STORM: usize = 50;

pub async fn week(binary: &Path, folder: &Path) -> Result<()> {
    let (offset, hung) = (folder.join("offset"), TcpListener::bind("127.0.0.1:0").await?);
    fs::write(&offset, "+0")?;
    let settings = files::SOURCES.to_owned() + &store("logs", "loki", &hung)?;
    // It fails at once for half of the time, and hangs for the other half.
    let failing = axum::Router::new().fallback(async || {
        if Timestamp::now().as_second() % 20 < 10 {
            std::future::pending::<()>().await;
        }
        axum::http::StatusCode::BAD_GATEWAY
    });
    tokio::spawn(axum::serve(hung, failing).into_future());
    let engine = Engine::start(binary, folder, &settings, &clock::offset_by(&offset)).await?;
    println!(
        "| day | memory, MB | open files | CPU, s | journal, MB | incidents |\n|--:|--:|--:|--:|--:|--:|"
    );
    for day in 0..7 {
        let cpu = process::cpu_seconds(engine.pid())?;
        for step in 0..STEPS_A_DAY {
            let ahead = (day * STEPS_A_DAY + step) * STEP_SECONDS;
            fs::write(folder.join("next"), format!("+{ahead}"))?;
            fs::rename(folder.join("next"), &offset)?;
            happen(&engine, folder, step, Timestamp::now() + SignedDuration::from_secs(ahead))
                .await?;
            tokio::time::sleep(Duration::from_millis(330)).await;
        }
        println!(
            "| {} | {} | {} | {:.1} | {:.1} | {} |",
            day + 1,
            process::resident_mb(engine.pid())?,
            process::open_files(engine.pid())?,
            process::cpu_seconds(engine.pid())? - cpu,
            engine.journal_bytes()? as f64 / 1e6,
            engine.list("incidents").await?.len(),
        );
    }
    Ok(())
}

/// Each day has rotated files, an incident of six hours, a storm, two reloads, and twelve hours of flapping.
async fn happen(engine: &Engine, folder: &Path, step: i64, now: Timestamp) -> Result<()> {
    match step {
        0 => files::write(folder, now, 240)?,
        _ => files::append(folder, now, step < 36, [10; 5])?,
    }
    match step {
        1 | 36 => engine.alert(&alert("web", step == 1)).await?,
        40 | 46 => {
            for number in 0..STORM {
                engine.alert(&alert(&format!("job-{number}"), step == 40)).await?;
            }
        }
        20 | 55 => kill(Pid::from_raw(engine.child.id().try_into()?), Signal::SIGHUP)?,
        60..132 => {
            for is_firing in [true, false, true, false] {
                engine.alert(&alert("mail", is_firing)).await?;
            }
        }
        _ => {}
    }
    Ok(())
}
