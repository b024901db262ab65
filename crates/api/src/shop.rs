//! What a stock payment client can buy: one verdict, or a funded job. It signs no request, only its payment.

use alloy_primitives::{Address, B256};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Errand, Feedback, Finding, Job, Outcome, schema};

/// What a 402 asks for, in the node's token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub to: Address,
    pub amount: Amount,
}

impl Charge {
    /// How long a payment should stay valid. A verdict is charged only after its grading.
    pub const SECONDS: u64 = 3600;
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSale {
    /// The file that `holdback pack` writes, in base64.
    pub package: String,
    /// The work. Give this or `patch_base64`.
    pub patch: Option<String>,
    pub patch_base64: Option<String>,
    /// An ERC-8183 job that the verdict is to complete or reject.
    pub evaluate: Option<Evaluation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluation {
    #[schema(value_type = schema::Address)]
    pub contract: Address,
    pub job: u64,
    /// The one in which its provider called `submit`.
    #[schema(value_type = schema::Hash)]
    pub transaction: B256,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sale {
    /// Whoever knows it can read the verdict.
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: SaleState,
    #[schema(value_type = schema::Address)]
    pub payer: Address,
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    /// That of the payment.
    #[schema(value_type = Option<schema::Hash>)]
    pub transaction: Option<B256>,
    /// This and the next three are null until it is sold.
    pub outcome: Option<Outcome>,
    pub feedback: Option<Feedback>,
    /// The text of a file for `holdback verify`.
    pub signed_verdict: Option<String>,
    /// The SHA-256 of that envelope's payload.
    #[schema(value_type = Option<schema::Hash>)]
    pub digest: Option<B256>,
    /// The call that decides the ERC-8183 job.
    pub evaluation: Option<Errand>,
    /// Why it is undecided or unpaid.
    pub problems: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SaleState {
    Grading,
    Charging,
    Sold,
    /// There is no verdict, and the payment was not used. On Tempo it is sent back.
    Undecided,
    /// The payment failed after the grading, so the verdict is not shown.
    Unpaid,
}

/// The same one again is the same order. Times are seconds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJobOrder {
    /// 16 to 200 random characters. They keep the order's id from others, and tell two like orders apart.
    pub secret: String,
    /// The file that `holdback pack` writes, in base64.
    pub package: String,
    /// It gets every refund, and can cancel, approve and rate. It need not be the payer.
    #[schema(value_type = schema::Address)]
    pub buyer: Address,
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    /// With none, the job is open.
    #[schema(value_type = Option<schema::Address>)]
    pub provider: Option<Address>,
    /// By default 1.
    #[schema(maximum = 255)]
    pub attempts: Option<u8>,
    /// From the first request to the deadline. By default a day.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub time: Option<u32>,
    /// How long a provider may hold the job. By default until the deadline.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub work_time: Option<u32>,
    /// By default the one that the node suggests. Zero means none.
    #[schema(value_type = Option<schema::Address>)]
    pub arbiter: Option<Address>,
    /// With an arbiter, by default the price if the task is attested, or the job open and its isolation shared.
    #[schema(value_type = Option<schema::Amount>)]
    pub stake: Option<Amount>,
    /// To which a pass wraps the work's key on the chain. By default its secret half is derived from `secret`.
    #[schema(value_type = Option<schema::Key>)]
    pub delivery_key: Option<SealingKey>,
    #[serde(default)]
    pub public: bool,
    #[serde(default)]
    pub shareable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobOrder {
    /// Whoever knows it can read the job and collect its work.
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: OrderState,
    #[schema(value_type = schema::Hash)]
    pub job_id: B256,
    /// Keep them: with them, money can be had back from the escrow and from the deposit address with no node.
    #[schema(value_type = schema::Terms)]
    pub terms: Terms,
    #[schema(value_type = schema::Address)]
    pub deposit_address: Address,
    /// The price, and a fee for each attempt.
    #[schema(value_type = schema::Amount)]
    pub deposit: Amount,
    /// Null until it is paid for.
    pub job: Option<Job>,
}

impl JobOrder {
    pub fn charge(&self) -> Charge {
        Charge { to: self.deposit_address, amount: self.deposit }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OrderState {
    Unpaid,
    Funding,
    /// The job says where it has gone since.
    Funded,
    /// Its deadline passed before it was paid for.
    Expired,
}
