//! Finds out what the router needs to know, and puts its choice into words.

use holdback_api::Task;
use holdback_api::tickets::{Channel, ChannelState, SharedResult, TEST_SECONDS_MAX};
use holdback_client::{Client, Offer};
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::{Choice, Estimate, Situation};
use holdback_protocol::text::printable;

use super::Arguments;
use crate::layout::words;
use crate::remote::ids::short;
use crate::remote::{Source, channels, waiting};

#[derive(Default)]
pub struct Survey {
    pub situation: Situation,
    /// Of those to the provider, the one with most room.
    pub channel: Option<Channel>,
    /// The result that would be bought.
    pub shared: Option<SharedResult>,
    /// Those that are bought only when asked for.
    pub offers: Vec<SharedResult>,
}

impl Survey {
    pub async fn take(
        arguments: &Arguments,
        client: &Client,
        task: &Task,
        offer: &Offer,
    ) -> anyhow::Result<Self> {
        let needs = [
            (client.node().tickets.is_zero(), "this node's chain has no tickets"),
            (task.spec.iter().any(|spec| !spec.run.is_empty()), "its task has a [run]"),
            (task.spec.iter().any(|spec| spec.judge().is_some()), "models judge its work"),
            (
                task.spec.iter().any(|spec| spec.tests.timeout_seconds > TEST_SECONDS_MAX),
                "its tests may run for over 10 minutes",
            ),
            (arguments.shareable, "only an escrowed job's work is shared"),
        ];
        let needs_escrow = needs.into_iter().find_map(|(holds, why)| holds.then_some(why));
        let situation = Situation {
            price: offer.price,
            attempts: offer.attempts,
            needs_escrow: needs_escrow.or(arguments.conditions.needs_escrow(offer)),
            has_provider: offer.provider.is_some(),
            is_trusted: arguments.trusted,
            is_delegate: arguments.access.owner.is_some(),
            expected_jobs: arguments.expect,
            ..Situation::default()
        };
        if situation.needs_escrow.is_some() {
            return Ok(Self { situation, ..Self::default() });
        }
        let channel = own_channel(arguments, client, offer).await?;
        let mut offers = client.shared_results(task.id).await?;
        // A buyer who names a provider wants that one's work, and one who names none would have asked for stake.
        let is_wanted = |it: &SharedResult| {
            it.is_exact
                && offer.provider.map_or(it.is_backed || it.stake >= offer.price, |named| named == it.maker)
        };
        let origin = match &arguments.origin {
            Some(typed) => Some(typed.among(
                offers.iter().map(|it| it.origin),
                "shared result for this base",
                "See --dry-run",
            )?),
            None => offers.iter().filter(|it| is_wanted(it)).min_by_key(|it| it.royalty).map(|it| it.origin),
        };
        let shared = offers.iter().position(|it| Some(it.origin) == origin).map(|index| offers.remove(index));
        let situation = Situation {
            prepaid: spendable(arguments, client).await?,
            channel_room: channel.as_ref().map(Channel::room).unwrap_or_default(),
            royalty: shared.as_ref().map(|it| it.royalty),
            is_near_match: shared.as_ref().is_some_and(|it| !it.is_exact),
            ..situation
        };
        Ok(Self { situation, channel, offers: if shared.is_some() { Vec::new() } else { offers }, shared })
    }

    pub fn explain(&self, choice: &Choice) -> String {
        let line = |Estimate { mode, cost, obstacle }: &Estimate| {
            let obstacle = obstacle.map(|why| format!("  not open: {why}")).unwrap_or_default();
            format!("  {:<8}{cost:>15}{obstacle}\n", words(mode))
        };
        let table: String = choice.estimates.iter().map(line).collect();
        format!("{}\n\nVerification and gas, for one job:\n{table}\n{}", headline(choice), self.offered())
    }

    pub fn offered(&self) -> String {
        let line = |SharedResult { origin, title, maker, royalty, is_exact, .. }: &SharedResult| {
            let task = if *is_exact {
                "this task".into()
            } else {
                format!("\"{}\", on the same base", printable(title))
            };
            format!("--use {} buys the work of {maker} for {task}, at {royalty}\n", short(*origin))
        };
        self.offers.iter().map(line).collect()
    }
}

pub fn headline(choice: &Choice) -> String {
    format!(
        "{}: {}",
        choice.mode.map_or("Refused".into(), |mode| format!("Mode {}", words(mode))),
        choice.why
    )
}

/// Anybody can open a channel that names this key as its signer, and would then be shown the task and the work.
async fn own_channel(
    arguments: &Arguments,
    client: &Client,
    offer: &Offer,
) -> anyhow::Result<Option<Channel>> {
    let parties = (arguments.access.owner.unwrap_or(client.address()), client.address(), offer.provider);
    let mut own = channels::list(client).await?;
    own.retain(|it| (it.terms.buyer, it.terms.signer, Some(it.terms.provider)) == parties);
    for channel in own.iter_mut().filter(|it| it.state == ChannelState::Opening) {
        *channel = waiting("Waiting for a channel to open", client.channel_at_rest(channel.id)).await?;
    }
    Ok(own.into_iter().max_by_key(Channel::room))
}

/// Of the prepaid balance.
async fn spendable(arguments: &Arguments, client: &Client) -> anyhow::Result<Amount> {
    let owner = arguments.access.owner.unwrap_or(client.address());
    let prepaid = client.account(owner).await?.prepaid;
    if owner == client.address() {
        return Ok(prepaid);
    }
    Ok(prepaid.min(Source::Node(client.clone()).allowance(owner, client.address()).await?.left()))
}
