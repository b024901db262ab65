//! Everything that the node asks of the grader. It all touches strangers' files, so it happens in another process.

mod answering;
mod assignment;
mod checking;
mod pool;
mod replaying;
mod subprocess;
mod worker;
mod working;

use std::net::SocketAddr;
use std::path::Path;

use futures_util::future::BoxFuture;
use holdback_api::{Feedback, Finding};
use holdback_protocol::evidence::{Change, Evidence};
use holdback_protocol::spec::Spec;
use serde::{Deserialize, Serialize};

pub use answering::serve_if_helper;
pub use assignment::{Assignment, Outfit, Scrutiny, Start, Undertaking, Worked};
pub use checking::told;
pub(crate) use pool::KILLS_WORKERS;
pub use pool::{Pool, PoolState};
pub use subprocess::Subprocess;
pub use worker::{Signoff, grade_for_nodes};

use crate::examination::{Rehearsal, Trial};

/// The files in the folder of a question.
pub mod files {
    /// The task's package. Every question has it.
    pub const PACKAGE: &str = "package";
    /// The folder into which it is unpacked.
    pub const TASK: &str = "task";
    pub const BASE: &str = "base";
    pub const WORK: &str = "work";
    pub const PATCH: &str = "patch";
    pub const LEFT_OUT: &str = "left-out";
    /// Whoever asked makes it to have an agent stopped.
    pub const STOP: &str = "stop";
}

pub trait Examiner: Send + Sync {
    /// Dropping the future stops the work.
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer>;

    /// How many questions of a kind to put at once just now, if it knows better than the policy.
    fn places(&self) -> Option<usize> {
        None
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    /// Is the task fit to fund? If so, write [`files::BASE`].
    Pin(Permissions),
    /// Grade [`files::WORK`].
    Grade(Permissions),
    /// Pin the task and grade [`files::WORK`], as `holdback check` does. The task need not be fit to fund.
    Check(Permissions),
    /// What does [`files::WORK`] change? No test runs on it.
    Inspect(Permissions),
    /// The input, and the result that [`files::WORK`] has.
    Read,
    /// The same from a provider's package, if that is the signed task and the work passes its checks.
    Weigh(Box<Undertaking>),
    /// Write the patch from the base to a remote commit as [`files::WORK`].
    Fetch { url: String, commit: String, address: SocketAddr },
    /// Divide [`files::WORK`] into [`files::PATCH`] and [`files::LEFT_OUT`].
    Deliver { left_out: Vec<String> },
    /// Grade [`files::WORK`] several times under signed terms. The package may be a provider's.
    Replay(Box<Rehearsal>),
    /// Can work on a provider's package be checked on this machine?
    Survey(Box<Undertaking>),
    /// Have an agent work on a provider's package, and write what it makes as [`files::PATCH`].
    Work(Box<Assignment>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Pinned {
        spec: Box<Spec>,
        warnings: Vec<Finding>,
    },
    Graded {
        evidence: Box<Evidence>,
        feedback: Feedback,
        /// A pool adds it, once it has checked it.
        #[serde(skip)]
        signoff: Option<Signoff>,
    },
    Checked {
        spec: Box<Spec>,
        evidence: Box<Evidence>,
        feedback: Feedback,
    },
    /// None if the work does not apply.
    Inspected(Option<Vec<Change>>),
    Written,
    Read(Option<holdback_grader::Texts>),
    Replayed(Trial),
    Surveyed {
        /// Why no pass here could be claimed.
        doubt: Option<String>,
    },
    Worked(Worked),
    /// There is at least one.
    Problems(Vec<Finding>),
}

/// What this task may ask of the machine.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Permissions {
    pub setup: bool,
    pub image: bool,
    pub test_seconds_max: u32,
    pub test_bytes_max: u64,
}

impl Question {
    /// It needs the task's tools, and no secret.
    fn is_for_workers(&self) -> bool {
        matches!(self, Self::Pin(_) | Self::Grade(_) | Self::Check(_) | Self::Inspect(_) | Self::Replay(_))
    }
}

impl Answer {
    /// For an answer that is not the one hoped for.
    pub fn into_problems(self) -> Vec<Finding> {
        match self {
            Self::Problems(problems) if !problems.is_empty() => problems,
            _ => vec![machine_failed("The grader answered another question")],
        }
    }

    /// The first of [`Self::into_problems`].
    pub(crate) fn into_problem(self) -> Finding {
        self.into_problems().remove(0)
    }
}

pub(crate) fn machine_failed(message: impl Into<String>) -> Finding {
    Finding {
        code: "machine_failed".into(),
        message: message.into(),
        mend: "Try again, and tell the node's operator if it stays".into(),
    }
}
