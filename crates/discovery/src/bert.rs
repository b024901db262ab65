//! BERT's encoder, for one unpadded text at a time.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Config {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    intermediate_size: usize,
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
}

pub(crate) struct Bert {
    words: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Residual,
    widen: Linear,
    narrow: Residual,
}

struct Residual {
    dense: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub fn load(weights: &VarBuilder<'_>, config: &Config) -> Result<Self> {
        let is_nested = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if is_nested { weights.pp("bert") } else { weights.clone() };
        let (width, inputs) = (config.hidden_size, weights.pp("embeddings"));
        let layer = |number| Layer::load(&weights.pp(format!("encoder.layer.{number}")), config);
        Ok(Self {
            words: embedding(config.vocab_size, width, inputs.pp("word_embeddings"))?,
            positions: embedding(config.max_position_embeddings, width, inputs.pp("position_embeddings"))?,
            segments: embedding(config.type_vocab_size, width, inputs.pp("token_type_embeddings"))?,
            norm: layer_norm(width, config.layer_norm_eps, inputs.pp("LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// A row for each token.
    pub fn encode(&self, tokens: &[u32]) -> Result<Tensor> {
        let ids = Tensor::new(tokens, &Device::Cpu)?;
        let places = Tensor::arange(0, tokens.len() as u32, &Device::Cpu)?;
        let sum = (self.words.forward(&ids)? + self.positions.forward(&places)?)?;
        let inputs = self.norm.forward(&(sum + self.segments.forward(&ids.zeros_like()?)?)?)?;
        self.layers.iter().try_fold(inputs, |states, layer| layer.forward(&states))
    }
}

impl Layer {
    fn load(weights: &VarBuilder<'_>, config: &Config) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let projection = |name| linear(width, width, weights.pp("attention.self").pp(name));
        let residual = |from, name| -> Result<Residual> {
            Ok(Residual {
                dense: linear(from, width, weights.pp(name).pp("dense"))?,
                norm: layer_norm(width, config.layer_norm_eps, weights.pp(name).pp("LayerNorm"))?,
            })
        };
        Ok(Self {
            heads: config.num_attention_heads.get(),
            query: projection("query")?,
            key: projection("key")?,
            value: projection("value")?,
            attended: residual(width, "attention.output")?,
            widen: linear(width, wide, weights.pp("intermediate.dense"))?,
            narrow: residual(wide, "output")?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let head_width = width / self.heads;
        let by_head = |projection: &Linear| {
            projection
                .forward(states)?
                .reshape((tokens, self.heads, head_width))?
                .transpose(0, 1)?
                .contiguous()
        };
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / (head_width as f64).sqrt())?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(&self.value)?)?;
        let attended = self.attended.add(&mixed.transpose(0, 1)?.reshape((tokens, width))?, states)?;
        self.narrow.add(&self.widen.forward(&attended)?.gelu_erf()?, &attended)
    }
}

impl Residual {
    fn add(&self, change: &Tensor, states: &Tensor) -> Result<Tensor> {
        self.norm.forward(&(self.dense.forward(change)? + states)?)
    }
}
