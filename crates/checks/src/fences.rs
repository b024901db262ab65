//! Tells Markdown's fenced code from the prose around it.

#[derive(Clone, Copy)]
struct Fence {
    mark: char,
    width: usize,
    is_quoted: bool,
    /// It follows words on its line, so it may be only talk of a fence.
    is_doubtful: bool,
}

pub fn prose(text: &str) -> String {
    let mut open = None;
    let is_prose = |line: &&str| {
        let before = open;
        open = after(open, line);
        before.is_none() && open.is_none_or(|it| it.is_doubtful)
    };
    text.lines().filter(is_prose).collect::<Vec<_>>().join("\n")
}

pub fn ends_in_code(text: &str) -> bool {
    let text = text.trim_end();
    let before = text.trim_end_matches('`');
    let is_closed_in_line = text.ends_with("```") && !before.is_empty() && !before.ends_with('\n');
    text.lines().fold(None, after).is_some_and(|it| !it.is_doubtful) && !is_closed_in_line
}

/// The fence that is open after `line`.
fn after(open: Option<Fence>, line: &str) -> Option<Fence> {
    let line = line.trim();
    let Some(fence) = open else { return opened_by(line) };
    let before = line.trim_end_matches(fence.mark);
    let is_alone = before.chars().all(|it| fence.is_quoted && "> ".contains(it));
    // A fence is sometimes closed on the last line of its code.
    let ends_code = fence.mark == '`' && !before.contains('`') && before.contains(char::is_alphanumeric);
    let closes = line.len() - before.len() >= fence.width && (is_alone || ends_code);
    (!closes).then_some(fence)
}

fn opened_by(line: &str) -> Option<Fence> {
    let (before, fence) = line.split_at(line.find("```").or_else(|| line.find("~~~"))?);
    let mark = fence.chars().next()?;
    let language = fence.trim_start_matches(mark);
    let width = fence.len() - language.len();
    // Anything but the marks of lists and quotations.
    let is_doubtful = !before.chars().all(|it| it.is_ascii_digit() || ">-*+•.) \t".contains(it));
    let is_announced = match language {
        "" => before.trim_end().ends_with(':'),
        _ => language.chars().all(char::is_alphanumeric),
    };
    // A long row of tildes underlines a heading.
    let opens = !language.contains(mark) && (mark == '`' || width == 3) && (!is_doubtful || is_announced);
    opens.then_some(Fence { mark, width, is_quoted: before.contains('>'), is_doubtful })
}
