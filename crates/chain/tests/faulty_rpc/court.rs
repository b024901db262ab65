//! Deploying through an endpoint that goes down, and finding cases through one that caps its searches.

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::{Provider, ProviderBuilder, RootProvider};
use alloy::signers::SignerSync;
use holdback_chain::inspect::{Mismatch, check_deployed};
use holdback_chain::{
    Call, Deployed, Errand, Error, Escrow, FeeRecipients, Motion, Refusal, deploy_all, open_cases, send,
};
use holdback_protocol::escrow::{Acceptance, Deployment, Member, Panel, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature, Signed};
use holdback_protocol::sealed::SealingKey;
use serde_json::json;

use crate::proxy::{Fault, LOGS, SEND};
use crate::world::{World, sendable};

const FEES: FeeRecipients =
    FeeRecipients { treasury: Address::repeat_byte(1), judges: Address::repeat_byte(2) };

#[tokio::test]
async fn a_deployment_that_stops_short_takes_no_stake_and_fails_its_check() {
    let world = World::embedded().await;
    let (owner, token) = (world.key.address(), world.token.address());
    let (first, mut sent) = (world.chain.get_transaction_count(owner).await.unwrap(), 0);
    world.proxy.script(move |method, _| {
        sent += u32::from(method == SEND);
        (sent == 8).then_some(Fault::Down)
    });
    let failing = ProviderBuilder::new().wallet(world.key.clone()).connect_client(world.proxy.client());
    assert!(matches!(deploy_all(&failing, token, FEES, owner).await, Err(Error::Rpc(_))));

    let [reserve, escrow, anchors, tickets, arbiters, court] =
        [0, 1, 3, 4, 5, 6].map(|step| owner.create(first + step));
    let deployment = Deployment { escrow, reserve, ..world.escrow.deployment().clone() };
    let left = Deployed {
        version: 1,
        deployment,
        court,
        arbiters,
        tickets,
        anchors,
        registries: None,
        tribunal: None,
        block: 0,
        confirmations: 1,
    };
    let mismatch = check_deployed(&world.chain, &left).await.unwrap();
    assert_eq!(mismatch, Some(Mismatch::Unfinished("the vault has no rules")));
    let (amount, signature) = (Amount::from_units(1), Bytes::new());
    let stake = Errand::Stake { owner, arbiter: owner, amount, nonce: 1, expiry: u64::MAX, signature };
    assert!(matches!(send(&world.chain, &stake.message(&left)).await, Err(Error::Refused(Refusal::NoRules))));
}

#[tokio::test]
async fn open_cases_are_found_under_a_cap_without_reading_the_whole_chain() {
    let world = World::embedded().await;
    let (chain, me) = (&world.chain, world.key.address());
    let deployed = deploy_all(chain, world.token.address(), FEES, me).await.unwrap();
    let (escrow, deployment) =
        (Escrow::connect(chain, deployed.deployment.escrow).await.unwrap(), &deployed.deployment);
    let members = vec![Member { address: Address::repeat_byte(3), sealing_key: SealingKey([9; 32]) }];
    let panel = Panel { members, threshold: 1, ruling_time: 3600, bond_min: Amount::from_units(5) };
    send(chain, &Errand::RegisterPanel { by: me, panel: panel.clone() }.message(&deployed)).await.unwrap();
    world.token.mint(me, Amount::from_units(1000)).await.unwrap();
    let sign = |hash| Bytes::from(world.key.sign_hash_sync(&hash).unwrap().as_bytes());
    let hold = async || {
        let (deadline, arbiter, disputes) =
            (escrow.block_time().await.unwrap() + 600, panel.address(), deployed.court);
        let parties = Terms { buyer: me, verifier: me, arbiter, disputes, ..Terms::default() };
        let salt = B256::with_last_byte(world.head() as u8);
        let terms = Terms { salt, price: 1, attempts: 1, deadline, gradingTime: 1, window: 1, ..parties };
        let acceptance = Acceptance {
            jobId: deployment.job_id(&terms),
            provider: me,
            payee: me,
            round: 0,
            expiry: deadline,
        };
        let consent = Consent::Payment(Signature::Key(sign(deployment.funding_hash(&terms))));
        let acceptance = Some(Signed { message: acceptance, signature: Signature::Sent });
        escrow.relay(&terms, &Call::Fund { consent, acceptance }).await.unwrap();
        let hold =
            Motion::Hold { round: 0, submission: B256::ZERO, expiry: deadline, signature: Bytes::new() };
        let signature = sign(hold.signing_hash(deployment, &terms, me, panel.bond_min).unwrap());
        send(chain, &hold.signed(signature).message(&terms)).await.unwrap();
        world.proxy.direct("anvil_mine", json!([9]));
        terms
    };
    hold().await;
    let overdue = world.head();
    world.proxy.direct("evm_mine", json!([escrow.block_time().await.unwrap() + 7200]));
    let waiting = [hold().await, hold().await, hold().await];

    world.proxy.always(LOGS, Fault::CapLogs { blocks: 4, results: 1 });
    let capped: RootProvider = RootProvider::new(world.proxy.client());
    let found = sendable(open_cases(&capped, &deployed, panel.address())).await.unwrap();
    assert_eq!(found.into_iter().map(|(terms, _)| terms).collect::<Vec<_>>(), waiting);
    assert_eq!(world.proxy.calls(LOGS)[0][0]["fromBlock"], format!("{:#x}", overdue + 1));
}
