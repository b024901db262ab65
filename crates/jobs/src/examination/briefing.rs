//! What a drawn judge makes sure of before it asks its model: that the node's brief is the work on the chain.

use std::fs;
use std::path::Path;

use alloy::primitives::B256;
use alloy::providers::Provider;
use holdback_chain::inspect;
use holdback_grader::Texts;
use holdback_protocol::digest::Digest;
use holdback_protocol::document::DocumentTerms;
use holdback_protocol::receipt::Signature;

use super::{ExaminationError, Record};
use crate::dossier::Dossier;
use crate::examiner::{Answer, Examiner, Permissions, Question, Scrutiny, Undertaking, files};

pub enum Briefing {
    Work {
        /// They have a `judge`.
        terms: DocumentTerms,
        texts: Texts,
        /// The provider signed these very bytes. Otherwise they are the node's word, which must not slash it.
        is_signed: bool,
    },
    FailsItsChecks,
    /// The terms do not let models decide.
    NotJudged,
    /// Why. A later brief may be better.
    Unusable(String),
}

impl Record {
    /// `scratch` is an empty folder on the dossier's file system.
    pub async fn read_brief(
        &self,
        brief: Dossier,
        chain: &impl Provider,
        (examiner, permissions): (&dyn Examiner, Permissions),
        scratch: &Path,
    ) -> Result<Briefing, ExaminationError> {
        let unusable = |why: &str| Ok(Briefing::Unusable(why.into()));
        let Some(spec) = brief.spec.filter(|spec| spec.digest().0 == self.terms.work) else {
            return unusable("The brief lacks the task that the terms name");
        };
        let Some(terms) = spec.documents.clone().filter(|terms| terms.judge.is_some()) else {
            return Ok(Briefing::NotJudged);
        };
        let counted = || self.disputed_verdict(brief.verdict.iter().map(|it| &it.message));
        let at_issue = self.held().or_else(|| Some(counted()?.0.submission));
        let work = brief.work.filter(|work| at_issue == Some(B256::new(Digest::of(work).0)));
        let (Some(work), Some(package)) = (work, brief.package) else {
            return unusable("The brief lacks the work that the chain names");
        };
        fs::hard_link(package, scratch.join(files::PACKAGE))?;
        fs::write(scratch.join(files::WORK), work)?;
        let undertaking = Undertaking { spec, permissions, scrutiny: Scrutiny::Tests, speaks: false };
        let texts = match examiner.ask(scratch, Question::Weigh(undertaking.into())).await {
            Answer::Read(Some(texts)) => texts,
            Answer::Read(None) => return Ok(Briefing::FailsItsChecks),
            other => return unusable(&other.into_problem().message),
        };
        let submission = brief
            .submission
            .filter(|it| (it.message.jobId, Some(it.message.content)) == (self.job_id(), at_issue));
        let is_signed = match submission {
            Some(it) => {
                self.is_providers(chain, self.deployment.signing_hash(&it.message), it.signature.bytes())
                    .await?
            }
            None => false,
        };
        Ok(Briefing::Work { terms, texts, is_signed })
    }

    pub(super) async fn is_providers(
        &self,
        chain: &impl Provider,
        hash: B256,
        signature: &alloy::primitives::Bytes,
    ) -> Result<bool, holdback_chain::Error> {
        Ok(matches!(Signature::by(self.provider, hash, signature.clone()), Signature::Key(_))
            || inspect::account_accepts(chain, self.provider, hash, signature, None).await?)
    }
}
