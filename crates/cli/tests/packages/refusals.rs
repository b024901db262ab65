//! Packages that Holdback did not write. Each is refused, leaves nothing behind, and learns no path.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use holdback_grader::package;
use tar::EntryType::{self, Directory, Fifo, Link, Regular, Symlink};

use crate::support::Stage;
use crate::{assert_fault, greeting, pack};

/// A name, a kind, and the content or a link's target.
type Entry = (String, EntryType, Vec<u8>);

fn entries(stage: &Stage) -> Vec<Entry> {
    let package = pack(stage).unwrap();
    let read = |mut entry: tar::Entry<'_, _>| {
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), entry.header().entry_type(), content)
    };
    tar::Archive::new(&package[..]).entries().unwrap().map(Result::unwrap).map(read).collect()
}

fn archive(entries: &[Entry]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, kind, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let is_link = matches!(kind, Symlink | Link);
        let (target, content) = content.split_at(if is_link { content.len() } else { 0 });
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content).unwrap();
    }
    tar.into_inner().unwrap()
}

#[track_caller]
fn assert_refused(stage: &Stage, bytes: &[u8], naming: &str) {
    stage.write("odd.tar", bytes);
    let result = package::unpack(&stage.path("odd.tar"), &stage.path("node"));
    let shown = format!("{:?}", result.as_ref().err());
    assert_fault(result, "package_invalid", naming);
    assert!(!shown.contains(stage.path("node").to_str().unwrap()), "{shown}");
    assert_eq!(fs::read_dir(stage.path("node")).unwrap().count(), 0);
}

/// The entries with `from` in the task, which comes last, replaced.
fn with_task(mut entries: Vec<Entry>, from: &str, to: &str) -> Vec<Entry> {
    let task = &mut entries.last_mut().unwrap().2;
    let text = String::from_utf8(task.clone()).unwrap();
    assert!(text.contains(from), "{text}");
    *task = text.replace(from, to).into();
    entries
}

#[test]
fn only_our_own_entries_are_taken() {
    let stage = greeting();
    let (honest, escaped) = (entries(&stage), stage.path("escaped").display().to_string());
    let cases: [&[(&str, EntryType, &str)]; 16] = [
        &[("../escaped", Regular, "x")],
        &[(&escaped, Regular, "x")],
        &[("bundle/../../escaped", Regular, "x")],
        &[("repo/config", Regular, "[core]")],
        &[("repo/objects/info/alternates", Regular, &escaped)],
        &[("bundle/.git", Directory, "")],
        &[("bundle/link", Symlink, &escaped)],
        &[("bundle/link", Symlink, "../repo")],
        &[("bundle/here", Symlink, "."), ("bundle/up", Symlink, "here/..")],
        &[("bundle/here", Symlink, "."), ("bundle/here/file", Regular, "x")],
        &[("bundle/link", Symlink, "tests/greets.sh"), ("bundle/link", Regular, "x")],
        &[("bundle/link", Symlink, "")],
        &[("bundle/hard", Link, "base.pack")],
        &[("bundle/pipe", Fifo, "")],
        &[("base.pack", Regular, "again")],
        &[("holdback.toml", Symlink, "../holdback.toml")],
    ];
    for added in cases {
        let mut entries = honest.clone();
        let last = entries.len() - 1;
        entries.splice(
            last..last,
            added.iter().map(|(name, kind, text)| ((*name).into(), *kind, (*text).into())),
        );
        assert_refused(&stage, &archive(&entries), "");
        assert!(!stage.path("escaped").exists());
    }
    for name in ["base.pack", "reference.patch", "bundle"] {
        let fewer: Vec<_> = honest.iter().filter(|entry| !entry.0.starts_with(name)).cloned().collect();
        assert_refused(&stage, &archive(&fewer), &format!("it has no `{name}`"));
    }
    stage.write("same.tar", archive(&honest));
    package::unpack(&stage.path("same.tar"), &stage.path("node")).unwrap();
}

#[test]
fn a_task_can_name_no_file_or_url_of_the_node() {
    let stage = greeting();
    let (honest, base) = (entries(&stage), stage.git(&["rev-parse", "base"]));
    let secret = stage.path("solution.patch").display().to_string();
    let refused = |from: &str, to: &str, naming| {
        assert_refused(&stage, &archive(&with_task(honest.clone(), from, to)), naming);
    };
    refused("\"repo\"", "\"../repo\"", "`source.repo`");
    refused("\"repo\"", &format!("\"file://{}\"", stage.path("repo").display()), "`source.repo`");
    refused("\"bundle\"", "\"../grader\"", "`tests.bundle`");
    refused("\"reference.patch\"", &format!("{secret:?}"), "`tests.reference`");
    refused(base.trim(), "HEAD", "`source.base`");
    refused(base.trim(), &"1".repeat(40), "");
    refused("\"sh\"", &format!("{secret:?}"), "a command starts");
    refused("\"sh\"", &format!("\"/bin/..{secret}\""), "a command starts");
    refused("\"sh\"", &format!("\"sh\", \"-c\", \"true && {secret}\""), "a command starts");
}

#[test]
fn damage_and_other_versions_are_refused() {
    let stage = greeting();
    let (whole, honest) = (pack(&stage).unwrap(), entries(&stage));
    let task_starts = whole.windows(5).rposition(|window| window == b"title").unwrap();
    for length in (0..task_starts + 100).step_by(256) {
        assert_refused(&stage, &whole[..length], "");
    }
    for at in (0..honest[1].2.len()).step_by(41) {
        let mut entries = honest.clone();
        entries[1].2[at] ^= 0x10;
        assert_refused(&stage, &archive(&entries), "in its base");
    }
    let mut newer = honest.clone();
    newer[0].2 = b"2\n".into();
    assert_refused(&stage, &archive(&newer), "format version 2");
    let endless_name = [honest[0].clone(), ("name".into(), EntryType::GNULongName, vec![b'a'; 1 << 20])];
    assert_refused(&stage, &archive(&endless_name), "damaged");

    fs::File::create(stage.path("huge.tar")).unwrap().set_len(package::PACKAGE_BYTES_MAX + 1).unwrap();
    assert_fault(package::unpack(&stage.path("huge.tar"), &stage.path("node")), "package_invalid", "512 MiB");
}

/// Makes objects that git's own commands would refuse to.
struct Forge(Stage);

impl Forge {
    fn git(&self, arguments: &[&str], input: &[u8]) -> Vec<u8> {
        let mut git = Command::new("git");
        git.current_dir(self.0.path("repo")).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = git.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let done = child.wait_with_output().unwrap();
        assert!(done.status.success());
        done.stdout
    }

    fn object(&self, kind: &str, content: &[u8]) -> String {
        let id = self.git(&["hash-object", "-w", "--literally", "--stdin", "-t", kind], content);
        String::from_utf8(id).unwrap().trim().to_owned()
    }

    fn tree(&self, entries: impl IntoIterator<Item = (String, String)>) -> String {
        let entry = |(mode_and_name, id): (String, String)| {
            [mode_and_name.into_bytes(), vec![0], alloy::hex::decode(id).unwrap()].concat()
        };
        self.object("tree", &entries.into_iter().flat_map(entry).collect::<Vec<_>>())
    }

    /// The stage's package, with a base of the last of `objects`, a tree.
    fn package(&self, objects: &[String]) -> Vec<u8> {
        let (tree, who) = (objects.last().unwrap(), "a <a@example.com> 0 +0000");
        let commit =
            self.object("commit", format!("tree {tree}\nauthor {who}\ncommitter {who}\n\n").as_bytes());
        let mut entries = with_task(entries(&self.0), self.0.git(&["rev-parse", "base"]).trim(), &commit);
        let list = format!("{commit}\n{}\n", objects.join("\n"));
        entries[1].2 = self.git(&["pack-objects", "-q", "--stdout"], list.as_bytes());
        archive(&entries)
    }
}

#[test]
fn a_base_that_git_finds_unsound_is_refused() {
    let forge = Forge(greeting());
    let blob = forge.object("blob", b"[core]\n");
    let folder = forge.tree([("100644 config".into(), blob.clone())]);
    for name in [".git", ".GIT", "..", "a/b"] {
        let root = forge.tree([(format!("40000 {name}"), folder.clone())]);
        assert_refused(&forge.0, &forge.package(&[blob.clone(), folder.clone(), root]), "in its base");
    }
    let twice = forge.tree([("120000 a".into(), blob.clone()), ("40000 a".into(), folder.clone())]);
    assert_refused(&forge.0, &forge.package(&[blob.clone(), folder.clone(), twice]), "duplicate");
    assert_refused(&forge.0, &forge.package(std::slice::from_ref(&folder)), "in its base");
    let long = forge.tree([(format!("100644 {}", "a".repeat(256)), blob.clone())]);
    assert_refused(&forge.0, &forge.package(&[blob.clone(), long]), "a path is longer");

    // Old versions of git wrote this mode, and well-known repositories still hold it.
    let old = forge.tree([("040000 a".into(), folder.clone())]);
    forge.0.write("old.tar", forge.package(&[blob, folder, old]));
    package::unpack(&forge.0.path("old.tar"), &forge.0.path("node")).unwrap();
}

#[test]
fn a_small_pack_that_holds_a_huge_tree_is_refused() {
    let forge = Forge(greeting());
    for (file_bytes, levels, naming) in [
        (0, 9, "more than 500000 files"),
        (1 << 20, 4, "more than 2 GiB"),
        (129 << 20, 1, "larger than 128 MiB"),
    ] {
        let mut objects = vec![forge.object("blob", &vec![0; file_bytes])];
        for level in 0..levels {
            let (mode, below) = (if level == 0 { "100644" } else { "40000" }, objects[level].clone());
            objects.push(forge.tree((0..10).map(|name| (format!("{mode} {name}"), below.clone()))));
        }
        let package = forge.package(&objects);
        assert!(package.len() < 1 << 20);
        assert_refused(&forge.0, &package, naming);
    }
}
