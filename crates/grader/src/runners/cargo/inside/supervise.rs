//! Runs the buyer's command, and notes which test source was opened by anything but its own compilation.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, ExitCode};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::super::messages::{Event, Plan, compiling_marker};
use super::{compile, exit_code, report};
use crate::bench::{REPO, RUN};

pub fn run(plan: &Plan, program: &OsString, arguments: &[OsString]) -> io::Result<ExitCode> {
    let probe = plan.is_base.then(compile::start_probe).and_then(Result::ok);
    let watch = Watch::start(plan).unwrap_or_else(|error| {
        eprintln!("warning: reads of the tests' source go unnoticed, since inotify failed: {error}");
        None
    });
    let status = match Command::new(program).args(arguments).status() {
        Ok(status) => status,
        Err(error) => {
            report(&Event::NotStarted(format!("`{}` cannot be started: {error}", program.display())))?;
            return Ok(ExitCode::from(127));
        }
    };
    if probe.is_some_and(|mut compiler| !compiler.wait().is_ok_and(|status| status.success())) {
        eprintln!("warning: values that equal anything go unnoticed, since the probe did not compile");
    }
    if let Some(opened) = watch.map(|watch| watch.opened()).filter(|opened| !opened.is_empty()) {
        report(&Event::Opened(opened))?;
    }
    Ok(exit_code(status))
}

/// inotify does not say who opened a file, but it keeps events in order. So each compilation of a test
/// holds a marker open, and what is opened while none is held was opened by someone else.
struct Watch<'a> {
    queue: OwnedFd,
    sources: BTreeMap<i32, &'a String>,
}

impl<'a> Watch<'a> {
    fn start(plan: &'a Plan) -> io::Result<Option<Self>> {
        if plan.watched.is_empty() {
            return Ok(None);
        }
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        for index in 0..plan.roots.len() {
            let marker = Path::new(RUN).join(compiling_marker(index));
            inotify::add_watch(&queue, marker, WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE)?;
        }
        let mut sources = BTreeMap::new();
        for source in &plan.watched {
            sources
                .insert(inotify::add_watch(&queue, Path::new(REPO).join(source), WatchFlags::OPEN)?, source);
        }
        Ok(Some(Self { queue, sources }))
    }

    fn opened(self) -> BTreeSet<String> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut compiling, mut opened) = (BTreeSet::new(), BTreeSet::new());
        while let Ok(event) = events.next() {
            match (self.sources.get(&event.wd()), event.events().contains(ReadFlags::OPEN)) {
                (Some(source), true) if compiling.is_empty() => drop(opened.insert((*source).clone())),
                (Some(_), _) => {}
                (None, true) => drop(compiling.insert(event.wd())),
                (None, false) => drop(compiling.remove(&event.wd())),
            }
        }
        opened
    }
}
