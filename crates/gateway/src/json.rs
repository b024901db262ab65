//! JSON that has one reading, and edits that leave the rest of a text as it was.

use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::limits::JSON_VALUES_MAX;

/// Refuses a key that is given twice, since an upstream might read the other one.
pub(crate) fn strict(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = Strict(&Cell::new(JSON_VALUES_MAX)).deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// Holds the count of values that may still come.
#[derive(Clone, Copy)]
struct Strict<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        let too_many = || Error::custom(format!("it has more than {JSON_VALUES_MAX} values"));
        self.0.set(self.0.get().checked_sub(1).ok_or_else(too_many)?);
        reader.deserialize_any(self)
    }
}

macro_rules! visit_plain {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, plain: $kind) -> Result<Value, E> {
            Ok(plain.into())
        })*
    };
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    visit_plain!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key()? {
            if object.insert(key, entries.next_value_seed(self)?).is_some() {
                return Err(Error::custom("a key is given twice"));
            }
        }
        Ok(object.into())
    }
}

/// What is left of a key for a reader that ignores case, as Go's does, or underscores, as Google's does.
pub(crate) fn folded(key: &str) -> String {
    if key.is_ascii() { key.to_ascii_lowercase() } else { key.to_uppercase().to_lowercase() }.replace('_', "")
}

/// The value under one of `spellings`, or null. `Err` is a key that some readers take for it and others do not.
pub(crate) fn field<'a>(object: &'a Value, spellings: &[&str]) -> Result<&'a Value, &'a str> {
    let (name, mut found) = (folded(spellings[0]), None);
    for (key, value) in object.as_object().into_iter().flatten().filter(|(key, _)| folded(key) == name) {
        if !spellings.contains(&key.as_str()) || found.replace(value).is_some() {
            return Err(key);
        }
    }
    Ok(found.unwrap_or(&Value::Null))
}

/// A list's items. Any other value stands for a list of one, as in Google's APIs.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// Sets the value at `path`, making objects on the way. The order of keys matters to schemas and caches, so it is kept.
pub(crate) fn with(text: &[u8], path: &[&str], value: &Value) -> Vec<u8> {
    let Some((name, deeper)) = path.split_first() else { return value.to_string().into() };
    let Entries(entries) = serde_json::from_slice(text).unwrap_or(Entries(Vec::new()));
    let mut entries: Vec<_> = entries.iter().map(|(key, raw)| (key.as_str(), raw.get().as_bytes())).collect();
    let at = entries.iter().position(|(key, _)| folded(key) == folded(name)).unwrap_or_else(|| {
        entries.push((name, b"null"));
        entries.len() - 1
    });
    let changed = with(entries[at].1, deeper, value);
    entries[at].1 = &changed;
    let mut object = Vec::with_capacity(text.len() + changed.len());
    for (key, raw) in entries {
        object.push(if object.is_empty() { b'{' } else { b',' });
        object.extend_from_slice(format!("{}:", Value::from(key)).as_bytes());
        object.extend_from_slice(raw);
    }
    object.push(b'}');
    object
}

struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
