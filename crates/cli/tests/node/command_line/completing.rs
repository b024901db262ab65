//! Completions, in real bash.

use std::process::Command;

use crate::support::{Stage, run};

#[test]
fn bash_completes_commands_options_and_values() {
    let stage = Stage::empty();
    stage.write("script", run(stage.command().args(["completions", "bash"])));
    // As readline does it: the function that `complete` registered, with the command, the word and the one before.
    let complete = r#"source ./script; COMP_WORDS=(holdback "$@"); COMP_CWORD=$#
        [[ $(complete -p holdback) =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" holdback "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("ch", "check channel"),
        ("job sub", "submit"),
        ("job post --pri", "--price"),
        ("job post --wal", "--wallet"),
        ("audit-rate --succ", "--success"),
        ("wallet collect-fees --rpc", "--rpc-url"),
        ("deploy --network base-", "base-sepolia"),
    ] {
        let mut bash = Command::new("bash");
        bash.current_dir(stage.path("")).args(["-c", complete, "bash"]).args(typed.split(' '));
        assert_eq!(run(&mut bash).trim(), offered, "{typed}");
    }
}

#[test]
fn the_other_shells_get_a_script_and_an_unknown_one_gets_their_names() {
    let stage = Stage::empty();
    for shell in ["zsh", "fish", "elvish", "PowerShell"] {
        assert!(run(stage.command().args(["completions", shell])).contains("collect-fees"), "{shell}");
    }
    let done = stage.holdback(&["completions", "csh"]);
    assert!(done.code == Some(2) && done.stderr.contains("bash, elvish, fish"), "{done:?}");
}
