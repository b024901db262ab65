//! Holds the node's store and receipts against the chain, to the unit.

use alloy::primitives::{B256, keccak256};
use alloy::providers::Provider;
use alloy::rpc::types::Filter;
use holdback_api::{EventKind, Job};
use holdback_chain::{Escrow, balance_of};
use holdback_client::{Client, EventFilter};
use holdback_protocol::escrow::{Deployment, Payouts, State};

/// Checks that a job was funded once and ended once, and that all accounts of it agree. Returns who got what.
pub async fn ended_once(chain: &(impl Provider + Clone), buyer: &Client, id: B256, state: State) -> Payouts {
    let job: Job = buyer.job(id).await.unwrap();
    assert_eq!((job.state, job.pending), (state, None), "{job:#?}");
    let escrow = Escrow::connect(chain.clone(), buyer.deployment().escrow).await.unwrap();
    let record = escrow.job(id).await.unwrap();
    assert_eq!((record.state, record.attempts_used, record.round), (state, job.attempts_used, job.round));

    let first_block = job.steps[0].block.saturating_sub(20);
    let filter = Filter::new().address(buyer.deployment().escrow).topic1(id).from_block(first_block);
    let mut logs = chain.get_logs(&filter).await.unwrap();
    let no_steps = ["KeyDelivered(bytes32,bytes)", "Committed(bytes32,bytes32)"].map(keccak256);
    logs.retain(|log| !no_steps.contains(&log.topics()[0]));
    let logged: Vec<_> =
        logs.iter().map(|log| (log.transaction_hash.unwrap(), log.block_number.unwrap())).collect();
    assert_eq!(job.steps.iter().map(|step| (step.transaction, step.block)).collect::<Vec<_>>(), logged);
    let is_end = |kind: &EventKind| matches!(kind, EventKind::Paid | EventKind::Refunded);
    assert_eq!(job.steps.iter().map(|step| step.kind).filter(is_end).count(), 1);

    let receipt = buyer.receipt(id, None).await.unwrap().verified;
    assert_eq!(holdback_jobs::confirm(chain, &receipt).await.unwrap().faults, []);
    assert_eq!((receipt.receipt.settlement.state, receipt.receipt.settlement.payouts), (state, job.payouts));
    job.payouts.unwrap()
}

pub async fn events(party: &Client, id: B256) -> Vec<EventKind> {
    let (mut events, mut kinds) =
        (party.events(EventFilter { after: None, subject: Some(id), follow: false }), Vec::new());
    while let Some(event) = events.next().await.unwrap() {
        kinds.push(event.kind);
    }
    kinds
}

/// The sums of jobs' payouts.
#[derive(Debug, Default)]
pub struct Books {
    pub provider: u128,
    pub verifier: u128,
    pub shares: [u128; 3],
}

impl Books {
    pub fn add(&mut self, payouts: Payouts) {
        self.provider += payouts.provider.units();
        self.verifier += payouts.verifier.units();
        for (sum, share) in self.shares.iter_mut().zip([payouts.treasury, payouts.judges, payouts.reserve]) {
            *sum += share.units();
        }
    }

    pub fn spent(&self) -> u128 {
        self.provider + self.verifier + self.shares.iter().sum::<u128>()
    }

    /// Collects the fees with `chain`'s wallet. Each recipient must then have its sum, and the escrow nothing.
    pub async fn close(
        &self,
        chain: &impl Provider,
        deployment: &Deployment,
        verifier: alloy::primitives::Address,
    ) {
        Escrow::connect(chain, deployment.escrow).await.unwrap().collect(verifier).await.unwrap();
        let Deployment { token, escrow, treasury, judges, reserve, .. } = *deployment;
        let [first, second, third] = self.shares;
        for (account, sum) in
            [(verifier, self.verifier), (treasury, first), (judges, second), (reserve, third), (escrow, 0)]
        {
            assert_eq!(balance_of(chain, token, account).await.unwrap().units(), sum, "{account}");
        }
    }
}

/// Checks that the log holds the receipt of each step of these jobs, each given with its buyer, once, and nothing else.
pub async fn logged_once<'a>(anyone: &Client, jobs: impl IntoIterator<Item = (&'a Client, B256)>) {
    let (mut reader, mut expected) = (anyone.log_reader(None), Vec::new());
    for (buyer, id) in jobs {
        for (step, number) in buyer.job(id).await.unwrap().steps.iter().zip(1..) {
            match buyer.receipt(id, Some(number)).await {
                Err(error) => assert_eq!(error.code(), "wrong_state", "{step:?}"),
                Ok(checked) => {
                    let receipt = checked.verified.receipt;
                    let proof = super::until("a proof", async || reader.proof(&receipt).await.unwrap()).await;
                    expected.push((proof.index, holdback_protocol::log::Entry::of(&receipt).to_string()));
                }
            }
        }
    }
    expected.sort();
    let entries = anyone.log_entries(0).await.unwrap().entries;
    assert_eq!((0..).zip(entries).collect::<Vec<_>>(), expected);
    assert_eq!(reader.checkpoint().await.unwrap().head().size, expected.len() as u64);
}
