//! A command's output in flat memory: its beginning and its end.

use std::collections::VecDeque;

const HEAD_BYTES: usize = 32 << 10;
const TAIL_BYTES: usize = 224 << 10;

#[derive(Default)]
pub(crate) struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub total_bytes: u64,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn into_text(mut self) -> String {
        let dropped = self.total_bytes - (self.head.len() + self.tail.len()) as u64;
        if dropped > 0 {
            self.head.extend(format!("\n[{dropped} bytes not kept]\n").bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
