//! A text's direction, at a byte for each dimension, so that 100,000 can be compared in milliseconds.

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

/// It wraps only beyond 100,000 dimensions, and a check would keep it from being vectorised.
fn dot(one: &[i8], other: &[i8]) -> i32 {
    let products = one.iter().zip(other).map(|(a, b)| i32::from(i16::from(*a).wrapping_mul(i16::from(*b))));
    products.fold(0, i32::wrapping_add)
}
