//! A job's task, for people.

use holdback_api::Summary;
use holdback_protocol::document::DocumentTerms;
use holdback_protocol::text::counted;
use holdback_protocol::trajectory::RunTerms;

use crate::layout::{row, words};
use crate::terminal::quoted;

const DESCRIPTION_LINES_SHOWN: usize = 20;

pub fn task(task: &Summary) -> String {
    let head = [row("Title", &task.title), description(task)];
    let category = task.category.iter().map(|category| row("Category", category));
    let needs = [(task.setup, "a set-up command with the network"), (task.image, "an image")];
    head.into_iter()
        .chain(category)
        .chain([task.documents.as_ref().map_or_else(|| tests(task), |terms| documents(terms, task))])
        .chain(needs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, need)| row("Needs", need)))
        .chain([run_terms(&task.run)])
        .collect()
}

fn documents(terms: &DocumentTerms, task: &Summary) -> String {
    let mut checks: Vec<_> = terms.criteria.iter().map(|it| it.key().replace('_', " ")).collect();
    checks.dedup();
    checks.extend(terms.has_program.then(|| format!("`{}`", task.command.join(" "))));
    let mut text = row("Work", format!("{} from {}", terms.result_path(), terms.input_path()));
    text.extend((!checks.is_empty()).then(|| row("Checks", checks.join(", "))));
    text.extend(terms.judge.iter().map(|judge| {
        let language = judge.language.as_ref().map(|tag| format!(" in {tag}")).unwrap_or_default();
        row("Judged", format!("by models: {}{language}", words(judge.kind)))
            + &row("", format!("Whatever the buyer's words ask, it must be {}", judge.kind.description()))
    }));
    text
}

fn tests(task: &Summary) -> String {
    let hidden = if task.hidden { ", hidden" } else { "" };
    let isolation = words(task.isolation);
    let tests = format!("{}{hidden}, under {isolation} isolation", counted(task.tests, "test"));
    let lists = [("Tools", &task.tools), ("Writable", &task.writable), ("Protected", &task.protected)];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(label, list)| row(label, list.join(", ")));
    [row("Tests", tests), row("Command", task.command.join(" "))].into_iter().chain(lists).collect()
}

fn description(task: &Summary) -> String {
    let lines: Vec<&str> = task.description.iter().flat_map(|text| text.trim().lines()).collect();
    let more = (lines.len() > DESCRIPTION_LINES_SHOWN).then_some("...; --json has all of it");
    let shown = lines.into_iter().take(DESCRIPTION_LINES_SHOWN).chain(more).enumerate();
    // Behind a margin, no line of the buyer's can pass for one of ours.
    shown
        .map(|(at, line)| quoted([line], &format!("{:<13}| ", if at == 0 { "Description" } else { "" })))
        .collect()
}

fn run_terms(RunTerms { attested, hosts, calls }: &RunTerms) -> String {
    let attested = attested.map(|least| {
        row("Attested", format!("the provider may grade its own run, at the level {least} or above"))
    });
    let hosts = Some(Vec::from_iter(hosts.iter().cloned()).join(", ")).filter(|hosts| !hosts.is_empty());
    let calls = calls.iter().map(|call| row("Must call", format!("{} {}", call.method, call.url)));
    attested.into_iter().chain(hosts.map(|hosts| row("Hosts", hosts))).chain(calls).collect()
}
