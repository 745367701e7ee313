//! The facts of an incident: its events, and the state that they fold into. No clock, no I/O.
//!
//! Free text sits in members named `content`, at any depth. The journal stores those apart so that
//! they can be erased, after which they read as their type's default.
//!
//! A `Record` is an `Event` with its incident, number, time and actor. Records fold into an
//! `Incident`, which holds its alerts, evidence slots, plans and actions. The `Board` holds every
//! incident in play. An `Intent` is what a person asks for, which `workflow` turns into events.

mod action;
mod alert;
mod apply;
mod board;
mod correction;
mod describe;
mod erase;
mod event;
mod evidence;
mod flapping;
mod handover;
mod id;
mod intent;
mod lifecycle;
mod lookup;
mod plan;
mod relapse;
mod state;
mod status_update;
mod token;

pub use action::{
    Action, ActionState, Allowance, Approval, Arguments, Call, Execution, Origin, Outcome,
    Rationale, Review, Risk, Terms, ToolDefinition, Verdict, Verification,
};
pub use alert::{Alert, AlertLabels, AlertReport, AlertText, Severity, TrackedAlert};
pub use board::Board;
pub use correction::{Correction, CorrectionText, Corrections, OutsideFix};
pub use event::{Attachment, Event, Opening, PlanCause, Record};
pub use evidence::{Evidence, EvidenceItem, EvidenceKind, EvidenceSlot, SlotText, TextEvidence};
pub use flapping::FLAP_WINDOW;
pub use handover::Handover;
pub use id::{ActionId, EvidenceId, IncidentId};
pub use intent::{Intent, Receipt};
pub use lookup::{Lookup, LookupAnswer};
pub use plan::{
    Claim, Exchange, Hypothesis, ManualFix, ModelCall, Plan, PlanText, Planner, Proposal,
    SecondOpinion, Step,
};
pub use relapse::{Reopening, Separation};
pub use state::{Incident, IncidentStatus, Note, Phase, Question, Summary};
pub use status_update::{Audience, Notice, PageVerb};
pub use token::{Role, Token};
