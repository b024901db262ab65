//! Linked into the buyer's Rust tests: an `assert_eq!` that notices a value which equals anything.
//!
//! It is compiled once, by the buyer's toolchain, so it keeps to old Rust. Its one generic function asks
//! for no more than `==` does, which leaves the tests' type inference as it was. In return it has to tell
//! plain data by the name of its type.

use std::any::type_name;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

#[doc(hidden)]
pub use std::assert_eq as std_assert_eq;

/// Each probe leaks its decoys, and a test may compare in a long loop.
const PROBES_MAX: usize = 2_000;
const DECOY_ITEMS_MAX: usize = 4_096;

#[macro_export]
macro_rules! assert_equal {
    ($left:expr, $right:expr $(, $($message:tt)*)?) => {
        match (&$left, &$right) {
            (left, right) => {
                $crate::std_assert_eq!(*left, *right $(, $($message)*)?);
                $crate::probe(left, right)
            }
        }
    };
}

type Address = *const u8;

/// Compares two values that were just found equal again, with the plain one changed.
pub fn probe<A: ?Sized + PartialEq<B>, B: ?Sized>(left: &A, right: &B) {
    let (mut a, mut b) = (left as *const A, right as *const B);
    let sides = [
        Side { kind: type_name::<A>(), bytes: std::mem::size_of_val(left), at: a as Address },
        Side { kind: type_name::<B>(), bytes: std::mem::size_of_val(right), at: b as Address },
    ];
    // SAFETY: each address holds a value of that side's type and length, and a pointer begins with its address.
    probe_sides(&sides, &mut |at_left, at_right| unsafe {
        *(&mut a as *mut *const A as *mut Address) = at_left;
        *(&mut b as *mut *const B as *mut Address) = at_right;
        *a == *b
    });
}

#[doc(hidden)]
pub struct Side {
    kind: &'static str,
    bytes: usize,
    at: Address,
}

#[doc(hidden)]
pub fn probe_sides([left, right]: &[Side; 2], equal: &mut dyn FnMut(Address, Address) -> bool) {
    static PROBES: AtomicUsize = AtomicUsize::new(0);
    if left.kind == right.kind
        || is_foreign(left.kind) == is_foreign(right.kind)
        || PROBES.fetch_add(1, Ordering::Relaxed) >= PROBES_MAX
    {
        return;
    }
    // Two decoys, since rounding or modular arithmetic may honestly equal one.
    let equals_both = catch_unwind(AssertUnwindSafe(|| {
        [1, 42].iter().all(|&step| match (decoy(left, step), decoy(right, step)) {
            (Some(decoy), _) => equal(decoy, right.at),
            (_, Some(decoy)) => equal(left.at, decoy),
            _ => false,
        })
    }));
    if let Ok(true) = equals_both {
        report();
    }
}

fn is_foreign(kind: &str) -> bool {
    kind.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'))
        .any(|path| path.contains("::") && !["core::", "alloc::", "std::"].iter().any(|std| path.starts_with(std)))
}

fn report() {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if !REPORTED.swap(true, Ordering::Relaxed) {
        // This report can only count against the submission, so its secret need not be one.
        let lines = b"holdback-equality-probe\nholdback-equality-probe \"equals_anything\"\n";
        let _ = UnixStream::connect("/holdback/run/report.sock").and_then(|mut socket| socket.write_all(lines));
    }
}

trait Plain: Clone + Default {
    fn changed(&self, step: u8) -> Self;
}

macro_rules! plain {
    ($($kind:ty),+ => |$value:ident, $step:ident| $changed:expr) => {$(
        impl Plain for $kind {
            fn changed(&self, $step: u8) -> Self {
                let $value = self;
                $changed
            }
        }
    )+};
}

plain!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize => |value, step| *value ^ step as Self);
plain!(f32, f64 => |value, step| if value.abs() < 1e3 { 1e6 * step as Self } else { step as Self });
plain!(bool => |value, _step| !*value);
plain!(char => |value, step| if value.is_ascii_digit() { 'q' } else { char::from(b'0' + step % 10) });
plain!(String => |value, step| changed_text(value, step));
plain!(&'static str => |value, step| Box::leak(changed_text(value, step).into_boxed_str()));

/// Other text of the same length in bytes, unless it was empty.
fn changed_text(text: &str, step: u8) -> String {
    let filler = text.chars().next().unwrap_or(' ').changed(step);
    filler.to_string().repeat(text.len().max(1))
}

fn keep<T>(value: T) -> Address {
    Box::into_raw(Box::new(value)) as Address
}

fn changed_items<T: Plain>(items: &[T], step: u8) -> Option<Vec<T>> {
    match items.len() {
        0 => Some(vec![T::default().changed(step)]),
        1..=DECOY_ITEMS_MAX => Some(items.iter().map(|item| item.changed(step)).collect()),
        _ => None,
    }
}

/// A value of the same type as `side` that differs from it, if that type is plain data.
fn decoy(side: &Side, step: u8) -> Option<Address> {
    if side.kind == "str" && side.bytes > 0 {
        // SAFETY: the side is a `str` of that many bytes.
        let text = unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(side.at, side.bytes)) };
        return Some(Box::leak(changed_text(text, step).into_boxed_str()).as_ptr());
    }
    macro_rules! first_of {
        ($($item:ty),+) => { None$(.or_else(|| decoy_of::<$item>(side, step)))+ };
    }
    first_of!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char, String, &str)
}

/// A decoy for a `T`, or for a vector, slice or array of them.
fn decoy_of<T: Plain + 'static>(side: &Side, step: u8) -> Option<Address> {
    let item = type_name::<T>();
    let array_length = |kind: &str| -> Option<usize> {
        kind.strip_prefix('[')?.strip_prefix(item)?.strip_prefix("; ")?.strip_suffix(']')?.parse().ok()
    };
    // SAFETY: each branch reads the address as the type that the side is named after.
    unsafe {
        let in_place = |at: Address, length: usize| {
            let items = Some(std::slice::from_raw_parts(at as *const T, length)).filter(|_| length > 0)?;
            Some(changed_items(items, step)?.leak().as_ptr() as Address)
        };
        if side.kind == item {
            in_place(side.at, 1)
        } else if side.kind == type_name::<&T>() {
            in_place(*(side.at as *const Address), 1).map(keep)
        } else if side.kind == type_name::<Vec<T>>() {
            changed_items(&*(side.at as *const Vec<T>), step).map(keep)
        } else if side.kind == type_name::<&Vec<T>>() {
            changed_items(*(side.at as *const &Vec<T>), step).map(keep).map(keep)
        } else if side.kind == type_name::<&[T]>() {
            changed_items(*(side.at as *const &[T]), step).map(|items| keep::<&[T]>(items.leak()))
        } else if side.kind == type_name::<[T]>() || array_length(side.kind).is_some() {
            in_place(side.at, side.bytes / std::mem::size_of::<T>())
        } else {
            let length = array_length(side.kind.strip_prefix('&')?)?;
            in_place(*(side.at as *const Address), length).map(keep)
        }
    }
}
