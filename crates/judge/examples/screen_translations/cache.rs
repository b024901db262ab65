//! Keeps embeddings between runs, in a file with a JSON array on each line.

use std::collections::HashMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use holdback_discovery::{Embedder, Embedding};
use holdback_judge::screen::Screen;

pub fn screen(model: &Path) -> Result<Screen, Box<dyn Error>> {
    let embedder = Embedder::open(model)?;
    let name = format!("{:016x}", embedder.fingerprint());
    let path = model.join(format!("embeddings-1-{name}.jsonl"));
    let file = File::options().create(true).append(true).open(&path)?;
    let stored = fs::read_to_string(&path)?;
    let known: HashMap<String, Vec<u8>> =
        stored.lines().filter_map(|it| serde_json::from_str(it).ok()).collect();
    let known = Mutex::new(known);
    Ok(Screen::embedding_by(name, move |text| {
        if let Some(bytes) = known.lock().expect("no holder panics").get(text) {
            return Ok(Embedding::from_bytes(bytes));
        }
        let embedding = embedder.embed(text).map_err(|it| it.to_string())?;
        let line = format!("{}\n", serde_json::json!([text, embedding.to_bytes()]));
        let mut known = known.lock().expect("no holder panics");
        (&file).write_all(line.as_bytes()).map_err(|it| it.to_string())?;
        known.insert(text.into(), embedding.to_bytes());
        Ok(embedding)
    }))
}
