//! The keys, from the table that dispatches them.

use super::RenderContext;
use crate::tui::command::KeyCommand;
use crate::tui::line::{Line, line};
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

pub(super) fn page(context: RenderContext) -> PaneContent {
    let mut document = context.document();
    let mut group = "";
    for (entry, keys) in context.app.look.settings.keys.bindings(context.app.scope()) {
        let heading = match entry.command {
            KeyCommand::Act(_) => "Decide and steer",
            KeyCommand::Seek(_) => "Replay",
            KeyCommand::Show(_) => "Look",
            KeyCommand::Move(_) => "Get around",
        };
        if std::mem::replace(&mut group, heading) != heading {
            document.heading(heading);
        }
        let keys = Vec::from_iter(keys.iter().map(ToString::to_string)).join(" ");
        let start = Line::default().cell(Tone::Focus, keys, 11).cell(
            Tone::Faint,
            format!(":{}", entry.name),
            18,
        );
        document.push(PaneRow::prose(start.hang(&line(Tone::Text, entry.help), context.width)));
    }
    let mut content = document.into_content("Keys and commands");
    content.note = line(Tone::Faint, "[tui.keys] in the settings rebinds them");
    content.filtered(&context.viewport.query)
}
