//! The task file.

use holdback_protocol::money::Amount;
use holdback_protocol::paths::PathRules;
use holdback_protocol::task::Task;
use holdback_protocol::text::to_utf8_bytes;

use crate::{Target, samples};

pub const TARGET: Target = Target {
    name: "task",
    run,
    seeds,
    words: "[limits]\n|[environment]\n|[judge]\n|[checks]\n|[input]\n|[result]\n|[tests.split]\n|[[run.calls]]\n|\
        memory = \"1 GiB\"\n|processes = 8\n|attempts = 2\n|fee = \"$1,250.50\"\n|version = 1\n|hidden = true\n|\
        category = \"a\"\n|language = \"pt-BR\"\n|report = \"*.xml\"\n|allow = \"canary\"\n|image = \"a@sha256:|\
        \"\"\"|'''|**/|{a,b}|[!a-z]|[a-|é|İ|\\u0000|\\r|1979-05-27|inf|1e400|0x|ms|1000ms |years|\
        18446744073709551615s |https://|*.|[::1]|:65536",
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = samples::below("cases", ".toml");
    for page in samples::below("docs", ".md") {
        let page = String::from_utf8(page).unwrap();
        seeds.extend(page.split("```toml\n").skip(1).filter_map(|it| Some(it.split_once("```")?.0.into())));
    }
    // Some of the pages show one table of a task.
    let start = b"source.base = 'main'\npaths.writable = 'src'\ntests.command = 'pytest'\n";
    let tables = seeds.iter().filter(|seed| Task::parse(seed).is_err());
    let completed: Vec<_> = tables.map(|table| [&start[..], table].concat()).collect();
    seeds.extend(completed);
    seeds
}

fn run(input: &[u8]) {
    let task = match Task::parse(input) {
        Ok(task) => task,
        Err(error) => {
            let lines = 1 + to_utf8_bytes(input).iter().filter(|byte| b"\r\n".contains(byte)).count();
            return assert!((1..=lines).contains(&error.line) && !error.hint.is_empty(), "{error:?}");
        }
    };
    let rules = PathRules::new(&task.paths).expect("globs that were read compile");
    assert!(rules.breach(&task.title).is_none() || rules.breach_by_link(&task.title).is_some());
    assert!(task.tests.command.iter().chain(task.tests.env.values()).all(|word| !word.contains('\0')));
    assert!(task.tests.env.keys().all(|name| !name.is_empty() && !name.contains(['=', '\0'])));
    let mut commands = task.tests.split.iter().flat_map(|split| split.commands.keys());
    assert!(commands.all(|name| !name.contains('/') && name != ".."), "a command's name is a file's");
    if let Some(pay) = task.pay {
        assert_eq!(Amount::parse(&pay.price.to_string()), Ok(pay.price));
        assert!(pay.price > Amount::ZERO && pay.attempts > 0 && pay.deadline_seconds > 0);
    }
    if let Some(wide) = samples::as_utf16(input) {
        assert_eq!(Task::parse(&wide), Ok(task));
    }
}
