//! One commit's files, read a folder at a time, so that the cost follows the change and not the repository.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use holdback_protocol::spec::Base;

use super::{Object, Repository};
use crate::fault::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Executable,
    Symlink,
    Submodule,
    Folder,
}

impl Kind {
    pub fn from_mode(octal: &[u8]) -> Option<Self> {
        let mode = u32::from_str_radix(std::str::from_utf8(octal).ok()?.trim(), 8).ok()?;
        Some(match mode >> 12 {
            0o10 if mode & 0o100 == 0 => Self::File,
            0o10 => Self::Executable,
            0o12 => Self::Symlink,
            0o16 => Self::Submodule,
            0o04 => Self::Folder,
            _ => return None,
        })
    }

    pub fn mode(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Folder => "40000",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub id: String,
}

/// A tree object, and where each entry's name lies in it. The id follows the name and a NUL.
#[derive(Default)]
struct Listing {
    content: Vec<u8>,
    names: Vec<(Range<usize>, Kind)>,
}

pub(crate) struct Tree {
    pub repository: Repository,
    pub base: Base,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

impl Tree {
    pub fn new(repository: Repository, commit: Object) -> Self {
        let header = String::from_utf8_lossy(&commit.content);
        let tree = header.lines().next().unwrap_or_default().trim_start_matches("tree ").to_owned();
        Self { repository, base: Base { commit: commit.id, tree }, listings: Mutex::default() }
    }

    /// What is at `path`; the empty path is the root.
    pub fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        let mut node = Node { kind: Kind::Folder, id: self.base.tree.clone() };
        for name in path.split_terminator('/') {
            let listing = self.listing(&node)?;
            match listing.names.iter().find(|(at, _)| listing.content[at.clone()] == *name.as_bytes()) {
                Some((at, kind)) => node = self.node_after(&listing, at, *kind),
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// Calls `visit` with each path below `folder` that is no folder, until it returns false. Says whether it
    /// got through them all.
    pub fn all_below(&self, folder: &str, visit: &mut dyn FnMut(&str, &Node) -> bool) -> Result<bool, Fault> {
        let mut pending: Vec<_> =
            self.node(folder)?.map(|node| (folder.to_owned(), node)).into_iter().collect();
        while let Some((folder, node)) = pending.pop() {
            let listing = self.listing(&node)?;
            for (at, kind) in &listing.names {
                let name = String::from_utf8_lossy(&listing.content[at.clone()]);
                let path = if folder.is_empty() { name.into_owned() } else { format!("{folder}/{name}") };
                let child = self.node_after(&listing, at, *kind);
                if *kind == Kind::Folder {
                    pending.push((path, child));
                } else if !visit(&path, &child) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// A file's bytes, a symlink's target, or a submodule as diffs spell it.
    pub fn content(&self, node: &Node) -> Result<Vec<u8>, Fault> {
        match node.kind {
            Kind::Submodule => Ok(format!("Subproject commit {}\n", node.id).into_bytes()),
            _ => self.repository.content(&node.id),
        }
    }

    fn id_bytes(&self) -> usize {
        self.base.tree.len() / 2
    }

    fn node_after(&self, listing: &Listing, name: &Range<usize>, kind: Kind) -> Node {
        Node { kind, id: hex::encode(&listing.content[name.end + 1..][..self.id_bytes()]) }
    }

    fn listing(&self, node: &Node) -> Result<Arc<Listing>, Fault> {
        let mut listings = self.listings.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if node.kind != Kind::Folder {
            return Ok(Arc::default());
        } else if let Some(listing) = listings.get(&node.id) {
            return Ok(listing.clone());
        }
        let content = self.repository.content(&node.id)?;
        let (mut names, mut at) = (Vec::new(), 0);
        while at < content.len() {
            let find = |byte, from: usize| Some(from + content[from..].iter().position(|it| *it == byte)?);
            let entry = || {
                let space = find(b' ', at)?;
                let end = find(0, space).filter(|end| end + self.id_bytes() < content.len())?;
                Some((space + 1..end, Kind::from_mode(&content[at..space])?))
            };
            let damaged =
                || Fault::new("git_failed", format!("The tree {} is damaged", node.id), "Run `git fsck`");
            let (name, kind) = entry().ok_or_else(damaged)?;
            at = name.end + 1 + self.id_bytes();
            names.push((name, kind));
        }
        Ok(listings.entry(node.id.clone()).or_insert(Arc::new(Listing { content, names })).clone())
    }
}
