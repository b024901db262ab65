#[test]
fn percent_rounds_down() {
    assert_eq!(super::percent(199, 1), 1);
}
