//! `holdback job`: a job's whole life, for its buyer, its provider and its challenger.

mod backing;
pub mod buy;
mod collect;
pub mod collected;
mod conditions;
pub mod describe;
mod disclose;
mod dispute;
mod disputing;
mod ending;
pub mod find;
mod hearing;
pub mod hire;
mod looking;
pub mod parts;
mod post;
mod rating;
mod receipt;
mod recorded;
mod running;
pub mod submit;
mod taking;
mod tenders;
mod watching;

use std::process::ExitCode;

use self::ending::{Ending, Exit};
pub use self::taking::share_of;
use crate::remote::Access;

/// Post, take, deliver and settle jobs through a node
///
/// An id may be shortened to any beginning that only it has. Exits 0 when done; 1 for a failed submission, an unfit
/// task, or a watched job that ends unpaid; 2 for any error.
#[derive(clap::Args)]
#[command(after_help = "As a buyer:
  holdback job post holdback.toml --open
  holdback job watch 7c1e
  holdback job collect 7c1e --out work

As a provider:
  holdback job list --open
  holdback job accept 7c1e
  holdback job base 7c1e --out copy
  holdback job submit 7c1e copy")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    Post(post::Arguments),
    List(looking::List),
    Show(looking::Show),
    Watch(watching::Arguments),
    Quote(tenders::Quote),
    Award(tenders::Award),
    Accept(taking::Accept),
    Base(taking::Base),
    Submit(submit::Arguments),
    Link(taking::Link),
    Run(running::Arguments),
    Collect(collect::Collect),
    Receipt(receipt::Arguments),
    Rate(rating::Arguments),
    Bond(disputing::Bond),
    Challenge(disputing::Challenge),
    Hold(disputing::Hold),
    Disclose(disclose::Arguments),
    /// Pay the provider now, without a verdict
    Approve(Ending),
    /// Withdraw a tender, or a job that nobody holds
    #[command(after_help = "Examples:
  holdback job cancel 7c1e
  holdback job cancel 7c1e --rpc-url https://mainnet.base.org")]
    Cancel(Ending),
    /// Give up a job that you hold. An open job reopens; any other is refunded
    Abandon(Ending),
    /// Return the deposit of a job whose time is over. Anyone may, and a node does so by itself
    #[command(after_help = "Example:\n  holdback job refund 7c1e --rpc-url https://mainnet.base.org")]
    Refund(Ending),
    /// Pay what waited out a job's window, or end a case that had no ruling in time. Anyone may, and a node does so by itself
    Finalize(Ending),
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        match action {
            Action::Post(arguments) => post::run(arguments, access).await,
            Action::List(arguments) => looking::list(arguments, access).await,
            Action::Show(arguments) => looking::show(arguments, access).await,
            Action::Watch(arguments) => watching::run(arguments, access).await,
            Action::Quote(arguments) => tenders::quote(arguments, access).await,
            Action::Award(arguments) => tenders::award(arguments, access).await,
            Action::Accept(arguments) => taking::accept(arguments, access).await,
            Action::Base(arguments) => taking::base(arguments, access).await,
            Action::Submit(arguments) => submit::run(arguments, access).await,
            Action::Link(arguments) => taking::link(arguments, access).await,
            Action::Run(arguments) => running::run(arguments, access).await,
            Action::Collect(arguments) => collect::collect(arguments, access).await,
            Action::Receipt(arguments) => receipt::run(arguments, access).await,
            Action::Rate(arguments) => rating::run(arguments, access).await,
            Action::Bond(arguments) => disputing::bond(arguments, access).await,
            Action::Challenge(arguments) => disputing::challenge(arguments, access).await,
            Action::Hold(arguments) => disputing::hold(arguments, access).await,
            Action::Disclose(arguments) => disclose::run(arguments, access).await,
            Action::Approve(arguments) => ending::run(Exit::Approve, arguments, access).await,
            Action::Cancel(arguments) => ending::run(Exit::Cancel, arguments, access).await,
            Action::Abandon(arguments) => ending::run(Exit::Abandon, arguments, access).await,
            Action::Refund(arguments) => ending::run(Exit::Refund, arguments, access).await,
            Action::Finalize(arguments) => ending::run(Exit::Finalize, arguments, access).await,
        }
    })
}
