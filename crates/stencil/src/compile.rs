//! Reads a JSON Schema's keywords into shapes.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::references::References;
use crate::shape::{ABSENT, Id, Kind, NEVER, Own, Shape, Shapes, WHOLE};
use crate::{StencilError, quoted};

const PATTERNS_MAX: usize = 256;
const PATTERN_BYTES_MAX: usize = 1024;
const COMPILED_PATTERN_BYTES_MAX: usize = 256 << 10;
/// A count, as in `.{1,256}`, repeats what it counts. A few patterns may be this many times as large.
const LARGE_PATTERN_FACTOR: usize = 32;
const LARGE_PATTERNS_MAX: usize = 16;

type Result<T> = std::result::Result<T, StencilError>;

/// With the document's own shape.
pub(crate) fn compile(document: &Value) -> Result<(Shapes<'_>, Id)> {
    let mut compiler = Compiler {
        references: References::of(document),
        shapes: Shapes::new(),
        ids: HashMap::new(),
        waiting: Vec::new(),
        patterns: HashMap::new(),
    };
    let root = compiler.id_of(document, "#")?;
    while let Some((id, schema)) = compiler.waiting.pop() {
        let all = compiler.read(schema)?;
        compiler.shapes.define(id, Shape::All(all.into()));
    }
    compiler.shapes.settle()?;
    if !compiler.shapes.is_declared(root)? {
        return Err(StencilError::new(
            "The schema allows no value at all",
            "Check that it is the right file",
        ));
    }
    Ok((compiler.shapes, root))
}

struct Compiler<'a> {
    references: References<'a>,
    shapes: Shapes<'a>,
    ids: HashMap<*const Value, Id>,
    /// A list and not the stack, since a chain of references may be as long as the document.
    waiting: Vec<(Id, &'a Value)>,
    /// Each with the steps that it takes.
    patterns: HashMap<&'a str, (Regex, usize)>,
}

impl<'a> Compiler<'a> {
    /// `place` names it in an error.
    fn id_of(&mut self, schema: &'a Value, place: &str) -> Result<Id> {
        match schema {
            Value::Bool(allows) => Ok(if *allows { WHOLE } else { NEVER }),
            Value::Object(_) => Ok(*self.ids.entry(schema).or_insert_with(|| {
                let id = self.shapes.add(Shape::Absent);
                self.waiting.push((id, schema));
                id
            })),
            _ => Err(misshapen(place, "a schema: an object, `true` or `false`")),
        }
    }

    fn one(&mut self, schema: &'a Value, keyword: &str) -> Result<Option<Id>> {
        schema.get(keyword).map(|inner| self.id_of(inner, keyword)).transpose()
    }

    fn list(&mut self, schema: &'a Value, keyword: &str) -> Result<Vec<Id>> {
        let Some(list) = schema.get(keyword) else { return Ok(Vec::new()) };
        let list = list.as_array().ok_or_else(|| misshapen(keyword, "a list of schemas"))?;
        list.iter().map(|inner| self.id_of(inner, &format!("{keyword}[]"))).collect()
    }

    /// The shapes that all apply to the schema's value.
    fn read(&mut self, schema: &'a Value) -> Result<Vec<Id>> {
        let (mut own, mut all) = (self.own(schema)?, self.list(schema, "allOf")?);
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = schema.get(keyword) else { continue };
            let reference = reference.as_str().ok_or_else(|| misshapen(keyword, "a string"))?;
            all.push(self.id_of(self.references.follow(schema, reference)?, reference)?);
        }
        let mut choices = vec![self.list(schema, "anyOf")?, self.list(schema, "oneOf")?];
        // `NEVER` stands for a branch that is not written: it adds no reading here, and narrows no member.
        if let Some(condition) = self.one(schema, "if")? {
            let holds = Shape::All([condition, self.one(schema, "then")?.unwrap_or(WHOLE)].into());
            choices.push(vec![self.shapes.add(holds), self.one(schema, "else")?.unwrap_or(NEVER)]);
        }
        for keyword in ["dependentRequired", "dependentSchemas", "dependencies"] {
            for (name, dependent) in named(schema, keyword)? {
                own.required.insert(name);
                match dependent {
                    Value::Array(names) => own.required.extend(names.iter().filter_map(Value::as_str)),
                    _ => choices.push(vec![self.id_of(dependent, name)?, WHOLE]),
                }
            }
        }
        choices.retain(|branches| !branches.is_empty());
        all.extend(choices.into_iter().map(|branches| self.shapes.add(Shape::Any(branches.into()))));
        // Beside other schemas, these may not apply to a member or item that one of those declares.
        let applies_alone = all.is_empty();
        for (keyword, others, kind) in [
            ("unevaluatedProperties", &mut own.other_members, Kind::Object),
            ("unevaluatedItems", &mut own.other_items, Kind::Array),
        ] {
            if let Some(id) = self.one(schema, keyword)?.filter(|_| others.is_none()) {
                let perhaps = Shape::Any([id, ABSENT].into());
                *others = Some(if applies_alone { id } else { self.shapes.add(perhaps) });
                own.declares[kind as usize] |= applies_alone && id != WHOLE;
            }
        }
        all.push(self.shapes.add(Shape::Own(own.into())));
        Ok(all)
    }

    fn own(&mut self, schema: &'a Value) -> Result<Own<'a>> {
        let mut own = Own::default();
        for (name, inner) in named(schema, "properties")? {
            own.properties.insert(name, self.id_of(inner, name)?);
        }
        for (pattern, inner) in named(schema, "patternProperties")? {
            let (regex, steps) = self.pattern(pattern)?;
            own.pattern_steps += steps;
            own.patterns.push((regex, self.id_of(inner, pattern)?));
        }
        own.other_members = self.one(schema, "additionalProperties")?;
        own.required.extend(schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str));
        let (first, other) =
            if schema["items"].is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") };
        (own.first_items, own.other_items) = (self.list(schema, first)?, self.one(schema, other)?);
        own.contains = self.one(schema, "contains")?;
        own.items_min = schema["minItems"].as_f64().unwrap_or_default() as usize;
        own.is_pinned = schema.get("const").is_some() || schema["enum"].is_array();

        let names = own.properties.len() + own.patterns.len() + own.required.len();
        own.declares = [
            names > 0 || own.other_members.is_some(),
            !own.first_items.is_empty() || own.other_items.is_some(),
        ];
        own.refuses = [("object", Value::is_object as fn(&Value) -> bool), ("array", Value::is_array)].map(
            |(name, is_one)| {
                let by_type = match &schema["type"] {
                    Value::String(only) => only != name,
                    Value::Array(types) => types.iter().all(|it| it != name),
                    _ => false,
                };
                by_type
                    || schema.get("const").is_some_and(|only| !is_one(only))
                    || schema["enum"].as_array().is_some_and(|values| !values.iter().any(is_one))
            },
        );
        Ok(own)
    }

    fn pattern(&mut self, pattern: &'a str) -> Result<(Regex, usize)> {
        if let Some(known) = self.patterns.get(pattern) {
            return Ok(known.clone());
        }
        if self.patterns.len() == PATTERNS_MAX || pattern.len() > PATTERN_BYTES_MAX {
            let problem = format!(
                "The schema has more than {PATTERNS_MAX} patterns for names, or one of over {PATTERN_BYTES_MAX} bytes"
            );
            return Err(StencilError::new(problem, "List the names under `properties`"));
        }
        let build = |factor: usize| {
            let built = RegexBuilder::new(&with_ascii_classes(pattern))
                .size_limit(factor * COMPILED_PATTERN_BYTES_MAX)
                .build();
            built.map(|regex| (regex, factor))
        };
        let has_room = self.patterns.values().filter(|(_, steps)| *steps > 1).count() < LARGE_PATTERNS_MAX;
        let built = build(1).or_else(|error| if has_room { build(LARGE_PATTERN_FACTOR) } else { Err(error) });
        let regex = built.map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            StencilError::new(
                format!("The schema's pattern {} cannot be used: {cause}", quoted(pattern)),
                "Write it with no look-around, back-reference or large count",
            )
        })?;
        self.patterns.insert(pattern, regex.clone());
        Ok(regex)
    }
}

fn named<'a>(
    schema: &'a Value,
    keyword: &str,
) -> Result<impl Iterator<Item = (&'a str, &'a Value)> + use<'a>> {
    let map = schema.get(keyword).map(|it| it.as_object().ok_or_else(|| misshapen(keyword, "an object")));
    Ok(map.transpose()?.into_iter().flatten().map(|(name, value)| (name.as_str(), value)))
}

/// JSON Schema's patterns are ECMA-262's, where `\d` and `\w` know only ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut translated, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('d') => translated += "[0-9]",
            Some('D') => translated += "[^0-9]",
            Some('w') => translated += "[0-9A-Za-z_]",
            Some('W') => translated += "[^0-9A-Za-z_]",
            escaped => translated.extend([character].into_iter().chain(escaped)),
        }
    }
    translated
}

fn misshapen(place: &str, wanted: &str) -> StencilError {
    StencilError::new(
        format!("In the schema, {} is not {wanted}", quoted(place)),
        r#"Give a JSON Schema, such as {"properties": {"title": {"type": "string"}}}"#,
    )
}
