//! The operator's list, as people write and save it.

use holdback_protocol::trajectory::Level;

use super::assert_refused;
use crate::Allowed;
use crate::measurement::{Measurement, Register, Tpm};

fn text() -> String {
    let [key, boot, runtime] = ["ab", "cd", "ef"].map(|byte| byte.repeat(32));
    format!("version = 1\n\n[[tpm]]\nkey = \"{key}\"\nboot = \"{boot}\"\nruntime = \"{runtime}\"\n")
}

#[test]
fn a_list_is_read_however_it_was_saved() {
    let [key, boot, runtime] = [0xab, 0xcd, 0xef].map(|byte| Register([byte; 32]));
    let windows = format!("\u{feff}{}", text().replace('\n', "\r\n"));
    let spelled = text().replace("ab", "AB").replace("\"cd", "\" 0xcd").replace("\"ef", "\"sha256:ef");
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text(), text().replace('\n', "\r"), windows, spelled]
        .map(String::into_bytes)
        .into_iter()
        .chain([wide])
    {
        Allowed::parse(&saved)
            .unwrap()
            .admit(Level::Tpm, &Measurement::Tpm(Tpm { key, boot, runtime }))
            .unwrap();
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (from, to, line, words) in [
        ("version = 1", "", 1, "has no version"),
        ("version = 1", "\nversion = 2\nnew = 1", 2, "cannot read version 2"),
        ("[[tpm]]", "[[sgx]]", 3, "unknown field `sgx`"),
        ("[[tpm]]", "[tpm]", 3, "expected a sequence"),
        ("key = \"ab", "key = \"", 4, "64 hex digits"),
        ("boot = ", "boots = ", 5, "unknown field `boots`"),
        ("boot = ", "# ", 3, "missing field `boot`"),
        ("runtime = \"", "runtime = ", 6, "in `runtime = efef"),
        ("boot = ", "boot\u{a0}= ", 5, "in `boot\\u{a0}= "),
        ("version = 1", "version = '1'", 1, "expected a number"),
    ] {
        let problem = Allowed::parse(text().replace(from, to).as_bytes()).unwrap_err().problem;
        assert!(problem.starts_with(&format!("Line {line} ")) && problem.contains(words), "{problem}");
    }
    assert_refused(Allowed::parse(b"version = 1\n\xff"), "Line 2");
    assert_refused(Allowed::parse(format!("a = {}", "[".repeat(100_000)).as_bytes()), "Line 1");
    assert_refused(Allowed::parse(&vec![b'#'; 5 << 20]), "larger than 4 MiB");
}

#[test]
fn the_documented_list_has_every_level() {
    let page = include_str!("../../../../docs/attestation.md");
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let filled = example.replace("64 hex digits", &"1".repeat(64)).replace("96 hex digits", &"1".repeat(96));
    let levels = Allowed::parse(filled.as_bytes()).unwrap().levels();
    assert_eq!(levels, [Level::Software, Level::Tpm, Level::Tdx, Level::SevSnp, Level::Nitro]);
}
