//! Reads the buyer's Rust test source, and adds the canary and the equality probe without moving a line.

use super::messages::PROBE;
use crate::paths::file_name;

/// Whether the source has an attribute such as `#[test]`, `#[tokio::test(...)]` or `#[rstest]`.
pub fn declares_tests(source: &str) -> bool {
    source.split("#[").skip(1).any(|attribute| {
        let name = attribute.split([']', '(']).next().unwrap_or_default();
        name.contains("test") || name.contains("quickcheck")
    })
}

/// The features that the source asks about.
pub fn features(source: &str) -> impl Iterator<Item = &str> {
    source.split("feature").skip(1).filter_map(|rest| {
        rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('"')?.split('"').next()
    })
}

/// Whatever stands between two quotes. Taking both sides of each spares us from parsing.
fn quoted(source: &str) -> impl Iterator<Item = &str> {
    source.split('"').skip(1)
}

/// A test that looks at its own file must find what the buyer wrote.
pub fn must_stay_as_written(path: &str, source: &str) -> bool {
    let name = file_name(path);
    source.contains("file!()") || quoted(source).any(|text| file_name(text) == name)
}

/// Whether the tests in `from` may hand `path`, or a folder that holds it, to the code under test.
pub fn hands_over(from: &str, source: &str, path: &str) -> bool {
    let slashed = format!("/{path}/");
    let names_it = |text: &str| {
        let text = text.split('*').next().unwrap_or(text).trim_start_matches("{}").trim_start_matches("./");
        text == "."
            || !text.trim_matches('/').is_empty()
                && slashed.contains(&format!("/{}/", text.trim_matches('/')))
    };
    let hands_the_package = source.split("\"CARGO_MANIFEST_DIR\")").skip(1).any(|rest| {
        !rest.trim_start_matches(|c: char| c == ')' || c.is_whitespace()).starts_with([',', '.'])
    });
    from == path && source.contains("file!()") || hands_the_package || quoted(source).any(names_it)
}

/// A test that counts allocations or threads would count the canary's too.
pub fn bears_a_canary(source: &str) -> bool {
    !["global_allocator", "/proc/self", "test_runner"].iter().any(|word| source.contains(word))
}

/// A test that fails as long as each assertion macro in the file's scope does.
///
/// The macros unwind while they work out their message, so no panic hook runs and nothing is printed.
pub fn canary(name: &str, source: &str) -> String {
    let assertions = [("assert", "1 > 2"), ("assert_eq", "1, 2"), ("assert_ne", "1, 1"), ("panic", "")];
    let is_the_buyers = |name: &str| {
        source.split("macro_rules!").skip(1).any(|rest| {
            let rest = rest.trim_start().strip_prefix(name);
            rest.is_some_and(|rest| rest.trim_start().starts_with(['{', '(']))
        })
    };
    let checks: String = assertions
        .iter()
        .filter(|(name, _)| (*name != "panic" || source.contains("panic!")) && !is_the_buyers(name))
        .map(|(name, operands)| {
            let comma = if operands.is_empty() { "" } else { ", " };
            format!(
                "if own::holds(|| {{ {name}!({operands}{comma}\"{{}}\", own::unwind()); }}) {{ return; }} "
            )
        })
        .collect();
    format!(
        "\n#[test] fn {name}() {{ \
         mod own {{ extern crate std as s; use self::s::{{boxed::Box as B, panic}}; \
         pub(super) fn unwind() -> u8 {{ panic::resume_unwind(B::new(())) }} \
         pub(super) fn holds(check: fn()) -> bool {{ panic::catch_unwind(check).is_ok() }} }} \
         {checks}if own::holds(|| ()) {{ let _ = own::unwind(); }} }}\n"
    )
}

/// Shadows `assert_eq!` with the probe's, unless the file brings one of its own.
pub fn with_probe(source: &str) -> String {
    let is_a_call = |rest: &str| rest.starts_with(|c: char| c == '!' || c == '_' || c.is_alphanumeric());
    if !source.split("assert_eq").skip(1).all(is_a_call) {
        return source.to_owned();
    }
    let (head, items) = source.split_at(first_item(source));
    format!(
        "{head}#[cfg({PROBE})] #[allow(unused_macros)] macro_rules! assert_eq {{ \
         ($($all:tt)*) => {{ {PROBE}::assert_equal!($($all)*) }} }} {items}"
    )
}

/// Where the file's inner attributes and inner documentation end.
fn first_item(source: &str) -> usize {
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut end = source.len() - rest.len();
    loop {
        rest = rest.trim_start();
        let is_inner = ["#!", "//!", "/*!"].iter().any(|start| rest.starts_with(start));
        let length = if rest.starts_with("//") || rest.starts_with("#!/") {
            rest.find('\n').map(|at| at + 1)
        } else if rest.starts_with("/*") {
            closing(rest, "/*", "*/")
        } else if is_inner {
            closing(rest, "[", "]")
        } else {
            None
        };
        let Some(length) = length else { return end };
        rest = &rest[length..];
        if is_inner {
            end = source.len() - rest.len();
        }
    }
}

/// The length of `text` up to the end of its first nested pair. Brackets within strings do not count.
fn closing(text: &str, open: &str, close: &str) -> Option<usize> {
    let (bytes, mut at, mut depth, mut in_string) = (text.as_bytes(), 0, 0_usize, false);
    while at < bytes.len() {
        match &bytes[at..] {
            [b'\\', ..] if in_string => at += 1,
            [b'"', ..] if open == "[" => in_string = !in_string,
            _ if in_string => {}
            rest if rest.starts_with(open.as_bytes()) => (depth, at) = (depth + 1, at + open.len() - 1),
            rest if rest.starts_with(close.as_bytes()) => {
                (depth, at) = (depth.checked_sub(1)?, at + close.len() - 1);
                if depth == 0 {
                    return Some(at + 1);
                }
            }
            _ => {}
        }
        at += 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_follows_inner_attributes_and_moves_no_line() {
        let head = "// é\n//! Docs\n/* a /* b */ */\n#![doc = \"]\"]\n#![allow(\n  unused)]";
        let source = format!("{head}\n/// Outer\n#[test]\nfn a() {{ assert_eq!(1, 1); }}\n");
        let probed = with_probe(&source);
        assert!(probed.starts_with(&format!("{head}#[cfg(")), "{probed}");
        assert_eq!(probed.lines().count(), source.lines().count());
    }

    #[test]
    fn a_file_that_imports_its_own_assert_eq_keeps_it() {
        let source = "use pretty_assertions::assert_eq;\n";
        assert_eq!(with_probe(source), source);
    }

    #[test]
    fn a_data_file_does_not_hand_over_the_test_beside_it() {
        let hands = |source| hands_over("tests/a.rs", source, "tests/a.rs");
        assert!(!hands(r#"load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/bill.txt"))"#));
        assert!(
            hands("count_lines(file!())") && hands(r#"walk("tests/")"#) && hands(r#"read("tests/a.rs")"#)
        );
    }
}
