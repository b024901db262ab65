//! OpenAPI descriptions of tickets and channels.

use utoipa::ToSchema;

use super::{Address, Amount, Hash, Hex};

#[derive(ToSchema)]
pub struct Tariff {
    /// For each attempt of an escrowed job.
    pub verdict: Amount,
    /// For grading a ticket.
    pub grading: Amount,
    /// A ticket's fee also covers 160,000 gas from a wallet and 75,000 from a prepaid balance, and a channel's 250,000.
    pub million_gas: Amount,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Mode {
    Cached,
    Channel,
    Direct,
    Batch,
}

/// EIP-712's `Ticket`. Its hash is the ticket's id.
#[derive(ToSchema)]
pub struct TicketTerms {
    pub work: Hash,
    pub salt: Hash,
    /// The owner of the wallet, prepaid balance or channel that pays.
    pub buyer: Address,
    pub provider: Address,
    pub verifier: Address,
    pub price: Amount,
    pub fee: Amount,
    pub deadline: u64,
    /// Zero, unless a channel pays.
    pub channel: Hash,
    /// Zero, unless this job's result is bought again.
    pub origin: Hash,
    /// The work is paid for ungraded.
    pub trusted: bool,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum PaymentSource {
    /// The buyer signs the token's `ReceiveWithAuthorization`, valid until a day after the deadline, with the ticket's id as its nonce.
    Wallet,
    /// A delegate or the buyer signs `Drawing(address owner,address to,bytes32 purpose,uint256 amount)`.
    Prepaid,
    /// The channel's signer signs the ticket.
    Channel,
}

/// Of the price and the fee, to the node's `tickets` contract.
#[derive(ToSchema)]
pub struct TicketPayment {
    pub source: PaymentSource,
    pub signer: Address,
    pub signature: Hex,
}

/// EIP-712's `Channel`. Its hash is the channel's id.
#[derive(ToSchema)]
pub struct ChannelTerms {
    pub buyer: Address,
    /// The key that signs its tickets and vouchers.
    pub signer: Address,
    pub provider: Address,
    pub verifier: Address,
    pub deposit: Amount,
    pub fee: Amount,
    /// Seconds from a request to close until the rest can be withdrawn.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub notice: u32,
    pub expiry: u64,
    pub salt: Hash,
}

/// `Voucher(bytes32 channelId,uint128 cumulativeAmount)`: the most that the channel's bills may come to.
#[derive(ToSchema)]
pub struct SignedVoucher {
    pub cumulative_amount: Amount,
    pub signature: Hex,
}

/// `Bill(bytes32 channelId,uint128 earned,uint128 fees,bool closes)`, by the verifier.
#[derive(ToSchema)]
pub struct SignedBill {
    pub earned: Amount,
    pub fees: Amount,
    pub closes: bool,
    pub signature: Hex,
    pub voucher: SignedVoucher,
}

/// The token's `ReceiveWithAuthorization`, whose nonce is the Keccak-256 of the channel's id and `salt`.
#[derive(ToSchema)]
pub struct TopUp {
    pub amount: Amount,
    pub expiry: u64,
    pub salt: Hash,
    pub signature: Hex,
}
