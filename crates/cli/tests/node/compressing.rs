//! `holdback compress`, and the same through the SDK.

use std::fs::File;

use holdback_client::{Client, Wallet};

use crate::support::{Done, Stage};
use crate::world::World;

const SCHEMA: &str = r#"{"properties": {"logs": {"items": {"required": ["at"]}}}}"#;
const INPUT: &str = "{\r\n  \"id\": 1,\r\n  \"logs\": [{\"at\": 1.10, \"by\": \"é\"}]\r\n}\r\n";
const MASKED: &str = "{\"logs\":[{\"at\":1.10}]}";

#[test]
fn it_prints_the_masked_json_alone_from_a_file_or_standard_input() {
    let stage = Stage::empty();
    stage.write("schema.json", format!("\u{feff}{SCHEMA}"));
    stage.write("input.json", INPUT.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for input in ["input.json", "-"] {
        let mut command = stage.command();
        command.args(["compress", "schema.json", input]).stdin(File::open(stage.path("input.json")).unwrap());
        let done = Done::from(command.output().unwrap());
        assert_eq!((done.code, done.stdout), (Some(0), format!("{MASKED}\n")));
        assert!(done.stderr.contains("Removed 2 values: 56 bytes became 22"), "{}", done.stderr);
    }
    stage.write("remote.json", r#"{"$ref": "other.json"}"#);
    for (schema, words) in [("remote.json", "another document"), ("missing.json", "Could not read")] {
        let done = stage.holdback(&["compress", schema, "input.json"]);
        assert_eq!((done.code, done.stdout.as_str()), (Some(2), ""));
        assert!(done.stderr.contains(words) && done.stderr.contains("hint:"), "{done:?}");
    }
}

#[test]
fn the_sdk_strips_to_the_schema_in_a_providers_manifest() {
    let world = World::embedded();
    let provider = world.join_with_money("provider").parse().unwrap();
    let capability =
        |category| format!("[[capabilities]]\ncategory = '{category}'\ndescription = 'Reads'\nprice = 1\n");
    let manifest =
        format!("name = 'Reader'\n{}{}input_schema = 'input.json'\n", capability("any"), capability("logs"));
    world.stage.write("provider.toml", manifest);
    world.stage.write("input.json", SCHEMA);
    world.ok("provider", "provider publish");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(&world.node_url, Wallet::random()).await.unwrap();
        assert_eq!(client.compress(provider, "logs", INPUT).await.unwrap().text, MASKED);
        assert_eq!(client.compress(provider, "any", INPUT).await.unwrap().removed, 0);
        let error = client.compress(provider, "other", INPUT).await.unwrap_err();
        assert!(error.to_string().contains("no capability `other`"), "{error}");
    });
}
