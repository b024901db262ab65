//! The options by which a command gets its screen and its judges.

use std::path::Path;

use holdback_discovery::{Embedder, HUB, ModelError, download};
use holdback_judge::Bench;
use holdback_judge::screen::{EMBEDDING_MODEL, Screen};

use super::ModelOptions;
use crate::terminal::{self, hinted};

#[derive(Clone, clap::Args)]
pub struct BenchOptions {
    #[command(flatten)]
    models: ModelOptions,
    /// Screen judged work by meaning too, with this model: a folder, or a name on the Hugging Face hub
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = EMBEDDING_MODEL)]
    #[arg(help_heading = "Models")]
    screen_model: Option<String>,
}

impl BenchOptions {
    /// A model from the hub is kept under `folder`.
    pub async fn open(&self, folder: &Path) -> anyhow::Result<Bench> {
        let models = self.models.open()?;
        let embedder = embedder(self.screen_model.as_deref(), folder).await.map_err(|error| {
            let problem = format!("The screen's model cannot be used. {}", holdback_jobs::causes(&error));
            hinted(
                "model_unusable",
                problem,
                "Give --screen-model alone for the usual one, or a folder that has a model's files",
            )
        })?;
        Ok(Bench { screen: Screen::new(embedder.map(Into::into)), models })
    }
}

/// `model` is a folder, or a name on the hub.
pub async fn embedder(model: Option<&str>, folder: &Path) -> Result<Option<Embedder>, ModelError> {
    let Some(model) = model else { return Ok(None) };
    if Path::new(model).is_dir() {
        return Embedder::open(Path::new(model)).map(Some);
    }
    terminal::progress(&format!("Getting {model}"));
    let hub = std::env::var("HF_ENDPOINT").unwrap_or(HUB.into());
    let downloaded = download(&hub, model, &folder.join("models")).await?;
    terminal::end_step();
    Embedder::open(&downloaded).map(Some)
}
