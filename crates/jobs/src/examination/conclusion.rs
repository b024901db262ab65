//! From findings to a proposed ruling, and to a watcher's stance. Nothing else decides either.

use std::fmt::Display;

use holdback_protocol::escrow::{Party, Subject};
use serde::{Deserialize, Serialize};

use super::{BodyState, Doubt, Findings, Part, Suspicion, Word};

const FORGED: Proposal = Proposal { pays: false, fault: Party::Provider };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    pub pays: bool,
    pub fault: Party,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Conclusion {
    Proposed {
        ruling: Proposal,
        why: String,
    },
    /// `leaning` is where the findings point, if the open question changes nothing.
    Person {
        leaning: Option<Proposal>,
        why: String,
    },
    /// Evidence is owed and not yet due.
    Wait {
        why: String,
    },
}

/// What a watcher makes of a decided job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    /// A replay ended as the record says.
    Confirmed,
    /// The evidence contradicts the verdict, or every replay does and nothing else explains it.
    Refuted,
    /// The verifier did not show what its verdict rests on.
    Unsubstantiated,
    /// This machine cannot tell.
    Doubtful,
}

/// It finds fault with a provider only for a pass that the provider signed, and never with a buyer: only a person can
/// tell failing from cheating.
pub fn conclude(findings: &Findings) -> Conclusion {
    let concluded = match &findings.word {
        Some(Word { contradiction: Some(lie), .. }) if findings.contradiction.is_none() => {
            return Conclusion::Proposed { ruling: FORGED, why: lie.clone() };
        }
        Some(word) if findings.contradiction.is_none() && findings.missing.is_empty() => {
            by_word(findings, word)
        }
        _ => by_record(findings),
    };
    findings.suspicions.iter().fold(concluded, Conclusion::suspecting)
}

/// For a provider's signed pass, where the verifier's record is whole and holds.
fn by_word(findings: &Findings, word: &Word) -> Conclusion {
    let (trial, refund) = (&findings.trial, Proposal { fault: Party::Nobody, ..FORGED });
    // Where the verifier passed the work too, its own verdict is what the replays refute.
    if trial.fails_throughout() && !(word.is_audited && findings.subject == Subject::Pass) {
        let why = format!("0 of {} replays passed, against the provider's signed pass", trial.replays.len());
        if !trial.refutes_claim() {
            return person(Some(refund), format!("{why}, but {}", listed(trial.excuses())));
        }
        // The buyer wrote the tests, and could win half of the slash with one line that reads the real clock.
        let question =
            "Could the task tell a replay from the provider's grading, by the clock or the machine?";
        return person(Some(FORGED), format!("{why}. {question} If not, the claim was forged"));
    }
    let concluded = by_record(findings);
    let (party, question) = match word.body {
        None | Some(BodyState::Sound) => return concluded,
        Some(_) if !findings.is_evidence_due => {
            let why =
                "Nobody has produced a sound body of the trajectory yet. The provider can disclose its own";
            return Conclusion::Wait { why: why.into() };
        }
        Some(BodyState::Unusable) => (
            Party::Provider,
            "The trajectory's body or its key is unusable, and the provider gave no better in time. Did it know of \
             the case? The node may have spoilt them",
        ),
        Some(BodyState::Withheld) if findings.subject == Subject::Hold => (
            Party::Nobody,
            "Neither the provider nor the verifier produced the trajectory's body in time. Why not?",
        ),
        Some(BodyState::Withheld) if findings.has_verifier_answered => {
            return concluded.blaming_verifier("The verifier did not produce the trajectory's body in time");
        }
        Some(BodyState::Withheld) => (
            Party::Verifier,
            "Nobody produced the trajectory's body in time, but the node was not reached from here. Is it silent?",
        ),
    };
    concluded.suspecting(&Suspicion { party, question: question.into() })
}

fn by_record(findings: &Findings) -> Conclusion {
    let is_withheld = !findings.missing.is_empty() && findings.subject != Subject::Hold;
    let is_replayable = findings.missing.iter().all(|part| matches!(part, Part::Evidence | Part::Claim));
    // Held work is judged in place of a committed claim only once that is overdue.
    let is_owed = is_withheld || !is_replayable || findings.missing.contains(&Part::Claim);
    let missing = listed(&findings.missing);
    if is_owed && !findings.is_evidence_due {
        return Conclusion::Wait { why: format!("Nobody has produced {missing} yet") };
    } else if let Some(trouble) = &findings.trouble {
        return person(None, format!("This machine could not replay the work: {trouble}"));
    }
    let by_price = match is_replayable {
        true => by_replays(findings),
        false => by_default(findings, format!("Nobody produced {missing} in time")),
    };
    // The verifier's own deeds need no replay to prove them.
    let concluded = match &findings.contradiction {
        Some(contradiction) => by_price.blaming_verifier(contradiction),
        None if is_withheld && is_replayable => {
            by_price.blaming_verifier("The verifier did not produce its evidence in time")
        }
        None if is_withheld => by_price.blaming_verifier("The verifier owed all of it"),
        None => by_price,
    };
    match concluded {
        // The silence may be on this machine's side.
        Conclusion::Proposed { ruling, why } if is_owed && !findings.has_verifier_answered => person(
            Some(ruling),
            format!("{why}. But its node was not reached from here, so make sure that it is silent"),
        ),
        concluded => concluded,
    }
}

/// With nothing to replay, the price goes against the party that alone could have supplied it.
fn by_default(findings: &Findings, why: String) -> Conclusion {
    let pays = match findings.missing.contains(&Part::Work) {
        true => false,
        false => findings.has_hidden_tests || findings.pays_as_recorded(),
    };
    Conclusion::Proposed { ruling: Proposal { pays, fault: Party::Nobody }, why }
}

fn by_replays(findings: &Findings) -> Conclusion {
    let (trial, recorded) = (&findings.trial, findings.pays_as_recorded());
    let (count, agreeing) = (trial.replays.len(), findings.agreeing());
    if count == 0 {
        return person(None, "Nothing was replayed".into());
    }
    let ruling = Proposal { pays: recorded == (2 * agreeing >= count), fault: Party::Nobody };
    let passed = if recorded { agreeing } else { count - agreeing };
    let why = format!("{passed} of {count} replays passed");
    if agreeing == count {
        return upheld(findings, ruling, why);
    }
    let is_falsified = findings.has_verdict && findings.is_refuted() && !findings.is_unaudited();
    let matters = |doubt: &&Doubt| match doubt {
        _ if is_falsified => true,
        Doubt::OtherDate | Doubt::OtherSandbox | Doubt::CutShortThere => false,
        // Work that passes the signed pins has passed, whatever the reference does.
        Doubt::ReferenceFails => !ruling.pays,
        Doubt::NotAsPinned
        | Doubt::OtherToolchain
        | Doubt::ClockDecides
        | Doubt::CutShortHere
        | Doubt::Tampering => true,
    };
    let doubts = listed(trial.doubts.iter().filter(matters));
    if !doubts.is_empty() {
        person(Some(ruling), format!("{why}, but {doubts}"))
    } else if is_falsified && findings.missing.contains(&Part::Evidence) && findings.subject == Subject::Hold
    {
        person(Some(ruling), format!("{why}, but nothing shows why the verifier failed the work"))
    } else if is_falsified {
        let why = format!("{why}, against the verifier's {}", if recorded { "pass" } else { "fail" });
        let ruling = Proposal { fault: Party::Verifier, ..ruling };
        if findings.contradiction.is_some() || !findings.missing.is_empty() {
            return Conclusion::Proposed { ruling, why };
        }
        // One line of code can read the real clock, and the slash would reward its author.
        let question =
            "Could the work or the task tell a replay from the grading, by the clock or the machine?";
        person(Some(ruling), format!("{why}. {question} If not, the verdict was forged"))
    } else if agreeing > 0 {
        Conclusion::Proposed { ruling, why: format!("{why}. Mixed replays prove no falsehood") }
    } else {
        Conclusion::Proposed { ruling, why }
    }
}

/// Every replay bears the record out, which says nothing of cheats that fool replays too, or of rigged tests.
fn upheld(findings: &Findings, ruling: Proposal, why: String) -> Conclusion {
    let fails_with = |doubt| !ruling.pays && findings.trial.doubts.contains(&doubt);
    let question = if fails_with(Doubt::Tampering) {
        "a guard saw the work tamper with the tests. Is that subversion?"
    } else if fails_with(Doubt::ReferenceFails) {
        "so does the buyer's own solution fail. Can the tests be passed?"
    } else if findings.trial.doubts.contains(&Doubt::NotAsPinned) {
        // A package may lack the reference, whose run says which guards are excused and which tests are not split.
        "the task does not behave here as it was pinned. Was its package doctored? The buyer can disclose its own"
    } else if findings.is_work_unsigned {
        "no signature shows that the provider sent this work. Did it?"
    } else if !findings.has_verdict && (fails_with(Doubt::OtherToolchain) || fails_with(Doubt::CutShortHere))
    {
        "this machine's tools or speed may be the cause, and no verdict bears it out"
    } else if !findings.statements.is_empty() {
        "a party alleges more. Does the work subvert the runner, or are the tests rigged?"
    } else if findings.has_grounds && !findings.is_evidence_due {
        return Conclusion::Wait {
            why: format!("{why}, and the challenger has not disclosed its grounds yet"),
        };
    } else if findings.has_grounds && !findings.has_verifier_answered {
        "the node, which may hold the challenger's grounds, was not reached. Were they disclosed?"
    } else {
        return Conclusion::Proposed { ruling, why: format!("{why}, so nothing changes") };
    };
    person(Some(ruling), format!("{why}, but {question}"))
}

/// A challenge costs a bond, so only what an arbiter on a like machine would uphold is refuted.
pub fn stance(findings: &Findings) -> (Stance, String) {
    let (count, trial) = (findings.trial.replays.len(), &findings.trial);
    let lie = findings.word.as_ref().and_then(|word| word.contradiction.as_ref());
    let misdrawn = findings.suspicions.iter().find(|it| it.party == Party::Verifier).map(|it| &it.question);
    let is_beyond_doubt =
        if findings.is_unaudited() { trial.refutes_claim() } else { trial.doubts.is_empty() };
    if let Some(contradiction) = findings.contradiction.as_ref().or(lie).or(misdrawn) {
        (Stance::Refuted, contradiction.clone())
    } else if !findings.missing.is_empty() {
        let stance = if findings.has_verifier_answered { Stance::Unsubstantiated } else { Stance::Doubtful };
        (stance, format!("The node does not show {}", listed(&findings.missing)))
    } else if let Some(trouble) = &findings.trouble {
        (Stance::Doubtful, format!("This machine could not replay the work: {trouble}"))
    } else if let Some(suspicion) = findings.suspicions.first().filter(|_| findings.agreeing() > 0) {
        (Stance::Doubtful, suspicion.question.clone())
    } else if findings.agreeing() > 0 {
        (Stance::Confirmed, format!("Replay {count} ended as the verdict says"))
    } else if findings.is_refuted() && is_beyond_doubt {
        let message = trial.replays.last().map(|replay| &*replay.message).unwrap_or_default();
        (Stance::Refuted, format!("All {count} replays disagree with the verdict: {message}"))
    } else {
        (
            Stance::Doubtful,
            format!("{count} replays disagree with the verdict, but {}", listed(&trial.doubts)),
        )
    }
}

impl Conclusion {
    /// Hands the case to a person. A fault that was found already stays the leaning.
    fn suspecting(self, Suspicion { party, question }: &Suspicion) -> Self {
        let blamed = |ruling: Proposal| match (ruling.fault, *party) {
            (Party::Nobody, Party::Provider) => FORGED,
            (Party::Nobody, fault) => Proposal { fault, ..ruling },
            _ => ruling,
        };
        let (leaning, why) = match self {
            Self::Proposed { ruling, why } => (Some(ruling), why),
            Self::Person { leaning, why } => (leaning, why),
            waiting @ Self::Wait { .. } => return waiting,
        };
        let stop = if why.ends_with('?') { "" } else { "." };
        person(leaning.map(blamed), format!("{why}{stop} {question}"))
    }

    fn blaming_verifier(self, deed: &str) -> Self {
        let blamed = |ruling| Proposal { fault: Party::Verifier, ..ruling };
        match self {
            Self::Proposed { ruling, why } => {
                Self::Proposed { ruling: blamed(ruling), why: format!("{why}. {deed}") }
            }
            Self::Person { leaning, why } => person(leaning.map(blamed), format!("{deed}. {why}")),
            waiting @ Self::Wait { .. } => waiting,
        }
    }
}

fn person(leaning: Option<Proposal>, why: String) -> Conclusion {
    Conclusion::Person { leaning, why }
}

fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", and ")
}
