//! The rules of `docs/disputes.md`, held against `conclude` and `stance`.

use holdback_protocol::escrow::{Party, Subject};
use holdback_protocol::verdict::ReasonCode;

use super::*;

mod claims;

const DOUBTS: [Doubt; 9] = [
    Doubt::ClockDecides,
    Doubt::OtherToolchain,
    Doubt::OtherSandbox,
    Doubt::OtherDate,
    Doubt::NotAsPinned,
    Doubt::ReferenceFails,
    Doubt::CutShortHere,
    Doubt::CutShortThere,
    Doubt::Tampering,
];

/// `replays` has a `p` for each pass and an `f` for each fail.
fn found(subject: Subject, replays: &str) -> Findings {
    let replay = |letter| Replay {
        passed: letter == 'p',
        reason: if letter == 'p' { ReasonCode::TestsPassed } else { ReasonCode::TestsFailed },
        message: String::new(),
        failures: Vec::new(),
        guards: Vec::new(),
    };
    Findings {
        version: FINDINGS_VERSION,
        job: Default::default(),
        subject,
        has_verdict: subject != Subject::Hold,
        is_evidence_due: false,
        has_verifier_answered: true,
        has_grounds: false,
        has_hidden_tests: false,
        missing: Default::default(),
        contradiction: None,
        word: None,
        suspicions: Vec::new(),
        is_work_unsigned: false,
        trouble: None,
        trial: Trial { replays: replays.chars().map(replay).collect(), ..Trial::default() },
        statements: Vec::new(),
        set_aside: Vec::new(),
    }
}

fn doubting(mut findings: Findings, doubt: Doubt) -> Findings {
    findings.trial.doubts.insert(doubt);
    findings
}

fn lacking(subject: Subject, replays: &str, parts: &[Part]) -> Findings {
    Findings { missing: parts.iter().copied().collect(), is_evidence_due: true, ..found(subject, replays) }
}

/// As `pay nobody`, `refund verifier`, `person`, `person to slash`, `person to slash the provider` or `wait`.
fn outcome(findings: &Findings) -> String {
    match conclude(findings) {
        Conclusion::Proposed { ruling: Proposal { pays, fault }, .. } => {
            format!("{} {fault:?}", if pays { "pay" } else { "refund" }).to_lowercase()
        }
        Conclusion::Person { leaning: Some(Proposal { fault: Party::Verifier, .. }), .. }
            if findings.missing.is_empty() =>
        {
            "person to slash".into()
        }
        Conclusion::Person { leaning: Some(Proposal { pays: false, fault: Party::Provider }), .. } => {
            "person to slash the provider".into()
        }
        Conclusion::Person { .. } => "person".into(),
        Conclusion::Wait { .. } => "wait".into(),
    }
}

#[test]
fn only_repeated_replays_that_all_disagree_have_a_person_slash_the_verifier() {
    for (subject, replays, expected) in [
        (Subject::Pass, "ppp", "pay nobody"),
        (Subject::Pass, "fff", "person to slash"),
        (Subject::Pass, "ff", "refund nobody"),
        (Subject::Pass, "fffffffffp", "refund nobody"),
        (Subject::Pass, "fpfp", "pay nobody"),
        (Subject::Fail, "fff", "refund nobody"),
        (Subject::Fail, "ppp", "person to slash"),
        (Subject::Fail, "ppf", "pay nobody"),
        (Subject::Fail, "pfpf", "refund nobody"),
        (Subject::Hold, "ppp", "pay nobody"),
        (Subject::Hold, "fff", "refund nobody"),
        (Subject::Pass, "", "person"),
    ] {
        assert_eq!(outcome(&found(subject, replays)), expected, "{subject:?} {replays}");
    }
}

#[test]
fn a_hold_blames_the_verifier_for_a_false_fail_whose_evidence_is_there() {
    let failed = Findings { has_verdict: true, ..found(Subject::Hold, "ppp") };
    assert_eq!(outcome(&failed), "person to slash");
    assert_eq!(outcome(&Findings { missing: [Part::Evidence].into(), ..failed }), "person");
}

#[test]
fn any_doubt_or_trouble_keeps_replays_from_slashing_and_from_being_bet_on() {
    for (subject, replays) in [(Subject::Pass, "fff"), (Subject::Fail, "ppp")] {
        assert_eq!(stance(&found(subject, replays)).0, Stance::Refuted);
        let troubled = Findings { trouble: Some("no sandbox".into()), ..found(subject, "") };
        for findings in DOUBTS.map(|doubt| doubting(found(subject, replays), doubt)).iter().chain([&troubled])
        {
            let Conclusion::Person { leaning, .. } = conclude(findings) else { panic!("{findings:?}") };
            assert!(leaning.is_none_or(|leaning| leaning.fault == Party::Nobody), "{findings:?}");
            assert_eq!(stance(findings).0, Stance::Doubtful);
        }
    }
}

#[test]
fn another_toolchain_moves_no_price_by_itself() {
    for (subject, replays, expected) in [
        (Subject::Pass, "ppp", "pay nobody"),
        (Subject::Pass, "ffp", "person"),
        (Subject::Hold, "ppp", "person"),
        (Subject::Hold, "fff", "person"),
    ] {
        assert_eq!(outcome(&doubting(found(subject, replays), Doubt::OtherToolchain)), expected, "{replays}");
    }
}

#[test]
fn a_package_that_is_not_as_pinned_decides_nothing() {
    for subject in [Subject::Pass, Subject::Fail, Subject::Hold] {
        for replays in ["ppp", "ppf", "pff", "fff"] {
            let findings = doubting(found(subject, replays), Doubt::NotAsPinned);
            assert_eq!(outcome(&findings), "person", "{subject:?} {replays}");
        }
    }
}

#[test]
fn a_contradiction_blames_the_verifier_and_replays_still_decide_the_price() {
    for (replays, expected) in
        [("ppp", "pay verifier"), ("ffp", "refund verifier"), ("fff", "refund verifier")]
    {
        let findings =
            Findings { contradiction: Some("a test failed".into()), ..found(Subject::Pass, replays) };
        assert_eq!((outcome(&findings), stance(&findings).0), (expected.into(), Stance::Refuted));
    }
}

#[test]
fn cheats_and_rigged_tests_go_to_a_person() {
    let statements = vec![Statement { dossier: "the buyer's".into(), text: "It reads the answers".into() }];
    for findings in [
        Findings { statements: statements.clone(), ..found(Subject::Pass, "ppp") },
        Findings { statements, ..found(Subject::Fail, "fff") },
        Findings { is_work_unsigned: true, ..found(Subject::Fail, "fff") },
        doubting(found(Subject::Fail, "fff"), Doubt::Tampering),
        doubting(found(Subject::Fail, "fff"), Doubt::ReferenceFails),
    ] {
        assert_eq!(outcome(&findings), "person", "{findings:?}");
    }
}

#[test]
fn grounds_are_awaited_until_they_are_due() {
    let alleged = Findings { has_grounds: true, ..found(Subject::Pass, "ppp") };
    assert_eq!(outcome(&alleged), "wait");
    let due = Findings { is_evidence_due: true, ..alleged };
    assert_eq!(outcome(&due), "pay nobody");
    assert_eq!(outcome(&Findings { has_verifier_answered: false, ..due }), "person");
}

#[test]
fn missing_evidence_counts_against_whoever_owed_it_once_it_is_due_and_was_asked_for() {
    let hidden = |findings| Findings { has_hidden_tests: true, ..findings };
    for (findings, expected) in [
        (lacking(Subject::Pass, "", &[Part::Work, Part::Evidence]), "refund verifier"),
        (lacking(Subject::Pass, "ppp", &[Part::Evidence]), "pay verifier"),
        (lacking(Subject::Pass, "fff", &[Part::Evidence]), "refund verifier"),
        (lacking(Subject::Pass, "", &[Part::Task]), "pay verifier"),
        (lacking(Subject::Fail, "fff", &[Part::Evidence]), "refund verifier"),
        (lacking(Subject::Fail, "", &[Part::Task]), "refund verifier"),
        (hidden(lacking(Subject::Fail, "", &[Part::Task])), "pay verifier"),
        (lacking(Subject::Hold, "", &[Part::Task]), "refund nobody"),
        (hidden(lacking(Subject::Hold, "", &[Part::Task])), "pay nobody"),
        (hidden(lacking(Subject::Hold, "", &[Part::Task, Part::Work])), "refund nobody"),
    ] {
        assert_eq!(outcome(&findings), expected, "{findings:?}");
        assert_eq!(stance(&findings).0, Stance::Unsubstantiated);
        assert_eq!(outcome(&Findings { is_evidence_due: false, ..findings.clone() }), "wait");
        let unreached = Findings { has_verifier_answered: false, ..findings };
        assert_eq!((outcome(&unreached), stance(&unreached).0), ("person".into(), Stance::Doubtful));
    }
}

#[test]
fn a_watcher_leaves_a_flaky_result_alone() {
    assert_eq!(stance(&found(Subject::Pass, "ffffp")).0, Stance::Confirmed);
    assert_eq!(stance(&found(Subject::Fail, "ppf")).0, Stance::Confirmed);
}
