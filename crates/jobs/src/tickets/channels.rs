//! Keeps a channel's books, and watches the chain so that its bill is paid before a party can close it alone.

mod file;

use std::time::Duration;

use alloy::primitives::{Address, B256, keccak256};
use holdback_api::Page;
use holdback_api::tickets::{Channel, ChannelState, NewChannel};
use holdback_chain::{Message, tickets};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::{SignedBill, SignedVoucher, TopUp};
use tokio::time::Instant;

pub(super) use self::file::ChannelFile;
use self::file::{Step, shelf};
use super::file::TicketFile;
use super::invalid;
use crate::denial::{DenialKind, DeskError, Result, missing, only};
use crate::desk::{Desk, Paging, Writing, outbox_id};
use crate::duties::Fate;
use crate::stored::{self, CHANNEL};

/// The node may be down for half of it and lose nothing.
const NOTICE_SECONDS_MIN: u32 = 3600;

impl Desk {
    pub async fn open_channel(
        &self,
        caller: Address,
        NewChannel { terms, authorization }: NewChannel,
    ) -> Result<Channel> {
        self.require_companions()?;
        let (id, fee) = (self.counter().hash(&terms), self.parts.policy.tariff().channel_fee());
        if caller != terms.buyer {
            return Err(only("its buyer", "open a channel"));
        }
        loop {
            let known = self.find_channel(id).await?;
            if let Some(file) =
                known.as_ref().filter(|file| file.state() != ChannelState::Closed || file.chain.closed)
            {
                return Ok(file.view());
            } else if terms.verifier != self.verifier() {
                return Err(invalid("The channel names another verifier than this node", "Name this node's"));
            } else if terms.fee < fee.units() {
                return Err(invalid(
                    format!("This node's fee for a channel is {fee}"),
                    "Read its tariff again",
                ));
            } else if terms.notice < NOTICE_SECONDS_MIN {
                return Err(invalid("This node needs a notice of an hour or more", "Raise it"));
            }
            let message = tickets::open(self.parts.deployed.tickets, &terms, authorization.clone());
            let rehearsal = self.rehearse(&message).await;
            let revision = known.map_or(0, |file| file.revision);
            // A twin of this request may have been mined meanwhile.
            if self.find_channel(id).await?.map_or(0, |file| file.revision) != revision {
                continue;
            }
            rehearsal?;
            let file = ChannelFile::new(id, revision, terms.clone(), self.now());
            if let Some(file) = self.store_channel(file, Some(message)).await? {
                return Ok(file.view());
            }
        }
    }

    pub async fn top_up_channel(&self, caller: Address, id: B256, top_up: TopUp) -> Result<Channel> {
        loop {
            let mut file = self.channel_for(caller, id).await?;
            if caller != file.terms.buyer {
                return Err(only("its buyer", "top a channel up"));
            } else if file.last_top_up == Some(top_up.salt) {
                return Ok(file.view());
            } else if file.state() != ChannelState::Open {
                return Err(not_open(&file));
            } else if file.sending.is_some() {
                let detail = "The channel has a transaction on its way";
                return Err(DenialKind::Busy.because("unconfirmed", detail, "Send this again in a moment"));
            }
            let message = tickets::top_up(self.parts.deployed.tickets, &file.terms, top_up.clone());
            self.rehearse(&message).await?;
            (file.last_top_up, file.used_at, file.refusal) = (Some(top_up.salt), self.now(), None);
            if let Some(file) = self.store_channel(file, Some(message)).await? {
                return Ok(file.view());
            }
        }
    }

    pub async fn close_channel(&self, caller: Address, id: B256) -> Result<Channel> {
        loop {
            let file = ChannelFile { is_closing: true, ..self.channel_for(caller, id).await? };
            if let Some(file) = self.store_channel(file, None).await? {
                return Ok(file.view());
            }
        }
    }

    /// Waits up to `patience` for it to have nothing pending.
    pub async fn channel(&self, caller: Address, id: B256, patience: Duration) -> Result<Channel> {
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        loop {
            let channel = self.channel_for(caller, id).await?.view();
            if !channel.is_pending || Instant::now() >= end {
                return Ok(channel);
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
        }
    }

    pub async fn channels(&self, caller: Address, paging: Paging) -> Result<Page<Channel>> {
        self.page(&shelf(caller), None, paging, |file: ChannelFile| Some(file.view())).await
    }

    pub(super) async fn reserve_in_channel(
        &self,
        writing: &mut Writing,
        tickets: &[&mut TicketFile],
        total: u128,
        voucher: Option<&SignedVoucher>,
    ) -> Result<()> {
        let (id, signer) = (tickets[0].terms.channel, tickets[0].payment.signer);
        self.channel_for(signer, id).await?;
        let mut file = self.fresh_channel(id).await?;
        let (terms, needed) = (&file.terms, Amount::from_units(file.committed() + total));
        if signer != terms.signer {
            return Err(only("the channel's signer", "order tickets in it"));
        } else if tickets
            .iter()
            .any(|it| (it.terms.buyer, it.terms.provider) != (terms.buyer, terms.provider))
        {
            return Err(invalid(
                "A channel's tickets have its buyer and its provider",
                "Open another for this provider",
            ));
        } else if file.state() != ChannelState::Open {
            return Err(not_open(&file));
        } else if needed > file.confirmed_deposit {
            let detail = format!(
                "The tickets need {}, and the channel has {} left",
                Amount::from_units(total),
                file.view().room()
            );
            return Err(DenialKind::Conflict.because(
                "insufficient_funds",
                detail,
                "Add to it with `holdback channel top-up`",
            ));
        }
        if let Some(voucher) = voucher.filter(|it| it.cumulative_amount > file.voucher.cumulative_amount) {
            if !self.counter().is_signers(terms, voucher) {
                let detail = format!("The key {signer} did not sign this voucher");
                return Err(DenialKind::Invalid.because(
                    "signature_invalid",
                    detail,
                    "A channel's signer is a plain key",
                ));
            }
            file.voucher = voucher.clone();
        }
        if file.voucher.cumulative_amount < needed {
            let detail = format!("The channel's voucher must come to {needed}");
            return Err(DenialKind::Conflict.because(
                "voucher_short",
                detail,
                "Read the channel, and sign another",
            ));
        }
        (file.reserved, file.used_at) = (Amount::from_units(file.reserved.units() + total), self.now());
        file.stage(writing, self.now());
        Ok(())
    }

    pub(super) async fn tend_channel(&self, id: B256) -> Result<()> {
        let mut file = self.channel_file(id).await?;
        // Read before the chain, which then shows what the transaction did.
        if let Some(name) = file.sending {
            match self.fate(&outbox_id(self.verifier(), name)).await? {
                Some(Fate::Waiting | Fate::Flying(_)) => return Ok(()),
                Some(Fate::Mined { transaction, .. }) => file.landed(transaction),
                Some(Fate::Failed { setback, .. }) => file.refused(setback.reason, self.now()),
                None => file.sending = None,
            }
        }
        self.look_at(&mut file).await?;
        let (contract, worth_settling) =
            (self.parts.deployed.tickets, self.parts.policy.tariff().channel_fee());
        let message = file.next_step(self.now(), worth_settling).map(|step| {
            (file.is_final, file.settled_at) = (file.is_final || step == Step::Close, self.now());
            tickets::settle(contract, &file.terms, &self.sign_bill(&file, file.is_final))
        });
        self.store_channel(file, message).await.map(drop)
    }

    /// It is known that nobody can close it alone for a while yet, or else that somebody has begun to.
    pub(super) async fn fresh_channel(&self, id: B256) -> Result<ChannelFile> {
        let mut file = self.channel_file(id).await?;
        if self.now() >= file.next_look() + file.look_seconds() {
            self.look_at(&mut file).await?;
        }
        Ok(file)
    }

    pub(super) fn sign_bill(&self, file: &ChannelFile, closes: bool) -> SignedBill {
        let (earned, fees, voucher) = (file.earned, file.fees, file.voucher.clone());
        let bill = SignedBill { earned, fees, closes, voucher, signature: Default::default() };
        SignedBill { signature: self.parts.keys.sign_hash(self.counter().bill_hash(file.id, &bill)), ..bill }
    }

    pub(super) async fn channel_file(&self, id: B256) -> Result<ChannelFile> {
        self.find_channel(id).await?.ok_or_else(|| missing("channel", id))
    }

    async fn find_channel(&self, id: B256) -> Result<Option<ChannelFile>> {
        Ok(self.document(CHANNEL, id).await?.map(|(revision, file)| ChannelFile { revision, ..file }))
    }

    async fn channel_for(&self, caller: Address, id: B256) -> Result<ChannelFile> {
        let file = self.find_channel(id).await?;
        file.filter(|file| file.parties().contains(&caller)).ok_or_else(|| missing("channel", id))
    }

    /// Money counts once it is confirmed, and a request to close at once.
    async fn look_at(&self, file: &mut ChannelFile) -> Result<()> {
        let (chain, deployed, now) = (&self.parts.chain, &self.parts.deployed, self.now());
        file.chain = tickets::account(chain, deployed.tickets, file.id, 1).await?;
        let confirmed = match deployed.confirmations {
            1 => file.chain,
            depth => tickets::account(chain, deployed.tickets, file.id, depth).await?,
        };
        (file.confirmed_deposit, file.is_over, file.seen_at) = (confirmed.deposit, confirmed.closed, now);
        Ok(())
    }

    /// None if another writer got there first.
    async fn store_channel(
        &self,
        mut file: ChannelFile,
        message: Option<Message>,
    ) -> Result<Option<ChannelFile>> {
        let mut writing = Writing::default();
        if let Some(message) = message {
            let name = keccak256([&file.id[..], &file.revision.to_be_bytes()].concat());
            writing.batch.enqueue(outbox_id(self.verifier(), name), stored::encode(&message));
            file.sending = Some(name);
        }
        file.stage(&mut writing, self.now());
        Ok(self.commit("channel", writing).await?.then_some(file))
    }
}

fn not_open(file: &ChannelFile) -> DeskError {
    let detail = format!("The channel is {}", stored::name_of(file.state()));
    DenialKind::Conflict.because("wrong_state", detail, "Wait for it to open, or open another")
}
