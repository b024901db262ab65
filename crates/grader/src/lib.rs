//! Turns a task and a submission into evidence: it applies the patch, judges the paths, assembles the
//! workspace, and runs the buyer's tests in the sandbox. `holdback_protocol` draws the verdict.
//!
//! A program that grades must call [`serve_if_helper`] first thing in `main`.

mod bench;
mod bundle;
mod cache;
mod channel;
mod deliver;
mod documents;
mod draft;
mod fault;
mod fetch;
mod files;
mod fitness;
mod fix;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod git;
mod grade;
mod hidden;
mod inside;
mod machine;
mod overview;
mod overwrites;
mod ownership;
pub mod package;
mod patch;
mod paths;
mod pins;
mod project;
mod rationed;
mod replay;
mod runners;
mod site;
mod split;
mod submission;
mod toolchain;
pub mod workplace;
mod workspace;

pub use deliver::Delivered;
pub use documents::{Texts, result_in};
pub use draft::Draft;
pub use fault::Fault;
pub use fitness::{Fitness, Problem};
pub use fix::{Dropped, Fixed};
pub use grade::{Failure, Feedback, Graded, Grader};
pub use inside::serve_if_helper;
pub use machine::{Check, Health, examine_machine};
pub use overview::Overview;
pub use package::Needs;
pub use project::{Outline, PRIVATE_PATHS, Project};
pub use replay::Controls;
pub use split::{Obstacle, Splitting};
pub use toolchain::clock::can_set_clock;

/// Told what is about to take time, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// Runs `first` on a thread of its own, and `second` on this one.
fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
