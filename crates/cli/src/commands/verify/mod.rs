//! `holdback verify`: check a receipt, and say what rests on whose word.

mod case;
mod certificate;
mod composite;
mod logged;
mod report;
mod run;
mod ticket;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use alloy::primitives::Address;
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use alloy::transports::http::reqwest::{Client, Url};
use anyhow::Context;
use holdback_grader::Project;
use holdback_jobs::Confirmation;
use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::receipt::ticket::TicketReceipt;
use holdback_protocol::receipt::{
    self, Fault, FaultCode, IssuerKey, RECEIPT_BYTES_MAX, Receipt, Refusal, Verified,
};

use self::report::Report;
use crate::runtime::block_on;
use crate::terminal;
use crate::typed::http_url;

const RPC_ANSWER_WAIT_MAX: Duration = Duration::from_secs(20);

/// Check a receipt: derive its verdict from its evidence, and its payouts from its terms
///
/// It also checks a ticket's receipt, and a signed verdict that was bought with no job.
/// In a composite.json, it checks the receipts of all the parts that the work was made with.
/// Exits 0 if it is verified, 1 if it fails or was overturned, and 2 if it could not be checked.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback verify job.receipt.json
  holdback verify job.receipt.json --trust 0xVERIFIER --rpc-url https://mainnet.base.org
  holdback verify job.receipt.json --replay holdback.toml fix.patch")]
pub struct Arguments {
    /// The receipt's file, or `-` for standard input
    receipt: PathBuf,
    /// For --replay: the task [default: holdback.toml beside the receipt]
    #[arg(requires = "replay")]
    task: Option<PathBuf>,
    /// For --replay: the submission [default: NAME.patch beside NAME.receipt.json]
    #[arg(requires = "replay")]
    patch: Option<OsString>,
    /// Fail unless this verifier's address or receipt key signed; may be given several times
    #[arg(long, value_name = "KEY_OR_ADDRESS")]
    trust: Vec<Signer>,
    /// Check the contracts, the settlement, any later ruling and smart accounts' signatures on this chain
    #[arg(long, value_name = "URL", value_parser = http_url)]
    rpc_url: Option<Url>,
    /// Fail unless the machine that recorded the run is on this list of allowed measurements
    #[arg(long, value_name = "FILE")]
    measurements: Option<PathBuf>,
    /// Grade the submission again, and compare
    #[arg(long)]
    replay: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "The receipt log")]
    log: logged::Options,
}

#[derive(Clone, Copy, PartialEq)]
enum Signer {
    Address(Address),
    Key(IssuerKey),
}

impl FromStr for Signer {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let lower = typed.trim().to_lowercase();
        let digits = lower.strip_prefix("0x").unwrap_or(&lower);
        let signer = digits.parse().map(Self::Key).ok().or_else(|| digits.parse().map(Self::Address).ok());
        signer.ok_or("give a verifier's address (40 hex digits) or its receipt key (64 hex digits)")
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    let verified = match read(&arguments.receipt) {
        Ok(file) => match report_other_kind(arguments, &file) {
            Some(Ok(reported)) => return reported,
            Some(Err(refusal)) => Ok(Err(refusal)),
            None => Ok(receipt::verify(&file)),
        },
        Err(error) => Err(error),
    };
    match verified {
        Ok(Ok(verified)) => examine(arguments, verified, &mut report),
        Ok(Err(Refusal::Failed(faults))) => report.faults = faults,
        Ok(Err(Refusal::Unsupported(why))) => report.cannot_check(why, "A newer Holdback may read it"),
        Err(error) => {
            let problem = format!("Could not read {}: {error}", arguments.receipt.display());
            report.cannot_check(problem, "Give the file of one receipt; `holdback demo` makes some");
        }
    }
    if arguments.json {
        terminal::print_json(&report.for_programs())?;
    } else {
        terminal::print(&report.for_people());
    }
    Ok(report.exit_code())
}

/// None unless the file is a verdict with no job, a ticket's receipt or a composite.
fn report_other_kind(
    arguments: &Arguments,
    file: &[u8],
) -> Option<Result<anyhow::Result<ExitCode>, Refusal>> {
    if let Some(verified) = Certificate::verify(file) {
        return Some(verified.map(|(signed, verdict)| certificate::report(arguments, &signed, &verdict)));
    }
    if let Some(verified) = TicketReceipt::verify(file) {
        return Some(verified.map(|verified| ticket::report(arguments, &verified)));
    }
    Some(receipt::composite::verify(file)?.map(|tree| composite::report(arguments, &tree)))
}

/// Stops just past the limit, which is enough for the file to be refused.
fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(RECEIPT_BYTES_MAX as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// The checks that need more than the receipt.
fn examine(arguments: &Arguments, verified: Verified, report: &mut Report) {
    let receipt = &verified.receipt;
    check_trust(arguments, receipt.terms.verifier, receipt.issuer.key, report);
    run::examine(arguments.measurements.as_deref(), receipt, report);
    check_chain(arguments, &verified, report);

    let confirming_chain = arguments.rpc_url.as_ref().filter(|_| report.on_chain);
    logged::examine(&arguments.log, &arguments.receipt, receipt, confirming_chain, report);

    // A receipt that has failed already earns its maker no run on this machine.
    if arguments.replay && report.faults.is_empty() {
        match replay(arguments, receipt) {
            Ok(None) => report.replayed = true,
            Ok(Some(contradiction)) => report.faults.push(contradiction),
            Err(fault) => report.cannot_check(fault.problem, fault.hint),
        }
    }
    report.verified = Some(verified);
}

fn check_chain(arguments: &Arguments, verified: &Verified, report: &mut Report) {
    let receipt = &verified.receipt;
    match arguments.rpc_url.as_ref().map(|url| ask_chain(url, verified)) {
        Some(Ok(Confirmation { faults, notes, dispute })) => {
            report.on_chain = faults.iter().all(|fault| fault.code == FaultCode::Overturned);
            report.dispute = dispute;
            report.faults.extend(faults);
            report.notes.extend(notes);
        }
        Some(Err(error)) => {
            report.cannot_check(terminal::causes(&error), "Check the URL, or try another endpoint")
        }
        None => {
            let signed = verified.account_signatures.iter();
            let signed =
                signed.map(|it| format!("{}'s smart account {} signed {}", it.role, it.account, it.subject));
            let sent = verified.sent_messages.iter();
            let sent = sent.map(|it| format!("{} {} sent {} itself", it.role, it.account, it.subject));
            for claim in signed.chain(sent) {
                report.cannot_check(
                    format!("Only a chain can say whether the {claim}"),
                    format!("Give --rpc-url for chain {}", receipt.deployment.chain_id),
                );
            }
        }
    }
}

fn check_trust(arguments: &Arguments, address: Address, key: IssuerKey, report: &mut Report) {
    report.signer_is_trusted =
        [Signer::Address(address), Signer::Key(key)].iter().any(|it| arguments.trust.contains(it));
    if !arguments.trust.is_empty() && !report.signer_is_trusted {
        let message =
            format!("Neither the verifier {address} nor its receipt key {key} is one that you trust");
        report.faults.push(Fault::new(FaultCode::Untrusted, message));
    }
}

fn ask_chain(url: &Url, verified: &Verified) -> anyhow::Result<Confirmation> {
    terminal::progress("Asking the chain");
    on_chain(url, async |provider| holdback_jobs::confirm(provider, verified).await)
}

fn on_chain<T, E: std::error::Error + Send + Sync + 'static>(
    url: &Url,
    ask: impl AsyncFnOnce(&DynProvider) -> Result<T, E>,
) -> anyhow::Result<T> {
    let client = Client::builder().timeout(RPC_ANSWER_WAIT_MAX).build().context("Could not set up HTTP")?;
    let provider = ProviderBuilder::new().connect_reqwest(client, url.clone()).erased();
    block_on(async { ask(&provider).await.context("The chain gave no answer") })
}

fn replay(arguments: &Arguments, receipt: &Receipt) -> Result<Option<Fault>, holdback_grader::Fault> {
    let (task, patch) = inputs_beside(&arguments.receipt);
    let name_them = |fault: holdback_grader::Fault, is_missing: bool| match is_missing {
        true => holdback_grader::Fault { hint: "Name the inputs: --replay TASK PATCH".into(), ..fault },
        false => fault,
    };
    let file = arguments.task.as_ref().unwrap_or(&task);
    // The branch that a task names moves on, above all when the work is merged.
    let project = Project::open_at(file, &receipt.spec.base.commit)
        .or_else(|_| Project::open(file))
        .map_err(|fault| name_them(fault, arguments.task.is_none() && !task.exists()))?;
    let submission = project
        .read_submission(arguments.patch.as_deref().unwrap_or(patch.as_os_str()))
        .map_err(|fault| name_them(fault, arguments.patch.is_none()))?;
    holdback_jobs::replay(receipt, project, &submission, &terminal::progress)
}

/// Where `holdback demo` leaves a receipt's task and patch. The task may be a link to one that lives elsewhere.
fn inputs_beside(receipt: &Path) -> (PathBuf, PathBuf) {
    let task = receipt.with_file_name("holdback.toml");
    let task = task.read_link().map_or(task, |target| receipt.with_file_name("").join(target));
    (task, receipt.with_extension("").with_extension("patch"))
}
