//! Pure compactors: raw telemetry in, conclusions out. They take readers and times, and never
//! open a file or read a clock.

mod gap;
pub mod logs;
pub mod metrics;
pub mod otlp;
pub mod size;
pub mod spreadsheet;
pub mod topology;
pub mod traces;
mod window;

pub use gap::{Gap, GapKind};
pub use window::Window;
