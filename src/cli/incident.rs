//! `guardian incident`: what a person can do to an incident as a whole.

use clap::Subcommand;

use super::locate::{self, Named};
use super::{Global, output};
use crate::incident::{IncidentId, Intent, Receipt};

#[derive(Subcommand)]
pub enum Command {
    /// Ask for a new plan
    Replan {
        incident: Named,
        /// Something that the planner should know
        #[arg(long, value_name = "TEXT")]
        hint: Option<String>,
    },
    /// Ask the model a question. The answer appears on the screen and in the replay
    Ask { incident: Named, question: String },
    /// Add a note that everyone sees, the planner too
    Note { incident: Named, text: String },
    /// Become its owner
    Take { incident: Named },
    /// Move its alerts to another incident
    Merge { incident: Named, into: IncidentId },
    /// Move one service's alerts to a new incident
    Split { incident: Named, service: String },
    /// Close it, even while its alerts fire
    Resolve { incident: Named },
}

pub async fn run(global: &Global, command: Command) -> anyhow::Result<()> {
    let (Command::Replan { incident, .. }
    | Command::Ask { incident, .. }
    | Command::Note { incident, .. }
    | Command::Take { incident }
    | Command::Merge { incident, .. }
    | Command::Split { incident, .. }
    | Command::Resolve { incident }) = command;
    let (holder, incident) = locate::find(global, incident).await?;
    let intent = match command {
        Command::Replan { hint, .. } => Intent::Replan { incident, hint },
        Command::Ask { question, .. } => Intent::Ask { incident, question },
        Command::Note { text, .. } => Intent::Note { incident, text },
        Command::Take { .. } => Intent::Take { incident },
        Command::Merge { into, .. } => Intent::Merge { incident, into },
        Command::Split { service, .. } => Intent::Split { incident, service: service.into() },
        Command::Resolve { .. } => Intent::Resolve { incident },
    };
    print_receipt(global, &holder.submit(intent).await?)
}

pub fn print_receipt(global: &Global, receipt: &Receipt) -> anyhow::Result<()> {
    if global.json {
        return output::print_json(receipt);
    }
    receipt.events.iter().try_for_each(|record| {
        let stream =
            (record.incident != IncidentId::ENGINE).then(|| format!("{}: ", record.incident));
        let what = record.event.describe().one_line(200);
        output::print(format_args!("{}{what}\n", stream.unwrap_or_default()))
    })
}
