//! A full queue turns away the account that filled it, and nobody else.

use std::time::Duration;

use holdback_client::Wallet;
use holdback_store::{Batch, Row};

use crate::support::{self, attempt};
use crate::world::World;

#[tokio::test]
async fn a_buyer_with_a_full_queue_gets_no_new_task_or_job_and_its_running_job_is_still_graded() {
    let world = World::new(1).await;
    let (running, mut waiting) = (world.hire(support::offer()).await, Batch::default());
    for (kind, count) in [("job", 250), ("task", 25)] {
        for number in 0..count {
            let (lane, work_at) = (world.buyer.address().to_string(), Some(u64::from(u32::MAX)));
            waiting.put(Row { kind, id: number.to_string(), lane, work_at, ..Row::default() });
        }
    }
    world.storage().rows().await.unwrap().commit("test", waiting).await.unwrap();

    let (hasty, package) =
        (world.buyer.with_patience(Duration::ZERO), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(package.path(), "another task").unwrap();
    assert_eq!(hasty.post_task(package.path()).await.unwrap_err().code(), "busy");
    assert_eq!(hasty.post_job(&world.hiring().await).await.unwrap_err().code(), "busy");
    assert_eq!(attempt(&world.provider, &running, "pass").await.0.attempts_used, 1);

    let other = hasty.with_signer(Wallet::random()).with_patience(Duration::from_secs(10));
    world.enrich(other.address()).await;
    let posting =
        support::hiring(&other, &world.provider, &support::pin(&other).await, support::offer()).await;
    other.post(&posting).await.unwrap();
}
