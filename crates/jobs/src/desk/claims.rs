//! Takes a provider's trajectory and its claim that the work passes, and shows them to those who may see them.

use std::fs::File;
use std::io::{Read, Seek};

use alloy::primitives::{Address, B256};
use holdback_api::{Claim, Disclosed, Summary};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms, Vouching};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{BODY_HEADER, JobBinding, check_claim};
use holdback_protocol::verdict::Decision;

use super::Desk;
use super::submitting::next_entry;
use crate::denial::{DenialKind, DeskError, Result, missing, only, wrong_state};
use crate::file::{Draw, JobFile, Lodged, RunBlob, Traced, Upload};
use crate::stored::blob;
use crate::{random_bytes, system_time};

/// Ten times what the largest panel needs.
const KEYS_BYTES_MAX: usize = 16 << 10;
const SIGNATURE_BYTES_MAX: usize = 32 << 10;

impl Desk {
    /// Refuses terms under which no claim, and no run, could count here.
    pub(super) async fn admit_run(&self, terms: &Terms, task: &Summary) -> Result<()> {
        let invalid = |detail: &str, hint| Err(DenialKind::Invalid.because("terms_invalid", detail, hint));
        let Some(wanted) = task.run.attested else {
            if task.run.calls.is_empty() || self.parts.policy.agents.is_some() {
                return Ok(());
            }
            let detail = "Only a recorded run can show the task's calls, and this node runs no agent";
            return invalid(detail, "Set `run.attested`, so that a staked provider may record the run");
        };
        let levels = self.parts.policy.auditing.allowed.levels();
        if !terms.is_disputable() || terms.stake == 0 {
            let detail = "An attested job needs an arbiter and stake: a false claim would cost nothing";
            Err(DenialKind::Invalid.because("stake_required", detail, "Give both, or remove `run.attested`"))
        } else if terms.attempts != 1 {
            invalid(
                "An attested job has one attempt, so that a false claim cannot be tried again",
                "Give it one",
            )
        } else if task.hidden {
            invalid("A provider cannot grade its own work with hidden tests", "Remove `run.attested`")
        } else if !levels.iter().any(|level| level.assurance() >= wanted) {
            let detail = format!(
                "The task asks for attestation at the level `{wanted}`, which this node cannot check"
            );
            invalid(&detail, "Lower `run.attested`, or ask the operator for `serve --measurements`")
        } else if (task.image || !holdback_grader::can_set_clock())
            && self.require::<Spec>(blob::spec(terms.work)).await?.reference.is_none()
        {
            let detail =
                "The node cannot set the clock for this task's replays, so a forger could plead the date";
            invalid(detail, "Give the task a `reference`. With no `image`, libfaketime on the node does too")
        } else {
            Ok(())
        }
    }

    /// Refuses an upload before it takes up the disk. Returns false if the node has a body with this SHA-256 already.
    pub async fn expects_trajectory(&self, caller: Address, id: B256, digest: B256) -> Result<bool> {
        self.takes_body(&self.claimants_file(caller, id).await?, caller, digest)
    }

    /// Keeps a run's encrypted body, whose SHA-256 is `digest`. It replaces an earlier one, and that one's claim.
    pub async fn upload_trajectory(
        &self,
        caller: Address,
        id: B256,
        digest: B256,
        mut body: File,
    ) -> Result<()> {
        let (file, mut header) = (self.claimants_file(caller, id).await?, Vec::new());
        (&body).take(BODY_HEADER.len() as u64 + 1).read_to_end(&mut header)?;
        if header.strip_prefix(BODY_HEADER).is_none_or(<[u8]>::is_empty) {
            let (detail, hint) =
                ("This is not a trajectory's body", "Send the run's trajectory.bin as it is");
            return Err(DenialKind::Invalid.because("trajectory_invalid", detail, hint));
        }
        body.rewind()?;
        let body = self.keep_body(id, body).await?;
        let replace = |file: &mut JobFile| {
            let upload = Upload { provider: caller, round: file.standing().round, body, digest, claim: None };
            Ok(if self.takes_body(file, caller, digest)? { file.upload.replace(upload) } else { None })
        };
        self.lodge(file, blob::trajectory(id, body), replace).await
    }

    /// Refuses a stranger's upload before it takes up the disk.
    pub async fn expects_claim(&self, caller: Address, id: B256) -> Result<()> {
        self.claimants_file(caller, id).await.map(drop)
    }

    /// Checks a claim and keeps it, in place of an earlier one. It spends nothing until its work is submitted.
    pub async fn claim(&self, caller: Address, id: B256, claim: Claim) -> Result<()> {
        let (file, now, attempt) = (self.claimants_file(caller, id).await?, self.now(), claim.attempt);
        let digest = Digest::of(crate::stored::encode(&claim).as_bytes());
        let needed_body = |file: &JobFile| {
            let upload = file.upload_of(caller);
            if upload.and_then(|upload| upload.claim.as_ref()).is_some_and(|claim| claim.digest == digest) {
                return Ok(None);
            }
            next_entry(file, caller, attempt, now)?;
            upload.map(|upload| Some(upload.body)).ok_or_else(|| {
                let (detail, hint) = ("The node does not have the run's body", "Send the trajectory first");
                DenialKind::Conflict.because("trajectory_missing", detail, hint)
            })
        };
        let Some(body) = needed_body(&file)? else { return Ok(()) };

        let job = JobBinding { job_id: id, provider: caller, round: file.standing().round, attempt };
        let (spec, allowed): (Spec, _) =
            (self.require(blob::spec(file.terms.work)).await?, self.parts.policy.auditing.allowed.clone());
        let checking =
            tokio::task::spawn_blocking(move || check(&spec, job, &claim, &allowed).map(|()| claim));
        let Claim { evidence, extract, keys, signature, .. } =
            checking.await.map_err(std::io::Error::other)??;
        let vouching = Vouching { jobId: id, summary: extract.seal.summary.binding().0.into() };
        let signature =
            self.signed_by(caller, self.deployment().signing_hash(&vouching), signature, "claim").await?;

        let content = evidence.submission.0.into();
        let run =
            self.keep_run(id, body, &RunBlob { extract, keys, vouched: Some((evidence, signature)) }).await?;
        let replace = |file: &mut JobFile| match needed_body(file)? {
            None => Ok(None),
            Some(newest) if newest != body => {
                Err(wrong_state(State::Accepted, "another trajectory came meanwhile"))
            }
            Some(_) => {
                let before = file.upload.clone();
                file.upload
                    .iter_mut()
                    .for_each(|it| it.claim = Some(Lodged { digest, content, run: run.clone() }));
                Ok(before)
            }
        };
        self.lodge(file, blob::run(id, run.record), replace).await
    }

    pub async fn trajectory(&self, caller: Address, id: B256) -> Result<File> {
        self.decrypted(blob::trajectory(id, self.run_for(caller, id).await?.body)).await
    }

    pub async fn disclosed_run(&self, caller: Address, id: B256) -> Result<Disclosed> {
        let RunBlob { extract, keys, .. } = self.open_run(id, &self.run_for(caller, id).await?).await?;
        Ok(Disclosed { seal: extract.seal, keys })
    }

    pub(crate) async fn keep_body(&self, id: B256, body: impl Read + Send + 'static) -> Result<B256> {
        let name = random_bytes().into();
        self.parts.blobs.put(blob::trajectory(id, name), body).await?;
        Ok(name)
    }

    pub(crate) async fn keep_run(&self, id: B256, body: B256, run: &RunBlob) -> Result<Traced> {
        let (record, seal) = (random_bytes().into(), &run.extract.seal);
        self.keep(blob::run(id, record), run).await?;
        let draw = run.vouched.is_some().then(Draw::default);
        Ok(Traced { record, body, level: seal.attestation.level(), totals: seal.summary.totals, draw })
    }

    pub(crate) async fn open_run(&self, id: B256, run: &Traced) -> Result<RunBlob> {
        self.require(blob::run(id, run.record)).await
    }

    async fn claimants_file(&self, caller: Address, id: B256) -> Result<JobFile> {
        Some(self.providers_file(caller, id).await?).filter(JobFile::is_attested).ok_or_else(|| {
            let detail = "The job's task does not let a provider grade its own work";
            DenialKind::Conflict.because("not_attested", detail, "Submit the work to have it graded")
        })
    }

    fn takes_body(&self, file: &JobFile, caller: Address, digest: B256) -> Result<bool> {
        if file.upload_of(caller).is_some_and(|upload| upload.digest == digest) {
            return Ok(false);
        }
        next_entry(file, caller, file.standing().attempts_used.saturating_add(1), self.now()).map(|_| true)
    }

    /// Stores a change of the job's upload that names the blob `new`, and removes the blobs that nothing names any more.
    /// `replace` returns the upload as it was.
    async fn lodge(
        &self,
        file: JobFile,
        new: String,
        replace: impl FnMut(&mut JobFile) -> Result<Option<Upload>>,
    ) -> Result<()> {
        let (file, replaced) = match self.change("upload of a run", file, replace).await {
            // After any other error the change may have been stored.
            Err(denied @ DeskError::Denied(_)) => {
                self.parts.blobs.remove(new).await?;
                return Err(denied);
            }
            changed => changed?,
        };
        let of_run = |run: &Traced| [blob::trajectory(file.id, run.body), blob::run(file.id, run.record)];
        let of_upload = |upload: &Upload| match &upload.claim {
            Some(claim) => of_run(&claim.run).to_vec(),
            None => vec![blob::trajectory(file.id, upload.body)],
        };
        let submitted = file.entries.iter().filter_map(|entry| entry.run.as_ref()).flat_map(of_run);
        let named: Vec<String> = submitted.chain(file.upload.iter().flat_map(of_upload)).collect();
        for name in replaced.map_or_else(Vec::new, |upload| of_upload(&upload)).into_iter().chain([new]) {
            if !named.contains(&name) {
                self.parts.blobs.remove(name).await?;
            }
        }
        Ok(())
    }

    /// The newest that was submitted and that the caller may see.
    async fn run_for(&self, caller: Address, id: B256) -> Result<Traced> {
        let file = self.file_for(caller, id).await?;
        let at_issue = file.before_the_panel(&file.standing()).filter(|_| file.arbiters().contains(&caller));
        let may_see = |index: usize| {
            let is_party = file.entries[index].provider == caller || file.buyers().contains(&caller);
            at_issue == Some(index) || (is_party && file.shows_work(index, caller))
        };
        let mut runs =
            file.entries.iter().enumerate().filter_map(|(index, it)| Some((index, it.run.as_ref()?)));
        match runs.clone().rfind(|(index, _)| may_see(*index)) {
            Some((_, run)) => Ok(run.clone()),
            None if runs.next().is_none() => Err(missing("trajectory of job", id)),
            None => {
                Err(only("its provider, a buyer who has paid for it, and the panel of a case", "read a run"))
            }
        }
    }
}

fn check(spec: &Spec, job: JobBinding, claim: &Claim, allowed: &holdback_attest::Allowed) -> Result<()> {
    let refuse = |detail: String, hint: &str| DenialKind::Invalid.because("claim_invalid", detail, hint);
    let Claim { evidence, extract, keys, signature, .. } = claim;
    let verdict = check_claim(spec, job, evidence.submission, evidence, extract).map_err(|problem| {
        refuse(
            format!("The claim does not hold: {problem}"),
            "Send the run that was made for this job, unchanged",
        )
    })?;
    if verdict.verdict != Decision::Pass {
        let detail = format!("The claim is not of a pass: {}", verdict.reason.message);
        return Err(refuse(detail, "Mend the work, and run again"));
    } else if [&keys.buyer, &keys.panel].iter().any(|key| !(1..=KEYS_BYTES_MAX).contains(&key.len())) {
        let detail = format!(
            "The claim lacks a key for the buyer or the panel, or one is over {KEYS_BYTES_MAX} bytes"
        );
        return Err(refuse(detail, "Seal the trajectory's key to both"));
    } else if signature.len() > SIGNATURE_BYTES_MAX {
        let detail = format!("The claim's signature is over {SIGNATURE_BYTES_MAX} bytes");
        return Err(refuse(detail, "Sign with another kind of account"));
    }
    holdback_attest::verify(&extract.seal, allowed, system_time())
        .map(drop)
        .map_err(|it| refuse(format!("The attestation is refused: {}", it.problem), &it.hint))
}

/// Work that comes with no run would fail the task's calls, and spend an attempt on that.
pub(super) fn require_run(file: &JobFile, run: Option<&Traced>) -> Result<()> {
    if run.is_some() || file.posted.as_ref().is_none_or(|posted| posted.summary.run.calls.is_empty()) {
        return Ok(());
    }
    let detail = "The task asks for calls that only a recorded run can show, and no claim is of this work";
    Err(DenialKind::Conflict.because("run_required", detail, "Use `holdback work`, or `holdback job run`"))
}
