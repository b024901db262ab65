fn main() {
    assert_eq!(ledger::total("tests/data/dinner.txt"), 1234);
}
