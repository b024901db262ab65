//! The first page of help: where to start, and the commands by who needs them.

#[cfg(test)]
mod tests;

use clap::Command;

const COLUMNS: usize = 100;
/// A command that is in no group is listed under this heading, which comes last.
const OTHERS: &str = "Everything else";
const GROUPS: [(&str, &[&str]); 8] = [
    ("Check work, with no wallet or node", &["demo", "doctor", "init", "check", "fix", "advise"]),
    ("Measure your agents", &["run", "trajectory", "backtest"]),
    ("Buy or sell work", &["wallet", "job", "verify", "dashboard", "webhook"]),
    ("For buyers", &["search", "hire", "buy", "channel", "pack", "compress"]),
    ("For providers", &["work", "provider", "stake", "ticket", "attest"]),
    ("For operators", &["serve", "grader", "node", "deploy", "admin", "review", "calibrate"]),
    (
        "For arbiters and auditors",
        &["arbiter", "judge", "watch", "log", "reputation", "audit-rate", "simulate"],
    ),
    ("Set up your tools", &["config", "completions", "mcp"]),
];
const START: [(&str, &str); 4] = [
    ("holdback demo", "See three jobs funded, graded and settled, with test money"),
    ("holdback init", "Write a task for the repository that you are in"),
    ("holdback check holdback.toml BRANCH", "Grade a change against it"),
    ("holdback help COMMAND", "Read a command's options and examples"),
];

pub fn grouped(root: Command) -> Command {
    let styles = root.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let section = |heading: &str, rows: &[(&str, String)], width: usize| {
        let row = |(name, about): &(&str, String)| {
            let gap = width - name.len();
            format!("  {literal}{name}{literal:#}{:gap$}  {}\n", "", wrapped(about, width + 4))
        };
        format!("{header}{heading}:{header:#}\n{}\n", rows.iter().map(row).collect::<String>())
    };
    let start = START.map(|(line, effect)| (line, effect.to_owned()));
    let mut page = section("Start here", &start, START.iter().map(|(line, _)| line.len()).max().unwrap_or(0));

    let listed: Vec<_> = root.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let names = || listed.iter().map(|command| command.get_name());
    let others: Vec<_> =
        names().filter(|name| GROUPS.iter().all(|(_, known)| !known.contains(name))).collect();
    let width = names().map(str::len).max().unwrap_or(0);
    for (heading, members) in GROUPS.into_iter().chain([(OTHERS, &others[..])]) {
        let commands = members.iter().filter_map(|name| listed.iter().find(|it| it.get_name() == *name));
        let rows: Vec<_> = commands
            .map(|it| (it.get_name(), it.get_about().map(ToString::to_string).unwrap_or_default()))
            .collect();
        if !rows.is_empty() {
            page += &section(heading, &rows, width);
        }
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{{before-help}}{header}Options:{header:#}\n{{options}}"
    );
    root.before_help(page.trim_end().to_owned()).help_template(template).mut_subcommands(with_headings)
}

/// Gives the headings above examples the style of clap's own.
fn with_headings(command: Command) -> Command {
    let command = command.mut_subcommands(with_headings);
    let Some(text) = command.get_after_help().map(ToString::to_string) else { return command };
    let header = *command.get_styles().get_header();
    let styled = |line: &str| match line.ends_with(':') && !line.starts_with(' ') {
        true => format!("{header}{line}{header:#}"),
        false => line.into(),
    };
    command.after_help(text.lines().map(styled).collect::<Vec<_>>().join("\n"))
}

/// For text that begins at `indent`, as its further lines then do.
fn wrapped(text: &str, indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if indent + line.len() + 1 + word.len() <= COLUMNS => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join(&format!("\n{:indent$}", ""))
}
