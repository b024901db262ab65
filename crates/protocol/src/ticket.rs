//! Tickets: jobs too small for an escrow of their own, paid for in a batch or through a channel.
//!
//! `contracts/src/interfaces/ITickets.sol` is the other half. All is signed in the escrow's domain, but the payments
//! from a wallet.

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use alloy_sol_types::{SolStruct, SolValue, sol};
use serde::{Deserialize, Serialize};

use crate::escrow::{Deployment, ReceiveWithAuthorization, Separator, Submission, units};
use crate::money::Amount;
use crate::pricing::Mode;
use crate::receipt::is_by_key;

/// How long after its deadline a ticket's payment can be taken.
pub const PAYABLE_SECONDS: u64 = 24 * 3600;
pub const WORK_BYTES_MAX: usize = 4 << 20;

sol! {
    /// What a buyer orders. Its hash is the ticket's id.
    #[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Ticket {
        /// SHA-256 of the pinned task.
        bytes32 work;
        bytes32 salt;
        /// The owner of the wallet, prepaid balance or channel that pays.
        address buyer;
        address provider;
        address verifier;
        #[serde(with = "units")]
        uint128 price;
        /// The verifier's, for a pass or a fail.
        #[serde(with = "units")]
        uint128 fee;
        uint64 deadline;
        /// The channel that pays, or zero.
        bytes32 channel;
        /// The job whose result is bought again, or zero.
        bytes32 origin;
        /// The work is paid for ungraded.
        bool trusted;
    }

    /// Money set aside for one provider. Its hash is the channel's id.
    #[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Channel {
        address buyer;
        /// The key that signs its tickets and vouchers.
        address signer;
        address provider;
        address verifier;
        #[serde(with = "units")]
        uint128 deposit;
        /// The verifier's, for the channel's gas, on top of the deposit.
        #[serde(with = "units")]
        uint128 fee;
        /// Seconds from a request to close until the rest can be withdrawn.
        uint32 notice;
        /// It must open before this second.
        uint64 expiry;
        bytes32 salt;
    }

    /// Signed by a channel's signer: the most that its bills may come to.
    struct Voucher {
        bytes32 channelId;
        uint128 cumulativeAmount;
    }

    /// Signed by a channel's verifier.
    struct Bill {
        bytes32 channelId;
        uint128 earned;
        uint128 fees;
        bool closes;
    }

    /// Signed by a channel's buyer or provider, to start its notice.
    struct Closing {
        bytes32 channelId;
    }

    /// Signed by a delegate or an owner, to let `to` take `amount` from a prepaid balance once.
    struct Drawing {
        address owner;
        address to;
        bytes32 purpose;
        uint256 amount;
    }
}

/// How the buyer pays for a ticket and agrees to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Payment {
    pub source: Source,
    /// The buyer for a wallet, a delegate or the buyer for a prepaid balance, and a channel's signer.
    pub signer: Address,
    /// On [`Counter::payment_hash`].
    pub signature: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Wallet,
    Prepaid,
    Channel,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedVoucher {
    pub cumulative_amount: Amount,
    pub signature: Bytes,
}

/// All that a channel owes so far. Whoever holds it can have that paid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedBill {
    /// The prices of the tickets that passed.
    pub earned: Amount,
    pub fees: Amount,
    pub closes: bool,
    pub signature: Bytes,
    pub voucher: SignedVoucher,
}

/// More money for a channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TopUp {
    pub amount: Amount,
    pub expiry: u64,
    pub salt: B256,
    /// The buyer's, on [`Counter::top_up_hash`].
    pub signature: Bytes,
}

impl Ticket {
    /// What is set aside for it.
    pub fn total(&self) -> u128 {
        self.price.saturating_add(self.fee)
    }

    pub fn mode(&self, source: Source) -> Mode {
        match source {
            _ if !self.origin.is_zero() => Mode::Cached,
            Source::Wallet => Mode::Direct,
            Source::Prepaid => Mode::Batch,
            Source::Channel => Mode::Channel,
        }
    }

    /// What its provider signs.
    pub fn submission(&self, id: B256, content: B256) -> Submission {
        Submission { jobId: id, provider: self.provider, payee: self.provider, round: 0, attempt: 1, content }
    }
}

impl SignedBill {
    pub fn total(&self) -> u128 {
        self.earned.units().saturating_add(self.fees.units())
    }
}

/// The contract that pays for one escrow's tickets, and the hashes that are signed for it.
#[derive(Clone, Debug)]
pub struct Counter<'a> {
    deployment: &'a Deployment,
    pub address: Address,
    separator: Separator,
}

impl<'a> Counter<'a> {
    pub fn new(deployment: &'a Deployment, address: Address) -> Self {
        Self { deployment, address, separator: Separator::of(deployment) }
    }

    /// For a ticket or a channel, its id.
    pub fn hash(&self, message: &impl SolStruct) -> B256 {
        self.separator.hash(message)
    }

    pub fn payment_hash(&self, id: B256, ticket: &Ticket, source: Source) -> B256 {
        let amount = U256::from(ticket.total());
        match source {
            Source::Channel => id,
            Source::Prepaid => {
                self.hash(&Drawing { owner: ticket.buyer, to: self.address, purpose: id, amount })
            }
            Source::Wallet => self.authorization_hash(
                ticket.buyer,
                ticket.total(),
                ticket.deadline.saturating_add(PAYABLE_SECONDS),
                id,
            ),
        }
    }

    /// What the buyer signs to open a channel.
    pub fn opening_hash(&self, channel: &Channel) -> B256 {
        let amount = channel.deposit.saturating_add(channel.fee);
        self.authorization_hash(channel.buyer, amount, channel.expiry, self.hash(channel))
    }

    pub fn top_up_hash(&self, channel: &Channel, top_up: &TopUp) -> B256 {
        let nonce = keccak256((self.hash(channel), top_up.salt).abi_encode());
        self.authorization_hash(channel.buyer, top_up.amount.units(), top_up.expiry, nonce)
    }

    pub fn voucher_hash(&self, channel: B256, amount: Amount) -> B256 {
        self.hash(&Voucher { channelId: channel, cumulativeAmount: amount.units() })
    }

    pub fn bill_hash(&self, channel: B256, bill: &SignedBill) -> B256 {
        let (earned, fees) = (bill.earned.units(), bill.fees.units());
        self.hash(&Bill { channelId: channel, earned, fees, closes: bill.closes })
    }

    pub fn is_signers(&self, channel: &Channel, voucher: &SignedVoucher) -> bool {
        let hash = self.voucher_hash(self.hash(channel), voucher.cumulative_amount);
        is_by_key(channel.signer, hash, &voucher.signature)
    }

    /// Whether the contract would take its signatures.
    pub fn honours(&self, channel: &Channel, bill: &SignedBill) -> bool {
        bill.total() <= bill.voucher.cumulative_amount.units()
            && (bill.total() == 0 || self.is_signers(channel, &bill.voucher))
            && is_by_key(channel.verifier, self.bill_hash(self.hash(channel), bill), &bill.signature)
    }

    /// What `from` signs to pay this contract from its wallet.
    fn authorization_hash(&self, from: Address, amount: u128, end: u64, nonce: B256) -> B256 {
        let (value, end) = (U256::from(amount), U256::from(end));
        ReceiveWithAuthorization {
            from,
            to: self.address,
            value,
            validAfter: U256::ZERO,
            validBefore: end,
            nonce,
        }
        .eip712_signing_hash(&self.deployment.token_domain())
    }
}
