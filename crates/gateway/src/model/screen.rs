//! Refuses a request that would have the provider reach out, or spend what its usage does not show.

use serde_json::Value;

use crate::json::{self, folded};
use crate::refusal::{Refusal, quoted};
use crate::vendor::Vendor;

/// What a request holds besides text.
#[derive(Default)]
pub(super) struct Contents {
    /// It has documents, or context that the provider keeps, so its size does not bound its tokens.
    pub is_opaque: bool,
    pub images: u64,
    /// Of attachments and encrypted reasoning.
    pub data_bytes: usize,
    pub has_tools: bool,
    pub asks_to_cache: bool,
    pub names_a_lifetime: bool,
}

/// Keys are compared as [`folded`] leaves them, so that no spelling slips by.
pub(super) fn screen(vendor: Vendor, body: &Value) -> Result<Contents, Refusal> {
    let options = body.as_object().ok_or_else(|| Refusal::malformed("The body is not a JSON object"))?;
    for (key, value) in options.iter().filter(|(_, value)| is_set(value)) {
        check_option(key, value)?;
    }
    let mut screen = Screen { vendor, contents: Contents::default() };
    screen.walk(body)?;
    Ok(screen.contents)
}

pub(super) fn check_model(model: &str) -> Result<(), Refusal> {
    let name = model.to_ascii_lowercase();
    if name.split(['-', ':', '/']).any(|word| ["search", "online", "sonar"].contains(&word))
        || name.contains("deep-research")
    {
        return Err(way_out(&format!("The model {}", quoted(model))));
    }
    Ok(())
}

impl Contents {
    fn attach(&mut self, is_image: bool) {
        self.images += u64::from(is_image);
        self.is_opaque |= !is_image;
    }
}

fn is_image(media_type: &Value) -> bool {
    media_type.as_str().is_some_and(|it| it.starts_with("image/"))
}

fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false)) && value.as_array().is_none_or(|it| !it.is_empty())
}

fn way_out(what: &str) -> Refusal {
    let why = format!("{what} would reach beyond the sandbox from the provider's servers, unrecorded");
    Refusal::forbidden("way_out", why)
}

fn unmetered(what: &str) -> Refusal {
    Refusal::forbidden(
        "unmetered",
        format!("{what} has a cost that cannot be metered or bounded. Leave it out"),
    )
}

/// Every value whose key folds to `name`.
fn each<'a>(object: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(move |(key, _)| folded(key) == name)
        .map(|(_, value)| value)
}

fn check_option(key: &str, value: &Value) -> Result<(), Refusal> {
    let is_text = |it: &Value| it.as_str().is_some_and(|it| it.eq_ignore_ascii_case("text"));
    let compacts = |edit: &Value| edit["type"].as_str().is_some_and(|kind| kind.starts_with("compact"));
    let is_unmetered = match folded(key).as_str() {
        // Stored prompts, caches and containers can hold tools.
        "websearchoptions" | "searchparameters" | "plugins" | "mcpservers" | "datasources" | "container"
        | "conversation" | "cachedcontent" => return Err(way_out(&quoted(key))),
        "prompt" if value.is_object() => return Err(way_out("A stored prompt")),
        "background" | "audio" | "fallbacks" | "models" | "prediction" | "multiagent" => true,
        "modalities" => !json::items(value).iter().all(is_text),
        "generationconfig" => !each(value, "responsemodalities").flat_map(json::items).all(is_text),
        "reasoning" => each(value, "mode").any(|mode| is_set(mode) && mode != "standard"),
        "contextmanagement" => json::items(value.get("edits").unwrap_or(value)).iter().any(compacts),
        _ => false,
    };
    if is_unmetered { Err(unmetered(&format!("{}, as it is set,", quoted(key)))) } else { Ok(()) }
}

struct Screen {
    vendor: Vendor,
    contents: Contents,
}

impl Screen {
    fn walk(&mut self, value: &Value) -> Result<(), Refusal> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.walk(item)),
            Value::Object(entries) => entries
                .iter()
                .filter(|(_, value)| is_set(value))
                .try_for_each(|(key, value)| self.entry(key, value)),
            _ => Ok(()),
        }
    }

    fn entry(&mut self, key: &str, value: &Value) -> Result<(), Refusal> {
        let contents = &mut self.contents;
        match (self.vendor, folded(key).as_str()) {
            // Schemas and a tool's arguments are the agent's own data, whatever keys they have.
            (_, "functions" | "responseformat" | "schema" | "metadata" | "toolchoice" | "arguments")
            | (Vendor::Anthropic, "input")
            | (Vendor::Gemini, "args" | "response" | "generationconfig" | "partmetadata" | "labels") => {
                return Ok(());
            }
            (_, "tools") | (Vendor::Anthropic, "definition") => {
                return json::items(value).iter().try_for_each(|tool| self.tool(tool));
            }
            (_, "imageurl" | "videourl" | "audiourl" | "fileurl") | (Vendor::Openai, "filedata") => {
                for url in each(value, "url").chain([value]).filter_map(Value::as_str) {
                    // A file's bytes may come as bare base64, which has no colon.
                    if !url.starts_with("data:") && (url.contains(':') || folded(key) != "filedata") {
                        return Err(way_out("An attachment given by URL"));
                    }
                    contents.data_bytes += url.len();
                }
                contents.attach(folded(key) == "imageurl");
            }
            (_, "fileid") | (Vendor::Gemini, "filedata") => return Err(way_out("A file given by id or URL")),
            (Vendor::Anthropic, "source") if value.is_object() => {
                if each(value, "url").any(is_set) {
                    return Err(way_out("An attachment given by URL"));
                }
                contents.attach(is_image(&value["media_type"]));
            }
            (_, "inputaudio") => return Err(unmetered("Audio")),
            (Vendor::Gemini, "inlinedata") => {
                let mut kinds =
                    each(value, "mimetype").filter_map(Value::as_str).map(str::to_ascii_lowercase);
                if kinds.any(|kind| kind.contains("audio") || kind.contains("video")) {
                    return Err(unmetered("Audio or video"));
                }
                contents.attach(
                    each(value, "mimetype").map(is_image).reduce(|all, one| all && one) == Some(true),
                );
            }
            (Vendor::Gemini, "cachecontrol") => return Err(unmetered(&quoted(key))),
            (_, "data" | "signature" | "thoughtsignature" | "encryptedcontent") => {
                contents.data_bytes += value.as_str().map_or(0, str::len);
            }
            (_, "previousresponseid" | "continuationtoken" | "thread" | "resumption") => {
                contents.is_opaque = true
            }
            // An item with an id and no content of its own stands for one that the provider keeps.
            (Vendor::Openai, "input") => {
                let is_kept = |item: &Value| {
                    item.get("id").is_some()
                        && ["content", "encrypted_content", "call_id"].iter().all(|own| !is_set(&item[own]))
                };
                contents.is_opaque |= json::items(value).iter().any(is_kept);
            }
            (_, "cachecontrol") => contents.asks_to_cache = true,
            (_, "ttl") => contents.names_a_lifetime = true,
            _ => {}
        }
        self.walk(value)
    }

    /// Only tools that the agent runs itself pass.
    fn tool(&mut self, tool: &Value) -> Result<(), Refusal> {
        self.contents.has_tools = true;
        let refuse = |kind: &str| Err(way_out(&format!("The tool {}", quoted(kind))));
        if self.vendor == Vendor::Gemini {
            let entries =
                tool.as_object().ok_or_else(|| Refusal::malformed("A tool is not a JSON object"))?;
            let is_own = |key: &str| ["functiondeclarations", "computeruse"].contains(&folded(key).as_str());
            let hosted = entries.iter().find(|(key, value)| !value.is_null() && !is_own(key));
            return hosted.map_or(Ok(()), |(key, _)| refuse(key));
        }
        each(tool, "cachecontrol").try_for_each(|control| self.entry("cache_control", control))?;
        let kind = json::field(tool, &["type"]).map_err(Refusal::misspelled)?;
        let is_own = match (self.vendor, kind.as_str().unwrap_or("custom")) {
            (_, "custom" | "function") => true,
            (Vendor::Anthropic, kind) => {
                ["bash_", "browser_toolset_", "text_editor_", "computer_", "memory_"]
                    .iter()
                    .any(|own| kind.starts_with(own))
            }
            (_, "local_shell" | "apply_patch" | "computer" | "computer_use_preview") => true,
            (_, "shell") => tool["environment"].is_null() || tool["environment"]["type"] == "local",
            (_, "tool_search") => tool["execution"] == "client",
            (_, "namespace") => return self.entry("tools", &tool["tools"]),
            _ => false,
        };
        if is_own { Ok(()) } else { refuse(kind.as_str().unwrap_or_default()) }
    }
}
