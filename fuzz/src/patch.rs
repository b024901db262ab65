//! The patch reader.

use std::path::{Component, Path};

use holdback_grader::fuzzing::Changes;
use holdback_protocol::paths::folders_above;

use crate::Target;
use crate::samples::{self, GROUND};

pub const TARGET: Target = Target {
    name: "patch",
    run,
    seeds,
    words: "diff --git a/|--- a/|+++ b/|/dev/null|@@ -1 +1 @@\n|@@ -0,0 +1 @@\n|@@ -1,0 +2 @@\n|@@\n|new file mode |\
        new mode |deleted file mode |100755|120000|160000|rename from |rename to |copy from |copy to |index |\
        GIT binary patch\n|literal |delta |\\ No newline at end of file\n|*** Begin Patch\n|*** End Patch\n|\
        *** Update File: |*** Add File: |*** Delete File: |*** Move to: |*** End of File\n|-- \n|```\n|\r\n|\
        \t1970-01-01 |\x1b[1m|../|./|.git/|.GIT|git~1|\u{200c}|\\056|.gitattributes|link|link/|src|crlf|empty|\
        unended|18446744073709551615",
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = samples::below("cases", ".patch");
    seeds.extend(samples::below("fuzz/seeds/patch", ""));
    assert!(seeds.iter().filter(|seed| apply(seed).is_ok()).count() > 20);
    seeds
}

fn apply(patch: &[u8]) -> Result<Changes, String> {
    GROUND.apply(patch).expect("a patch cannot cause a fault")
}

fn run(input: &[u8]) {
    let Ok(changes) = apply(input) else { return };
    let is_kept = |path: &str| match changes.get(path) {
        Some([_, after]) => after.is_some(),
        None => matches!(path, "link" | "crlf" | "empty" | "unended" | "README.md"),
    };
    for (path, [before, after]) in &changes {
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        let is_inside =
            !path.is_empty() && !path.contains('\0') && Path::new(path).components().all(is_plain);
        assert!(is_inside, "{path:?} leaves the tree");
        assert!(after.is_none() || !folders_above(path).any(is_kept), "{path:?} lies below a file or a link");
        assert_ne!(before, after);
    }
    assert_eq!(apply(&written(&changes)).as_ref(), Ok(&changes), "the result's own diff gives another");
    if let Some(wide) = samples::as_utf16(input) {
        assert_eq!(apply(&wide), Ok(changes));
    }
}

/// A diff in git's form, with each file replaced whole.
fn written(changes: &Changes) -> Vec<u8> {
    let mut diff = Vec::new();
    for (path, [before, after]) in changes {
        let name: String = path.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let mode = match (before, after) {
            (None, Some((mode, _))) => format!("new file mode {mode}"),
            (_, Some((mode, _))) => format!("new mode {mode}"),
            (_, None) => "deleted file mode 100644".into(),
        };
        diff.extend(format!("diff --git \"a/{name}\" \"b/{name}\"\n{mode}\n").bytes());
        let [old, new] = [before, after].map(|file| -> Vec<&[u8]> {
            file.iter().flat_map(|(_, content)| content.split_inclusive(|byte| *byte == b'\n')).collect()
        });
        if old != new {
            let start = usize::from(!old.is_empty());
            diff.extend(format!("@@ -{start},{} +1,{} @@\n", old.len(), new.len()).bytes());
            for (mark, line) in old.iter().map(|it| (b'-', *it)).chain(new.iter().map(|it| (b'+', *it))) {
                let end = if line.ends_with(b"\n") { "" } else { "\n\\ No newline at end of file\n" };
                diff.extend([&[mark], line, end.as_bytes()].concat());
            }
        }
    }
    diff
}
