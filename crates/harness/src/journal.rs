//! Takes every step of a run to its trail, and keeps what the user should be warned of.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use holdback_gateway::{Halt, Recorder};
use holdback_protocol::text::counted;
use holdback_protocol::trajectory::{Deed, Part, Parts};

use crate::Trail;

/// Kinds of trouble that are kept. The trajectory has them all.
const TROUBLES_MAX: usize = 8;
const NOTE_BYTES_MAX: usize = 400;

pub(crate) struct Journal {
    pub trail: Trail,
    troubles: Mutex<BTreeMap<Trouble, usize>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Refused { code: String, note: String },
    Unlisted { model: String },
    Unmetered,
    Answered { status: u16 },
}

impl Journal {
    pub fn new(trail: Trail) -> Self {
        Self { trail, troubles: Mutex::default() }
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(trouble, count): (&Trouble, &usize)| match trouble {
            Trouble::Refused { note, .. } => {
                format!("The gateway refused {}: {note}", counted(*count, "request"))
            }
            Trouble::Unlisted { model } => format!(
                "The cost of {} is an estimate: `{model}` is not in the price table. Give its prices with --prices FILE",
                counted(*count, "model call")
            ),
            Trouble::Unmetered => {
                format!(
                    "The cost of {} is an estimate from above: no answer said what was used",
                    counted(*count, "call")
                )
            }
            Trouble::Answered { status: 0 } => {
                format!("{} got no answer. Check the provider's address", counted(*count, "model call"))
            }
            Trouble::Answered { status } => format!(
                "{} got the status {status}{}",
                counted(*count, "model call"),
                if matches!(status, 401 | 403) { ". Check the key in Holdback's environment" } else { "" }
            ),
        };
        self.troubles().iter().map(warning).collect()
    }

    /// What the gateway said, if it refused a model call for want of a key.
    pub fn missing_key(&self) -> Option<String> {
        self.troubles().keys().find_map(|trouble| match trouble {
            Trouble::Refused { code, note } if code == "no_upstream" => Some(note.clone()),
            _ => None,
        })
    }

    fn troubles(&self) -> MutexGuard<'_, BTreeMap<Trouble, usize>> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recorder for Journal {
    fn record(&self, deed: Deed, parts: Parts) -> Result<(), Halt> {
        let is_lost =
            matches!(deed, Deed::Model { estimated: true, status, .. } if !(200..300).contains(&status));
        for trouble in Trouble::of(&deed, &parts).into_iter().chain(is_lost.then_some(Trouble::Unmetered)) {
            let mut troubles = self.troubles();
            if troubles.len() < TROUBLES_MAX || troubles.contains_key(&trouble) {
                *troubles.entry(trouble).or_default() += 1;
            }
        }
        self.trail.record(deed, parts).map_err(|error| Halt::Failed(error.to_string()))?;
        if self.trail.is_full() { Err(Halt::TrajectoryFull) } else { Ok(()) }
    }
}

impl Trouble {
    fn of(deed: &Deed, parts: &Parts) -> Option<Self> {
        let short =
            |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(NOTE_BYTES_MAX)]).into_owned();
        Some(match deed {
            Deed::Refused { code } => Self::Refused {
                code: code.clone(),
                note: short(parts.get(&Part::Note).map_or(code.as_bytes(), |it| it)),
            },
            Deed::Model { status, .. } if !(200..300).contains(status) => Self::Answered { status: *status },
            Deed::Model { priced_as: None, model, .. } => Self::Unlisted { model: short(model.as_bytes()) },
            Deed::Model { estimated: true, .. } | Deed::Gas { estimated: true, .. } => Self::Unmetered,
            _ => return None,
        })
    }
}
