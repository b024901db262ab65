//! Shares its name, and a test's, with a file of the other crate.
#![deny(warnings, unused_qualifications, unused_import_braces, redundant_imports)]
#![forbid(unsafe_code, let_underscore_drop)]

#[test]
fn keeps_every_cent() {
    assert_eq!(ledger::total("tests/data/dinner.txt"), 1234);
}

#[test]
fn slow_and_never_run() {
    panic!("the command skips this test");
}
