//! The contract that pays for tickets: its calls as messages, and what it has recorded.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use alloy::rpc::types::{Filter, Log};
use alloy::sol_types::{SolCall, SolConstructor, SolEvent};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::{Channel, Payment, SignedBill, Source, Ticket, TopUp};
use serde::{Deserialize, Serialize};

use crate::bindings::tickets as abi;
use crate::logs::Search;
use crate::send::Contract;
use crate::{Error, Message, endpoint};

/// A channel as the chain has it. All is zero before it opens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// With all top-ups.
    pub deposit: Amount,
    /// Of the last bill that was paid.
    pub earned: Amount,
    pub fees: Amount,
    /// After this second the rest can be withdrawn.
    pub closes_at: Option<u64>,
    pub closed: bool,
}

/// What a batch made of a ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleared {
    Settled {
        passed: bool,
        transaction: B256,
    },
    /// Its payment could not be taken.
    Skipped,
}

/// Only the tickets' verifier can send it. Each comes with whether it passed.
pub fn batch<'a>(
    contract: Address,
    tickets: impl IntoIterator<Item = (&'a Ticket, &'a Payment, bool)>,
) -> Message {
    let entry = |(ticket, payment, passed): (&Ticket, &Payment, bool)| abi::Entry {
        ticket: ticket.into(),
        passed,
        delegate: if payment.source == Source::Wallet { Address::ZERO } else { payment.signer },
        signature: payment.signature.clone(),
    };
    Message::new(contract, abi::settleBatchCall { entries: tickets.into_iter().map(entry).collect() })
}

pub fn open(contract: Address, channel: &Channel, authorization: Bytes) -> Message {
    Message::new(contract, abi::openCall { channel: channel.into(), authorization })
}

pub fn top_up(
    contract: Address,
    channel: &Channel,
    TopUp { amount, expiry, salt, signature }: TopUp,
) -> Message {
    let (channel, amount) = (channel.into(), amount.units());
    Message::new(contract, abi::topUpCall { channel, amount, expiry, salt, authorization: signature })
}

/// It also closes the channel, if the bill does.
pub fn settle(contract: Address, channel: &Channel, signed: &SignedBill) -> Message {
    let bill = abi::Bill {
        earned: signed.earned.units(),
        fees: signed.fees.units(),
        signature: signed.signature.clone(),
        cumulativeAmount: signed.voucher.cumulative_amount.units(),
        voucher: signed.voucher.signature.clone(),
    };
    match signed.closes {
        true => Message::new(contract, abi::closeCall { channel: channel.into(), bill }),
        false => Message::new(contract, abi::settleCall { channel: channel.into(), bill }),
    }
}

pub fn request_close(contract: Address, channel: &Channel, party: Address, signature: Bytes) -> Message {
    Message::new(contract, abi::requestCloseCall { channel: channel.into(), party, signature })
}

pub fn withdraw(contract: Address, channel: &Channel) -> Message {
    Message::new(contract, abi::withdraw_0Call { channel: channel.into() })
}

/// As it is at `depth`, where 1 is the newest block.
pub async fn account(
    provider: &impl Provider,
    contract: Address,
    id: B256,
    depth: u64,
) -> Result<Account, Error> {
    let mut call =
        provider.call(Message::new(contract, abi::accountCall { channelId: id }).request()).latest();
    if depth > 1 {
        call = call.number((provider.get_block_number().await? + 1).saturating_sub(depth));
    }
    let answer = endpoint::in_time(call).await.flatten()?;
    // The contract itself may not lie that deep yet.
    if answer.is_empty() && depth > 1 {
        return Ok(Account::default());
    }
    let found =
        abi::accountCall::abi_decode_returns(&answer).map_err(|_| self::contract(contract).is_wrong())?;
    let [deposit, earned, fees] =
        [found.deposit, found.earned, found.fees].map(|it| Amount::from_units(it.into()));
    let closes_at = Some(found.closesAt.to::<u64>()).filter(|time| *time > 0);
    Ok(Account { deposit, earned, fees, closes_at, closed: found.closed })
}

/// What batches since `first_block` have made of these tickets.
pub async fn cleared_since(
    provider: &impl Provider,
    contract: Address,
    ids: &[B256],
    first_block: u64,
) -> Result<BTreeMap<B256, Cleared>, Error> {
    let (head, mut found) = (provider.get_block_number().await?, BTreeMap::new());
    let kinds = vec![abi::Settled::SIGNATURE_HASH, abi::Skipped::SIGNATURE_HASH];
    let filter = Filter::new().address(contract).event_signature(kinds).topic1(ids.to_vec());
    let logs = Search::new(filter, first_block..=head).all(provider).await?;
    // A ticket that is sent again is skipped, because it was paid.
    for (id, cleared) in logs.iter().filter_map(read) {
        if found.get(&id).is_none_or(|earlier| *earlier == Cleared::Skipped) {
            found.insert(id, cleared);
        }
    }
    Ok(found)
}

pub async fn cleared_in(
    provider: &impl Provider,
    contract: Address,
    id: B256,
    transaction: B256,
) -> Result<Option<Cleared>, Error> {
    let logs = endpoint::receipt(provider, transaction).await?.map(|it| it.logs).unwrap_or_default();
    let ours = logs.iter().filter(|log| log.address() == contract).filter_map(read);
    Ok(ours.filter(|(of, _)| *of == id).map(|(_, cleared)| cleared).next())
}

/// Whether `contract` is, byte for byte, this version's for that escrow.
pub async fn is_ours(provider: &impl Provider, contract: Address, escrow: Address) -> Result<bool, Error> {
    crate::code::runs(provider, contract, creation_code(escrow), &[]).await
}

pub(crate) fn contract(address: Address) -> Contract {
    Contract { address, expected: "Holdback's contract for tickets" }
}

pub(crate) fn creation_code(escrow: Address) -> Vec<u8> {
    [&abi::BYTECODE[..], &abi::constructorCall { escrow }.abi_encode()].concat()
}

fn read(log: &Log) -> Option<(B256, Cleared)> {
    match abi::Settled::decode_log_data_validate(log.data()) {
        Ok(it) => {
            Some((it.ticketId, Cleared::Settled { passed: it.passed, transaction: log.transaction_hash? }))
        }
        Err(_) => {
            abi::Skipped::decode_log_data_validate(log.data()).ok().map(|it| (it.ticketId, Cleared::Skipped))
        }
    }
}
