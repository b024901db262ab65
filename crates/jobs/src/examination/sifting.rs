//! Keeps of the dossiers what hashes or verifies back to the chain's record, and lists the rest.

use std::path::PathBuf;

use alloy::primitives::{B256, Bytes};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::LOT_VERSION;
use holdback_protocol::escrow::Verdict;
use holdback_protocol::evidence::{EVIDENCE_VERSION, Evidence};
use holdback_protocol::sealed::{Envelope, SealingKey, SealingSecret};
use holdback_protocol::spec::{SPEC_VERSION, Spec};
use holdback_protocol::trajectory::TRAJECTORY_VERSION;
use holdback_protocol::verdict::{Decision, decide};

use super::{Exhibit, Record, Statement};
use crate::dossier::{Claimed, Dossier};

#[derive(Default)]
pub(super) struct Sifted {
    /// The one that the escrow counted on the disputed work, and when.
    pub verdict: Option<(Verdict, u64)>,
    /// The digest of the work at issue.
    pub content: Option<B256>,
    pub spec: Option<Spec>,
    pub evidence: Option<Evidence>,
    pub work: Option<Vec<u8>>,
    /// The work, sealed so that the examining member can open it.
    pub envelope: Option<Envelope>,
    /// Each with its dossier's name. Whether one is the signed task shows only when it is unpacked.
    pub packages: Vec<(String, PathBuf)>,
    /// Hashes of submissions of this work, each with what is said to be the provider's signature.
    pub signatures: Vec<(B256, Bytes)>,
    /// The chain does not hold the buyer's key, so these are claims.
    pub delivery_keys: Vec<SealingKey>,
    pub statements: Vec<Statement>,
    pub set_aside: Vec<String>,
}

/// The work of a `committed` claim is at issue in place of any other.
pub(super) fn sift(
    record: &Record,
    exhibits: &[Exhibit],
    secret: Option<&SealingSecret>,
    committed: Option<&Claimed>,
) -> Sifted {
    let offered = exhibits.iter().filter_map(|exhibit| Some(&exhibit.dossier.verdict.as_ref()?.message));
    let verdict = record.disputed_verdict(offered).filter(|_| committed.is_none());
    let claimed = committed.map(|claim| claim.extract.seal.summary.submission.0.into());
    let content = claimed.or(record.held()).or(verdict.as_ref().map(|(verdict, _)| verdict.submission));
    let mut sifted = Sifted { verdict, content, ..Sifted::default() };
    for Exhibit { name, dossier } in exhibits {
        let flaws = match dossier.job_id() == record.job_id() {
            true => sifted.take(record, name, dossier, secret),
            false => vec!["it is about another job"],
        };
        sifted.set_aside.extend(flaws.into_iter().map(|flaw| format!("{name}: {flaw}")));
    }
    sifted
}

impl Sifted {
    /// Returns what was wrong with the parts that it did not take.
    fn take(
        &mut self,
        record: &Record,
        name: &str,
        dossier: &Dossier,
        secret: Option<&SealingSecret>,
    ) -> Vec<&'static str> {
        let verdict = self.verdict.as_ref().map(|(verdict, _)| verdict);
        let content = self.content;
        let is_the_work = |work: &[u8]| content == Some(Digest::of(work).0.into());
        let mut flaws = Vec::new();
        let mut hold = |is_sound: bool, flaw| {
            flaws.extend((!is_sound).then_some(flaw));
            is_sound
        };
        if let Some(offered) = &dossier.verdict {
            hold(
                verdict == Some(&offered.message),
                "its verdict is not the one that the escrow counted on this work",
            );
        }
        if let Some(spec) = &dossier.spec
            && hold(
                spec.digest().0 == record.terms.work,
                "its pinned terms are not those that the buyer signed",
            )
        {
            self.spec = Some(spec.clone());
        }
        if let Some(evidence) = &dossier.evidence
            && hold(
                verdict.is_some_and(|verdict| evidence.digest().0 == verdict.evidence),
                "its evidence is not what the verdict commits to",
            )
        {
            self.evidence = Some(evidence.clone());
        }
        if let Some(work) = &dossier.work
            && hold(is_the_work(work), "its work is not what the chain commits to")
        {
            self.work.get_or_insert_with(|| work.clone());
        }
        if let Some((envelope, work)) = secret.and_then(|secret| open(dossier, secret))
            && hold(is_the_work(&work), "its sealed work is not what the chain commits to")
        {
            self.work.get_or_insert(work);
            self.envelope.get_or_insert(envelope);
        }
        if let Some(signed) = &dossier.submission
            && (signed.message.jobId, Some(signed.message.content)) == (record.job_id(), content)
        {
            let hash = dossier.deployment.signing_hash(&signed.message);
            self.signatures.push((hash, signed.signature.bytes().clone()));
        }
        if let Some(key) = dossier.delivery_key.filter(|key| !self.delivery_keys.contains(key))
            && hold(key.is_usable(), "nothing can be sealed to its delivery key")
        {
            self.delivery_keys.push(key);
        }
        self.packages.extend(dossier.package.clone().map(|package| (name.to_owned(), package)));
        if !dossier.statement.trim().is_empty() {
            self.statements.push(Statement { dossier: name.to_owned(), text: dossier.statement.clone() });
        }
        flaws
    }

    /// How the evidence that the verifier committed to contradicts its verdict. It takes no replay to see.
    pub fn contradiction(&self, record: &Record) -> Option<String> {
        let ((verdict, _), evidence) = (self.verdict.as_ref()?, self.evidence.as_ref()?);
        if evidence.spec.0 != record.terms.work {
            return Some("The verifier's evidence is of another task".into());
        } else if evidence.submission.0 != verdict.submission {
            return Some("The verifier's evidence is of other work".into());
        }
        // Another version's rules may decide otherwise.
        let spec = self.spec.as_ref().filter(|spec| spec.version == SPEC_VERSION)?;
        let derived = decide(spec, Some(evidence).filter(|it| it.version == EVIDENCE_VERSION)?);
        if let Some(recorded) = evidence.trajectory.as_ref().filter(|_| !self.has_run_of_other_format())
            && let Err(problem) = recorded.check(spec, &record.terms, record.attempt, evidence)
        {
            return Some(format!("The verifier's own evidence does not hold. {problem}"));
        }
        let (signed, word) = if verdict.passed { (Decision::Pass, "pass") } else { (Decision::Fail, "fail") };
        (derived.verdict != signed).then(|| {
            format!("The verifier signed a {word}, and its own evidence says: {}", derived.reason.message)
        })
    }

    /// The evidence has a trajectory that this program's rules may not fit.
    pub fn has_run_of_other_format(&self) -> bool {
        let Some(evidence) = &self.evidence else { return false };
        evidence.trajectory.as_ref().is_some_and(|recorded| {
            (evidence.version, recorded.extract.seal.summary.version)
                != (EVIDENCE_VERSION, TRAJECTORY_VERSION)
                || recorded.vouched.as_ref().is_some_and(|vouched| vouched.lot.version != LOT_VERSION)
        })
    }

    /// The kind of sandbox that the verifier says it ran.
    pub fn runtime(&self) -> Option<String> {
        Some(self.evidence.as_ref()?.runs.first()?.confinement.runtime.clone())
    }
}

fn open(dossier: &Dossier, secret: &SealingSecret) -> Option<(Envelope, Vec<u8>)> {
    let (id, envelope) = (dossier.job_id(), Envelope::from_bytes(dossier.envelope.as_ref()?).ok()?);
    let work = envelope.open(id, &envelope.key_for(id, secret).ok()?).ok()?;
    Some((envelope, work))
}
