//! Finds what a `$ref` names, within the one document.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::{StencilError, quoted};

const ID_BYTES_MAX: usize = 2048;
/// Under these, keys are names and not keywords.
const NAMING: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
/// Under these lies data, whose `$id` names nothing.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];

pub(crate) struct References<'a> {
    /// The document, and each schema in it that has an `$id` of its own.
    resources: Vec<(Url, &'a Value)>,
    by_url: HashMap<Url, usize>,
    anchors: HashMap<(usize, &'a str), &'a Value>,
    /// The resource that each schema lies in.
    homes: HashMap<*const Value, usize>,
}

impl<'a> References<'a> {
    pub fn of(document: &'a Value) -> Self {
        let unnamed = Url::parse("stencil:///").expect("it is a URL");
        let mut references = Self {
            resources: vec![(unnamed.clone(), document)],
            by_url: HashMap::from([(unnamed, 0)]),
            anchors: HashMap::new(),
            homes: HashMap::new(),
        };
        references.visit(document, 0);
        references
    }

    fn visit(&mut self, schema: &'a Value, mut home: usize) {
        let Some(keywords) = schema.as_object() else {
            return schema.as_array().into_iter().flatten().for_each(|item| self.visit(item, home));
        };
        let (address, anchor) = divide(schema["$id"].as_str().unwrap_or_default());
        if let Some(url) = self.url(home, address) {
            home = self.resources.len();
            self.by_url.entry(url.clone()).or_insert(home);
            self.resources.push((url, schema));
        }
        let anchors = [Some(anchor), schema["$anchor"].as_str(), schema["$dynamicAnchor"].as_str()];
        for anchor in anchors.into_iter().flatten().filter(|anchor| !anchor.is_empty()) {
            self.anchors.entry((home, anchor)).or_insert(schema);
        }
        self.homes.insert(schema, home);
        for (keyword, value) in keywords.iter().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
            match value.as_object().filter(|_| NAMING.contains(&keyword.as_str())) {
                Some(named) => named.values().for_each(|schema| self.visit(schema, home)),
                None => self.visit(value, home),
            }
        }
    }

    fn url(&self, home: usize, address: &str) -> Option<Url> {
        let url = self.resources[home].0.join(Some(address).filter(|it| !it.is_empty())?).ok();
        url.filter(|url| url.as_str().len() <= ID_BYTES_MAX)
    }

    /// `from` is the schema that holds the reference.
    pub fn follow(&self, from: &Value, reference: &str) -> Result<&'a Value, StencilError> {
        let (address, fragment) = divide(reference);
        let mut home = self.homes.get(&std::ptr::from_ref(from)).copied().unwrap_or_default();
        if !address.is_empty() {
            home = *self.url(home, address).and_then(|url| self.by_url.get(&url)).ok_or_else(|| {
                StencilError::new(
                    format!("The schema's `$ref` {} names another document", quoted(reference)),
                    "Nothing is fetched. Copy that schema under `$defs`, and refer to it as `#/$defs/NAME`",
                )
            })?;
        }
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let found = match fragment.is_empty() || fragment.starts_with('/') {
            true => self.resources[home].1.pointer(&fragment),
            false => self.anchor(home, &fragment),
        };
        found.ok_or_else(|| {
            StencilError::new(
                format!("The schema's `$ref` {} names nothing in it", quoted(reference)),
                "Check its spelling. Within a name, write `~1` for `/` and `~0` for `~`",
            )
        })
    }

    fn anchor(&self, home: usize, name: &str) -> Option<&'a Value> {
        let anchors: &HashMap<(usize, &str), &'a Value> = &self.anchors;
        anchors.get(&(home, name)).copied()
    }
}

fn divide(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}
