//! An action's arguments as JSON: checked as they are typed, then shown as a diff. Saving never
//! approves.

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::Value;

use super::field::TextField;
use super::{Dialog, Next, Panel, Scroll, hints};
use crate::backend::BackendError;
use crate::incident::{
    Action, ActionId, ActionState, Allowance, Arguments, Call, IncidentId, Intent, ToolDefinition,
};
use crate::text::SafeText;
use crate::tui::content::{difference, highlight, pretty};
use crate::tui::drafts::Topic;
use crate::tui::keymap::Key;
use crate::tui::line::{Line, line};
use crate::tui::message::{Effect, EngineReply, EngineRequest};
use crate::tui::model::App;
use crate::tui::theme::Tone;

/// Far more than an event can hold.
const MAX_DRAFT_BYTES: usize = 64 << 10;

pub struct Editor {
    incident: IncidentId,
    /// The action's number, and the revision that the edit began from. `None` for a new action.
    base: Option<(u32, u32)>,
    tool: SafeText,
    original: Arguments,
    /// What starting over goes back to.
    start: String,
    field: TextField,
    shows_diff: bool,
    /// What policy last said, and of which arguments.
    verdict: Option<(Arguments, EngineReply<Allowance>)>,
    is_checking: bool,
    pub(super) sent: Option<Intent>,
    pub(super) problem: Option<String>,
    pub(super) scroll: Scroll,
}

impl Editor {
    pub fn editing(id: ActionId, action: &Action, draft: Option<&str>) -> Self {
        let Call { tool, args } = &action.call;
        let text = draft.map_or_else(|| pretty(args), String::from);
        let base = Some((id.number, action.revision));
        Self {
            base,
            original: args.clone(),
            start: pretty(args),
            ..Self::new(id.incident, tool, &text)
        }
    }

    /// Without JSON, it starts from the arguments that the tool requires.
    pub fn proposing(
        incident: IncidentId,
        tool: &str,
        json: &str,
        definition: Option<&ToolDefinition>,
    ) -> Self {
        let schema = definition.map_or(&Value::Null, |definition| &definition.input_schema);
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let blank = |name: &str| match schema["properties"][name]["type"].as_str() {
            Some("integer" | "number") => 0.into(),
            Some("boolean") => false.into(),
            _ => Value::from(""),
        };
        let text = match serde_json::from_str(json) {
            Ok(args) => pretty(&args),
            Err(_) if json.trim().is_empty() => {
                pretty(&required.map(|name| (name.to_owned(), blank(name))).collect())
            }
            Err(_) => json.to_owned(),
        };
        Self::new(incident, tool, &text)
    }

    fn new(incident: IncidentId, tool: &str, text: &str) -> Self {
        Self {
            incident,
            base: None,
            tool: tool.into(),
            original: Arguments::new(),
            start: text.to_owned(),
            field: TextField::at_first_value(text),
            shows_diff: false,
            verdict: None,
            is_checking: false,
            sent: None,
            problem: None,
            scroll: Scroll::default(),
        }
    }

    pub(super) fn id(&self) -> Option<ActionId> {
        self.base.map(|(number, _)| ActionId { incident: self.incident, number })
    }

    fn arguments(&self) -> Result<Arguments, serde_json::Error> {
        serde_json::from_str(&self.field.text())
    }

    fn current_verdict(&self, args: &Arguments) -> Option<&EngineReply<Allowance>> {
        self.verdict.as_ref().filter(|(checked, _)| checked == args).map(|(_, verdict)| verdict)
    }

    /// One check at a time is on its way, however fast the person types.
    fn check(&mut self, app: &mut App) {
        let unchecked = self.arguments().ok().filter(|args| self.current_verdict(args).is_none());
        if let Some(args) = unchecked.filter(|_| !self.is_checking) {
            self.is_checking = true;
            app.ask(EngineRequest::Check(self.incident, Call { tool: self.tool.clone(), args }));
        }
    }

    pub(super) fn key(&mut self, event: KeyEvent, app: &mut App) -> Next {
        let key = Key::from(event);
        self.problem = None;
        match (key.code, self.shows_diff) {
            (KeyCode::Esc, false) => return self.leave(app),
            (KeyCode::Esc, true) => self.shows_diff = false,
            (_, true) if key.code == KeyCode::Enter || key == Key::control('s') => self.save(app),
            (_, true) => _ = self.scroll.key(key),
            _ if key == Key::control('s') => self.compare(),
            _ if key == Key::control('g') => {
                app.effects.push(Effect::EditOutside(self.field.text() + "\n"))
            }
            _ if key == Key::control('o') => self.field = TextField::at_first_value(&self.start),
            _ => self.field.key(event),
        }
        self.check(app);
        Next::Stay
    }

    pub(super) fn paste(&mut self, text: &str, app: &mut App) {
        if self.field.text().len() + text.len() > MAX_DRAFT_BYTES {
            self.problem = Some(format!("Arguments take at most {} KiB.", MAX_DRAFT_BYTES >> 10));
        } else if !self.shows_diff {
            self.field.insert(text);
            self.check(app);
        }
    }

    pub(super) fn leave(&self, app: &mut App) -> Next {
        let Some(id) = self.id() else { return Next::Close };
        if self.arguments().is_ok_and(|args| args == self.original) {
            app.keep_draft(id.incident, Topic::Edit(id.number), None);
        } else {
            app.keep_draft(id.incident, Topic::Edit(id.number), Some(self.field.text()));
            app.say("nothing was saved; the draft is kept for the next edit");
        }
        Next::Close
    }

    fn compare(&mut self) {
        let is_refused =
            |args| matches!(self.current_verdict(&args), Some(Err(BackendError::Refused(_))));
        self.shows_diff = self.arguments().is_ok_and(|args| !is_refused(args));
        self.scroll = Scroll::default();
    }

    fn save(&mut self, app: &mut App) {
        let (Ok(args), None) = (self.arguments(), &self.sent) else { return };
        let intent = match self.id().zip(self.base) {
            Some((action, (_, revision))) => Intent::Edit { action, revision, args },
            None => Intent::Propose { incident: self.incident, tool: self.tool.clone(), args },
        };
        self.sent = Some(intent.clone());
        app.submit(intent);
    }

    pub(super) fn panel(&mut self, app: &App) -> Panel {
        let width = Panel::text_width(app.area, false);
        let mut foot = self.state(app).wrap(width);
        foot.resize(foot.len().clamp(2, 5), Line::default());
        let body = match self.arguments() {
            Ok(args) if self.shows_diff => {
                foot.push(hints([
                    ("Enter", "save; this does not approve"),
                    ("Esc", "go on editing"),
                ]));
                difference(&self.original, &args, width)
            }
            _ => {
                foot.push(hints([
                    ("Ctrl-s", "compare, then save"),
                    ("Ctrl-g", "$EDITOR"),
                    ("Ctrl-o", "start over"),
                    ("Esc", "back"),
                ]));
                self.source(app, width, Panel::budget(app.area, foot.len()))
            }
        };
        let title = match self.id() {
            Some(id) => format!("Edit {id}: {}", self.tool),
            None => format!("Propose {} in {}", self.tool, self.incident),
        };
        Panel::new(line(Tone::Strong, title), Tone::Focus, foot).with_body(
            body,
            &mut self.scroll,
            app.area,
        )
    }

    /// The highlighted draft, scrolled to the cursor, and below it what the tool takes.
    fn source(&mut self, app: &App, width: usize, budget: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let faulty = self.arguments().err().map(|error| error.line());
        for (row, toned) in highlight(&self.field.text()).into_iter().enumerate() {
            let tone = if faulty == Some(row + 1) { Tone::Bad } else { Tone::Faint };
            let number = Line::default().figure(tone, row + 1, 3).space(1);
            let rows = number.hang(&self.field.marked(row, toned), width);
            if row == self.field.cursor_row() {
                let has_cursor = |row: &Line| row.parts().any(|(tone, _)| tone == Tone::Badge);
                let at = lines.len() + rows.iter().position(has_cursor).unwrap_or(0);
                self.scroll.top = self.scroll.top.max((at + 1).saturating_sub(budget)).min(at);
            }
            lines.extend(rows);
        }
        let tool = app.tools.iter().find(|tool| tool.name == self.tool);
        let properties = tool.and_then(|tool| tool.input_schema["properties"].as_object());
        lines.push(Line::default());
        lines.extend(properties.into_iter().flatten().map(|(name, schema)| {
            let about = [&schema["type"], &schema["description"]].map(Value::as_str);
            let about = Vec::from_iter(about.into_iter().flatten()).join(": ");
            line(Tone::Faint, format!("{name}  {about}")).clip(width)
        }));
        lines
    }

    fn state(&self, app: &App) -> Line {
        let args = match (self.arguments(), &self.problem) {
            (_, Some(problem)) => return line(Tone::Bad, format!("✗ {problem}")),
            (Err(error), _) => return line(Tone::Bad, format!("✗ not a JSON object: {error}")),
            (Ok(args), _) => args,
        };
        let state = match self.current_verdict(&args) {
            _ if self.sent.is_some() => line(Tone::Faint, "saving…"),
            None => line(Tone::Faint, "checking…"),
            Some(Ok(Allowance { rule, risk, target, .. })) => {
                line(Tone::Good, format!("✓ allowed by {rule}: {risk} risk, on {target}"))
            }
            Some(Err(error)) => line(Tone::Bad, format!("✗ {error}")),
        };
        match self.id().and_then(|id| app.action(id)).map(|action| action.state) {
            Some(gone @ (ActionState::Expired | ActionState::Superseded | ActionState::Voided)) => {
                state.put(Tone::Warn, format!("\nThe action is {gone}. Saving offers it afresh."))
            }
            _ => state,
        }
    }
}

impl App {
    pub fn open_editor(&mut self, mut editor: Editor) {
        editor.check(self);
        self.dialog = Some(Dialog::Editor(Box::new(editor)));
    }

    pub fn on_checked(&mut self, call: Call, verdict: EngineReply<Allowance>) {
        self.with_editor(|editor, app| {
            editor.is_checking = false;
            editor.verdict = (call.tool == editor.tool).then_some((call.args, verdict));
            editor.check(app);
        });
    }

    pub fn on_edited_outside(&mut self, result: Result<String, String>) {
        self.with_editor(|editor, app| match result {
            Ok(text) => {
                let earlier = std::mem::replace(&mut editor.field, TextField::new(""));
                editor.paste(text.trim_end(), app);
                if editor.problem.is_some() {
                    editor.field = earlier;
                }
            }
            Err(problem) => editor.problem = Some(problem),
        });
    }

    fn with_editor(&mut self, change: impl FnOnce(&mut Editor, &mut Self)) {
        let mut dialog = self.dialog.take();
        if let Some(Dialog::Editor(editor)) = &mut dialog {
            change(editor, self);
        }
        self.dialog = dialog;
    }
}
