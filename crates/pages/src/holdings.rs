//! The viewer's money: its wallet and caps, and its stake and challenges.

use alloy_primitives::Address;
use holdback_api::tickets::Channel;
use holdback_api::{Account, Allowance, Job, Stake};
use holdback_protocol::escrow::Stage;
use holdback_protocol::money::Amount;
use maud::{Markup, html};

use crate::parts::{Tone, badge, command, fact, figure, sentence, state, theirs, title_of, typed_id};
use crate::{Frame, charts};

pub struct Holdings {
    pub account: Account,
    pub delegates: Vec<(Address, Allowance)>,
    pub channels: Vec<Channel>,
}

pub struct Stakes {
    /// Each under its arbiter.
    pub pots: Vec<(Address, Stake)>,
    /// Jobs that have a case, or can still get one.
    pub disputed: Vec<Job>,
}

pub fn wallet(frame: &Frame, Holdings { account, delegates, channels }: &Holdings) -> String {
    let Account { address, wallet, prepaid, owed, vault_owed, court_owed, tickets_owed, reserve_awarded } =
        account;
    let owed = Amount::from_units(
        [owed, vault_owed, court_owed, tickets_owed, reserve_awarded].iter().map(|it| it.units()).sum(),
    );
    let content = html! {
        h1 { "Wallet" }
        p.lede { code { (address) } }
        div.stack {
            dl.figures {
                (figure("In the wallet", wallet, "Yours to spend"))
                (figure("Prepaid", prepaid, "What your agents spend from"))
                (figure("Owed to you", owed, if owed == Amount::ZERO { "Nothing waits" } else { "Take it with holdback wallet withdraw" }))
            }
            section.card {
                h2 { "Agents and their caps" }
                @if delegates.is_empty() {
                    p { "Give an agent a key of its own, which can spend only so much:" }
                    (command("holdback wallet deposit 20\nholdback wallet delegate 0xAGENT --daily 5 --monthly 50"))
                } @else { table.rows {
                    thead { tr { th { "Key" } th { "Today" } th { "This month" } } }
                    tbody { @for (key, caps) in delegates { tr {
                        td.lead { div { (frame.address(*key)) @if caps.daily_cap.min(caps.monthly_cap) == Amount::ZERO { " " (badge(Tone::Plain, "May spend nothing")) } } }
                        td data-label="Today" { (used(caps.spent_today, caps.daily_cap)) }
                        td data-label="This month" { (used(caps.spent_this_month, caps.monthly_cap)) }
                    } } }
                } }
                (look_up("delegate", "A key that was not named through this node"))
            }
            section.card {
                h2 { "Channels" }
                @if channels.is_empty() {
                    p { "A channel pays one provider for many small jobs, in one transaction:" }
                    (command("holdback channel open 0xPROVIDER 10"))
                } @else { table.rows {
                    thead { tr { th { "Channel" } th { "State" } th { "Provider" } th { "Used" } } }
                    tbody { @for it in channels { tr {
                        td.lead { code { (typed_id(it.id)) } }
                        td { (badge(Tone::Plain, sentence(it.state))) }
                        td { (frame.address(it.terms.provider)) }
                        td data-label="Used" { (used(it.committed, it.deposit)) }
                    } } }
                } }
            }
        }
    };
    frame.page("Wallet", content)
}

pub fn stake(frame: &Frame, Stakes { pots, disputed }: &Stakes) -> String {
    let content = html! {
        h1 { "Stake and challenges" }
        div.stack {
            section.card {
                h2 { "Your stake" }
                @if pots.is_empty() { p { "Stake lets a pass be paid at once, and gets a provider listed:" } (command("holdback stake add 10")) }
                @for (arbiter, stake) in pots { (pot(frame, *arbiter, stake)) }
                (look_up("arbiter", "Under another arbiter"))
            }
            section.card {
                h2 { "Challenges" }
                @if disputed.is_empty() {
                    p { "None of your newest jobs has a case, or can get one. If a verdict is false, and its job has an arbiter:" }
                    (command("holdback job challenge JOB"))
                } @else { table.rows {
                    thead { tr { th { "Job" } th { "State" } th { "Case" } th.number { "Bond" } } }
                    tbody { @for job in disputed { tr {
                        td.lead { a href={ "/jobs/" (job.id) } { (theirs(title_of(job))) } span.muted { code { (typed_id(job.id)) } } }
                        td { (state(job)) }
                        td { (case(frame, job)) }
                        td.number { @if let Some(case) = &job.case { (case.bond) } }
                    } } }
                } }
            }
        }
    };
    frame.page("Stake and challenges", content)
}

fn pot(frame: &Frame, arbiter: Address, Stake { pot, .. }: &Stake) -> Markup {
    html! {
        dl.facts {
            (fact("Under", frame.address(arbiter)))
            (fact("Staked", html! { strong { (pot.balance) } }))
            (fact("Locked", used(pot.locked, pot.balance)))
            (fact("Open jobs", html! { (pot.open) " of the " (pot.allowance) " allowed" }))
            @if pot.leaving != Amount::ZERO {
                (fact("Leaving", html! { (pot.leaving) @if let Some(time) = pot.leaves_after { ", free " (frame.time(time)) } }))
            }
            @for lock in &pot.locks {
                (fact("A lock", html! { (lock.amount) " for job " code { (&lock.job.to_string()[2..12]) } @if lock.challenged { " " (badge(Tone::Wait, "Challenged")) } }))
            }
        }
    }
}

fn case(frame: &Frame, job: &Job) -> Markup {
    html! {
        @match &job.case {
            None => { "Challenges close " (frame.time(job.challengeable_until.unwrap_or_default())) }
            Some(case) if case.stage == Stage::Open => { "Ruling due " (frame.time(case.until)) }
            Some(case) if case.pays => "The provider has the price",
            Some(_) => "The buyer has the price",
        }
    }
}

fn used(part: Amount, whole: Amount) -> Markup {
    html! { (part) " " span.muted.beside { "of " (whole) } (charts::meter(part.units() as f64 / whole.units().max(1) as f64)) }
}

fn look_up(name: &str, label: &str) -> Markup {
    html! {
        details {
            summary { (label) }
            form.search { label.grow { "Its address" input name=(name) placeholder="0x…" required pattern="\\s*(0x)?[0-9a-fA-F]{40}\\s*"; } button.quiet { "Look up" } }
        }
    }
}
