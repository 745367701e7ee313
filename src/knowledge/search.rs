//! Retrieval: rewrite the query, rank by BM25 and by embeddings, fuse, and rerank to the best few.
//! A stage that fails leaves the result of the one before, and a notice.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::index::PassageId;
use super::precedent::Symptoms;
use super::remote::SearchServer;
use super::words::{rewrite, words};
use super::{FoundPassages, Hits, Knowledge, Passage};
use crate::incident::IncidentId;
use crate::text::SafeText;

const CANDIDATES: usize = 30;
const RERANKED: usize = 10;
const BEST: usize = 3;
/// With fusion's usual 60, anything that is far down both lists would beat either's winner, and
/// only three results are kept.
const FUSION_OFFSET: f64 = 1.0;
const EMBEDDING_BATCH: usize = 16;
/// A passage that shares few words with an incident resembles it only from this cosine up.
const SIMILAR: f32 = 0.7;

/// The incident on whose behalf a search is made. Only what resembles it, and came before, counts.
#[derive(Clone)]
pub struct Asker {
    pub incident: IncidentId,
    pub symptoms: Symptoms,
    pub now: Timestamp,
}

impl Knowledge {
    pub async fn search(&self, query: &str, asker: Option<Asker>) -> FoundPassages {
        let query = self.0.redactor.redact(query);
        let mut notices = Vec::new();
        let candidates = self.candidates(&query, asker.clone(), &mut notices).await;
        let mut passages = candidates.unwrap_or_else(|error| {
            notices.push(format!("runbooks and past incidents were not searched: {error:#}"));
            Vec::new()
        });
        if let Some(reranker) = self.0.reranker.as_ref().filter(|_| passages.len() > 1) {
            let texts: Vec<_> =
                passages.iter().take(RERANKED).map(Passage::searched_text).collect();
            match reranker.rerank(&query, &texts).await {
                Ok(order) => passages = reordered(&passages, order),
                Err(error) => notices.push(format!("search results were not reranked: {error:#}")),
            }
        }
        if let Some(asker) = asker {
            // However many alike incidents ended by themselves, these two are what helps.
            let runbook = passages.iter().position(|passage| passage.precedent.is_none());
            if let Some(index) = runbook.filter(|index| *index > 1) {
                passages[1..=index].rotate_right(1);
            }
            passages.splice(..0, self.last_fixed(asker).await);
        }
        // Three sources say more than three sections of one.
        let mut sources = BTreeSet::<SafeText>::new();
        passages.retain(|passage| sources.insert(passage.source.clone()));
        passages.truncate(BEST);
        FoundPassages { passages, notices }
    }

    /// A person's own search, with all that kept it from being whole.
    pub async fn consult(&self, query: &str) -> Hits {
        let (found, loaded) = (self.search(query, None).await, self.runbooks().await);
        let notices = loaded.problems.iter().chain(&found.notices);
        let notices = notices.map(|notice| self.0.redactor.redact(notice).as_ref().into());
        Hits { results: found.hits(Timestamp::now()), notices: notices.collect() }
    }

    /// A failure of the index has been reported by the search itself.
    async fn last_fixed(&self, asker: Asker) -> Option<Passage> {
        let symptoms = asker.symptoms.clone();
        let fixed = self.on_index(move |index| index.fixed(&symptoms, CANDIDATES)).await.ok()?;
        fixed.into_iter().find(|passage| {
            let past = passage.precedent.as_ref();
            asker.may_know(passage)
                && past.is_some_and(|past| asker.symptoms.is_recurrence_of(&past.symptoms))
        })
    }

    async fn candidates(
        &self,
        query: &str,
        asker: Option<Asker>,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Passage>> {
        let terms = rewrite(query);
        let wanted = terms.clone();
        let by_words = self.on_index(move |index| index.matching(&wanted, CANDIDATES)).await?;
        let by_meaning = self.by_meaning(query, notices).await.unwrap_or_else(|error| {
            notices.push(format!("searched by words alone, since embedding failed: {error:#}"));
            Vec::new()
        });
        let fused = fuse([by_words, by_meaning.iter().map(|(id, _)| *id).collect()]);
        let cosines = BTreeMap::from_iter(by_meaning);
        self.on_index(move |index| {
            let mut passages = Vec::new();
            for id in fused {
                let is_similar = cosines.get(&id).is_some_and(|cosine| *cosine >= SIMILAR);
                passages.extend(index.passage(id)?.filter(|passage| {
                    asker.as_ref().is_none_or(|asker| {
                        asker.may_know(passage) && (is_similar || shares_enough(&terms, passage))
                    })
                }));
            }
            Ok(passages)
        })
        .await
    }

    async fn by_meaning(
        &self,
        query: &str,
        notices: &mut Vec<String>,
    ) -> Result<Vec<(PassageId, f32)>> {
        let Some(embedder) = &self.0.embedder else { return Ok(Vec::new()) };
        let vector = embedder.embed(&[query.to_owned()]).await?.pop().context("no vector came")?;
        let timeout = embedder.settings.timeout.duration();
        match tokio::time::timeout(timeout, self.embed_pending()).await {
            Ok(embedded) => embedded?,
            Err(_) => notices
                .push("some knowledge is not embedded yet, and was searched by words alone".into()),
        }
        let model = model_of(embedder);
        self.on_index(move |index| index.nearest(&model, &vector, CANDIDATES)).await
    }

    /// Embeds every passage that lacks a vector, storing each batch as it comes.
    pub async fn embed_pending(&self) -> Result<()> {
        let Some(embedder) = &self.0.embedder else { return Ok(()) };
        // Whoever is at it already will finish it, and a plan must not wait for a long backlog.
        let Ok(_alone) = self.0.embedding.try_lock() else { return Ok(()) };
        loop {
            let model = model_of(embedder);
            let pending = self.on_index(move |index| index.without_vector(&model, EMBEDDING_BATCH));
            let (ids, texts): (Vec<_>, Vec<_>) = pending.await?.into_iter().unzip();
            if ids.is_empty() {
                return Ok(());
            }
            let vectors: Vec<_> = ids.into_iter().zip(embedder.embed(&texts).await?).collect();
            let model = model_of(embedder);
            self.on_index(move |index| index.put_vectors(&model, &vectors)).await?;
        }
    }
}

fn model_of(embedder: &SearchServer) -> String {
    embedder.settings.name.clone()
}

impl Asker {
    fn may_know(&self, passage: &Passage) -> bool {
        let past = passage.precedent.as_ref();
        past.is_none_or(|past| past.id != self.incident && past.closed_at <= self.now)
    }
}

/// Ranking always has a winner, but "like INC-12" must not rest on a word or two.
fn shares_enough(terms: &[String], passage: &Passage) -> bool {
    let words =
        BTreeSet::from_iter(words(&format!("{} {}", passage.source, passage.searched_text())));
    let shared = terms.iter().filter(|term| words.contains(*term)).count();
    match passage.precedent {
        Some(_) => shared * 3 >= terms.len() * 2,
        None => shared >= terms.len().min(3).max(terms.len() / 5),
    }
}

/// Reciprocal rank fusion. The first ranking wins ties.
fn fuse<T: Copy + Ord>(rankings: [Vec<T>; 2]) -> Vec<T> {
    let (mut scores, mut fused) = (BTreeMap::<T, f64>::new(), Vec::new());
    for (rank, item) in rankings.into_iter().flat_map(|ranking| (1..).zip(ranking)) {
        fused.extend((!scores.contains_key(&item)).then_some(item));
        *scores.entry(item).or_default() += 1.0 / (FUSION_OFFSET + f64::from(rank));
    }
    fused.sort_by(|a, b| scores[b].total_cmp(&scores[a]));
    fused
}

/// The reranker gets a vote and not the last word, since few were trained on logs.
fn reordered(passages: &[Passage], reranked: Vec<usize>) -> Vec<Passage> {
    let order = fuse([reranked, (0..passages.len()).collect()]);
    order.into_iter().filter_map(|index| passages.get(index).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_high_in_both_rankings_wins_but_not_what_is_low_in_both() {
        assert_eq!(fuse([vec![1, 2], vec![3, 2]]), [2, 1, 3]);
        assert_eq!(fuse([vec![1, 2, 3, 9], vec![4, 5, 6, 9]])[..3], [1, 4, 9]);
        assert_eq!(fuse([vec![2, 3, 1], vec![]]), [2, 3, 1]);
    }
}
