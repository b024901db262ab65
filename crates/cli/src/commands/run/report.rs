//! A run's result: that of a grading, with the cost and the files.

use std::path::{Path, PathBuf};

use holdback_harness::{Finished, files};
use holdback_protocol::evidence::Ending;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::trajectory::{Level, Seal, Stop, Totals, Usd};
use holdback_protocol::verdict::Decision;
use serde::{Serialize, Serializer};

use super::routing::Routed;
use crate::commands::check::Report;

#[derive(Serialize)]
pub struct RunReport {
    #[serde(flatten)]
    pub graded: Report,
    #[serde(flatten)]
    pub record: Record,
    pub warnings: Vec<String>,
    /// None if there was one agent.
    pub routing: Option<Routed>,
}

/// All is None if the agent never started.
#[derive(Default, Serialize)]
pub struct Record {
    pub cost: Option<Totals>,
    pub budget: Option<Usd>,
    pub stop: Option<Stop>,
    #[serde(serialize_with = "as_text")]
    pub trajectory: Option<PathBuf>,
    #[serde(serialize_with = "as_text")]
    pub patch: Option<PathBuf>,
    /// What the agent printed.
    #[serde(serialize_with = "as_text")]
    pub output: Option<PathBuf>,
    pub attestation: Option<Level>,
    #[serde(skip)]
    pub seal: Option<Seal>,
}

/// A path that is not UTF-8 must not cost the result of a run.
fn as_text<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}

impl Record {
    pub fn of(finished: &Finished, budget: Option<Usd>) -> Self {
        let (seal, file) = (&finished.extract.seal, |name| Some(finished.folder.join(name)));
        Self {
            cost: Some(seal.summary.totals),
            budget,
            stop: Some(seal.summary.stop),
            trajectory: file(files::BODY),
            patch: file(files::PATCH),
            output: file(files::LOG),
            attestation: Some(seal.attestation.level()),
            seal: Some(seal.clone()),
        }
    }

    /// Unless the agent simply finished.
    fn how_it_stopped(&self) -> Option<String> {
        let cause = match self.stop? {
            Stop::Ended(Ending::Exited(0)) => return None,
            Stop::Ended(Ending::Exited(status)) => format!("The agent exited with status {status}"),
            Stop::Ended(Ending::Signalled(signal)) => format!("The agent was ended by signal {signal}"),
            Stop::Ended(Ending::TimedOut) => {
                "The agent was halted at its time limit, which --timeout sets".into()
            }
            Stop::Ended(Ending::OutputLimit) => {
                "The agent was halted: it printed more than `limits.output`".into()
            }
            Stop::Ended(Ending::MemoryLimit) => "The agent needed more than `limits.memory`".into(),
            Stop::OverBudget => {
                format!("The run was halted over budget: it spent {} of {}", self.cost?.usd, self.budget?)
            }
            Stop::TrajectoryFull => "The run was halted: its trajectory reached the greatest size".into(),
            Stop::Interrupted => "The run was interrupted".into(),
        };
        Some(format!("{cause}. What was there by then was graded."))
    }
}

impl RunReport {
    pub fn note_the_stop(&mut self) {
        let note = self.record.how_it_stopped().filter(|_| self.graded.verdict != Decision::Undecided);
        self.graded.notes.splice(0..0, note);
    }

    pub fn for_people(&self) -> String {
        let Record { cost, trajectory, patch, attestation, .. } = &self.record;
        let mut text = match self.graded.is_of_a_fault() {
            true => String::new(),
            false => format!("{}\n\n", self.graded.for_people().trim_end()),
        };
        let shown = |path: &PathBuf| printable(&path.to_string_lossy());
        let attested = attestation.map(|level| match level {
            Level::Software => "software: signed with this user's key, and no more".into(),
            other => other.to_string(),
        });
        let rows = [
            ("Cost", cost.as_ref().map(spent)),
            ("Steps", cost.as_ref().map(steps)),
            ("Patch", patch.as_ref().map(shown)),
            ("Trajectory", trajectory.as_ref().map(shown)),
            ("Attestation", attested),
        ];
        text.extend(rows.into_iter().filter_map(|(name, value)| Some(format!("{name:<13}{}\n", value?))));
        text.extend(self.routing.iter().map(Routed::for_people));
        text
    }
}

fn spent(cost: &Totals) -> String {
    let mut text = format!("{}{}", cost.usd, if cost.estimated > 0 { ", estimated" } else { "" });
    if cost.model_calls > 0 {
        let (tokens, read, written) = (cost.tokens, cost.tokens.prompt(), cost.tokens.completion());
        let part = |count, kind| if count > 0 { format!(" ({count} {kind})") } else { String::new() };
        let (cached, reasoning) = (part(tokens.cached_input, "cached"), part(tokens.reasoning, "reasoning"));
        text += &format!(" for {read} tokens in{cached} and {written} out{reasoning}");
    }
    if cost.transactions > 0 {
        text += &format!(", of which {} is gas", cost.gas_usd);
    }
    text
}

fn steps(cost: &Totals) -> String {
    let always =
        [(cost.model_calls, "model call"), (cost.commands, "command"), (cost.file_changes, "file change")];
    let rare = [
        (cost.tool_calls, "tool call"),
        (cost.transactions, "transaction"),
        (cost.refused, "refused request"),
    ];
    let counts = always.into_iter().chain(rare.into_iter().filter(|(count, _)| *count > 0));
    counts.map(|(count, noun)| counted(count as usize, noun)).collect::<Vec<_>>().join(", ")
}
