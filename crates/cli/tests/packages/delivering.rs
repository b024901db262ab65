//! The patches that a buyer is handed, as `git apply` takes them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::Stage;
use crate::{assert_fault, greeting, on_node, open};

/// The tree that `git apply` makes of the base and these patches.
fn applied(stage: &Stage, patches: &[&[u8]]) -> String {
    stage.git(&["reset", "-q", "--hard", "base"]);
    for patch in patches {
        stage.write("delivered.patch", patch);
        stage.git(&["apply", "--index", "../delivered.patch"]);
    }
    stage.git(&["write-tree"])
}

#[test]
fn a_patch_in_any_form_is_delivered_as_git_would_write_it() {
    let stage = greeting();
    let project = on_node(&stage);
    let plain = stage.read(stage.patch(&[("greeting", "hello\n")]));
    let expected = applied(&stage, &[plain.as_bytes()]);
    let forms: [Vec<u8>; 5] = [
        format!("Here is the fix:\n\n```diff\n{plain}```\n\nEnjoy!\n").into(),
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        b"--- greeting\n+++ greeting\n@@ -7,9 +7,9 @@\n-hi\n+hello\n".into(),
        b"*** Begin Patch\n*** Update File: greeting\n@@\n-hi\n+hello\n*** End Patch\n".into(),
    ];
    for form in forms {
        let delivered = project.deliver(&form, &[]).unwrap();
        assert_eq!(
            (applied(&stage, &[&delivered.patch]), delivered.left_out),
            (expected.clone(), Vec::new())
        );
    }
    assert_fault(
        project.deliver(plain.replace("-hi", "-other").as_bytes(), &[]),
        "patch_invalid",
        "greeting",
    );
}

#[test]
fn binary_files_modes_renames_and_changes_of_kind_arrive_in_two_parts() {
    let stage = greeting();
    let path = |name: &str| stage.path(&format!("repo/{name}"));
    let write = |name: &str, content: &[u8]| stage.write(&format!("repo/{name}"), content);
    for name in ["moved", "script", "to-link", "to-folder", "to-file/inner", "gone", "tests/kept"] {
        write(name, format!("{name}\n").as_bytes());
    }
    write("image", &[0, 1, 2, 3]);
    write("windows", b"one\r\ntwo\r\n");
    stage.commit_base();

    for name in ["to-link", "to-folder", "gone"] {
        fs::remove_file(path(name)).unwrap();
    }
    fs::remove_dir_all(path("to-file")).unwrap();
    fs::rename(path("moved"), path("src/a \"quoted\" námé\t")).unwrap();
    fs::set_permissions(path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("greeting", path("to-link")).unwrap();
    write("to-folder/inner", b"no newline");
    write("to-file", b"");
    write("-dash", b"latin \xe9\n");
    write("image", &[0, 255, 2]);
    write("windows", b"one\r\nthree\r\n");
    stage.commit("the work");
    let graded = stage.git(&["rev-parse", "HEAD^{tree}"]);
    write("tests/kept", b"weakened\n");
    write("tests/added", &[0, 9]);
    stage.commit("changes to tests");
    let whole = stage.git(&["rev-parse", "HEAD^{tree}"]);

    stage.git(&["diff", "--binary", "-M", "--output=../work.patch", "base", "HEAD"]);
    let work = fs::read(stage.path("work.patch")).unwrap();
    let delivered = open(&stage).deliver(&work, &["tests/added".into(), "tests/kept".into()]).unwrap();
    assert_eq!(applied(&stage, &[&delivered.patch]), graded);
    assert_eq!(applied(&stage, &[&delivered.patch, &delivered.left_out]), whole);
}
