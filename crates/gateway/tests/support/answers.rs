//! Replies in the shapes of the model APIs. Whoever takes it in has `server` beside it.

use serde_json::{Value, json};

use super::server::{Reply, Seen};

/// No token is in two counts. Gemini has no `written`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub written: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// What a model answers.
#[derive(Clone, Debug, Default)]
pub struct Say {
    pub text: String,
    /// A tool's name and arguments. Only OpenAI's chat and Anthropic's messages carry it, when they do not stream.
    pub tool: Option<(String, Value)>,
    pub tokens: Tokens,
}

impl Say {
    /// In the API that was asked, streaming if that was asked.
    pub fn to(&self, seen: &Seen) -> Reply {
        let (request, path) = (seen.json(), seen.path.split('?').next().unwrap_or_default());
        let (whole, events) = match path.rsplit(['/', ':']).next().unwrap_or_default() {
            "completions" => self.chat(&request),
            "responses" => self.response(&request),
            "messages" => self.message(&request),
            "generateContent" | "streamGenerateContent" => self.content(),
            _ => return Reply::whole(404, r#"{"error": {"message": "This is not in the script"}}"#),
        };
        if request["stream"] == true || seen.path.contains("alt=sse") {
            Reply::events(events)
        } else if path.ends_with(":streamGenerateContent") {
            let items = events
                .into_iter()
                .enumerate()
                .map(|(at, it)| format!("{}{it}", if at == 0 { "[" } else { ",\r\n" }));
            Reply::pieces("application/json", items.chain(["]".into()]))
        } else {
            Reply::json(whole)
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    fn openai_usage(&self, read: &str, wrote: &str) -> Value {
        let Tokens { input, cached, written, output, reasoning } = self.tokens;
        json!({
            read: input + cached + written,
            wrote: output + reasoning,
            "total_tokens": input + cached + written + output + reasoning,
            format!("{read}_details"): {"cached_tokens": cached, "cache_write_tokens": written},
            format!("{wrote}_details"): {"reasoning_tokens": reasoning},
        })
    }

    fn chat(&self, request: &Value) -> (Value, Vec<Value>) {
        let usage = self.openai_usage("prompt_tokens", "completion_tokens");
        let reply = |object: &str, choices: Value, usage: &Value| json!({"id": "chatcmpl-1", "object": object, "created": 1, "model": request["model"], "choices": choices, "usage": usage});
        let chunk = |delta: Value, finish: Option<&str>| {
            reply(
                "chat.completion.chunk",
                json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
                &Value::Null,
            )
        };
        let mut events: Vec<_> =
            self.words().map(|word| chunk(json!({"role": "assistant", "content": word}), None)).collect();
        events.push(chunk(json!({}), Some("stop")));
        if request["stream_options"]["include_usage"] == true {
            events.push(reply("chat.completion.chunk", json!([]), &usage));
        }
        events.push("[DONE]".into());
        let mut choice = json!({"index": 0, "message": {"role": "assistant", "content": self.text}, "finish_reason": "stop"});
        if let Some((name, arguments)) = &self.tool {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            choice["message"]["tool_calls"] =
                json!([{"id": "call_1", "type": "function", "function": function}]);
            choice["finish_reason"] = "tool_calls".into();
        }
        (reply("chat.completion", json!([choice]), &usage), events)
    }

    fn response(&self, request: &Value) -> (Value, Vec<Value>) {
        let response = |status: &str, output: Value, usage: Value| json!({"id": "resp_1", "object": "response", "created_at": 1, "model": request["model"], "status": status, "output": output, "usage": usage});
        let text = json!({"type": "output_text", "text": self.text, "annotations": []});
        let output = json!([{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}]);
        let whole = response("completed", output, self.openai_usage("input_tokens", "output_tokens"));
        let mut events = vec![
            json!({"type": "response.created", "response": response("in_progress", json!([]), Value::Null)}),
        ];
        events.extend(self.words().map(|word| json!({"type": "response.output_text.delta", "delta": word})));
        events.push(json!({"type": "response.completed", "response": whole}));
        (whole, events)
    }

    fn message(&self, request: &Value) -> (Value, Vec<Value>) {
        let Tokens { input, cached, written, output, reasoning } = self.tokens;
        let totals = json!({
            "input_tokens": input,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "output_tokens": output + reasoning,
            "output_tokens_details": {"thinking_tokens": reasoning},
        });
        let mut whole = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": totals});
        let long = written / 3;
        whole["usage"]["cache_creation"] =
            json!({"ephemeral_5m_input_tokens": written - long, "ephemeral_1h_input_tokens": long});
        let mut start = whole.clone();
        (start["usage"]["output_tokens"], start["usage"]["output_tokens_details"]) =
            (output.min(1).into(), Value::Null);
        let mut events = vec![
            json!({"type": "message_start", "message": start}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        ];
        let delta = |word| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}});
        events.extend(self.words().map(delta));
        events.extend([
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": totals}),
            json!({"type": "message_stop"}),
        ]);
        let tool = self
            .tool
            .iter()
            .map(|(name, input)| json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": input}));
        whole["content"] = [json!({"type": "text", "text": self.text})].into_iter().chain(tool).collect();
        whole["stop_reason"] = if self.tool.is_some() { "tool_use" } else { "end_turn" }.into();
        (whole, events)
    }

    fn content(&self) -> (Value, Vec<Value>) {
        let Tokens { input, cached, output, reasoning, .. } = self.tokens;
        // A tenth of the input stands for the prompts of tools.
        let prompt = input - input / 10 + cached;
        let piece = |text: &str| {
            let usage = json!({"promptTokenCount": prompt, "totalTokenCount": prompt});
            json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}], "usageMetadata": usage})
        };
        let last = |text: &str| {
            let mut last = piece(text);
            last["candidates"][0]["finishReason"] = "STOP".into();
            last["usageMetadata"] = json!({
                "promptTokenCount": prompt,
                "toolUsePromptTokenCount": input / 10,
                "cachedContentTokenCount": cached,
                "candidatesTokenCount": output,
                "thoughtsTokenCount": reasoning,
                "totalTokenCount": input + cached + output + reasoning,
            });
            last
        };
        let mut events: Vec<_> = self.words().map(piece).collect();
        events.push(last(""));
        (last(&self.text), events)
    }
}
