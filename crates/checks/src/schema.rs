//! Holds a result to a JSON Schema.

use jsonschema::Validator;
use serde_json::Value;

use crate::content::Content;
use crate::patterns::readable;
use crate::{is_among, json, shortened};

const SCHEMA_BYTES_MAX: usize = 256 << 10;
const REREADINGS_MAX: usize = 8;
const STEPS_MAX: usize = 100_000;
const BYTES_PER_STEP: usize = 64;
const DEPTH_MAX: usize = 128;

/// Keywords whose schemas apply to the same value, and those whose schemas apply to what it holds.
const IN_PLACE: &str = "allOf anyOf oneOf not if then else dependentSchemas dependencies";
const INSIDE: &str = "properties patternProperties additionalProperties unevaluatedProperties propertyNames items \
    prefixItems additionalItems unevaluatedItems contains";
const UNEVALUATED: &str = "unevaluatedProperties unevaluatedItems";
const REREAD: &str = "contains $ref $dynamicRef $recursiveRef";
const BY_NAME: &str = "properties patternProperties dependentSchemas dependencies";

pub fn read(text: &str) -> Result<(Value, Validator), String> {
    readable("schema", text, SCHEMA_BYTES_MAX)?;
    let schema = json::parse(text).map_err(|problem| format!("the schema is not valid JSON: {problem}"))?;
    if rereadings(&schema) > REREADINGS_MAX {
        return Err(format!(
            "the schema combines `unevaluatedProperties` or `unevaluatedItems` with other schemas in more than \
            {REREADINGS_MAX} places: use `additionalProperties` or `items`"
        ));
    }
    let validator = jsonschema::options().offline().build(&schema).map_err(|problem| {
        let problem = shortened(&problem.to_string(), 200);
        format!("the schema is not a JSON Schema that stands by itself: {problem}")
    })?;
    Ok((schema, validator))
}

pub fn check(text: &str, result: &Content<'_>) -> Result<(), String> {
    let (schema, validator) = read(text)?;
    let parsed;
    let value = match &result.json {
        Some(value) => value,
        None => {
            parsed = json::parse(result.given).map_err(|it| format!("the result is not valid JSON: {it}"))?;
            &parsed
        }
    };
    // This remembers what a `$ref` gave for a value. `validate` keeps an error for every way to reach it.
    if validator.is_valid(value) {
        return Ok(());
    }
    let is_cheap = Budget { root: &schema, steps: STEPS_MAX }.visit(&schema, value, 0, 0).is_some();
    let Some(problem) = is_cheap.then(|| validator.validate(value).err()).flatten() else {
        return Err("the result breaks the schema".into());
    };
    let place = shortened(problem.instance_path().as_str(), 80);
    let place = if place.is_empty() { "its root".into() } else { format!("`{place}`") };
    Err(format!("the result breaks the schema at {place}: {}", shortened(&problem.masked().to_string(), 160)))
}

/// An `unevaluated` keyword applies the branches beside it again, so each such schema can double the work. All are
/// counted, since references can chain any of them.
fn rereadings(schema: &Value) -> usize {
    let mut count = 0;
    json::walk("", schema, &mut |_, inner| {
        let keywords = members(inner);
        let unevaluated = || keywords.iter().filter(|(keyword, _)| is_among(keyword, UNEVALUATED));
        let has_branch = keywords.iter().any(|(it, _)| is_among(it, IN_PLACE) || is_among(it, REREAD));
        count += usize::from(unevaluated().any(|(_, rest)| has_branch || rest.is_object()));
    });
    count
}

/// Overestimates the work of explaining a failure, by following every branch.
struct Budget<'a> {
    root: &'a Value,
    steps: usize,
}

impl Budget<'_> {
    /// `None` if the steps run out, or a reference is no plain pointer. Each error copies a path of `path` bytes.
    fn visit(&mut self, schema: &Value, value: &Value, path: usize, depth: usize) -> Option<()> {
        self.spend(path).filter(|()| depth < DEPTH_MAX)?;
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let keyword = keyword.as_str();
            match keyword {
                "$ref" => {
                    let pointer = inner.as_str()?.strip_prefix('#').filter(|it| !it.contains('%'))?;
                    self.spend(pointer.len())?;
                    self.visit(self.root.pointer(pointer)?, value, path, depth + 1)?;
                }
                "$dynamicRef" | "$recursiveRef" => return None,
                "$id" | "id" if !std::ptr::eq(schema, self.root) => return None,
                "$defs" | "definitions" => {}
                _ if is_among(keyword, IN_PLACE) || is_among(keyword, INSIDE) => {
                    for (name, inner) in subschemas(keyword, inner) {
                        self.spend(name.len())?;
                        let held = match keyword {
                            "properties" => value.get(name).map(|it| (name, it)).into_iter().collect(),
                            _ if is_among(keyword, INSIDE) => members(value),
                            _ => vec![("", value)],
                        };
                        for (key, value) in held {
                            self.visit(inner, value, path + name.len() + key.len(), depth + 1)?;
                        }
                    }
                }
                // An error copies an `enum`, and there is one for each name that is `required`.
                _ => self.spend(inner.to_string().len() + path * inner.as_array().map_or(1, Vec::len))?,
            }
        }
        // The names that `dependencies` requires.
        schema.as_array().map_or(Some(()), |names| names.iter().try_for_each(|_| self.spend(path)))
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.steps = self.steps.checked_sub(1 + bytes / BYTES_PER_STEP)?;
        Some(())
    }
}

fn subschemas<'a>(keyword: &str, inner: &'a Value) -> Vec<(&'a str, &'a Value)> {
    if inner.is_array() || is_among(keyword, BY_NAME) { members(inner) } else { vec![("", inner)] }
}

/// An item has an empty name.
fn members(value: &Value) -> Vec<(&str, &Value)> {
    let items = value.as_array().into_iter().flatten().map(|item| ("", item));
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (key.as_str(), field));
    items.chain(fields).collect()
}
