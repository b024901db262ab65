//! A task as one file, for a machine that has neither the repository nor the bundle. `docs/delivery.md` describes it.
//!
//! Whoever unpacks a package trusts none of it, and no fault's text shows that machine's paths.

mod archive;
mod base;
mod checkout;
mod leaks;
mod task_text;

use std::fs;
use std::path::Path;

use holdback_protocol::spec::{Pins, SPEC_VERSION, Spec};
use holdback_protocol::task::Task;

use self::archive::{Contents, Extracted};
pub(crate) use self::base::copy_base;
use self::checkout::JOB_FOLDER;
pub(crate) use self::checkout::task_of_checkout;
pub use self::checkout::{check_out, diff_of_checkout};
pub(crate) use self::leaks::check as check_for_leaks;
use crate::fault::{Discretion, During, Fault};
use crate::project::Project;
use crate::toolchain;

pub const PACKAGE_BYTES_MAX: u64 = crate::git::PACK_BYTES_MAX;

const TASK: &str = "holdback.toml";
const BUNDLE: &str = "bundle";
const REFERENCE: &str = "reference.patch";
const PACK: &str = "base.pack";
/// Where a command may name its program by an absolute path. A sandbox is given the file that such a path names.
const PROGRAM_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"];

#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Verifier,
    Provider,
}

impl Reader {
    /// Where the repository lies, seen from the unpacked task.
    fn repo(self) -> &'static str {
        match self {
            Self::Verifier => "repo",
            Self::Provider => "..",
        }
    }
}

/// What an operator must allow before a stranger's task is prepared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// It runs a command with the network.
    pub setup: bool,
    /// It names an image among this machine's files. A package holds none.
    pub image: bool,
}

/// Writes all that grading needs: the task, the base commit without its history, the bundle and the reference.
pub fn pack(project: &Project, file: &Path) -> Result<(), Fault> {
    let packed = || {
        if let Some(problem) = foreign_program(project.task()) {
            return Err(project.complain(
                "tests.command",
                problem,
                "Name the program alone, as in `python3`",
            ));
        }
        let reference = project.reference()?;
        check_for_leaks(project, reference.as_deref())?;
        write(project, Reader::Verifier, reference.as_deref(), file)
    };
    packed().map_err(|fault| project.discretion().apply(fault))
}

/// Writes what a provider may have: no reference, no hidden test, and no comment from the task file.
pub fn pack_for_provider(project: &Project, file: &Path) -> Result<(), Fault> {
    write(project, Reader::Provider, None, file)
        .map_err(|fault| project.discretion().hiding(file).apply(fault))
}

fn write(project: &Project, reader: Reader, reference: Option<&[u8]>, file: &Path) -> Result<(), Fault> {
    let bundle = if reader == Reader::Verifier { project.bundle.as_ref() } else { project.visible_bundle() };
    let bundle = bundle.map(|bundle| &*bundle.layer.folder);
    let (task, pack) = (task_text::rewrite(project, reader)?, base::pack(project)?);
    archive::write(&Contents { task: &task, pack: &pack.path().join(PACK), reference, bundle }, file)
}

/// Unpacks a stranger's package into an empty or new folder, which is left empty on a fault.
pub fn unpack(file: &Path, folder: &Path) -> Result<Project, Fault> {
    filling(file, folder, |folder| {
        let (task, text) = receive(file, folder, Reader::Verifier)?;
        let repository = folder.join(Reader::Verifier.repo());
        fs::create_dir(&repository).during("unpack the package")?;
        base::receive(&folder.join(PACK), &task.base, &repository, &["--bare"])?;
        // Last, so that a folder with a task is whole.
        fs::write(folder.join(TASK), text).during("unpack the package")?;
        reopen(folder)
    })
}

/// [`unpack`] for a provider's package, which has no reference and no hidden test.
pub fn unpack_providers(file: &Path, folder: &Path) -> Result<Project, Fault> {
    unpack_admitting(file, folder, |task| match task.tests.hidden {
        true => Err(Fault::new("tests_hidden", "The package lacks the hidden tests", "Get the buyer's")),
        false => Ok(()),
    })
}

/// [`unpack_providers`], also for a task whose tests are hidden. Work on that can be mended, and not graded.
pub fn unpack_for_work(file: &Path, folder: &Path) -> Result<Project, Fault> {
    unpack_admitting(file, folder, |_| Ok(()))
}

fn unpack_admitting(
    file: &Path,
    folder: &Path,
    admit: impl FnOnce(&Task) -> Result<(), Fault>,
) -> Result<Project, Fault> {
    filling(file, folder, |repository| {
        let job = repository.join(JOB_FOLDER);
        fs::create_dir(&job).during("unpack the package")?;
        let (task, text) = receive(file, &job, Reader::Provider)?;
        admit(&task)?;
        base::receive(&job.join(PACK), &task.base, repository, &["--bare"])?;
        fs::write(job.join(TASK), text).during("unpack the package")?;
        Project::of_stranger(&job.join(TASK), |task| {
            check_names(task, Reader::Provider)?;
            task.bundle.take_if(|_| task.tests.hidden);
            Ok(())
        })
    })
}

/// The project in a folder that [`unpack`] filled.
pub fn reopen(folder: &Path) -> Result<Project, Fault> {
    Project::of_stranger(&folder.join(TASK), |task| check_names(task, Reader::Verifier))
        .map_err(|fault| Discretion::of(folder).apply(fault))
}

fn filling<T>(file: &Path, folder: &Path, fill: impl FnOnce(&Path) -> Result<T, Fault>) -> Result<T, Fault> {
    let first = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)?.next().transpose());
    if first.during("make the folder")?.is_some() {
        return Err(Fault::new("folder_not_empty", "The folder is not empty", "Name a new or empty folder"));
    }
    let folder = folder.canonicalize().during("open the folder")?;
    fill(&folder).map_err(|fault| {
        let fault = Discretion::of(&folder).hiding(file).apply(fault);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        fault
    })
}

/// Extracts all but the task into `folder`, and returns that with its text.
fn receive(file: &Path, folder: &Path, reader: Reader) -> Result<(Task, Vec<u8>), Fault> {
    let Extracted { task: text, names } = archive::extract(file, folder)?;
    let task = Task::parse(&text).map_err(|error| invalid(format!("its task, {error}")))?;
    check_names(&task, reader)?;
    let has_bundle = task.bundle.is_some() && (reader == Reader::Verifier || !task.tests.hidden);
    let expected = [(PACK, true), (BUNDLE, has_bundle), (REFERENCE, task.reference.is_some())];
    match expected.into_iter().find(|(name, is_expected)| names.contains(name) != *is_expected) {
        Some((name, true)) => Err(invalid(format!("it has no `{name}`"))),
        Some((name, false)) => Err(invalid(format!("it has a `{name}` that its task does not call for"))),
        None => Ok((task, text)),
    }
}

/// A package's task may name nothing but the package's own parts.
fn check_names(task: &Task, reader: Reader) -> Result<(), Fault> {
    let names = [
        ("source.repo", Some(&task.repo), reader.repo()),
        ("tests.bundle", task.bundle.as_ref(), BUNDLE),
        ("tests.reference", task.reference.as_ref(), REFERENCE),
    ];
    if let Some((key, _, ours)) = names.iter().find(|(_, name, ours)| name.is_some_and(|name| name != ours)) {
        return Err(invalid(format!("its task's `{key}` is not `{ours}`")));
    } else if task.documents.as_ref().is_some_and(|it| it.input.is_some() || it.schema_file.is_some()) {
        return Err(invalid("its task names an input or a schema outside its base"));
    } else if !crate::git::is_object_id(&task.base) {
        return Err(invalid("its task's `source.base` is not a full commit id"));
    }
    foreign_program(task).map(invalid).map_or(Ok(()), Err)
}

fn foreign_program(task: &Task) -> Option<String> {
    let is_public =
        |name: &str| PROGRAM_FOLDERS.iter().any(|it| Path::new(name).parent() == Some(Path::new(it)));
    let mut names = toolchain::program_names(task).into_iter();
    let name = names.find(|name| task.image.is_none() && name.starts_with('/') && !is_public(name))?;
    Some(format!("a command starts `{name}`, a path of one machine outside the system's program folders"))
}

fn invalid(problem: impl std::fmt::Display) -> Fault {
    Fault::new(
        "package_invalid",
        format!("The package is unusable: {problem}"),
        "Have Holdback pack the task again",
    )
}

fn unfit(problem: impl std::fmt::Display, hint: &str) -> Fault {
    Fault::new("package_invalid", format!("The task cannot be packed: {problem}"), hint)
}

impl Project {
    pub fn needs(&self) -> Needs {
        Needs { setup: self.task().setup.is_some(), image: self.task().image.is_some() }
    }

    /// The first way in which `spec` is not a pinning of this task, as in "its base is another". The tools and the
    /// test ids are the pinning machine's to say.
    pub fn differs_from(&self, spec: &Spec) -> Option<String> {
        let (task, environment) = (self.task(), &spec.environment);
        let named = Pins { required: task.require.iter().cloned().collect(), ..crate::pins::waivers(task) };
        let Pins { required, optional_prefixes, .. } =
            self.veil().map(|veil| veil.pins(&named)).unwrap_or(named);
        let image = environment.is_image.then_some(environment.digest);
        let setup = environment.setup.as_ref().map(|setup| &setup.command);
        let agreements = [
            (spec.version == SPEC_VERSION, "format's version is another"),
            (spec.title == task.title, "title is another"),
            (spec.description == task.description, "description is another"),
            (spec.run == task.run, "terms for the run are others"),
            (spec.documents.as_ref() == self.documents(), "checks or judge are others"),
            (spec.category == task.category, "category is another"),
            (spec.base == self.tree.base, "base is another commit"),
            (spec.bundle == self.bundle.as_ref().map(|bundle| bundle.digest), "bundle holds other files"),
            (spec.paths == task.paths, "path terms are others"),
            (spec.tests == task.tests, "tests are run in another way"),
            (spec.limits == task.limits, "limits are others"),
            (setup == task.setup.as_ref(), "set-up command is another"),
            (image == task.image.as_ref().map(|image| image.digest), "image is another"),
            (spec.pins.from_reference == task.reference.is_some(), "tests were pinned from another run"),
            (self.reference_digest().is_ok_and(|it| it == spec.reference), "reference solution is another"),
            (required.is_subset(&spec.pins.required), "pins lack a test that the task requires"),
            (optional_prefixes == spec.pins.optional_prefixes, "optional tests are others"),
        ];
        agreements.iter().find(|(agrees, _)| !agrees).map(|(_, difference)| format!("its {difference}"))
    }
}
