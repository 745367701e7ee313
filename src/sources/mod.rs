//! Adapters that fetch telemetry and hand it to the compactors. They only ever read.

pub mod input;
