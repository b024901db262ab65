//! What a package carries to the node, and what the buyer is warned of.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use holdback_grader::{Grader, Needs, Project, package};
use holdback_protocol::digest::Digest;
use holdback_protocol::spec::Spec;

use crate::support::Stage;
use crate::{TEST, assert_fault, greeting, on_node, open, pack, use_own_cache};

fn pinned(stage: &Stage, task: &str) -> Spec {
    let result = stage.holdback(&["check", task, "--json", "--repeats", "0"]).json();
    assert_eq!(result["fit"], true, "{result:#}");
    serde_json::from_value(result["spec"].clone()).unwrap()
}

#[test]
fn the_node_pins_the_spec_that_the_buyer_does() {
    let stage = greeting();
    let long = format!("tests/{0}/{0}/{0}", "é".repeat(60));
    stage.write(&format!("grader/{long}"), [0, 255, 10]);
    stage.write("grader/tests/__pycache__/litter.pyc", "litter");
    fs::set_permissions(stage.path("grader/tests/greets.sh"), fs::Permissions::from_mode(0o700)).unwrap();
    symlink(".././/greeting", stage.path("grader/tests/short")).unwrap();
    symlink(format!(".//{long}"), stage.path("grader/long")).unwrap();
    symlink("/no/such/place", stage.path("repo/outward")).unwrap();
    stage.commit("odd files");
    stage.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},module", "1".repeat(40))]);
    stage.git(&["commit", "-qm", "a submodule"]);
    stage.git(&["tag", "-fam", "annotated", "base"]);

    let unpacked = on_node(&stage);
    let ours = pinned(&stage, "holdback.toml");
    fs::remove_dir_all(stage.path("cache")).unwrap();
    assert_eq!(pinned(&stage, "node"), ours);
    assert_eq!((unpacked.differs_from(&ours), open(&stage).differs_from(&ours)), (None, None));
    assert_eq!(package::reopen(&stage.path("node")).unwrap().needs(), Needs::default());
    assert_fault(package::unpack(&stage.path("task.tar"), &stage.path("node")), "folder_not_empty", "empty");
}

#[test]
fn tasks_for_real_runners_pin_alike_on_the_node() {
    use_own_cache();
    for (case, task) in [("node", "holdback.toml"), ("pytest", "holdback.toml"), ("pytest", "split.toml")] {
        let stage = Stage::case(case);
        package::pack(&Project::open(&stage.path(task)).unwrap(), &stage.path("task.tar")).unwrap();
        package::unpack(&stage.path("task.tar"), &stage.path("unpacked")).unwrap();
        let ours = pinned(&stage, task);
        fs::remove_dir_all(stage.path("cache")).unwrap();
        assert_eq!(pinned(&stage, "unpacked"), ours, "{case}/{task}");
    }
}

#[test]
fn a_task_in_any_encoding_and_a_repository_of_either_hash_travel() {
    let stage = greeting();
    fs::remove_dir_all(stage.path("repo/.git")).unwrap();
    stage.git(&["init", "-qb", "main", "--object-format=sha256"]);
    stage.commit_base();
    stage.write("repo/greeting", "hello\n");
    stage.commit("the solution");
    stage.edit("holdback.toml", "solution.patch", "main");
    let text = format!("\u{feff}{}", stage.read("holdback.toml").replace('\n', "\r\n"));
    stage.write("holdback.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    on_node(&stage);
    assert_eq!(pinned(&stage, "node"), pinned(&stage, "holdback.toml"));
}

#[test]
fn the_same_task_gives_the_same_bytes() {
    let stage = greeting();
    let first = pack(&stage).unwrap();
    stage.git(&["-c", "core.compression=1", "repack", "-adfq"]);
    stage.write("grader/tests/greets.sh", TEST);
    assert!(pack(&stage).unwrap() == first);
    package::pack(&on_node(&stage), &stage.path("again.tar")).unwrap();
    assert!(fs::read(stage.path("again.tar")).unwrap() == first);
}

#[test]
fn a_spec_for_anything_else_is_told_apart() {
    let stage = greeting();
    let (project, honest) = (open(&stage), pinned(&stage, "holdback.toml"));
    let differs = |change: fn(&mut Spec), naming| {
        let mut spec = honest.clone();
        change(&mut spec);
        assert!(project.differs_from(&spec).unwrap().contains(naming));
    };
    differs(|spec| spec.base.commit = "0".repeat(40), "base");
    differs(|spec| spec.bundle = Some(Digest::of(b"other")), "bundle");
    differs(|spec| spec.paths.protected.clear(), "path terms");
    differs(|spec| spec.tests.command = vec!["true".into()], "tests are run");
    differs(|spec| spec.limits.processes = 9, "limits");
    differs(|spec| spec.environment.is_image = true, "image");
    differs(|spec| spec.pins.from_reference = false, "pinned");
    let solution = stage.read("solution.patch");
    stage.write("solution.patch", format!("Another text\n{solution}"));
    assert_eq!(open(&stage).differs_from(&honest).unwrap(), "its reference solution is another");
    stage.write("solution.patch", solution);
    stage.edit("holdback.toml", "[tests]", "[tests]\nrequire = 'another'");
    assert!(open(&stage).differs_from(&honest).unwrap().contains("requires"));
}

#[test]
fn needs_show_setup_and_image_and_no_fault_shows_the_nodes_folders() {
    let stage = greeting();
    let image = format!("[environment]\nsetup = 'true'\nimage = 'oci@{}'\n[tests]", Digest::of(b"absent"));
    stage.edit("holdback.toml", "[tests]", &image);
    let project = on_node(&stage);
    assert_eq!(project.needs(), Needs { setup: true, image: true });
    let fault = Grader::prepare(project, &|_| ()).err().unwrap();
    assert_eq!(fault.problem, "In the task's `environment.image`: there is no folder or file (package)/oci");
}

#[test]
fn secrets_that_a_provider_would_get_are_refused() {
    let refused = |prepare: fn(&Stage), naming| {
        let stage = greeting();
        prepare(&stage);
        stage.commit_base();
        assert_fault(pack(&stage), "secret_in_base", naming);
    };
    refused(|it| it.write("repo/docs/answer", it.read("solution.patch")), "`docs/answer`");
    refused(|it| it.write("grader/answer", it.read("solution.patch")), "the reference solution");
    refused(
        |it| {
            it.edit("holdback.toml", "[tests]", "[tests]\nhidden = true");
            it.write("repo/old/copy.sh", TEST);
        },
        "a hidden test would reach the provider, as `old/copy.sh`",
    );

    let stage = greeting();
    stage.edit("holdback.toml", "bundle = \"grader\"", "bundle = \"repo/grader\"\nhidden = true");
    stage.write("repo/grader/tests/greets.sh", "an earlier version");
    stage.commit_base();
    stage.write("repo/grader/tests/greets.sh", TEST);
    assert_fault(pack(&stage), "secret_in_base", "`grader/tests/greets.sh`");
}

#[test]
fn a_hidden_bundle_may_repeat_files_of_the_base() {
    let stage = greeting();
    stage.edit("holdback.toml", "[tests]", "[tests]\nhidden = true");
    for path in ["repo/tests/helper.sh", "repo/other/tests/helper.sh", "grader/tests/helper.sh"] {
        stage.write(path, "true\n".repeat(100));
    }
    stage.commit_base();
    pack(&stage).unwrap();
}

#[test]
fn what_the_node_would_refuse_is_refused_when_packing() {
    let stage = greeting();
    symlink("../../outside", stage.path("grader/tests/link")).unwrap();
    assert_fault(pack(&stage), "package_invalid", "symlink that may lead out");
    fs::remove_file(stage.path("grader/tests/link")).unwrap();

    stage.edit("holdback.toml", "[\"sh\"", "[\"/opt/mine/sh\"");
    assert_fault(pack(&stage), "task_invalid", "`/opt/mine/sh`");
    stage.edit("holdback.toml", "/opt/mine/sh", "/bin/sh");
    pack(&stage).unwrap();

    stage.write("repo/.holdback-job/file", "");
    stage.commit_base();
    assert_fault(pack(&stage), "package_invalid", "`.holdback-job`");
}
