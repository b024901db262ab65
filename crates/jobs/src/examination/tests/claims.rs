//! The rules for a pass that a provider signed.

use super::*;

const SLASH: &str = "person to slash the provider";
/// An audited fail, a pass with no audit, and a hold on a committed claim.
const CASES: [Subject; 3] = [Subject::Fail, Subject::Pass, Subject::Hold];

fn vouched(subject: Subject, replays: &str) -> Findings {
    let word =
        Word { is_audited: subject == Subject::Fail, contradiction: None, body: Some(BodyState::Sound) };
    Findings { word: Some(word), ..found(subject, replays) }
}

fn with_word(mut findings: Findings, change: impl FnOnce(&mut Word)) -> Findings {
    change(findings.word.as_mut().unwrap());
    findings
}

#[test]
fn only_replays_that_all_fail_have_a_person_slash_the_provider() {
    for (subject, replays, expected) in [
        (Subject::Fail, "fff", SLASH),
        (Subject::Fail, "ff", "refund nobody"),
        (Subject::Fail, "fffffffffp", "refund nobody"),
        (Subject::Fail, "ppp", "person to slash"),
        (Subject::Pass, "fff", SLASH),
        (Subject::Pass, "ffp", "refund nobody"),
        (Subject::Pass, "ppp", "pay nobody"),
        (Subject::Hold, "fff", SLASH),
        (Subject::Hold, "ppp", "pay nobody"),
    ] {
        assert_eq!(outcome(&vouched(subject, replays)), expected, "{subject:?} {replays}");
    }
    let audited = with_word(vouched(Subject::Pass, "fff"), |word| word.is_audited = true);
    assert_eq!(outcome(&audited), "person to slash", "the verifier passed it too");
}

#[test]
fn a_doubt_speaks_for_the_provider_unless_a_forger_could_raise_it() {
    for (subject, doubt) in CASES.into_iter().flat_map(|subject| DOUBTS.map(|doubt| (subject, doubt))) {
        let findings = doubting(vouched(subject, "fff"), doubt);
        let is_the_forgers = matches!(doubt, Doubt::OtherSandbox | Doubt::CutShortThere | Doubt::Tampering);
        assert_eq!(
            outcome(&findings),
            if is_the_forgers { SLASH } else { "person" },
            "{subject:?} {doubt:?}"
        );
        assert_eq!(findings.trial.refutes_claim(), is_the_forgers);
        if subject == Subject::Pass {
            assert_eq!(stance(&findings).0, if is_the_forgers { Stance::Refuted } else { Stance::Doubtful });
        }
    }
}

#[test]
fn work_that_hangs_or_comes_at_midnight_is_no_way_out() {
    for (passes, expected) in [(false, SLASH), (true, "person")] {
        let mut hanging = doubting(vouched(Subject::Fail, "fff"), Doubt::CutShortHere);
        hanging.trial.passes_with_more_time = Some(passes);
        assert_eq!(outcome(&hanging), expected);
    }
    let mut late = doubting(vouched(Subject::Fail, "fff"), Doubt::OtherDate);
    late.trial.reference_passes = Some(true);
    assert_eq!(outcome(&late), SLASH);
}

#[test]
fn a_call_that_replays_were_not_shown_accuses_nobody() {
    for subject in CASES {
        let mut findings = vouched(subject, "fff");
        findings.trial.replays.iter_mut().for_each(|replay| replay.reason = ReasonCode::CallMissing);
        assert_eq!((outcome(&findings), findings.trial.refutes_claim()), ("refund nobody".into(), false));
    }
}

#[test]
fn a_claim_that_contradicts_itself_needs_no_replay_and_no_person() {
    for subject in CASES {
        let lying = with_word(vouched(subject, ""), |word| word.contradiction = Some("other changes".into()));
        let lying = Findings { trouble: Some("no sandbox".into()), ..lying };
        assert_eq!((outcome(&lying), stance(&lying).0), ("refund provider".into(), Stance::Refuted));
    }
}

#[test]
fn a_verifier_that_broke_the_draw_is_at_fault_however_replays_end() {
    for (replays, expected) in [("fff", "refund verifier"), ("ppp", "pay verifier")] {
        let findings =
            Findings { contradiction: Some("It was drawn".into()), ..vouched(Subject::Pass, replays) };
        assert_eq!(outcome(&findings), expected);
    }
}

#[test]
fn a_body_that_is_not_sound_when_due_counts_against_whoever_owed_it() {
    for (subject, body, expected) in [
        (Subject::Pass, BodyState::Withheld, "pay verifier"),
        (Subject::Hold, BodyState::Withheld, "person"),
        (Subject::Pass, BodyState::Unusable, SLASH),
        (Subject::Hold, BodyState::Unusable, SLASH),
    ] {
        let early = with_word(vouched(subject, "ppp"), |word| word.body = Some(body));
        assert_eq!(outcome(&early), "wait");
        let due = Findings { is_evidence_due: true, ..early };
        assert_eq!(outcome(&due), expected, "{subject:?} {body:?}");
        assert!(outcome(&Findings { has_verifier_answered: false, ..due }).starts_with("person"));
    }
    let spoilt = with_word(vouched(Subject::Fail, "ppp"), |word| word.body = Some(BodyState::Unusable));
    let due = Findings { is_evidence_due: true, ..spoilt };
    assert_eq!(outcome(&due), "person to slash", "a verifier cannot shift a false fail by spoiling the body");
}

#[test]
fn held_work_stands_in_for_a_committed_claim_only_once_that_is_overdue() {
    let due = lacking(Subject::Hold, "ppp", &[Part::Claim]);
    assert_eq!(outcome(&due), "pay nobody");
    assert_eq!(outcome(&Findings { is_evidence_due: false, ..due.clone() }), "wait");
    assert_eq!(outcome(&Findings { has_verifier_answered: false, ..due }), "person");
}

#[test]
fn a_suspicion_never_slashes_by_itself() {
    for (party, expected) in
        [(Party::Nobody, "person"), (Party::Provider, SLASH), (Party::Verifier, "person to slash")]
    {
        let suspicions = vec![Suspicion { party, question: "Why?".into() }];
        assert_eq!(outcome(&Findings { suspicions, ..vouched(Subject::Pass, "ppp") }), expected);
    }
}
