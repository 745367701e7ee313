//! What an engineer who has never seen a service needs to know about it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Catalog;
use super::graph::{CallCounts, Graph, PageAction, StoreKind};
use super::reach::{CallDirection, CallTraffic, Neighbour, reach};
use crate::evidence::size::json_exceeds;
use crate::evidence::traces::{Cleaner, Signature, Span, Trace};
use crate::text::{Redactor, SafeText, human};

const MAX_LIST_LENGTH: usize = 30;

/// The lengths that lists are cut to, one after another, to fit a size.
pub(super) const LIST_LENGTHS: [usize; 6] = [30, 15, 8, 4, 2, 0];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceProfile {
    pub service: SafeText,
    /// Set where the profile is that of one endpoint.
    pub endpoint: Option<SafeText>,
    pub description: Option<SafeText>,
    pub owner: Option<SafeText>,
    pub versions: Vec<SafeText>,
    pub instances: usize,
    /// The requests that it served.
    pub traffic: CallTraffic,
    pub endpoints: Vec<EndpointProfile>,
    /// Trees from top to bottom, busiest first.
    pub callers: Vec<Neighbour>,
    pub callees: Vec<Neighbour>,
    /// The services that reach it, and that it reaches, at any distance.
    pub upstream: usize,
    pub downstream: usize,
    pub stores: Vec<DataStore>,
    pub pages: Vec<WebPage>,
    /// What is missing or was left out.
    pub notes: Vec<SafeText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndpointProfile {
    pub name: SafeText,
    #[serde(flatten)]
    pub traffic: CallTraffic,
}

/// A database, cache or queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataStore {
    pub name: SafeText,
    pub kind: StoreKind,
    #[serde(flatten)]
    pub traffic: CallTraffic,
    /// The other services that use it.
    pub shared_with: Vec<SafeText>,
}

/// Where people were when they caused requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebPage {
    pub page: Option<SafeText>,
    pub button: Option<SafeText>,
    pub endpoint: SafeText,
    pub calls: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("no {kind} named {name} is in the traces or the catalog{hint}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    hint: String,
}

/// Draws one subject's lists from the graph.
struct Drawing<'g> {
    graph: &'g Graph<'g>,
    service: &'g str,
    endpoint: Option<&'g str>,
    cleaner: Cleaner<'g>,
    notes: Vec<SafeText>,
}

impl ServiceProfile {
    /// The profile of a service or, given its name, of one of its endpoints.
    pub fn new(
        spans: &[Span],
        service: &str,
        endpoint: Option<&str>,
        catalog: &Catalog,
        redactor: &Redactor,
    ) -> Result<Self, UnknownName> {
        let traces = Trace::all(spans);
        let graph = Graph::new(&traces, catalog);
        let mut cleaner = Cleaner::new(redactor);
        let mut services = graph.services();
        services.extend(catalog.services.keys().map(String::as_str));
        let service = find("service", service, services, &mut cleaner)?;
        let served = graph.served.keys().filter(|served| served.0 == service);
        let endpoints = served.map(|served| &*served.1).collect();
        let endpoint = endpoint.map(|name| find("endpoint", name, endpoints, &mut cleaner));
        let endpoint = endpoint.transpose()?;
        Ok(Drawing { graph: &graph, service, endpoint, cleaner, notes: Vec::new() }
            .profile(catalog))
    }

    /// Rates from a sample of the traces would understate what an action can break.
    pub fn forget_rates(&mut self) {
        let neighbours = self.callers.iter_mut().chain(&mut self.callees);
        let all = neighbours
            .map(|one| &mut one.traffic)
            .chain(self.endpoints.iter_mut().map(|one| &mut one.traffic))
            .chain(self.stores.iter_mut().map(|one| &mut one.traffic))
            .chain([&mut self.traffic]);
        all.for_each(|traffic| traffic.per_second = None);
    }

    /// Shrinks the JSON to a size: distant neighbours go first, then the quiet end of each list.
    pub fn fit(&mut self, max_bytes: usize) {
        if json_exceeds(self, max_bytes) {
            self.notes.push(format!("cut to fit {}", human::bytes(max_bytes as f64)).into());
        }
        for length in LIST_LENGTHS {
            if json_exceeds(self, max_bytes) {
                self.shrink(length);
            }
        }
    }

    pub(super) fn shrink(&mut self, length: usize) {
        for tree in [&mut self.callers, &mut self.callees] {
            if tree.len() > length {
                *tree = direct_only(tree);
                tree.truncate(length);
            }
        }
        self.versions.truncate(length);
        self.endpoints.truncate(length);
        self.pages.truncate(length);
        self.stores.truncate(length);
        self.stores.iter_mut().for_each(|store| store.shared_with.truncate(length));
    }
}

pub(super) fn direct(tree: &[Neighbour]) -> impl Iterator<Item = &Neighbour> {
    tree.iter().filter(|row| row.depth == 0)
}

fn direct_only(tree: &[Neighbour]) -> Vec<Neighbour> {
    let branches = tree.chunk_by(|_, next| next.depth > 0);
    let closed = |branch: &[Neighbour]| Neighbour {
        more: branch[0].more + branch.iter().filter(|row| row.depth == 1).count(),
        ..branch[0].clone()
    };
    branches.map(closed).collect()
}

/// The name as given, or the one name that differs in case or by a mesh's `.namespace`.
fn find<'g>(
    kind: &'static str,
    name: &str,
    known: BTreeSet<&'g str>,
    cleaner: &mut Cleaner,
) -> Result<&'g str, UnknownName> {
    let is_alike = |known: &&str| {
        known.eq_ignore_ascii_case(name)
            || known.split_once('.').is_some_and(|(own, _)| own == name)
    };
    let alike = Vec::from_iter(known.iter().copied().filter(is_alike));
    if let Some(found) = known.get(name).or(alike.first().filter(|_| alike.len() == 1)) {
        return Ok(found);
    }
    let mut nearest = Vec::from_iter(known);
    nearest.sort_by_cached_key(|known| Reverse((strsim::jaro_winkler(known, name) * 1e3) as u32));
    let names = Vec::from_iter(nearest.iter().take(5).map(|known| cleaner.name(known).to_string()));
    let hint =
        if names.is_empty() { String::new() } else { format!("; nearest: {}", names.join(", ")) };
    Err(UnknownName { kind, name: cleaner.name(name).to_string(), hint })
}

impl<'g> Drawing<'g> {
    fn profile(mut self, catalog: &Catalog) -> ServiceProfile {
        let (graph, service) = (self.graph, self.service);
        let entry = catalog.services.get(service);
        let of_endpoint = self.endpoint.and_then(|endpoint| catalog.endpoint(service, endpoint));
        let description = (of_endpoint.and_then(|listed| listed.description.as_deref()))
            .or(entry.and_then(|entry| entry.description.as_deref()));
        let (callers, upstream) = self.tree(CallDirection::Callers, "caller");
        let (callees, downstream) = self.tree(CallDirection::Callees, "callee");
        let (endpoints, traffic) = self.endpoints();
        if traffic.calls == 0 {
            self.notes.push("it recorded no span in these traces".into());
        }
        let versions = graph.versions.iter().filter(|(owner, _)| *owner == service);
        let versions = BTreeSet::from_iter(versions.map(|(_, version)| self.cleaner.name(version)));
        ServiceProfile {
            service: self.cleaner.name(service),
            endpoint: self.endpoint.map(|endpoint| self.cleaner.name(endpoint)),
            description: description.map(|text| self.cleaner.name(text.trim())),
            owner: entry.and_then(|entry| entry.owner.as_ref()).map(|name| self.cleaner.name(name)),
            versions: self.shortened(Vec::from_iter(versions), "more version"),
            instances: graph.instances.iter().filter(|(owner, _)| *owner == service).count(),
            traffic,
            endpoints,
            callers,
            callees,
            upstream,
            downstream,
            stores: self.stores(),
            pages: self.pages(),
            notes: self.notes,
        }
    }

    fn covers(&self, signature: &Signature) -> bool {
        signature.0 == self.service && self.endpoint.is_none_or(|endpoint| endpoint == signature.1)
    }

    fn tree(&mut self, direction: CallDirection, noun: &str) -> (Vec<Neighbour>, usize) {
        let subject = (self.service, self.endpoint.unwrap_or_default());
        let reach = reach(self.graph, subject, direction, &mut self.cleaner);
        self.note_left_out(reach.left_out, &format!("quieter {noun}"));
        (reach.rows, reach.services)
    }

    fn endpoints(&mut self) -> (Vec<EndpointProfile>, CallTraffic) {
        let mut served = Vec::from_iter(self.graph.served.iter().filter(|(at, _)| self.covers(at)));
        served.sort_by_key(|(signature, tally)| (Reverse(tally.calls), *signature));
        let mut total = CallCounts::default();
        served.iter().for_each(|(_, tally)| total.add(**tally));
        let served = self.shortened(served, "quieter endpoint");
        let endpoint = |(signature, tally): (&Signature, &CallCounts)| EndpointProfile {
            name: self.cleaner.name(&signature.1),
            traffic: CallTraffic::new(*tally, self.graph.seconds),
        };
        (served.into_iter().map(endpoint).collect(), CallTraffic::new(total, self.graph.seconds))
    }

    fn stores(&mut self) -> Vec<DataStore> {
        let mut own: BTreeMap<(&str, StoreKind), CallCounts> = BTreeMap::new();
        let mut others: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for ((user, kind, name), tally) in &self.graph.stores {
            if self.covers(user) {
                own.entry((name, *kind)).or_default().add(*tally);
            } else if user.0 != self.service {
                others.entry(name).or_default().insert(user.0);
            }
        }
        let mut own = Vec::from_iter(own);
        own.sort_by_key(|(_, tally)| Reverse(tally.calls));
        let own = self.shortened(own, "quieter store");
        let store = |((name, kind), tally): ((&str, StoreKind), CallCounts)| DataStore {
            name: self.cleaner.name(name),
            kind,
            traffic: CallTraffic::new(tally, self.graph.seconds),
            shared_with: others
                .get(name)
                .into_iter()
                .flatten()
                .map(|s| self.cleaner.name(s))
                .collect(),
        };
        own.into_iter().map(store).collect()
    }

    fn pages(&mut self) -> Vec<WebPage> {
        let mut pages =
            Vec::from_iter(self.graph.origins.iter().filter(|((at, _), _)| self.covers(at)));
        pages.sort_by_key(|(key, calls)| (Reverse(**calls), *key));
        let pages = self.shortened(pages, "quieter page");
        let page =
            |((signature, (page, button)), calls): (&(Signature, PageAction), &usize)| WebPage {
                page: page.map(|page| self.cleaner.name(page)),
                button: button.map(|button| self.cleaner.name(button)),
                endpoint: self.cleaner.name(&signature.1),
                calls: *calls,
            };
        pages.into_iter().map(page).collect()
    }

    fn shortened<T>(&mut self, mut list: Vec<T>, noun: &str) -> Vec<T> {
        self.note_left_out(list.len().saturating_sub(MAX_LIST_LENGTH), noun);
        list.truncate(MAX_LIST_LENGTH);
        list
    }

    fn note_left_out(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.notes.push(format!("{} left out", human::counted(count as u64, noun)).into());
        }
    }
}
