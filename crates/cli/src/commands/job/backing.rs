//! What stands behind a job's verdict: its panel, and the verifier's own stake under that panel.

use holdback_chain::Pot;
use holdback_client::Client;
use holdback_protocol::escrow::{Panel, Terms};
use holdback_protocol::money::Amount;

use super::describe::{self, row};
use crate::remote::Access;
use crate::terminal;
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

    /// Why a false verdict might cost the verifier less than it seems.
    pub fn doubts(&self, terms: &Terms, now: u64) -> Vec<String> {
        let Pot { balance, leaving, notice, floor, .. } = self.verifiers_pot;
        if balance == Amount::ZERO {
            return vec![
                "The verifier has no stake under this arbiter, so a false verdict costs it nothing".into(),
            ];
        }
        // An open case holds the stake by itself.
        let lasts = terms.grading_end().saturating_add(terms.window.into()).saturating_sub(now);
        let doubts = [
            (leaving != Amount::ZERO).then(|| format!("The verifier is taking {leaving} of its {balance} of stake out")),
            (u64::from(notice) < lasts).then(|| {
                let lasts = span(lasts.next_multiple_of(3600).try_into().unwrap_or(u32::MAX));
                format!("The verifier's stake can leave in {}, and this job can be challenged for {lasts}", span(notice))
            }),
            (floor < balance).then(|| {
                format!("Only {floor} of the verifier's stake is under its floor. It could lock the rest out of reach")
            }),
        ];
        doubts.into_iter().flatten().collect()
    }
}

/// Before a signature: refuses an arbiter that could not judge the job, and says what stands behind the verdict.
pub async fn tell(access: &Access, client: &Client, terms: &Terms) -> anyhow::Result<()> {
    let Some(panel) = client.panel_of(terms).await? else { return Ok(()) };
    let backing = Backing { panel, verifiers_pot: client.stake_of(terms.verifier, terms.arbiter).await?.pot };
    if !access.json {
        eprint!("{}{}", row("Arbiter", terms.arbiter), backing.rows());
    }
    backing.doubts(terms, client.now()).iter().for_each(|doubt| terminal::warning(doubt));
    Ok(())
}
