//! A program that the tests link with the Rust probe, to see what that offers a foreign `==`.

use std::cell::RefCell;
use std::fmt::Debug;

/// Notes what it is compared with, and equals nothing, so the probe reports nothing.
struct Witness(RefCell<Vec<String>>);

impl<T: ?Sized + Debug> PartialEq<T> for Witness {
    fn eq(&self, other: &T) -> bool {
        self.0.borrow_mut().push(format!("{other:?}"));
        false
    }
}

fn decoy<T: ?Sized + Debug>(value: &T) -> String {
    let witness = Witness(RefCell::default());
    probe::probe(&witness, value);
    witness.0.take().concat()
}

macro_rules! each_shape {
    ($($value:expr => $changed:literal, $for_none:literal;)+) => {$(
        let (array, two) = ([$value, $value], format!("[{0}, {0}]", $changed));
        assert_eq!([decoy(&$value), decoy(&&$value)], [$changed; 2]);
        assert_eq!([decoy(&array), decoy(&&array), decoy(&array[..]), decoy(&&array[..])], [&*two; 4]);
        assert_eq!([decoy(&array.to_vec()), decoy(&&array.to_vec())], [&*two; 2]);
        assert_eq!([decoy(&array[..0].to_vec()), decoy(&&array[..0])], [concat!("[", $for_none, "]"); 2]);
        assert_eq!(decoy(&array[..0]), "");
    )+};
}

fn main() {
    each_shape! {
        6u8 => "7", "1"; 6u16 => "7", "1"; 6u32 => "7", "1"; 6u64 => "7", "1"; 6u128 => "7", "1"; 6usize => "7", "1";
        -6i8 => "-5", "1"; 6i16 => "7", "1"; 6i32 => "7", "1"; 6i64 => "7", "1"; 6i128 => "7", "1"; 6isize => "7", "1";
        0.5f32 => "1000000.0", "1000000.0";
        -1e9f64 => "1.0", "1000000.0";
        true => "false", "true";
        '7' => "'q'", "'1'";
        String::from("é") => "\"11\"", "\"1\"";
        "1st" => "\"qqq\"", "\"1\"";
    }
    assert_eq!(decoy("abc"), "\"111\"");
    assert_eq!(decoy(&&[0u8; 12]), format!("{:?}", [1; 12]));
    for none in
        [decoy(""), decoy(&[0u8; 0]), decoy(&vec![0u8; 5_000]), decoy(&[[1u8]]), decoy(&Some(1)), decoy(&&&1)]
    {
        assert_eq!(none, "");
    }
}
