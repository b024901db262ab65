//! `holdback arbiter rule`: signs a ruling, and sends it once enough members have.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_chain::Motion;
use holdback_jobs::examination::{Conclusion, Proposal};
use holdback_jobs::random_bytes;
use holdback_protocol::escrow::{Awards, Panel, Party, Subject, Terms};
use holdback_protocol::receipt::Signature;
use holdback_protocol::sealed::{Envelope, SealingKey};
use serde_json::json;

use super::folder::{Folder, Report};
use super::ruling_file::{Opinion, RulingFile};
use super::{cases, report, sealing_secret};
use crate::commands::job::describe;
use crate::layout::row;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, Sending, Source, Way, disk, waiting};
use crate::terminal::{self, hinted};
use crate::typed;

const POLL: Duration = Duration::from_millis(200);
const LOOKS_MAX: u32 = 300;

/// Sign a ruling, and send it once enough members have
///
/// It signs what your own `examine` proposed, or what you give with --pay or --refund. The first member's run writes
/// the ruling file. Pass that on: each later run adds a signature, if the file says the same.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback arbiter rule 7c1e
  holdback arbiter rule 7c1e --refund --fault provider --reason 'It reads the expected values from the test'
  holdback arbiter rule 7c1e --file from-ann.json --dry-run")]
#[command(group(clap::ArgGroup::new("price").args(["pay", "refund"])))]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// The provider gets, or keeps, the price
    #[arg(long)]
    pay: bool,
    /// The buyer gets the price back
    #[arg(long)]
    refund: bool,
    /// Who is proven to have falsified, and loses its stake: provider, verifier, buyer or nobody [default: nobody]
    #[arg(long, value_name = "PARTY", requires = "price", value_parser = party)]
    fault: Option<Party>,
    /// Why, for the other members. Only its digest goes on the chain
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The ruling file to sign, or to begin [default: ruling-ID.json]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The buyer's key for paid work, where the dossiers give none or several
    #[arg(long, value_name = "KEY")]
    delivery_key: Option<SealingKey>,
    /// Pay although the ruling carries no key to the work, or one that you cannot confirm
    #[arg(long, conflicts_with = "delivery_key")]
    without_key: bool,
    /// Show the ruling, and neither sign nor send it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sending: Sending,
}

fn party(typed: &str) -> Result<Party, &'static str> {
    typed::named(typed).map_err(|_| "give provider, verifier, buyer or nobody")
}

/// One member before one open case.
struct Sitting<'a> {
    arguments: &'a Arguments,
    way: Way,
    id: B256,
    terms: Terms,
    subject: Subject,
    panel: Panel,
    examined: Option<Report>,
    envelope: Option<Envelope>,
    /// Of the ruling file.
    path: PathBuf,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let sitting = Sitting::open(arguments, access).await?;
    let Sitting { way: Way { source, wallet }, id, terms, panel, path, .. } = &sitting;
    let mut file = sitting.ruling().await?;
    let mut text = sitting.rows(&file);
    let mut value = json!({ "job": id, "ruling": file.ruling, "opinion": file.opinion, "needed": panel.threshold, "sent": false });
    if arguments.dry_run {
        text.extend(file.opinion.findings.as_ref().map(report::findings));
        text.extend(file.signatures.iter().map(|(signer, signature)| match signature {
            Signature::Key(_) => row("Signed by", signer),
            _ => {
                row("Signed by", format!("{signer}, if it is a smart account. Only the chain can check that"))
            }
        }));
        value["signers"] = json!(file.signers(terms));
        return access.report(&value, &text);
    }

    file.sign(wallet, source.deployment()).await?;
    disk::write(&std::path::absolute(path)?, &serde_json::to_vec_pretty(&file)?)?;
    let signers = file.signers(terms);
    text += &row("Signed", format!("{} of the {} needed", signers.len(), panel.threshold));
    text += &row("File", path.display());
    (value["signers"], value["file"]) = (json!(signers), json!(path.to_string_lossy()));
    if let Some(sealed) = sitting.hand_over_work(&file).await? {
        text +=
            &row("Work", format!("{}, for the buyer's `holdback job collect --sealed`", sealed.display()));
        value["sealed"] = json!(sealed.to_string_lossy());
    }
    if signers.len() < panel.threshold.into() {
        let next = format!(
            "\nPass the file to another member, who runs `holdback arbiter rule {} --file FILE`",
            short(*id)
        );
        return access.report(&value, &(text + &next));
    }
    let (transaction, awards) =
        waiting("Sending the ruling", send(source, terms, &file.motion(panel))).await?;
    text.extend(awards.map(describe::awards));
    text.extend(transaction.map(|transaction| row("Done in", transaction)));
    (value["sent"], value["transaction"], value["awards"]) = (json!(true), json!(transaction), json!(awards));
    access.report(&value, &text)
}

impl<'a> Sitting<'a> {
    async fn open(arguments: &'a Arguments, access: &Access) -> anyhow::Result<Self> {
        let way = Way::open(access, &arguments.sending).await?;
        let (source, member) = (&way.source, way.wallet.address());
        let id = cases::find(&arguments.job, source.client()).await?;
        let terms = match source {
            Source::Node(client) => client.job(id).await?.terms,
            Source::Chain(chain) => cases::terms_on(chain, id).await?,
        };
        let subject = cases::require_open(id, source.case(&terms).await?, source.now().await?)?.subject;
        let panel = source.panel(terms.arbiter).await?;
        if panel.seat_of(member).is_none() || member == terms.verifier {
            let problem = format!("{member} has no vote on job {}", short(id));
            return Err(hinted("not_a_member", problem, "Use the --wallet that made your card"));
        }
        let folder = Folder::of(id)?;
        let (examined, envelope) = (folder.report()?, folder.envelope());
        let path = arguments.file.clone().unwrap_or_else(|| format!("ruling-{}.json", short(id)).into());
        Ok(Self { arguments, way, id, terms, subject, panel, examined, envelope, path })
    }

    /// A new one, or the one that was passed on. Unless this is a dry run, the member agrees with it.
    async fn ruling(&self) -> anyhow::Result<RulingFile> {
        let Self { arguments, way: Way { source, wallet }, id, examined, path, .. } = self;
        let choice = arguments.choice(examined.as_ref());
        if !path.exists() {
            let (proposal, why) = choice?;
            let has_key = self.is_key_due(proposal.pays) && !arguments.without_key;
            let key = if has_key { self.wrapped_key()? } else { Vec::new() };
            let findings = examined.as_ref().map(|report| report.findings.clone());
            let reason = arguments.reason.clone().unwrap_or(why);
            let opinion = Opinion { reason, findings, salt: random_bytes().into() };
            return Ok(RulingFile::new(*id, proposal, opinion, key));
        }
        let file = RulingFile::read(path, source.deployment(), *id, &self.panel)?;
        if arguments.dry_run
            || (arguments.given().is_none() && file.is_signed_by(wallet, source.deployment()).await?)
        {
            return Ok(file);
        }
        let file = agree(choice, file, path)?;
        if !self.is_key_due(file.ruling.pays) {
            check_key(&file, &[], path)?;
        } else if !arguments.without_key {
            check_key(&file, &self.wrapped_key()?, path)?;
        }
        Ok(file)
    }

    /// A pass has given the buyer the key already.
    fn is_key_due(&self, pays: bool) -> bool {
        pays && self.subject != Subject::Pass
    }

    fn confirms_key(&self, file: &RulingFile) -> bool {
        self.is_key_due(file.ruling.pays)
            && self.wrapped_key().is_ok_and(|key| key == file.ruling.wrappedKey[..])
    }

    /// The same from every member that examined the same sealed work.
    fn wrapped_key(&self) -> anyhow::Result<Vec<u8>> {
        let missing = |problem: &str, hint: &str| {
            hinted(
                "key_missing",
                format!("A ruling that pays carries the key to the work, but {problem}"),
                format!("{hint}, or give --without-key"),
            )
        };
        let envelope = self.envelope.as_ref().ok_or_else(|| {
            missing("the work is not here", "Run `holdback arbiter examine` with the provider's dossier")
        })?;
        let claimed = self.examined.as_ref().map(|report| &report.delivery_keys[..]).unwrap_or_default();
        let to = match (self.arguments.delivery_key, claimed) {
            (Some(key), _) | (None, &[key]) => key,
            (None, []) => {
                let hint = "Examine the buyer's `holdback job disclose` too";
                return Err(missing("no dossier has the buyer's key", hint));
            }
            (None, keys) => {
                let hint = "Ask the buyer which, and name it with --delivery-key";
                return Err(missing(&format!("the dossiers give the buyer several: {keys:?}"), hint));
            }
        };
        let key = envelope.key_for(self.id, &sealing_secret(&self.way.wallet));
        Ok(key.and_then(|key| key.wrap(self.id, &to, [0; 32])).map_err(holdback_client::Error::from)?)
    }

    fn rows(&self, file: &RulingFile) -> String {
        let mut text = row("Job", short(self.id)) + &row("Ruling", report::ruling(file.says()));
        text.extend((!file.opinion.reason.is_empty()).then(|| row("Why", &file.opinion.reason)));
        if self.is_key_due(file.ruling.pays) {
            let key = if self.confirms_key(file) {
                "it gives the buyer the key to the work that you examined"
            } else if file.ruling.wrappedKey.is_empty() {
                "it carries none, so the buyer must get the work otherwise"
            } else {
                "it carries one that your own examination does not confirm"
            };
            text += &row("Key", key);
        }
        text
    }

    /// Writes the sealed work that the ruling's key opens, if it carries one, and returns that file.
    async fn hand_over_work(&self, file: &RulingFile) -> anyhow::Result<Option<PathBuf>> {
        let Some(envelope) = self.envelope.as_ref().filter(|_| self.confirms_key(file)) else {
            return Ok(None);
        };
        let sealed = self.path.with_extension("sealed");
        terminal::write_file(&sealed, &envelope.to_bytes())?;
        if let Some(client) = self.way.source.client().filter(|_| self.subject == Subject::Hold)
            && let Err(error) = client.hand_over(self.id, envelope).await
        {
            terminal::note(&format!(
                "The node did not take the sealed work, so send the buyer that file: {error}"
            ));
        }
        Ok(Some(sealed))
    }
}

/// Returns the transaction and the awards, where they are known.
async fn send(
    source: &Source,
    terms: &Terms,
    ruling: &Motion,
) -> anyhow::Result<(Option<B256>, Option<Awards>)> {
    let transaction = match source {
        Source::Node(client) => client.motion(client.deployment().job_id(terms), ruling).await?.transaction,
        Source::Chain(chain) => Some(chain.motion(terms, ruling).await?.tx_hash),
    };
    // A node's view follows the chain a moment later.
    for _ in 0..LOOKS_MAX {
        if let Some(case) = source.case(terms).await?.filter(|case| !case.is_open()) {
            return Ok((transaction, Some(case.awards)));
        }
        tokio::time::sleep(POLL).await;
    }
    terminal::note(
        "The ruling is said to be sent, and the case is still open. Run this again with --rpc-url",
    );
    Ok((transaction, None))
}

impl Arguments {
    fn given(&self) -> Option<Proposal> {
        (self.pay || self.refund)
            .then(|| Proposal { pays: self.pay, fault: self.fault.unwrap_or(Party::Nobody) })
    }

    /// What this member rules, and why.
    fn choice(&self, examined: Option<&Report>) -> anyhow::Result<(Proposal, String)> {
        let own = "Give your own with --pay or --refund, and --fault";
        match (self.given(), examined.map(|report| &report.conclusion)) {
            (Some(Proposal { pays: true, fault: Party::Provider }), _) => Err(hinted(
                "ruling_invalid",
                "A provider who is at fault is not paid",
                "Give --refund, or another --fault",
            )),
            (Some(given), _) => Ok((given, String::new())),
            (None, Some(Conclusion::Proposed { ruling, why })) => Ok((*ruling, why.clone())),
            (None, Some(Conclusion::Person { why, .. } | Conclusion::Wait { why })) => {
                Err(hinted("nothing_proposed", format!("Your examination proposed no ruling: {why}"), own))
            }
            (None, None) => Err(hinted(
                "nothing_proposed",
                "You have not examined this case",
                "Run `holdback arbiter examine` first, or give your own ruling with --pay or --refund",
            )),
        }
    }
}

/// Nobody signs a file's ruling just because it arrived.
fn agree(
    own: anyhow::Result<(Proposal, String)>,
    file: RulingFile,
    path: &Path,
) -> anyhow::Result<RulingFile> {
    let yours = match own {
        Ok((own, _)) if own == file.says() => return Ok(file),
        Ok((own, _)) => format!("Yours is that {}", report::ruling(own)),
        Err(error) => error.downcast::<holdback_grader::Fault>()?.problem,
    };
    let problem =
        format!("The ruling in {} is that {}. {yours}", path.display(), report::ruling(file.says()));
    let hint = format!(
        "Read its reasons with --dry-run. To sign it, add `{}`; to begin another, name a new --file",
        report::options(file.says())
    );
    Err(hinted("ruling_differs", problem, hint))
}

/// With a wrong key the buyer would pay and get nothing. With one that is not due, it would get work for nothing.
fn check_key(file: &RulingFile, own: &[u8], path: &Path) -> anyhow::Result<()> {
    if file.ruling.wrappedKey[..] == *own {
        return Ok(());
    }
    let (flaw, hint) = match own {
        [] => ("carries a key, and none is due", "Begin another with a new --file"),
        _ => (
            "does not give the buyer the key to the work that you examined",
            "Examine the same dossiers as its first signer, begin another with a new --file, or give --without-key",
        ),
    };
    Err(hinted("key_differs", format!("The ruling in {} {flaw}", path.display()), hint))
}
