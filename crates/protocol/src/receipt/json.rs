//! JSON that every parser reads alike: no key twice, no float, no integer that a double would round.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::canonical::INTEGER_MAX;

/// Twice what a receipt uses.
const DEPTH_MAX: usize = 20;
/// Bounds the memory that a file of tiny values can take.
const VALUES_MAX: usize = 1_000_000;

pub fn parse(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let value = Strict { depth: 0, values: &Cell::new(0) }.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

/// The path of the first place where two values differ, if they do.
pub(super) fn first_difference(left: &Value, right: &Value) -> Option<String> {
    let within = |step: &dyn fmt::Display, left: Option<&Value>, right: Option<&Value>| {
        let rest =
            left.zip(right).map_or(Some(String::new()), |(left, right)| first_difference(left, right))?;
        Some(format!("/{step}{rest}"))
    };
    match (left, right) {
        _ if left == right => None,
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).find_map(|key| within(key, left.get(key), right.get(key)))
        }
        (Value::Array(left), Value::Array(right)) => (0..left.len().max(right.len()))
            .find_map(|index| within(&index, left.get(index), right.get(index))),
        _ => Some(String::new()),
    }
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    values: &'a Cell<usize>,
}

impl Strict<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values.set(self.values.get() + 1);
        if self.depth > DEPTH_MAX {
            Err(Error::custom(format!("it is nested more than {DEPTH_MAX} deep")))
        } else if self.values.get() > VALUES_MAX {
            Err(Error::custom(format!("it holds more than {VALUES_MAX} values")))
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        if value > INTEGER_MAX {
            Err(E::custom(format!("{value} is beyond 2^53 - 1")))
        } else {
            Ok(value.into())
        }
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        self.visit_u64(value.unsigned_abs()).map(|_| value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Err(E::custom(format!("{value:?} is a float, and only whole numbers are allowed")))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self.deeper())? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match object.entry(key) {
                Entry::Vacant(slot) => slot.insert(entries.next_value_seed(self.deeper())?),
                Entry::Occupied(slot) => {
                    return Err(Error::custom(format!("the key `{}` is given twice", slot.key())));
                }
            };
        }
        Ok(object.into())
    }
}
