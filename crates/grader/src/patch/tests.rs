//! Patches in every form against real repositories, and against git's own diffs of seeded changes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use holdback_protocol::evidence::EntryKind;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::*;
use crate::git::{Repository, git, output};
use crate::submission::Submission;

const POEM: &str = "one\ntwo\n\nthree\nfour\nfive\n";
const MENDED: &str = "one\ntwo\n\nTHREE\nfour\nfive\n";
const HEADER: &str = "--- a/src/poem\n+++ b/src/poem\n";
const HUNK: &str = "@@ -2,4 +2,4 @@\n two\n \n-three\n+THREE\n four\n";

struct Base(TempDir);

impl Base {
    fn with(files: &[(&str, &str)]) -> Self {
        let base = Self(TempDir::new().unwrap());
        base.git(&["init", "-q"]);
        files.iter().for_each(|(path, content)| base.write(path, content.as_bytes()));
        base.commit();
        base
    }

    fn git(&self, arguments: &[&str]) -> Vec<u8> {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        output(git(self.0.path()).args(identity).args(arguments), b"").unwrap()
    }

    fn write(&self, path: &str, content: &[u8]) {
        crate::files::write(self.0.path(), path, content, false).unwrap();
    }

    fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "--allow-empty", "-qm", "change\n\n- a bullet\n+ another"]);
    }

    fn tree(&self, name: &str) -> Tree {
        let repository = Repository::open(self.0.path()).unwrap();
        let commit = repository.commit(name).unwrap().unwrap();
        Tree::new(repository, commit)
    }

    fn apply(&self, patch: &str) -> Result<Vec<(String, Option<String>)>, String> {
        let text = |it: Difference| it.after.map(|blob| String::from_utf8(blob.content).unwrap());
        match apply(patch.as_bytes(), &self.tree("HEAD")) {
            Ok(differences) => Ok(differences.into_iter().map(|(path, it)| (path, text(it))).collect()),
            Err(Refusal::Invalid(problem)) => Err(problem),
            Err(Refusal::Fault(fault)) => panic!("{fault}"),
        }
    }

    /// Asserts that `patch` turns the commit `from` into HEAD.
    fn assert_leads_to_head(&self, patch: &[u8], from: &str) {
        let files = |tree: &Tree| {
            let mut files = BTreeMap::new();
            let blob =
                |node: &crate::git::Node| Blob { kind: node.kind, content: tree.content(node).unwrap() };
            tree.all_below("", &mut |path, node| files.insert(path.to_owned(), blob(node)).is_none())
                .unwrap();
            files
        };
        let (from, shown) = (self.tree(from), String::from_utf8_lossy(patch));
        let mut result = files(&from);
        for (path, difference) in apply(patch, &from).unwrap_or_else(|refusal| panic!("{refusal:?}\n{shown}"))
        {
            match difference.after {
                Some(blob) => result.insert(path, blob),
                None => result.remove(&path),
            };
        }
        assert!(result == files(&self.tree("HEAD")), "{shown}");
    }
}

fn poem(content: &str) -> Result<Vec<(String, Option<String>)>, String> {
    Ok(vec![("src/poem".into(), Some(content.into()))])
}

#[test]
fn one_change_applies_however_it_was_saved() {
    let base = Base::with(&[("src/poem", POEM)]);
    let plain = format!("{HEADER}{HUNK}");
    let each_line = |margin: &str, end: &str| {
        plain.lines().map(|line| format!("{margin}{line}{end}\n")).collect::<String>()
    };
    for patch in [
        plain.clone(),
        format!("\u{feff}{plain}\n\n"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("\n \n", "\n\n"),
        plain.replace("-2,4 +2,4", "-40,9 +40,2"),
        plain.replace("-2,4 +2,4", "-2,1 +2,1"),
        plain.replace("-2,4 +2,4", "..."),
        plain.replace("@@ -2,4 +2,4 @@", "@@"),
        plain.replace(" a/", " ").replace(" b/", " "),
        plain.replace(" a/", " old/").replace(" b/", " new/"),
        plain.replace("a/src/poem", "src/poem.orig\t2026-01-01 10:00:00").replace(" b/", " ./"),
        plain.replace(" a/", " /tmp/x/").replace(" b/", " /home/someone/project/"),
        plain.replace("src/", "src\\"),
        format!("1. The fix:\n\n   ```diff\n{}   ```\n\n- mends three\n", each_line("   ", "")),
        format!("The fix:\n{plain}\n- mends three\n- nothing else\n"),
        format!("{plain}-- \n2.47.0\n\n"),
        each_line("> ", ""),
        each_line("\x1b[1;32m", "\x1b[m"),
        "*** Begin Patch\n*** Update File: src/poem\n@@ two\n-three\n+THREE\n*** End Patch\n".into(),
    ] {
        assert_eq!(base.apply(&patch), poem(MENDED), "{patch}");
    }
}

#[test]
fn a_crlf_file_keeps_its_line_endings() {
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let base = Base::with(&[("src/poem", &crlf(POEM))]);
    let from_git = format!("{HEADER}{}", crlf(HUNK).replacen("@@\r", "@@", 1));
    for patch in [crlf(&from_git), crlf(&format!("{HEADER}{HUNK}")), format!("{HEADER}{HUNK}"), from_git] {
        assert_eq!(base.apply(&patch), poem(&crlf(MENDED)), "{patch:?}");
    }
}

#[test]
fn what_cannot_apply_whole_is_refused_with_its_file_and_hunk() {
    let base = Base::with(&[("src/poem", POEM), ("twice", "a\nb\na\n")]);
    let new_file = |path: &str| format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+new\n");
    let deep_files: String = (0..201).map(|top| new_file(&format!("{top}{}", "/a".repeat(500)))).collect();
    for (patch, expected) in [
        (
            format!("{HEADER}{HUNK}@@ -6 +6 @@\n-six\n+SIX\n"),
            "Hunk 2 of `src/poem` does not fit the base, which has no line \"six\"",
        ),
        (format!("{HEADER}@@ -4 +4 @@\n-THREE\n+three\n"), "Hunk 1 of `src/poem` is reversed"),
        (format!("{HEADER}{HUNK}{HUNK}"), "Hunk 2 of `src/poem`"),
        (format!("{HEADER}@@ -1,4 +1,4 @@\n-one\n+ONE\ntwo\n\n-three\n+THREE\n"), "starts with none of"),
        (format!("{HEADER}@@ -1 +1 @@\n-one\n+ONE\n two\n \nthree\n-four\n+FOUR\n"), "starts with none of"),
        (format!("{HEADER}@@ -1,2 +1,2 @@\n-one\n+ONE\n two\n\n-tree\n+THREE\n"), "has no line \"tree\""),
        (
            "*** Begin Patch\n*** Update File: twice\n@@ c\n-a\n+c\n*** End Patch\n".into(),
            "fits at lines 1 and 3",
        ),
        ("--- a/twice\n+++ b/twice\n@@\n-a\n+c\n".into(), "fits at lines 1 and 3"),
        (HEADER.into(), "has no hunk"),
        (HUNK.into(), "no `--- FILE`"),
        (format!("{HEADER}{HUNK}").replace("poem", "prose"), "no such file"),
        (format!("{HEADER}{HUNK}Binary files a/logo and b/logo differ\n"), "--binary"),
        ("--- a/twice\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n".into(), "does not remove"),
        (new_file("src/.gitattributes").replace("+new", "+* working-tree-encoding"), "cannot check it out"),
        (new_file("twice"), "the base has it"),
        (new_file("src"), "it is a folder"),
        (new_file("twice/below"), "is no folder"),
        (new_file("src/../../out"), "not a path inside"),
        (new_file("src/.GIT/config"), "inside `.git`"),
        (new_file(&"n".repeat(300)), "255 in one name"),
        (deep_files, "more than 100000 folders"),
    ] {
        let problem = base.apply(&patch).unwrap_err();
        assert!(problem.contains(expected), "{problem}\n{patch}");
    }
}

#[test]
fn an_agents_headings_and_end_mark_choose_among_equal_lines() {
    let class = |name: &str, get: u8, put: u8| {
        format!("class {name}:\n  def get_all():\n    0\n  def get():\n    {get}\n  def put():\n    {put}\n")
    };
    let base = Base::with(&[("src/poem", &(class("A", 0, 0) + &class("B", 0, 0)))]);
    let change = "-    0\n+    1\n";
    for (hunks, expected) in [
        (format!("@@ class B:\n@@   def get():\n{change}"), class("A", 0, 0) + &class("B", 1, 0)),
        (format!("@@ -12 +12 @@\n{change}"), class("A", 0, 0) + &class("B", 1, 0)),
        (format!("@@ def get\n{change}"), class("A", 1, 0) + &class("B", 0, 0)),
        (format!("@@\n{change}*** End of File\n"), class("A", 0, 0) + &class("B", 0, 1)),
        (format!("@@\n+end\n@@ def put():\n{change}"), class("A", 0, 1) + &class("B", 0, 0) + "end\n"),
    ] {
        let patch = format!("*** Begin Patch\n*** Update File: src/poem\n{hunks}*** End Patch\n");
        assert_eq!(base.apply(&patch), poem(&expected), "{patch}");
    }
}

#[test]
fn looking_for_headings_counts_towards_the_effort() {
    let file = format!("first\n{}\n", "x".repeat(1 << 20));
    let base = Base::with(&[("src/poem", &file)]);
    let hunks = "@@ absent\n first\n".repeat(2_000);
    let patch = format!("*** Begin Patch\n*** Update File: src/poem\n{hunks}*** End Patch\n");
    assert!(base.apply(&patch).unwrap_err().contains("takes too long"));
}

fn link(path: &str, target: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\nnew file mode 120000\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{target}\n\\ No newline at end of file\n"
    )
}

#[test]
fn following_symlinks_takes_a_bounded_effort() {
    let base = Base::with(&[("src/poem", POEM)]);
    let (tree, detour) = (base.tree("HEAD"), "/.".repeat(500));
    let circle = link("circle", &format!("circle{detour}"));
    let entries: String = (100..200).map(|number| link(&format!("entry{number}"), "circle")).collect();
    let differences = apply((circle + entries.as_str()).as_bytes(), &tree).unwrap();
    let changes = Submission { differences, ..Submission::default() }.changes(&tree).unwrap();
    let kinds: Vec<EntryKind> = changes.into_iter().map(|change| change.now.unwrap().kind).collect();
    assert_eq!((kinds[1], kinds[100]), (EntryKind::Symlink, EntryKind::EscapingSymlink));
}

#[test]
fn a_change_that_is_left_out_cannot_keep_a_symlink_inside() {
    let base = Base::with(&[("src/poem", POEM)]);
    let (patch, tree) =
        (link("src/out", "../tests/deep/../../..") + &link("tests/deep", "a/b/c"), base.tree("HEAD"));
    let kind_of_link = |left_out: &[&str]| {
        let left_out = left_out.iter().map(|path| path.to_string()).collect();
        let submission = Submission { differences: apply(patch.as_bytes(), &tree).unwrap(), left_out };
        submission.changes(&tree).unwrap().remove(0).now.unwrap().kind
    };
    assert_eq!(kind_of_link(&[]), EntryKind::Symlink);
    assert_eq!(kind_of_link(&["tests/deep"]), EntryKind::EscapingSymlink);
}

struct Dice(StdRng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.gen_range(0..bound)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Changes a few files, with lines and names that look like a diff's own syntax.
    fn scramble(&mut self, base: &Base) {
        const LINES: [&str; 10] =
            ["a\n", "b\n", "\n", " \n", "c\r\n", "-- a/x\n", "++ b/x\n", "@@ -1 +1 @@\n", "- \n", "```\n"];
        const NAMES: [&str; 7] = ["x", "a/x", "b/x y", "é \"q\"", "dir", "dir/file", "tab\there"];
        for _ in 0..3 {
            let (name, other) = (self.pick(&NAMES), self.pick(&NAMES));
            let place = base.0.path().join(name);
            let old = if place.is_symlink() { Vec::new() } else { fs::read(&place).unwrap_or_default() };
            let mut lines: Vec<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
            for _ in 0..if old.is_empty() { 40 } else { 3 } {
                let at = self.below(lines.len() + 1);
                lines.splice(at..(at + self.below(2)).min(lines.len()), [self.pick(&LINES).as_bytes()]);
            }
            lines.push(self.pick(&["", "", "", "", "no newline", "\0\n"]).as_bytes());
            let action = self.below(8);
            let name = if action == 0 { other } else { name };
            for path in [place, base.0.path().join(name)] {
                let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
                let _ = fs::remove_file(path.parent().unwrap());
            }
            let place = base.0.path().join(name);
            match action {
                1 => {}
                2 => symlink("x", crate::files::with_parent(place).unwrap()).unwrap(),
                _ => {
                    base.write(name, &lines.concat());
                    fs::set_permissions(place, fs::Permissions::from_mode(self.pick(&[0o644, 0o644, 0o755])))
                        .unwrap();
                }
            }
        }
        base.commit();
    }
}

#[test]
fn every_diff_that_git_writes_gives_the_tree_that_git_has() {
    let (base, mut dice) = (Base::with(&[]), Dice::new(0x5eed));
    dice.scramble(&base);
    for _ in 0..60 {
        dice.scramble(&base);
        let option =
            dice.pick(&["-U0", "-U1", "--no-prefix", "--no-renames", "-M30", "--find-copies-harder"]);
        base.assert_leads_to_head(&base.git(&["diff", "--binary", option, "HEAD~1", "HEAD"]), "HEAD~1");
        base.assert_leads_to_head(&base.git(&["format-patch", "--stdout", "HEAD~2"]), "HEAD~2");
        base.assert_leads_to_head(&base.git(&["log", "-p", "--binary", "HEAD~2.."]), "HEAD~2");
    }
}

#[test]
fn a_damaged_patch_never_panics() {
    let (base, mut dice) = (Base::with(&[]), Dice::new(0xbad));
    (0..12).for_each(|_| dice.scramble(&base));
    let (patch, tree) = (base.git(&["format-patch", "--stdout", "HEAD~4"]), base.tree("HEAD~4"));
    let mut refused = 0;
    for _ in 0..1_000 {
        let mut damaged = patch.clone();
        let at = dice.below(damaged.len());
        let junk = dice.pick(&[
            "",
            "\n",
            "99999999999999999999",
            "18446744073709551615",
            "\\",
            "\"",
            "\n@@ -1,0 +1 @@\n",
            "\r",
        ]);
        damaged.splice(at..(at + dice.pick(&[0, 1, 30, 100_000])).min(damaged.len()), junk.bytes());
        refused += usize::from(apply(&damaged, &tree).is_err());
    }
    assert!(refused > 100);
}
