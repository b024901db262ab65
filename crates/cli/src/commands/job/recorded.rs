//! Fetches the trajectory behind a job's work, and holds it against its seal.

use std::path::Path;

use alloy::primitives::B256;
use holdback_client::{Client, Error};
use holdback_harness::{ReadError, files, read_body};
use holdback_protocol::sealed::WorkKey;
use holdback_protocol::trajectory::{KeyBox, Seal};

use crate::remote::{disk, is_refusal};

/// Writes body and key into `folder`, as a run leaves them. If they are not the seal's it writes none, and
/// says what is wrong. `work` is the buyer's key.
pub async fn fetch(
    client: &Client,
    id: B256,
    seal: &Seal,
    work: Option<&WorkKey>,
    folder: &Path,
) -> anyhow::Result<Result<KeyBox, String>> {
    std::fs::create_dir_all(folder).map_err(|error| disk::unusable(folder, error))?;
    let body = tempfile::NamedTempFile::new_in(folder)?;
    let fetched = async {
        let keys = client.disclosed(id).await?.keys;
        client.trajectory(id, body.path()).await?;
        Ok::<_, Error>(keys)
    };
    let keys = match fetched.await {
        Err(error) if is_refusal(&error) => {
            return Ok(Err(format!("the node does not hand it out: {error}")));
        }
        keys => keys?,
    };
    let Ok(key) = client.trajectory_key(id, &keys, &seal.summary, work) else {
        return Ok(Err("the key that came with it is not the one that its summary names".into()));
    };
    match read_body(body.path(), &key, &[], |_, _| false).map(|body| body.extract) {
        Ok(Some(extract)) if extract.seal == *seal => {}
        Ok(Some(_)) => return Ok(Err("its body is that of another run".into())),
        Ok(None) => return Ok(Err("its body is cut short".into())),
        Err(ReadError::Disk(error)) => return Err(disk::unusable(body.path(), error)),
        Err(flaw) => return Ok(Err(format!("its body does not hold: {flaw}"))),
    }
    body.persist(folder.join(files::BODY))?;
    disk::write(&folder.join(files::KEY), key.to_file().as_bytes())?;
    Ok(Ok(keys))
}
