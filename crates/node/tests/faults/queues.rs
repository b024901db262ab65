//! What one party fills up keeps no other from its running job.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_client::Wallet;
use holdback_protocol::escrow::Stage;
use holdback_store::{Batch, Row};

use crate::support::{self, attempt, until};
use crate::vouching::Vouching;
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

#[tokio::test]
async fn slow_uploads_by_strangers_hold_up_no_trajectory_and_no_disclosure() {
    let world = Vouching::new().await;
    let (job, disputed) = (world.job().await, world.job().await);
    let told = world.tell(&job, "pass", |_| ()).await;
    world.provider.hold(&disputed.terms, 0, B256::repeat_byte(1)).await.unwrap();
    world.case_is(disputed.id, Stage::Open).await;

    let _slow = [(); 8].map(|()| {
        let mut stream = TcpStream::connect(world.stage.url().trim_start_matches("http://")).unwrap();
        stream.write_all(b"POST /verify HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9\r\n\r\n{").unwrap();
        stream
    });
    let (provider, file) =
        (world.provider.with_patience(Duration::ZERO), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(file.path(), "some bytes").unwrap();
    let is_full =
        async || provider.post_task(file.path()).await.err().filter(|it| it.code() == "unavailable");
    until("every turn to be taken", is_full).await;
    provider.put_trajectory(job.id, told.body.path()).await.unwrap();
    provider.disclose(disputed.id, file.path()).await.unwrap();
}
