//! What to run, and all that it may see.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use holdback_protocol::spec::Limits;
use serde::{Deserialize, Serialize};

/// The user and group id that the command sees as its own.
pub const SANDBOX_ID: u32 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The run ends when this cell's command does.
    pub main: Cell,
    /// Runs beside `main` with files and processes of its own. They share loopback and the limits.
    pub companion: Option<Cell>,
    pub limits: Limits,
    pub timeout: Duration,
    /// Keep the host's network. Only a buyer's set-up command gets this.
    pub network: bool,
}

/// One command with its own view of files and processes. `/proc` and `/dev` are always there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub command: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// Applied in order to an empty, read-only root.
    pub mounts: Vec<Mount>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the host.
    ReadOnly {
        source: PathBuf,
        at: PathBuf,
    },
    /// Layers, topmost first, that the command may write over. Its changes go to the scratch folder `name`.
    Overlay {
        name: String,
        layers: Vec<Layer>,
        at: PathBuf,
    },
    /// An empty writable folder. Cells that give the same name share it.
    Scratch {
        name: String,
        at: PathBuf,
        follow_symlinks: bool,
    },
    File {
        content: String,
        at: PathBuf,
    },
    Symlink {
        target: PathBuf,
        at: PathBuf,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Layer {
    /// A folder of the host. Under a [`crate::separate_account`] it must belong to that account.
    Folder(PathBuf),
    /// Files and folders of the layers below that are to be absent.
    Removed(Vec<PathBuf>),
}

impl Plan {
    /// One cell, without a network.
    pub fn sealed(main: Cell, limits: Limits, timeout: Duration) -> Self {
        Self { main, companion: None, limits, timeout, network: false }
    }

    /// Every path of the host that the plan names.
    pub(crate) fn sources_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut sources = Vec::new();
        for mount in
            self.main.mounts.iter_mut().chain(self.companion.iter_mut().flat_map(|cell| &mut cell.mounts))
        {
            match mount {
                Mount::ReadOnly { source, .. } => sources.push(source),
                Mount::Overlay { layers, .. } => {
                    sources.extend(layers.iter_mut().filter_map(|layer| match layer {
                        Layer::Folder(folder) => Some(folder),
                        Layer::Removed(_) => None,
                    }))
                }
                Mount::Scratch { .. } | Mount::File { .. } | Mount::Symlink { .. } => {}
            }
        }
        sources
    }
}
