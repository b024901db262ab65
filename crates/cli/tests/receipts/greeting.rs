//! The smallest task that can be paid for, and an assertion on what the binary says.

use crate::support::{Done, Stage};

pub const TASK: &str = r#"title = "Say hello"
[source]
repo = "repo"
base = "base"
[paths]
writable = ["greeting"]
[tests]
command = ["grep", "-q", "hello", "greeting"]
runner = "exit-code"
"#;

pub fn greeting(task: &str) -> Stage {
    Stage::with(&[("holdback.toml", task), ("repo/greeting", "nothing\n")])
}

#[track_caller]
pub fn assert_says(done: &Done, code: i32, text: &str) {
    assert!(
        done.code == Some(code) && (done.stdout.contains(text) || done.stderr.contains(text)),
        "{done:#?}"
    );
}
