//! `holdback trajectory show`: a run's steps, for people or as JSON lines.

use std::collections::BTreeMap;
use std::process::ExitCode;

use holdback_protocol::evidence::Ending;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::trajectory::{Deed, Part, Parts, Shown, Step, Stop, Usd};
use serde_json::json;

use super::source::Source;
use crate::layout::name_of;
use crate::terminal::{self, hinted};
use crate::typed;

const DETAIL_CHARACTERS_MAX: usize = 140;

/// List a run's steps, checking each
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Show only this step, with all its parts
    #[arg(long, value_name = "NUMBER")]
    step: Option<u64>,
    /// Write one part of that step as it is: request, response, url, command, brief, path, patch...
    #[arg(long, requires = "step", value_parser = typed::named::<Part>, conflicts_with = "json")]
    part: Option<Part>,
    /// Print each step as a line of JSON, with its parts as text
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (mut chosen, mut last) = (None, None);
    let mut visit = |step: &Step, parts: &Parts| {
        last = Some((step.number, step.totals.usd));
        match arguments.step {
            None => terminal::print(&if arguments.json { as_json(step, parts) } else { line(step, parts) }),
            Some(number) if number == step.number => chosen = Some((step.clone(), parts.clone())),
            Some(_) => {}
        }
        false
    };
    if let Some(bytes) = arguments.source.unless_body()? {
        let sound = super::verify::disclosed(&arguments.source, &bytes)?;
        let sound = sound.map_err(|problem| {
            hinted("trajectory_invalid", format!("It does not hold: {problem}"), "Get it again")
        })?;
        for Shown { step, opened, .. } in sound.shown {
            visit(&step, &opened.into_iter().map(|(part, opened)| (part, opened.bytes.into())).collect());
        }
    } else if arguments.source.read(visit)?.extract.is_none() {
        terminal::warning("This run never ended. Its steps hold, but nobody has signed them");
    }
    let hint = "`holdback trajectory verify` shows its totals";
    let (last, usd) = last.ok_or_else(|| hinted("step_unknown", "A summary has no steps", hint))?;
    match (arguments.step, chosen) {
        (Some(number), None) => {
            return Err(hinted(
                "step_unknown",
                format!("This has no step {number}"),
                "Leave out --step to see those that it has",
            ));
        }
        (_, Some((step, parts))) => show_one(arguments, &step, &parts)?,
        _ if !arguments.json => terminal::print(&format!("\n{}, {usd}", counted(last as usize + 1, "step"))),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn show_one(arguments: &Arguments, step: &Step, parts: &Parts) -> anyhow::Result<()> {
    if let Some(part) = arguments.part {
        let bytes = parts.get(&part).ok_or_else(|| {
            let problem = format!("Step {} has no {}", step.number, name_of(part));
            hinted("part_unknown", problem, "Leave --part out to see what it has")
        })?;
        // Exact bytes are for a file or a pipe. A terminal would obey what the agent wrote.
        if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            String::from_utf8_lossy(bytes).lines().for_each(|line| terminal::print(&printable(line)));
        } else {
            terminal::print_bytes(bytes);
        }
    } else if arguments.json {
        terminal::print(&as_json(step, parts));
    } else {
        terminal::print(&line(step, parts));
        for (part, bytes) in parts {
            let quoted = terminal::quoted(String::from_utf8_lossy(bytes).lines(), "  | ");
            terminal::print(&format!("\n{} ({}):\n{quoted}", name_of(part), counted(bytes.len(), "byte")));
        }
    }
    Ok(())
}

fn as_json(step: &Step, parts: &Parts) -> String {
    let texts: BTreeMap<_, _> =
        parts.iter().map(|(part, bytes)| (part, String::from_utf8_lossy(bytes))).collect();
    json!({"step": step, "parts": texts}).to_string()
}

fn line(step: &Step, parts: &Parts) -> String {
    let (kind, detail) = in_brief(step, parts);
    let cost = if step.cost == Usd::ZERO { String::new() } else { step.cost.to_string() };
    let seconds = format!("{}.{}s", step.at_ms / 1000, step.at_ms % 1000 / 100);
    format!("{:>5} {seconds:>8}  {kind:<8} {cost:<11} {}", step.number, printable(&detail))
}

/// Its kind, and a short detail.
pub fn in_brief(step: &Step, parts: &Parts) -> (&'static str, String) {
    let text = |part| parts.get(&part).map(|bytes| String::from_utf8_lossy(bytes)).unwrap_or_default();
    let bound = |estimated: bool| if estimated { ", estimated" } else { "" };
    let (kind, detail) = match &step.deed {
        Deed::Started { budget: Some(budget), .. } => ("started", format!("with a budget of {budget}")),
        Deed::Started { .. } => ("started", "with no budget".into()),
        Deed::Launched => ("launched", command_line(parts)),
        Deed::Model { model, priced_as, status, usage, estimated, .. } => {
            let (read, written, bound) =
                (usage.prompt(), usage.completion(), bound(*estimated || priced_as.is_none()));
            ("model", format!("{status}: {read} tokens in, {written} out{bound}: {model}"))
        }
        Deed::Gas { transaction, estimated, .. } => ("gas", format!("{transaction}{}", bound(*estimated))),
        Deed::Call { method, status, .. } => ("call", format!("{status}: {method} {}", text(Part::Url))),
        Deed::Refused { code } => ("refused", format!("{code}: {}", text(Part::Url))),
        Deed::Command { ending, .. } => {
            ("command", format!("{}: {}", ending.map_or("no exit".into(), ended), command_line(parts)))
        }
        Deed::File { now: Some(_) } => ("wrote", text(Part::Path).into()),
        Deed::File { now: None } => ("deleted", text(Part::Path).into()),
        Deed::Stopped { stop } => ("stopped", stopped(*stop)),
        Deed::Mended => ("mended", text(Part::Note).into()),
        Deed::Ended { verdict, .. } => ("ended", super::verify::outcome(*verdict)),
    };
    let short: String = detail.chars().take(DETAIL_CHARACTERS_MAX).collect();
    (kind, if short.len() < detail.len() { short + "..." } else { short })
}

/// A step's command as one would type it.
pub fn command_line(parts: &Parts) -> String {
    let listed = parts.get(&Part::Command).map_or(&[][..], Vec::as_slice);
    let words: Option<Vec<String>> = serde_json::from_slice(listed).ok();
    let typed = words.and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    typed.unwrap_or_else(|| String::from_utf8_lossy(listed).into())
}

fn ended(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exit {code}"),
        Ending::Signalled(signal) => format!("signal {signal}"),
        Ending::TimedOut => "out of time".into(),
        Ending::OutputLimit => "too much output".into(),
        Ending::MemoryLimit => "out of memory".into(),
    }
}

pub fn stopped(stop: Stop) -> String {
    match stop {
        Stop::Ended(ending) => ended(ending),
        Stop::OverBudget => "over budget".into(),
        Stop::TrajectoryFull => "the trajectory was full".into(),
        Stop::Interrupted => "interrupted".into(),
    }
}
