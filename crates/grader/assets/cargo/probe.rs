//! Linked into the buyer's Rust tests: an `assert_eq!` that notices a value which equals anything.
//!
//! It is compiled once, by the buyer's toolchain, so it keeps to old Rust. Its one generic function asks
//! for no more than `==` does, which leaves the tests' type inference as it was. In return it has to tell
//! plain data by the name of its type. The base's first run waits for this file to compile, so it instantiates
//! as little generic code as it can.

use std::alloc::{Layout, alloc};
use std::any::type_name;
use std::io::Write;
use std::mem::{MaybeUninit, size_of};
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
    if is_foreign(left.kind.as_bytes()) == is_foreign(right.kind.as_bytes())
        || PROBES.fetch_add(1, Ordering::Relaxed) >= PROBES_MAX
    {
        return;
    }
    // Two decoys, since rounding or modular arithmetic may honestly equal one.
    let mut equals_decoy = |step| match (decoy(left, step), decoy(right, step)) {
        (Some(decoy), _) => equal(decoy, right.at),
        (_, Some(decoy)) => equal(left.at, decoy),
        _ => false,
    };
    if let Ok(true) = catch_unwind(AssertUnwindSafe(|| equals_decoy(1) && equals_decoy(42))) {
        report();
    }
}

/// Whether the name of a type has a path in it that is not the standard library's.
fn is_foreign(mut kind: &[u8]) -> bool {
    let mut path = kind;
    while let [letter, rest @ ..] = kind {
        match (letter, rest) {
            (b':', [b':', ..]) => {
                if let (None, None, None) = (after(path, b"core::"), after(path, b"alloc::"), after(path, b"std::")) {
                    return true;
                }
            }
            (b'0'..=b':', _) | (b'a'..=b'z', _) | (b'A'..=b'Z', _) | (b'_', _) | (128..=255, _) => {}
            _ => path = rest,
        }
        kind = rest;
    }
    false
}

/// What follows `start` in `text`.
fn after<'a>(text: &'a [u8], start: &[u8]) -> Option<&'a [u8]> {
    match (text, start) {
        (_, []) => Some(text),
        ([one, text @ ..], [other, start @ ..]) if *one == *other => after(text, start),
        _ => None,
    }
}

fn is(kind: &[u8], name: &str) -> bool {
    matches!(after(kind, name.as_bytes()), Some([]))
}

fn report() {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if !REPORTED.swap(true, Ordering::Relaxed) {
        // This report can only count against the submission, so its secret need not be one.
        let lines = b"holdback-equality-probe\nholdback-equality-probe \"equals_anything\"\n";
        if let Ok(mut socket) = UnixStream::connect("/holdback/run/report.sock") {
            let _ = socket.write_all(lines);
        }
    }
}

/// Where the items of a sequence begin, and how many there are.
#[derive(Clone, Copy)]
struct Items(Address, usize);

/// All that differs from one type of plain data to the next.
struct Plain {
    name: fn() -> &'static str,
    vector_name: fn() -> &'static str,
    bytes: usize,
    /// Writes at the address a value that differs from the given one, or else from the type's default.
    change: unsafe fn(Option<Address>, Address, u8),
    items_of_vector: unsafe fn(Address) -> Items,
    vector_of: unsafe fn(Items) -> Address,
}

macro_rules! plain {
    ($($($kind:ty),+: $default:expr, |$value:ident, $step:ident| $changed:expr;)+) => {
        &[$($({
            type Kind = $kind;
            unsafe fn change(from: Option<Address>, to: Address, $step: u8) {
                let $value = if let Some(from) = from { &*(from as *const Kind) } else { $default };
                *(to as *mut MaybeUninit<Kind>) = MaybeUninit::new($changed);
            }
            Plain {
                name: type_name::<Kind>,
                vector_name: type_name::<Vec<Kind>>,
                bytes: size_of::<Kind>(),
                change,
                items_of_vector: items_of_vector::<Kind>,
                vector_of: vector_of::<Kind>,
            }
        },)+)+]
    };
}

const PLAIN: &[Plain] = plain! {
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize: &0, |value, step| *value ^ step as Kind;
    f32, f64: &0.0, |value, step| step as Kind * if -1e3 < *value && *value < 1e3 { 1e6 } else { 1.0 };
    bool: &false, |value, _step| !*value;
    char: &'\0', |value, step| changed_letter(*value, step) as char;
    String: "", |value, step| changed_text(value, step).to_owned();
    &'static str: &"", |value, step| changed_text(value, step);
};

unsafe fn items_of_vector<T>(at: Address) -> Items {
    let vector = &*(at as *const Vec<T>);
    Items(vector.as_ptr() as Address, vector.len())
}

unsafe fn vector_of<T>(Items(at, length): Items) -> Address {
    let place = room(size_of::<Vec<T>>());
    *(place as *mut MaybeUninit<Vec<T>>) = MaybeUninit::new(Vec::from_raw_parts(at as *mut T, length, length));
    place
}

fn changed_letter(letter: char, step: u8) -> u8 {
    if let '0'..='9' = letter { b'q' } else { b'0' + step % 10 }
}

/// Other text of the same length in bytes, unless it was empty.
fn changed_text(text: &str, step: u8) -> &'static str {
    let (first, length) = if let [first, ..] = text.as_bytes() { (*first, text.len()) } else { (b' ', 1) };
    let at = room(length) as *mut u8;
    // SAFETY: the room is that long, and is filled with ASCII.
    unsafe {
        at.write_bytes(changed_letter(first as char, step), length);
        std::str::from_utf8_unchecked(std::slice::from_raw_parts(at, length))
    }
}

/// Memory that is never freed, aligned for any plain data. `bytes` is above zero.
fn room(bytes: usize) -> Address {
    // SAFETY: the alignment is a power of two, and a value of this size exists already.
    let at = unsafe { alloc(Layout::from_size_align_unchecked(bytes, 16)) };
    if at as usize == 0 {
        std::process::abort();
    }
    at
}

fn keep<T: Copy>(value: T) -> Address {
    let at = room(size_of::<T>());
    // SAFETY: the room fits a `T`.
    unsafe { (at as *mut T).write(value) };
    at
}

/// A value of the same type as `side` that differs from it, if that type is plain data.
fn decoy(side: &Side, step: u8) -> Option<Address> {
    if is(side.kind.as_bytes(), "str") && side.bytes > 0 {
        // SAFETY: the side is a `str` of that many bytes.
        let text = unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(side.at, side.bytes)) };
        return Some(changed_text(text, step).as_ptr());
    }
    let mut untried = PLAIN;
    while let [plain, rest @ ..] = untried {
        // SAFETY: a side is named after the type of what lies at its address.
        if let Some(decoy) = unsafe { plain.decoy(side, step) } {
            return Some(decoy);
        }
        untried = rest;
    }
    None
}

impl Plain {
    /// A decoy for one of these, or for a vector, slice or array of them, or for a reference to any of those.
    unsafe fn decoy(&self, side: &Side, step: u8) -> Option<Address> {
        let kind = side.kind.as_bytes();
        if let Some(decoy) = self.sized_decoy(kind, side.at, step) {
            return Some(decoy);
        } else if let Some(b"]") = self.after_bracket(kind) {
            return self.in_place(Items(side.at, side.bytes / self.bytes), step);
        }
        let referent = after(kind, b"&")?;
        if let Some(b"]") = self.after_bracket(referent) {
            let slice = *(side.at as *const &[()]);
            let Items(at, length) = self.changed(Items(slice.as_ptr() as Address, slice.len()), step)?;
            return Some(keep(std::slice::from_raw_parts(at as *const (), length)));
        }
        Some(keep(self.sized_decoy(referent, *(side.at as *const Address), step)?))
    }

    unsafe fn sized_decoy(&self, kind: &[u8], at: Address, step: u8) -> Option<Address> {
        if is(kind, (self.name)()) {
            return self.in_place(Items(at, 1), step);
        } else if is(kind, (self.vector_name)()) {
            return Some((self.vector_of)(self.changed((self.items_of_vector)(at), step)?));
        }
        let (mut rest, mut length) = (after(self.after_bracket(kind)?, b"; ")?, 0);
        while let [digit @ b'0'..=b'9', more @ ..] = rest {
            length = length * 10 + (*digit - b'0') as usize;
            rest = more;
        }
        if is(rest, "]") { self.in_place(Items(at, length), step) } else { None }
    }

    /// What follows `[` and this type's name.
    fn after_bracket<'a>(&self, kind: &'a [u8]) -> Option<&'a [u8]> {
        after(after(kind, b"[")?, (self.name)().as_bytes())
    }

    /// For a type that fixes the number of items.
    unsafe fn in_place(&self, items: Items, step: u8) -> Option<Address> {
        if items.1 == 0 { None } else { Some(self.changed(items, step)?.0) }
    }

    /// As many other items, or one in place of none.
    unsafe fn changed(&self, Items(from, length): Items, step: u8) -> Option<Items> {
        if length > DECOY_ITEMS_MAX {
            return None;
        } else if length == 0 {
            let to = room(self.bytes);
            (self.change)(None, to, step);
            return Some(Items(to, 1));
        }
        let (to, mut offset) = (room(length * self.bytes), 0);
        while offset < length * self.bytes {
            (self.change)(Some(from.add(offset)), to.add(offset), step);
            offset += self.bytes;
        }
        Some(Items(to, length))
    }
}
