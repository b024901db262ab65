//! Puts work that has passed its checks before this machine's judges.

use holdback_grader::{Failure, Fault, Graded, Grader};
use holdback_protocol::digest::Digest;
use holdback_protocol::judging::Judgement;
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::verdict::{ReasonCode, decide};

use crate::options::{BenchOptions, home};

/// As a node does, but no person comes to overrule.
pub fn judge(
    options: &BenchOptions,
    grader: &Grader,
    submission: &[u8],
    graded: &mut Graded,
) -> Result<(), Fault> {
    let Some(terms) =
        grader.project().documents().filter(|_| graded.verdict.reason.code == ReasonCode::NotJudged)
    else {
        return Ok(());
    };
    let Some(texts) = grader.project().texts(submission)? else { return Ok(()) };
    let examine = async {
        let bench = options.open(&home()?).await?;
        bench.examine(terms, &texts.input, &texts.result).await.map_err(anyhow::Error::msg)
    };
    let found =
        tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(examine));
    let found = found.map_err(|error: anyhow::Error| {
        let failed = |error: anyhow::Error| Fault {
            code: "judge_failed",
            problem: format!("{error:#}"),
            hint: "Try again".into(),
            log: String::new(),
        };
        error.downcast().unwrap_or_else(failed)
    })?;
    let evidence = &mut graded.evidence;
    let findings = found.about(evidence.spec, evidence.submission, Digest([0; 32]));
    graded.feedback.failures.extend(findings.told().map(|message| Failure { id: "judge".into(), message }));
    // This verdict is shown to nobody else, so any key will do.
    let signed = findings.signed(&SigningKey::from_bytes(&[0; 32]));
    evidence.judgement = Some(Judgement { is_window_over: true, ..signed }.into());
    graded.verdict = decide(grader.spec(), evidence);
    Ok(())
}
