//! Turns the sources' answers into items. An answer that is missing, partial or empty says so.

use std::collections::BTreeMap;

use crate::diagnosis::Diagnosis;
use crate::evidence::metrics::{
    MetricRow, MetricTable, Objective, Series, Standard, TableRequest, from_spans,
};
use crate::evidence::topology::{Catalog, ServiceProfile};
use crate::evidence::traces::{Focus, Span, TraceSettings, TraceSummary};
use crate::evidence::{Gap, GapKind, Window};
use crate::incident::{Evidence, EvidenceItem, EvidenceKind, TextEvidence};
use crate::stores::{Logs, SourceReply, SourceReport};
use crate::text::{Redactor, SafeText};

/// The source of items that guardian works out from the others.
const OWN: &str = "guardian";
/// The source of tables that are worked out from spans.
pub const SPANS: &str = "spans";
const MAX_GAPS: usize = 4;
const NOT_HEALTH: &str = "which does not mean that there were no errors";

pub struct EvidenceBuilder {
    pub redactor: Redactor,
    pub traces: TraceSettings,
    pub catalog: Catalog,
    pub objectives: BTreeMap<SafeText, Objective>,
}

pub(super) fn is_sample(gaps: &[Gap]) -> bool {
    gaps.iter().any(|gap| gap.kind == GapKind::Sampled)
}

/// The last problem is kept, since it may be that nothing was found.
fn fold_surplus(problems: &mut Vec<Gap>) {
    let Some(surplus @ 2..) = problems.len().checked_sub(MAX_GAPS) else { return };
    let folded = MAX_GAPS - 1..problems.len() - 1;
    let note = match problems[folded.clone()].iter().all(Gap::is_limit) {
        true => Gap::new(GapKind::Capped, format!("{surplus} more cuts")),
        false => format!("{surplus} more notes").into(),
    };
    problems.splice(folded, [note]);
}

impl EvidenceBuilder {
    pub fn logs(&self, reply: &SourceReply<Logs>) -> EvidenceItem {
        self.item(EvidenceKind::Logs, reply, |Logs { summary, .. }| {
            let absence =
                (summary.records == 0).then(|| format!("found no log lines, {NOT_HEALTH}"));
            (Evidence::Logs(summary.clone()), absence)
        })
    }

    pub fn traces(&self, reply: &SourceReply<Vec<Span>>, focus: &Focus) -> EvidenceItem {
        self.traces_in(reply, reply.data().map_or(&[], Vec::as_slice), focus)
    }

    /// The same for a reply whose spans have moved to the snapshot.
    pub fn traces_in(
        &self,
        reply: &SourceReply<Vec<Span>>,
        spans: &[Span],
        focus: &Focus,
    ) -> EvidenceItem {
        self.item(EvidenceKind::Traces, reply, |_| {
            let summary = TraceSummary::new(spans, focus, &self.traces, &self.redactor);
            let absence =
                (summary.trace_count == 0).then(|| format!("found no traces, {NOT_HEALTH}"));
            (Evidence::Traces(summary), absence)
        })
    }

    pub fn metrics(
        &self,
        reply: &SourceReply<Vec<Series>>,
        request: &TableRequest,
    ) -> EvidenceItem {
        let item = self.item(EvidenceKind::Metrics, reply, |series| {
            let table = self.table(series, request);
            let is_empty = !table.rows.iter().any(MetricRow::has_data);
            let absence = format!("found no series for {}, {NOT_HEALTH}", request.service);
            (Evidence::Metrics(table), is_empty.then_some(absence))
        });
        EvidenceItem { subject: request.service.clone(), ..item }
    }

    fn table(&self, series: &[Series], request: &TableRequest) -> MetricTable {
        let objective = self.objectives.get(&request.service).copied();
        MetricTable { objective, ..MetricTable::build(series, request) }
    }

    pub fn report(&self, kind: EvidenceKind, reply: &SourceReply<SourceReport>) -> EvidenceItem {
        self.item(kind, reply, |SourceReport { title, text, .. }| {
            (
                Evidence::Text(TextEvidence { title: self.clean(title), text: self.clean(text) }),
                None,
            )
        })
    }

    /// A sample of the traces gives shares and latencies, but no rate of requests.
    pub fn request_figures(&self, spans: &[Span], gaps: &[Gap]) -> Vec<Series> {
        let mut figures = from_spans(spans, &self.redactor);
        figures.retain(|one| !is_sample(gaps) || one.metric != Standard::Requests.metric());
        figures
    }

    /// `None` when the spans have no requests of the service.
    pub fn metrics_from_spans(
        &self,
        derived: &[Series],
        service: &SafeText,
        window: Window,
    ) -> Option<EvidenceItem> {
        let table = self.table(derived, &TableRequest::new(service.clone(), window));
        let has_data = table.rows.iter().any(MetricRow::has_data);
        let item = self.own(EvidenceKind::Metrics, service, Ok(Evidence::Metrics(table)));
        has_data.then(|| EvidenceItem { source: SPANS.into(), ..item })
    }

    pub fn profile(
        &self,
        spans: &[Span],
        service: &str,
        endpoint: Option<&str>,
    ) -> Result<ServiceProfile, String> {
        ServiceProfile::new(spans, service, endpoint, &self.catalog, &self.redactor)
            .map_err(|unknown| unknown.to_string())
    }

    pub fn note_gaps(&self, profile: &mut ServiceProfile, gaps: &[Gap]) {
        profile.notes.extend(gaps.iter().map(|gap| self.clean(&gap.to_string())));
        if is_sample(gaps) {
            profile.forget_rates();
        }
    }

    pub fn ranking(&self, subject: &SafeText, diagnosis: &Diagnosis) -> EvidenceItem {
        self.own(EvidenceKind::Suspects, subject, Ok(Evidence::Suspects(diagnosis.clone())))
    }

    pub fn own(
        &self,
        kind: EvidenceKind,
        subject: &SafeText,
        result: Result<Evidence, String>,
    ) -> EvidenceItem {
        EvidenceItem {
            kind,
            source: OWN.into(),
            subject: subject.clone(),
            query: SafeText::default(),
            problem: result.as_ref().err().map(|problem| self.clean(problem)),
            is_sound: result.is_ok(),
            evidence: result.ok(),
            took_ms: 0,
        }
    }

    /// `compact` gives the evidence and, if it is empty, the words for that.
    pub fn item<T>(
        &self,
        kind: EvidenceKind,
        reply: &SourceReply<T>,
        compact: impl FnOnce(&T) -> (Evidence, Option<String>),
    ) -> EvidenceItem {
        let (evidence, query, mut problems) = match &reply.result {
            Ok(fetched) => {
                let (evidence, absence) = compact(&fetched.data);
                let problems = fetched.gaps.iter().cloned().chain(absence.map(Gap::from)).collect();
                (Some(evidence), fetched.query.as_str(), problems)
            }
            Err(cause) => (None, "", vec![cause.clone().into()]),
        };
        fold_surplus(&mut problems);
        EvidenceItem {
            kind,
            source: reply.source.clone(),
            subject: reply.service.clone(),
            query: self.clean(query),
            evidence,
            is_sound: problems.iter().all(Gap::is_limit),
            problem: (!problems.is_empty()).then(|| {
                self.clean(&Vec::from_iter(problems.iter().map(Gap::to_string)).join("; "))
            }),
            took_ms: reply.took.as_millis() as u64,
        }
    }

    pub fn clean(&self, text: &str) -> SafeText {
        SafeText::from(&*self.redactor.redact(text))
    }
}
