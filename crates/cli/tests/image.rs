//! Grading inside OCI images, which the tests build from a shell of the host's.

mod support;

use std::io::Write;
use std::path::Path;
use std::process::Command;

use holdback_protocol::digest::Digest;
use serde_json::{Value, json};
use support::{Stage, assert_reason, run};
use tar::{EntryType, Header};

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// A layer under construction. Names are written as given, however bad.
struct Layer(tar::Builder<Vec<u8>>);

impl Layer {
    fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    /// The host's bash as `/opt/tools/sh`, with its libraries and no others.
    fn shell() -> Self {
        let needs = run(Command::new("ldd").arg("/bin/bash"));
        let libraries = needs.split_whitespace().filter(|word| word.starts_with('/'));
        let copies = libraries.map(|path| (&path[1..], path)).chain([("opt/tools/sh", "/bin/bash")]);
        copies.fold(Self::new(), |layer, (name, source)| {
            layer.entry(EntryType::Regular, name, 0o755, "", &std::fs::read(source).unwrap())
        })
    }

    fn entry(mut self, kind: EntryType, name: &str, mode: u32, target: &str, content: &[u8]) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        header.set_cksum();
        self.0.append(&header, content).unwrap();
        self
    }

    fn files(self, names: &[&str]) -> Self {
        names.iter().fold(self, |layer, name| layer.entry(EntryType::Regular, name, 0o644, "", b""))
    }

    fn link(self, kind: EntryType, name: &str, target: &str) -> Self {
        self.entry(kind, name, 0o777, target, b"")
    }

    fn plain(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }

    fn gzip(self) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&self.plain()).unwrap();
        encoder.finish().unwrap()
    }

    /// Several frames with skippable ones between them.
    fn zstd(self) -> Vec<u8> {
        let level = ruzstd::encoding::CompressionLevel::Fastest;
        let frames: Vec<_> =
            self.plain().chunks(700).map(|part| ruzstd::encoding::compress_to_vec(part, level)).collect();
        frames.join(&b"\x50\x2a\x4d\x18\x02\0\0\0hi"[..])
    }
}

/// A task whose one test is the provider's shell script, and a layout in `image`.
struct Trial(Stage);

impl Trial {
    fn new() -> Self {
        Self(Stage::with(&[
            ("repo/probe", "false\n"),
            ("image/oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#),
        ]))
    }

    fn with(layers: &[Vec<u8>]) -> Self {
        let trial = Self::new();
        trial.pin(&trial.manifest(ARCHITECTURE, layers));
        trial
    }

    fn blob(&self, kind: &str, content: &[u8]) -> Value {
        self.0.write(&blob_path(content), content);
        json!({ "mediaType": kind, "digest": Digest::of(content), "size": content.len() })
    }

    fn document(&self, kind: &str, mut content: Value) -> Value {
        (content["schemaVersion"], content["mediaType"]) = (2.into(), kind.into());
        self.blob(kind, content.to_string().as_bytes())
    }

    fn manifest(&self, architecture: &str, layers: &[Vec<u8>]) -> Value {
        let env = ["PATH=/opt/tools", "GREETING=a=b", "HOME=/root"];
        let config = json!({ "os": "linux", "architecture": architecture, "config": { "Env": env } });
        let config = self.blob("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes());
        let layer = |content: &Vec<u8>| {
            let suffix = match content[0] {
                0x1f => "+gzip",
                0x28 => "+zstd",
                _ => "",
            };
            self.blob(&format!("application/vnd.oci.image.layer.v1.tar{suffix}"), content)
        };
        let content = json!({ "config": config, "layers": layers.iter().map(layer).collect::<Vec<_>>() });
        let mut listed = self.document("application/vnd.oci.image.manifest.v1+json", content);
        listed["platform"] = json!({ "os": "linux", "architecture": architecture });
        listed
    }

    fn pin(&self, listed: &Value) {
        self.0.write("image/index.json", json!({ "schemaVersion": 2, "manifests": [listed] }).to_string());
        let task = format!(
            "source = {{ repo = 'repo', base = 'base' }}\npaths.writable = ['probe']\n\
             tests = {{ command = ['sh', '-ec', '. ./probe'], runner = 'exit-code' }}\n\
             [environment]\nimage = 'image@{}'\n",
            listed["digest"].as_str().unwrap()
        );
        self.0.write("holdback.toml", task);
    }

    fn grade(&self, script: &str) -> Value {
        self.0.check(self.0.patch(&[("probe", &format!("set -x\n{script}\n"))]))
    }

    #[track_caller]
    fn assert_holds(&self, script: &str) {
        assert_reason(&self.grade(script), "tests_passed");
    }

    #[track_caller]
    fn assert_refused(&self, because: &str) {
        let result = self.grade("true");
        assert_reason(&result, "task_invalid");
        assert!(result.to_string().contains(because), "{result:#}");
    }
}

fn blob_path(content: &[u8]) -> String {
    format!("image/blobs/sha256/{}", Digest::of(content).hex())
}

#[test]
fn work_is_graded_among_the_images_files_and_variables_alone() {
    let trial = Trial::with(&[Layer::shell().plain(), Layer::new().files(&["etc/ours"]).gzip()]);
    trial.assert_holds("[ \"$PATH $GREETING $HOME\" = '/opt/tools a=b /holdback/home' ]; [ -f /etc/ours ]");
    assert_reason(&trial.grade("[ $GREETING = other ]"), "tests_failed");
    assert_reason(&trial.grade("echo > /etc/ours"), "tests_failed");
    for path in ["/usr/bin/env", "/bin/sh", "/etc/os-release"] {
        assert!(Path::new(path).exists());
        trial.assert_holds(&format!("[ ! -e {path} ]"));
    }
    let environment = environment_in_terms(&trial);
    assert!(trial.0.read("holdback.toml").contains(environment["digest"].as_str().unwrap()));
    assert_eq!(environment["is_image"], true);

    std::fs::remove_dir_all(trial.0.path("image")).unwrap();
    trial.assert_holds("[ -f /etc/ours ]");
}

fn environment_in_terms(trial: &Trial) -> Value {
    trial.0.holdback(&["check", "holdback.toml", "--json"]).json()["spec"]["environment"].clone()
}

#[test]
fn our_own_binary_starts_without_the_images_libraries() {
    let unusable = Layer::new().files(&["broken/libc.so.6", "broken/libgcc_s.so.1"]);
    let trial = Trial::with(&[Layer::shell().plain(), unusable.plain()]);
    trial
        .assert_holds("[[ $(LD_LIBRARY_PATH=/broken /holdback/bin/holdback-inside --version) = holdback* ]]");
    assert_reason(&trial.grade("LD_LIBRARY_PATH=/broken sh -c true"), "tests_failed");
}

#[test]
fn whiteouts_hide_only_what_lower_layers_made() {
    let lower =
        Layer::new().files(&["a/gone", "a/kept", "a/tree/leaf", "b/old", "b/sub/old", "c/was-folder/x", "d"]);
    let upper = Layer::new()
        .files(&["a/.wh.gone", "a/.wh.tree", "a/new", "a/.wh.new", "b/sub/new", "b/.wh..wh..opq", "b/later"])
        .files(&["c/was-folder", "d/was-file"]);
    Trial::with(&[Layer::shell().plain(), lower.gzip(), upper.zstd()]).assert_holds(
        "shopt -s globstar dotglob; cd /; [ \"$(echo [a-d]/**/*)\" = \
         'a/kept a/new b/later b/sub b/sub/new c/was-folder d/was-file' ]",
    );
}

#[test]
fn links_are_kept_and_modes_and_devices_are_tamed() {
    let lower = Layer::new()
        .entry(EntryType::Directory, "closed", 0, "", b"")
        .entry(EntryType::Regular, "closed/first", 0, "", b"one")
        .link(EntryType::Link, "closed/second", "./closed/first")
        .link(EntryType::Symlink, "short", "/closed")
        .entry(EntryType::Regular, "setuid", 0o6755, "", b"")
        .entry(EntryType::Char, "device", 0o666, "", b"");
    let upper = Layer::new().entry(EntryType::Regular, "closed/first", 0o644, "", b"two");
    Trial::with(&[Layer::shell().plain(), lower.plain(), upper.plain()]).assert_holds(
        "[ \"$(</short/first) $(</short/second)\" = 'two one' ]; [ -x /setuid -a ! -u /setuid -a ! -g /setuid -a ! -e /device ]",
    );
}

#[test]
fn a_layer_reaches_nothing_outside_the_image() {
    let host = Stage::empty();
    host.write("outside/file", "untouched");
    let outside = host.path("outside").display().to_string();
    let pointing = |names: &[&str]| {
        names.iter().fold(Layer::new(), |layer, name| layer.link(EntryType::Symlink, name, &outside))
    };
    let links = pointing(&["a", "b", "c", "left", "holdback", "tmp"])
        .link(EntryType::Symlink, "d", &format!("{outside}/file"))
        .link(EntryType::Symlink, "etc/passwd", &format!("{outside}/file"));
    let writes =
        Layer::new().files(&["a/planted", "b/.wh.file", "c/.wh..wh..opq", "d", &format!("{outside}/new")]);
    Trial::with(&[Layer::shell().plain(), links.plain(), writes.plain()])
        .assert_holds("[ -f /a/planted -a -L /left -a ! -e /left/file ]; [[ $(</etc/passwd) = sandbox:* ]]");

    for (layer, because) in [
        (Layer::new().files(&["../../escaped"]), "has `..` in it"),
        (Layer::new().files(&["a/.wh..."]), "names no file"),
        (Layer::new().link(EntryType::Link, "stolen", &format!("{outside}/file")), "no file of the image"),
        (pointing(&["a"]).link(EntryType::Link, "stolen", "a/file"), "no file of the image"),
        (pointing(&["etc"]), "/etc is not a folder"),
    ] {
        Trial::with(&[layer.plain()]).assert_refused(because);
    }
    assert_eq!(host.read("outside/file"), "untouched");
    assert_eq!(std::fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn what_is_too_large_or_no_tar_file_is_refused() {
    let mut huge = Header::new_gnu();
    huge.set_path("huge").unwrap();
    huge.set_size(1 << 40);
    huge.set_cksum();
    let long_name = Layer::new().entry(EntryType::GNULongName, "name", 0, "", &vec![b'a'; 2 << 20]);
    Trial::with(&[huge.as_bytes().to_vec()]).assert_refused("more than 32 GiB");
    Trial::with(&[long_name.files(&["a"]).plain()]).assert_refused("more than 1 MiB of headers");
    Trial::with(&vec![Layer::new().plain(); 257]).assert_refused("more than 256 layers");
    let vast_window = b"\x28\xb5\x2f\xfd\0\xa0\x01\0\0";
    Trial::with(&[vast_window.to_vec()]).assert_refused("window_size");
    Trial::with(&[vec![b'x'; 2_000]]).assert_refused("cannot be unpacked");
    Trial::with(&[Layer::shell().plain()[..9_000].to_vec()]).assert_refused("ends within");
}

#[test]
fn an_altered_or_missing_blob_is_refused() {
    let layers = [Layer::shell().plain(), Layer::new().files(&["last"]).gzip()];
    let trial = Trial::with(&layers);
    let blobs = std::fs::read_dir(trial.0.path("image/blobs/sha256")).unwrap();
    let blobs: Vec<_> = blobs.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(blobs.len(), 4);
    for blob in blobs {
        let original = std::fs::read(&blob).unwrap();
        let mut altered = original.clone();
        *altered.last_mut().unwrap() ^= 1;
        for content in [altered, [&original[..], b" "].concat()] {
            std::fs::write(&blob, content).unwrap();
            trial.assert_refused(&format!("{} was altered", Digest::of(&original)));
        }
        std::fs::remove_file(&blob).unwrap();
        trial.assert_refused(&Digest::of(&original).to_string());
        std::fs::write(&blob, original).unwrap();
    }
    trial.assert_holds("[ -f /last ]");
}

#[test]
fn a_wrong_digest_is_answered_with_those_of_the_layout() {
    let (trial, layer) = (Trial::new(), Layer::new().plain());
    let mut listed = trial.manifest(ARCHITECTURE, std::slice::from_ref(&layer));
    listed["annotations"] = json!({ "org.opencontainers.image.ref.name": "latest" });
    let right = listed["digest"].as_str().unwrap();
    for wrong in [Digest::of(b"absent"), Digest::of(&layer)] {
        trial.pin(&listed);
        trial.0.edit("holdback.toml", right, &wrong.to_string());
        trial.assert_refused(&format!("It has {right} (latest)"));
    }
}

#[test]
fn an_index_in_a_tar_file_gives_this_platforms_image() {
    const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
    let trial = Trial::new();
    let foreign = trial.manifest("s390x", &[Layer::new().plain()]);
    let native = trial.manifest(ARCHITECTURE, &[Layer::shell().plain()]);
    for unfit in [trial.document(DOCKER_LIST, json!({ "manifests": [foreign] })), foreign.clone()] {
        trial.pin(&unfit);
        trial.assert_refused("is for [linux/s390x]");
    }
    trial.pin(&trial.document(DOCKER_LIST, json!({ "manifests": [foreign, native] })));
    run(Command::new("tar").args(["-cf", "saved.tar", "-C", "image", "."]).current_dir(trial.0.path("")));
    trial.0.edit("holdback.toml", "'image@", "'saved.tar@");
    trial.assert_holds("[ -x /opt/tools/sh ]");
}

#[test]
fn set_up_runs_on_top_of_the_image() {
    let trial = Trial::with(&[Layer::shell().plain()]);
    let setup = "[environment]\nsetup = ['sh', '-c', 'echo $GREETING /opt/*/* > ~/made']";
    trial.0.edit("holdback.toml", "[environment]", setup);
    trial.assert_holds("[ \"$(<~/made)\" = 'a=b /opt/tools/sh' ]");
}

#[test]
fn an_agent_works_among_the_images_files_and_what_it_is_shown() {
    let trial = Trial::with(&[Layer::shell().files(&["usr/bin/own", "etc/own"]).plain()]);
    let script =
        "[[ -e /usr/bin/own && -e /etc/own && -s /usr/bin/env && ! -e /usr/bin/git ]] && echo true > probe";
    trial.0.write("agent.sh", script);
    assert_reason(&trial.0.run("run --json --expose /usr/bin/env -- sh agent.sh").verdict(), "tests_passed");
}
