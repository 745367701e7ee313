//! What a pod asks for.

use std::collections::BTreeMap;

use super::{Amounts, Ignored, Port, Protocol, Toleration};
use crate::cluster::{NodeSelector, ObjectLabels, Selector};

api_types! {
    pub struct PodSpec {
        pub node_name: String,
        pub scheduler_name: String,
        pub service_account_name: String,
        pub restart_policy: String,
        pub dns_policy: String,
        pub host_network: bool,
        pub init_containers: Vec<Container>,
        pub containers: Vec<Container>,
        pub volumes: Vec<Volume>,
        pub image_pull_secrets: Vec<ConfigSource>,
        pub security_context: SecurityContext,
        pub node_selector: ObjectLabels,
        pub affinity: Affinity,
        pub tolerations: Vec<Toleration>,
        pub topology_spread_constraints: Vec<TopologySpread>,
        pub scheduling_gates: Vec<ConfigSource>,
        pub readiness_gates: Vec<ReadinessGate>,
    }

    pub struct Container {
        pub name: String,
        pub image: String,
        pub command: Vec<String>,
        pub args: Vec<String>,
        pub env: Vec<Variable>,
        pub env_from: Vec<ConfigSources>,
        pub ports: Vec<ContainerPort>,
        pub resources: Resources,
        pub volume_mounts: Vec<Mount>,
        pub security_context: SecurityContext,
        /// `Always` makes an init container a sidecar.
        pub restart_policy: String,
        pub startup_probe: Option<Probe>,
        pub liveness_probe: Option<Probe>,
        pub readiness_probe: Option<Probe>,
    }

    pub struct Variable {
        pub name: String,
        pub value: String,
        pub value_from: ConfigSources,
    }

    /// The config map or Secret that a variable, an environment or a volume comes from.
    pub struct ConfigSources {
        #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
        pub config_map: Option<ConfigSource>,
        #[serde(alias = "secretRef", alias = "secretKeyRef")]
        pub secret: Option<ConfigSource>,
        pub prefix: String,
    }

    pub struct ConfigSource {
        #[serde(alias = "secretName", alias = "claimName")]
        pub name: String,
        pub key: Option<String>,
        /// The keys that a volume projects.
        pub items: Vec<ConfigSource>,
        pub optional: bool,
    }

    pub struct Volume {
        pub name: String,
        pub config_map: Option<ConfigSource>,
        pub secret: Option<ConfigSource>,
        pub projected: Projection,
        pub persistent_volume_claim: Option<ConfigSource>,
        pub ephemeral: Option<Ignored>,
        pub host_path: Option<HostPath>,
    }

    pub struct Projection {
        pub sources: Vec<ConfigSources>,
    }

    pub struct HostPath {
        pub path: String,
    }

    pub struct Mount {
        pub name: String,
        pub mount_path: String,
        pub read_only: bool,
    }

    pub struct ContainerPort {
        pub name: String,
        pub container_port: u16,
        pub host_port: u16,
        pub protocol: Protocol,
    }

    pub struct Resources {
        pub requests: Amounts,
        pub limits: Amounts,
    }

    pub struct SecurityContext {
        pub run_as_user: Option<i64>,
        pub read_only_root_filesystem: bool,
    }

    pub struct Probe {
        pub http_get: Option<ProbeTarget>,
        pub tcp_socket: Option<ProbeTarget>,
        pub grpc: Option<ProbeTarget>,
        pub initial_delay_seconds: u32,
        pub timeout_seconds: Option<u32>,
        pub period_seconds: Option<u32>,
        pub failure_threshold: Option<u32>,
        pub success_threshold: Option<u32>,
    }

    pub struct ProbeTarget {
        pub port: Port,
        pub path: String,
        pub scheme: String,
    }

    pub struct Affinity {
        pub node_affinity: Required<Option<NodeSelector>>,
        pub pod_affinity: Required<Vec<AffinityTerm>>,
        pub pod_anti_affinity: Required<Vec<AffinityTerm>>,
    }

    /// Preferences never keep a pod from being scheduled, so they are left out.
    pub struct Required<Rule: Default> {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Rule,
    }

    pub struct AffinityTerm {
        pub label_selector: Option<Selector>,
        pub topology_key: String,
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<Selector>,
    }

    pub struct TopologySpread {
        pub max_skew: u64,
        pub topology_key: String,
        pub when_unsatisfiable: String,
        pub label_selector: Selector,
    }

    pub struct ReadinessGate {
        pub condition_type: String,
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.all_containers().find(|container| container.name == name)
    }

    /// Whether the container must finish before the others start.
    pub fn is_init(&self, container: &Container) -> bool {
        container.restart_policy != "Always"
            && self.init_containers.iter().any(|init| init.name == container.name)
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.all_containers().flat_map(|container| &container.ports)
    }

    /// The number of a port, unless it is a name that no container has.
    pub fn port_number(&self, port: &Port) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => {
                self.ports().find(|one| one.name == *name).map(|one| one.container_port)
            }
        }
    }

    /// What the scheduler reserves: the sum of what runs together, or the largest init container.
    pub fn requests(&self) -> BTreeMap<&str, f64> {
        let mut total = BTreeMap::new();
        let (inits, others): (Vec<_>, Vec<_>) =
            self.all_containers().partition(|one| self.is_init(one));
        for (resource, amount) in others.iter().flat_map(|one| &one.resources.requests) {
            *total.entry(resource.as_str()).or_insert(0.0) += amount.value;
        }
        for (resource, amount) in inits.iter().flat_map(|one| &one.resources.requests) {
            let sum = total.entry(resource.as_str()).or_insert(0.0);
            *sum = amount.value.max(*sum);
        }
        total
    }
}

impl Container {
    /// Each probe that it has, with its kind as events spell that.
    pub fn probes(&self) -> impl Iterator<Item = (&'static str, &Probe)> {
        let all = [
            ("Startup", &self.startup_probe),
            ("Liveness", &self.liveness_probe),
            ("Readiness", &self.readiness_probe),
        ];
        all.into_iter().filter_map(|(kind, probe)| Some((kind, probe.as_ref()?)))
    }
}

impl Probe {
    /// The member that says how it connects, and its value. `None` when it runs a command.
    pub fn target(&self) -> Option<(&'static str, &ProbeTarget)> {
        let all =
            [("httpGet", &self.http_get), ("tcpSocket", &self.tcp_socket), ("grpc", &self.grpc)];
        all.into_iter().find_map(|(member, target)| Some((member, target.as_ref()?)))
    }

    /// The most seconds from a container's start until a probe that passes counts.
    pub fn wait(&self) -> i64 {
        self.seconds_for(self.success_threshold.unwrap_or(1))
    }

    /// The most seconds from a container's start until a probe that never passes gives up.
    pub fn failure_window_seconds(&self) -> i64 {
        self.seconds_for(self.failure_threshold.unwrap_or(3))
    }

    fn seconds_for(&self, tries: u32) -> i64 {
        let running = self.period_seconds.unwrap_or(10).saturating_mul(tries);
        self.initial_delay_seconds.saturating_add(running).into()
    }
}
