//! Holds a trajectory against the attempt that it is offered for. The node, a receipt's reader and the arbiter all
//! ask here, so that they agree. Attestations and the provider's signature are for the caller to check.

use super::{CONDITIONS_MAX, Extract, JobBinding, Summary};
use crate::canonical;
use crate::digest::Digest;
use crate::draw::{LOT_VERSION, MILLION};
use crate::escrow::Terms;
use crate::evidence::{EVIDENCE_VERSION, Evidence, Recorded, Vouched};
use crate::spec::Spec;
use crate::verdict::{Decision, ReasonCode, Verdict, decide_run};

/// Of evidence and extract together, as JSON. With the terms, and in base64, that still fits a receipt.
const CLAIM_BYTES_MAX: usize = 36 << 20;
/// The first step, the last, and one for each call that terms can ask for.
const SHOWN_MAX: usize = CONDITIONS_MAX + 2;

/// The verdict that a provider's own evidence gives, if its trajectory says the same and is of this very attempt.
pub fn check_claim(
    spec: &Spec,
    job: JobBinding,
    content: Digest,
    evidence: &Evidence,
    extract: &Extract,
) -> Result<Verdict, String> {
    // The verifier will answer for both, so it must be able to show them.
    let bytes = canonical::to_vec(&(evidence, extract)).ok_or("The claim holds a number beyond 2^53 - 1")?;
    if bytes.len() > CLAIM_BYTES_MAX || extract.shown.len() > SHOWN_MAX {
        let mebibytes = CLAIM_BYTES_MAX >> 20;
        return Err(format!("The claim is over {mebibytes} MiB, or shows more than {SHOWN_MAX} steps"));
    }
    is_bound(extract, spec, job, content)?;
    is_allowed(extract, spec)?;
    if evidence.version != EVIDENCE_VERSION {
        return Err(format!("The evidence has format version {}", evidence.version));
    } else if *evidence != evidence.as_graded() {
        return Err("The evidence is not as it left the grader".into());
    } else if (evidence.spec, evidence.submission) != (extract.seal.summary.task, content) {
        return Err("The evidence is of another task or of other work".into());
    }
    named_verdict(extract, spec, evidence)
}

impl Recorded {
    /// Holds the trajectory against `evidence`, which it is part of and which a verifier signed for. Its draw is
    /// made again.
    pub fn check(
        &self,
        spec: &Spec,
        terms: &Terms,
        job: JobBinding,
        evidence: &Evidence,
    ) -> Result<(), String> {
        let (extract, summary) = (&self.extract, &self.extract.seal.summary);
        is_bound(extract, spec, job, evidence.submission)?;
        let Some(vouched) = &self.vouched else {
            if evidence.issuer != Some(summary.recorder) {
                return Err(
                    "No provider vouches for the trajectory, and the verifier did not record it".into()
                );
            }
            let is_named = summary.evidence == Some(evidence.digest_as_graded());
            return if is_named { named_verdict(extract, spec, evidence).map(drop) } else { Ok(()) };
        };
        is_allowed(extract, spec)?;
        if !terms.is_disputable() || terms.stake == 0 {
            return Err("A provider's word was taken in a job that has no arbiter or no stake".into());
        } else if !summary.claims_a_pass() || spec.run.unmet(&extract.shown).is_some() {
            return Err("The provider's word was taken for a run that it does not show to have passed".into());
        }
        vouched.check_draw(summary)?;
        if vouched.audited { Ok(()) } else { named_verdict(extract, spec, evidence).map(drop) }
    }
}

impl Summary {
    pub fn claims_a_pass(&self) -> bool {
        self.verdict == Some((Decision::Pass, ReasonCode::TestsPassed)) && self.evidence.is_some()
    }
}

impl Vouched {
    /// What the round drew, if the audit waited for it. The result is drawn if this is below the lot's rate.
    pub fn ticket(&self) -> Option<u32> {
        self.round.map(|round| self.lot.ticket(&round))
    }

    fn check_draw(&self, summary: &Summary) -> Result<(), &'static str> {
        let lot = &self.lot;
        if lot.version != LOT_VERSION || lot.rate_per_million > MILLION || lot.beacon.period == 0 {
            return Err("The draw's lot has a version, a rate or a beacon that none can have");
        } else if lot.summary != summary.binding() {
            return Err("The draw's lot is for another run");
        }
        let is_drawn = match (self.committed, &self.round) {
            (_, None) => None,
            (None, Some(_)) => return Err("The draw has a round, but its lot was never committed"),
            (Some(committed), Some(round)) => Some(
                lot.is_drawn(committed.time, round)
                    .ok_or("The draw's round is not the beacon's own for the time of the commitment")?,
            ),
        };
        match is_drawn {
            _ if self.audited => Ok(()),
            Some(false) => Ok(()),
            Some(true) => Err("The result was drawn for audit, and was not audited"),
            None => Err("The result was not audited, and no draw spared it"),
        }
    }
}

fn is_bound(extract: &Extract, spec: &Spec, job: JobBinding, content: Digest) -> Result<(), String> {
    extract.check().map_err(|flaw| format!("The trajectory does not hold: {flaw}"))?;
    let summary = &extract.seal.summary;
    let other = match summary.job {
        _ if summary.task != spec.digest() => "another task",
        _ if summary.submission != content => "other work",
        None => "no job",
        Some(named) if named.job_id != job.job_id => "another job",
        Some(named) if named.provider != job.provider => "another provider",
        Some(named) if named != job => "another round or attempt",
        Some(_) => return Ok(()),
    };
    Err(format!("The trajectory is of a run for {other}"))
}

fn is_allowed(extract: &Extract, spec: &Spec) -> Result<(), String> {
    let level = extract.seal.attestation.level();
    match spec.run.attested {
        None => Err("The terms do not let a provider grade its own work".into()),
        Some(least) if level.assurance() < least => {
            Err(format!("The run is attested by `{level}`, and the terms ask for at least `{least}`"))
        }
        Some(_) => Ok(()),
    }
}

/// The verdict of `evidence`, which must be the evidence and the verdict that the trajectory ends with.
fn named_verdict(extract: &Extract, spec: &Spec, evidence: &Evidence) -> Result<Verdict, String> {
    let (summary, verdict) = (&extract.seal.summary, decide_run(spec, evidence, &extract.shown));
    if summary.evidence != Some(evidence.digest_as_graded()) {
        Err("The evidence is not the one that the trajectory names".into())
    } else if summary.verdict != Some((verdict.verdict, verdict.reason.code)) {
        Err(format!(
            "The trajectory names another verdict than its evidence gives: {}",
            verdict.reason.message
        ))
    } else {
        Ok(verdict)
    }
}
