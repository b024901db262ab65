//! Runs an agent sealed, and turns what it did into a patch, a cost and a trajectory.
//!
//! A [`Run`] gives each try a workspace, a brief and a gateway, and writes every call, command and file change to a
//! [`Trail`]. [`read_body`] and [`vet_body`] check such a record afterwards. `docs/harness.md` says what an agent gets.

mod agent;
mod brief;
mod journal;
mod keys;
mod reading;
mod run;
mod trail;
mod vetting;
mod watcher;

pub use agent::{Agent, read_agents};
pub use holdback_grader::Fault;
pub use keys::is_for_the_gateway;
pub use reading::{Body, ReadError, read_body, read_extract, read_key};
pub use run::{Attempt, Finished, Run, Settings, check_machine};
pub use trail::{Trail, TrailError, files};
pub use vetting::{Vetted, vet_body};

fn fault(code: &'static str, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
    Fault { code, problem: problem.into(), hint: hint.into(), log: String::new() }
}
