//! What `holdback verify` says of a signed verdict that belongs to no job.

use std::process::ExitCode;

use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::verdict::Verdict;
use serde_json::json;

use super::report::{Report, isolation, paragraph, row};
use super::{Arguments, check_trust};
use crate::layout::headline;
use crate::{terminal, typed};

pub fn report(
    arguments: &Arguments,
    certificate: &Certificate,
    verdict: &Verdict,
) -> anyhow::Result<ExitCode> {
    let (Certificate { verifier, issuer, spec, evidence, package, decides, graded_at, .. }, mut report) =
        (certificate, Report::default());
    check_trust(arguments, *verifier, issuer.key, &mut report);
    if arguments.replay
        || arguments.rpc_url.is_some()
        || arguments.measurements.is_some()
        || arguments.log.is_asked_for()
    {
        let hint = "Give only --trust. To grade it again, run `holdback check` and compare `result_digest`";
        report
            .cannot_check("This is a verdict with no job: no chain, log or machine records it".into(), hint);
    }
    let is_sound = report.faults.is_empty();
    if arguments.json {
        let mut value = report.for_programs();
        value["checked"] = json!(Certificate::CHECKED);
        value["assumptions"] =
            json!([{"claim": Certificate::ASSUMED, "signer": verifier, "checked_by": null}]);
        value["verdict"] = json!({
            "title": spec.title,
            "result": verdict,
            "package": package,
            "work": evidence.spec,
            "submission": evidence.submission,
            "graded_at": graded_at,
            "decides": decides,
            "digest": certificate.digest(),
            "signers": {"verifier": verifier, "receipt_key": issuer.key},
        });
        terminal::print_json(&value)?;
    } else if is_sound {
        let word = headline(verdict.verdict);
        let mut lines =
            vec![row("task", &spec.title), row("verdict", format!("{word}: {}", verdict.reason.message))];
        lines.extend(evidence.runs.iter().map(|run| row("isolation", isolation(run))));
        lines.extend([
            row("package", package),
            row("submission", evidence.submission),
            row("graded", typed::utc(*graded_at)),
        ]);
        lines.extend(decides.iter().map(|job| row("decides", job)));
        lines.extend([row("digest", certificate.digest()), row("verifier", verifier)]);
        let checked = paragraph("Checked", Certificate::CHECKED.map(|check| format!("+ {check}")));
        let assumed = paragraph(
            "Rests on a signature alone",
            [format!("- {} (says the verifier)", Certificate::ASSUMED)],
        );
        terminal::print(&(report.for_people() + &paragraph("", lines) + &checked + &assumed));
    } else {
        terminal::print(&report.for_people());
    }
    Ok(report.exit_code())
}
