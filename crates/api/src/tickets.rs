//! Tickets, the channels that pay for them, and results that can be bought again. Most requests carry many tickets.

use alloy_primitives::{Address, B256, Bytes};
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::Mode;
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::ticket::{self as signed, Payment, SignedBill, SignedVoucher};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Feedback, Outcome, schema};

/// In one request.
pub const TICKETS_MAX: usize = 100;
/// In one request or answer. A single piece of work fits.
pub const WORKS_BYTES_MAX: usize = 8 << 20;
/// The longest `timeout` of a ticket's task. Its fee pays for no more.
pub const TEST_SECONDS_MAX: u32 = 600;

/// All are taken or none. One that the node has already changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTickets {
    /// They have one buyer, one signer and one source.
    #[schema(min_items = 1, max_items = 100)]
    pub tickets: Vec<NewTicket>,
    /// For a channel: at least what it has been charged, what its open tickets may cost, and these.
    #[schema(value_type = Option<schema::SignedVoucher>)]
    pub voucher: Option<SignedVoucher>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTicket {
    #[schema(value_type = schema::Hash)]
    pub task: B256,
    #[schema(value_type = schema::TicketTerms)]
    pub terms: signed::Ticket,
    #[schema(value_type = schema::TicketPayment)]
    pub payment: Payment,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ticket {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: TicketState,
    #[schema(value_type = schema::Mode)]
    pub mode: Mode,
    #[schema(value_type = schema::TicketTerms)]
    pub terms: signed::Ticket,
    /// The buyer's text.
    pub title: String,
    /// Null until it is paid or failed, and for ungraded work.
    pub outcome: Option<Outcome>,
    /// That of its batch.
    #[schema(value_type = Option<schema::Hash>)]
    pub transaction: Option<B256>,
    /// Its channel's, once that has the ticket in it. With it, the provider is paid without the node.
    #[schema(value_type = Option<schema::SignedBill>)]
    pub bill: Option<SignedBill>,
    /// Why it is void.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TicketState {
    /// It waits for its provider.
    Ordered,
    Grading,
    /// It waits for its batch.
    Settling,
    Paid,
    /// Only the fee was charged.
    Failed,
    /// Nothing was charged, and no work is delivered.
    Void,
}

impl TicketState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Paid | Self::Failed | Self::Void)
    }
}

/// A provider's answers. Each is taken or passed over by itself.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    #[schema(min_items = 1, max_items = 100)]
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    #[schema(value_type = schema::Hash)]
    pub ticket: B256,
    /// Null declines the ticket.
    pub work: Option<SignedWork>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedWork {
    /// Sealed to the node, for the ticket's id.
    #[schema(value_type = schema::Hex)]
    pub envelope: Bytes,
    /// On a `Submission` with the ticket's id, the provider as payee, round 0 and attempt 1.
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tickets {
    pub tickets: Vec<Ticket>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultsWanted {
    #[schema(value_type = Vec<schema::Hash>, min_items = 1, max_items = 100)]
    pub tickets: Vec<B256>,
    /// With it, a buyer gets the work that it paid for, sealed to this key.
    #[schema(value_type = Option<schema::Key>)]
    pub delivery_key: Option<SealingKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Results {
    /// In the order asked for. The list stops short once its work comes to 8 MiB.
    pub results: Vec<TicketResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TicketResult {
    pub ticket: Ticket,
    #[schema(value_type = Option<schema::Hex>)]
    pub envelope: Option<Bytes>,
    /// For the provider. A buyer who has paid gets its `left_out` alone.
    pub feedback: Option<Feedback>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChannel {
    #[schema(value_type = schema::ChannelTerms)]
    pub terms: signed::Channel,
    /// The token's `ReceiveWithAuthorization` of deposit and fee, with the channel's id as its nonce.
    #[schema(value_type = schema::Hex)]
    pub authorization: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Channel {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: ChannelState,
    #[schema(value_type = schema::ChannelTerms)]
    pub terms: signed::Channel,
    /// With all top-ups, as the chain has confirmed it.
    #[schema(value_type = schema::Amount)]
    pub deposit: Amount,
    /// What its tickets have been charged, and what the open ones may cost.
    #[schema(value_type = schema::Amount)]
    pub committed: Amount,
    /// Of that, what the chain has paid out.
    #[schema(value_type = schema::Amount)]
    pub settled: Amount,
    /// The highest so far.
    #[schema(value_type = schema::SignedVoucher)]
    pub voucher: SignedVoucher,
    /// The newest.
    #[schema(value_type = Option<schema::SignedBill>)]
    pub bill: Option<SignedBill>,
    /// The node has a transaction on its way for it, or is closing it.
    pub is_pending: bool,
    /// Why the chain refused the last one.
    pub refusal: Option<String>,
    /// All that the node has had mined for it, oldest first, up to the last 100.
    #[schema(value_type = Vec<schema::Hash>)]
    pub transactions: Vec<B256>,
}

impl Channel {
    /// What further tickets may cost.
    pub fn room(&self) -> Amount {
        let left = self.deposit.units().saturating_sub(self.committed.units());
        Amount::from_units(if self.state == ChannelState::Open { left } else { 0 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChannelState {
    Opening,
    Open,
    /// It takes no new ticket, and closes when the open ones have ended.
    Closing,
    Closed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SharedResults {
    /// Exact matches first.
    pub results: Vec<SharedResult>,
}

/// Work that passed on the same base, and that its buyer shares.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SharedResult {
    /// The job's id.
    #[schema(value_type = schema::Hash)]
    pub origin: B256,
    /// It was for this very task. Otherwise it is graded again, and paid for only if it passes.
    pub is_exact: bool,
    /// The first buyer's text.
    pub title: String,
    /// Who signed it.
    #[schema(value_type = schema::Address)]
    pub maker: Address,
    /// Who was paid for it, and gets the royalty. Its maker can name anybody.
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    #[schema(value_type = schema::Amount)]
    pub royalty: Amount,
    /// It needs no stake: it ran under split isolation, or the money is the faucet's.
    pub is_backed: bool,
    /// What its maker locked, if that was under the arbiter that this node suggests.
    #[schema(value_type = schema::Amount)]
    pub stake: Amount,
}
