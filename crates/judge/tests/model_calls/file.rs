//! `models.toml`, and the mistakes that are made in it.

use holdback_judge::Role;

use crate::*;

const FILE: &str = "[models.big]\napi = \"anthropic\"\nmodel = \"claude\"\nkey_env = \"THE_KEY\"\n\n\
    [models.local]\napi = \"openai\"\nurl = \"http://127.0.0.1:11434/v1\"\nmodel = \"qwen\"\ntimeout = 30\n\n\
    [roles]\nscreen = \"local\"\nsource = \"big\"\n";

fn variable(name: &str) -> Option<String> {
    (name == "THE_KEY").then(|| format!("{KEY}\r\n"))
}

#[test]
fn the_file_is_read_however_it_was_saved() {
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [FILE.as_bytes(), windows.as_bytes(), &wide] {
        let models = Models::parse(bytes, variable).unwrap();
        assert_eq!(models.all().map(|(name, _)| name).collect::<Vec<_>>(), ["big", "local"]);
        let roles = [Role::Screen, Role::Source, Role::Advice].map(|role| models.role(role).map(Model::id));
        assert_eq!(roles, [Some("qwen"), Some("claude"), None]);
        assert!(!format!("{models:#?}").contains(KEY));
    }
    assert_eq!(Models::parse(b"", variable).unwrap().all().count(), 0);
}

#[test]
fn a_fault_is_named_and_no_key_is_shown() {
    for (from, to, problem) in [
        ("THE_KEY", "OTHER_KEY", "names OTHER_KEY, which is not set"),
        ("THE_KEY", KEY, "names a variable, which is not set"),
        ("\"THE_KEY\"", KEY, "line 4"),
        ("key_env = \"THE_KEY\"", &format!("api_key = \"{KEY}\""), "`models.big.api_key` is not a setting"),
        ("key_env = \"THE_KEY\"", "", "`models.big.key_env` is missing"),
        ("anthropic", KEY, "`models.big.api` is missing or unknown"),
        ("http://", &format!("http://me:{KEY}@"), "`models.local.url` is not"),
        ("http://", "", "`models.local.url` is not"),
        ("30", "\"1 day\"", "`models.local.timeout` is not"),
        ("source = \"big\"", "source = \"bog\"", "`roles.source` names no model"),
        ("[roles]", "[role]", "`role` is not a setting"),
        ("[models.big]", "[models]", "is not a table"),
        ("[models.big]", "version = 2\n[models.big]", "`version` is not 1"),
    ] {
        let error = Models::parse(FILE.replace(from, to).as_bytes(), variable).unwrap_err();
        assert!(error.problem.contains(problem) && !format!("{error:?}").contains(KEY), "{error:?}");
    }
}
