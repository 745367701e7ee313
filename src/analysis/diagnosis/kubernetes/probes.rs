//! Probes that fail, and whether the probe or the program is at fault.

use super::crashes::{seconds_run, unsettled};
use super::draft::{FindingDraft, mentions};
use super::fatal_line::fatal_line;
use super::pods::PodContainer;
use super::table::KubernetesCheck;
use crate::cluster::objects::{Container, KubernetesEvent, Port, Probe};

/// The kubelet thins out repeated events to one in five minutes.
const MAX_EVENT_AGE_SECONDS: i64 = 360;
/// Until then, a program that does not answer yet may only be starting.
pub const MAX_START_SECONDS: i64 = 60;
/// A first probe later than this keeps a pod out of service for longer than programs take to start.
const MAX_DELAY_SECONDS: i64 = 180;
const NOT_LISTENING: [&str; 3] = ["connection refused", "failed to connect", "no route to host"];

/// A probe that has failed, and what the kubelet said.
pub struct Failing<'s, 'a> {
    pub instance: PodContainer<'s, 'a>,
    /// The container as its owner wrote it.
    pub written: &'a Container,
    /// `Startup`, `Liveness` or `Readiness`.
    pub kind: &'static str,
    pub probe: &'a Probe,
    pub event: &'a KubernetesEvent,
}

/// A service mesh points every probe at its own proxy.
fn as_written<'a>(instance: PodContainer<'_, 'a>) -> &'a Container {
    let is_rewritten = instance.spec.probes().any(|(_, probe)| {
        probe.http_get.as_ref().is_some_and(|get| get.path.starts_with("/app-health/"))
    });
    let template =
        instance.workload.template().and_then(|(_, spec)| spec.container(&instance.spec.name));
    template.filter(|_| is_rewritten).unwrap_or(instance.spec)
}

fn failing<'s, 'a>(instance: PodContainer<'s, 'a>, kinds: &[&str]) -> Option<Failing<'s, 'a>> {
    let written = as_written(instance);
    instance.events().filter(|event| event.reason == "Unhealthy").find_map(|event| {
        let (kind, probe) = written.probes().find(|(kind, _)| {
            kinds.contains(kind) && event.message.contains(&format!("{kind} probe "))
        })?;
        Some(Failing { instance, written, kind, probe, event })
    })
}

/// A container that the kubelet restarts because of its liveness or startup probe.
pub fn killed(instance: PodContainer) -> Option<FindingDraft> {
    let PodContainer { scope, status, .. } = instance;
    let (exit, failing) = (status.last_exit()?, failing(instance, &["Liveness", "Startup"])?);
    let is_fresh = scope.age(failing.event.at()) <= MAX_EVENT_AGE_SECONDS;
    let was_killed = instance.events().any(|event| {
        event.reason == "Killing"
            && event.message.contains("probe")
            && (event.at() >= exit.started_at
                || (is_fresh && event.repeats().saturating_add(1) >= status.restart_count))
    });
    let has_run_out = failing.event.repeats()
        >= u64::from(failing.probe.failure_threshold.unwrap_or(3))
        && (matches!(exit.exit_code, 0 | 137 | 143)
            || seconds_run(exit)
                .is_some_and(|run| (run - failing.probe.failure_window_seconds()).abs() <= 5));
    if !was_killed && !(has_run_out && (is_fresh || failing.event.at() >= exit.started_at)) {
        return None;
    }
    let effect = format!("so the kubelet restarts it ({} times)", status.restart_count);
    let is_unsettled = unsettled(instance).is_some();
    if let Some(draft) = failing.misconfigured(&effect).filter(|_| is_unsettled || is_fresh) {
        return Some(draft);
    }
    let fails_again = is_fresh
        && failing.event.at() > status.running_since()
        && scope.age(status.running_since()) <= 2 * failing.probe.failure_window_seconds() + 60;
    if !(is_unsettled || (fails_again && status.restart_count >= 2)) {
        return None;
    }
    let (window, grace) = (failing.probe.failure_window_seconds(), 35);
    let never_passed = seconds_run(exit).is_some_and(|run| run <= window + grace);
    let is_guarded = failing.kind == "Liveness" && failing.written.startup_probe.is_some();
    if never_passed
        && !is_guarded
        && (mentions(&failing.event.message, &NOT_LISTENING) || window < 15)
    {
        let Probe { initial_delay_seconds: delay, period_seconds, failure_threshold, .. } =
            failing.probe;
        let (period, tries) = (period_seconds.unwrap_or(10), failure_threshold.unwrap_or(3));
        let why = format!(
            "gives up within {window}s (initialDelaySeconds {delay}, periodSeconds {period}, failureThreshold {tries}), before the program has started"
        );
        let draft = failing.draft(
            KubernetesCheck::ProbeTooEarly,
            &why,
            &effect,
            "Add a startup probe, or raise initialDelaySeconds.",
        );
        return Some(failing.patch(
            draft,
            "initialDelaySeconds",
            (window * 2).max(MAX_START_SECONDS),
        ));
    }
    Some(failing.unanswered(&effect))
}

/// A container that runs, but is kept out of service.
pub fn unready(instance: PodContainer) -> Option<FindingDraft> {
    let PodContainer { scope, status, pod, spec, .. } = instance;
    if status.ready || status.state.running.is_none() || pod.spec.is_init(spec) {
        return None;
    }
    let (uptime, effect) = (scope.age(status.running_since()), "so the pod is not ready");
    let failing = failing(instance, &["Readiness", "Startup"]);
    let misconfigured = failing.as_ref().and_then(|failing| failing.misconfigured(effect));
    if let Some(draft) = misconfigured.or_else(|| too_late(instance, uptime, effect)) {
        return Some(draft);
    }
    let failing = failing?;
    let is_starting = uptime
        < MAX_START_SECONDS.max(if failing.kind == "Startup" {
            failing.probe.failure_window_seconds()
        } else {
            0
        });
    (!is_starting).then(|| failing.unanswered(effect))
}

/// A probe that has not yet had the chance to pass.
fn too_late(instance: PodContainer, uptime: i64, effect: &str) -> Option<FindingDraft> {
    let has_failed = instance.events().any(|event| event.message.starts_with("Liveness probe"));
    // A liveness probe that passes shows that the program is up.
    let is_up = instance
        .spec
        .liveness_probe
        .as_ref()
        .is_some_and(|probe| !has_failed && uptime > probe.failure_window_seconds());
    let max_wait = if is_up { MAX_START_SECONDS } else { MAX_DELAY_SECONDS };
    let (kind, probe) = instance
        .spec
        .probes()
        .find(|(kind, probe)| *kind != "Liveness" && probe.wait() > max_wait.max(uptime))?;
    let (kind, delay, period) =
        (kind.to_lowercase(), probe.initial_delay_seconds, probe.period_seconds.unwrap_or(10));
    let summary = format!(
        "The {kind} probe of {instance} takes up to {}s to pass (initialDelaySeconds {delay}, periodSeconds {period}), {effect}",
        probe.wait()
    );
    Some(
        FindingDraft::new(
            KubernetesCheck::ProbeTooLate,
            summary,
            "Let the probe run sooner and more often.",
        )
        .with("probe", kind),
    )
}

impl Failing<'_, '_> {
    pub fn port(&self, probe: &Probe) -> Option<u16> {
        self.instance.pod.spec.port_number(&probe.target()?.1.port)
    }

    pub fn draft(
        &self,
        check: KubernetesCheck,
        why: &str,
        effect: &str,
        fix: &str,
    ) -> FindingDraft {
        let kind = self.kind.to_lowercase();
        let message =
            self.event.message.split_once(": ").map_or(&*self.event.message, |(_, said)| said);
        // What follows is the other protocol's greeting, in bytes.
        let message = message.split_once(" \"\\x").map_or(message, |(words, _)| words);
        let draft = FindingDraft::new(
            check,
            format!("The {kind} probe of {} {why}, {effect}", self.instance),
            fix,
        );
        draft.quoting(message).with("probe", kind).with("port", self.port(self.probe))
    }

    pub fn patch(
        &self,
        draft: FindingDraft,
        member: &str,
        value: impl Into<serde_json::Value>,
    ) -> FindingDraft {
        let member = format!("{}Probe/{member}", self.kind.to_lowercase());
        draft.patching_container(self.instance.workload, &self.written.name, &member, value)
    }

    /// The probe looks right, so the program is slow or unwell.
    fn unanswered(&self, effect: &str) -> FindingDraft {
        let PodContainer { scope, pod, spec, .. } = self.instance;
        let message = &self.event.message;
        if mentions(message, &["deadline exceeded", "timeout", "timed out"])
            && !mentions(message, &NOT_LISTENING)
        {
            let timeout = self.probe.timeout_seconds.unwrap_or(1);
            let limit = spec
                .resources
                .limits
                .get("cpu")
                .map(|limit| format!(" under a CPU limit of {limit}"));
            let why = format!(
                "gets no answer within its timeout of {timeout}s{}",
                limit.unwrap_or_default()
            );
            return self.draft(
                KubernetesCheck::ProbeTimeout,
                &why,
                effect,
                "Find what makes the program slow, or raise timeoutSeconds.",
            );
        }
        let at = self
            .probe
            .target()
            .map(|(_, target)| &target.port)
            .map(|port: &Port| format!(" on port {port}"));
        let mut draft = self.draft(
            KubernetesCheck::ProbeFails,
            &format!("fails{}", at.unwrap_or_default()),
            effect,
            "Read the container's log for why it is unwell.",
        );
        let line =
            scope.log(pod, &spec.name, false).or(self.instance.last_log()).and_then(fatal_line);
        if let Some(line) =
            line.filter(|line| mentions(line, &["error", "fail", "exception", "fatal"]))
        {
            draft.quote = format!("{}; it logs: {line}", draft.quote);
        }
        draft
    }
}
