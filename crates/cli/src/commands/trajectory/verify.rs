//! `holdback trajectory verify`: check a summary, an extract or a whole body, and say what that shows.

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_attest::{Allowed, Attested};
use holdback_harness::{ReadError, Vetted, files, vet_body};
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::{IssuerKey, strict_json};
use holdback_protocol::text::{self, counted, printable};
use holdback_protocol::trajectory::{EXTRACT_BYTES_MAX, Extract, Flaw, Level, Seal, Shown};
use holdback_protocol::verdict::{Decision, ReasonCode};
use serde_json::{Value, json};

use super::disclose::Disclosure;
use super::show::stopped;
use super::source::{Source, start_of};
use crate::commands::exit_code;
use crate::layout::{headline, name_of};
use crate::terminal::{self, hinted};

/// Check a run's folder or body, an extract, or a summary
///
/// Exits 0 if it holds, 1 if it does not, and 2 if it could not be checked.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Fail unless this key recorded the run. Repeat it for several
    #[arg(long, value_name = "KEY")]
    trust: Vec<IssuerKey>,
    /// Fail unless a machine on this list attests the run
    #[arg(long, value_name = "FILE")]
    measurements: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// The inner error is what is wrong with the trajectory.
type Checked<T> = anyhow::Result<Result<T, String>>;

pub struct Sound {
    seal: Seal,
    disclosure: Disclosure,
    steps_checked: u64,
    /// Of an extract.
    pub shown: Vec<Shown>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let sound = match arguments.source.unless_body()? {
        None => whole(&arguments.source)?,
        Some(bytes) => disclosed(&arguments.source, &bytes)?,
    };
    let vouched = match sound {
        Ok(sound) => attestation(arguments, &sound.seal)?.map(|attested| (sound, attested)),
        Err(problem) => Err(problem),
    };
    match &vouched {
        Ok((sound, attested)) if arguments.json => terminal::print_json(&json!({
            "verified": true, "disclosure": sound.disclosure, "steps_checked": sound.steps_checked,
            "summary": sound.seal.summary, "attestation": attested.level, "measurement": attested.measurement,
        }))?,
        Ok((sound, attested)) => terminal::print(&report(arguments, sound, attested)),
        Err(problem) if arguments.json => {
            terminal::print_json(&json!({"verified": false, "problem": problem}))?
        }
        Err(problem) => terminal::print(&format!("FAILED: {}", printable(problem))),
    }
    Ok(exit_code(vouched.is_ok()))
}

fn flawed<T>(flaw: Flaw) -> Checked<T> {
    match flaw {
        Flaw::Version(_) => {
            Err(hinted("unsupported", format!("Of this trajectory, {flaw}"), "Upgrade Holdback"))
        }
        _ => Ok(Err(flaw.to_string())),
    }
}

fn whole(source: &Source) -> Checked<Sound> {
    let Vetted { body, has_the_patch, mispriced } = match vet_body(&source.body(), &source.key()?, &[]) {
        Ok(vetted) => vetted,
        Err(ReadError::Flaw(flaw)) => return flawed(flaw),
        Err(error) => return Err(source.refuse(&error)),
    };
    Ok(match (mispriced, body.extract) {
        (Some(number), _) => Err(format!("step {number} counts other usage than its recorded reply gives")),
        (None, Some(_)) if !has_the_patch => Err("no step made the patch that the summary names".into()),
        (None, Some(Extract { seal, .. })) => match stray_file(source, &seal)? {
            Some(name) => Err(format!("the folder's {name} is not this run's")),
            None => Ok(Sound {
                seal,
                disclosure: Disclosure::Everything,
                steps_checked: body.steps,
                shown: Vec::new(),
            }),
        },
        (None, None) => Err(format!(
            "the run has no end and no signature: it crashed, or was cut short. What is there holds: {}, {}",
            counted(body.steps as usize, "step"),
            body.totals.usd
        )),
    })
}

/// Of those that a run leaves beside its body, if a folder was named.
fn stray_file(source: &Source, seal: &Seal) -> anyhow::Result<Option<&'static str>> {
    for name in [files::PATCH, files::SUMMARY, files::EXTRACT]
        .into_iter()
        .filter(|name| source.path.join(name).exists())
    {
        let bytes = start_of(&source.path.join(name), EXTRACT_BYTES_MAX + 1)?;
        let is_its_own = match name {
            files::PATCH => Digest::of(&bytes) == seal.summary.submission,
            _ => matches!(disclosed(source, &bytes), Ok(Ok(sound)) if sound.seal == *seal),
        };
        if !is_its_own {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

pub fn disclosed(source: &Source, bytes: &[u8]) -> Checked<Sound> {
    let other = |why: &str| {
        let problem = format!("{} is no trajectory, extract or summary: {why}", source.body().display());
        hinted("trajectory_invalid", problem, "For a receipt, use `holdback verify`")
    };
    if bytes.len() > EXTRACT_BYTES_MAX {
        return Err(other("it is over 32 MiB"));
    }
    let bytes = text::to_utf8_bytes(bytes);
    let shape: Value = serde_json::from_slice(&bytes).map_err(|error| other(&error.to_string()))?;
    let seal = shape.get("seal").unwrap_or(&shape);
    match seal
        .pointer("/summary/version")
        .map(|version| version.as_u64().and_then(|it| u32::try_from(it).ok()))
    {
        None => return Err(other("it has no summary")),
        Some(Some(later @ 2..)) => return flawed(Flaw::Version(later)),
        Some(_) => {}
    }
    let read = if let Err(error) = strict_json(&bytes) {
        Err(error)
    } else if shape.get("seal").is_some() {
        serde_json::from_slice(&bytes).map(|extract: Extract| {
            let (checked, steps_checked) = (extract.check(), extract.shown.len() as u64);
            checked.map(|()| Sound {
                seal: extract.seal,
                disclosure: Disclosure::Outcome,
                steps_checked,
                shown: extract.shown,
            })
        })
    } else {
        serde_json::from_slice(&bytes).map(|seal: Seal| {
            seal.check().map(|()| Sound {
                seal,
                disclosure: Disclosure::Totals,
                steps_checked: 0,
                shown: Vec::new(),
            })
        })
    };
    match read {
        Ok(checked) => checked.map_or_else(flawed, |sound| Ok(Ok(sound))),
        Err(error) => Ok(Err(format!("it is damaged: {error}"))),
    }
}

fn attestation(arguments: &Arguments, seal: &Seal) -> Checked<Attested> {
    let (recorder, now) = (seal.summary.recorder, holdback_jobs::system_time());
    if !arguments.trust.is_empty() && !arguments.trust.contains(&recorder) {
        return Ok(Err(format!("it was recorded by {recorder}, which is not a key that you trust")));
    }
    let Some(file) = &arguments.measurements else {
        return Ok(holdback_attest::examine(seal, now).map_err(|refusal| refusal.problem));
    };
    let allowed = Allowed::parse(&start_of(file, EXTRACT_BYTES_MAX)?).map_err(|refusal| {
        hinted("measurements_invalid", format!("{}: {}", file.display(), refusal.problem), refusal.hint)
    })?;
    if seal.attestation.level() == Level::Software {
        return Ok(Err("no machine attests it: there is only the recorder's key".into()));
    }
    Ok(holdback_attest::verify(seal, &allowed, now).map_err(|refusal| refusal.problem))
}

pub fn outcome(verdict: Option<(Decision, ReasonCode)>) -> String {
    verdict.map_or("not graded".into(), |(decision, reason)| {
        format!("{} ({})", headline(decision), name_of(reason))
    })
}

fn report(arguments: &Arguments, sound: &Sound, attested: &Attested) -> String {
    let summary = &sound.seal.summary;
    let (totals, steps) = (summary.totals, counted(summary.steps as usize, "step"));
    let checked = match sound.disclosure {
        Disclosure::Totals => format!("the signature on the summary, but none of its {steps}"),
        Disclosure::Outcome => {
            format!("the signature, and the place of {} of its {steps}", sound.steps_checked)
        }
        Disclosure::Everything => {
            format!("the signature, all {steps}, and each cost against its recorded reply")
        }
    };
    let bounds = match totals.estimated {
        0 => String::new(),
        count => format!(", {count} of the costs estimated"),
    };
    let trusted = if arguments.trust.is_empty() { ", which you have not named with --trust" } else { "" };
    let machine = match &attested.measurement {
        None => "a key, and no more: its holder could have made the run up".to_owned(),
        Some(measurement) if arguments.measurements.is_some() => {
            format!("{measurement}, which is on your list")
        }
        Some(measurement) => format!("{measurement}. That says little until --measurements allows it"),
    };
    format!(
        "VERIFIED\n\nChecked      {checked}\nVerdict      {}, by the recorder's word\nAgent        {}\n\
         Cost         {} in {}{bounds}\nRoot         {}\nRecorder     {}{trusted}\nAttestation  {}: {}",
        outcome(summary.verdict),
        stopped(summary.stop),
        totals.usd,
        counted(totals.model_calls as usize, "model call"),
        summary.root,
        summary.recorder,
        attested.level,
        printable(&machine),
    )
}
