//! What Linux says of a running process.

use std::fmt::Display;
use std::fs;

use anyhow::{Context, Result};

const TICKS_A_SECOND: f64 = 100.0;

pub fn resident_mb(pid: impl Display) -> Result<u64> {
    megabytes(pid, "VmRSS:")
}

pub fn peak_mb(pid: impl Display) -> Result<u64> {
    megabytes(pid, "VmHWM:")
}

fn megabytes(pid: impl Display, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kibibytes.context("the process has ended")?.parse::<u64>()? * 1024 / 1_000_000)
}

/// User and system time together.
pub fn cpu_seconds(pid: impl Display) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / TICKS_A_SECOND)
}

pub fn open_files(pid: impl Display) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.count())
}
