//! Lists of values for serde, between the processes of one build. [`Value`] is public, and promises no such format.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;

#[derive(Serialize, Deserialize)]
enum Wire {
    Null,
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    Compound(Arc<str>, #[serde(with = "self")] Vec<Value>),
}

pub fn serialize<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(|value| match value {
        Value::Null => Wire::Null,
        Value::Int(int) => Wire::Int(*int),
        Value::Float(float) => Wire::Float(*float),
        Value::Text(text) => Wire::Text(text.clone()),
        Value::Compound(compound) => Wire::Compound(compound.name.clone(), compound.arguments.to_vec()),
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    let value = |wire| match wire {
        Wire::Null => Ok(Value::Null),
        Wire::Int(int) => Ok(Value::Int(int)),
        Wire::Float(float) => Ok(Value::Float(float)),
        Wire::Text(text) => Ok(Value::Text(text)),
        Wire::Compound(name, arguments) => Value::compound(name, arguments).map_err(D::Error::custom),
    };
    Vec::<Wire>::deserialize(deserializer)?.into_iter().map(value).collect()
}
