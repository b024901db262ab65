//! `CancelTask`. The escrow takes only the buyer's signature for that, so the call must bring one.

use std::time::Duration;

use alloy::primitives::Bytes;
use holdback_jobs::Decision;
use holdback_protocol::escrow::State;
use serde::Deserialize;
use serde_json::Value;

use super::rpc::{Kind, Outcome};
use super::status::TaskState;
use super::task::{Reader, Subject};

const PATIENCE: Duration = Duration::from_secs(20);
const SIGNATURE_BYTES_MAX: usize = 8 << 10;

#[derive(Deserialize)]
pub struct Cancelling {
    id: String,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    signature: Option<Bytes>,
}

pub async fn cancel(reader: &Reader, Cancelling { id, metadata }: Cancelling) -> Outcome<Value> {
    let (task, desk) = (reader.find(&id).await?, &reader.app.desk);
    let refuse = |problem: &str, hint: String| Err(Kind::TaskNotCancelable.because(problem, hint));
    let job = match task.job() {
        Some(job) if job.state == State::Funded => job,
        _ if task.status.state == TaskState::InputRequired => {
            return refuse("This task holds no money", "Leave it unpaid, and it ends at its deadline".into());
        }
        _ => {
            let hint = format!("See where it stands: {}", task.status.words);
            return refuse("Only a funded job that nobody holds can be cancelled", hint);
        }
    };
    let Some(signature) = metadata.and_then(|it| it.signature).filter(|it| it.len() <= SIGNATURE_BYTES_MAX)
    else {
        let hint = format!(
            "Put its EIP-712 signature on Cancellation(bytes32 jobId,uint32 round), for the job {} and round {}, in \
             `metadata.signature`. Or run `holdback job cancel`",
            job.id, job.round
        );
        return refuse("Only the buyer can cancel a job", hint);
    };
    // An order's id shows the job as its buyer sees it, and the chain checks the signature.
    let caller = if matches!(task.subject, Subject::Order(_)) { job.terms.buyer } else { reader.account };
    desk.decide(caller, job.id, Decision::Cancel, signature)
        .await
        .map_err(|it| Kind::TaskNotCancelable.of(it))?;
    reader.app.stopping.run_until_cancelled(desk.job(caller, job.id, PATIENCE)).await.transpose()?;
    reader.again(&task).await?.whole(reader).await
}
