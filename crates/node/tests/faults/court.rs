//! A world with a registered panel of three, and a provider and a stranger who have money.

use std::ops::{Deref, DerefMut};

use alloy::primitives::{B256, Bytes};
use holdback_api::{Job, Role};
use holdback_chain::{Errand, Motion, send};
use holdback_client::{Client, Instruction, Offer, Signer, Wallet};
use holdback_protocol::escrow::{Member, Panel, Party, Stage, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingSecret;

use crate::support::{self, PRICE, until};
use crate::world::World;

pub const STAKE: Amount = Amount::from_units(5_000_000);
pub const RULING_TIME: u32 = 7200;

pub struct Court {
    world: World,
    pub panel: Panel,
    members: Vec<Wallet>,
    /// The first member.
    pub arbiter: Client,
    pub stranger: Client,
    pub stranger_wallet: Wallet,
}

impl Deref for Court {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Court {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

pub fn secret_of(member: alloy::primitives::Address) -> SealingSecret {
    SealingSecret::from_seed(member.into_word().0)
}

pub fn panel_of(members: impl IntoIterator<Item = alloy::primitives::Address>) -> Panel {
    let member = |address| Member { address, sealing_key: secret_of(address).public() };
    let mut members: Vec<Member> = members.into_iter().map(member).collect();
    members.sort_by_key(|member| member.address);
    let (threshold, bond_min) = (members.len() as u8 / 2 + 1, Amount::from_units(200_000));
    Panel { members, threshold, ruling_time: RULING_TIME, bond_min }
}

impl Court {
    pub async fn new() -> Self {
        Self::adjusted(|_| ()).await
    }

    pub async fn adjusted(adjust: fn(&mut holdback_node::Settings)) -> Self {
        let (world, stranger_wallet) = (World::adjusted(1, adjust).await, Wallet::random());
        let mut members = [(); 3].map(|()| Wallet::random()).to_vec();
        members.sort_by_key(Wallet::address);
        let panel = panel_of(members.iter().map(Wallet::address));
        let [arbiter, stranger] =
            [&members[0], &stranger_wallet].map(|it| world.buyer.with_signer(it.clone()));
        arbiter
            .run_errand(&Errand::RegisterPanel { by: arbiter.address(), panel: panel.clone() })
            .await
            .unwrap();
        for account in [&stranger, &world.provider] {
            world.enrich(account.address()).await;
        }
        world
            .provider
            .instruct(Instruction::Stake { arbiter: panel.address(), amount: STAKE })
            .await
            .unwrap();
        Self { world, panel, members, arbiter, stranger, stranger_wallet }
    }

    /// With one attempt, and stake enough to be paid at once.
    pub fn offer(&self) -> Offer {
        Offer { arbiter: Some(self.panel.address()), stake: Some(PRICE), attempts: 1, ..support::offer() }
    }

    /// Signed by the first and the last member.
    pub async fn ruling(&self, terms: &Terms, pays: bool, fault: Party) -> Motion {
        let (findings, wrapped_key) = (B256::repeat_byte(7), Bytes::new());
        let rule = Motion::Rule { pays, fault, findings, wrapped_key, signatures: Vec::new() };
        let hash =
            rule.signing_hash(self.buyer.deployment(), terms, Default::default(), Amount::ZERO).unwrap();
        let (first, last) =
            (self.members[0].sign(hash).await.unwrap(), self.members[2].sign(hash).await.unwrap());
        rule.signed(first).signed(Bytes::new()).signed(last)
    }

    /// Sends a ruling straight to the chain, and returns the buyer's job once the node has it.
    pub async fn rule(&self, job: &Job, pays: bool, fault: Party) -> Job {
        send(&self.direct, &self.ruling(&job.terms, pays, fault).await.message(&job.terms)).await.unwrap();
        self.case_is(job.id, Stage::Ruled).await
    }

    pub async fn case_is(&self, id: B256, stage: Stage) -> Job {
        let has_arrived =
            |job: &Job| job.case.as_ref().is_some_and(|case| case.stage == stage) && job.pending.is_none();
        let job = until(&format!("a case to be {stage}"), async || {
            self.buyer.job(id).await.ok().filter(has_arrived)
        })
        .await;
        assert_eq!(job.roles, [Role::Buyer]);
        job
    }
}
