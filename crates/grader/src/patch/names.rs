//! File names in a diff's headers: quoting, prefixes, and which paths a tree may hold.

const PATH_BYTES_MAX: usize = 1024;
const NAME_BYTES_MAX: usize = 255;

/// The name at the start of `text`, and what follows it. An unquoted name ends at a tab.
pub(super) fn read(text: &[u8]) -> Result<(String, &[u8]), String> {
    let (name, rest) = unquote(text).unwrap_or_else(|| {
        let end = text.iter().position(|byte| *byte == b'\t').unwrap_or(text.len());
        (text[..end].to_vec(), &text[end..])
    });
    let not_text = |error: std::string::FromUtf8Error| {
        format!("The file name `{}` is not UTF-8", String::from_utf8_lossy(error.as_bytes()))
    };
    Ok((String::from_utf8(name).map_err(not_text)?, rest))
}

fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut name, mut rest) = (Vec::new(), text.strip_prefix(b"\"")?);
    loop {
        let (byte, after) = match rest {
            [b'"', after @ ..] => return Some((name, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', letter, after @ ..] => (
                b"abtnvfr".iter().position(|it| it == letter).map_or(*letter, |index| 7 + index as u8),
                after,
            ),
            [byte, after @ ..] => (*byte, after),
            [] => return None,
        };
        name.push(byte);
        rest = after;
    }
}

/// The one path that `diff --git A B` names twice, if it does. Spaces in it are not quoted.
pub(super) fn of_git_header(both: &[u8]) -> Result<Option<String>, String> {
    if both.starts_with(b"\"") {
        let (old, rest) = read(both)?;
        return Ok(shared(&old, &read(rest.trim_ascii_start())?.0));
    }
    let both = read(both)?.0;
    let mut spaces = both.match_indices(' ').take(PATH_BYTES_MAX);
    Ok(spaces.find_map(|(at, _)| shared(&both[..at], &both[at + 1..])))
}

/// The path that two names share once their differing prefixes, such as `a/` and `b/`, are gone.
pub(super) fn shared(old: &str, new: &str) -> Option<String> {
    if old == new {
        return Some(old.to_owned());
    }
    let (old, new) = (old.split_once('/')?.1, new.split_once('/')?.1);
    (old == new).then(|| old.to_owned())
}

/// What a name from a plain `diff` might mean in the repository, likeliest first.
pub(super) fn readings(name: &str) -> Vec<String> {
    let name = name.trim_end().replace('\\', "/");
    let tails = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
    let is_from_elsewhere = name.starts_with('/') || name.starts_with("../") || name.get(1..3) == Some(":/");
    let readings: Vec<&str> = match name.split_once('/') {
        Some(("a" | "b" | ".", rest)) => vec![rest, &name],
        _ if is_from_elsewhere => [name.as_str()].into_iter().chain(tails.take(32)).collect(),
        _ => vec![&name],
    };
    readings.into_iter().map(|path| path.trim_start_matches("./").to_owned()).collect()
}

/// Refuses a path that leaves the tree, or that some file system would read as `.git`.
pub(crate) fn check(path: &str) -> Result<(), String> {
    let is_git = |name: &str| {
        let invisible = |it: &char| matches!(it, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        let name: String = name.chars().filter(|it| !invisible(it)).take_while(|it| *it != ':').collect();
        matches!(name.trim_end_matches([' ', '.']).to_lowercase().as_str(), ".git" | "git~1")
    };
    let problem = if path.len() > PATH_BYTES_MAX || path.split('/').any(|name| name.len() > NAME_BYTES_MAX) {
        let start: String = path.chars().take(60).collect();
        return Err(format!("`{start}...` is over {PATH_BYTES_MAX} bytes, or {NAME_BYTES_MAX} in one name"));
    } else if path.contains('\0') || path.split('/').any(|name| matches!(name, "" | "." | "..")) {
        "is not a path inside the repository"
    } else if path.split(['/', '\\']).any(is_git) {
        "is inside `.git`"
    } else {
        return Ok(());
    };
    Err(format!("`{path}` {problem}"))
}
