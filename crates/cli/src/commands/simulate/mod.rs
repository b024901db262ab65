//! `holdback simulate`: plays cheating strategies against the audit rules, and writes a table and plots.

mod plot;

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_protocol::money::Amount;
use holdback_trust::simulation::{Cell, Rules, Strategy, simulate};
use serde_json::json;

use crate::commands::exit_code;
use crate::terminal;

const UNITS_PER_USDC: f64 = 1e6;
/// Each with the name of its plot and its title.
const RULES: [(Rules, &str, &str); 3] = [
    (Rules::Whole, "whole", "All rules"),
    (Rules::NoAllowance, "no-allowance", "No allowance"),
    (Rules::NoPriceFloor, "no-price-floor", "No max(..., V)"),
];

/// Play cheating strategies against the audit rules, whole and with a part switched off
///
/// Exits 1 if any gains significantly under the whole rules.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback simulate --out simulation")]
pub struct Arguments {
    /// The folder for cells.csv and the plots. Files of those names are replaced
    #[arg(long, default_value = "holdback-simulation", value_name = "DIR")]
    out: PathBuf,
    /// Careers of up to 100 jobs in each cell. With fewer, rare slashes would be missed
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u32).range(200..=100_000), value_name = "N")]
    careers: u32,
    /// The same seed plays the same careers
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print {"rules": [{"name", "cells", "gaining", "plot"}], "table"}
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { ref out, careers, seed, json } = *arguments;
    let table = out.join("cells.csv");
    terminal::progress(&format!("Playing {careers} careers in each cell"));
    let results = std::thread::scope(|scope| {
        let runs = RULES.map(|(rules, ..)| scope.spawn(move || simulate(rules, careers, seed)));
        runs.map(|run| run.join().expect("a simulation does not panic"))
    });

    let mut rows = String::from(
        "rules,strategy,stake,slashed,challenged,jobs,forgeries,audits,gain,margin,significant\n",
    );
    let mut summaries = Vec::new();
    for ((_, name, title), cells) in RULES.iter().zip(&results) {
        rows.extend(cells.iter().map(|cell| row(name, cell)));
        let plot = out.join(format!("{name}.svg"));
        terminal::write_file(&plot, plot::draw(title, cells).as_bytes())?;
        summaries.push(json!({"name": name, "cells": cells.len(), "gaining": gaining(cells, None), "plot": plot.to_string_lossy()}));
    }
    terminal::write_file(&table, rows.as_bytes())?;
    if json {
        terminal::print_json(&json!({"rules": summaries, "table": table.to_string_lossy()}))?;
    } else {
        terminal::print(&format!(
            "{}\nEvery cell is in {}, with plots beside it.",
            summary(&results),
            table.display()
        ));
    }
    Ok(exit_code(gaining(&results[0], None) == 0))
}

fn gaining(cells: &[Cell], strategy: Option<Strategy>) -> usize {
    let chosen =
        cells.iter().filter(|cell| strategy.is_none_or(|strategy| strategy == cell.setting.strategy));
    chosen.filter(|cell| cell.gains_significantly()).count()
}

fn summary(results: &[Vec<Cell>; 3]) -> String {
    let line = |label: &str, [a, b, c]: [String; 3]| format!("{label:<32}{a:>12}{b:>16}{c:>18}\n");
    let counts = |strategy| results.each_ref().map(|cells| gaining(cells, strategy).to_string());
    let mut text = line("Cells with a significant gain", RULES.map(|(.., title)| title.to_owned()));
    text.extend(Strategy::ALL.map(|strategy| line(strategy.name(), counts(Some(strategy)))));
    text + &line(&format!("of all {}", results[0].len()), counts(None))
}

/// Amounts are in USDC.
fn row(rules: &str, cell: &Cell) -> String {
    let Cell { setting, jobs, forgeries, audits, .. } = *cell;
    let (gain, margin) = (cell.gain / UNITS_PER_USDC, cell.margin / UNITS_PER_USDC);
    format!(
        "{rules},\"{}\",{},{},{},{jobs},{forgeries},{audits},{gain:.3},{margin:.3},{}\n",
        setting.strategy.name(),
        setting.stake as f64 / UNITS_PER_USDC,
        setting.slashed.get(),
        setting.challenged.get(),
        cell.gains_significantly()
    )
}

fn describe(cell: &Cell) -> String {
    let (setting, gain) = (cell.setting, cell.gain / UNITS_PER_USDC);
    let (stake, slashed, challenged) =
        (Amount::from_units(setting.stake), setting.slashed.get(), setting.challenged.get());
    format!("Stake {stake}, slashed {slashed}, challenged {challenged}: {gain:+.2} USDC")
}
