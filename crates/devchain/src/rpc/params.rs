//! A request's parameters by position. One that is left out reads as `null`.

use alloy::primitives::U64;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Error;

pub(super) struct Params(Vec<Value>);

impl Params {
    pub fn parse(params: Option<&RawValue>) -> Result<Self, Error> {
        let list: Option<_> = serde_json::from_str(params.map_or("null", RawValue::get))
            .map_err(|error| Error::Params(error.to_string()))?;
        Ok(Self(list.unwrap_or_default()))
    }

    pub fn get<T: DeserializeOwned>(&self, index: usize) -> Result<T, Error> {
        T::deserialize(self.0.get(index).unwrap_or(&Value::Null))
            .map_err(|error| Error::Params(format!("parameter {index}: {error}")))
    }

    /// Clients send these as JSON numbers or as hex strings.
    pub fn number(&self, index: usize) -> Result<u64, Error> {
        self.get::<U64>(index).map(|number| number.to())
    }

    pub fn optional_number(&self, index: usize) -> Result<Option<u64>, Error> {
        Ok(self.get::<Option<U64>>(index)?.map(|number| number.to()))
    }
}
