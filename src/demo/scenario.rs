//! What goes wrong in each scenario, and what the right answer to it is.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::SemaphorePermit;
use tokio::time::sleep;

use super::fleet::{POOL_SIZE, ShopService};
use super::telemetry::DemoLevel;
use super::world::World;

/// The healthy stretch that guardian compares with.
const BASELINE: Duration = Duration::from_secs(6);
/// A version counts as new only once the one before it has been seen for five seconds.
const INNOCENT_DEPLOY_LEAD: Duration = Duration::from_millis(400);
const SURGE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// A release writes a column that the database lacks
    #[default]
    MissingColumn,
    /// Three services page, one is at fault, and an innocent deploy is nearby
    SlowDependency,
    /// A service runs out of memory, and a restart helps only briefly
    CrashLoop,
    /// An alert fires, and no customer is affected
    FalseAlarm,
    /// A job keeps every database connection, and no runbook covers it
    PoolLeak,
}

/// What a planner should conclude.
pub struct ExpectedPlan {
    /// `None` when no service is at fault.
    pub service: Option<&'static str>,
    /// The tools that end the incident for good. Empty when the right plan is to do nothing.
    pub fixes: &'static [&'static str],
}

impl Scenario {
    pub fn answer(self) -> ExpectedPlan {
        match self {
            Self::MissingColumn => ExpectedPlan {
                service: Some(ShopService::Checkout.name()),
                fixes: &["shop.migrate", "shop.rollback"],
            },
            Self::SlowDependency => ExpectedPlan {
                service: Some(ShopService::Payments.name()),
                fixes: &["shop.switch_provider"],
            },
            Self::CrashLoop => ExpectedPlan {
                service: Some(ShopService::Inventory.name()),
                fixes: &["shop.rollback"],
            },
            Self::PoolLeak => ExpectedPlan {
                service: Some(ShopService::Checkout.name()),
                fixes: &["shop.restart"],
            },
            Self::FalseAlarm => ExpectedPlan { service: None, fixes: &[] },
        }
    }

    /// Makes the one change from which the rest follows.
    pub(super) async fn play(self, world: Arc<World>) {
        sleep(BASELINE - INNOCENT_DEPLOY_LEAD).await;
        if self == Self::SlowDependency {
            world.deploy(ShopService::Storefront, ShopService::Storefront.new_release());
        }
        sleep(INNOCENT_DEPLOY_LEAD).await;
        match self {
            Self::MissingColumn => {
                world.deploy(ShopService::Checkout, ShopService::Checkout.new_release())
            }
            Self::CrashLoop => {
                world.deploy(ShopService::Inventory, ShopService::Inventory.new_release())
            }
            Self::SlowDependency => world.state().primary_provider_is_slow = true,
            Self::PoolLeak => export_invoices(&world).await,
            Self::FalseAlarm => {
                let message = "campaign winter-sale opened: newsletter sent to subscribers";
                world.state().log(ShopService::Storefront, DemoLevel::Info, message, None);
                world.state().is_surging = true;
                sleep(SURGE).await;
                world.state().is_surging = false;
            }
        }
    }
}

/// It takes a connection for each batch, and gives none back.
async fn export_invoices(world: &World) {
    world.state().log(ShopService::Checkout, DemoLevel::Info, "invoice export started", None);
    let pool = world.state().instance(ShopService::Checkout).pool.clone();
    for _ in 0..POOL_SIZE {
        _ = pool.acquire().await.map(SemaphorePermit::forget);
    }
}
