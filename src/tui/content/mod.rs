//! What each pane and page says, at a given width. Nothing here paints or changes anything.

mod action;
mod alerts;
mod chart;
mod evidence;
mod handover;
mod health;
mod help;
mod incidents;
mod json;
mod logs;
mod metrics;
mod plan;
mod reasoning;
mod service;
mod status;
mod suspects;
mod timeline;
mod trace;
mod waterfall;

use jiff::Timestamp;

pub use self::action::{citations, terms};
pub use self::evidence::{chosen, shows_patterns, sources_of};
pub use self::health::condition;
pub use self::json::{difference, escape_hidden, highlight, pretty};
pub use self::status::{needs_a_person, phase, risk_tone, severity_tone, standing};
pub use self::trace::{trace_lookup, trace_page};
pub use self::waterfall::span_id;
use super::model::App;
use super::page::{Page, Pane};
use super::pane_content::{LinkTarget, PaneBuilder, PaneContent};
use super::theme::Tone;
use super::viewport::Viewport;
use crate::incident::{EvidenceKind, Incident, Lookup};
use crate::text::{SafeText, human};

/// What content is made from, and the size that it may have.
#[derive(Clone, Copy)]
struct RenderContext<'a> {
    app: &'a App,
    viewport: &'a Viewport,
    width: usize,
    height: usize,
}

pub fn of<'a>(
    app: &'a App,
    viewport: &'a Viewport,
    width: usize,
    height: usize,
) -> PaneContent<'a> {
    let context = RenderContext { app, viewport, width, height };
    match (&viewport.page, app.incident()) {
        (Page::Pane(Pane::Incidents), _) => incidents::pane(context),
        (Page::History, _) => incidents::history(context),
        (Page::Help, _) => help::page(context),
        (Page::Health, _) => health::page(context),
        (Page::Text { title, text }, _) => {
            let mut document = context.document();
            document.text(Tone::Text, text);
            document.into_content(title)
        }
        (Page::Stored(seq, detail), _) => evidence::stored(context, *seq, detail),
        (Page::Pane(Pane::Plan), None) => health::welcome(context),
        (_, None) => context.saying("This fills once there is an incident."),
        (Page::Pane(Pane::Logs | Pane::Metrics | Pane::Trace), Some(incident)) => {
            evidence::pane(context, incident)
        }
        (Page::Pane(Pane::Plan), Some(incident)) => plan::pane(context, incident),
        (Page::Pane(Pane::Timeline), _) => timeline::pane(context),
        (Page::Pane(Pane::Events), _) => timeline::events(context),
        (Page::Suspects, _) => suspects::latest(context),
        (Page::Sources, _) => evidence::list(context),
        (Page::Alerts, Some(incident)) => alerts::list(context, incident),
        (Page::Alert(fingerprint), Some(incident)) => alerts::one(context, incident, fingerprint),
        (Page::Reasoning, Some(incident)) => reasoning::page(context, incident),
        (Page::Questions, Some(incident)) => reasoning::questions(context, incident),
        (Page::Tokens, Some(incident)) => reasoning::tokens(context, incident),
        (Page::Action(number), Some(incident)) => action::page(context, incident, *number),
        (Page::Handover, Some(incident)) => handover::page(context, incident),
    }
}

impl<'a> RenderContext<'a> {
    fn document(self) -> PaneBuilder {
        PaneBuilder::new(self.width)
    }

    fn saying(self, text: impl std::fmt::Display) -> PaneContent<'a> {
        PaneContent::saying(Tone::Faint, text, self.width)
    }

    fn time(self, at: Timestamp) -> String {
        self.app.look.zone.time(at)
    }

    fn since(self, at: Timestamp) -> String {
        self.app.since(at)
    }

    /// The page where that is at hand, and else a way to fetch it.
    fn reach(self, page: Option<Page>, lookup: Lookup) -> Option<LinkTarget> {
        page.map(LinkTarget::Page)
            .or_else(|| self.app.may_decide().then_some(LinkTarget::LookUp(lookup)))
    }

    fn profile(self, service: &SafeText) -> Option<LinkTarget> {
        let page = self.app.evidence_cache.page(EvidenceKind::Profile, service);
        self.reach(page, Lookup::Profile { service: service.to_string(), endpoint: None })
    }

    fn metrics(self, service: &SafeText) -> Option<LinkTarget> {
        let page = self.app.evidence_cache.page(EvidenceKind::Metrics, service);
        self.reach(page, Lookup::Metrics { service: service.to_string(), only: None })
    }

    fn logs(self, service: &SafeText) -> Option<LinkTarget> {
        let page = self.app.evidence_cache.page(EvidenceKind::Logs, service);
        self.reach(
            page,
            Lookup::Logs { service: service.to_string(), filter: None, trace_id: None },
        )
    }

    fn incident(self) -> Option<&'a Incident> {
        self.app.incident()
    }
}

impl App {
    /// How long ago that was. Another machine's clock may be a little ahead.
    pub fn since(&self, at: Timestamp) -> String {
        human::age(self.clock().max(at).duration_since(at))
    }
}
