//! What one party shows an arbiter or a watcher about a job, as one file. `docs/disputes.md` describes the format.
//!
//! A dossier says nothing of who wrote it, and reading one checks only its form. Whoever acts on it holds each part
//! against the chain.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use alloy::primitives::{B256, Bytes};
use holdback_api::TRAJECTORY_BYTES_MAX;
use holdback_grader::package::PACKAGE_BYTES_MAX;
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::Lot;
use holdback_protocol::escrow::{Acknowledgement, Deployment, Submission, Terms, Verdict};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::{RECEIPT_BYTES_MAX, Signed};
use holdback_protocol::sealed::{
    ENVELOPE_BYTES_MAX, Envelope, SealError, SealingKey, SealingSecret, WORK_BYTES_MAX, seal,
};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{Extract, KeyBox};
use holdback_store::stream;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::random_bytes;

/// The largest of each part, and room for the framing.
pub const DOSSIER_BYTES_MAX: u64 = PARTS[0].1 + PARTS[1].1 + PARTS[2].1 + PARTS[3].1 + PARTS[4].1 + (1 << 20);
pub const STATEMENT_BYTES_MAX: usize = 64 << 10;

const MAGIC: &[u8; 16] = b"holdback-dossier";
const VERSION: u8 = 1;
const CLEAR: u8 = 0;
const SEALED: u8 = 1;
/// In the order of the file, each with its largest size.
const PARTS: [(&str, u64); 5] = [
    // It holds a claim twice: as it was sent, and in the verifier's evidence.
    ("record", 2 * RECEIPT_BYTES_MAX as u64),
    ("work", WORK_BYTES_MAX as u64),
    ("envelope", ENVELOPE_BYTES_MAX as u64),
    ("package", PACKAGE_BYTES_MAX),
    ("trajectory", TRAJECTORY_BYTES_MAX),
];
/// In place of a part's length.
const ABSENT: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dossier {
    pub deployment: Deployment,
    pub terms: Terms,
    pub spec: Option<Spec>,
    /// The task's whole package, or a provider's copy.
    #[serde(skip)]
    pub package: Option<PathBuf>,
    #[serde(skip)]
    pub work: Option<Vec<u8>>,
    pub submission: Option<Signed<Submission>>,
    /// Where a pushed commit came from. Its provider signed no submission.
    pub source: Option<String>,
    pub acknowledgement: Option<Signed<Acknowledgement>>,
    pub verdict: Option<Signed<Verdict>>,
    pub evidence: Option<Evidence>,
    /// The work as it was sealed, which the buyer may already hold.
    #[serde(skip)]
    pub envelope: Option<Vec<u8>>,
    /// The buyer's, to which a ruling that pays wraps the work's key.
    pub delivery_key: Option<SealingKey>,
    pub claim: Option<Claimed>,
    /// The encrypted body of the run that made the work.
    #[serde(skip)]
    pub trajectory: Option<PathBuf>,
    /// The body's key, where no claim brings it.
    pub keys: Option<KeyBox>,
    /// The writer's own words, for a person.
    pub statement: String,
}

/// A provider's word that it ran and graded the work, and that the work passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claimed {
    /// As it left the provider's grader.
    pub evidence: Evidence,
    pub extract: Extract,
    pub keys: KeyBox,
    /// The provider's, on `Vouching`.
    pub signature: Bytes,
    /// What the verifier committed to for it. In a hold, only this shows which claim is to be judged.
    pub lot: Option<Lot>,
}

#[derive(Debug, thiserror::Error)]
pub enum DossierError {
    #[error("this is not a dossier, or it is damaged or cut short")]
    Malformed,
    #[error("the dossier has format version {0}, and this program reads version {VERSION}")]
    Version(u8),
    #[error("the dossier's {part} is larger than {bytes_max} bytes")]
    TooLarge { part: &'static str, bytes_max: u64 },
    #[error("the dossier's record is unreadable: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the dossier is sealed, and not to this wallet's key")]
    Sealed,
    #[error("the dossier cannot be sealed: {0}")]
    Sealing(SealError),
    /// This machine's trouble, and no flaw of the dossier.
    #[error("the dossier's file failed: {0}")]
    Io(io::Error),
}

impl DossierError {
    /// Whether no program on any machine could read it. A newer format is no fault.
    pub fn is_the_writers_fault(&self) -> bool {
        matches!(self, Self::Malformed | Self::TooLarge { .. } | Self::Sealed)
    }
}

impl From<io::Error> for DossierError {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::Malformed } else { Self::Io(error) }
    }
}

impl Dossier {
    /// One that holds nothing yet.
    pub fn new(deployment: Deployment, terms: Terms) -> Self {
        Self {
            deployment,
            terms,
            spec: None,
            package: None,
            work: None,
            submission: None,
            source: None,
            acknowledgement: None,
            verdict: None,
            evidence: None,
            envelope: None,
            delivery_key: None,
            claim: None,
            trajectory: None,
            keys: None,
            statement: String::new(),
        }
    }

    pub fn job_id(&self) -> B256 {
        self.deployment.job_id(&self.terms)
    }

    /// Writes it so that each of `sealed_to` can read it, or else in the clear. It blocks.
    pub fn write(&self, file: &Path, sealed_to: Option<&[SealingKey]>) -> Result<(), DossierError> {
        self.check_statement()?;
        let record = serde_json::to_vec(self)?;
        let mut parts: Vec<Option<(u64, Box<dyn Read>)>> = Vec::new();
        for bytes in [Some(&record), self.work.as_ref(), self.envelope.as_ref()] {
            parts.push(bytes.map(|bytes| (bytes.len() as u64, Box::new(&bytes[..]) as Box<dyn Read>)));
        }
        for path in [&self.package, &self.trajectory] {
            parts.push(match path.as_ref().map(File::open).transpose()? {
                Some(file) => Some((file.metadata()?.len(), Box::new(file))),
                None => None,
            });
        }
        let mut body: Box<dyn Read> = Box::new(io::empty());
        for (part, limit) in parts.into_iter().zip(PARTS) {
            let (length, bytes) = part.unwrap_or((ABSENT, Box::new(io::empty())));
            check_length(length, limit)?;
            body = Box::new(body.chain(io::Cursor::new(length.to_be_bytes())).chain(bytes));
        }

        let mut header = [&MAGIC[..], &[VERSION, if sealed_to.is_some() { SEALED } else { CLEAR }]].concat();
        let key = random_bytes();
        if let Some(recipients) = sealed_to {
            let sealed = seal(&key, purpose(), recipients, random_bytes()).map_err(DossierError::Sealing)?;
            let sealed = sealed.to_bytes();
            header.extend([&(sealed.len() as u16).to_be_bytes()[..], &sealed].concat());
        }
        let mut sink = BufWriter::new(File::create(file)?);
        sink.write_all(&header)?;
        match sealed_to {
            Some(_) => stream::encrypt(&key, MAGIC, body, &mut sink)?,
            None => drop(io::copy(&mut body, &mut sink)?),
        }
        Ok(sink.flush()?)
    }

    /// Reads a stranger's bytes. The package and the body go into new files in the folder `scratch`. It blocks.
    pub fn read(file: &Path, key: Option<&SealingSecret>, scratch: &Path) -> Result<Self, DossierError> {
        let file = File::open(file)?;
        check_length(file.metadata()?.len(), ("file", DOSSIER_BYTES_MAX))?;
        let mut source = BufReader::new(file.take(DOSSIER_BYTES_MAX));
        match (&array::<16>(&mut source)? == MAGIC, array(&mut source)?) {
            (true, [VERSION, CLEAR]) => Self::read_parts(source, scratch),
            (true, [VERSION, SEALED]) => {
                let key = stream_key(&mut source, key.ok_or(DossierError::Sealed)?)?;
                let mut clear = tempfile::tempfile_in(scratch)?;
                stream::decrypt(&key, MAGIC, source, &mut clear, || ErrorKind::UnexpectedEof.into())?;
                clear.rewind()?;
                Self::read_parts(BufReader::new(clear), scratch)
            }
            (true, [version, _]) if version != VERSION => Err(DossierError::Version(version)),
            _ => Err(DossierError::Malformed),
        }
    }

    fn read_parts(mut source: impl Read, scratch: &Path) -> Result<Self, DossierError> {
        let mut in_memory = |limit| -> Result<Option<Vec<u8>>, DossierError> {
            let mut bytes = Vec::new();
            Ok(copy_part(&mut source, limit, &mut bytes)?.then_some(bytes))
        };
        let mut dossier: Self =
            serde_json::from_slice(&in_memory(PARTS[0])?.ok_or(DossierError::Malformed)?)?;
        dossier.check_statement()?;
        (dossier.work, dossier.envelope) = (in_memory(PARTS[1])?, in_memory(PARTS[2])?);
        let mut on_disk = |limit: (&'static str, u64)| -> Result<Option<NamedTempFile>, DossierError> {
            let mut file = NamedTempFile::with_prefix_in(limit.0, scratch)?;
            Ok(copy_part(&mut source, limit, &mut file)?.then_some(file))
        };
        let (package, trajectory) = (on_disk(PARTS[3])?, on_disk(PARTS[4])?);
        if source.read(&mut [0])? != 0 {
            return Err(DossierError::Malformed);
        }
        let keep = |file: NamedTempFile| file.keep().map(|(_, path)| path).map_err(io::Error::from);
        (dossier.package, dossier.trajectory) =
            (package.map(keep).transpose()?, trajectory.map(keep).transpose()?);
        Ok(dossier)
    }

    fn check_statement(&self) -> Result<(), DossierError> {
        check_length(self.statement.len() as u64, ("statement", STATEMENT_BYTES_MAX as u64))
    }
}

/// Stands where sealed work has its job's id, so that a dossier's key never opens as a submission.
fn purpose() -> B256 {
    Digest::of(MAGIC).0.into()
}

fn stream_key(source: &mut impl Read, secret: &SealingSecret) -> Result<[u8; 32], DossierError> {
    let mut sealed = vec![0; u16::from_be_bytes(array(source)?).into()];
    source.read_exact(&mut sealed)?;
    let opened = Envelope::from_bytes(&sealed)
        .and_then(|envelope| envelope.open(purpose(), &envelope.key_for(purpose(), secret)?));
    match opened.map(<[u8; 32]>::try_from) {
        Ok(Ok(key)) => Ok(key),
        Err(SealError::NotARecipient(_)) => Err(DossierError::Sealed),
        _ => Err(DossierError::Malformed),
    }
}

fn array<const N: usize>(source: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).map(|()| bytes)
}

fn check_length(length: u64, (part, bytes_max): (&'static str, u64)) -> Result<(), DossierError> {
    if length == ABSENT || length <= bytes_max {
        Ok(())
    } else {
        Err(DossierError::TooLarge { part, bytes_max })
    }
}

/// Returns whether the part is there.
fn copy_part(
    source: &mut impl Read,
    limit: (&'static str, u64),
    sink: &mut impl Write,
) -> Result<bool, DossierError> {
    let length = u64::from_be_bytes(array(source)?);
    check_length(length, limit)?;
    if length != ABSENT && io::copy(&mut source.take(length), sink)? != length {
        return Err(DossierError::Malformed);
    }
    Ok(length != ABSENT)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::testing::deployment;

    #[test]
    fn a_dossier_comes_back_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let (scratch, file, package) = (folder.path(), folder.path().join("d"), folder.path().join("p"));
        let packed: Vec<u8> = (0..200_000u32).map(|at| (at % 251) as u8).collect();
        fs::write(&package, &packed).unwrap();
        let (work, statement) = (Some(Vec::new()), "A secret".into());
        let (package, trajectory) = (Some(package), Some(folder.path().join("t")));
        fs::write(folder.path().join("t"), "a body").unwrap();
        let dossier =
            Dossier { package, trajectory, work, statement, ..Dossier::new(deployment(), Terms::default()) };
        let [member, stranger] = [1, 2].map(|seed| SealingSecret::from_seed([seed; 32]));
        for sealed_to in [None, Some(&[member.public()][..])] {
            dossier.write(&file, sealed_to).unwrap();
            let read = Dossier::read(&file, Some(&member), scratch).unwrap();
            assert_eq!(fs::read(read.package.as_ref().unwrap()).unwrap(), packed);
            assert_eq!(fs::read(read.trajectory.as_ref().unwrap()).unwrap(), b"a body");
            let Dossier { package, trajectory, .. } = dossier.clone();
            assert_eq!(Dossier { package, trajectory, ..read }, dossier);
            let by_stranger = Dossier::read(&file, Some(&stranger), scratch);
            assert_eq!(matches!(by_stranger, Err(DossierError::Sealed)), sealed_to.is_some());

            let bytes = fs::read(&file).unwrap();
            assert_eq!(bytes.windows(8).any(|it| it == b"A secret"), sealed_to.is_none());
            let cut = [0, 17, 19, 100, 70_000, bytes.len() - 1].map(|length| bytes[..length].to_vec());
            for damaged in cut.into_iter().chain([[&bytes[..], &[0]].concat()]) {
                fs::write(&file, damaged).unwrap();
                assert!(matches!(Dossier::read(&file, Some(&member), scratch), Err(DossierError::Malformed)));
            }
        }
        fs::write(&file, [&MAGIC[..], &[VERSION, CLEAR], &(1u64 << 40).to_be_bytes()].concat()).unwrap();
        assert!(matches!(
            Dossier::read(&file, None, scratch),
            Err(DossierError::TooLarge { part: "record", .. })
        ));
        fs::write(&file, [&MAGIC[..], &[2, CLEAR]].concat()).unwrap();
        assert!(!Dossier::read(&file, None, scratch).unwrap_err().is_the_writers_fault());
    }
}
