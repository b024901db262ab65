//! `holdback calibrate`: how often the screen and each model are right.

mod examples;

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_chain::tribunal;
use holdback_client::{Chain, Error};
use holdback_judge::calibration::{Calibration, Card, Score};
use holdback_protocol::text::printable;
use serde_json::{Value, json};

use super::judge;
use crate::layout::{name_of, words};
use crate::options::{BenchOptions, home};
use crate::remote::{Access, Direct};
use crate::terminal::{self, hinted};
use crate::typed;

/// Plant defects in good results, have them judged as live work is, and report each judge's accuracy
///
/// Each example makes up to six cases, and every model in models.toml is asked about each, at your cost.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback calibrate good.jsonl --models models.toml
  holdback calibrate good.jsonl --weigh claude=0xJUDGE --rpc-url URL")]
pub struct Arguments {
    /// Good results, one JSON object on each line: `kind`, `input`, `result`, and for a translation `language`
    examples: PathBuf,
    /// The same seed plants the same defects
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// As the tribunal's keeper: give this judge the weight that this model earns. May be repeated
    #[arg(long, value_name = "MODEL=JUDGE", value_parser = pairing, requires = "rpc_url")]
    weigh: Vec<(String, Address)>,
    #[command(flatten)]
    bench: BenchOptions,
    #[command(flatten)]
    direct: Direct,
    #[command(flatten)]
    access: Access,
}

pub fn run(
    Arguments { examples, seed, weigh, bench, direct, access }: &Arguments,
) -> anyhow::Result<ExitCode> {
    access.run(async {
        let (examples, bench) = (examples::read(examples)?, bench.open(&home()?).await?);
        let chain = match weigh.is_empty() {
            true => None,
            false => Some(as_keeper(access, direct).await?),
        };
        // Before any call is paid for.
        for (chain, (name, account)) in chain.iter().cycle().zip(weigh) {
            if bench.models.named(name).is_none() {
                return Err(hinted(
                    "model_missing",
                    format!("No model is named `{name}`"),
                    "Use a NAME of models.toml",
                ));
            }
            judge::admitted(chain, *account).await?;
        }
        let progress = |index: usize| {
            terminal::progress(&format!("Judging example {} of {}", index + 1, examples.len()))
        };
        let found = bench.calibrate(&examples, *seed, progress).await.map_err(anyhow::Error::msg)?;
        access.report(&for_programs(&found), &for_people(&found))?;
        for (chain, (name, account)) in chain.iter().cycle().zip(weigh) {
            match found.seats.get(name).and_then(Card::weight) {
                Some(weight) => {
                    judge::weigh(chain, *account, weight).await?;
                    terminal::note(&format!("The judge {account} now has the weight {weight}"));
                }
                None => {
                    terminal::warning(&format!("`{name}` answered too little, so {account} keeps its weight"))
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn as_keeper(access: &Access, direct: &Direct) -> anyhow::Result<Chain> {
    let wallet = access.open_wallet()?;
    let chain = judge::connect(access, direct, Some(&wallet)).await?;
    let keeper = tribunal::keeper(chain.provider(), chain.deployment()).await.map_err(Error::from)?;
    if keeper != wallet.address() {
        return Err(hinted(
            "not_keeper",
            format!("Only the tribunal's keeper {keeper} sets weights"),
            "Use its --wallet, or leave out --weigh",
        ));
    }
    Ok(chain)
}

fn for_programs(Calibration { screen, verdicts, seats }: &Calibration) -> Value {
    let card = |card: &Card| {
        let score = |it: Score| json!({ "right": it.right, "cases": it.cases, "interval": it.interval() });
        let defects: Value = card.defects.iter().map(|(defect, it)| (name_of(defect), score(*it))).collect();
        json!({ "clean": score(card.clean), "defects": defects, "missed": card.missed, "accuracy": card.accuracy() })
    };
    let seat = |(name, it): (&String, &Card)| {
        let mut value = card(it);
        value["weight"] = json!(it.weight());
        (name.clone(), value)
    };
    json!({ "screen": card(screen), "verdicts": verdicts.as_ref().map(card), "seats": seats.iter().map(seat).collect::<Value>() })
}

fn for_people(Calibration { screen, verdicts, seats }: &Calibration) -> String {
    let mut text = table("The screen", screen);
    text.extend(verdicts.iter().map(|card| table("The screen and the source judge", card)));
    for (name, card) in seats {
        let weight = card.weight().map_or("no weight".into(), |weight| format!("weight {weight}"));
        text += &table(&format!("{} on a panel, {weight}", printable(name)), card);
    }
    text + "Planted defects are plainer than real ones, so expect less of a judge on marginal work."
}

fn table(title: &str, card: &Card) -> String {
    let line = |name: String, score: Score| {
        let (Score { right, cases }, (low, high)) = (score, score.interval());
        format!("  {name:<16}{right:>5} of {cases:<5} right  ({:.0}% to {:.0}%)\n", 100.0 * low, 100.0 * high)
    };
    let accuracy = card.accuracy().map_or("not measured".into(), |it| format!("{:.1}%", 100.0 * it));
    let mut text = format!("{title}: accuracy {accuracy}\n") + &line("clean".into(), card.clean);
    text.extend(card.defects.iter().map(|(defect, score)| line(words(defect), *score)));
    text.extend((card.missed > 0).then(|| format!("  It was down for {} more\n", card.missed)));
    text + "\n"
}

fn pairing(text: &str) -> Result<(String, Address), String> {
    let (name, judge) = text.rsplit_once('=').ok_or("write a model's name, `=`, and a judge's address")?;
    Ok((name.trim().into(), typed::address(judge)?))
}
