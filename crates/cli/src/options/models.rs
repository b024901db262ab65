//! The option by which a command finds the operator's models.

use std::path::PathBuf;

use holdback_judge::Models;

use crate::terminal::hinted;
use crate::written;

#[derive(Clone, clap::Args)]
pub struct ModelOptions {
    /// The file that names the models [default: models.toml in HOLDBACK_HOME, if it exists]
    // Not a `PathBuf`, for which an empty variable would be an error.
    #[arg(long, env = "HOLDBACK_MODELS", value_name = "FILE", global = true, help_heading = "Models")]
    pub models: Option<std::ffi::OsString>,
}

pub fn usual_models() -> Option<PathBuf> {
    Some(super::home().ok()?.join("models.toml")).filter(|file| file.exists())
}

impl ModelOptions {
    /// With no file named and none at home, there is no model.
    pub fn open(&self) -> anyhow::Result<Models> {
        let named = self.models.as_ref().filter(|file| !file.is_empty()).map(PathBuf::from);
        let Some(file) = named.or_else(usual_models) else { return Ok(Models::default()) };
        Models::parse(&written::bytes(&file, 1)?, |name| std::env::var(name).ok()).map_err(|error| {
            hinted("models_invalid", format!("{}: {}", file.display(), error.problem), error.hint)
        })
    }
}
