//! A buyer reads the output of its task, so the task must see nothing of the node's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::world::World;

/// What a buyer is shown of a task that starts `program` and then prints `file`.
fn shown(world: &World, program: &str, file: &str) -> String {
    let task = format!(
        r#"title = "Look"
source = {{ repo = "repo", base = "base" }}
paths = {{ writable = ["src/**"] }}
tests = {{ runner = "junit", report = "none.xml", command = ["sh", "-c", "{program} ; cat {} ; echo ENDED"] }}"#,
        world.stage.path(file).display()
    );
    world.stage.write("look.toml", task);
    let shown = world.run("buyer", "job post look.toml --open --price 1 --dry-run").stdout;
    assert!(shown.contains("\n  | ENDED\n"), "{shown}");
    shown
}

#[test]
fn a_task_sees_only_the_programs_on_offer_and_never_the_nodes_password() {
    let mut world = World::embedded();
    world.join_with_money("buyer");
    let mut path = std::env::var("PATH").unwrap();
    for name in ["unoffered", "offered", "beside"] {
        let program = format!("opt/{name}/bin/{name}");
        world.stage.write(&program, "#!/bin/sh\necho STARTED\n");
        fs::set_permissions(world.stage.path(&program), Permissions::from_mode(0o755)).unwrap();
        world.stage.write(&format!("opt/{name}/settings"), "MARKER\n");
        path += &format!(":{}", world.stage.path(&format!("opt/{name}/bin")).display());
    }
    world.stage.write("opt/beside/password", "\nMARKER\n");
    world.stop_node();
    let variables = [("PATH", &*path), ("HOLDBACK_PROGRAMS", "offered, beside")];
    world.start_node_with("--password-file opt/beside/password", &variables);

    for (program, file, expected) in [
        ("offered", "opt/offered/settings", (true, true)),
        ("unoffered", "opt/unoffered/settings", (false, false)),
        ("beside", "opt/beside/password", (true, false)),
    ] {
        let shown = shown(&world, program, file);
        assert_eq!((shown.contains("STARTED"), shown.contains("MARKER")), expected, "{shown}");
    }
}
