//! The tools. Each argument's doc comment is its description in the tool's schema.

mod acting;
mod jobs;
mod market;
mod receipts;
mod tasks;
mod values;

use rmcp::handler::server::common::schema_for_type;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::marking::mark;
use super::refusal::{Outcome, Refusal};

type Run = dyn Fn(&Call, Value) -> Outcome<Value> + Send + Sync;

pub struct Tool {
    pub about: rmcp::model::Tool,
    run: Box<Run>,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// Makes a new folder.
    Writes,
    /// Locks money, takes on a duty, or uses up an attempt.
    Commits,
}

pub fn all(may_spend: bool) -> Vec<Tool> {
    let reading = [market::all(), tasks::all(), jobs::all(), receipts::all()].into_iter().flatten();
    reading.chain(if may_spend { acting::all() } else { Vec::new() }).collect()
}

impl Tool {
    fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        run: fn(&Call, A) -> Outcome<Value>,
    ) -> Self {
        let mut schema = (*schema_for_type::<A>()).clone();
        schema.retain(|key, _| !["$schema", "title", "description"].contains(&key.as_str()));
        schema.entry("properties").or_insert(json!({}));
        let hints =
            ToolAnnotations::new().read_only(effect == Effect::Reads).destructive(effect == Effect::Commits);
        let run = move |call: &Call, arguments| {
            let arguments = serde_json::from_value(arguments).map_err(|error| {
                Refusal::argument(error.to_string().chars().take(500).collect::<String>())
            })?;
            run(call, arguments).map(|result| mark(&result))
        };
        Self {
            about: rmcp::model::Tool::new(name, description, schema).with_annotations(hints),
            run: Box::new(run),
        }
    }

    pub fn call(&self, call: &Call, arguments: Value) -> Outcome<Value> {
        (self.run)(call, arguments)
    }
}
