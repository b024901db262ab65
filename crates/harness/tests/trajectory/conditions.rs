//! The calls that terms ask for, and the steps that meet them.

use holdback_protocol::task::Task;
use holdback_protocol::trajectory::*;
use tempfile::TempDir;

use crate::runs::record;

const TASK: &str = r#"[source]
base = "main"

[[run.calls]]
method = "post"
url = "https://API.example.com:443/v1/releases/*"
request_contains = "1.2.0"
status = 201
response_json = { state = "published", "/assets/0/size" = 42 }
"#;
const URL: &str = "https://api.example.com/v1/releases/7";
const ANSWER: &str = r#"{"state": "published", "assets": [{"size": 42}]}"#;

fn call(method: &str, url: &str, request: &str, status: u16, response: &str) -> (Deed, Parts) {
    let deed = Deed::Call { method: method.into(), host: "api.example.com".into(), status, complete: true };
    let parts = [(Part::Url, url), (Part::Request, request), (Part::Response, response)];
    (deed, parts.map(|(part, text)| (part, text.into())).into())
}

#[test]
fn only_the_agreed_call_with_the_agreed_answer_meets_a_condition() {
    let terms = Task::parse(TASK.as_bytes()).unwrap().run;
    assert_eq!(Vec::from_iter(&terms.hosts), ["api.example.com"]);
    let mut cut_short = call("POST", URL, "1.2.0", 201, ANSWER);
    if let Deed::Call { complete, .. } = &mut cut_short.0 {
        *complete = false;
    }
    let misses = vec![
        call("GET", URL, "1.2.0", 201, ANSWER),
        call("POST", "https://api.example.com.evil.test/v1/releases/7", "1.2.0", 201, ANSWER),
        call("POST", "http://api.example.com/v1/releases/7", "1.2.0", 201, ANSWER),
        call("POST", URL, "1.1.0", 201, ANSWER),
        call("POST", URL, "1.2.0", 200, ANSWER),
        call("POST", URL, "1.2.0", 201, &ANSWER.replace("published", "draft")),
        call("POST", URL, "1.2.0", 201, &ANSWER.replace("42", "420")),
        call("POST", URL, "1.2.0", 201, &(ANSWER.to_owned() + &" ".repeat(WITNESS_BYTES_MAX))),
        cut_short,
    ];
    let extract = |deeds: Vec<_>| record(TempDir::new().unwrap().path(), &terms.calls, deeds).1;
    let missed = extract(misses.clone());
    assert!(terms.unmet(&missed.shown).is_some() && missed.shown.len() == 2);

    let hit = call("POST", URL, "version 1.2.0", 201, ANSWER);
    let mut met = extract([misses, vec![hit.clone(), hit]].concat());
    assert!(terms.unmet(&met.shown).is_none() && met.shown.len() == 3);
    met.shown[1].opened.remove(&Part::Response);
    assert!(terms.unmet(&met.shown).is_some());
}

#[test]
fn a_condition_opens_only_the_parts_that_it_reads() {
    let terms =
        Task::parse(b"source.base = 'main'\nrun.calls = { url = 'https://example.com' }").unwrap().run;
    let deed = call("GET", "https://example.com/", "private", 204, "private");
    let (_, extract) = record(TempDir::new().unwrap().path(), &terms.calls, [deed]);
    assert!(terms.unmet(&extract.shown).is_none());
    assert_eq!(Vec::from_iter(extract.shown[1].opened.keys()), [&Part::Url]);
}

#[test]
fn every_fault_in_the_terms_of_a_run_has_its_line_and_a_suggestion() {
    for (from, to, line, hint) in [
        ("status", "statu", 8, "Did you mean `status`?"),
        ("https://API", "ftp://API", 6, "https://"),
        ("/v1/releases/*", "/*/releases", 6, "Only its end"),
        ("https://API", "https://me:secret@API", 6, "no password"),
        ("\"post\"", "\"send\"", 5, "`post`"),
        ("[[run", "[run]\nhosts = ['example.com/path']\n[[run", 5, "no path"),
        ("[[run", "[run]\nattested = true\n[[run", 5, "`software`"),
        ("[[run", "[pay]\nprice = 1\nattempts = 2\n[run]\nattested = 'tpm'\n[[run", 8, "pay.attempts"),
        (
            "[[run",
            "[tests]\ncommand = 'pytest'\nbundle = 'b'\nhidden = true\n[run]\nattested = 'tpm'\n[[run",
            9,
            "hidden",
        ),
    ] {
        let error = Task::parse(TASK.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.line == line && error.hint.contains(hint), "{to}: {error:?}");
    }
    assert!(Task::parse(b"source.base = 'main'\nrun.hosts = 'example.com'").is_err());
}
