//! `holdback serve`, as a client that shares no code with it sees it. The tests are the Python files beside this one.

use std::process::Command;

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/clients/bin/python3");

fn pytest(file: &str) {
    let done = Command::new(PYTHON)
        .args(["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", "-s", file])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/service"))
        .env("HOLDBACK_CONFIG", "/dev/null")
        .env("HOLDBACK_PROGRAM", env!("CARGO_BIN_EXE_holdback"))
        .output()
        .expect("`scripts/tools` has been run");
    let printed = [done.stdout, done.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    assert!(done.status.success(), "{printed}\nhint: `scripts/tools` installs what these tests import");
    println!("{printed}");
}

macro_rules! files {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            pytest(concat!("test_", stringify!($name), ".py"));
        }
    )+};
}

files!(claims, conformance, gate, log, operating, privacy, pushes, webhooks);
