//! Where adapters say how their connections are doing, for the header and `/health`.

use jiff::Timestamp;
use tokio::sync::watch;

use crate::backend::{PartHealth, PartKind, PartState};
use crate::text::Redactor;

/// Clones share one list.
#[derive(Clone, Default)]
pub struct Health {
    parts: watch::Sender<Vec<PartHealth>>,
    redactor: Redactor,
}

impl Health {
    pub fn new(redactor: Redactor) -> Self {
        Self { parts: watch::Sender::default(), redactor }
    }

    /// `detail` says why a part is down or off, and is empty otherwise.
    pub fn report(&self, kind: PartKind, name: &str, state: PartState, detail: &str) {
        let detail = crate::text::SafeText::from(self.redactor.redact(detail).as_ref()).cut(500);
        let mut part = PartHealth {
            kind,
            name: name.into(),
            state,
            detail: (!detail.is_empty()).then_some(detail),
            last_ok: (state == PartState::Ok).then(Timestamp::now),
        };
        self.parts.send_modify(|parts| {
            match parts.binary_search_by_key(&(kind, &part.name), |p| (p.kind, &p.name)) {
                Ok(known) => {
                    part.last_ok = part.last_ok.or(parts[known].last_ok);
                    parts[known] = part;
                }
                Err(place) => parts.insert(place, part),
            }
        });
    }

    pub fn watch(&self) -> watch::Receiver<Vec<PartHealth>> {
        self.parts.subscribe()
    }
}
