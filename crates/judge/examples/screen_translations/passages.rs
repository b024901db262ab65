//! Builds passages from the rows of the MQM data.

use std::collections::{BTreeMap, BTreeSet};

const SENTENCES: usize = 4;
/// Where several translations of a sentence have no error, the first of these is taken.
const SYSTEMS: [&str; 3] = ["ref", "Online-W", "Nemo"];

#[derive(Clone, Default)]
pub struct Passage {
    pub talk: String,
    pub input: String,
    pub result: String,
    pub last_sentence: String,
    /// The severity and the category of each marked error.
    pub errors: BTreeSet<(String, String)>,
}

/// Passages without errors, of which no two share a sentence; and each sentence with errors amid three without.
pub fn read(table: &str) -> Result<(Vec<Passage>, Vec<Passage>), String> {
    let mut sentences = BTreeMap::<(&str, usize, usize), Passage>::new();
    for (number, row) in table.lines().enumerate().skip(1) {
        let unreadable = || format!("line {} is not a row of MQM ratings", number + 1);
        let fields: Vec<_> = row.split('\t').collect();
        let [system, talk, _, segment, _, source, target, category, severity, ..] = fields[..] else {
            return Err(unreadable());
        };
        let Some(rank) = SYSTEMS.iter().position(|it| *it == system) else { continue };
        let plain = |text: &str| text.replace("<v>", "").replace("</v>", "").trim().to_owned();
        let sentence = sentences.entry((talk, segment.parse().map_err(|_| unreadable())?, rank)).or_default();
        (sentence.talk, sentence.input, sentence.result) = (talk.into(), plain(source), plain(target));
        sentence.errors.extend((severity != "No-error").then(|| (severity.into(), category.into())));
    }
    let mut talks = BTreeMap::<&str, BTreeMap<usize, &Passage>>::new();
    for ((talk, segment, _), sentence) in sentences.iter().filter(|(_, it)| it.errors.is_empty()) {
        talks.entry(talk).or_default().entry(*segment).or_insert(sentence);
    }
    let mut clean = Vec::new();
    for talk in talks.values() {
        clean.extend(talk.values().copied().collect::<Vec<_>>().chunks_exact(SENTENCES).map(joined));
    }
    let marked =
        sentences.iter().filter(|(_, it)| !it.errors.is_empty()).filter_map(|((talk, segment, _), it)| {
            let talk = talks.get(talk)?;
            let before = talk.range(..segment).next_back().map(|it| *it.1);
            let after = talk.range(segment + 1..).map(|it| *it.1);
            Some(joined(&before.into_iter().chain([it]).chain(after).take(SENTENCES).collect::<Vec<_>>()))
        });
    Ok((clean, marked.collect()))
}

fn joined(sentences: &[&Passage]) -> Passage {
    let join = |side: fn(&Passage) -> &str| sentences.iter().map(|it| side(it)).collect::<Vec<_>>().join(" ");
    Passage {
        talk: sentences[0].talk.clone(),
        input: join(|it| &it.input),
        result: join(|it| &it.result),
        last_sentence: sentences[sentences.len() - 1].result.clone(),
        errors: sentences.iter().flat_map(|it| it.errors.clone()).collect(),
    }
}
