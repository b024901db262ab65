//! Fetches a model from a Hugging Face hub, once.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::ModelError;
use crate::model::{CONFIG, POOLING, TOKENIZER, WEIGHTS, about};

pub const HUB: &str = "https://huggingface.co";
const FILE_BYTES_MAX: usize = 2 << 30;
const SILENCE_MAX: Duration = Duration::from_secs(300);

/// The folder under `models` that holds `name`, which is `OWNER/MODEL`. A folder that is there is whole, and is not
/// fetched again.
pub async fn download(hub: &str, name: &str, models: &Path) -> Result<PathBuf, ModelError> {
    let is_plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c))
    };
    let Some((owner, model)) =
        name.split_once('/').filter(|(owner, model)| is_plain(owner) && is_plain(model))
    else {
        return Err(about(name)("it is neither a folder nor a name of the form OWNER/MODEL"));
    };
    let folder = models.join(format!("{owner}--{model}"));
    if folder.exists() {
        return Ok(folder);
    }
    let draft = fs::create_dir_all(models).and_then(|()| tempfile::tempdir_in(models));
    let draft = draft.map_err(about(models.display()))?;
    let client = reqwest::Client::builder().read_timeout(SILENCE_MAX).connect_timeout(SILENCE_MAX / 10);
    let client = client.build().map_err(about(hub))?;
    for file in [CONFIG, TOKENIZER, POOLING, WEIGHTS] {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let answer = client.get(&url).send().await.map_err(about(name))?;
        if file != POOLING || answer.status() != reqwest::StatusCode::NOT_FOUND {
            save(answer, &draft.path().join(file)).await.map_err(about(name))?;
        }
    }
    fs::rename(draft.path(), &folder).map_err(about(folder.display()))?;
    Ok(folder)
}

async fn save(
    answer: reqwest::Response,
    path: &Path,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let mut answer = answer.error_for_status()?;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let (mut file, mut length) = (fs::File::create(path)?, 0);
    while let Some(chunk) = answer.chunk().await? {
        length += chunk.len();
        if length > FILE_BYTES_MAX {
            return Err("one of its files is larger than 2 GiB".into());
        }
        file.write_all(&chunk)?;
    }
    Ok(file.sync_all()?)
}
