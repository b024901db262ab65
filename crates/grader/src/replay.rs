//! What grading a past submission again needs: its clock, and a check that the buyer's own code behaves as it did.

use holdback_protocol::spec::{Pins, Spec};
use holdback_protocol::verdict::decide;

use crate::fault::Fault;
use crate::fitness::disagreements;
use crate::grade::Grader;
use crate::project::Project;
use crate::site::Purpose;
use crate::submission::Work;
use crate::toolchain::Clock;

pub struct Controls {
    /// Pinning here gave the signed pins, the base does not pass them, and another run of it ended alike.
    pub is_as_pinned: bool,
    /// Under the signed pins. None if the task has no reference solution.
    pub reference_passes: Option<bool>,
}

impl Project {
    /// Starts every run of the tests at this Unix time. Returns false, and does nothing, if this machine has no
    /// libfaketime or the task runs in an image.
    pub fn set_clock(&mut self, start: u64) -> bool {
        self.clock = Clock::starting_at(start).filter(|_| self.task().image.is_none());
        self.clock.is_some()
    }
}

impl Grader {
    /// For later runs, if [`Project::set_clock`] worked. None is the real time.
    pub fn move_clock(&mut self, start: Option<u64>) {
        self.site.toolchain.clock = self.site.project.clock.and(start).and_then(Clock::starting_at);
    }

    /// Gives later runs more time than the terms do, to tell slow work from work that never ends.
    pub fn multiply_time(&mut self, factor: u32) {
        let seconds = self.site.project.timeout_seconds_mut();
        *seconds = seconds.saturating_mul(factor);
    }

    /// Runs the base and the reference solution afresh, and holds them against `agreed`.
    pub fn controls(&self, agreed: &Spec) -> Result<Controls, Fault> {
        let again = self.site.observe(&Work::default(), &self.pinned.groundwork, Purpose::Pin);
        let again = again.map_err(|fault| self.project().discretion().apply(fault))?.run;
        let is_steady =
            disagreements(&self.pinned.base, &again).iter().all(|id| self.pinned.pins.is_optional(id, id));
        let graded =
            self.project().reference()?.map(|reference| self.grade(&reference, &|_| ())).transpose()?;
        Ok(Controls {
            is_as_pinned: are_alike(&self.spec().pins, &agreed.pins)
                && is_steady
                && (!self.passes_on_base() || !agreed.run.calls.is_empty()),
            reference_passes: graded.map(|graded| decide(agreed, &graded.evidence).patch_passes()),
        })
    }
}

/// A provider's copy has no reference, so its base may name fewer tests. What steers a run must still be the same.
fn are_alike(here: &Pins, agreed: &Pins) -> bool {
    if here.from_reference == agreed.from_reference {
        return here == agreed;
    }
    (&here.unsplit, &here.excused) == (&agreed.unsplit, &agreed.excused)
        && here.required.iter().all(|id| agreed.required.contains(id) || agreed.is_optional(id, id))
}
