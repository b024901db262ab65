//! The `*** Begin Patch` form that some coding agents write: named files, and hunks without line numbers.

use super::hunks::{self, Hunk, Place};
use super::parse::{Action, FileDiff};
use super::{bare, names};

const HEADERS: [(&str, Action); 3] = [
    ("*** Update File: ", Action::Modify),
    ("*** Add File: ", Action::Create),
    ("*** Delete File: ", Action::Delete),
];

/// `None` if the text is not in this form.
pub(super) fn files(lines: &[&[u8]]) -> Result<Option<Vec<FileDiff>>, String> {
    let Some(start) = lines.iter().position(|line| bare(line) == b"*** Begin Patch") else { return Ok(None) };
    let (mut files, mut is_open): (Vec<FileDiff>, _) = (Vec::new(), false);
    for line in &lines[start..] {
        let text = bare(line);
        let named =
            |label: &str| text.strip_prefix(label.as_bytes()).map(|name| names::read(name.trim_ascii()));
        if text == b"*** Begin Patch" || text == b"*** End Patch" {
            is_open = text == b"*** Begin Patch";
        } else if !is_open {
            continue;
        } else if let Some((name, action)) = HEADERS.iter().find_map(|(label, it)| Some((named(label)?, *it)))
        {
            let saved_with_crlf = line.ends_with(b"\r\n");
            let names = vec![name?.0.trim_start_matches("./").to_owned()];
            files.push(FileDiff { action, names, saved_with_crlf, ..FileDiff::default() });
        } else if let Some(file) = files.last_mut() {
            if let Some(target) = named("*** Move to: ") {
                (file.action, file.target) = (Action::Rename, Some(target?.0));
            } else {
                add_line(file, line)?;
            }
        }
    }
    if is_open {
        return Err("The patch has no `*** End Patch`; was it cut short?".into());
    }
    for file in &mut files {
        file.hunks.iter_mut().for_each(Hunk::drop_trailing_blanks);
        file.hunks.retain(|hunk| !hunk.lines.is_empty());
    }
    Ok(Some(files))
}

fn add_line(file: &mut FileDiff, line: &[u8]) -> Result<(), String> {
    if let Some(heading) = bare(line).strip_prefix(b"@@") {
        // Headings in a row narrow one place: a class, then its method.
        let mut headings = match file.hunks.pop_if(|hunk| hunk.lines.is_empty()) {
            Some(Hunk { place: Place::After(outer), .. }) => outer,
            _ => Vec::new(),
        };
        headings.extend(Some(heading.trim_ascii().to_vec()).filter(|heading| !heading.is_empty()));
        let numbered = hunks::header(bare(line)).map(|(start, _)| Place::Line(start));
        file.hunks.push(Hunk::at(numbered.unwrap_or(Place::After(headings))));
        return Ok(());
    } else if bare(line) == b"*** End of File" {
        file.hunks.iter_mut().rev().take(1).for_each(|hunk| hunk.place = Place::End);
        return Ok(());
    } else if !hunks::is_body(line) {
        return Err(format!(
            "The diff of `{}` has a line that starts with none of ` `, `+` and `-`",
            file.name()
        ));
    } else if file.hunks.is_empty() {
        file.hunks.push(Hunk::at(Place::After(Vec::new())));
    }
    file.hunks.iter_mut().rev().take(1).for_each(|hunk| hunk.push(line, file.saved_with_crlf));
    Ok(())
}
