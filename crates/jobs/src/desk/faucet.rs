//! The faucet, and the limits on jobs that are paid with its credits.
//!
//! Each count is a versioned record, written in the transaction of what it counts. So it is exact across requests,
//! processes and restarts.

use std::net::IpAddr;
use std::time::{Duration, UNIX_EPOCH};

use alloy::primitives::{Address, B256};
use holdback_api::{Errand, Tier};
use holdback_chain::mint_message;
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::errands::{errand_id, outbox_id};
use super::{Desk, Writing};
use crate::clock::DAY_SECONDS;
use crate::denial::{DenialKind, Result};
use crate::file::JobFile;
use crate::stored::{self, row};

const FAUCET: &str = "faucet";

/// What an account, a network address or the whole node has been given.
#[derive(Default, Serialize, Deserialize)]
struct Given {
    day: u64,
    that_day: Amount,
    in_all: Amount,
}

impl Given {
    /// A clock that is set back starts no new day.
    fn and(&self, grant: Amount, today: u64) -> Self {
        let more = |given: Amount| Amount::from_units(given.units().saturating_add(grant.units()));
        let that_day = if today > self.day { grant } else { more(self.that_day) };
        Self { day: today.max(self.day), that_day, in_all: more(self.in_all) }
    }
}

impl Desk {
    /// Mints one grant for each `request`. `address` is where the request came from.
    pub async fn faucet(&self, caller: Address, request: B256, address: IpAddr) -> Result<Errand> {
        let policy = &self.parts.policy;
        if policy.tier != Tier::Faucet || policy.faucet.grant.units() == 0 {
            let hint = "Send the wallet some of the node's token";
            return Err(DenialKind::Missing.because("no_faucet", "This node has no faucet", hint));
        }
        let mint = mint_message(self.deployment().token, caller, policy.faucet.grant);
        let id = errand_id(request, &mint);
        if self.fate(&outbox_id(caller, id)).await?.is_none() {
            self.rehearse(&mint).await?;
        }
        // All grants write the node's count, so side by side they would only undo each other.
        let _turn = self.faucet_turn.lock().await;
        loop {
            // Counted first: a twin that is stored after the look below then makes this write fail.
            let counted = self.count_grant(caller, address).await;
            if self.fate(&outbox_id(caller, id)).await?.is_some() {
                return self.errand(caller, id, Duration::ZERO).await;
            }
            let mut writing = counted?;
            writing.batch.enqueue(outbox_id(caller, id), stored::encode(&mint));
            self.commit("errand", writing).await?;
        }
    }

    async fn count_grant(&self, caller: Address, address: IpAddr) -> Result<Writing> {
        // Anybody can move a test chain's clock.
        let (limits, now) = (self.parts.policy.faucet, self.parts.clock.own());
        let address = self.parts.keys.pseudonym(address);
        let counts = [
            (format!("account/{caller:x}"), "one account", limits.account_daily, Some(limits.account_total)),
            (format!("address/{address:x}"), "one network address", limits.address_daily, None),
            ("node".to_owned(), "all callers together", limits.node_daily, None),
        ];
        let mut writing = Writing::default();
        for (id, whom, daily, total) in counts {
            let (version, given) = self.document::<Given>(FAUCET, &id).await?.unwrap_or_default();
            let given = given.and(limits.grant, now / DAY_SECONDS);
            if let Some(total) = total.filter(|total| given.in_all > *total) {
                let detail =
                    format!("The faucet gives {whom} {total} in all, and this one has had its share");
                let hint =
                    "Waiting brings no more. Earn credits as a provider, or go on at a node with real money";
                return Err(DenialKind::Forbidden.because("faucet_spent", detail, hint));
            } else if given.that_day > daily {
                let tomorrow = (given.day + 1) * DAY_SECONDS;
                let detail = format!("The faucet gives {whom} {daily} a day, and today's is used up");
                let hint = format!("Come back at {}", utc(tomorrow));
                return Err(DenialKind::Later { seconds: tomorrow - now }.because(
                    "faucet_limit",
                    detail,
                    hint,
                ));
            }
            writing.batch.put(row(FAUCET, id, version, &given));
        }
        Ok(writing)
    }

    pub(super) fn check_faucet_price(&self, terms: &Terms) -> Result<()> {
        let (policy, price) = (&self.parts.policy, Amount::from_units(terms.price));
        let most = policy.faucet.price_max;
        if policy.tier != Tier::Faucet || price <= most {
            return Ok(());
        }
        let detail = format!("A job that is paid in test money may cost {most} here, not {price}");
        Err(DenialKind::Invalid.because("faucet_price", detail, "Lower `pay.price`, or --price"))
    }

    /// Takes one of its buyer's places for a job that is being posted.
    pub(super) async fn count_faucet_job(&self, writing: &mut Writing, file: &JobFile) -> Result<()> {
        let policy = &self.parts.policy;
        if policy.tier != Tier::Faucet {
            return Ok(());
        }
        let buyer = file.payer();
        let (id, most) = (format!("jobs/{buyer:x}"), policy.faucet.open_jobs_max as usize);
        let (version, mut jobs) = self.document::<Vec<B256>>(FAUCET, &id).await?.unwrap_or_default();
        jobs.retain(|job| *job != file.id);
        // Ended jobs are struck off only when their places are needed, which keeps this off the way of their ending.
        if jobs.len() >= most {
            let open = self.still_open(jobs).await?;
            if open.len() >= most {
                let detail = format!("One buyer may have {most} jobs open that are paid in test money");
                let first = open.iter().map(|file| file.terms.deadline).min();
                let due =
                    first.map(|time| format!(". The first is due at {}", utc(time))).unwrap_or_default();
                let hint = format!("Cancel one, or come back when one has ended{due}");
                return Err(DenialKind::Conflict.because("faucet_jobs", detail, hint));
            }
            jobs = open.iter().map(|file| file.id).collect();
        }
        jobs.push(file.id);
        writing.batch.put(row(FAUCET, id, version, &jobs));
        Ok(())
    }

    async fn still_open(&self, jobs: Vec<B256>) -> Result<Vec<JobFile>> {
        let mut open = Vec::new();
        for id in jobs {
            let file = self.unless_damaged(id, self.file(id).await)?.flatten();
            open.extend(file.filter(|file| !file.standing().has_ended() && !file.was_refused()));
        }
        Ok(open)
    }
}

fn utc(seconds: u64) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds))
}
