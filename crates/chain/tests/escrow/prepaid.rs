//! Prepaid balances, for owners and delegates who hold no gas.

use alloy::primitives::{Address, Bytes, hex};
use alloy::providers::{Provider, ProviderBuilder};
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolValue;
use holdback_chain::{
    Balances, Call, Errand, Error, Mined, Refusal, allowance, delegate_of, deploy_test_account, inspect,
    send, simulate,
};
use holdback_protocol::escrow::{Approval, Cancellation, State, Terms};
use holdback_protocol::receipt::{Consent, Signature, Signed};

use crate::stakes::{NEVER, signature, units};
use crate::world::{BUYER_FUNDS, FEE, HOUR, PRICE, World, key, refusal};

const JOB: u128 = PRICE + FEE;

on_both_chains!(
    a_delegate_spends_within_its_caps_and_the_owner_takes_back_the_rest,
    a_deposit_counts_once_and_expires,
    a_smart_account_signs_by_erc_1271_and_a_6492_wrapper_around_junk_is_refused,
    an_owner_with_gas_leaves_without_signing_and_takes_a_refused_refund_along,
);

fn deposit(owner: Address, amount: u128, expiry: u64) -> Errand {
    Errand::Deposit { owner, amount: units(amount), nonce: 1, expiry, signature: Bytes::new() }
}

/// For the key `agent`, with the month's cap ten times the day's.
fn grant(owner: Address, daily: u128, nonce: u64) -> Errand {
    let (delegate, daily_cap, monthly_cap) = (key("agent").address(), units(daily), units(10 * daily));
    Errand::Delegate {
        owner,
        delegate,
        daily_cap,
        monthly_cap,
        nonce,
        expiry: NEVER,
        signature: Bytes::new(),
    }
}

fn reclaim_all(owner: Address) -> Errand {
    Errand::Reclaim { owner, amount: units(u128::MAX), nonce: 1, expiry: NEVER, signature: Bytes::new() }
}

impl World {
    /// Signed with the buyer's key.
    async fn run(&self, errand: Errand) -> Result<Mined, Error> {
        let signed = signature(&self.buyer, errand.signing_hash(&self.deployed).unwrap());
        self.errand(errand.signed(signed)).await
    }

    async fn prepay(&self, owner: Address) {
        self.run(deposit(owner, 10 * JOB, NEVER)).await.unwrap();
        self.run(grant(owner, 2 * JOB, 1)).await.unwrap();
    }

    pub async fn prepaid_job(&self, owner: Address, accepted: bool) -> (Terms, Call) {
        let (deployment, agent) = (self.escrow.deployment(), key("agent"));
        let terms = Terms { buyer: deployment.prepaid_buyer(owner), ..self.terms().await };
        let signature = Signature::Key(signature(&agent, deployment.delegate_hash(&terms)));
        let consent = Consent::Delegate { owner, delegate: agent.address(), signature };
        let acceptance = accepted.then(|| self.signed(&self.provider, self.acceptance(&terms)));
        (terms, Call::Fund { consent, acceptance })
    }

    async fn spend(&self, owner: Address, accepted: bool) -> Result<(Terms, Mined), Error> {
        let (terms, call) = self.prepaid_job(owner, accepted).await;
        self.escrow.relay(&terms, &call).await.map(|mined| (terms, mined))
    }

    async fn cancel_as(&self, signer: &PrivateKeySigner, terms: &Terms) -> Mined {
        let cancellation = self.sign(signer, &Cancellation { jobId: self.id(terms), round: 0 });
        self.escrow.relay(terms, &Call::Cancel(cancellation.into())).await.unwrap()
    }
}

async fn a_delegate_spends_within_its_caps_and_the_owner_takes_back_the_rest(world: World) {
    let (deployment, owner, agent) = (world.escrow.deployment(), world.buyer.address(), key("agent"));
    let day = u64::from(24 * HOUR);
    let midnight = (world.escrow.block_time().await.unwrap() / day + 1) * day;
    world.move_time_to(midnight).await;
    world.prepay(owner).await;

    let (paid, mined) = world.spend(owner, true).await.unwrap();
    assert_eq!(mined.state(), Some(State::Accepted));
    assert_eq!(delegate_of(&world.chain, deployment, world.id(&paid)).await.unwrap(), Some(agent.address()));
    world.grade(&paid, 1, true).await;
    let (cancelled, _) = world.spend(owner, false).await.unwrap();
    assert_eq!(world.cancel_as(&agent, &cancelled).await.payouts.unwrap().buyer, units(JOB));
    assert_eq!(world.balances(owner).await.prepaid, units(9 * JOB));

    let held = allowance(&world.chain, deployment, owner, agent.address()).await.unwrap();
    assert_eq!(
        (held.spent_today, held.monthly_cap, held.left()),
        (units(2 * JOB), units(20 * JOB), units(0))
    );
    let over = refusal(world.spend(owner, true).await).to_string();
    assert!(
        over.contains("needs 2.01 USDC, and the delegate has spent 4.02 USDC of its 4.02 USDC for this day")
    );

    world.move_time_to(midnight + day).await;
    let (later, funded) = world.spend(owner, true).await.unwrap();
    let settled = world.grade(&later, 1, true).await.gas_used;
    println!("prepaid: first funding {}, later {} + settle {settled}", mined.gas_used, funded.gas_used);
    world.run(grant(owner, 0, 2)).await.unwrap();
    let revoked = Refusal::NotDelegate { owner, delegate: agent.address() };
    assert_eq!(refusal(world.spend(owner, true).await), revoked);
    assert_eq!(refusal(world.run(grant(owner, 2 * JOB, 1)).await), Refusal::StaleNonce(2));

    world.run(reclaim_all(owner)).await.unwrap();
    let left = Balances { wallet: units(BUYER_FUNDS - 2 * JOB), ..Balances::default() };
    assert_eq!(world.balances(owner).await, left);
    assert!(inspect::runs_our_escrow(&world.chain, deployment).await.unwrap());
}

async fn a_deposit_counts_once_and_expires(world: World) {
    let (owner, expiry) = (world.buyer.address(), world.escrow.block_time().await.unwrap() + u64::from(HOUR));
    world.move_time_to(expiry - 600).await;
    world.run(deposit(owner, JOB, expiry)).await.unwrap();
    assert!(refusal(world.run(deposit(owner, JOB, expiry)).await).to_string().contains("already used"));
    world.move_time_to(expiry + 1).await;
    assert!(refusal(world.run(deposit(owner, 1, expiry)).await).to_string().contains("expired"));
    assert_eq!(world.balances(owner).await.prepaid, units(JOB));
}

async fn a_smart_account_signs_by_erc_1271_and_a_6492_wrapper_around_junk_is_refused(world: World) {
    let account = deploy_test_account(&world.chain, world.buyer.address()).await.unwrap();
    world.token.mint(account, units(11 * JOB)).await.unwrap();
    let wrapped =
        (Address::repeat_byte(0xfa), Bytes::from("deploy"), Bytes::from([7; 65])).abi_encode_params();
    let junk = Bytes::from([wrapped, hex!("6492").repeat(16)].concat());

    let terms = Terms { buyer: account, ..world.terms().await };
    let pay =
        |bytes| Call::Fund { consent: Consent::Payment(Signature::SmartAccount(bytes)), acceptance: None };
    assert!(matches!(refusal(world.escrow.relay(&terms, &pay(junk.clone())).await), Refusal::Token(_)));
    world.escrow.relay(&terms, &pay(world.authorization(&terms).into())).await.unwrap();
    let forged = world.escrow.relay(&terms, &Call::Cancel(junk.clone())).await;
    assert_eq!(refusal(forged), Refusal::NotSignedBy(account));

    for errand in [deposit(account, JOB, NEVER), grant(account, JOB, 1), reclaim_all(account)] {
        let message = errand.signed(junk.clone()).message(&world.deployed);
        let refused = refusal(simulate(&world.chain, world.relayer.address(), &message).await);
        assert!(refused.to_string().contains("did not sign"), "{refused}");
    }
    world.prepay(account).await;
    let (terms, _) = world.spend(account, true).await.unwrap();
    let approval = Approval { jobId: world.id(&terms), provider: terms.provider, round: 0 };
    let Signed { signature, .. } = world.signed(&world.buyer, approval);
    world.escrow.relay(&terms, &Call::Approve(signature.bytes().clone())).await.unwrap();
    world.run(reclaim_all(account)).await.unwrap();
    assert_eq!(world.balance(account).await, 10 * JOB - PRICE);
}

async fn an_owner_with_gas_leaves_without_signing_and_takes_a_refused_refund_along(world: World) {
    let owner = world.buyer.address();
    world.prepay(owner).await;
    let (terms, _) = world.spend(owner, false).await.unwrap();
    world.token.set_paused(true).await.unwrap();
    world.cancel_as(&world.buyer, &terms).await;
    world.token.set_paused(false).await.unwrap();
    assert_eq!(world.balances(terms.buyer).await.owed, units(JOB));
    assert_eq!(world.balances(owner).await.prepaid, units(10 * JOB));

    let message = reclaim_all(owner).message(&world.deployed);
    assert_eq!(refusal(send(&world.chain, &message).await), Refusal::NotSignedBy(owner));
    world.give_gas(owner).await;
    let own = ProviderBuilder::new().wallet(world.buyer.clone()).connect_provider(world.chain.root().clone());
    send(&own, &message).await.unwrap();
    assert_eq!(world.balance(owner).await, BUYER_FUNDS);
}
