//! All that the screen knows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::command::{Availability, KeyCommand};
use super::dialog::Dialog;
use super::drafts::{Drafts, Topic};
use super::evidence_cache::EvidenceCache;
use super::frame::Frame;
use super::message::{Effect, EngineRequest};
use super::moment::Moment;
use super::page::{Page, Pane};
use super::pane_content::PaneRow;
use super::player::{ChainBadge, Player};
use super::settings::Appearance;
use super::theme::Tone;
use super::viewport::{Cursor, Viewport};
use crate::backend::EngineStatus;
use crate::incident::{
    Action, ActionId, Board, Incident, IncidentId, Intent, Lookup, Record, Summary, ToolDefinition,
};
use crate::text::SafeText;

const FLASH_LASTS: Duration = Duration::from_secs(4);

pub struct App {
    pub look: Appearance,
    pub mode: Mode,
    pub now: Now,
    pub area: Rect,

    pub board: Board,
    pub moments: BTreeMap<IncidentId, Vec<Moment>>,
    /// `None` until the engine has first answered.
    pub status: Option<EngineStatus>,
    /// Since when the link has been down, and why.
    pub stale: Option<(Timestamp, SafeText)>,
    pub progress: BTreeMap<IncidentId, SafeText>,
    pub tools: Vec<ToolDefinition>,
    pub history: Option<Vec<Summary>>,
    pub evidence_cache: EvidenceCache,

    pub current: Option<IncidentId>,
    /// The incidents as listed.
    pub order: Vec<IncidentId>,
    /// Every pane, the one in focus first and then the most recently seen.
    pub panes: Vec<Viewport>,
    /// The pages that Enter has opened, the deepest last.
    pub pages: Vec<Viewport>,
    pub is_zoomed: bool,
    pub wraps: bool,
    pub dialog: Option<Dialog>,
    pub drafts: Drafts,
    /// The last lookup whose answer was shown and not stored.
    pub unpinned: Option<Lookup>,
    /// A severe incident that has not been on the screen yet.
    pub unseen: Option<IncidentId>,
    /// The action that the engine was last told is open here, and when.
    pub hold: Option<(ActionId, Instant)>,
    pub flash: Option<Flash>,
    /// When each reason to ring last did.
    pub rang_at: BTreeMap<Bell, Instant>,

    /// What was last laid out.
    pub frame: Frame,
    pub effects: Vec<Effect>,
}

pub enum Mode {
    Live,
    Replay(Box<Player>),
    /// Only a list of incidents, and the one chosen from it.
    Picker(Option<usize>),
}

#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bell {
    Incident,
    Action,
}

/// A message above the footer. Bad news stays until a key is pressed.
pub struct Flash {
    pub tone: Tone,
    pub text: String,
    pub until: Option<Instant>,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: Timestamp::now() }
    }
}

impl App {
    pub fn live(look: Appearance) -> Self {
        let mut app = Self {
            look,
            mode: Mode::Live,
            now: Now::read(),
            area: Rect::ZERO,
            board: Board::default(),
            moments: BTreeMap::new(),
            status: None,
            stale: None,
            progress: BTreeMap::new(),
            tools: Vec::new(),
            history: None,
            evidence_cache: EvidenceCache::default(),
            current: None,
            order: Vec::new(),
            panes: Pane::ALL.map(|pane| Viewport::new(Page::Pane(pane))).into(),
            pages: Vec::new(),
            is_zoomed: false,
            wraps: false,
            dialog: None,
            drafts: Drafts::default(),
            unpinned: None,
            unseen: None,
            hold: None,
            flash: None,
            rang_at: BTreeMap::new(),
            frame: Frame::default(),
            effects: Vec::new(),
        };
        app.focus(Pane::Logs);
        app.focus(Pane::Plan);
        app
    }

    pub fn replay(
        look: Appearance,
        records: Vec<Record>,
        chain: Option<ChainBadge>,
    ) -> Option<Self> {
        let player = Player::new(records, chain)?;
        let current = Some(player.incident.id);
        let mut app = Self { current, mode: Mode::Replay(Box::new(player)), ..Self::live(look) };
        app.focus(Pane::Events);
        Some(app)
    }

    pub fn picker(look: Appearance, incidents: Vec<Summary>) -> Self {
        let pages = vec![Viewport::new(Page::History)];
        Self { mode: Mode::Picker(None), history: Some(incidents), pages, ..Self::live(look) }
    }

    pub fn picked(&self) -> Option<usize> {
        if let Mode::Picker(picked) = self.mode { picked } else { None }
    }

    pub fn player(&self) -> Option<&Player> {
        if let Mode::Replay(player) = &self.mode { Some(player) } else { None }
    }

    pub fn recorded(&self) -> Option<&[Record]> {
        Some(&self.player()?.records)
    }

    pub fn is_live(&self) -> bool {
        matches!(self.mode, Mode::Live)
    }

    /// True only for an approver on a live screen.
    pub fn may_decide(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.may_decide)
    }

    pub fn scope(&self) -> Availability {
        if self.is_live() { Availability::Live } else { Availability::Replay }
    }

    /// The time that the panes speak of: in a replay, that of the event.
    pub fn clock(&self) -> Timestamp {
        self.player().map_or(self.now.wall, Player::now)
    }

    pub fn incident(&self) -> Option<&Incident> {
        let replayed = self.player().map(|player| &player.incident);
        replayed.or_else(|| self.board.incidents.get(&self.current?))
    }

    pub fn action(&self, id: ActionId) -> Option<&Action> {
        self.board.incidents.get(&id.incident)?.action(id.number)
    }

    pub fn draft(&self, incident: IncidentId, topic: Topic) -> Option<&str> {
        self.drafts.get(self.board.incidents.get(&incident)?, topic)
    }

    /// With no text, it drops the draft.
    pub fn keep_draft(&mut self, incident: IncidentId, topic: Topic, text: Option<String>) {
        if let Some(incident) = self.board.incidents.get(&incident) {
            self.drafts.set(incident, topic, text, self.now.wall);
        }
    }

    /// What has happened in the incident so far.
    pub fn past(&self) -> &[Moment] {
        match self.player() {
            Some(player) => &player.moments[..=player.position],
            None => self.current.and_then(|id| self.moments.get(&id)).map_or(&[], Vec::as_slice),
        }
    }

    /// The page on top, or else the pane in focus.
    pub fn front(&self) -> &Viewport {
        self.pages.last().unwrap_or(&self.panes[0])
    }

    pub fn front_mut(&mut self) -> &mut Viewport {
        self.pages.last_mut().unwrap_or(&mut self.panes[0])
    }

    pub fn focus(&mut self, pane: Pane) {
        if let Some(place) = self.panes.iter().position(|known| known.page == Page::Pane(pane)) {
            self.panes[..=place].rotate_right(1);
        }
    }

    pub fn open(&mut self, page: Page) {
        if self.pages.last().is_none_or(|top| top.page != page) {
            self.pages.push(Viewport::new(page));
        }
    }

    /// Puts another incident on screen. Filters stay, as they are the person's.
    pub fn select(&mut self, id: IncidentId) {
        self.unseen.take_if(|unseen| *unseen == id);
        if self.current.replace(id).is_some_and(|earlier| earlier != id) {
            self.evidence_cache = EvidenceCache::default();
            self.pages.clear();
            for pane in self.panes.iter_mut().filter(|p| p.page != Page::Pane(Pane::Incidents)) {
                (pane.cursor, pane.source) = Default::default();
            }
        }
    }

    /// Selects an action in the plan. With none, the cursor goes to whatever needs a person next.
    pub fn select_action(&mut self, number: Option<u32>) {
        let cursor = number.map(|number| Cursor::on(PaneRow::default().keyed(number).key));
        let plan = self.panes.iter_mut().filter(|pane| pane.page == Page::Pane(Pane::Plan));
        plan.for_each(|pane| pane.cursor = cursor.unwrap_or_default());
    }

    /// What to press for a command.
    pub fn key(&self, command: impl Into<KeyCommand>) -> String {
        self.look.settings.keys.hint(command.into())
    }

    pub fn say(&mut self, text: impl ToString) {
        let until = Some(self.now.instant + FLASH_LASTS);
        self.flash = Some(Flash { tone: Tone::Good, text: text.to_string(), until });
    }

    pub fn complain(&mut self, text: impl ToString) {
        self.flash = Some(Flash { tone: Tone::Warn, text: text.to_string(), until: None });
    }

    pub fn ask(&mut self, request: EngineRequest) {
        self.effects.push(Effect::Ask(request));
    }

    pub fn submit(&mut self, intent: Intent) {
        self.ask(EngineRequest::Submit(intent));
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }
}
