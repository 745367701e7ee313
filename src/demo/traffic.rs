//! The shop's heartbeat: customers arrive, figures are sampled, and alert rules are checked.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::alerting::{AlertRules, Episode};
use super::endpoints::ShopEndpoint;
use super::fleet::ShopService;
use super::telemetry::MeterReading;
use super::world::{World, WorldState};

const TICK: Duration = Duration::from_millis(300);
/// Who comes in each tick, evenly spread so that none waits for another.
const CUSTOMERS: [ShopEndpoint; 3] =
    [ShopEndpoint::PayForCart, ShopEndpoint::ProductPage, ShopEndpoint::PayForCart];

pub async fn run(world: Arc<World>, alerts: watch::Sender<Vec<Episode>>) {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    let mut rules = AlertRules::default();
    let mut numbers = 1000..;
    loop {
        let customers = CUSTOMERS.repeat(if world.state().is_surging { 2 } else { 1 });
        let gap = TICK / customers.len() as u32;
        for ((index, endpoint), number) in (0..).zip(customers).zip(&mut numbers) {
            let world = world.clone();
            tokio::spawn(async move {
                sleep(gap * index).await;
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

fn sample(state: &mut WorldState) -> Vec<MeterReading> {
    let mut figures = state.telemetry.meter.sample();
    for service in ShopService::ALL {
        let value = state.instance(service).crashes.into();
        figures.push(MeterReading { service, metric: "restarts_total", value });
    }
    let value = state.cache_bytes() as f64;
    figures.push(MeterReading { service: ShopService::Inventory, metric: "memory_bytes", value });
    figures
}
