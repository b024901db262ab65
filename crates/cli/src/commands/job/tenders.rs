//! `holdback job quote` and `award`: agreeing on a price.

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::Posting;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;

use super::{backing, describe, find, post, taking};
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::{SavedJob, SavedTender};
use crate::remote::{Access, if_found};
use crate::terminal::{self, hinted};
use crate::typed;

/// Offer to do a tender's job. If the buyer awards it, the job is yours at once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback job quote 7c1e '4.50 USDC' --valid 2h")]
pub struct Quote {
    /// The tender's id
    tender: Prefix,
    /// At most the budget. You get 97% of it
    #[arg(value_parser = typed::positive_amount)]
    price: Amount,
    /// How long the offer binds you
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = typed::seconds)]
    valid: u32,
    /// Be paid at another address
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    payee: Option<Address>,
}

/// Take a quote, and lock its price and the fees
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  holdback job award 7c1e\n  holdback job award 7c1e --provider 0xPROVIDER"
)]
pub struct Award {
    /// The tender's id
    tender: Prefix,
    /// Whose quote to take [default: the cheapest]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    provider: Option<Address>,
}

pub async fn quote(arguments: &Quote, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let tender = find::tender(&client, &arguments.tender).await?;
    let terms = holdback_api::Quote::terms(&tender.terms, client.address(), arguments.price);
    taking::tell_of_stake(access, &client, &terms, terms.deadline, arguments.payee).await?;
    SavedJob::save(&client, &terms, None)?;
    let tender = client.quote(&tender, arguments.price, arguments.payee, arguments.valid).await?;
    access.report(&tender, &describe::tender(&tender))
}

pub async fn award(arguments: &Award, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let tender = find::tender(&client, &arguments.tender).await?;
    let id = short(tender.id);
    let mut saved = SavedTender::load(tender.id)?.ok_or_else(|| {
        let hint = "Award it with the HOLDBACK_HOME that posted it, which holds the terms that you chose";
        hinted("tender_unknown", format!("Tender {id} was not posted from here"), hint)
    })?;
    let client = saved.owner.map(|owner| client.spending_for(owner)).unwrap_or(client);

    if let Some(earlier) = &saved.awarded
        && let Some(job) = if_found(client.job(client.deployment().job_id(&earlier.terms)).await)?
        && (job.state != State::Unfunded || job.pending.is_some())
    {
        if arguments.provider.is_some_and(|provider| provider != job.terms.provider) {
            let problem = format!("Tender {id} is awarded to {} already", job.terms.provider);
            return Err(hinted("awarded", problem, format!("See `holdback job show {}`", short(job.id))));
        }
        terminal::note(&format!("This was awarded before, as job {}", short(job.id)));
        let job = if job.state == State::Unfunded { client.post(earlier).await? } else { job };
        return post::report(access, &client, job, saved.bond, None).await;
    }

    let live = tender.quotes.iter().filter(|quote| {
        let offered = &quote.acceptance.message;
        offered.expiry > client.now()
            && arguments.provider.is_none_or(|provider| provider == offered.provider)
    });
    let quote = live.min_by_key(|quote| quote.price).ok_or_else(|| {
        let whose = arguments.provider.map(|provider| format!(" from {provider}")).unwrap_or_default();
        let hint =
            format!("See its quotes with `holdback job show {id}`, or wait with `holdback job watch {id}`");
        hinted("no_quote", format!("Tender {id} has no quote{whose} that still stands"), hint)
    })?;
    backing::tell(access, &client, &saved.terms).await?;
    let posting = client.award(saved.task_id, tender.id, &saved.terms, quote).await?;
    let posting = Posting { public: saved.public, shareable: saved.shareable, ..posting };
    saved.awarded = Some(posting.clone());
    saved.save(tender.id)?;
    post::fund(access, &client, &posting, saved.task, saved.bond, None).await
}
