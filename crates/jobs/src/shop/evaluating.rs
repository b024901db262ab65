//! Lets a verdict decide somebody else's ERC-8183 job, if the chain ties that job to this very task and work.

use alloy::primitives::{B256, U256, keccak256};
use alloy::providers::Provider;
use holdback_api::Evaluation;
use holdback_chain::commerce::ForeignJob;
use holdback_protocol::digest::Digest;
use holdback_protocol::verdict::Decision;

use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::{Desk, Writing, outbox_id};
use crate::stored;

impl Desk {
    pub(super) async fn admit_evaluation(
        &self,
        evaluation: Evaluation,
        package: Digest,
        patch: &[u8],
    ) -> Result<()> {
        let (job, chain) = (foreign(evaluation), &self.parts.chain);
        let refuse =
            |detail: String, hint: &str| Err(DenialKind::Conflict.because("not_evaluable", detail, hint));
        if !self.parts.policy.evaluates.contains(&job.contract) {
            let hint = "Its operator can allow that with `holdback serve --evaluate`";
            return refuse(format!("This node evaluates no jobs of {}", job.contract), hint);
        }
        // The contract alone knows its evaluator, the job's state and whether it has expired.
        match self.rehearse(&job.decision(true, B256::ZERO)).await {
            Err(DeskError::Denied(denial)) => {
                let hint =
                    format!("The job must be submitted, and name {} as its evaluator", self.verifier());
                return refuse(
                    format!("This node could not complete job {}. {}", job.id, denial.detail),
                    &hint,
                );
            }
            rehearsed => rehearsed?,
        }
        if job.packages(chain).await? != [B256::from(package.0)] {
            let detail = format!(
                "The job's description does not name `holdback:{}`, and no other package",
                package.hex()
            );
            return refuse(detail, "Send the package that its client named");
        }
        let Some((deliverable, block)) = job.deliverable(chain, evaluation.transaction).await? else {
            return refuse(
                format!("That transaction submitted nothing for job {}", job.id),
                "Name the provider's `submit`",
            );
        };
        if ![keccak256(patch), Digest::of(patch).0.into()].contains(&deliverable) {
            let detail = format!(
                "The deliverable {deliverable} is neither the Keccak-256 nor the SHA-256 of this patch"
            );
            return refuse(detail, "Send the very bytes that the provider submitted");
        } else if chain.get_block_number().await.map_err(holdback_chain::Error::from)? + 1
            < block + self.parts.deployed.confirmations
        {
            return Err(DenialKind::Busy.because(
                "unconfirmed",
                "The submission is not confirmed yet",
                "Send this again in a moment",
            ));
        }
        Ok(())
    }

    pub(super) async fn send_evaluation(
        &self,
        writing: &mut Writing,
        sale: B256,
        evaluation: Evaluation,
    ) -> Result<()> {
        let goods = self.goods(sale).await?;
        let message = foreign(evaluation).decision(goods.outcome.verdict == Decision::Pass, goods.digest);
        writing.batch.enqueue(outbox_id(self.verifier(), sale), stored::encode(&message));
        Ok(())
    }
}

fn foreign(evaluation: Evaluation) -> ForeignJob {
    ForeignJob { contract: evaluation.contract, id: U256::from(evaluation.job) }
}
