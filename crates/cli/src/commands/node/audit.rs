//! `holdback node audit`: prints the books.

use holdback_jobs::Books;
use holdback_node::Storage;
use holdback_protocol::text::{counted, printable};
use serde_json::json;

use super::{Report, explained};
use crate::commands::exit_code;
use crate::options::{NodeChainOptions, NodeWalletOptions};
use crate::terminal;

/// Hold every escrowed job's steps, payouts and receipts against the chain. Exits 1 if the books do not balance
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    wallet: NodeWalletOptions,
    #[command(flatten, next_help_heading = "Chain")]
    chain: NodeChainOptions,
}

impl Arguments {
    pub(super) async fn run(&self, storage: &Storage) -> anyhow::Result<Report> {
        storage.rows().await.map_err(explained)?;
        let (chain, wallet) = (self.chain.chosen()?, self.wallet.open(&storage.data)?);
        terminal::passing_progress("Auditing");
        let books = storage.audit(wallet.signer(), chain).await.map_err(explained)?;
        let (mut value, is_balanced) = (json!(books), books.fault_count == 0);
        value["balanced"] = is_balanced.into();
        Ok(Report { value, text: described(&books), code: exit_code(is_balanced) })
    }
}

fn described(books: &Books) -> String {
    let row = |name: &str, value: &dyn std::fmt::Display| format!("{name:16}{value}\n");
    let mut text =
        row("Block", &books.block) + &row("Jobs", &format!("{}, of which {} ended", books.jobs, books.ended));
    for (name, amount) in [
        ("Deposited", books.deposited),
        ("  still held", books.held),
        ("  to providers", books.to_providers),
        ("  to buyers", books.to_buyers),
        ("  to verifier", books.to_verifier),
        ("  to shares", books.to_shares),
    ] {
        text += &row(name, &amount);
    }
    text += &row("Receipts", &books.receipts);
    text.extend(books.graded_by.iter().map(|(key, count)| row("Graded by", &format!("{key}: {count}"))));
    text += &(row("Digest", &books.digest) + "\n");
    text.extend(books.faults.iter().chain(&books.notes).map(|line| printable(line) + "\n"));
    text + &match books.fault_count {
        0 => "The books balance.".into(),
        count => format!("The books do not balance: {}.", counted(count as usize, "fault")),
    }
}
