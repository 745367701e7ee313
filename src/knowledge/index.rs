//! The search index: a private SQLite file that holds nothing which cannot be built again.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};

use super::passage::Passage;
use super::precedent::Symptoms;
use super::words::words;
use crate::incident::IncidentId;
use crate::text::digest;

/// Another version's tables are dropped rather than migrated.
const VERSION: i64 = 3;

// Erasing an incident must leave none of its words in free pages or old index segments.
const SCHEMA: &str = "
    DROP TABLE IF EXISTS passages; DROP TABLE IF EXISTS vectors; DROP TABLE IF EXISTS words;
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, incident INTEGER, as_of INTEGER, fixed_alert TEXT,
        digest TEXT, json TEXT);
    CREATE INDEX passages_by_fixed_alert ON passages (fixed_alert, as_of);
    CREATE INDEX passages_by_incident ON passages (incident, as_of);
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, model TEXT, vector BLOB);
    CREATE VIRTUAL TABLE words USING fts5(title, text, tokenize = 'porter unicode61');
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER forget AFTER DELETE ON passages BEGIN
        DELETE FROM words WHERE rowid = old.id; DELETE FROM vectors WHERE id = old.id;
    END;";

pub type PassageId = i64;

pub struct Index {
    connection: Connection,
    data_version: i64,
}

pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Index {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            if !path.exists() {
                OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
            }
            Self::prepare(Connection::open(path)?)
        };
        match open() {
            Err(error) if is_damage(&error) => fs::remove_file(path).map(|()| open())?,
            opened => opened,
        }
    }

    fn prepare(connection: Connection) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(2))?;
        connection.execute_batch("PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;")?;
        let is_current = |connection: &Connection| {
            connection
                .query_row("PRAGMA user_version", [], |row| Ok(VERSION == row.get::<_, i64>(0)?))
        };
        let mut index = Self { connection, data_version: 0 };
        if !is_current(&index.connection)? {
            let change = index.begin()?;
            if !is_current(&change)? {
                change.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {VERSION};"))?;
            }
            change.commit()?;
        }
        Ok(index)
    }

    /// Since this was last asked.
    pub fn was_changed_elsewhere(&mut self) -> Result<bool> {
        let version = self.connection.query_row("PRAGMA data_version", [], |row| row.get(0))?;
        Ok(std::mem::replace(&mut self.data_version, version) != version)
    }

    fn begin(&mut self) -> rusqlite::Result<Transaction<'_>> {
        self.connection.transaction_with_behavior(TransactionBehavior::Immediate)
    }

    /// Replaces what is known of an incident, as of a time in milliseconds.
    pub fn put_incident(
        &mut self,
        id: IncidentId,
        as_of: i64,
        new: Option<&Passage>,
    ) -> Result<()> {
        let change = self.begin()?;
        change.execute("DELETE FROM passages WHERE incident = ?", [id.0])?;
        if let Some(passage) = new {
            insert(&change, Some((id, as_of)), passage)?;
        }
        Ok(change.commit()?)
    }

    /// Each remembered incident, and its `as_of`.
    pub fn incidents(&self) -> Result<Vec<(IncidentId, i64)>> {
        let mut query =
            self.connection.prepare("SELECT incident, as_of FROM passages WHERE incident > 0")?;
        let rows = query.query_map([], |row| Ok((IncidentId(row.get(0)?), row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Makes these the only runbook sections. Unchanged ones keep their vectors.
    pub fn put_sections(&mut self, sections: &[Passage]) -> Result<()> {
        let change = self.begin()?;
        let mut stale: BTreeSet<String> = change
            .prepare("SELECT digest FROM passages WHERE incident IS NULL")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut seen = BTreeSet::new();
        for section in sections {
            let digest = digest_of(section);
            if seen.insert(digest.clone()) && !stale.remove(&digest) {
                insert(&change, None, section)?;
            }
        }
        for digest in stale {
            change
                .execute("DELETE FROM passages WHERE incident IS NULL AND digest = ?", [digest])?;
        }
        Ok(change.commit()?)
    }

    /// The best passages by BM25, in which a word of the title counts double. Newer ones win ties.
    /// Runbooks and incidents each get the limit, so that a long history cannot hide a runbook.
    pub fn matching(&self, terms: &[String], limit: usize) -> Result<Vec<PassageId>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        // A lone character of an unspaced script is looked for as the start of a pair.
        let quoted = terms.iter().map(|term| match term.chars().count() {
            1 => format!("\"{term}\"*"),
            _ => format!("\"{term}\""),
        });
        let any = quoted.collect::<Vec<_>>().join(" OR ");
        let mut scored: Vec<(PassageId, f64)> = self
            .connection
            .prepare("SELECT rowid, bm25(words, 2.0, 1.0) FROM words WHERE words MATCH ?")?
            .query_map([any], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        scored.sort_unstable_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
        let sections: BTreeSet<PassageId> = self
            .connection
            .prepare("SELECT id FROM passages WHERE incident IS NULL")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut taken = [0; 2];
        let has_room = |id: &PassageId| {
            let taken = &mut taken[usize::from(sections.contains(id))];
            *taken += 1;
            *taken <= limit
        };
        Ok(scored.into_iter().map(|(id, _)| id).filter(has_room).collect())
    }

    /// Incidents of this alert on this service in which a fix was verified, the latest first.
    pub fn fixed(&self, symptoms: &Symptoms, limit: usize) -> Result<Vec<Passage>> {
        let mut query = self.connection.prepare(
            "SELECT json FROM passages WHERE fixed_alert = ? ORDER BY as_of DESC LIMIT ?",
        )?;
        let rows = query.query_and_then(params![alert_of(symptoms), limit], |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })?;
        rows.collect()
    }

    /// The best passages by cosine. Vectors are stored at unit length.
    pub fn nearest(&self, model: &str, to: &[f32], limit: usize) -> Result<Vec<(PassageId, f32)>> {
        let mut query =
            self.connection.prepare("SELECT id, vector FROM vectors WHERE model = ?")?;
        let rows = query.query_map([model], |row| {
            let (numbers, _) = row.get_ref(1)?.as_blob()?.as_chunks();
            let products = numbers.iter().zip(to).map(|(bytes, x)| f32::from_le_bytes(*bytes) * x);
            Ok((row.get(0)?, products.sum()))
        })?;
        let mut scored: Vec<(PassageId, f32)> = rows.collect::<Result<_, _>>()?;
        scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        scored.truncate(limit);
        Ok(scored)
    }

    pub fn passage(&self, id: PassageId) -> Result<Option<Passage>> {
        let mut query = self.connection.prepare_cached("SELECT json FROM passages WHERE id = ?")?;
        let json = query.query_map([id], |row| row.get::<_, String>(0))?.next().transpose()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// Passages that this model has not embedded: runbooks first, then the newest incidents.
    pub fn without_vector(&self, model: &str, limit: usize) -> Result<Vec<(PassageId, String)>> {
        let mut query = self.connection.prepare(
            "SELECT id, json FROM passages WHERE id NOT IN (SELECT id FROM vectors WHERE model = ?)
             ORDER BY incident IS NOT NULL, id DESC LIMIT ?",
        )?;
        let rows = query.query_and_then(params![model, limit], |row| {
            let passage: Passage = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
            Ok((row.get(0)?, passage.searched_text()))
        })?;
        rows.collect()
    }

    pub fn put_vectors(&mut self, model: &str, vectors: &[(PassageId, Vec<f32>)]) -> Result<()> {
        let change = self.begin()?;
        for (id, vector) in vectors {
            let bytes: Vec<u8> = vector.iter().flat_map(|number| number.to_le_bytes()).collect();
            change.execute(
                "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM passages WHERE id = ?",
                params![model, bytes, id],
            )?;
        }
        Ok(change.commit()?)
    }
}

fn alert_of(symptoms: &Symptoms) -> String {
    digest([symptoms.service.as_str(), &symptoms.alert])
}

fn digest_of(passage: &Passage) -> String {
    digest([passage.source.as_str(), &passage.title, &passage.text])
}

fn insert(change: &Transaction, of: Option<(IncidentId, i64)>, passage: &Passage) -> Result<()> {
    let (incident, as_of) = of.map(|(id, as_of)| (id.0, as_of)).unzip();
    let fixed = passage.precedent.as_ref().filter(|past| past.fix().is_some());
    change.execute(
        "INSERT INTO passages (incident, as_of, fixed_alert, digest, json) VALUES (?, ?, ?, ?, ?)",
        params![
            incident,
            as_of,
            fixed.map(|past| alert_of(&past.symptoms)),
            digest_of(passage),
            serde_json::to_string(passage)?
        ],
    )?;
    let title = words(&format!("{} {}", passage.source, passage.title)).join(" ");
    change.execute(
        "INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)",
        params![change.last_insert_rowid(), title, words(&passage.text).join(" ")],
    )?;
    Ok(())
}
