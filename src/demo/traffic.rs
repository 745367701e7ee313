//! The shop's heartbeat: customers arrive, figures are sampled, and alert rules are checked.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::alerting::{Episode, Rules};
use super::endpoints::Endpoint;
use super::fleet::Service;
use super::telemetry::Figure;
use super::world::{State, World};

const TICK: Duration = Duration::from_millis(300);
/// Who comes in each tick, evenly spread so that none waits for another.
const CUSTOMERS: [Endpoint; 3] =
    [Endpoint::PayForCart, Endpoint::ProductPage, Endpoint::PayForCart];

pub async fn run(world: Arc<World>, alerts: watch::Sender<Vec<Episode>>) {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    let mut rules = Rules::default();
    let mut numbers = 1000..;
    loop {
        let customers = CUSTOMERS.repeat(if world.state().is_surging { 2 } else { 1 });
        let gap = TICK / customers.len() as u32;
        for ((place, endpoint), number) in (0..).zip(customers).zip(&mut numbers) {
            let world = world.clone();
            tokio::spawn(async move {
                sleep(gap * place).await;
                world.send(endpoint, number, None).await
            });
        }
        ticks.tick().await;
        world.revive();
        let now = Timestamp::now();
        let figures = sample(&mut world.state());
        if let Err(error) = world.state().telemetry.flush(now, &figures) {
            tracing::warn!("the demo shop cannot write its telemetry: {error}");
        }
        alerts.send_if_modified(|episodes| rules.check(now, &figures, episodes));
    }
}

fn sample(state: &mut State) -> Vec<Figure> {
    let mut figures = state.telemetry.meter.sample();
    for service in Service::ALL {
        let value = state.instance(service).crashes.into();
        figures.push(Figure { service, metric: "restarts_total", value });
    }
    let value = state.cache_bytes() as f64;
    figures.push(Figure { service: Service::Inventory, metric: "memory_bytes", value });
    figures
}
