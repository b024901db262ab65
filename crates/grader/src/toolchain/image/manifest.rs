//! From a pinned digest to this platform's layers and variables. Docker's documents have the same shape as OCI's.

use std::collections::BTreeMap;
use std::io::Read;

use holdback_protocol::digest::Digest;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Flaw;
use super::layout::{Descriptor, INDEX, Layout, SAVE_AGAIN};

/// What registries accept for a manifest.
const DOCUMENT_BYTES_MAX: u64 = 4 << 20;
/// Docker stops at 127.
const LAYERS_MAX: usize = 256;
const INDEXES_MAX: usize = 8;
const LISTED_MAX: usize = 16;
const TAG: &str = "org.opencontainers.image.ref.name";

/// An index has `manifests`; a manifest has the other two.
#[derive(Default, Deserialize)]
struct Document {
    manifests: Option<Vec<Listed>>,
    config: Option<serde_json::Value>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(flatten)]
    blob: Descriptor,
    platform: Option<Platform>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Process>,
}

#[derive(Deserialize)]
struct Process {
    #[serde(rename = "Env")]
    env: Option<Vec<String>>,
}

pub(super) struct Contents {
    /// Lowest first.
    pub layers: Vec<Descriptor>,
    pub variables: BTreeMap<String, String>,
}

impl Platform {
    fn name(&self) -> String {
        format!("{}/{}", self.os, self.architecture)
    }
}

pub(super) fn this_platform() -> String {
    match std::env::consts::ARCH {
        "x86_64" => "linux/amd64".into(),
        "aarch64" => "linux/arm64".into(),
        same => format!("linux/{same}"),
    }
}

impl Contents {
    pub fn of(layout: &Layout, pinned: Digest) -> Result<Self, Flaw> {
        let no_image = || {
            Flaw::new(format!("{} has no image {pinned}", layout.place.display()), images_on_offer(layout))
        };
        let mut next =
            layout.find(pinned)?.filter(|it| it.size <= DOCUMENT_BYTES_MAX).ok_or_else(no_image)?;
        for _ in 0..=INDEXES_MAX {
            match serde_json::from_slice(&read(layout, &next)?).unwrap_or_default() {
                Document { manifests: Some(listed), layers: None, .. } => next = for_this_platform(&listed)?,
                Document { manifests: None, config: Some(config), layers: Some(layers) } => {
                    let config = serde_json::from_value(config).map_err(|_| no_image())?;
                    return Self::of_manifest(parse(layout, &config)?, layers);
                }
                _ => return Err(no_image()),
            }
        }
        Err(Flaw::too_large(format_args!("{INDEXES_MAX} indexes within each other")))
    }

    fn of_manifest(configuration: Configuration, layers: Vec<Descriptor>) -> Result<Self, Flaw> {
        if configuration.platform.name() != this_platform() {
            return Err(wrong_platform(&[configuration.platform.name()]));
        } else if layers.len() > LAYERS_MAX {
            return Err(Flaw::too_large(format_args!("{LAYERS_MAX} layers")));
        }
        let settings = configuration.config.and_then(|it| it.env).unwrap_or_default();
        let pairs = settings.iter().filter(|it| !it.contains('\0')).filter_map(|it| it.split_once('='));
        Ok(Self { layers, variables: pairs.map(|(name, value)| (name.into(), value.into())).collect() })
    }
}

/// The first that fits, as the specification asks. An entry that names no platform may fit any.
fn for_this_platform(listed: &[Listed]) -> Result<Descriptor, Flaw> {
    let platforms: Vec<Option<String>> =
        listed.iter().map(|it| it.platform.as_ref().map(Platform::name)).collect();
    let position = |wanted: Option<String>| platforms.iter().position(|it| *it == wanted);
    match position(Some(this_platform())).or_else(|| position(None)) {
        Some(index) => Ok(listed[index].blob),
        None => Err(wrong_platform(&platforms.into_iter().flatten().take(LISTED_MAX).collect::<Vec<_>>())),
    }
}

fn wrong_platform(offered: &[String]) -> Flaw {
    let here = this_platform();
    Flaw::new(
        format!("the image is for [{}], and this machine is {here}", offered.join(", ")),
        format!("Build or save the image for {here}"),
    )
}

fn images_on_offer(layout: &Layout) -> String {
    let index = layout.file(INDEX).ok().flatten().and_then(|file| {
        serde_json::from_reader::<_, Document>(std::io::BufReader::new(file.take(DOCUMENT_BYTES_MAX))).ok()
    });
    let listed = index.and_then(|it| it.manifests).unwrap_or_default();
    let describe = |it: &Listed| match it.annotations.as_ref().and_then(|notes| notes.get(TAG)) {
        Some(tag) => format!("{} ({tag})", it.blob.digest),
        None => it.blob.digest.to_string(),
    };
    if listed.is_empty() {
        return SAVE_AGAIN.into();
    }
    format!("It has {}", listed.iter().take(LISTED_MAX).map(describe).collect::<Vec<_>>().join(", "))
}

fn read(layout: &Layout, wanted: &Descriptor) -> Result<Vec<u8>, Flaw> {
    if wanted.size > DOCUMENT_BYTES_MAX {
        return Err(Flaw::too_large("4 MiB in one manifest, index or configuration"));
    }
    let (mut blob, mut bytes) = (layout.blob(wanted)?, Vec::new());
    blob.read_to_end(&mut bytes)?;
    blob.verify().map(|()| bytes)
}

fn parse<T: DeserializeOwned>(layout: &Layout, wanted: &Descriptor) -> Result<T, Flaw> {
    serde_json::from_slice(&read(layout, wanted)?).map_err(|error| {
        let problem = format!("the blob {} is no container image's configuration: {error}", wanted.digest);
        Flaw::new(problem, "Pin a container image, not another kind of artifact")
    })
}
