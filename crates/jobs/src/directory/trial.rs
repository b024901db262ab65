//! A provider's trial is an ordinary job, which the node posts for the token's smallest unit and no fee.

use std::fs::{self, File};
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Posting, TaskState, Tier};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature};
use serde::{Deserialize, Serialize};

use super::{blocking, trial_task};
use crate::clock::DAY_SECONDS;
use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::{Desk, Writing};
use crate::random_bytes;
use crate::stored::row;

const TRIALS: &str = "trials";
/// For one owner. Each costs the operator the gas of a job.
const DAILY_MAX: u32 = 20;
const ATTEMPTS: u8 = 3;
const PATIENCE: Duration = Duration::from_secs(40);
const PIN_POLL: Duration = Duration::from_millis(50);
/// A test token pays for a million trials with this.
const MINTED: Amount = Amount::from_units(1_000_000);

#[derive(Default, Serialize, Deserialize)]
struct Trials {
    day: u64,
    count: u32,
}

impl Desk {
    /// The caller's trial that is under way or was passed, or else a new one.
    pub async fn trial(&self, caller: Address) -> Result<Job> {
        let provider = self.check_in(caller).await?;
        let file = self.listing(caller).await?.1;
        if let Some(id) = file.trial
            && let Some(job) = self.file(id).await?
            && job.standing().state != State::Refunded
            && !job.was_refused()
        {
            return self.job(caller, id, PATIENCE / 2).await;
        } else if !file.is_staked() {
            let short = provider.problems.into_iter().rfind(|problem| problem.code != "trial_missing");
            let (problem, mend) = short.map(|it| (it.message, it.mend)).unwrap_or_default();
            return Err(DenialKind::Conflict.because(
                "stake_short",
                format!("A trial comes after the stake. {problem}"),
                mend,
            ));
        }
        self.count_trial(file.signed.manifest.owner).await?;
        let posting = tokio::time::timeout(PATIENCE, self.trial_posting(caller)).await;
        let posting = posting
            .map_err(|_| DenialKind::Busy.because("busy", "The trial is not ready", "Ask again"))??;
        let id = self.deployment().job_id(&posting.terms);
        // Noted first, so that no job is posted which would not count.
        loop {
            let ((version, mut file), mut writing) = (self.listing(caller).await?, Writing::default());
            file.trial = Some(id);
            file.write(&mut writing, version);
            if self.commit("listing", writing).await? {
                break;
            }
        }
        self.post(self.verifier(), posting).await?;
        let funded = async {
            while self.file(id).await?.is_some_and(|job| job.moves.is_empty() && !job.requests.is_empty()) {
                tokio::time::sleep(PIN_POLL).await;
            }
            Ok::<_, DeskError>(())
        };
        tokio::time::timeout(PATIENCE / 4, funded).await.unwrap_or(Ok(()))?;
        self.job(caller, id, Duration::ZERO).await
    }

    async fn count_trial(&self, owner: Address) -> Result<()> {
        loop {
            let (version, trials) = self.document::<Trials>(TRIALS, owner).await?.unwrap_or_default();
            let now = self.parts.clock.own();
            let day = trials.day.max(now / DAY_SECONDS);
            let count = 1 + if day == trials.day { trials.count } else { 0 };
            if count > DAILY_MAX {
                let (detail, seconds) =
                    (format!("One owner gets {DAILY_MAX} trials a day"), (day + 1) * DAY_SECONDS - now);
                return Err(DenialKind::Later { seconds }.because(
                    "trials_spent",
                    detail,
                    "Come back after midnight UTC",
                ));
            }
            if self.save("listing", row(TRIALS, owner, version, &Trials { day, count })).await? {
                return Ok(());
            }
        }
    }

    async fn trial_posting(&self, provider: Address) -> Result<Posting> {
        self.afford_trial().await?;
        let (node, scratch) = (self.verifier(), tempfile::TempDir::new_in(&self.parts.scratch)?);
        let folder = scratch.path().to_owned();
        let package = blocking(move || Ok(trial_task::pack(&folder, random_bytes())?)).await?;
        let mut task =
            self.upload(node, Digest::of(&fs::read(&package)?).0.into(), File::open(&package)?).await?;
        while task.state == TaskState::Pinning {
            tokio::time::sleep(PIN_POLL).await;
            task = self.task(node, task.id).await?;
        }
        let Some((work, grading_time)) = task.work.zip(task.grading_time_min) else {
            let why = task.problems.first().map(|problem| problem.message.clone()).unwrap_or_default();
            return Err(DenialKind::Conflict.because(
                "no_trial",
                format!("This node cannot run a trial: {why}"),
                "Tell its operator",
            ));
        };
        let terms = Terms {
            work,
            salt: random_bytes().into(),
            buyer: node,
            provider,
            verifier: node,
            price: 1,
            attempts: ATTEMPTS,
            deadline: self.now() + DAY_SECONDS,
            gradingTime: grading_time,
            ..Terms::default()
        };
        let consent = Consent::Payment(Signature::Key(
            self.parts.keys.sign_hash(self.deployment().funding_hash(&terms)),
        ));
        let delivery_key = self.parts.keys.sealing_key();
        Ok(Posting {
            task: task.id,
            terms,
            consent,
            delivery_key,
            acceptance: None,
            tender: None,
            public: false,
            shareable: false,
        })
    }

    async fn afford_trial(&self) -> Result<()> {
        let (node, token) = (self.verifier(), self.deployment().token);
        if holdback_chain::balance_of(&self.parts.chain, token, node).await? > Amount::ZERO {
            return Ok(());
        } else if self.parts.policy.tier == Tier::Faucet
            && let Ok(mint) = self
                .send_for(node, B256::from(random_bytes()), holdback_chain::mint_message(token, node, MINTED))
                .await
        {
            return self.errand(node, mint.id, PATIENCE).await.map(drop);
        }
        let hint = format!("Send a cent to {node}, which pays for 10,000 trials");
        Err(DenialKind::Conflict.because(
            "no_trial",
            "The node's wallet has nothing to pay a trial with",
            hint,
        ))
    }
}
