//! How many blocks to ask for at once, learned from what the endpoint refuses.

const BLOCKS_MAX: u64 = 10_000;
const SUCCESSES_BEFORE_GROWING: u32 = 3;

pub(crate) struct Span {
    blocks: u64,
    successes: u32,
}

impl Default for Span {
    fn default() -> Self {
        Self { blocks: BLOCKS_MAX, successes: 0 }
    }
}

impl Span {
    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    pub fn shrink_to(&mut self, blocks: u64) {
        *self = Self { blocks: blocks.max(1), successes: 0 };
    }

    pub fn succeeded_with(&mut self, blocks: u64) {
        self.successes += u32::from(blocks >= self.blocks);
        if self.successes == SUCCESSES_BEFORE_GROWING {
            *self = Self { blocks: (self.blocks * 2).min(BLOCKS_MAX), successes: 0 };
        }
    }
}
