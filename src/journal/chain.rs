//! Checks an incident's hash chain. That shows accidents and careless edits. Whoever can write the
//! journal can also recompute the chain, so only a head hash kept elsewhere proves more.

use std::fmt;

use serde::Serialize;

use super::row::{Blob, Row};
use super::store::Head;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "chain", rename_all = "lowercase")]
pub enum Chain {
    Ok { events: u64, head: String },
    Broken { seq: u64, reason: &'static str },
}

impl Chain {
    /// `indexed` is where the index says that the stream had got to.
    pub(super) fn check(rows: &[Row], indexed: Option<&Head>, with_attachments: bool) -> Self {
        let erased_before =
            rows.iter().rfind(|row| row.kind == "content_erased").map_or(0, |row| row.seq);
        let mut head = Head::default();
        for row in rows {
            let holds = |blob: &Option<Blob>, digest: &Option<String>| match blob {
                Some(blob) => Some(blob.digest()) == *digest,
                None => digest.is_none() || row.seq < erased_before,
            };
            let reason = if row.seq != head.seq + 1 {
                "it is missing"
            } else if row.prev_hash != head.hash {
                "it does not follow from the event before"
            } else if row.hash != row.expected_hash() {
                "it does not match its hash"
            } else if !holds(&row.content, &row.content_digest) {
                "its content was changed or removed"
            } else if with_attachments && !holds(&row.attachment, &row.attachment_digest) {
                "its attachment was changed or removed"
            } else if indexed
                .is_some_and(|indexed| indexed.seq == row.seq && indexed.hash != row.hash)
            {
                "it is not the event that was stored last"
            } else {
                head = Head { seq: row.seq, hash: row.hash.clone() };
                continue;
            };
            return Self::Broken { seq: head.seq + 1, reason };
        }
        if indexed.is_some_and(|indexed| indexed.seq > head.seq) {
            return Self::Broken { seq: head.seq + 1, reason: "it is missing" };
        }
        Self::Ok { events: head.seq, head: head.hash }
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok { head, .. } => write!(formatter, "chain ok (head {head:.8})"),
            Self::Broken { seq, reason } => {
                write!(formatter, "chain BROKEN at event {seq}: {reason}")
            }
        }
    }
}
