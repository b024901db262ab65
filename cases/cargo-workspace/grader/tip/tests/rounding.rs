#[macro_use]
extern crate tip;

#[test]
fn keeps_every_cent() {
    assert!(tip::tip(1001, 10) == 101);
}

#[test]
#[should_panic(expected = "rate")]
fn refuses_a_rate_above_the_bill() {
    tip::tip(100, 101);
}

#[test]
#[ignore = "needs exchange rates"]
fn tips_in_yen() {
    unimplemented!()
}
