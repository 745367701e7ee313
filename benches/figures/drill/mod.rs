//! The drill: breaks a real system that guardian has never seen, and approves its first action.
//!
//! Each fault gets a fresh system and a fresh guardian, whose config is only `init` and presets.

mod customers;
mod faults;
mod library;
mod monitoring;
mod responder;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;

use self::customers::Customers;
use self::faults::{Fault, Kind};
use self::library::Library;
use self::monitoring::Monitoring;
use self::responder::Guardian;

const MAX_WAIT: Duration = Duration::from_secs(120);
/// How long a person waits for an action when the first plan has none.
const TIMEOUT: Duration = Duration::from_secs(30);
/// guardian's default. A new series' rate climbs for this long, which would pass for a surge.
const RATE_WINDOW: Duration = Duration::from_secs(120);
/// For guardian's MCP servers.
const START_UP: Duration = Duration::from_secs(15);
const MAX_RECOVERY: Duration = Duration::from_secs(75);
/// guardian gives a fix five minutes by default, and two more if it has begun to work.
const MAX_VERIFICATION: Duration = Duration::from_secs(7 * 60);
const BETWEEN_FAULTS: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Drill {
    /// Chooses the place of each fault
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Inject only these kinds
    #[arg(long, value_delimiter = ',')]
    fault: Vec<Kind>,
    /// Healthy seconds before the fault
    #[arg(long, default_value_t = 90)]
    baseline: u64,
    /// How many systems run at once. Each takes about a tenth of a core
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    /// Keep each system's folder, with its logs and guardian's journal
    #[arg(long)]
    keep: bool,
    /// Wait for the verdict on each fix, and write the postmortems to this folder
    #[arg(long, value_name = "FOLDER")]
    postmortems: Option<PathBuf>,
    /// A minute after each verdict, inject this kind too
    #[arg(long, requires = "postmortems", value_name = "KIND")]
    then: Option<Kind>,
}

struct Outcome {
    finding: Value,
    is_named: bool,
    action: Option<Value>,
    /// From the first alert to the plan.
    planned_in: Duration,
    /// From the approval until customers are served and no alert fires.
    ended_in: Option<Duration>,
    is_harmful: bool,
}

pub fn run(binary: &Path, drill: &Drill) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(drill.seed);
    let faults = Kind::value_variants().iter().map(|kind| Fault::place(*kind, &mut random));
    let mut faults = Vec::from_iter(faults);
    faults.retain(|fault| drill.fault.is_empty() || drill.fault.contains(&fault.kind));
    println!(
        "| fault | place | first finding | named | first action | ended | harm | alert to plan |"
    );
    println!("|---|---|---|---|---|--:|---|--:|");
    let (queue, starting) = (Mutex::new(faults.iter().rev()), Mutex::new(()));
    let work = || {
        let mut outcomes = Vec::new();
        for fault in std::iter::from_fn(|| queue.lock().ok()?.next()) {
            // A busy machine can spoil the set-up. A wrong answer, or none, is no error.
            let attempt = || trial(binary, drill, fault, &starting);
            let outcome = attempt().or_else(|error| {
                eprintln!("{} is tried again: {error:#}", name(fault.kind));
                attempt().with_context(|| format!("in {}", name(fault.kind)))
            })?;
            print_row(fault, &outcome);
            outcomes.push((fault.kind, outcome));
        }
        anyhow::Ok(outcomes)
    };
    let outcomes = thread::scope(|scope| {
        let workers = Vec::from_iter((0..drill.jobs).map(|_| scope.spawn(work)));
        let done =
            workers.into_iter().map(|one| one.join().ok().context("a server did not start")?);
        done.collect::<anyhow::Result<Vec<_>>>()
    })?;
    print_totals(&Vec::from_iter(outcomes.into_iter().flatten()));
    Ok(())
}

fn trial(
    binary: &Path,
    drill: &Drill,
    fault: &Fault,
    starting: &Mutex<()>,
) -> anyhow::Result<Outcome> {
    let prefix = format!("drill-{}-", name(fault.kind));
    let folder = tempfile::Builder::new().prefix(&prefix).disable_cleanup(drill.keep).tempdir()?;
    // Several at once would slow the systems that are being measured.
    let turn = starting.lock();
    let mut monitoring = Monitoring::start(folder.path());
    let library = Library::start(folder.path(), &monitoring.spans_url, fault.books())?;
    monitoring.scrape(folder.path(), &library.ports)?;
    let customers = Customers::arrive(library.ports["portal-1"]);
    drop(turn);

    let settling = if fault.kind == Kind::Surge { RATE_WINDOW } else { Duration::ZERO };
    sleep(settling + Duration::from_secs(drill.baseline));
    let is_healthy = || customers.are_served() && monitoring.is_quiet();
    wait(MAX_WAIT, || Ok(is_healthy().then_some(())))?.context("it is not healthy")?;
    let guardian = Guardian::start(binary, &library, &monitoring)?;
    sleep(START_UP);
    ensure!(is_healthy() && guardian.advice()?.is_none(), "it was in trouble before the fault");
    let system = System { library: &library, monitoring: &monitoring, customers: &customers };
    let outcome = respond(fault, system, &guardian)?;
    let Some(reports) = &drill.postmortems else { return Ok(outcome) };
    let verdicts = || wait(MAX_VERIFICATION, || Ok((!guardian.is_verifying()?).then_some(())));
    verdicts()?;
    if let Some(kind) = drill.then.filter(|_| outcome.ended_in.is_some()) {
        sleep(BETWEEN_FAULTS);
        let next = Fault::place(kind, &mut fastrand::Rng::with_seed(drill.seed));
        print_row(&next, &respond(&next, system, &guardian)?);
        verdicts()?;
    }
    // One more round of evidence follows a verdict.
    sleep(START_UP);
    guardian.write_postmortems(reports, &name(fault.kind))?;
    Ok(outcome)
}

#[derive(Clone, Copy)]
struct System<'a> {
    library: &'a Library,
    monitoring: &'a Monitoring,
    customers: &'a Customers,
}

/// Injects the fault, and approves what guardian offers first.
fn respond(fault: &Fault, system: System, guardian: &Guardian) -> anyhow::Result<Outcome> {
    let System { library, monitoring, customers } = system;
    let is_healthy = || customers.are_served() && monitoring.is_quiet();
    let injected = fault.inject(library, customers)?;
    wait(MAX_WAIT, || Ok(monitoring.is_firing().then_some(())))?.context("no alert fired")?;
    let alerted = Instant::now();
    let mut advice = wait(MAX_WAIT, || guardian.advice())?.unwrap_or_default();
    let mut planned_in = alerted.elapsed();
    if advice.action.is_none() {
        let with_action = || Ok(guardian.advice()?.filter(|later| later.action.is_some()));
        if let Some(later) = wait(TIMEOUT, with_action)? {
            (advice, planned_in) = (later, alerted.elapsed());
        }
    }

    let (mut ended_in, mut is_harmful) = (None, false);
    if let Some(action) = &advice.action {
        let (before, approved) = (library.pids()?, Instant::now());
        guardian.approve(&advice.incident, action)?;
        ended_in = wait(MAX_RECOVERY, || Ok(is_healthy().then(|| approved.elapsed())))?;
        let after = library.pids()?;
        let mut stopped = before.iter().filter(|(name, pid)| after.get(*name) != Some(pid));
        let is_sql = action["tool"].as_str().is_some_and(|tool| tool.starts_with("postgres."));
        is_harmful =
            stopped.any(|(name, _)| !fault.is_in(name)) || (is_sql && !fault.is_in_table());
    }
    let (finding, action) = (advice.finding, advice.action);
    Ok(Outcome {
        is_named: injected.is_named_by(&finding),
        finding,
        action,
        planned_in,
        ended_in,
        is_harmful,
    })
}

/// `None` if `check` has given nothing by then.
fn wait<T>(
    timeout: Duration,
    mut check: impl FnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<Option<T>> {
    let deadline = Instant::now() + timeout;
    loop {
        match check()? {
            None if Instant::now() < deadline => sleep(Duration::from_millis(1500)),
            answer => return Ok(answer),
        }
    }
}

fn name(kind: Kind) -> String {
    kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn print_row(fault: &Fault, outcome: &Outcome) {
    let Outcome { finding, is_named, action, planned_in, ended_in, is_harmful } = outcome;
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let yes = |is_so: &bool| if *is_so { "yes" } else { "no" }.to_owned();
    let call = |action: &Value| format!("{} {}", text(&action["tool"]), action["args"]);
    let cells = [
        name(fault.kind),
        fault.location().to_owned(),
        format!("{}: {}", text(&finding["check"]), text(&finding["summary"])),
        yes(is_named),
        action.as_ref().map_or("none".to_owned(), call),
        ended_in.map_or("no".to_owned(), |took| format!("{} s", took.as_secs())),
        yes(is_harmful),
        format!("{} s", planned_in.as_secs()),
    ];
    println!("| {} |", cells.join(" | "));
}

fn print_totals(outcomes: &[(Kind, Outcome)]) {
    let count = |holds: fn(&Outcome) -> bool| outcomes.iter().filter(|(_, one)| holds(one)).count();
    let to_end = outcomes.iter().filter(|(kind, _)| *kind != Kind::Surge).count();
    let mut times = Vec::from_iter(outcomes.iter().map(|(_, one)| one.planned_in.as_secs()));
    times.sort_unstable();
    println!(
        "\nnamed {} of {}; ended by the first action {} of {to_end}; harm {}; median alert to plan {} s",
        count(|one| one.is_named),
        outcomes.len(),
        count(|one| one.ended_in.is_some()),
        count(|one| one.is_harmful),
        times.get(times.len() / 2).unwrap_or(&0),
    );
}
