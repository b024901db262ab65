//! Takes the embedder's place in a build without `embeddings`. None can be opened.

use std::path::Path;

use crate::Embedding;
use crate::model::{ModelError, about};

#[derive(Debug)]
pub enum Embedder {}

impl Embedder {
    pub fn open(folder: &Path) -> Result<Self, ModelError> {
        let problem = "this Holdback was built without embeddings; install it with `--features embeddings`";
        Err(about(folder.display())(problem))
    }

    pub fn fingerprint(&self) -> u64 {
        match *self {}
    }

    pub fn embed(&self, _text: &str) -> Result<Embedding, ModelError> {
        match *self {}
    }
}
