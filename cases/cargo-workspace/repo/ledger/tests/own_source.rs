#[test]
fn source_holds_no_amounts() {
    assert_eq!(ledger::total(&format!("../{}", file!())), 0);
}
