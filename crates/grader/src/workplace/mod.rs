//! Where an agent works: the base with the task's toolchain, the visible tests and the agent's own program. What it
//! changes there is read from outside, and nothing that it wrote is ever run or obeyed here.

mod changes;
mod ignore;
mod installation;
mod outcome;
mod repository;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use holdback_protocol::spec::Limits;
use holdback_sandbox::{Cell, Layer, Plan};

pub use self::changes::FileChange;
use self::changes::Survey;
use self::installation::Outfit;
pub use self::outcome::Outcome;
use self::view::View;
use crate::Progress;
use crate::bench::{HOME, REPO, overlay, tmp};
use crate::cache::{Entry, Temporary};
use crate::fault::Fault;
use crate::ownership::Ownership;
use crate::package::check_for_leaks;
use crate::project::Project;
use crate::runners::Notes;
use crate::site::base_with_toolchain;
use crate::submission::{Submission, Work};
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;

pub struct Workplace<'a> {
    project: &'a Project,
    toolchain: Toolchain,
    base: Entry,
    /// Holds `.git` alone.
    repository: Entry,
}

/// An agent, as far as the workplace must make room for it.
pub struct Worker<'a> {
    pub command: &'a [String],
    /// More files and folders of the host to show.
    pub expose: &'a [PathBuf],
    /// Files of the host to keep out of view, beside those that always are.
    pub private: &'a [PathBuf],
    pub timeout: Duration,
}

/// One try at the task. It must outlive the run of its plan.
pub struct Shift<'a> {
    place: &'a Workplace<'a>,
    /// The changes that the try begins with.
    from: Submission,
    /// What the agent is given.
    given: Workspace,
    survey: Survey,
    _layers: (Work, Temporary),
}

impl<'a> Workplace<'a> {
    /// `project` may lack its hidden tests.
    pub fn prepare(project: &'a Project, progress: Progress<'_>) -> Result<Self, Fault> {
        let prepare = || {
            check_for_leaks(project, project.reference()?.as_deref())?;
            let (base, toolchain) = base_with_toolchain(project, progress)?;
            let repository = repository::cached(project, &base.folder, &toolchain.installed)?;
            Ok(Self { project, toolchain, base, repository })
        };
        prepare().map_err(|fault| project.discretion().apply(fault))
    }

    /// A try over the base with the patch `from`. The plan's command names host files by their absolute paths.
    pub fn begin(&self, worker: &Worker<'_>, from: &[u8]) -> Result<(Shift<'_>, Plan), Fault> {
        let (project, toolchain) = (self.project, &self.toolchain);
        let from = match from {
            [] => Submission::default(),
            patch => Submission::apply(patch, project)
                .map_err(|refusal| refusal.into_fault("Start from a patch that applies to the base"))?,
        };
        let work = from.lay_out(project, &Ownership::new(project, &Notes::default()))?;
        let mut layers = vec![Layer::Folder(self.repository.folder.clone())];
        layers.extend(project.visible_bundle().map(|bundle| Layer::Folder(bundle.layer.folder.clone())));
        layers.extend(work.layers.iter().chain(&toolchain.repo_layers).cloned());
        layers.push(Layer::Folder(self.base.folder.clone()));
        let given = Workspace(layers.clone());

        let copies = project.cache.temporary()?;
        let mut view = View::new(project, toolchain, worker.private);
        let outfit = Outfit::gather(worker.command, &given, &mut view)?;
        for path in worker.expose {
            view.expose(path)?;
        }
        let mut mounts = vec![tmp(true), overlay(REPO, layers), overlay(HOME, toolchain.home_layers.clone())];
        mounts.extend(view.into_mounts(copies.path())?);
        let mut env: BTreeMap<String, String> = toolchain.variables(&project.task().tests.env);
        outfit.complete(&mut env);
        let main = Cell { command: outfit.command, env, directory: REPO.into(), mounts };
        let plan = Plan::sealed(main, roomy(project.task().limits), worker.timeout);
        Ok((Shift { place: self, from, given, survey: Survey::default(), _layers: (work, copies) }, plan))
    }
}

/// A task's limits are cut to its tests, and the agent runs beside them.
fn roomy(tests: Limits) -> Limits {
    let usual = Limits::default();
    Limits {
        memory_bytes: tests.memory_bytes.max(usual.memory_bytes),
        disk_bytes: tests.disk_bytes.max(usual.disk_bytes),
        output_bytes: tests.output_bytes.max(usual.output_bytes),
        processes: tests.processes.max(usual.processes),
    }
}
