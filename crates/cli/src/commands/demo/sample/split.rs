use bill::split;

#[test]
fn an_even_bill_gives_equal_shares() {
    assert_eq!(split(900, 3), [300, 300, 300]);
}

#[test]
fn odd_cents_go_to_the_first_people() {
    assert_eq!(split(1001, 3), [334, 334, 333]);
}

#[test]
fn no_cent_is_lost() {
    for people in 1..=12 {
        assert_eq!(split(1999, people).iter().sum::<u64>(), 1999);
    }
}

#[test]
fn nobody_gets_no_share() {
    assert!(split(500, 0).is_empty());
}
