//! Makes a trial: a small task in POSIX shell whose figures differ each time, so that no patch passes twice.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use holdback_grader::{Project, package};

const TASK: &str = "title = 'Trial: work out the postage'
category = 'trial'
source = { repo = 'repo', base = 'main' }
paths.writable = ['postage.sh']

[tests]
command = ['sh', 'check.sh']
runner = 'exit-code'
timeout = '20s'
";

/// Writes the task and its package into `folder`, and returns the package.
pub(super) fn pack(folder: &Path, seed: [u8; 32]) -> io::Result<PathBuf> {
    let (repository, file) = (folder.join("repo"), folder.join("package"));
    fs::create_dir(&repository)?;
    let (rules, checks) = rules_and_checks(seed);
    fs::write(folder.join("holdback.toml"), format!("description = '''{rules}'''\n{TASK}"))?;
    for (name, text) in [("README.md", &*rules), ("postage.sh", "echo 0\n"), ("check.sh", &checks)] {
        fs::write(repository.join(name), text)?;
    }
    for line in [
        "init --quiet --initial-branch=main",
        "add --all",
        "-c user.name=trial -c user.email= commit --quiet -m Trial",
    ] {
        let mut git = Command::new("git");
        git.args(line.split(' ')).current_dir(&repository).env_clear();
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let done = git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")]).output()?;
        if !done.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&done.stderr)));
        }
    }
    let packed =
        Project::open(&folder.join("holdback.toml")).and_then(|project| package::pack(&project, &file));
    packed.map(|()| file).map_err(|fault| io::Error::other(fault.problem))
}

fn rules_and_checks(seed: [u8; 32]) -> (String, String) {
    let figure = |place: usize, least: u32| least + u32::from(seed[place]);
    let (base, step, rate, abroad) = (figure(0, 100), figure(1, 50), figure(2, 10), figure(3, 200));
    let rules = format!(
        "Make `sh postage.sh GRAMS home|abroad` print the postage in cents, and nothing else.\n\n\
         - Every parcel costs {base} cents.\n\
         - Add {rate} cents for every {step} grams that are begun.\n\
         - Add {abroad} cents for a parcel that goes abroad.\n"
    );
    let weights = [1, step, step + 1].into_iter().chain((4..12).map(|place| 37 * figure(place, 1)));
    let check = |(grams, (zone, more)): (u32, (&str, u32))| {
        format!("expect {grams} {zone} {}\n", base + rate * grams.div_ceil(step) + more)
    };
    let checks: String =
        weights.zip([("home", 0), ("abroad", abroad)].into_iter().cycle()).map(check).collect();
    let expect = r#"expect() {
  said=$(sh postage.sh "$1" "$2")
  [ "$said" = "$3" ] || { echo "$1 grams $2 should cost $3, not $said"; exit 1; }
}
"#;
    (rules, format!("{expect}{checks}"))
}
