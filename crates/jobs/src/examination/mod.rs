//! Holds a disputed or decided job against strangers' dossiers and against replays on this machine.
//!
//! [`Examination::run`] gathers [`Findings`]. [`conclude`] turns them into a ruling to propose, and [`stance`] into a
//! watcher's choice. `docs/disputes.md` gives the rules.

mod body;
mod briefing;
mod conclusion;
mod findings;
mod record;
mod sifting;
#[cfg(test)]
mod tests;
mod vouching;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use alloy::primitives::{B256, Bytes};
use alloy::providers::Provider;
use holdback_protocol::escrow::Subject;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::sealed::{Envelope, SealingKey, SealingSecret};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{Extract, Shown};
use serde::{Deserialize, Serialize};

pub use self::body::Opened;
pub use self::briefing::Briefing;
pub use self::conclusion::{Conclusion, Proposal, Stance, conclude, stance};
use self::findings::FINDINGS_VERSION;
pub use self::findings::{BodyState, Doubt, Findings, Part, Replay, Statement, Suspicion, Trial, Word};
pub use self::record::Record;
use self::sifting::{Sifted, sift};
use self::vouching::Vouchings;
use crate::dossier::Dossier;
use crate::examiner::{Answer, Examiner, Permissions, Question, files};

/// Fewer replays prove no falsehood.
pub const REPLAYS_MIN: u8 = 3;
/// The code of the fault for a package that is not the signed task.
pub(crate) const OTHER_TASK: &str = "other_task";
/// Packages of the signed task that are replayed. They can differ in what the terms do not pin, such as the reference.
const PACKAGES_MAX: usize = 4;

/// A dossier, and where it came from.
pub struct Exhibit {
    pub name: String,
    pub dossier: Dossier,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    pub permissions: Permissions,
    /// At most. Fewer run when the first ones bear the record out.
    pub replays: u8,
    /// One replay that bears the record out is enough.
    pub stops_at_agreement: bool,
    /// Replay at the time of the grading, where this machine can.
    pub sets_clock: bool,
}

/// What the grader's process is told for [`Question::Replay`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    pub(crate) spec: Spec,
    pub(crate) effort: Effort,
    /// Whether the record says that the work passes.
    pub(crate) expected: bool,
    /// Unix seconds.
    pub(crate) graded_between: (u64, u64),
    pub(crate) runtime: Option<String>,
    /// Steps of the run that made the work. That cannot be repeated, so its calls are taken from the record.
    pub(crate) shown: Vec<Shown>,
    /// A provider vouched for a pass, so its stake is at issue.
    pub(crate) is_vouched: bool,
}

impl Rehearsal {
    /// For [`Trial::refutes_claim`]. The times, in Unix seconds, are those of the submission and of the verdict.
    pub(crate) fn of_claim(
        spec: Spec,
        extract: &Extract,
        effort: Effort,
        graded_between: (u64, u64),
    ) -> Self {
        let shown = extract.shown.clone();
        Self { spec, effort, expected: true, graded_between, runtime: None, shown, is_vouched: true }
    }
}

pub struct Examination<'a> {
    pub record: &'a Record,
    /// The verifier's first, if it gave one.
    pub exhibits: &'a [Exhibit],
    /// Whether the verifier's node was asked for its dossier and answered, if only to refuse.
    pub has_verifier_answered: bool,
    /// Opens work that is sealed to the panel.
    pub secret: Option<&'a SealingSecret>,
    pub effort: Effort,
    pub examiner: &'a dyn Examiner,
    /// A folder on the dossiers' file system.
    pub scratch: &'a Path,
}

/// The findings, and the things that they are about.
pub struct Examined {
    pub findings: Findings,
    pub work: Option<Vec<u8>>,
    /// The work as a party sealed it, if `secret` opens that.
    pub envelope: Option<Envelope>,
    pub spec: Option<Spec>,
    pub evidence: Option<Evidence>,
    /// What a provider's own grader is said to have seen.
    pub claimed: Option<Evidence>,
    /// The run that made the work, if `secret` opens that.
    pub body: Option<Opened>,
    /// The unpacked task, in the scratch folder.
    pub task: Option<PathBuf>,
    /// What the last replay printed.
    pub log: String,
    /// What the dossiers say is the buyer's key. The chain cannot confirm it.
    pub delivery_keys: Vec<SealingKey>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExaminationError {
    #[error(transparent)]
    Chain(#[from] holdback_chain::Error),
    #[error("the scratch folder failed: {0}")]
    Scratch(#[from] io::Error),
}

/// What became of the packages.
#[derive(Default)]
struct Tried {
    trial: Option<Trial>,
    trouble: Option<String>,
    task: Option<PathBuf>,
}

impl Examination<'_> {
    /// `chain` is asked only whether a provider's smart account signed, and where a draw was committed.
    pub async fn run(&self, chain: &impl Provider) -> Result<Examined, ExaminationError> {
        let record = self.record;
        let committed = self.committed_claim(chain).await?;
        let mut sifted = sift(record, self.exhibits, self.secret, committed);
        let mut vouchings = self.vouchings(chain, committed, &mut sifted).await?;
        let Tried { trial, trouble, task } = self.try_packages(&mut sifted, &vouchings).await?;
        let is_tried = sifted.spec.is_some() && sifted.work.is_some();
        let has_task =
            if is_tried { trial.is_some() || trouble.is_some() } else { !sifted.packages.is_empty() };
        let has_verdict = sifted.verdict.is_some() || record.subject != Subject::Hold;
        let parts = [
            (Part::Spec, sifted.spec.is_some()),
            (Part::Task, has_task),
            (Part::Work, sifted.work.is_some()),
            (Part::Evidence, sifted.evidence.is_some() || !has_verdict),
            (Part::Claim, committed.is_some() == record.committed.is_some()),
        ];
        let trouble = trouble.filter(|_| trial.is_none());
        let mut trial = trial.unwrap_or_default();
        if sifted.evidence.iter().flat_map(|evidence| &evidence.runs).any(|run| run.ending.was_cut_short()) {
            trial.doubts.insert(Doubt::CutShortThere);
        }
        let log = std::mem::take(&mut trial.log);
        if let Some(changes) = trial.changes.take() {
            vouchings.compare(&changes);
        }
        let Vouchings { word, body, claimed, contradiction, suspicions, .. } = vouchings;
        let findings = Findings {
            version: FINDINGS_VERSION,
            job: record.job_id(),
            subject: record.subject,
            has_verdict,
            is_evidence_due: record.is_evidence_due(),
            has_verifier_answered: self.has_verifier_answered,
            has_grounds: record.has_grounds(),
            has_hidden_tests: sifted.spec.as_ref().is_some_and(|spec| spec.tests.hidden),
            missing: parts.into_iter().filter_map(|(part, is_there)| (!is_there).then_some(part)).collect(),
            contradiction: sifted.contradiction(record).or(contradiction),
            word,
            suspicions,
            is_work_unsigned: record.subject == Subject::Fail
                && !self.is_signed(chain, &sifted.signatures).await?,
            trouble,
            trial,
            statements: sifted.statements,
            set_aside: sifted.set_aside,
        };
        let Sifted { work, envelope, spec, evidence, delivery_keys, .. } = sifted;
        Ok(Examined { findings, work, envelope, spec, evidence, claimed, body, task, log, delivery_keys })
    }

    async fn is_signed(
        &self,
        chain: &impl Provider,
        signatures: &[(B256, Bytes)],
    ) -> Result<bool, holdback_chain::Error> {
        for (hash, signature) in signatures {
            if self.record.is_providers(chain, *hash, signature).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn try_packages(&self, sifted: &mut Sifted, vouchings: &Vouchings) -> io::Result<Tried> {
        let mut tried = Tried::default();
        let (Some(spec), Some(work)) = (&sifted.spec, &sifted.work) else { return Ok(tried) };
        let word = vouchings.word.as_ref();
        let rehearsal = Rehearsal {
            spec: spec.clone(),
            effort: self.effort,
            expected: self.record.subject == Subject::Pass || word.is_some_and(|word| !word.is_audited),
            graded_between: self.record.graded_between(sifted.verdict.as_ref()),
            runtime: sifted.runtime(),
            shown: vouchings.shown.clone(),
            is_vouched: word.is_some(),
        };
        let (mut replayed, mut does_reference_fail) = (0, false);
        for (name, package) in &sifted.packages {
            let folder = tempfile::tempdir_in(self.scratch)?.keep();
            fs::hard_link(package, folder.join(files::PACKAGE))?;
            fs::write(folder.join(files::WORK), work)?;
            match self.examiner.ask(&folder, Question::Replay(rehearsal.clone().into())).await {
                Answer::Replayed(trial) => {
                    does_reference_fail |= trial.reference_passes == Some(false);
                    if tried.add(trial) {
                        tried.task = Some(folder.join(files::TASK));
                    }
                    replayed += 1;
                }
                other => {
                    let problem = other.into_problem();
                    sifted
                        .set_aside
                        .push(format!("{name}: its package was not replayed: {}", problem.message));
                    if ![OTHER_TASK, "tests_hidden"].contains(&&*problem.code) {
                        tried.trouble.get_or_insert(format!("{} ({})", problem.message, problem.code));
                        tried.task.get_or_insert(folder.join(files::TASK));
                    }
                }
            }
            // While a slash is at stake, every party's package gets its chance to bear the record out.
            let is_settled = |trial: &Trial| {
                let some_ended = |passed| trial.replays.iter().any(|replay| replay.passed == passed);
                is_faithful(&trial.doubts)
                    && some_ended(rehearsal.expected)
                    && (word.is_none() || some_ended(true))
            };
            if replayed == PACKAGES_MAX || tried.trial.as_ref().is_some_and(is_settled) {
                break;
            }
        }
        // A provider's package has no reference, and disclosing it must not cost the provider this doubt.
        if let Some(trial) =
            tried.trial.as_mut().filter(|it| word.is_some() && does_reference_fail && it.fails_throughout())
        {
            trial.doubts.insert(Doubt::ReferenceFails);
        }
        Ok(tried)
    }
}

impl Tried {
    /// Trials whose packages behave as pinned count together, and before any other. Returns whether it now leads.
    fn add(&mut self, trial: Trial) -> bool {
        match &mut self.trial {
            Some(_) if !is_faithful(&trial.doubts) => false,
            Some(kept) if is_faithful(&kept.doubts) => {
                kept.replays.extend(trial.replays);
                kept.doubts.extend(trial.doubts);
                kept.passes_with_more_time = kept.passes_with_more_time.max(trial.passes_with_more_time);
                false
            }
            slot => {
                *slot = Some(trial);
                true
            }
        }
    }
}

fn is_faithful(doubts: &BTreeSet<Doubt>) -> bool {
    !doubts.contains(&Doubt::NotAsPinned) && !doubts.contains(&Doubt::ReferenceFails)
}
