//! An arbiter, stake and motions for a `World`, and a ledger of who has what.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B256, Bytes, keccak256};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::{Case, Errand, Error, Mined, Motion, Pot, send};
use holdback_protocol::escrow::{Member, Panel, Party, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use serde_json::json;

use crate::world::{HOUR, PRICE, World, key};

pub const USDC: u128 = 1_000_000;
pub const BOND: u128 = USDC / 2;
pub const WINDOW: u32 = 48 * HOUR;
pub const NEVER: u64 = u64::MAX;

pub fn units(count: u128) -> Amount {
    Amount::from_units(count)
}

pub fn signature(signer: &PrivateKeySigner, hash: B256) -> Bytes {
    signer.sign_hash_sync(&hash).unwrap().as_bytes().into()
}

/// In the panel's order.
pub fn members() -> [PrivateKeySigner; 3] {
    let mut members = ["one member", "another member", "a third member"].map(key);
    members.sort_by_key(PrivateKeySigner::address);
    members
}

pub fn member(address: Address) -> Member {
    Member { address, sealing_key: SealingKey(keccak256(address).0) }
}

/// Two of three.
pub fn panel() -> Panel {
    let members = members().iter().map(|it| member(it.address())).collect();
    Panel { members, threshold: 2, ruling_time: 72 * HOUR, bond_min: units(BOND) }
}

pub fn arbiter() -> Address {
    panel().address()
}

impl World {
    /// Registers the panel, stakes 30 USDC for the provider and 10 for the verifier, and gives out money for bonds.
    pub async fn open_court(&self) {
        self.errand(Errand::RegisterPanel { by: Address::ZERO, panel: panel() }).await.unwrap();
        self.stake(&self.provider, 30 * USDC).await;
        self.stake(&self.verifier, 10 * USDC).await;
        for account in [self.provider.address(), key("challenger").address()] {
            self.token.mint(account, units(10 * BOND)).await.unwrap();
        }
    }

    pub async fn errand(&self, errand: Errand) -> Result<Mined, Error> {
        let relayed: Errand = serde_json::from_value(json!(errand)).unwrap();
        send(&self.chain, &relayed.message(&self.deployed)).await
    }

    /// Signs and sends the errand that `make` gives for the owner's address and next nonce.
    pub async fn as_owner(
        &self,
        owner: &PrivateKeySigner,
        make: impl FnOnce(Address, u64) -> Errand,
    ) -> Result<Mined, Error> {
        let errand = make(owner.address(), self.pot(owner).await.nonce + 1);
        let signed = signature(owner, errand.signing_hash(&self.deployed).unwrap());
        self.errand(errand.signed(signed)).await
    }

    pub async fn try_stake(&self, owner: &PrivateKeySigner, amount: u128) -> Result<Mined, Error> {
        let (arbiter, amount, signature) = (arbiter(), units(amount), Bytes::new());
        self.token.mint(owner.address(), amount).await.unwrap();
        self.as_owner(owner, |owner, nonce| Errand::Stake {
            owner,
            arbiter,
            amount,
            nonce,
            expiry: NEVER,
            signature,
        })
        .await
    }

    pub async fn stake(&self, owner: &PrivateKeySigner, amount: u128) -> Mined {
        self.try_stake(owner, amount).await.unwrap()
    }

    pub async fn enrol_provider(&self, owner: &PrivateKeySigner) {
        let (provider, signature) = (self.provider.address(), Bytes::new());
        let enrol =
            |owner, nonce| Errand::Enrol { owner, provider, enrolled: true, nonce, expiry: NEVER, signature };
        self.as_owner(owner, enrol).await.unwrap();
    }

    pub async fn pot(&self, owner: &PrivateKeySigner) -> Pot {
        holdback_chain::pot(&self.chain, &self.deployed.deployment, owner.address(), arbiter()).await.unwrap()
    }

    /// A new job whose pass is paid at once.
    pub async fn staked_terms(&self) -> Terms {
        let (arbiter, disputes) = (arbiter(), self.deployed.court);
        Terms { arbiter, disputes, stake: PRICE, window: WINDOW, ..self.terms().await }
    }

    pub async fn motion(&self, terms: &Terms, motion: Motion) -> Result<Mined, Error> {
        let relayed: Motion = serde_json::from_value(json!(motion)).unwrap();
        send(&self.chain, &relayed.message(terms)).await
    }

    pub async fn pay_for(
        &self,
        terms: &Terms,
        motion: Motion,
        payer: &PrivateKeySigner,
    ) -> Result<Mined, Error> {
        let hash =
            motion.signing_hash(&self.deployed.deployment, terms, payer.address(), panel().bond_for(terms));
        self.motion(terms, motion.signed(signature(payer, hash.unwrap()))).await
    }

    pub async fn challenge(&self, terms: &Terms, by: &PrivateKeySigner) -> Result<Mined, Error> {
        let (challenger, grounds) = (by.address(), keccak256("grounds"));
        let challenge = Motion::Challenge { challenger, grounds, expiry: NEVER, signature: Bytes::new() };
        self.pay_for(terms, challenge, by).await
    }

    pub async fn hold(&self, terms: &Terms) -> Mined {
        let hold =
            Motion::Hold { round: 0, submission: keccak256("patch"), expiry: NEVER, signature: Bytes::new() };
        self.pay_for(terms, hold, &self.provider).await.unwrap()
    }

    /// A ruling that the members in `seats` have signed.
    pub fn ruling(&self, terms: &Terms, pays: bool, fault: Party, seats: &[usize]) -> Motion {
        let (findings, wrapped_key) =
            (keccak256("findings"), if pays { [7; 80].into() } else { Bytes::new() });
        let unsigned = Motion::Rule { pays, fault, findings, wrapped_key, signatures: Vec::new() };
        let hash =
            unsigned.signing_hash(&self.deployed.deployment, terms, Address::ZERO, Amount::ZERO).unwrap();
        members().iter().enumerate().fold(unsigned, |ruling, (seat, member)| {
            ruling.signed(if seats.contains(&seat) { signature(member, hash) } else { Bytes::new() })
        })
    }

    /// The first and the last member rule.
    pub async fn rule(&self, terms: &Terms, pays: bool, fault: Party) -> Mined {
        self.motion(terms, self.ruling(terms, pays, fault, &[0, 2])).await.unwrap()
    }

    pub async fn case(&self, terms: &Terms) -> Option<Case> {
        holdback_chain::case(&self.chain, &self.deployed.deployment, terms).await.unwrap()
    }

    /// Every wallet, pot and contract that a job can touch, once the fees are collected.
    pub async fn holdings(&self) -> Holdings {
        self.escrow.collect(self.verifier.address()).await.unwrap();
        let (deployment, [first, second, third]) =
            (&self.deployed.deployment, members().map(|it| it.address()));
        let named = ["buyer", "provider", "verifier", "challenger", "treasury", "judges"];
        let others = [
            ("first member", first),
            ("second member", second),
            ("third member", third),
            ("escrow", deployment.escrow),
            ("vault", deployment.vault()),
            ("court", self.deployed.court),
            ("reserve", deployment.reserve),
        ];
        let mut holdings = BTreeMap::new();
        for (name, account) in named.map(|name| (name, key(name).address())).into_iter().chain(others) {
            holdings.insert(name, self.balance(account).await);
        }
        let (provider, verifier) = (self.pot(&self.provider).await, self.pot(&self.verifier).await);
        assert_eq!(holdings.remove("vault"), Some(provider.balance.units() + verifier.balance.units()));
        holdings.extend([
            ("provider's pot", provider.balance.units()),
            ("verifier's pot", verifier.balance.units()),
        ]);
        Holdings(holdings)
    }
}

pub struct Holdings(BTreeMap<&'static str, u128>);

impl Holdings {
    /// Whoever is not named must have what they had.
    #[track_caller]
    pub fn assert_changed_by(&self, after: &Self, expected: &[(&'static str, i128)]) {
        let changes = self.0.iter().map(|(name, before)| (*name, after.0[name] as i128 - *before as i128));
        let changes: BTreeMap<_, _> = changes.filter(|(_, change)| *change != 0).collect();
        assert_eq!(changes, expected.iter().copied().collect());
    }
}
