//! Tries the base's tests split while their shared run is still going, on a guess at what that run will show.
//!
//! Only the buyer's code runs. The trial counts if the guess was right and it met nothing unexplained, so the
//! pins are those that one run after the other would give.

use std::path::Path;

use holdback_protocol::evidence::Run;
use holdback_protocol::spec::{Pins, Split};

use crate::runners::runner;
use crate::site::{Groundwork, Purpose, Site};
use crate::split::{Splitting, Trial, Withheld};
use crate::submission::Work;

pub(super) struct EarlyTrial<'a> {
    trial: Trial<'a>,
    guess: Groundwork,
}

impl<'a> EarlyTrial<'a> {
    /// Nothing if the trial is of a reference solution, or would slow the shared run by taking its only core.
    pub fn terms(site: &Site) -> Option<&Split> {
        let task = site.project.task();
        let has_spare_core = || std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        task.tests.split.as_ref().filter(|_| task.reference.is_none() && has_spare_core())
    }

    /// `folder` is the groundwork's. A fault is for the ordinary trial to meet and report.
    pub fn run(site: &'a Site, split: &'a Split, folder: &Path) -> Option<Self> {
        let notes = runner(site.project.task().tests.runner).foresee(site)?;
        let withheld = Withheld::of(site, &notes);
        let guess = Groundwork { folder: folder.to_owned(), notes, withheld, ..Groundwork::default() };
        let trial = Trial::run(site, split, &Work::default(), &guess, Purpose::Survey).ok()?;
        Some(Self { trial, guess })
    }

    /// What the trial showed, if it counts.
    pub fn confirm(self, laid: &Groundwork, shared: (&Run, &Pins)) -> Option<Splitting> {
        if self.guess.notes.test_files != laid.notes.test_files || self.guess.withheld != laid.withheld {
            return None;
        }
        let splitting = self.trial.judge(&laid.withheld, shared).ok()?;
        // The two runs shared a machine, which may be all that a difference between them shows.
        let differs = splitting.unsplit.values().any(|it| matches!(&*it.code, "differs" | "ids"));
        (!differs && splitting.optional.is_empty()).then_some(splitting)
    }
}
