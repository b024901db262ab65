//! Finds the recorded run that a case is about, and who answers for it: a provider that vouched, or the verifier.

use alloy::primitives::{B256, Bytes};
use alloy::providers::Provider;
use holdback_chain::{Error, inspect};
use holdback_protocol::escrow::{Party, Vouching};
use holdback_protocol::evidence::{Change, EVIDENCE_VERSION, Evidence, Vouched};
use holdback_protocol::receipt::Signature;
use holdback_protocol::spec::{SPEC_VERSION, Spec};
use holdback_protocol::trajectory::{Extract, Seal, Shown, Summary};
use holdback_protocol::verdict::decide_run;

use super::body::{Opened, Opening};
use super::sifting::Sifted;
use super::{BodyState, Examination, ExaminationError, Exhibit, Record, Suspicion, Word};
use crate::confirm::is_logged;
use crate::dossier::Claimed;

/// What is known of the run behind the work.
#[derive(Default)]
pub(super) struct Vouchings {
    pub word: Option<Word>,
    /// The steps that a replay may take the run's calls from.
    pub shown: Vec<Shown>,
    pub body: Option<Opened>,
    /// What the provider's grader is said to have seen.
    pub claimed: Option<Evidence>,
    /// How the verifier's draw or its provider's signature is not what its evidence says.
    pub contradiction: Option<String>,
    pub suspicions: Vec<Suspicion>,
}

impl Examination<'_> {
    /// In a hold, the claim that the escrow logged, if the provider signed it. The provider cannot swap it for other work.
    pub(super) async fn committed_claim(&self, chain: &impl Provider) -> Result<Option<&Claimed>, Error> {
        let Some((lot, included)) = self.record.committed else { return Ok(None) };
        for claim in claims(self.exhibits) {
            let summary = &claim.extract.seal.summary;
            if claim.lot.is_some_and(|it| it.digest().0 == lot && it.summary == summary.binding())
                && summary.claims_a_pass()
                && is_of(self.record, summary, summary.submission.0.into())
                && self.has_vouched(chain, summary, &claim.signature, Some(included.block)).await?
            {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    pub(super) async fn vouchings(
        &self,
        chain: &impl Provider,
        committed: Option<&Claimed>,
        sifted: &mut Sifted,
    ) -> Result<Vouchings, ExaminationError> {
        let mut found = Vouchings::default();
        let (Some(spec), Some(content)) = (&sifted.spec, sifted.content) else { return Ok(found) };
        if sifted.has_run_of_other_format() {
            found.suspect(
                Party::Nobody,
                "The run is in a format that this program cannot check. Is there a newer?",
            );
            return Ok(found);
        }
        let is_bound = |extract: &&Extract| is_of(self.record, &extract.seal.summary, content);
        let recorded = sifted.evidence.as_ref().and_then(|evidence| evidence.trajectory.as_deref());
        let relied =
            committed.map(|claim| &claim.extract).or(recorded.map(|it| &it.extract)).filter(is_bound);
        let offered = || claims(self.exhibits).map(|claim| &claim.extract).filter(is_bound);
        if relied.is_none()
            && !spec.run.calls.is_empty()
            && (sifted.evidence.is_none() || offered().count() > 0)
        {
            found.suspect(
                Party::Nobody,
                "No verdict or commitment names a run that shows the calls. Were they made?",
            );
        }
        let Some(seal) = relied.or(offered().next()).map(|extract| &extract.seal) else { return Ok(found) };
        let (summary, mut body) = (&seal.summary, None);
        if let Some(secret) = self.secret {
            let opening = Opening { summary, conditions: &spec.run.calls, secret };
            let opened = opening.among(self.exhibits, &mut sifted.set_aside)?;
            body = Some(opened.as_ref().map_or_else(|state| *state, |_| BodyState::Sound));
            found.body = opened.ok();
        }
        if relied.is_none() {
            return Ok(found);
        }
        // Whoever passes an extract on can leave a call out of it, but can add none.
        let is_whole = |extract: &Extract| {
            extract.seal.summary == *summary
                && extract.check().is_ok()
                && spec.run.unmet(&extract.shown).is_none()
        };
        let of_body = found.body.as_ref().map(|body| &body.extract).filter(|it| is_whole(it));
        let passed_on = relied.into_iter().chain(offered()).find(|it| is_whole(it));
        found.shown = of_body.or(passed_on).map(|extract| extract.shown.clone()).unwrap_or_default();

        let is_audited = match recorded.and_then(|recorded| recorded.vouched.as_ref()) {
            _ if committed.is_some() => false,
            Some(vouched) if self.stands(chain, summary, vouched, &mut found).await? => vouched.audited,
            _ => return Ok(found),
        };
        let mut evidence = sifted.evidence.iter().chain(claims(self.exhibits).map(|claim| &claim.evidence));
        found.claimed = evidence.find(|it| Some(it.digest_as_graded()) == summary.evidence).cloned();
        if !is_audited {
            found.attestation(seal, self.record.graded_between(sifted.verdict.as_ref()).0);
        }
        if let Some(step) = found.body.as_ref().and_then(|body| body.mispriced) {
            let question =
                "Did the provider lower it, or does its release of Holdback read replies otherwise?";
            found.suspect(
                Party::Provider,
                format!("Step {step} is not metered as its own reply gives. {question}"),
            );
        }
        let contradiction = found.lie(spec, summary).map(|lie| format!("The provider vouched for {lie}"));
        found.word = Some(Word { is_audited, contradiction, body });
        Ok(found)
    }

    /// Whether the provider's word in the verifier's evidence is the provider's own. It also holds the draw to the chain.
    async fn stands(
        &self,
        chain: &impl Provider,
        summary: &Summary,
        vouched: &Vouched,
        found: &mut Vouchings,
    ) -> Result<bool, Error> {
        let record = self.record;
        if let Some(claimed) = vouched.committed.filter(|_| !vouched.audited)
            && !is_logged(chain, &record.deployment, record.job_id(), &vouched.lot, claimed).await?
        {
            match record.commitment(chain).await? {
                Some((lot, _)) if lot == vouched.lot.digest().0 => found.suspect(
                    Party::Verifier,
                    "The escrow logged the lot in another block than the draw goes by. Was the chain reorganised?",
                ),
                _ => found.contradiction = Some("The verifier's draw is of a lot that the escrow never logged".into()),
            }
        }
        let block = vouched.committed.map(|included| included.block);
        if self.has_vouched(chain, summary, vouched.signature.bytes(), block).await? {
            return Ok(summary.claims_a_pass());
        } else if matches!(vouched.signature, Signature::Key(_)) {
            found.contradiction = Some("The verifier took a claim that the provider did not sign".into());
        } else {
            let text =
                "The provider's account does not accept the signature on its claim. Has it changed its keys?";
            found.suspect(Party::Nobody, text);
        }
        Ok(false)
    }

    /// A smart account is asked as it was in `block` too, so that new keys do not undo its word.
    async fn has_vouched(
        &self,
        chain: &impl Provider,
        summary: &Summary,
        signature: &Bytes,
        block: Option<u64>,
    ) -> Result<bool, Error> {
        let Record { deployment, provider, .. } = self.record;
        let vouching = Vouching { jobId: self.record.job_id(), summary: summary.binding().0.into() };
        let hash = deployment.signing_hash(&vouching);
        Ok(self.is_signed(chain, &[(hash, signature.clone())]).await?
            || inspect::account_accepts(chain, *provider, hash, signature, block).await.unwrap_or(false))
    }
}

impl Vouchings {
    fn suspect(&mut self, party: Party, question: impl Into<String>) {
        self.suspicions.push(Suspicion { party, question: question.into() });
    }

    /// The provider's signature does not cover it, and only the verifier has the list of allowed machines.
    fn attestation(&mut self, seal: &Seal, submitted: u64) {
        if let Err(problem) = holdback_attest::examine(seal, submitted) {
            self.suspect(
                Party::Nobody,
                format!("The run's attestation does not hold: {problem}. Did it when it was taken?"),
            );
        }
    }

    /// What the signed summary commits to, and is not so. No machine, clock or test has a say in it.
    fn lie(&self, spec: &Spec, summary: &Summary) -> Option<&'static str> {
        // Another version's rules may decide otherwise.
        let claimed =
            self.claimed.as_ref().filter(|it| (spec.version, it.version) == (SPEC_VERSION, EVIDENCE_VERSION));
        let lies = [
            (
                self.body.as_ref().is_some_and(|body| !body.has_the_patch),
                "a patch that no step of its run made",
            ),
            (
                self.body.as_ref().is_some_and(|body| spec.run.unmet(&body.extract.shown).is_some()),
                "a run that lacks a call which the terms ask for",
            ),
            (
                claimed.is_some_and(|it| (it.spec, it.submission) != (summary.task, summary.submission)),
                "evidence of another task or of other work",
            ),
            (
                claimed.is_some_and(|it| !decide_run(spec, it, &[]).patch_passes()),
                "a pass that its own evidence does not give",
            ),
        ];
        lies.into_iter().find_map(|(is_so, lie)| is_so.then_some(lie))
    }

    /// Holds the changes that the provider's evidence lists against those that its patch makes.
    pub fn compare(&mut self, made: &[Change]) {
        let (Some(word), Some(claimed)) = (&mut self.word, &self.claimed) else { return };
        let content = |change: &Change| (change.path.clone(), change.now.as_ref().map(|now| now.content));
        if !claimed.changes.iter().map(content).eq(made.iter().map(content)) {
            word.contradiction
                .get_or_insert("The provider vouched for other changes than its patch makes".into());
        } else if claimed.changes != made {
            // That depends on what the tests were seen to load, which a reference solution can change.
            let text = "The provider's evidence leaves out other files than a replay does. Did the buyer get what passes?";
            self.suspect(Party::Nobody, text);
        }
    }
}

fn claims(exhibits: &[Exhibit]) -> impl Iterator<Item = &Claimed> {
    exhibits.iter().filter_map(|exhibit| exhibit.dossier.claim.as_ref())
}

fn is_of(record: &Record, summary: &Summary, content: B256) -> bool {
    summary.job == Some(record.attempt)
        && summary.task.0 == record.terms.work
        && summary.submission.0 == content
}
