//! BM25 over stemmed words, in memory.

use std::collections::BTreeSet;

use tantivy::query::{BooleanQuery, EnableScoring, Query};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, SimpleTokenizer, Stemmer, StopWordFilter,
    TextAnalyzer,
};
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, Result, TantivyDocument, Term};

const ANALYZER: &str = "english";
const SLOT: &str = "slot";
const WORD_BYTES_MAX: usize = 64;
/// The rest of a query's words are not looked up.
const QUERY_WORDS_MAX: usize = 64;
/// The least that tantivy takes.
const WRITER_BYTES: usize = 15_000_000;

pub(crate) struct Lexical {
    slot: Field,
    text: Field,
    writer: IndexWriter,
    reader: IndexReader,
}

fn analyzer() -> TextAnalyzer {
    let words =
        TextAnalyzer::builder(SimpleTokenizer::default()).filter(RemoveLongFilter::limit(WORD_BYTES_MAX));
    let words = words.filter(LowerCaser).filter(AsciiFoldingFilter);
    let stop_words = StopWordFilter::new(Language::English).expect("tantivy has English stop words");
    words.filter(stop_words).filter(Stemmer::new(Language::English)).build()
}

/// Each distinct stem, with the word that first gave it. A query has no syntax, so no text can be a wrong one.
pub(crate) fn stems(text: &str) -> Vec<(String, &str)> {
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    analyzer().token_stream(text).process(&mut |token| {
        if seen.insert(token.text.clone()) {
            found.push((token.text.clone(), &text[token.offset_from..token.offset_to]));
        }
    });
    found
}

impl Lexical {
    pub fn new() -> Result<Self> {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(ANALYZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let text = schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
        let slot = schema.add_u64_field(SLOT, INDEXED | FAST);
        let index = tantivy::Index::create_in_ram(schema.build());
        index.tokenizers().register(ANALYZER, analyzer());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { slot, text, writer: index.writer_with_num_threads(1, WRITER_BYTES)?, reader })
    }

    pub fn add(&mut self, slot: usize, text: &str) -> Result<()> {
        let mut document = TantivyDocument::new();
        document.add_u64(self.slot, slot as u64);
        document.add_text(self.text, text);
        self.writer.add_document(document).map(drop)
    }

    pub fn remove(&mut self, slot: usize) {
        self.writer.delete_term(Term::from_field_u64(self.slot, slot as u64));
    }

    pub fn commit(&mut self) -> Result<()> {
        self.writer.commit()?;
        self.reader.reload()
    }

    /// Every slot that has one of the query's words, with its score.
    pub fn scores(&self, query: &str) -> Result<Vec<(usize, f32)>> {
        let term = |(stem, _): (String, &str)| Term::from_field_text(self.text, &stem);
        let query = BooleanQuery::new_multiterms_query(
            stems(query).into_iter().take(QUERY_WORDS_MAX).map(term).collect(),
        );
        let (searcher, mut scores) = (self.reader.searcher(), Vec::new());
        let weight = query.weight(EnableScoring::enabled_from_searcher(&searcher))?;
        for segment in searcher.segment_readers() {
            let slots = segment.fast_fields().u64(SLOT)?;
            weight.for_each(segment, &mut |document, score| {
                let slot = slots.first(document).filter(|_| !segment.is_deleted(document));
                scores.extend(slot.map(|slot| (slot as usize, score)));
            })?;
        }
        Ok(scores)
    }
}
