//! `holdback check TASK`: is the task fit to fund?

use std::process::ExitCode;

use holdback_grader::{Fault, Fitness, Grader, Problem};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::text::{counted, printable};
use serde_json::json;

use super::Arguments;
use crate::commands::exit_code;
use crate::terminal::{self, log_tail};

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let judge = || -> Result<(Fitness, Option<Grader>), Fault> {
        let grader = Grader::prepare(arguments.project()?, &terminal::progress)?;
        Ok((grader.fitness(arguments.repeats.into(), &terminal::progress)?, Some(grader)))
    };
    let mut log = String::new();
    let (fitness, grader) = match judge() {
        Ok(judged) => judged,
        Err(fault) if holdback_api::Finding::OF_THE_MACHINE.contains(&fault.code) => return Err(fault.into()),
        Err(fault) => {
            log.clone_from(&fault.log);
            (Fitness { problems: vec![fault.into()], ..Fitness::default() }, None)
        }
    };
    let is_fit = fitness.problems.is_empty();
    if arguments.json {
        let spec = grader.as_ref().map(Grader::spec);
        let mut result = serde_json::to_value(&fitness)?;
        (result["fit"], result["spec"], result["spec_digest"]) =
            (json!(is_fit), json!(spec), json!(spec.map(|spec| spec.digest())));
        terminal::print_json(&result)?;
    } else {
        terminal::print(&(log_tail(&log) + &for_people(&fitness, grader.as_ref(), arguments.repeats)));
    }
    Ok(exit_code(is_fit))
}

fn for_people(fitness: &Fitness, grader: Option<&Grader>, repeats: u8) -> String {
    let mut text = String::from(if fitness.problems.is_empty() { "FIT TO FUND" } else { "NOT FIT TO FUND" });
    if let Some(spec) = grader.map(Grader::spec) {
        let pins = &spec.pins;
        let source = if pins.from_reference { "the reference solution" } else { "the base" };
        let tools: Vec<String> =
            spec.environment.tools.iter().map(|(tool, version)| format!("{tool} {version}")).collect();
        text += &format!("  {}\n\n", printable(&spec.title));
        text += &format!("  base         {}\n", spec.base.commit);
        text += &format!("  pinned       {}, from a run of {source}\n", counted(pins.required.len(), "test"));
        text +=
            &format!("  to be done   {} failing on the base", counted(fitness.failing_on_base.len(), "test"));
        text += &match pins.uncollected.len() {
            0 => "\n".to_owned(),
            files => format!(", and {} that it cannot load\n", counted(files, "test file")),
        };
        let matching = if pins.optional_prefixes.is_empty() { "" } else { ", and those that a `*` matches" };
        text += &format!("  either way   {}{matching}\n", counted(pins.optional.len(), "test"));
        text += &match fitness.splitting.as_ref().filter(|_| spec.tests.split.is_some()) {
            Some(it) if it.unsplit.is_empty() => "  isolation    split\n".to_owned(),
            Some(it) => format!(
                "  isolation    split for {}, shared for {}\n",
                counted(it.split, "test"),
                it.unsplit.len()
            ),
            None if spec.isolation() == Isolation::Split => "  isolation    nothing is run\n".to_owned(),
            None => "  isolation    shared\n".to_owned(),
        };
        text += &format!("  repeated     {}\n", counted(repeats.into(), "time"));
        text += &format!(
            "  runs on      {}\n",
            if tools.is_empty() { "this machine's programs".into() } else { printable(&tools.join(", ")) }
        );
    } else {
        text += "\n";
    }
    let labelled = fitness
        .problems
        .iter()
        .map(|it| ("problem", it))
        .chain(fitness.warnings.iter().map(|it| ("warning", it)));
    for (label, Problem { message, mend, .. }) in labelled {
        text += &format!("\n{label}: {}\n   mend: {}\n", printable(message), printable(mend));
    }
    text
}
