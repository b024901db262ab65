//! A text's direction, at a byte for each dimension, so that 100,000 can be compared in milliseconds.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    parts: Box<[i8]>,
    length: f32,
}

impl Embedding {
    pub fn of(vector: &[f32]) -> Self {
        let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, part| largest.max(part.abs()));
        Self::from_parts(vector.iter().map(|part| (part / largest * 127.0).round() as i8).collect())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::from_parts(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.parts.iter().map(|part| part.cast_unsigned()).collect()
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.parts, &other.parts) as f32 / (self.length * other.length)
    }

    fn from_parts(parts: Box<[i8]>) -> Self {
        Self { length: (dot(&parts, &parts).max(1) as f32).sqrt(), parts }
    }
}

/// Embeddings in numbered slots, end to end. Scattered over the heap, they take several times as long to go through.
#[derive(Default)]
pub struct Shelf {
    parts: Vec<i8>,
    slots: Vec<Slot>,
}

#[derive(Clone, Default)]
struct Slot {
    /// It stays when the slot is emptied, for the next embedding there.
    room: Range<usize>,
    /// `None` if it is empty.
    length: Option<f32>,
}

impl Shelf {
    pub fn set(&mut self, slot: usize, embedding: Option<Embedding>) {
        self.slots.resize(self.slots.len().max(slot + 1), Slot::default());
        let Slot { room, length } = &mut self.slots[slot];
        *length = embedding.as_ref().map(|it| it.length);
        let Some(Embedding { parts, .. }) = embedding else { return };
        if room.len() != parts.len() {
            *room = self.parts.len()..self.parts.len() + parts.len();
            self.parts.resize(room.end, 0);
        }
        self.parts[room.clone()].copy_from_slice(&parts);
    }

    /// With each filled slot that `is_wanted`.
    pub fn cosines(
        &self,
        query: &Embedding,
        is_wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, f32)> {
        self.slots.iter().enumerate().filter_map(move |(slot, Slot { room, length })| {
            let length = length.filter(|_| is_wanted(slot))?;
            Some((slot, dot(&query.parts, &self.parts[room.clone()]) as f32 / (query.length * length)))
        })
    }
}

/// It wraps only beyond 100,000 dimensions, and a check would keep it from being vectorised.
fn dot(one: &[i8], other: &[i8]) -> i32 {
    let products = one.iter().zip(other).map(|(a, b)| i32::from(i16::from(*a).wrapping_mul(i16::from(*b))));
    products.fold(0, i32::wrapping_add)
}
