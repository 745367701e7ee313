//! The words for a service profile, shared by the panes, the printed report and the prompt.

use std::fmt::Write;

use super::graph::StoreKind;
use super::profile::{DataStore, LIST_LENGTHS, WebPage, direct};
use super::reach::CallTraffic;
use super::{Neighbour, ServiceProfile};
use crate::text::{SafeText, human};

/// `a, b, c and 4 more`, without repeats.
fn some_of<'a>(names: impl IntoIterator<Item = &'a SafeText>, max: usize) -> String {
    let mut seen = std::collections::BTreeSet::new();
    let names = Vec::from_iter(names.into_iter().map(SafeText::as_str).filter(|n| seen.insert(*n)));
    match names.split_at_checked(max) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl ServiceProfile {
    /// What it is, who owns it and how busy it is, on one line.
    pub fn headline(&self) -> String {
        let name = Vec::from_iter([&self.service].into_iter().chain(&self.endpoint).map(|n| &**n));
        let mut parts = Vec::from_iter(self.description.as_ref().map(|text| text.one_line(120)));
        parts.extend(self.owner.as_ref().map(|owner| format!("owner {owner}")));
        if self.traffic.calls > 0 {
            parts.push(self.traffic.phrase());
        }
        parts.push(format!("{} upstream, {} downstream", self.upstream, self.downstream));
        format!("{}: {}", name.join(" "), parts.join("; "))
    }

    /// Its versions and how many instances were seen, where the traces say.
    pub fn deployment(&self) -> Option<String> {
        let versions =
            (!self.versions.is_empty()).then(|| format!("version {}", some_of(&self.versions, 4)));
        let instances =
            (self.instances > 0).then(|| human::counted(self.instances as u64, "instance"));
        Some(Vec::from_iter(versions.into_iter().chain(instances)).join("; "))
            .filter(|text| !text.is_empty())
    }

    /// Who would feel it if the service went away, on one line.
    pub fn blast_radius(&self) -> String {
        let mut parts = Vec::new();
        if self.upstream == 0 {
            parts.push(format!("no known service calls {}", self.service));
        } else {
            let services = human::counted(self.upstream as u64, "service");
            let callers = some_of(direct(&self.callers).map(|row| &row.service), 3);
            let directly = if callers.is_empty() { "" } else { &format!(" (directly: {callers})") };
            parts.push(format!("{services} upstream of {}{directly}", self.service));
        }
        parts
            .extend(self.traffic.per_second.map(|rate| format!("{} calls/s", human::number(rate))));
        let pages = some_of(self.pages.iter().filter_map(|page| page.page.as_ref()), 2);
        parts.extend((!pages.is_empty()).then(|| format!("behind {pages}")));
        let shared = self.stores.iter().filter(|store| !store.shared_with.is_empty());
        if shared.clone().next().is_some() {
            let stores = some_of(shared.clone().map(|store| &store.name), 2);
            let others = some_of(shared.flat_map(|store| &store.shared_with), 2);
            parts.push(format!("shares {stores} with {others}"));
        }
        parts.join("; ")
    }

    /// Compact plain text of at most this many bytes, which says so if it was cut.
    pub fn for_model(&self, budget_bytes: usize) -> String {
        let mut text = self.plain_text();
        let mut smaller = self.clone();
        smaller.notes.push("cut to fit; distant and quiet neighbours are left out".into());
        for length in LIST_LENGTHS {
            if text.len() > budget_bytes {
                smaller.shrink(length);
                text = smaller.plain_text();
            }
        }
        SafeText::from(text).cut(budget_bytes).to_string()
    }

    fn plain_text(&self) -> String {
        let mut text = self.headline() + "\n";
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                _ = writeln!(text, "{title}:\n{}", lines.join("\n"));
            }
        };
        let neighbour = |row: &Neighbour| format!("{}: {}", row.label(), row.traffic.phrase());
        let store = |store: &DataStore| {
            let shared = if store.shared_with.is_empty() { "" } else { "; also used by " };
            let (kind, traffic) = (store.kind.name(), store.traffic.phrase());
            format!("{} ({kind}): {traffic}{shared}{}", store.name, store.others())
        };
        let endpoints =
            self.endpoints.iter().map(|one| format!("{}: {}", one.name, one.traffic.phrase()));
        let page = |page: &WebPage| format!("{} -> {}", page.label(), page.endpoint);
        section("notes", self.notes.iter().map(SafeText::to_string).collect());
        section("running", Vec::from_iter(self.deployment()));
        section("callers", self.callers.iter().map(neighbour).collect());
        section("callees", self.callees.iter().map(neighbour).collect());
        section("stores", self.stores.iter().map(store).collect());
        section("endpoints", endpoints.collect());
        section("pages", self.pages.iter().map(page).collect());
        text
    }
}

impl Neighbour {
    /// Its name, indented by depth, and why its own neighbours are not below it.
    pub fn label(&self) -> String {
        let mut label = format!("{}{}", "  ".repeat(self.depth), self.service);
        if let Some(endpoint) = &self.endpoint {
            _ = write!(label, " {endpoint}");
        }
        if self.repeated {
            label.push_str(" (listed elsewhere)");
        } else if self.more > 0 {
            _ = write!(label, " (+{} beyond)", self.more);
        }
        label
    }
}

impl CallTraffic {
    /// Calls, calls a second, the share that failed and the mean time, as cells of a table.
    pub fn cells(&self) -> [String; 4] {
        let errors =
            (self.errors > 0).then(|| human::percent(self.errors as f64 / self.calls as f64));
        let calls = (self.calls > 0).then(|| human::count(self.calls as u64));
        [calls, self.per_second.map(human::number), errors, self.mean_ms.map(human::millis)]
            .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }

    fn phrase(&self) -> String {
        if self.calls == 0 {
            return "in the catalog, not seen in the traces".to_owned();
        }
        let [_, rate, errors, mean] = self.cells();
        let rate = if self.per_second.is_some() { &format!(" ({rate}/s)") } else { "" };
        let errors = if self.errors > 0 { &format!(", {errors} failed") } else { "" };
        format!("{}{rate}{errors}, mean {mean}", human::counted(self.calls as u64, "call"))
    }
}

impl StoreKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::Cache => "cache",
            Self::Queue => "queue",
            Self::Other => "other",
        }
    }
}

impl DataStore {
    /// Who else uses it.
    pub fn others(&self) -> String {
        some_of(&self.shared_with, 6)
    }
}

impl WebPage {
    pub fn label(&self) -> String {
        let button = self.button.as_ref().map(|button| format!("[{button}]"));
        Vec::from_iter(self.page.iter().map(SafeText::to_string).chain(button)).join(" ")
    }
}
