//! Pots and panels: what the protocol computes is what the contracts do.

use alloy::primitives::{Address, Bytes};
use holdback_chain::{Errand, Pot, Refusal, is_enrolled};
use holdback_protocol::escrow::{Panel, PanelError, Terms};

use crate::stakes::{NEVER, USDC, WINDOW, arbiter, member, panel, units};
use crate::world::{HOUR, LARGEST, PRICE, World, key, refusal};

on_both_chains!(
    stake_backs_jobs_within_its_pledge_and_then_leaves,
    the_protocol_and_the_contract_agree_on_panels,
);

async fn stake_backs_jobs_within_its_pledge_and_then_leaves(world: World) {
    let (owner, arbiter, expiry) = (key("owner"), arbiter(), NEVER);
    let (account, provider) = (owner.address(), world.provider.address());
    let pledge = async |floor, allowance| {
        let (floor, notice, signature) = (units(floor), HOUR, Bytes::new());
        let errand = |owner, nonce| Errand::Pledge {
            owner,
            arbiter,
            floor,
            allowance,
            notice,
            nonce,
            expiry,
            signature,
        };
        world.as_owner(&owner, errand).await
    };
    let job = async |stake| Terms { payee: account, stake, ..world.staked_terms().await };
    let start = async |terms: &Terms| world.escrow.relay(terms, &world.funding(terms, true)).await;
    assert_eq!(world.pot(&owner).await, Pot::default());
    world.stake(&owner, 10 * USDC).await;
    pledge(7 * USDC, 1).await.unwrap();

    let terms = job(PRICE).await;
    assert_eq!(refusal(start(&terms).await), Refusal::NotEnrolled { owner: account, provider });
    world.enrol_provider(&owner).await;
    assert!(is_enrolled(&world.chain, &world.deployed.deployment, account, provider).await.unwrap());
    let (needed, free) = (units(4 * USDC), world.pot(&owner).await.free());
    assert_eq!(refusal(start(&job(4 * USDC).await).await), Refusal::NotEnoughStake { needed, free });
    start(&terms).await.unwrap();
    assert_eq!(refusal(start(&job(1).await).await), Refusal::AllowanceUsed(1));
    assert_eq!(refusal(pledge(0, 1).await), Refusal::PledgeInUse { field: "floor".into() });
    let window_end = world.grade(&terms, 1, true).await.block_time + u64::from(WINDOW);

    let (amount, signature) = (units(u128::MAX), Bytes::new());
    let unstake = |owner, nonce| Errand::Unstake { owner, arbiter, amount, nonce, expiry, signature };
    world.as_owner(&owner, unstake).await.unwrap();
    let (pot, lock_end) = (world.pot(&owner).await, terms.grading_end() + u64::from(WINDOW));
    assert_eq!([pot.locked, pot.leaving, pot.free()], [PRICE, 10 * USDC, 0].map(units));
    assert_eq!((pot.open, pot.leaves_after, pot.locks[0].until), (1, Some(lock_end), lock_end));
    assert!(pot.locks[0].is_for(world.id(&terms)));
    let depart = || world.errand(Errand::Depart { owner: account, arbiter });
    let release = || world.errand(Errand::Release { owner: account, arbiter, jobs: vec![world.id(&terms)] });
    assert_eq!(refusal(release().await), Refusal::NothingToRelease);

    world.move_time_to(window_end + 1).await;
    assert_eq!(refusal(depart().await), Refusal::TooEarly(lock_end));
    release().await.unwrap();
    depart().await.unwrap();
    assert_eq!(world.balance(account).await, 10 * USDC + 1_940_000);
    assert_eq!(refusal(depart().await), Refusal::NothingToLeave);
}

async fn the_protocol_and_the_contract_agree_on_panels(world: World) {
    let register =
        |panel: &Panel| world.errand(Errand::RegisterPanel { by: Address::ZERO, panel: panel.clone() });
    let found = async |panel: &Panel| {
        holdback_chain::panel(&world.chain, &world.deployed, panel.address()).await.unwrap()
    };
    let of = |seats: &[u8], threshold| {
        let members = seats.iter().map(|seat| member(Address::repeat_byte(*seat))).collect();
        Panel { members, threshold, ..panel() }
    };
    let crowd: Vec<u8> = (1..=16).collect();
    for valid in [
        Panel { ruling_time: HOUR, bond_min: units(1), ..of(&[1], 1) },
        Panel { ruling_time: 30 * 24 * HOUR, bond_min: units(LARGEST), ..of(&crowd[..15], 8) },
        of(&[1, 2], 2),
    ] {
        assert_eq!((valid.validate(), found(&valid).await), (Ok(()), None));
        register(&valid).await.unwrap();
        assert_eq!(found(&valid).await.as_ref(), Some(&valid));
        assert_eq!(refusal(register(&valid).await), Refusal::AlreadyRegistered(valid.address()));
    }
    for (invalid, fault, field) in [
        (of(&[], 1), PanelError::Members, "members"),
        (of(&crowd, 9), PanelError::Members, "members"),
        (of(&[0], 1), PanelError::Members, "members"),
        (of(&[1, 1], 2), PanelError::Members, "members"),
        (of(&[2, 1], 2), PanelError::Members, "members"),
        (of(&[1, 2], 1), PanelError::Threshold, "threshold"),
        (of(&[1, 2], 3), PanelError::Threshold, "threshold"),
        (Panel { ruling_time: HOUR - 1, ..panel() }, PanelError::RulingTime, "rulingTime"),
        (Panel { ruling_time: 30 * 24 * HOUR + 1, ..panel() }, PanelError::RulingTime, "rulingTime"),
        (Panel { bond_min: units(0), ..panel() }, PanelError::BondMin, "bondMin"),
        (Panel { bond_min: units(LARGEST + 1), ..panel() }, PanelError::BondMin, "bondMin"),
    ] {
        assert_eq!(invalid.validate(), Err(fault));
        assert_eq!(refusal(register(&invalid).await), Refusal::InvalidPanel { field: field.into() });
    }

    // The court takes a bond only if the payment that we signed is for exactly its own figure.
    world.open_court().await;
    let dear = Terms { price: 12_345_678, stake: 0, ..world.staked_terms().await };
    world.start(&dear).await;
    world.hold(&dear).await;
    assert_eq!(world.case(&dear).await.unwrap().bond, units(1_234_567));
}
