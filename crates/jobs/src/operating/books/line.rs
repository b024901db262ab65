//! The store's side of the books, one job at a time.

use alloy::primitives::B256;
use alloy::providers::DynProvider;
use holdback_chain::Escrow;
use holdback_protocol::escrow::Payouts;
use holdback_protocol::log::Entry;
use holdback_protocol::receipt;

use super::chained;
use crate::denial::Result;
use crate::file::{Grading, JobFile, Standing};
use crate::stored::blob;
use crate::{Desk, DeskError};

/// One job's part of the books.
#[derive(Default)]
pub(super) struct Line {
    pub deposit: u128,
    pub fees: u128,
    pub payouts: Option<Payouts>,
    pub leaves: Vec<B256>,
    pub workers: Vec<String>,
    pub faults: Vec<String>,
    pub digest: B256,
}

impl Desk {
    pub(super) async fn line(
        &self,
        file: JobFile,
        (count, digest): (usize, B256),
        block: u64,
        escrow: &Escrow<DynProvider>,
    ) -> Result<Line> {
        let moves = &file.moves[..file.moves.partition_point(|step| step.included.block <= block)];
        let own = moves.iter().fold(B256::ZERO, |digest, it| {
            chained(digest, &(it.included, it.log_index, it.state, it.message))
        });
        let (standing, terms, mut line) = (Standing::after(&file.terms, moves), &file.terms, Line::default());
        if own != digest || self.deployment().job_id(terms) != file.id {
            line.faults.push(format!(
                "its terms or its {} steps are not the chain's, which has {count}",
                moves.len()
            ));
        }
        if moves.is_empty() {
            return Ok(line);
        }
        (line.deposit, line.payouts) = (terms.deposit().units(), standing.payouts(terms));
        line.fees = terms.verifierFee.saturating_mul(standing.attempts_used.into());
        if standing.has_ended()
            && line.faults.is_empty()
            && line.payouts != Some(escrow.payouts(terms).await?)
        {
            line.faults.push("its payouts are not the contract's".into());
        }
        self.check_blobs(&file, moves.len(), &mut line).await?;
        line.digest = chained(own, &(file.id, line.payouts, &line.leaves));
        Ok(line)
    }

    async fn check_blobs(&self, file: &JobFile, steps: usize, line: &mut Line) -> Result<()> {
        for index in 0..steps {
            let Some(receipt) = self.receipt_of_step(file, index, self.verifier()).await? else { continue };
            line.leaves.push(Entry::of(&receipt).leaf_hash());
            if let Err(refusal) = receipt::verify(self.sealed(file, receipt).as_bytes()) {
                line.faults.push(format!("the receipt of step {} does not verify: {refusal}", index + 1));
            }
        }
        for verdict in file.moves[..steps].iter().filter_map(|step| step.verdict()) {
            let Grading { entry, evidence, .. } = self.require(blob::grading(verdict.evidence)).await?;
            self.open_entry(file.id, &entry).await?;
            match entry.signoff {
                Some(signoff) if signoff.covers(self.verifier(), &evidence) => {
                    line.workers.push(signoff.worker.to_string())
                }
                Some(_) => line.faults.push("its worker did not sign the evidence of a verdict".into()),
                None => {}
            }
        }
        let package =
            file.posted.as_ref().filter(|_| line.payouts.is_none()).map(|posted| blob::package(posted.task));
        match package {
            Some(name) if !self.parts.blobs.copy(name.clone(), std::io::sink()).await? => {
                Err(DeskError::Damaged(name))
            }
            _ => Ok(()),
        }
    }
}
