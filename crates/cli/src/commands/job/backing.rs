//! What stands behind a job's verdict: its panel, and the verifier's own stake under that panel.

use holdback_chain::Pot;
use holdback_client::Client;
use holdback_protocol::escrow::{Panel, Terms};
use holdback_protocol::money::Amount;

use super::describe;
use crate::layout::row;
use crate::remote::Access;
use crate::terminal::warning;
use crate::typed::span;

pub struct Backing {
    pub panel: Panel,
    pub verifiers_pot: Pot,
}

impl Backing {
    pub fn rows(&self) -> String {
        let Pot { balance, notice, .. } = self.verifiers_pot;
        let notice = if notice == 0 { "no notice".into() } else { format!("a notice of {}", span(notice)) };
        describe::panel(&self.panel) + &row("Verifier", format!("stakes {balance} under it, with {notice}"))
    }

    pub fn warn(&self, terms: &Terms, now: u64) {
        let seats = [
            (
                terms.buyer,
                "The buyer sits on the panel, so it can read the work without paying, and has a vote",
            ),
            (
                terms.provider,
                "The provider sits on the panel, so a case shows it the whole task, and it has a vote",
            ),
        ];
        for (_, conflict) in seats.into_iter().filter(|(party, _)| self.panel.seat_of(*party).is_some()) {
            warning(conflict);
        }
        let Pot { balance, leaving, notice, floor, .. } = self.verifiers_pot;
        if balance == Amount::ZERO {
            return warning(
                "The verifier has no stake under this arbiter, so a false verdict costs it nothing",
            );
        }
        if leaving != Amount::ZERO {
            warning(&format!("The verifier is taking {leaving} of its {balance} of stake out"));
        }
        // An open case holds the stake by itself.
        let lasts = terms.grading_end().saturating_add(terms.window.into()).saturating_sub(now);
        if u64::from(notice) < lasts {
            let (notice, hours) = (span(notice), lasts.div_ceil(3600));
            warning(&format!(
                "The verifier's stake can leave in {notice}, and this job can last {hours} hours"
            ));
        }
        if floor < balance {
            warning(&format!(
                "The verifier's floor is {floor}, so it could lock the rest of its stake out of reach"
            ));
        }
    }
}

/// Before a signature: refuses an arbiter that could not judge the job, and says what stands behind the verdict.
pub async fn tell(access: &Access, client: &Client, terms: &Terms) -> anyhow::Result<()> {
    let Some(panel) = client.panel_of(terms).await? else { return Ok(()) };
    let backing = Backing { panel, verifiers_pot: client.stake_of(terms.verifier, terms.arbiter).await?.pot };
    if !access.json {
        eprint!("{}{}", row("Arbiter", terms.arbiter), backing.rows());
    }
    backing.warn(terms, client.now());
    Ok(())
}
