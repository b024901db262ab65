//! What a buyer decides and checks before any job is funded, whoever gets it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use alloy::primitives::{Address, B256, Keccak256};
use holdback_api::{Finding, Task, TaskState};
use holdback_client::{Client, Error, Offer};
use holdback_grader::Project;
use holdback_protocol::digest::Digest;
use holdback_protocol::money::Amount;
use holdback_protocol::task::Pay;
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::RunTerms;

use crate::remote::{Access, waiting};
use crate::terminal::{self, hinted};
use crate::typed;

#[derive(Clone, Copy, clap::Args)]
pub struct Conditions {
    /// How long from now work may be submitted [default: the task's, or 24h]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    deadline: Option<u32>,
    /// How many verdicts to pay for [default: the task's, or 1]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    attempts: Option<u8>,
    /// The most that the node may charge for each attempt [default: the task's, or 0.05 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    fee: Option<Amount>,
    /// How long a provider may hold the job before it loses it [default: until the deadline]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    work_time: Option<u32>,
    /// How long the deciding verdict can be challenged [default: with an arbiter, the node's least; else none]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    window: Option<u32>,
    /// Who rules on a challenge, or `none` [default: the one that the node suggests]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address_or_none)]
    arbiter: Option<Address>,
    /// What the provider must lock. With less than the price, that waits out the window [default: the price for an
    /// attested task or an open job under shared isolation, else 0]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    stake: Option<Amount>,
}

impl Conditions {
    /// Open to anyone.
    pub fn offer(&self, price: Amount, pay: Option<Pay>) -> Offer {
        let usual = Offer::new(price);
        Offer {
            fee_max: self.fee.or(pay.and_then(|pay| pay.fee)).unwrap_or(usual.fee_max),
            attempts: self.attempts.or(pay.map(|pay| pay.attempts)).unwrap_or(usual.attempts),
            deadline: self.deadline.or(pay.map(|pay| pay.deadline_seconds)).unwrap_or(usual.deadline),
            work_time: self.work_time.unwrap_or(usual.work_time),
            window: self.window.unwrap_or(usual.window),
            arbiter: self.arbiter,
            stake: self.stake,
            ..usual
        }
    }

    /// What was typed, or is in `offer`, that only an escrow has.
    pub fn needs_escrow(&self, offer: &Offer) -> Option<&'static str> {
        let is_backed =
            self.arbiter.is_some_and(|it| !it.is_zero()) || self.stake.is_some() || self.window.is_some();
        let needs = [
            (is_backed, "it has an arbiter, stake or a window"),
            (offer.attempts > 1, "it has several attempts"),
        ];
        needs.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    /// The arbiter that was typed, or else the one that the node suggests for such a task.
    pub async fn arbiter(
        &self,
        client: &Client,
        project: &Project,
        has_bond: bool,
    ) -> anyhow::Result<Option<Address>> {
        let is_judged = project.documents().is_some_and(|terms| terms.judge.is_some());
        if is_judged && !client.node().judges {
            terminal::warning(
                "This node has no judge and no reviewer, so it passes any result that meets the task's [checks]",
            );
        }
        let suggested = client.node().tribunal.filter(|_| is_judged).or(client.node().arbiter);
        let arbiter = self.arbiter.or(suggested).filter(|arbiter| !arbiter.is_zero());
        if let Some(arbiter) = arbiter {
            client.panel(arbiter).await?;
        } else if has_bond || self.stake.is_some_and(|stake| stake != Amount::ZERO) {
            let problem = "Stake and a bond need an arbiter to rule on them, and this job has none";
            return Err(hinted("arbiter_missing", problem, "Name one with --arbiter ADDRESS"));
        }
        Ok(arbiter)
    }
}

/// None if the task is not fit to fund, which has then been reported.
pub async fn pin(
    access: &Access,
    client: &Client,
    project: &Project,
    package: &Path,
) -> anyhow::Result<Option<Task>> {
    let task = waiting("Waiting for the node to run the task's tests", client.pin(package)).await?;
    task.warnings.iter().for_each(|warning| eprint!("{}", finding("warning", warning)));
    if let Some(outage) = task.problems.iter().find(|problem| problem.is_of_the_machine()) {
        let problem = format!("The node could not run the task, so no money moved. {}", outage.message);
        return Err(hinted("node_cannot_grade", problem, &*outage.mend));
    } else if task.state == TaskState::Unfit {
        let problems: String = task.problems.iter().map(|problem| finding("problem", problem)).collect();
        access.report(&task, &format!("{problems}The task is not fit to fund, so no money moved"))?;
        return Ok(None);
    }
    if let Some(difference) = task.spec.as_ref().and_then(|spec| project.differs_from(spec)) {
        return Err(Error::Untrusted(format!("it pinned another task than yours: {difference}")).into());
    }
    Ok(Some(task))
}

/// The same for two commands that ask for the same job.
pub fn order(
    client: &Client,
    package: &Path,
    offer: &Offer,
    shown: impl serde::Serialize,
) -> anyhow::Result<Digest> {
    let (mut file, mut hasher, mut chunk) = (File::open(package)?, Keccak256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut chunk)? {
        hasher.update(&chunk[..length]);
    }
    let package: B256 = hasher.finalize();
    // A higher ceiling on the fee asks for no other job.
    let offer = Offer { fee_max: Amount::ZERO, ..*offer };
    let parties = (client.node().verifier, client.address(), client.buyer());
    Ok(Digest::of_json(&(client.deployment(), parties, package, offer, shown)))
}

/// Says what a task's `[run]` needs and lacks, before the task is uploaded.
pub fn check_run(client: &Client, run: &RunTerms, offer: &Offer) -> anyhow::Result<()> {
    let node = client.node();
    let (code, problem, hint) = match run.attested {
        None if !run.calls.is_empty() && node.agents.is_empty() => (
            "run_impossible",
            "Only a recorded run can show the task's calls, and this node runs no agent".into(),
            "Set `attested` under [run], so that a staked provider may record the run",
        ),
        Some(_) if offer.arbiter.is_none() => (
            "arbiter_missing",
            "An attested job needs an arbiter to slash a false claim, and this job has none".into(),
            "Name one with --arbiter ADDRESS, or remove `attested` under [run]",
        ),
        Some(_) if offer.stake == Some(Amount::ZERO) => (
            "stake_required",
            "An attested job needs stake, or a false claim would cost nothing".into(),
            "Leave out --stake, which is then the price",
        ),
        Some(_) if offer.attempts != 1 => (
            "terms_invalid",
            "An attested job has one attempt, so that a false claim cannot be tried again".into(),
            "Leave out --attempts: the provider checks before it submits",
        ),
        Some(asked) if node.levels.iter().all(|level| level.assurance() < asked) => (
            "level_unsupported",
            format!("The task asks for {asked} attestation, which this node cannot check"),
            "Lower `attested` under [run], or use another node",
        ),
        _ => return Ok(()),
    };
    Err(hinted(code, problem, hint))
}

/// Trust must not cost more than it protects.
pub fn check_price(client: &Client, offer: &Offer) -> anyhow::Result<()> {
    let (cost, price) = (client.node().tariff.escrow_cost(offer.attempts), offer.price);
    if cost > price {
        let problem = format!(
            "In an escrow, verification and gas cost about {cost}, which is more than the price of {price}"
        );
        return Err(hinted(
            "price_too_low",
            problem,
            "Raise the price, or let `holdback buy` find a cheaper way to pay",
        ));
    } else if cost.units() > price.units() / 10 {
        terminal::note(&format!(
            "Verification and gas cost about {cost}: over a tenth of the price. See `holdback buy`"
        ));
    }
    Ok(())
}

/// Spares the buyer an upload and a run of the tests. The chain has the last word, also on a delegate's caps.
pub async fn check_money(client: &Client, deposit_units: u128) -> anyhow::Result<()> {
    let (needed, address) = (Amount::from_units(deposit_units), client.address());
    if client.buyer() != address {
        return Ok(());
    }
    let held = client.account(address).await?.wallet;
    if held >= needed {
        return Ok(());
    }
    let hint = match client.node().faucet.is_some_and(|limits| limits.grant != Amount::ZERO) {
        true => "Get test money with `holdback wallet faucet`".into(),
        false => format!(
            "Send it USDC on chain {}, or spend a prepaid balance with --for",
            client.deployment().chain_id
        ),
    };
    Err(hinted("insufficient_funds", format!("The job locks {needed}, and {address} holds {held}"), hint))
}

fn finding(kind: &str, Finding { message, mend, .. }: &Finding) -> String {
    let (problem, log) = message.split_once('\n').unwrap_or((message, ""));
    format!("{kind}: {}\n  {}\n\n{}", printable(problem), printable(mend), terminal::log_tail(log))
}
