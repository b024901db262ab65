//! One look at a node's jobs: replay each new verdict, and challenge within the budget.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Role};
use holdback_client::{Chain, Client, Error, Wallet};
use holdback_jobs::dossier::Dossier;
use holdback_jobs::examination::{Examination, ExaminationError, Exhibit, Record, Stance, stance};
use holdback_protocol::escrow::{Subject, Terms};
use holdback_protocol::money::Amount;
use serde::Serialize;

use super::memory::{Bond, Checked, Memory};
use super::{Arguments, queue};
use crate::remote::{NODE_PATIENCE, is_refusal, problem_of, replays};
use crate::terminal::{self, hinted};

/// Before a job that this machine could not judge, or could not challenge, is tried again.
const REST: Duration = Duration::from_secs(600);
/// Before a challenge goes past a node that has taken it.
const RELAY_WAIT_MAX: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(200);

pub struct Watcher<'a> {
    arguments: &'a Arguments,
    wallet: &'a Wallet,
    client: Client,
    chain: Chain,
    memory: Memory,
    /// What was last said of each job that is not done with, and when.
    said: HashMap<B256, (News, Instant)>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct News {
    pub job: B256,
    /// None if the job was skipped.
    pub stance: Option<Stance>,
    pub why: String,
    pub action: Action,
    pub bond: Option<Amount>,
    pub problem: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    None,
    Waiting,
    WouldChallenge,
    OverBudget,
    Challenged,
    Failed,
}

impl News {
    fn of(job: &Job, stance: Option<Stance>, why: impl Into<String>) -> Self {
        Self { job: job.id, stance, why: why.into(), action: Action::None, bond: None, problem: None }
    }
}

impl<'a> Watcher<'a> {
    pub async fn start(arguments: &'a Arguments, wallet: &'a Wallet, gas: &Wallet) -> anyhow::Result<Self> {
        let access = &arguments.access;
        let client = access.connect_as(wallet.clone()).await?.with_patience(NODE_PATIENCE);
        let chain = replays::chain(access, &arguments.sending.direct, Some(&client), Some(gas)).await?;
        if chain.deployment() != client.deployment() {
            return Err(hinted(
                "wrong_chain",
                "The node serves another deployment",
                "Check --node and --deployment",
            ));
        }
        let memory = Memory::open("watch", chain.deployment(), wallet.address())?;
        Ok(Self { arguments, wallet, client, chain, memory, said: HashMap::new() })
    }

    pub fn committed(&self) -> Amount {
        self.memory.committed(None)
    }

    /// Returns how many jobs can be challenged.
    pub async fn look(&mut self, tell: &mut impl FnMut(News)) -> anyhow::Result<usize> {
        let now = self.chain.now().await?;
        self.memory.reconcile(&self.chain, self.wallet.address(), now).await?;
        self.memory.save()?;
        let jobs = queue::challengeable(&self.client, now).await?;
        self.said.retain(|id, _| jobs.iter().any(|job| job.id == *id));
        for job in &jobs {
            let is_confirmed =
                self.memory.kept.checked.get(&job.id).is_some_and(|it| it.stance == Stance::Confirmed);
            let is_resting =
                |(news, at): &(News, Instant)| news.action != Action::Waiting && at.elapsed() < REST;
            if is_confirmed || self.said.get(&job.id).is_some_and(is_resting) {
                continue;
            }
            let news = match self.consider(job).await {
                Ok(news) => news,
                Err(error) if matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
                    return Err(error);
                }
                // One job's trouble must not shield those behind it.
                Err(error) => News::of(job, Some(Stance::Doubtful), problem_of(error)),
            };
            if self.said.insert(job.id, (news.clone(), Instant::now())).is_none_or(|(last, _)| last != news) {
                tell(news);
            }
        }
        Ok(jobs.len())
    }

    async fn consider(&mut self, job: &Job) -> anyhow::Result<News> {
        let untrusted = || {
            News::of(job, None, format!("Its arbiter {} is not one that --arbiter names", job.terms.arbiter))
        };
        if !self.trusts_arbiter(&job.terms, job.provider.unwrap_or_default()) {
            return Ok(untrusted());
        }
        let record = Record::read(self.chain.provider(), self.chain.deployed(), &job.terms)
            .await
            .map_err(Error::from)?;
        let Some(record) = record.filter(|record| record.case.is_none()) else {
            return Ok(News::of(job, None, "The chain has no verdict of it to challenge"));
        };
        // The provider was the node's word until now.
        if !self.trusts_arbiter(&job.terms, record.provider) {
            return Ok(untrusted());
        }
        let until = record.since.saturating_add(job.terms.window.into());
        let checked = match self.memory.kept.checked.get(&job.id) {
            Some(checked) if checked.stance == Stance::Refuted => checked.clone(),
            _ => match self.replay(job, &record).await? {
                Some((stance, why)) => Checked { stance, why, until },
                None => return Ok(News::of(job, None, "You may not see all of its work and its tests")),
            },
        };
        self.memory.kept.checked.insert(job.id, checked.clone());
        self.memory.save()?;

        let (news, now) = (News::of(job, Some(checked.stance), &checked.why), self.chain.now().await?);
        let grace = self.arguments.grace.min(job.terms.window / 2);
        Ok(match checked.stance {
            Stance::Confirmed | Stance::Doubtful => news,
            Stance::Unsubstantiated if now < record.since + u64::from(grace) => {
                News { action: Action::Waiting, ..news }
            }
            Stance::Refuted | Stance::Unsubstantiated => self.challenge(&record, until, news).await?,
        })
    }

    /// Whoever picks the arbiter could otherwise bait a challenge, and keep its bond. A party has agreed to it.
    fn trusts_arbiter(&self, terms: &Terms, provider: Address) -> bool {
        let (own, named) = (self.wallet.address(), &self.arguments.arbiters);
        let purse = self.chain.deployment().prepaid_buyer(self.arguments.access.owner.unwrap_or(own));
        let suggested = self.client.node().arbiter.filter(|_| named.is_empty());
        provider == own
            || [own, purse].contains(&terms.buyer)
            || named.iter().chain(&suggested).any(|it| *it == terms.arbiter)
    }

    /// None if this account has no right to what a replay needs.
    async fn replay(&self, job: &Job, record: &Record) -> anyhow::Result<Option<(Stance, String)>> {
        let scratch = replays::scratch_in(&self.memory.folder)?;
        let file = scratch.path().join("download");
        let dossier = match self.client.dossier(job.id, true, &file).await {
            Ok(()) => match Dossier::read(&file, None, scratch.path()) {
                Err(error) if !error.is_the_writers_fault() => return Err(error.into()),
                read => read.ok(),
            },
            Err(error) if !is_refusal(&error) => return Err(error.into()),
            Err(_) if !self.may_see(job, record).await? => return Ok(None),
            Err(_) => None,
        };
        let exhibits =
            Vec::from_iter(dossier.map(|dossier| Exhibit { name: "the node's dossier".into(), dossier }));
        let examination = Examination {
            record,
            exhibits: &exhibits,
            has_verifier_answered: job.terms.verifier == self.client.node().verifier,
            secret: None,
            effort: self.arguments.replaying.effort(true),
            examiner: &replays::examiner(&self.arguments.access)?,
            scratch: scratch.path(),
        };
        let examined = examination.run(self.chain.provider()).await.map_err(|error| match error {
            ExaminationError::Chain(error) => Error::from(error),
            ExaminationError::Scratch(error) => Error::from(error),
        })?;
        let (stance, why) = stance(&examined.findings);
        // The node may show the arbiter less than it showed here.
        if let Some(Exhibit { dossier, .. }) =
            exhibits.into_iter().next().filter(|_| stance == Stance::Refuted)
        {
            let keys =
                record.panel.members.iter().map(|member| member.sealing_key).filter(|key| key.is_usable());
            let dossier = Dossier { statement: String::new(), delivery_key: None, ..dossier };
            dossier.write(&self.memory.dossier(job.id), Some(&keys.collect::<Vec<_>>()))?;
        }
        Ok(Some((stance, why)))
    }

    /// Whether the node owes this account the job's open dossier.
    async fn may_see(&self, job: &Job, record: &Record) -> Result<bool, Error> {
        if job.roles.contains(&Role::Buyer) {
            return Ok(job.public || record.subject == Subject::Pass);
        } else if !job.public && record.provider != self.wallet.address() {
            // A provider who gave the job up still has it in its list, and no right to another's work.
            return Ok(false);
        }
        // The node's summary could call any tests hidden. The signed terms cannot.
        match self.client.spec(job.id).await {
            Ok(spec) => Ok(!spec.tests.hidden),
            Err(Error::Untrusted(_)) => Ok(true),
            Err(error) if is_refusal(&error) => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn challenge(&mut self, record: &Record, until: u64, news: News) -> anyhow::Result<News> {
        let (terms, id, amount) = (&record.terms, news.job, record.panel.bond_for(&record.terms));
        let news = News { bond: Some(amount), ..news };
        let needed = self.memory.committed(Some(id)).units().saturating_add(amount.units());
        if self.arguments.budget.is_some_and(|budget| needed > budget.units()) {
            return Ok(News { action: Action::OverBudget, ..news });
        } else if self.arguments.dry_run {
            return Ok(News { action: Action::WouldChallenge, ..news });
        }
        self.memory.kept.bonds.insert(id, Bond { terms: terms.clone(), amount, until });
        self.memory.save()?;

        let dossier = Some(self.memory.dossier(id)).filter(|file| file.exists());
        // It alleges nothing that the arbiter's own examination would not find.
        let grounds = B256::ZERO;
        let relayed = tokio::time::timeout(RELAY_WAIT_MAX, self.client.challenge(terms, grounds)).await;
        let mut problem = None;
        if self.chain.case(terms).await?.is_none() {
            // The node is the accused, and may sit on it. The court takes one challenge at most, so two cannot both cost.
            let direct = self.chain.challenge(terms, grounds, self.wallet).await.err();
            let of_node = relayed.ok().and_then(Result::err).map(|error| problem_of(error.into()));
            let both = |direct: Error| {
                format!(
                    "{}. Without the node: {}",
                    of_node.unwrap_or("The node did not relay it".into()),
                    problem_of(direct.into())
                )
            };
            problem = direct.map(both);
        }
        if self.chain.case(terms).await?.is_none_or(|case| case.challenger != self.wallet.address()) {
            return Ok(News {
                action: Action::Failed,
                problem: problem.or(Some("Somebody else was first".into())),
                ..news
            });
        }
        if let Some(file) = dossier
            && let Err(error) = self.disclose(id, &file).await
        {
            terminal::note(&format!(
                "The node did not take {}, so send it to the panel: {error}",
                file.display()
            ));
        }
        Ok(News { action: Action::Challenged, ..news })
    }

    /// The node takes a dossier once it has seen the case, a moment after the chain.
    async fn disclose(&self, id: B256, file: &Path) -> Result<(), Error> {
        let began = Instant::now();
        while self.client.job(id).await?.case.is_none() && began.elapsed() < RELAY_WAIT_MAX {
            tokio::time::sleep(POLL).await;
        }
        self.client.disclose(id, file).await.map(drop)
    }
}
