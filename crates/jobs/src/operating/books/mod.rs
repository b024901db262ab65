//! Holds the store and the blobs against the chain, job by job and to the unit.

mod history;
mod line;

use std::collections::BTreeMap;
use std::time::Duration;

use alloy::primitives::{B256, keccak256};
use alloy::providers::Provider;
use futures_util::{StreamExt, TryStreamExt, stream};
use holdback_chain::Escrow;
use holdback_protocol::digest::canonical_json;
use holdback_protocol::escrow::Payouts;
use holdback_protocol::money::Amount;
use serde::Serialize;

use self::line::Line;
use crate::Desk;
use crate::denial::Result;
use crate::stored::{self, JOB};

const FAULTS_LISTED_MAX: usize = 100;
const JOBS_IN_A_PAGE: u32 = 256;
const JOBS_AT_ONCE: usize = 8;
/// How long a store that is behind the chain may stand still before it is taken as it is.
const PATIENCE: Duration = Duration::from_secs(3);
const LOG_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

/// A node's escrowed jobs as of one block.
#[derive(Debug, Default, Serialize)]
pub struct Books {
    pub block: u64,
    pub jobs: u64,
    pub ended: u64,
    /// It equals `held` and the four that follow, together.
    pub deposited: Amount,
    pub held: Amount,
    pub to_providers: Amount,
    pub to_buyers: Amount,
    pub to_verifier: Amount,
    /// The treasury's, the judges' and the reserve's.
    pub to_shares: Amount,
    pub receipts: u64,
    /// How many settled verdicts rest on each worker's signed evidence.
    pub graded_by: BTreeMap<String, u64>,
    /// Over every job's steps, payouts and receipts. Two sound stores have the same at the same block.
    pub digest: B256,
    pub fault_count: u64,
    /// The first hundred.
    pub faults: Vec<String>,
    /// What may explain a fault.
    pub notes: Vec<String>,
}

impl Books {
    fn fault(&mut self, fault: String) {
        self.fault_count += 1;
        self.faults.extend((self.faults.len() < FAULTS_LISTED_MAX).then_some(fault));
    }

    fn enter(&mut self, id: &str, line: Line) {
        let add =
            |sum: &mut Amount, units: u128| *sum = Amount::from_units(sum.units().saturating_add(units));
        add(&mut self.deposited, line.deposit);
        add(&mut self.to_verifier, line.fees);
        match line.payouts {
            None => add(&mut self.held, line.deposit.saturating_sub(line.fees)),
            Some(Payouts { provider, treasury, judges, reserve, buyer, .. }) => {
                add(&mut self.to_providers, provider.units());
                add(&mut self.to_buyers, buyer.units());
                add(&mut self.to_shares, treasury.units() + judges.units() + reserve.units());
            }
        }
        self.jobs += u64::from(line.deposit > 0);
        self.ended += u64::from(line.payouts.is_some());
        self.receipts += line.leaves.len() as u64;
        self.digest ^= line.digest;
        line.workers.into_iter().for_each(|worker| *self.graded_by.entry(worker).or_default() += 1);
        line.faults.into_iter().for_each(|fault| self.fault(format!("Job {id}: {fault}")));
    }
}

impl Desk {
    pub async fn audit(&self) -> Result<Books> {
        let (chain, deployed) = (&self.parts.chain, &self.parts.deployed);
        let escrow = Escrow::connect(chain.clone(), self.deployment().escrow).await?;
        let head = chain.get_block_number().await.map_err(holdback_chain::Error::from)?;
        let block = head.saturating_sub(deployed.confirmations.saturating_sub(1));
        // First, since an endpoint soon forgets a block's state.
        let (balance, fees) = escrow.holdings(self.verifier(), block).await?;
        let mut books = Books { block, ..Books::default() };
        self.let_store_catch_up(&mut books).await?;

        let mut history = self.history(&mut books).await?;
        let (mut after, mut log_patience) = (String::new(), LOG_PATIENCE);
        loop {
            let page = self.parts.store.records_after(JOB, &after, JOBS_IN_A_PAGE).await?;
            let Some((last, _)) = page.last() else { break };
            after.clone_from(last);
            let lines = stream::iter(page).map(|(id, body)| {
                let (steps, escrow) =
                    (history.steps.remove(&id.parse::<B256>().unwrap_or_default()), &escrow);
                async move {
                    let line = async {
                        self.line(stored::decode(body)?, steps.unwrap_or_default(), block, escrow).await
                    };
                    match line.await {
                        Err(error) if error.is_damage() => {
                            Ok((id, Line { faults: vec![error.to_string()], ..Line::default() }))
                        }
                        line => line.map(|line| (id, line)),
                    }
                }
            });
            for (id, mut line) in lines.buffered(JOBS_AT_ONCE).try_collect::<Vec<_>>().await? {
                for leaf in &line.leaves {
                    if !self.is_logged(*leaf, &mut log_patience).await? {
                        line.faults.push("a receipt is not in the log".into());
                    }
                }
                books.enter(&id, line);
            }
        }

        let earned = Amount::from_units(history.collected + fees.verifier.units());
        if earned != books.to_verifier {
            books.fault(format!(
                "The chain gave the verifier {earned}, and the jobs' fees come to {}",
                books.to_verifier
            ));
        }
        let owed = [books.held, fees.verifier, fees.treasury, fees.judges, fees.reserve].map(Amount::units);
        let owed = Amount::from_units(owed.iter().sum());
        if balance < owed {
            books.fault(format!("The escrow has {balance}, and open jobs and fees need {owed}"));
        }
        Ok(books)
    }

    /// A running node may be about to add it. The wait is taken from `patience`.
    async fn is_logged(&self, leaf: B256, patience: &mut Duration) -> Result<bool> {
        while self.parts.store.log_index(&leaf.to_string()).await?.is_none() {
            let Some(left) = patience.checked_sub(POLL) else { return Ok(false) };
            *patience = left;
            tokio::time::sleep(POLL).await;
        }
        Ok(true)
    }

    async fn let_store_catch_up(&self, books: &mut Books) -> Result<()> {
        let (mut last, mut moved_at) = (None, tokio::time::Instant::now());
        while moved_at.elapsed() < PATIENCE {
            let read = self.cursor().await?.1.block();
            if read >= books.block {
                return Ok(());
            } else if last != Some(read) {
                moved_at = tokio::time::Instant::now();
            }
            last = Some(read);
            tokio::time::sleep(POLL).await;
        }
        books.notes.extend(
            last.map(|read| {
                format!("The store has read the chain only to block {read}; a node reads the rest")
            }),
        );
        Ok(())
    }
}

fn chained(earlier: B256, next: &impl Serialize) -> B256 {
    keccak256([&earlier[..], &canonical_json(next)].concat())
}
