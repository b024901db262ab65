//! Follows a submission's symlinks through the resulting tree, to see whether they stay inside it.

use std::collections::BTreeSet;

use super::Submission;
use crate::fault::Fault;
use crate::files::LINK_HOPS_MAX;
use crate::git::{Kind, Tree};

/// The names on the ways of all symlinks together: 50 for each file that a patch may change.
const NAMES_MAX: usize = 1_000_000;

pub(super) struct Links<'a> {
    submission: &'a Submission,
    base: &'a Tree,
    names_met: usize,
}

impl<'a> Links<'a> {
    pub fn new(submission: &'a Submission, base: &'a Tree) -> Self {
        Self { submission, base, names_met: 0 }
    }

    /// `.git` counts as outside, and so does wherever a symlink leads once [`NAMES_MAX`] is spent.
    pub fn escapes(&mut self, link: &str) -> Result<bool, Fault> {
        let left_out = &self.submission.left_out;
        // The buyer may take the patch whole, or only what was graded.
        Ok(self.escapes_without(link, &BTreeSet::new())?
            || (!left_out.is_empty() && self.escapes_without(link, left_out)?))
    }

    fn escapes_without(&mut self, link: &str, without: &BTreeSet<String>) -> Result<bool, Fault> {
        let mut pending: Vec<String> = link.rsplit('/').map(str::to_owned).collect();
        self.names_met += pending.len();
        // Each name in it follows a slash.
        let (mut place, mut hops) = (String::new(), 0);
        while let (Some(name), true) = (pending.pop(), hops <= LINK_HOPS_MAX) {
            match name.as_str() {
                _ if self.names_met > NAMES_MAX => return Ok(true),
                "" | "." => continue,
                ".." if !place.is_empty() => {
                    go_up(&mut place);
                    continue;
                }
                _ if name == ".." || name.eq_ignore_ascii_case(".git") => return Ok(true),
                _ => place.extend(["/", name.as_str()]),
            }
            if let Some(target) = self.target(&place[1..], without)? {
                if target.starts_with('/') {
                    return Ok(true);
                }
                go_up(&mut place);
                pending.extend(target.rsplit('/').map(str::to_owned));
                self.names_met += target.split('/').count();
                hops += 1;
            }
        }
        Ok(false)
    }

    /// None unless `path` is a symlink.
    fn target(&self, path: &str, without: &BTreeSet<String>) -> Result<Option<String>, Fault> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if let Some(difference) = self.submission.differences.get(path).filter(|_| !without.contains(path)) {
            let link = difference.after.as_ref().filter(|blob| blob.kind == Kind::Symlink);
            return Ok(link.map(|blob| text(&blob.content)));
        }
        let link = self.base.node(path)?.filter(|node| node.kind == Kind::Symlink);
        link.map(|node| self.base.content(&node).map(|target| text(&target))).transpose()
    }
}

fn go_up(place: &mut String) {
    place.truncate(place.rfind('/').unwrap_or(0));
}
