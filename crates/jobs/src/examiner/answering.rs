//! Answers a question with the real grader, in the process that the node started for it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use holdback_api::{Failure, Feedback, Finding};
use holdback_grader::{Fault, Graded, Grader, Problem, Project, package};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::Limits;
use holdback_protocol::verdict::Verdict;
use rustix::process::{Signal, kill_current_process_group};

use super::checking::Checker;
use super::subprocess::{ANSWER, ARGUMENT};
use super::{Answer, Permissions, Question, files, replaying, working};
use crate::fault;

/// Further runs of the tests, to find those that pass by chance.
const FITNESS_REPEATS: usize = 2;
const FAILURES_KEPT: usize = 200;

/// If this process was started to grade, or as a sandbox's helper, does that. `main` must then return the code at once.
pub fn serve_if_helper() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return holdback_grader::serve_if_helper();
    }
    let mut question = String::new();
    let _ = io::stdin().read_line(&mut question);
    // The node holds our input open for as long as it lives.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_current_process_group(Signal::KILL);
    });
    Some(if reply(&PathBuf::from(arguments.next()?), &question).is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn reply(folder: &Path, question: &str) -> io::Result<()> {
    let question = serde_json::from_str(question)?;
    let answer = answer(folder, question).unwrap_or_else(|fault| {
        let log = fault.log.trim_end();
        let message = if log.is_empty() { fault.problem } else { format!("{}\n{log}", fault.problem) };
        Answer::Problems(vec![finding(Problem { code: fault.code, message, mend: fault.hint }, folder)])
    });
    fs::write(folder.join(ANSWER), serde_json::to_vec(&answer)?)
}

fn answer(folder: &Path, question: Question) -> Result<Answer, Fault> {
    let failed = |error: io::Error| {
        fault("machine_failed", format!("The scratch folder failed: {error}"), String::new())
    };
    let read = |name: &str| fs::read(folder.join(name)).map_err(failed);
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).map_err(failed);
    let unpacked = folder.join(files::TASK);
    fs::create_dir(&unpacked).map_err(failed)?;
    let package = folder.join(files::PACKAGE);
    let project = match question {
        Question::Survey(_) | Question::Work(_) | Question::Weigh(_) => {
            package::unpack_for_work(&package, &unpacked)
        }
        Question::Replay(_) => package::unpack(&package, &unpacked).or_else(|fault| match fault.code {
            "package_invalid" => package::unpack_providers(&package, &unpacked)
                .map_err(|second| if second.code == fault.code { fault } else { second }),
            _ => Err(fault),
        }),
        _ => package::unpack(&package, &unpacked),
    }?;
    match question {
        Question::Pin(permissions) => pin(&prepare(project, permissions)?, folder),
        Question::Grade(permissions) => {
            Ok(graded(prepare(project, permissions)?.grade(&read(files::WORK)?, &|_| ())?))
        }
        Question::Check(permissions) => {
            let grader = prepare(project, permissions)?;
            let Graded { evidence, verdict, feedback } = grader.grade(&read(files::WORK)?, &|_| ())?;
            let feedback = feedback_of(&evidence, verdict, feedback);
            Ok(Answer::Checked { spec: grader.spec().clone().into(), evidence: evidence.into(), feedback })
        }
        Question::Inspect(permissions) => {
            prepare(project, permissions)?.changes(&read(files::WORK)?).map(Answer::Inspected)
        }
        Question::Read => project.texts(&read(files::WORK)?).map(Answer::Read),
        Question::Weigh(undertaking) => {
            let (checker, work) = (Checker::new(project, &undertaking)?, read(files::WORK)?);
            let passes = checker.check(&work, &|_| ())?.objection.is_none();
            Ok(Answer::Read(checker.project().texts(&work)?.filter(|_| passes)))
        }
        Question::Fetch { url, commit, address } => {
            write(files::WORK, &project.fetch_commit(&url, &commit, Some(address))?).map(|()| Answer::Written)
        }
        Question::Replay(rehearsal) => {
            replaying::replay(project, &read(files::WORK)?, &rehearsal).map(Answer::Replayed)
        }
        Question::Survey(undertaking) => {
            working::survey(project, &undertaking).map(|doubt| Answer::Surveyed { doubt })
        }
        Question::Work(assignment) => {
            let (patch, worked) =
                working::work(project, read(files::WORK)?, *assignment, folder.join(files::STOP))?;
            write(files::PATCH, &patch).map(|()| Answer::Worked(worked))
        }
        Question::Deliver { left_out } => {
            let delivered = project.deliver(&read(files::WORK)?, &left_out)?;
            write(files::PATCH, &delivered.patch)?;
            write(files::LEFT_OUT, &delivered.left_out).map(|()| Answer::Written)
        }
    }
}

pub(super) fn prepare(project: Project, permissions: Permissions) -> Result<Grader, Fault> {
    permit(&project, permissions)?;
    Grader::prepare(project, &|_| ())
}

pub(super) fn permit(project: &Project, permissions: Permissions) -> Result<(), Fault> {
    let (needs, task, usual) = (project.needs(), project.task(), Limits::default());
    let Permissions { test_seconds_max, test_bytes_max, .. } = permissions;
    let refuse = |problem: String, hint: &str| Err(fault("not_allowed", problem, hint.into()));
    let ask_for_trust = "Ask the node's operator to name your address in --trust-buyer, or do without it";
    let limits = task.limits;
    if needs.setup && !permissions.setup {
        refuse("The task has a `setup`, which would use this node's network".into(), ask_for_trust)
    } else if needs.image && !permissions.image {
        refuse("The task has an `image`, which names files on this node".into(), ask_for_trust)
    } else if task.tests.timeout_seconds > test_seconds_max {
        refuse(format!("This node lets tests run for at most {test_seconds_max} s"), "Lower `tests.timeout`")
    } else if limits.memory_bytes.max(limits.disk_bytes).max(limits.output_bytes) > test_bytes_max {
        refuse(
            format!("This node gives tests at most {} MiB", test_bytes_max >> 20),
            "Lower the task's limits",
        )
    } else if limits.processes > 4 * usual.processes {
        refuse(
            format!("This node gives tests at most {} processes", 4 * usual.processes),
            "Lower the task's limits",
        )
    } else {
        Ok(())
    }
}

fn pin(grader: &Grader, folder: &Path) -> Result<Answer, Fault> {
    let fitness = grader.fitness(FITNESS_REPEATS, &|_| ())?;
    let findings =
        |problems: Vec<Problem>| problems.into_iter().map(|problem| finding(problem, folder)).collect();
    if !fitness.problems.is_empty() {
        return Ok(Answer::Problems(findings(fitness.problems)));
    }
    package::pack_for_provider(grader.project(), &folder.join(files::BASE))?;
    Ok(Answer::Pinned { spec: Box::new(grader.spec().clone()), warnings: findings(fitness.warnings) })
}

fn graded(Graded { evidence, verdict, feedback }: Graded) -> Answer {
    Answer::Graded {
        feedback: feedback_of(&evidence, verdict, feedback),
        evidence: Box::new(evidence),
        signoff: None,
    }
}

pub(super) fn feedback_of(
    evidence: &Evidence,
    verdict: Verdict,
    feedback: holdback_grader::Feedback,
) -> Feedback {
    let failures = feedback.failures.into_iter().take(FAILURES_KEPT);
    Feedback {
        message: verdict.reason.message,
        failures: failures.map(|failure| Failure { id: failure.id, message: failure.message }).collect(),
        left_out: evidence.left_out(),
        log: feedback.log,
    }
}

/// A stranger will read it, so it names none of the node's folders.
fn finding(problem: Problem, folder: &Path) -> Finding {
    let folders = [folder.as_os_str().to_owned(), std::env::var_os("HOLDBACK_CACHE").unwrap_or_default()];
    let scrub = |text: String| {
        let folders =
            folders.iter().map(|folder| folder.to_string_lossy()).filter(|folder| !folder.is_empty());
        folders.fold(text, |text, folder| text.replace(&*folder, "..."))
    };
    Finding { code: problem.code.into(), message: scrub(problem.message), mend: scrub(problem.mend) }
}
