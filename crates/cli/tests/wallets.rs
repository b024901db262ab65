//! Keystores, as people and other programs save them.

mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use support::{Done, Stage, run};

const CAST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../contracts/node_modules/.native/cast");
const PASSWORD: &str = " two wörds ";
/// The key 1, whose address is well known.
const KEY: &str = "0x0000000000000000000000000000000000000000000000000000000000000001";
const ADDRESS: &str = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf";

fn stage() -> Stage {
    let stage = Stage::empty();
    stage.write("password", format!("{PASSWORD}\n"));
    stage.write("key", format!("{KEY}\r\n"));
    stage
}

fn wallet(stage: &Stage, line: &str) -> Done {
    stage.run(&format!("wallet {line}"))
}

#[track_caller]
fn assert_refused(done: &Done, words: &str) {
    assert!(
        done.code == Some(2) && done.stderr.contains(words) && done.stderr.contains("hint: "),
        "{done:?}"
    );
}

#[test]
fn a_wallet_is_private_and_is_never_replaced() {
    let stage = stage();
    let made = wallet(&stage, "new alice --password-file password");
    let file = stage.path("home/wallets/alice.json");
    let saved = fs::read(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_refused(&wallet(&stage, "new alice --no-password"), "never replaces");
    assert_refused(&wallet(&stage, "import alice --key-file key --no-password"), "never replaces");
    assert!(holdback_client::Wallet::create(&file, "").is_err());
    assert_eq!(fs::read(&file).unwrap(), saved);
    assert_eq!(fs::read_dir(stage.path("home/wallets")).unwrap().count(), 1);
    assert_eq!(wallet(&stage, "address alice").stdout, made.stdout);
    assert_refused(&wallet(&stage, "address bob"), "holdback wallet new bob");
}

#[test]
fn cast_opens_ours_and_we_open_those_of_cast() {
    let stage = stage();
    let cast = |line: &str, password_option: &str| {
        let mut cast = Command::new(CAST);
        run(cast
            .current_dir(stage.path(""))
            .arg("wallet")
            .args(line.split(' '))
            .args([password_option, PASSWORD]))
    };
    assert_eq!(
        wallet(&stage, "import ./ours --key-file key --password-file password").stdout.trim(),
        ADDRESS
    );
    assert_eq!(cast("address --keystore ./ours", "--password").trim(), ADDRESS);

    cast(&format!("import theirs --keystore-dir . --private-key {KEY}"), "--unsafe-password");
    assert_eq!(
        wallet(&stage, "import copy --keystore theirs --password-file password").stdout.trim(),
        ADDRESS
    );
}

#[test]
fn password_files_are_read_as_editors_save_them() {
    let stage = stage();
    wallet(&stage, "import ./ours --key-file key --password-file password");
    let utf16 = format!("\u{feff}{PASSWORD}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [PASSWORD.to_owned(), format!("{PASSWORD}\r\n"), format!("\u{feff}{PASSWORD}\n\n")];
    for (number, saved) in texts.map(String::into_bytes).into_iter().chain([utf16]).enumerate() {
        stage.write("other", saved);
        let done = wallet(&stage, &format!("import copy{number} --keystore ours --password-file other"));
        assert_eq!(done.stdout.trim(), ADDRESS, "{done:?}");
    }
    stage.write("other", PASSWORD.trim());
    assert_refused(&wallet(&stage, "import copy --keystore ours --password-file other"), "does not open");
    stage.write("other", "\n");
    assert_refused(&wallet(&stage, "new empty --password-file other"), "--no-password");
}

#[test]
fn a_damaged_or_ruinous_keystore_is_refused_with_its_fault() {
    let stage = stage();
    wallet(&stage, "import ./ours --key-file key --no-password");
    let sound: Value = serde_json::from_str(&stage.read("ours")).unwrap();
    for (field, value, words) in [
        ("/version", json!(4), "version 3"),
        ("/crypto/cipherparams/iv", json!("00"), "IV"),
        ("/crypto/cipherparams/iv", json!("00".repeat(16)), "holds the key of another"),
        ("/crypto/kdfparams/dklen", json!(8), "dklen"),
        ("/crypto/kdfparams/n", json!(1u64 << 31), "at most 2^23"),
        ("/crypto/kdfparams/r", json!(0), "at most 2^23"),
        ("/crypto/mac", json!("not hex"), "not a usable keystore"),
    ] {
        let mut keystore = sound.clone();
        *keystore.pointer_mut(field).unwrap() = value;
        stage.write("damaged", keystore.to_string());
        assert_refused(&wallet(&stage, "import copy --keystore damaged"), words);
    }
    stage.write("ethers", format!("\u{feff}{}", stage.read("ours").replace("\"crypto\"", "\"Crypto\"")));
    assert_eq!(wallet(&stage, "import copy --keystore ethers").stdout.trim(), ADDRESS);
}

#[test]
fn a_key_is_never_taken_as_an_argument_or_repeated() {
    let stage = stage();
    assert_refused(&wallet(&stage, &format!("import {KEY} --no-password")), "looks like a key");
    stage.write("key", &KEY[..65]);
    let done = wallet(&stage, "import short --key-file key --no-password");
    assert_refused(&done, "not a private key");
    assert!(!done.stderr.contains("0000"));
}
