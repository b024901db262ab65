//! Runs an agent sealed, and turns what it did into a patch, a cost and a trajectory.

mod agent;
mod brief;
mod environment;
mod journal;
mod reading;
mod run;
mod trail;
mod vetting;
mod watcher;

pub use agent::{Agent, read_agents};
pub use environment::is_for_the_gateway;
pub use holdback_grader::Fault;
pub use reading::{Body, ReadError, read_body, read_extract, read_key};
pub use run::{Attempt, Finished, Run, Settings, check_machine};
pub use trail::{Trail, TrailError, files};
pub use vetting::{Vetted, vet_body};

fn fault(code: &'static str, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
    Fault { code, problem: problem.into(), hint: hint.into(), log: String::new() }
}
