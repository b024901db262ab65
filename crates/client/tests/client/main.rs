//! The client against a scripted node that loses answers and lies. `crates/cli/tests/node` has it against a real one.

mod distrust;
mod retries;
mod scripted;

use holdback_client::alloy::primitives::B256;
use holdback_client::futures_util::TryStreamExt;
use holdback_client::{Client, EventFilter, JobView, Offer};

/// Compiles only if a job's whole life can run in a task of its own.
fn _life(client: Client, file: &'static std::path::Path, offer: Offer) {
    tokio::spawn(async move {
        client.faucet().await?;
        let terms = client.terms(&client.pin(file).await?, &offer)?;
        let job = client.accept(&client.post(&client.posting(B256::ZERO, terms).await?).await?, None).await?;
        client.base(job.id, file).await?;
        client.verdict(job.id, client.submit(&job, b"").await?.number).await?;
        client.receipt(job.id, None).await?;
        client.envelope(job.id, 1).await?;
        client.abandon(&client.cancel(&client.approve(&job).await?).await?).await?;
        client.events(EventFilter::default()).next().await?;
        client.jobs(JobView::Mine, None).try_collect::<Vec<_>>().await
    });
}
