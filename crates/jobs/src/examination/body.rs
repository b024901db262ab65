//! Opens a run's body as a member of the panel, and holds all of it against the summary that was signed.

use std::io;
use std::path::{Path, PathBuf};

use holdback_harness::{ReadError, Vetted, vet_body};
use holdback_protocol::sealed::SealingSecret;
use holdback_protocol::trajectory::{Condition, Extract, Summary, TrajectoryKey};

use super::{BodyState, Exhibit};

/// A body whose steps are exactly those under the signed root. Whatever it holds is its signer's own word.
pub struct Opened {
    pub file: PathBuf,
    pub key: TrajectoryKey,
    pub extract: Extract,
    /// A step made the patch that the summary names.
    pub(super) has_the_patch: bool,
    /// The first step whose usage or gas is not what its own request and response give.
    pub(super) mispriced: Option<u64>,
}

pub(super) struct Opening<'a> {
    pub summary: &'a Summary,
    pub conditions: &'a [Condition],
    pub secret: &'a SealingSecret,
}

impl Opening<'_> {
    /// Any dossier's key and any dossier's body will do. Nobody signs either, so a bad one proves nothing of its maker.
    pub fn among(
        &self,
        exhibits: &[Exhibit],
        set_aside: &mut Vec<String>,
    ) -> io::Result<Result<Opened, BodyState>> {
        let (mut key, mut has_keys) = (None, false);
        for Exhibit { name, dossier } in exhibits {
            for keys in dossier.claim.iter().map(|claim| &claim.keys).chain(&dossier.keys) {
                has_keys = true;
                match keys.open_as_member(self.summary, dossier.job_id(), self.secret) {
                    Ok(opened) => key = Some(opened),
                    Err(_) => {
                        set_aside.push(format!("{name}: it does not give this member the trajectory's key"))
                    }
                }
            }
        }
        let bodies = exhibits.iter().filter_map(|it| Some((&it.name, it.dossier.trajectory.as_ref()?)));
        if !has_keys || bodies.clone().next().is_none() {
            return Ok(Err(BodyState::Withheld));
        }
        let Some(key) = key else { return Ok(Err(BodyState::Unusable)) };
        for (name, file) in bodies {
            match self.read(file, &key) {
                Ok(Some(opened)) => return Ok(Ok(opened)),
                Ok(None) => {
                    set_aside.push(format!("{name}: its trajectory does not end in the signed summary"))
                }
                Err(ReadError::Disk(error)) => return Err(error),
                Err(flaw) => set_aside.push(format!("{name}: its trajectory does not hold: {flaw}")),
            }
        }
        Ok(Err(BodyState::Unusable))
    }

    fn read(&self, file: &Path, key: &TrajectoryKey) -> Result<Option<Opened>, ReadError> {
        let Vetted { body, has_the_patch, mispriced } = vet_body(file, key, self.conditions)?;
        let extract = body.extract.filter(|extract| extract.seal.summary == *self.summary);
        Ok(extract.map(|extract| Opened {
            file: file.into(),
            key: key.clone(),
            extract,
            has_the_patch,
            mispriced,
        }))
    }
}
