//! An operator's list of the machines that it believes.

use holdback_protocol::text::{decode_lines, line_at};
use holdback_protocol::trajectory::Level;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::Problem;
use crate::measurement::{Measurement, Nitro, SevSnp, Tdx, Tpm};

const LIST_VERSION: u32 = 1;
/// About 8,000 of the longest entries.
const LIST_BYTES_MAX: usize = 4 << 20;
const SHOWN_CHARACTERS_MAX: usize = 120;

/// The measurements that an operator allows. The level `software` has none, and needs no entry.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    entries: Vec<(Level, Measurement)>,
}

#[derive(Deserialize)]
struct Head {
    version: Option<Spanned<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct List {
    #[serde(rename = "version")]
    _version: u32,
    tpm: Vec<Tpm>,
    tdx: Vec<Tdx>,
    sev_snp: Vec<SevSnp>,
    nitro: Vec<Nitro>,
}

impl Allowed {
    pub fn parse(toml: &[u8]) -> Result<Self, Problem> {
        if toml.len() > LIST_BYTES_MAX {
            return Err(Problem::new(
                "The list is larger than 4 MiB",
                "Check that this is the list of measurements",
            ));
        }
        let source = decode_lines(toml)
            .map_err(|line| at(line, "this line is neither UTF-8 nor UTF-16", "Save the file as UTF-8"))?;
        let begin = format!("Begin the file with `version = {LIST_VERSION}`");
        let version =
            read::<Head>(&source)?.version.ok_or_else(|| at(1, "the list has no version", &begin))?;
        if *version.get_ref() != LIST_VERSION {
            let problem = format!("this Holdback cannot read version {} of the list", version.get_ref());
            return Err(at(
                line_at(&source, version.span().start),
                &problem,
                &format!("{begin}, or upgrade"),
            ));
        }
        let List { tpm, tdx, sev_snp, nitro, .. } = read(&source)?;
        let mut entries = Vec::new();
        entries.extend(tpm.into_iter().map(|entry| (Level::Tpm, Measurement::Tpm(entry))));
        entries.extend(tdx.into_iter().map(|entry| (Level::Tdx, Measurement::Tdx(entry))));
        entries.extend(sev_snp.into_iter().map(|entry| (Level::SevSnp, Measurement::SevSnp(entry))));
        entries.extend(nitro.into_iter().map(|entry| (Level::Nitro, Measurement::Nitro(entry))));
        Ok(Self { entries })
    }

    /// The levels at which a run can be accepted, `software` first.
    pub fn levels(&self) -> Vec<Level> {
        let mut levels = vec![Level::Software];
        levels.extend(self.entries.iter().map(|(level, _)| *level));
        levels.dedup();
        levels
    }

    pub(crate) fn admit(&self, level: Level, found: &Measurement) -> Result<(), Problem> {
        let closest = self.entries.iter().filter_map(|(_, entry)| entry.unmet_by(found)).min_by_key(Vec::len);
        let why = match closest {
            Some(unmet) if unmet.is_empty() => return Ok(()),
            Some(unmet) => format!("it does not meet the closest entry's `{}`", unmet.join("`, `")),
            None => format!("that has no `[[{level}]]` entry"),
        };
        Err(Problem::new(
            format!("The {level} measurement is not on the operator's list: {why}"),
            "Run on a machine that is listed, or send the operator what `holdback attest` prints there",
        ))
    }
}

fn read<T: DeserializeOwned>(source: &str) -> Result<T, Problem> {
    const HINT: &str = "Write `version = 1`, then each entry under `[[tpm]]`, `[[tdx]]`, `[[sev_snp]]` or \
                        `[[nitro]]`, as `holdback attest` prints it";
    toml::from_str(source).map_err(|error| {
        let line = line_at(source, error.span().map_or(0, |span| span.start));
        let problem = error.message().replace("expected u32", "expected a number");
        let problem = problem.replace("expected u8", "expected a number up to 255");
        let written = source.lines().nth(line - 1).unwrap_or_default();
        at(line, &format!("{problem}, in `{}`", in_ascii(written)), HINT)
    })
}

/// Escaped, a no-break space or a curly quote from a web page can be seen.
fn in_ascii(line: &str) -> String {
    let escaped = |it: char| if it.is_ascii() { it.to_string() } else { it.escape_unicode().to_string() };
    line.chars().take(SHOWN_CHARACTERS_MAX).map(escaped).collect()
}

fn at(line: usize, problem: &str, hint: &str) -> Problem {
    Problem::new(format!("Line {line} of the list of measurements: {problem}"), hint)
}
