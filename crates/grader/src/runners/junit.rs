//! Any runner that writes JUnit XML. Only reports that the run itself wrote are read.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use holdback_protocol::evidence::{Ending, Outcome, TestResult};
use holdback_protocol::paths::Globs;
use holdback_protocol::text::to_utf8_bytes;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Edit, Notes, Observed, Runner, conventions};
use crate::bench::{Bench, Launch, REPO, Ran};
use crate::fault::{During, Fault};
use crate::{files, git};

const REPORT_BYTES_MAX: u64 = 16 << 20;
/// Hard links cost a run nothing, and reading them has no timeout.
const ALL_REPORTS_BYTES_MAX: u64 = 256 << 20;
/// For the names and messages of all reports together: about 100,000 tests.
const KEPT_BYTES_MAX: usize = 24 << 20;
const BYTES_PER_CASE: usize = 128;
const MESSAGE_CHARACTERS_MAX: usize = 500;
/// The list in [`Notes`] of what the base could not load.
const UNLOADED: &str = "unloaded";
/// The list in [`Notes`] of the base's test ids, kept only if it has [`UNATTRIBUTED`] tests.
const SEEN: &str = "seen";
/// Stands for the files that did not load, where a report does not tell which tests are theirs. Every test that the
/// base did not report is taken to be one.
const UNATTRIBUTED: &str = "(tests that did not load)";
/// What runners call the entry that they write for a file or package that failed to load.
const STAND_INS: [&str; 3] = ["[build failed]", "[setup failed]", "TestMain"];
/// The class under which `jest-junit` writes such an entry, if it is asked to.
const JEST_STAND_IN: &str = "Test suite failed to run";

pub(super) struct Junit;

impl Runner for Junit {
    fn steers(&self, edit: &Edit<'_>, _: &Notes) -> bool {
        conventions::steers(edit)
    }

    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault> {
        observe(bench, bench.launch(Launch { command: bench.tests.command.clone(), ..Launch::default() })?)
    }
}

pub(super) fn observe(bench: &Bench<'_>, ran: Ran) -> Result<Observed, Fault> {
    let mut observed = Observed::of(ran);
    let written = observed.ran.written(REPO);
    let globs = Globs::new(&bench.tests.report).unwrap_or_default();
    let reports = find_reports(&written, &globs).during("look for the report")?;
    if reports.is_empty() && bench.pinning && observed.ran.ending == Ending::Exited(0) {
        let problem = format!("The command wrote no .xml file at `{}`", bench.tests.report.join("`, `"));
        let hint = "Make `tests.report` match where it writes JUnit XML, inside the repository";
        return Err(Fault::new("no_tests", problem, hint).with_log(&observed.ran.log));
    }
    let mut room = KEPT_BYTES_MAX;
    let all_bytes = reports.iter().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(*bytes));
    for (name, bytes) in &reports {
        let content = if *bytes > REPORT_BYTES_MAX {
            Err("it is larger than 16 MiB".to_owned())
        } else if all_bytes > ALL_REPORTS_BYTES_MAX {
            Err("the reports together are larger than 256 MiB".to_owned())
        } else {
            Ok(fs::read(written.join(name)).during("read the report")?)
        };
        match content.and_then(|content| cases(&String::from_utf8_lossy(&to_utf8_bytes(&content)), &mut room))
        {
            Ok(cases) => cases.into_iter().for_each(|case| case.record(&mut observed, bench.notes)),
            Err(problem) if bench.pinning => {
                let hint = "Have the runner write whole JUnit XML, without the tests' output";
                return Err(Fault::new(
                    "no_tests",
                    format!("Cannot read the report `{name}`: {problem}"),
                    hint,
                ));
            }
            Err(problem) => {
                observed.broken_files.insert(name.clone());
                observed.messages.insert(name.clone(), problem);
            }
        }
    }
    // Some runners leave a file that failed to load out of the report, and say so only by their exit code.
    let explains_failure = observed.tests.iter().any(|test| test.outcome == Outcome::Failed);
    observed.complete = !reports.is_empty() && (observed.ran.ending == Ending::Exited(0) || explains_failure);
    if bench.pinning && !observed.complete && !observed.tests.is_empty() && observed.broken_files.is_empty() {
        observed.broken_files.insert(UNATTRIBUTED.into());
    }
    observed.notes.lists.insert(UNLOADED.into(), observed.broken_files.clone());
    if observed.broken_files.contains(UNATTRIBUTED) {
        observed.notes.lists.insert(SEEN.into(), observed.tests.iter().map(|test| test.id.clone()).collect());
    }
    Ok(observed)
}

/// The path and length of each report among what a run wrote.
fn find_reports(written: &Path, globs: &Globs) -> io::Result<BTreeSet<(String, u64)>> {
    let mut reports = BTreeSet::new();
    files::walk_written(written, &mut |path, metadata| {
        let name = path.to_str().filter(|name| name.ends_with(".xml") && globs.covering(name).is_some());
        reports.extend(name.filter(|_| metadata.is_file()).map(|name| (name.to_owned(), metadata.len())));
        // A run can nest folders deeper than any path can name, and that must not leave it undecided.
        Ok(git::is_short(path.as_os_str().as_encoded_bytes()))
    })?;
    Ok(reports)
}

#[derive(Debug, PartialEq)]
struct Case {
    id: String,
    class: String,
    name: String,
    outcome: Outcome,
    message: String,
}

impl Case {
    /// The file or package that this entry stands for, if it is no test but says that one failed to load.
    fn unloaded(&self) -> Option<&str> {
        let is_path = self.name == self.class && self.name.contains('.') && !self.name.contains(' ');
        let is_stand_in = STAND_INS.contains(&self.name.as_str());
        if self.outcome != Outcome::Failed {
            None
        } else if self.is_whole_file() || self.class == JEST_STAND_IN || is_stand_in && self.class.is_empty()
        {
            Some(UNATTRIBUTED)
        } else if is_path || is_stand_in || self.message == "collection failure" {
            Some(if self.class.is_empty() { &self.name } else { &self.class })
        } else {
            None
        }
    }

    /// Node reports a file that declared no test under its full path.
    fn is_whole_file(&self) -> bool {
        self.name.starts_with(REPO)
    }

    fn record(self, observed: &mut Observed, notes: &Notes) {
        if let Some(file) = self.unloaded() {
            let about = if file == UNATTRIBUTED { format!("{}: ", self.id) } else { String::new() };
            observed.messages.insert(file.to_owned(), about + &self.message);
            observed.broken_files.insert(file.to_owned());
            return;
        } else if self.is_whole_file() {
            return;
        }
        let holds = |file: &&String| {
            self.class.strip_prefix(*file).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_new = notes.lists.get(SEEN).is_some_and(|seen| !seen.contains(&self.id));
        let unloaded = notes.list(UNLOADED).iter().find(holds).cloned();
        let file = unloaded.unwrap_or(if is_new { UNATTRIBUTED.into() } else { self.class });
        if !self.message.is_empty() {
            observed.messages.insert(self.id.clone(), self.message);
        }
        observed.tests.push(TestResult {
            id: self.id,
            file,
            outcome: self.outcome,
            inline: false,
            provider_decided: false,
        });
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let Ok(Some(found)) = element.try_get_attribute(name) else { return String::new() };
    found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(found.value.clone()).into_owned()
}

/// The test cases of one report, whose size is taken from `room`. Entities that it declares are never expanded.
fn cases(xml: &str, room: &mut usize) -> Result<Vec<Case>, String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut suites, mut open): (_, Vec<String>, Option<Case>) = (Vec::new(), Vec::new(), None);
    let (mut depth, mut case_depth) = (0, 0);
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Eof if depth == 0 => return Ok(cases),
            Event::Eof => return Err("it is cut short".into()),
            Event::Start(_) if depth == 64 => return Err("it nests more than 64 deep".into()),
            Event::Start(element) => {
                depth += 1;
                match (element.local_name().as_ref(), &mut open) {
                    ("testsuite", None) => suites.push(attribute(&element, "name")),
                    ("testcase", None) => {
                        case_depth = depth;
                        let [class, name] = ["classname", "name"].map(|key| attribute(&element, key));
                        let mut parts: Vec<&str> =
                            suites.iter().chain([&class, &name]).map(String::as_str).collect();
                        parts.retain(|part| !part.is_empty());
                        parts.dedup();
                        let is_idle = matches!(
                            attribute(&element, "status").as_str(),
                            "notrun" | "disabled" | "skipped"
                        );
                        let outcome = if is_idle { Outcome::Skipped } else { Outcome::Passed };
                        open =
                            Some(Case { id: parts.join("::"), class, name, outcome, message: String::new() });
                    }
                    ("failure" | "error", Some(case)) => {
                        case.outcome = Outcome::Failed;
                        case.message =
                            attribute(&element, "message").chars().take(MESSAGE_CHARACTERS_MAX).collect();
                    }
                    ("skipped", Some(case)) if case.outcome == Outcome::Passed => {
                        case.outcome = Outcome::Skipped
                    }
                    _ => {}
                }
            }
            Event::End(element) => {
                depth -= 1;
                if element.local_name().as_ref() == "testsuite" && open.is_none() {
                    suites.pop();
                } else if let Some(case) = open.take_if(|_| depth < case_depth) {
                    let bytes = BYTES_PER_CASE + 2 * case.id.len() + case.message.len();
                    *room = room.checked_sub(bytes).ok_or("it holds too many tests")?;
                    cases.push(case);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(xml: &str) -> Result<Vec<(String, Outcome)>, String> {
        Ok(cases(xml, &mut 4096)?.into_iter().map(|case| (case.id, case.outcome)).collect())
    }

    #[test]
    fn reads_nested_suites_and_is_not_misled_by_output() {
        let xml = r#"<?xml version="1.0"?><testsuites><testsuite name="a"><testsuite name="b">
            <testcase classname="b" name="1 &lt; 2"><system-out><![CDATA[<failure/>]]></system-out></testcase>
            </testsuite><testcase name="both"><error/><skipped/></testcase><testcase name="off" status="notrun"/>
            </testsuite></testsuites>"#;
        let expected =
            [("a::b::1 < 2", Outcome::Passed), ("a::both", Outcome::Failed), ("a::off", Outcome::Skipped)];
        assert_eq!(read(xml).unwrap(), expected.map(|(id, outcome)| (id.to_owned(), outcome)));
    }

    #[test]
    fn an_entry_for_a_file_that_did_not_load_is_no_test() {
        for (class, name, unloaded) in [
            ("Test suite failed to run", "test/tip.test.js", Some(UNATTRIBUTED)),
            ("", "TestMain", Some(UNATTRIBUTED)),
            ("test", "/holdback/repo/test/tip.test.js", Some(UNATTRIBUTED)),
            ("example.com/tip", "TestMain", Some("example.com/tip")),
            ("test/tip.test.js", "test/tip.test.js", Some("test/tip.test.js")),
            ("example.com/tip", "TestTip", None),
        ] {
            let xml = format!("<testcase classname='{class}' name='{name}'><failure/></testcase>");
            assert_eq!(cases(&xml, &mut 4096).unwrap()[0].unloaded(), unloaded, "{xml}");
        }
    }

    #[test]
    fn the_report_is_found_beside_folders_too_deep_to_name() {
        let written = tempfile::tempdir().unwrap();
        let [nest, next] = ["nest", "next"].map(|name| written.path().join(name));
        fs::create_dir(&nest).unwrap();
        for _ in 0..30 {
            fs::create_dir(&next).unwrap();
            fs::rename(&nest, next.join("n".repeat(200))).unwrap();
            fs::rename(&next, &nest).unwrap();
        }
        fs::write(written.path().join("report.xml"), "<a/>").unwrap();
        let found = find_reports(written.path(), &Globs::new(&["**".into()]).unwrap());
        assert_eq!(found.unwrap(), BTreeSet::from([("report.xml".to_owned(), 4)]));
    }

    #[test]
    fn a_cut_deep_or_endless_report_is_refused() {
        let case = "<testcase name='a'/>";
        for xml in [
            format!("<testsuite>{case}"),
            "<a>".repeat(100),
            format!("<a>{}</a>", case.repeat(99)),
            "</a>".into(),
        ] {
            assert!(read(&xml).is_err(), "{xml}");
        }
    }
}
