//! Searches the market, routes a task to one provider, and waives the fee of a hire that explores.

use std::collections::BTreeSet;

use alloy::primitives::{Address, B256};
use holdback_api::{GENERAL, Order, Ranking, Reputation, Route, RouteRequest, Search};
use holdback_market::{Chosen, Inquiry, Routing};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_protocol::spec::Spec;
use holdback_protocol::task::category_named;
use holdback_trust::routing::{Aim, Exploration};
use serde::{Deserialize, Serialize};

use super::failed;
use crate::denial::{DenialKind, DeskError, Result, missing};
use crate::desk::{Desk, Writing, row};
use crate::file::JobFile;
use crate::{random_bytes, stored};

const ROUTE: &str = "route";
const SUBSIDY: &str = "subsidy";
const QUERY_CHARACTERS_MAX: usize = 2000;
const FOUND_MAX: u8 = 100;
const EXCLUDED_MAX: usize = 1000;
/// How many whose stake has gone are passed over in one request.
const REDRAWS_MAX: usize = 8;
/// One buyer gets this part of a day's subsidy at most.
const BUYERS_SHARE: u128 = 10;
const DAY_SECONDS: u64 = 86_400;

#[derive(Serialize, Deserialize)]
struct RouteFile {
    buyer: Address,
    work: B256,
    route: Route,
    /// The one job whose fees it waived.
    job: Option<B256>,
}

#[derive(Default, Serialize, Deserialize)]
struct Waived {
    day: u64,
    that_day: Amount,
}

impl Desk {
    pub async fn reputation(&self, account: Address) -> Result<Reputation> {
        let now = self.now();
        self.in_market(move |market| Ok(market.ledger().reputation(account, now))).await
    }

    pub async fn search(&self, search: Search) -> Result<Ranking> {
        let Search { query, category, price_max, proof, order, limit } = search;
        let category = category.as_deref().map(category_named).transpose().map_err(invalid)?;
        let limit = Some(limit.unwrap_or(10)).filter(|limit| (1..=FOUND_MAX).contains(limit));
        let limit = limit.ok_or_else(|| invalid(format!("`limit` is from 1 to {FOUND_MAX}")))?;
        let query = shortened(&query);
        let order = order.unwrap_or(if query.is_empty() { Order::Value } else { Order::Match });
        let embedding = self.embed(Vec::from_iter((!query.is_empty()).then(|| query.clone()))).await?.pop();
        let (fee, now, semantic) = (self.parts.policy.fee, self.now(), self.model().is_some());
        self.in_market(move |market| {
            let (query, embedding, category) = (&*query, embedding.as_ref(), category.as_deref());
            let inquiry =
                Inquiry { query, embedding, category, input_bytes: None, price_max, proof, fee, now };
            Ok(Ranking {
                semantic,
                order,
                providers: market.search(&inquiry, order, limit.into()).map_err(failed)?,
            })
        })
        .await
    }

    /// Chooses a provider for one of the caller's tasks, and records why.
    pub async fn route(&self, caller: Address, request: RouteRequest) -> Result<Route> {
        if request.attempts == 0 || request.exclude.len() > EXCLUDED_MAX {
            return Err(invalid(format!(
                "`attempts` is at least 1, and `exclude` holds at most {EXCLUDED_MAX}"
            )));
        }
        let task = self.task(caller, request.task).await?;
        let (work, spec) = task.work.zip(task.spec).ok_or_else(|| {
            DenialKind::Conflict.because(
                "task_unfit",
                "The task is being pinned, or is not fit to fund",
                "Read the task",
            )
        })?;
        // With one chance, the buyer has more to lose than a fee.
        let drawn = request.explore
            && !request.one_chance
            && self.waive(&mut Writing::default(), caller, request.attempts).await?;
        let seed = random_bytes()[..6].iter().fold(0, |seed, byte| seed << 8 | u64::from(*byte));
        let mut exclude: BTreeSet<Address> = request.exclude.iter().copied().chain([caller]).collect();
        for _ in 0..REDRAWS_MAX {
            let Some(Chosen { chosen, leader, considered, best }) =
                self.choose(&spec, &request, &exclude, drawn, seed).await?
            else {
                break;
            };
            if !self.is_still_staked(chosen.provider).await? {
                exclude.insert(chosen.provider);
                continue;
            }
            let fee = if chosen.provider == leader { self.parts.policy.fee } else { Amount::ZERO };
            let route = Route {
                id: random_bytes().into(),
                time: self.now(),
                request,
                seed,
                drawn,
                chosen,
                leader,
                fee,
                considered,
                best,
            };
            let (file, mut writing) =
                (RouteFile { buyer: caller, work, route, job: None }, Writing::default());
            writing.batch.put(row(ROUTE, file.route.id, 0, stored::encode(&file)));
            return self.commit("route", writing).await.map(|_| file.route);
        }
        let category = spec.category.as_deref().unwrap_or(GENERAL);
        let detail = format!(
            "No provider of `{category}` is left who is present, within {} and has a record for its price",
            request.budget
        );
        Err(DenialKind::Conflict.because(
            "no_provider",
            detail,
            "See who there is with `holdback search`, and pick one",
        ))
    }

    pub async fn recorded_route(&self, caller: Address, id: B256) -> Result<Route> {
        let file = self.document::<RouteFile>(ROUTE, id).await?.filter(|(_, file)| file.buyer == caller);
        file.map(|(_, file)| file.route).ok_or_else(|| missing("route", id))
    }

    async fn choose(
        &self,
        spec: &Spec,
        request: &RouteRequest,
        exclude: &BTreeSet<Address>,
        drawn: bool,
        seed: u64,
    ) -> Result<Option<Chosen>> {
        let (fee, now, exclude) = (self.parts.policy.fee, self.now(), exclude.clone());
        let fees = fee.units().saturating_mul(request.attempts.into());
        let price_max = Some(Amount::from_units(request.budget.units().saturating_sub(fees)));
        let query =
            shortened(&format!("{}\n{}", spec.title, spec.description.as_deref().unwrap_or_default()));
        let (embedding, category) = (self.embed(vec![query.clone()]).await?.pop(), spec.category.clone());
        let input_bytes = Some(holdback_market::input_bytes(spec));
        // Calls can be shown only by a recorded run. Any other attested task also takes plain work.
        let proof = spec.run.attested.filter(|_| !spec.run.calls.is_empty()).map(Into::into);
        let aim = if request.one_chance { Aim::Success } else { Aim::PerDollar };
        let exploration = if drawn { Exploration::Hopeful } else { Exploration::Off };
        self.in_market(move |market| {
            let (query, embedding, category) =
                (&*query, embedding.as_ref(), Some(category.as_deref().unwrap_or(GENERAL)));
            let inquiry = Inquiry { query, embedding, category, input_bytes, price_max, proof, fee, now };
            market.route(&inquiry, &Routing { exclude: &exclude, aim, exploration, seed }).map_err(failed)
        })
        .await
    }

    /// Whether these terms may offer less than the node's fee: a trial's may, and those that follow a route that explores.
    pub(crate) async fn is_fee_waived(&self, caller: Address, terms: &Terms) -> Result<bool> {
        Ok(caller == self.verifier() || self.waiver(caller, terms).await?.is_some())
    }

    /// Counts a job's waived fees against the subsidy, in the transaction that posts it.
    pub(crate) async fn draw_subsidy(
        &self,
        writing: &mut Writing,
        caller: Address,
        job: &JobFile,
    ) -> Result<()> {
        if job.terms.verifierFee >= self.parts.policy.fee.units() || caller == self.verifier() {
            return Ok(());
        }
        match self.waiver(caller, &job.terms).await? {
            Some((_, RouteFile { job: Some(_), .. })) => Ok(()),
            Some((version, file)) if self.waive(writing, caller, job.terms.attempts).await? => {
                let file = RouteFile { job: Some(job.id), ..file };
                writing.batch.put(row(ROUTE, file.route.id, version, stored::encode(&file)));
                Ok(())
            }
            _ => {
                let detail = "The subsidy that was to meet this job's fees is spent";
                Err(DenialKind::Conflict.because("subsidy_spent", detail, "Ask for another route"))
            }
        }
    }

    async fn waiver(&self, caller: Address, terms: &Terms) -> Result<Option<(u64, RouteFile)>> {
        let follows = |RouteFile { buyer, work, route, job }: &RouteFile| {
            (*buyer, *work, route.chosen.provider, route.chosen.price.units())
                == (caller, terms.work, terms.provider, terms.price)
                && route.fee == Amount::ZERO
                && terms.attempts <= route.request.attempts
                && job.is_none_or(|job| job == self.deployment().job_id(terms))
        };
        Ok(self.document(ROUTE, terms.salt).await?.filter(|(_, file)| follows(file)))
    }

    /// Returns whether today's subsidy has room for the fees of so many attempts, and if so takes them in `writing`.
    async fn waive(&self, writing: &mut Writing, buyer: Address, attempts: u8) -> Result<bool> {
        let (policy, today) = (&self.parts.policy, self.parts.clock.own() / DAY_SECONDS);
        let (fees, cap) =
            (policy.fee.units().saturating_mul(attempts.into()), policy.directory.subsidy_daily.units());
        for (id, cap) in [("node".into(), cap), (format!("buyer/{buyer:x}"), cap / BUYERS_SHARE)] {
            let (version, waived) = self.document::<Waived>(SUBSIDY, &id).await?.unwrap_or_default();
            let total = fees.saturating_add(if today > waived.day { 0 } else { waived.that_day.units() });
            if total > cap {
                return Ok(false);
            }
            let waived = Waived { day: today.max(waived.day), that_day: Amount::from_units(total) };
            writing.batch.put(row(SUBSIDY, id, version, stored::encode(&waived)));
        }
        Ok(true)
    }
}

fn shortened(query: &str) -> String {
    query.trim().chars().take(QUERY_CHARACTERS_MAX).collect()
}

fn invalid(detail: impl Into<String>) -> DeskError {
    DenialKind::Invalid.because("search_invalid", detail, "Mend that and ask again")
}
