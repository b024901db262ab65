//! `holdback judge sit`: moves every open trial on, and votes where this judge is drawn.

use std::process::ExitCode;
use std::time::Duration;

use holdback_chain::tribunal::{Act, Charter, Vote};
use holdback_client::{Chain, Error, Wallet};
use holdback_jobs::dossier::Dossier;
use holdback_jobs::examination::{Briefing, Record};
use holdback_judge::{Model, Seat};
use holdback_protocol::escrow::Terms;
use holdback_protocol::judging::{Answer, Matter, Method};
use holdback_protocol::text::printable;
use serde::Serialize;
use serde_json::json;

use crate::commands::exit_code;
use crate::layout::words;
use crate::options::{ModelOptions, home};
use crate::remote::ids::short;
use crate::remote::{Access, Direct, NODE_PATIENCE, replays};
use crate::terminal::{self, hinted};
use crate::typed;

/// A judge that still cannot tell abstains when this part of a period is left, since silence is fined.
const LAST_CALL_DIVISOR: u64 = 4;

/// Vote on the cases for which you are drawn, by asking your model, and move all trials on
///
/// With --once it exits 1 if a case has to be tried again.
#[derive(clap::Args)]
pub struct Arguments {
    /// The model's name in models.toml
    #[arg(long, value_name = "NAME")]
    model: String,
    /// Go through the open cases once, and exit
    #[arg(long)]
    once: bool,
    /// How long to wait between rounds
    #[arg(long, default_value = "1m", value_name = "TIME", value_parser = typed::seconds)]
    every: u32,
    /// Let a stranger's `setup` command use this machine's network, private addresses too
    #[arg(long)]
    allow_setup: bool,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    direct: Direct,
}

struct Sitting<'a> {
    arguments: &'a Arguments,
    access: &'a Access,
    wallet: Wallet,
    chain: Chain,
    charter: Charter,
    model: &'a Model,
}

#[derive(Serialize)]
struct Ballot {
    vote: Vote,
    confidence: u8,
    reason: String,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let (models, wallet) = (arguments.models.open()?, access.open_wallet()?);
    let model = models.named(&arguments.model).ok_or_else(|| {
        let problem = format!("No model is named `{}`", arguments.model);
        hinted(
            "model_missing",
            problem,
            "Add it to models.toml as [models.NAME], or give that file with --models",
        )
    })?;
    let chain = super::connect(access, &arguments.direct, Some(&wallet)).await?;
    let sitting = Sitting { arguments, access, wallet, charter: chain.charter().await?, chain, model };
    loop {
        let round = sitting.round().await;
        if arguments.once {
            return round.map(exit_code);
        } else if let Err(error) = round {
            terminal::warning(&format!("The open cases could not be read: {}", terminal::causes(&error)));
        }
        tokio::time::sleep(Duration::from_secs(arguments.every.into())).await;
    }
}

impl Sitting<'_> {
    /// Returns whether nothing was left undone.
    async fn round(&self) -> anyhow::Result<bool> {
        let mut is_done = true;
        for (terms, case) in self.chain.open_cases(self.chain.deployed().tribunal.unwrap_or_default()).await?
        {
            if let Err(error) = self.attend(&terms, case.until).await {
                let id = short(self.chain.deployment().job_id(&terms));
                terminal::warning(&format!("Job {id} will be tried again: {}", terminal::causes(&error)));
                is_done = false;
            }
        }
        Ok(is_done)
    }

    async fn attend(&self, terms: &Terms, until: u64) -> anyhow::Result<()> {
        if let Some(step) = super::advance(&self.chain, terms).await? {
            self.tell(terms, json!({ "sent": step }), &format!("sent `{}`", words(step)));
        }
        let trial = self.chain.trial(terms).await?;
        let Some(seat) = trial.seat_of(self.wallet.address()) else { return Ok(()) };
        let last_call = trial.step_ends(until, self.charter).unwrap_or_default();
        let last_call = last_call.saturating_sub(u64::from(self.charter.period) / LAST_CALL_DIVISOR);
        let ballot = match self.weigh(terms, Method::ALL[seat]).await {
            Err(error) if self.chain.now().await? >= last_call => abstention(terminal::causes(&error)),
            weighed => weighed?,
        };
        self.chain.act(Act::Vote(terms.clone(), ballot.vote, ballot.confidence)).await?;
        let text =
            format!("voted {}, confidence {}: {}", words(ballot.vote), ballot.confidence, ballot.reason);
        self.tell(terms, json!(ballot), &text);
        Ok(())
    }

    /// An error may pass.
    async fn weigh(&self, terms: &Terms, method: Method) -> anyhow::Result<Ballot> {
        let (terms, texts, is_signed) = match self.briefing(terms).await? {
            Briefing::Work { terms, texts, is_signed } => (terms, texts, is_signed),
            // Failing is not forging, and this machine's tools may differ, so nobody is slashed for it.
            Briefing::FailsItsChecks => {
                return Ok(Ballot {
                    vote: Vote::Invalid,
                    confidence: 0,
                    reason: "It fails its checks".into(),
                });
            }
            Briefing::NotJudged => return Ok(abstention("Its terms do not let models decide".into())),
            Briefing::Unusable(why) => anyhow::bail!(why),
        };
        let Some(judge) = &terms.judge else { anyhow::bail!("The task has no [judge]") };
        let matter = Matter { terms: judge, pair: terms.pair(&texts.input, &texts.result) };
        let opinion = self.model.opinion(Seat::Panel(method), matter).await;
        let vote = match opinion.answer {
            Answer::Valid => Vote::Valid,
            Answer::Invalid => Vote::Invalid,
            Answer::Down => anyhow::bail!("The model is down. {}", opinion.reason),
            // Their confidence is zero, so this slashes nobody.
            unread if self.model.blames_result(Seat::Panel(method), matter, unread).await => Vote::Invalid,
            _ => Vote::Abstain,
        };
        Ok(Ballot {
            vote,
            confidence: if is_signed { opinion.confidence } else { 0 },
            reason: opinion.reason,
        })
    }

    async fn briefing(&self, terms: &Terms) -> anyhow::Result<Briefing> {
        let (chain, home) = (self.chain.provider(), home()?);
        let record = Record::read(chain, self.chain.deployed(), terms).await.map_err(Error::from)?;
        let record = record.ok_or_else(|| anyhow::anyhow!("The case has gone"))?;
        std::fs::create_dir_all(&home)?;
        let (download, folder) = (tempfile::tempdir_in(&home)?, tempfile::tempdir_in(&home)?);
        let client = self.access.connect_as(self.wallet.clone()).await?.with_patience(NODE_PATIENCE);
        let file = download.path().join("brief");
        client.brief(record.job_id(), &file).await?;
        let brief = Dossier::read(&file, None, download.path())?;
        let permissions = replays::permissions(self.arguments.allow_setup, false, None);
        Ok(record
            .read_brief(brief, chain, (&replays::examiner(self.access)?, permissions), folder.path())
            .await?)
    }

    fn tell(&self, terms: &Terms, mut value: serde_json::Value, text: &str) {
        let id = self.chain.deployment().job_id(terms);
        value["job"] = json!(id);
        terminal::print(&if self.access.json {
            value.to_string()
        } else {
            format!("{}  {}", short(id), printable(text))
        });
    }
}

fn abstention(reason: String) -> Ballot {
    Ballot { vote: Vote::Abstain, confidence: 0, reason }
}
