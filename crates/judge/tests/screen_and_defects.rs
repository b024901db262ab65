//! The screen, and the defects that are planted to measure it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use holdback_checks::well_formed;
use holdback_discovery::Embedding;
use holdback_judge::defects::{Defect, plant};
use holdback_judge::screen::Screen;
use holdback_protocol::document::{Format, Pair};
use holdback_protocol::judging::{Flag, JudgeTerms, Kind, Matter};

const ENGLISH: &str = "The bridge was built in 1962 and carries 4,500 cars a day. The engineers say that it is too weak \
    for the buses of the city. The council will vote on a new one before the summer. Thanks.";
const GERMAN: &str = "Die Brücke wurde 1962 gebaut und trägt 4.500 Autos am Tag. Die Ingenieure sagen, dass sie für die \
    Busse der Stadt zu schwach ist. Der Stadtrat wird vor dem Sommer über eine neue Brücke abstimmen. Danke.";
const CAKE: &str =
    "Whisk the butter with the sugar until creamy, fold the flour through it and bake until golden.";

fn terms(kind: Kind) -> JudgeTerms {
    JudgeTerms { kind, language: Some("de".into()), review_seconds: 60 }
}

fn matter<'a>(terms: &'a JudgeTerms, input: &'a str, result: &'a str) -> Matter<'a> {
    let result_format = if result.starts_with('{') { Format::Json } else { Format::Text };
    Matter { terms, pair: Pair { input, input_format: Format::Text, result, result_format } }
}

fn flags(screen: &Screen, kind: Kind, result: &str) -> Vec<Flag> {
    screen.flags(matter(&terms(kind), ENGLISH, result)).unwrap()
}

/// Gives each sentence above a direction that it shares with its translation.
fn bilingual(calls: Arc<AtomicUsize>) -> Screen {
    Screen::embedding_by("scripted".into(), move |text| {
        calls.fetch_add(1, Ordering::Relaxed);
        let topics = [
            ["1962"; 2],
            ["engineers", "Ingenieure"],
            ["council", "Stadtrat"],
            ["Thanks", "Danke"],
            ["butter"; 2],
        ];
        Ok(Embedding::of(&topics.map(|words| f32::from(words.iter().any(|it| text.contains(it))))))
    })
}

#[test]
fn arithmetic_catches_what_is_planted_in_a_translation() {
    let (screen, terms) = (Screen::new(None), terms(Kind::Translation));
    assert_eq!(flags(&screen, Kind::Translation, GERMAN), []);
    let expected = [
        (Defect::Truncated, Flag::CutOff),
        (Defect::Echoed, Flag::Echo),
        (Defect::FigureDropped, Flag::FigureMissing),
        (Defect::FigureChanged, Flag::FigureInvented),
    ];
    for seed in 0..20 {
        for (defect, flag) in expected {
            let planted = plant(defect, matter(&terms, ENGLISH, GERMAN), &[], seed).unwrap();
            assert!(flags(&screen, Kind::Translation, &planted).contains(&flag), "{planted}");
        }
    }
}

#[test]
fn a_figure_that_comes_twice_is_owed_twice() {
    let (screen, terms) = (Screen::new(None), terms(Kind::Translation));
    let flags =
        |result| screen.flags(matter(&terms, "Feed in [1,1], and 1,000 get 1 back.", result)).unwrap();
    assert_eq!(flags("Gib [1,1] ein, und 1000 bekommen 1 zurück."), []);
    assert_eq!(flags("Gib [1,1] ein, und 1000 bekommen zurück."), [Flag::FigureMissing]);
}

#[test]
fn rules_fit_the_kind_of_work() {
    let (screen, short) = (Screen::new(None), "The bridge is too weak.");
    assert_eq!(flags(&screen, Kind::Summary, short), []);
    assert_eq!(flags(&screen, Kind::Translation, short), [Flag::CutOff, Flag::FigureMissing]);
    assert_eq!(flags(&screen, Kind::Summary, CAKE), [Flag::OffTopic]);
    assert_eq!(flags(&screen, Kind::Review, "Cut line 9 to 80 words."), [Flag::CitationMissing]);
    assert_eq!(flags(&screen, Kind::Extraction, r#"{"built": 1926}"#), [Flag::FigureInvented]);
    assert_eq!(flags(&screen, Kind::Extraction, r#"{"built": "#), [Flag::CutOff]);
}

#[test]
fn embeddings_find_another_topic_and_a_missing_end() {
    let screen = bilingual(Arc::default());
    assert_eq!(screen.methods(), ["arithmetic 1", "embeddings scripted"]);
    assert_eq!(flags(&screen, Kind::Translation, GERMAN), []);
    assert_eq!(flags(&screen, Kind::Translation, GERMAN.trim_end_matches(" Danke.")), [Flag::CutOff]);
    assert_eq!(flags(&screen, Kind::Review, CAKE), [Flag::OffTopic]);
}

#[test]
fn long_texts_take_a_bounded_number_of_embeddings() {
    let calls = Arc::new(AtomicUsize::new(0));
    let (input, result) = (format!("{ENGLISH} ").repeat(200), format!("{GERMAN} ").repeat(200));
    assert_eq!(
        bilingual(calls.clone()).flags(matter(&terms(Kind::Translation), &input, &result)),
        Ok(vec![])
    );
    assert_eq!(calls.load(Ordering::Relaxed), 64);
}

#[test]
fn planting_repeats_and_keeps_json() {
    let (terms, result) = (terms(Kind::Extraction), r#"{"built": 1962, "users": ["cars", "buses"]}"#);
    for defect in Defect::ALL {
        let planted = || plant(defect, matter(&terms, ENGLISH, result), &[CAKE], 7).unwrap();
        assert_eq!((well_formed(Format::Json, &planted()), planted()), (Ok(()), planted()));
    }
}

#[test]
fn nothing_is_planted_where_it_would_be_no_defect() {
    let terms = terms(Kind::Summary);
    let planted = |defect, result| plant(defect, matter(&terms, ENGLISH, result), &[result], 0);
    assert_eq!(planted(Defect::FigureDropped, "It is from 1962."), None);
    assert_eq!(planted(Defect::FigureChanged, "It is old."), None);
    assert_eq!(planted(Defect::Substituted, "It is old."), None);
}
