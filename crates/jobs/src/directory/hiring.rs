//! Searches the market, and routes a task to one provider.

use std::collections::BTreeSet;

use alloy::primitives::{Address, B256};
use holdback_api::{GENERAL, Order, Ranking, Reputation, Route, RouteRequest, Search};
use holdback_market::{Chosen, Inquiry, Routing};
use holdback_protocol::money::Amount;
use holdback_protocol::spec::Spec;
use holdback_protocol::task::category_named;
use holdback_trust::routing::{Aim, Exploration};
use serde::{Deserialize, Serialize};

use super::failed;
use crate::denial::{DenialKind, DeskError, Result, missing};
use crate::desk::{Desk, Writing};
use crate::random_bytes;
use crate::stored::row;

pub(super) const ROUTE: &str = "route";
const QUERY_CHARACTERS_MAX: usize = 2000;
const FOUND_MAX: u8 = 100;
const EXCLUDED_MAX: usize = 1000;
/// How many whose stake has gone are passed over in one request.
const REDRAWS_MAX: usize = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct RouteFile {
    pub buyer: Address,
    pub work: B256,
    pub route: Route,
    /// The one job whose fees it waived.
    pub job: Option<B256>,
    /// The day of whose subsidy it holds all attempts' fees, until the job ends.
    pub charged_on: Option<u64>,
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
            let file = RouteFile { buyer: caller, work, route, job: None, charged_on: None };
            return self.save("route", row(ROUTE, file.route.id, 0, &file)).await.map(|_| file.route);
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
}

fn shortened(query: &str) -> String {
    query.trim().chars().take(QUERY_CHARACTERS_MAX).collect()
}

fn invalid(detail: impl Into<String>) -> DeskError {
    DenialKind::Invalid.because("search_invalid", detail, "Mend that and ask again")
}
