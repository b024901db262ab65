//! `holdback buy --shadow`: sends a sample of tickets to a second provider too.

use std::path::Path;

use alloy::primitives::{Address, B256};
use holdback_api::tickets::NewTicket;
use holdback_client::Client;
use holdback_grader::package;
use holdback_protocol::money::Amount;
use holdback_trust::Chance;
use serde_json::{Value, json};

use super::Arguments;
use crate::commands::ticket::shadows;
use crate::remote::ids::short;
use crate::remote::pairs::{self, EndedPair, OpenPair};
use crate::remote::{disk, if_found, is_order_refused, problem_of};
use crate::terminal::{self, hinted};
use crate::typed;

#[derive(clap::Args)]
pub struct Shadowing {
    /// Also give a sample of such tickets to this provider, at the same price, and warn if the first declines against it
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address, requires = "provider")]
    shadow: Option<Address>,
    /// The share of tickets in that sample
    #[arg(long, value_name = "RATE", default_value = "0.02", value_parser = typed::chance, requires = "shadow")]
    shadow_rate: Chance,
}

impl Shadowing {
    pub fn check(&self, provider: Option<Address>) -> anyhow::Result<()> {
        if self.shadow.is_some() && self.shadow == provider {
            return Err(hinted(
                "shadow_invalid",
                "A provider cannot shadow itself",
                "Name another with --shadow",
            ));
        }
        Ok(())
    }

    pub fn note_escrow(&self) {
        if self.shadow.is_some() {
            terminal::note("Only tickets are shadowed, and this is an escrow");
        }
    }
}

impl Arguments {
    /// Call it while the purchase's slot is held. The first ticket is bought by then, so a fault is only a warning.
    pub(super) async fn shadow(&self, client: &Client, first: &NewTicket, told: &mut Value) {
        let Some(provider) = self.shadowing.shadow.filter(|_| first.terms.origin.is_zero()) else { return };
        match self.order_second(client, first, provider).await {
            Ok(second) => told["shadow"] = json!(second),
            Err(error) => {
                let problem = problem_of(error);
                terminal::warning(&format!(
                    "The second provider's ticket may not have been ordered. {problem}"
                ));
                told["shadow_problem"] = json!(problem);
            }
        }
    }

    /// Takes in the pairs that have ended, and warns of a decline.
    pub(super) async fn review_shadows(&self, client: &Client) {
        let (Some(provider), Some(_)) = (self.provider, self.shadowing.shadow) else { return };
        match shadows::take_in(client).await.and_then(|()| pairs::tallies()) {
            Ok(tallies) => {
                tallies.get(&provider).into_iter().for_each(|tally| shadows::warn(provider, tally))
            }
            Err(error) => terminal::warning(&format!("The shadows were not read. {}", problem_of(error))),
        }
    }

    /// The second ticket's id, if the first is in the sample.
    async fn order_second(
        &self,
        client: &Client,
        first: &NewTicket,
        provider: Address,
    ) -> anyhow::Result<Option<B256>> {
        let id = client.deployment().signing_hash(&first.terms);
        // In this order, since a pair that another command ends is saved as ended before it stops being open.
        let (open, ended) = (OpenPair::load(id)?, EndedPair::load(id)?);
        let pair = match (open, ended) {
            (_, Some(ended)) => return Ok(Some(ended.second_id)),
            (Some(open), _) => open,
            _ if pairs::sampler()?.draws(id, self.shadowing.shadow_rate.get()) => {
                let project = holdback_grader::Project::open(&self.task)?;
                let fee_max =
                    self.conditions.offer(Amount::from_units(first.terms.price), project.task().pay).fee_max;
                let second = client.shadow(first, provider, fee_max).await?;
                let pair = OpenPair {
                    first: id,
                    provider: first.terms.provider,
                    ordered_at: std::time::UNIX_EPOCH.elapsed()?.as_micros().try_into()?,
                    second_id: client.deployment().signing_hash(&second.terms),
                    second,
                };
                if first.terms.trusted {
                    keep_package(&project, &pair.package()?)?;
                }
                pair.save().map(|()| pair)?
            }
            _ => return Ok(None),
        };
        if if_found(client.ticket_now(pair.second_id).await)?.is_none() {
            let ordered = client.order(std::slice::from_ref(&pair.second)).await;
            // It was refused, so the same command may sign another.
            if ordered.as_ref().is_err_and(is_order_refused) {
                pair.discard()?;
            }
            ordered?;
        }
        let (second, provider) = (short(pair.second_id), pair.second.terms.provider);
        terminal::note(&format!("This ticket is in the sample: {provider} does it too, as ticket {second}"));
        Ok(Some(pair.second_id))
    }
}

fn keep_package(project: &holdback_grader::Project, file: &Path) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let packed = scratch.path().join("package");
    package::pack(project, &packed)?;
    disk::write(file, &std::fs::read(packed)?)
}
