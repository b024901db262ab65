//! Turns a text into an embedding, with a sentence-transformers model of the BERT family.

use std::path::Path;

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use crate::Embedding;
use crate::bert::{Bert, Config};
use crate::model::{CONFIG, ModelError, POOLING, TOKENIZER, WEIGHTS, about};

/// The rest of a text is not read. These models are trained on no more.
const TOKENS_MAX: usize = 256;

pub struct Embedder {
    tokenizer: Tokenizer,
    bert: Bert,
    takes_first_token: bool,
    fingerprint: u64,
}

impl Embedder {
    pub fn open(folder: &Path) -> Result<Self, ModelError> {
        let read = |name| std::fs::read(folder.join(name)).map_err(about(folder.join(name).display()));
        let json = |name| serde_json::from_slice::<Value>(&read(name)?).map_err(about(name));
        let config = json(CONFIG)?;
        if config["model_type"] != "bert" || config["hidden_act"] != "gelu" {
            return Err(about(CONFIG)("only BERT models can be used, such as the MiniLM family"));
        }
        let config: Config = serde_json::from_value(config).map_err(about(CONFIG))?;
        let mut tokenizer = Tokenizer::from_bytes(read(TOKENIZER)?).map_err(about(TOKENIZER))?;
        let max_length = config.max_position_embeddings.clamp(8, TOKENS_MAX);
        let truncation = TruncationParams { max_length, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(about(TOKENIZER))?;

        let weights = read(WEIGHTS)?;
        let fingerprint =
            Sha256::digest(&weights).iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu);
        let bert = weights.and_then(|weights| Bert::load(&weights, &config)).map_err(about(WEIGHTS))?;
        let takes_first_token = json(POOLING).is_ok_and(|pooling| pooling["pooling_mode_cls_token"] == true);
        let embedder = Self { tokenizer, bert, takes_first_token, fingerprint };
        embedder.embed("Do the parts fit?").map(|_| embedder)
    }

    /// Embeddings can be compared only if this was the same for both.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn embed(&self, text: &str) -> Result<Embedding, ModelError> {
        let tokens = self.tokenizer.encode(text, true).map_err(about(TOKENIZER))?;
        let states = self.bert.encode(tokens.get_ids());
        let pooled =
            states.and_then(|it| if self.takes_first_token { it.get(0) } else { it.mean(0) }?.to_vec1());
        Ok(Embedding::of(&pooled.map_err(about(WEIGHTS))?))
    }
}

impl std::fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Embedder({:016x})", self.fingerprint)
    }
}
