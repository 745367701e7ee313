//! guardian's own log. Every line is redacted and made safe on its way out.

use std::io::{self, Write};
use std::sync::Mutex;

use tracing_subscriber::EnvFilter;

use crate::text::{Redactor, SafeText};

/// `GUARDIAN_LOG` sets the level, as in `guardian=debug`.
pub fn start(output: impl Write + Send + 'static, redactor: Redactor) {
    let filter = EnvFilter::try_from_env("GUARDIAN_LOG").unwrap_or_else(|_| "guardian=info".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).with_target(false);
    // A failure to write the log would be reported on a terminal that the screen may own.
    let log = log.log_internal_errors(false).with_writer(Mutex::new(Cleaned { output, redactor }));
    _ = log.try_init();
}

struct Cleaned<W> {
    output: W,
    redactor: Redactor,
}

impl<W: Write> Write for Cleaned<W> {
    /// The subscriber writes each event whole. Outside text in it cannot begin a line of its own.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = SafeText::from(self.redactor.redact(&text).as_ref()).one_line(usize::MAX);
        self.output.write_all(format!("{line}\n").as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_no_secret_no_escape_and_no_second_line() {
        let mut log = Cleaned { output: Vec::new(), redactor: Redactor::default() };
        log.write_all(b"WARN postgres://app:hunter2@db \x1b[2J\nINFO approved #1\n").unwrap();
        assert_eq!(
            String::from_utf8(log.output).unwrap(),
            "WARN postgres://app:[redacted]@db ^[[2J INFO approved #1\n"
        );
    }
}
