//! Which jobs a provider wants, and what it lets a stranger's task do.

use std::collections::BTreeSet;

use alloy::primitives::{Address, B256};
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::{Job, Summary};
use holdback_client::{Client, Error, JobView};
use holdback_jobs::examiner::Permissions;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use holdback_protocol::task::category_named;

use crate::remote::ids::Prefix;
use crate::typed::{self, span};

/// Of each list, newest first.
const LISTED_MAX: usize = 5000;
const WHICH: &str = "Which jobs";
const LEAVE: &str = "What a stranger's task may do";

#[derive(clap::Args)]
pub struct Choosing {
    /// Only this job. May be repeated
    #[arg(long = "job", value_name = "ID", help_heading = WHICH)]
    jobs: Vec<Prefix>,
    /// Only tasks of this category. May be repeated
    #[arg(long = "category", value_name = "NAME", value_parser = category_named, help_heading = WHICH)]
    categories: Vec<String>,
    /// Only this buyer's jobs. May be repeated
    #[arg(long = "buyer", value_name = "ADDRESS", value_parser = typed::address, help_heading = WHICH)]
    buyers: Vec<Address>,
    /// The least price
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount, help_heading = WHICH)]
    price_min: Option<Amount>,
    /// The most stake that one job may lock [default: all that is free under its arbiter]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount, help_heading = WHICH)]
    stake_max: Option<Amount>,
    /// The least time that a job must leave for the work
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = typed::seconds, help_heading = WHICH)]
    time_min: u32,
    /// Run its `setup` command with this machine's network, private addresses too
    #[arg(long, help_heading = LEAVE)]
    allow_setup: bool,
    /// Name an image among this machine's files
    #[arg(long, help_heading = LEAVE)]
    allow_image: bool,
    /// Let the agent call the public hosts that it names, beyond those of --allow-host
    #[arg(long, conflicts_with = "allow_private_hosts", help_heading = LEAVE)]
    allow_task_hosts: bool,
    /// The longest that its tests may run [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds, help_heading = LEAVE)]
    test_time_max: Option<u32>,
}

/// The jobs that this account holds, then those that name it, then the open ones. In each group the dearest are first.
pub async fn on_offer(client: &Client) -> Result<Vec<Job>, Error> {
    let lists = [
        (JobView::Provider, State::Accepted),
        (JobView::Provider, State::Funded),
        (JobView::Open, State::Funded),
    ];
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (view, state) in lists {
        let mut jobs: Vec<Job> = client.jobs(view, Some(state)).take(LISTED_MAX).try_collect().await?;
        // An account's list keeps the jobs that it has given up.
        jobs.retain(|job| (job.state == State::Funded || is_held(client, job)) && seen.insert(job.id));
        jobs.sort_by_key(|job| std::cmp::Reverse(job.terms.price));
        all.extend(jobs);
    }
    Ok(all)
}

pub fn is_held(client: &Client, job: &Job) -> bool {
    job.state == State::Accepted && job.provider == Some(client.address())
}

impl Choosing {
    pub fn permissions(&self) -> Permissions {
        crate::remote::replays::permissions(self.allow_setup, self.allow_image, self.test_time_max)
    }

    pub fn names(&self, id: B256) -> bool {
        self.jobs.is_empty() || self.jobs.iter().any(|typed| typed.begins(id))
    }

    /// What speaks against a job's terms.
    pub fn against_terms(&self, client: &Client, job: &Job, payee: Address) -> Option<String> {
        let (terms, stake) = (&job.terms, Amount::from_units(job.terms.stake));
        let due = job.until.filter(|_| is_held(client, job)).unwrap_or(terms.due(client.now()));
        let is_for_another = job.state == State::Funded && ![Address::ZERO, payee].contains(&terms.payee);
        self.against_offer(client, terms.buyer, terms.price, due)
            .or(self
                .stake_max
                .filter(|most| stake > *most)
                .map(|_| format!("Its stake of {stake} is over --stake-max")))
            .or(is_for_another.then(|| format!("It would pay {}, and not you", terms.payee)))
    }

    /// What speaks against a job or a ticket alike.
    pub fn against_offer(&self, client: &Client, buyer: Address, price: u128, due: u64) -> Option<String> {
        let price = Amount::from_units(price);
        let is_buyer = |named: &Address| [*named, client.deployment().prepaid_buyer(*named)].contains(&buyer);
        Some(if !self.buyers.is_empty() && !self.buyers.iter().any(is_buyer) {
            format!("Its buyer {buyer} is not one that --buyer names")
        } else if self.price_min.is_some_and(|least| price < least) {
            format!("Its price of {price} is under --price-min")
        } else if due.saturating_sub(client.now()) < self.time_min.into() {
            format!("It leaves less than the {} of --time-min", span(self.time_min))
        } else {
            return None;
        })
    }

    /// What speaks against a task. `allowed` are the provider's own hosts.
    pub fn against_task(&self, task: &Summary, allowed: &BTreeSet<String>) -> Option<String> {
        let is_wanted = task.category.as_ref().is_some_and(|category| self.categories.contains(category));
        let foreign = task.run.hosts.iter().find(|host| !allowed.iter().any(|own| covers(own, host)));
        Some(if !self.categories.is_empty() && !is_wanted {
            "Its category is not one that --category names".into()
        } else if task.setup && !self.allow_setup {
            "Its `setup` would use this machine's network, which needs --allow-setup".into()
        } else if task.image && !self.allow_image {
            "Its `image` names files on this machine, which needs --allow-image".into()
        } else if let Some(host) = foreign.filter(|_| !self.allow_task_hosts) {
            format!("It lets the agent call {host}, which needs --allow-host or --allow-task-hosts")
        } else if let Some(program) =
            task.command.first().filter(|it| !task.image && !task.setup && is_missing(it))
        {
            format!("Its tests need `{program}`, which is not on this machine's PATH")
        } else {
            return None;
        })
    }
}

/// Whether all that `host` allows is allowed by `own`.
pub fn covers(own: &str, host: &str) -> bool {
    own == host || own.strip_prefix('*').is_some_and(|ending| host.ends_with(ending))
}

/// A name with a slash may be a file of the base.
fn is_missing(program: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    !program.contains('/') && !std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_host_is_covered_only_by_itself_or_a_wildcard_above_it_on_the_same_port() {
        for host in ["a.b.test", "*.b.test", "*.a.b.test"] {
            assert!(covers("*.b.test", host), "{host}");
        }
        for host in ["b.test", "ab.test", "*.test", "a.b.test:22", "a.b.test.c"] {
            assert!(!covers("*.b.test", host), "{host}");
        }
        assert!(covers("b.test", "b.test") && !covers("b.test", "*.b.test") && !covers("b.test", "b.test:1"));
    }
}
