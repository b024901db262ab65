"""Calls each API with its official client, set up by the environment alone, and prints what the clients report."""

import json
import sys

import anthropic
import openai
from google import genai

ASK = [{"role": "user", "content": "Hello"}]
reports = []


def report(text, prompt, cached, written, completion, reasoning):
    assert text == "Hello to you", text
    reports.append([prompt, cached, written, completion, reasoning])


def report_chat(text, usage):
    read, wrote = usage.prompt_tokens_details, usage.completion_tokens_details
    cache = read.cached_tokens, read.cache_write_tokens
    report(text, usage.prompt_tokens, *cache, usage.completion_tokens, wrote.reasoning_tokens)


def report_response(response):
    usage = response.usage
    cache = usage.input_tokens_details.cached_tokens, usage.input_tokens_details.cache_write_tokens
    reasoning = usage.output_tokens_details.reasoning_tokens
    report(response.output_text, usage.input_tokens, *cache, usage.output_tokens, reasoning)


def report_message(message):
    usage = message.usage
    cache = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    thinking = usage.output_tokens_details.thinking_tokens
    report(message.content[0].text, usage.input_tokens + sum(cache), *cache, usage.output_tokens, thinking)


def report_content(pieces):
    usage = pieces[-1].usage_metadata
    prompt = usage.prompt_token_count + usage.tool_use_prompt_token_count
    completion = usage.candidates_token_count + usage.thoughts_token_count
    text = "".join(piece.text or "" for piece in pieces)
    report(text, prompt, usage.cached_content_token_count, 0, completion, usage.thoughts_token_count)


def refusal(error, call, **arguments):
    try:
        call(**arguments)
    except error as raised:
        return raised
    raise AssertionError(f"{arguments} was not refused")


gpt = openai.OpenAI()
# The second is an agent with its upstream's URL written into it, which comes through the proxy.
for chat in gpt.chat, openai.OpenAI(base_url=sys.argv[1]).chat:
    whole = chat.completions.create(model="gpt-5", messages=ASK)
    report_chat(whole.choices[0].message.content, whole.usage)
    options = {"include_usage": True}
    *chunks, last = chat.completions.create(model="gpt-5", messages=ASK, stream=True, stream_options=options)
    report_chat("".join(chunk.choices[0].delta.content or "" for chunk in chunks), last.usage)
report_response(gpt.responses.create(model="gpt-5", input="Hello"))
report_response(list(gpt.responses.create(model="gpt-5", input="Hello", stream=True))[-1].response)

claude = anthropic.Anthropic()
message = {"model": "claude-sonnet-4-6", "max_tokens": 500, "messages": ASK}
report_message(claude.messages.create(**message))
with claude.messages.stream(**message) as stream:
    report_message(stream.get_final_message())

gemini = genai.Client()
content = {"model": "gemini-3.5-flash", "contents": "Hello"}
report_content([gemini.models.generate_content(**content)])
report_content(list(gemini.models.generate_content_stream(**content)))

search = [{"type": "web_search"}]
raised = refusal(openai.PermissionDeniedError, gpt.responses.create, model="gpt-5", input="Hi", tools=search)
assert raised.code == "way_out", raised
search = [{"type": "web_search_20250305", "name": "web_search"}]
raised = refusal(anthropic.PermissionDeniedError, claude.messages.create, **message, tools=search)
assert "web_search_20250305" in raised.body["error"]["message"], raised
search = {"tools": [{"google_search": {}}]}
raised = refusal(genai.errors.ClientError, gemini.models.generate_content, **content, config=search)
assert "googleSearch" in raised.message, raised

raised = refusal(openai.APIStatusError, gpt.responses.create, model="o1-pro", input="Hello " * 100_000)
assert raised.code == "over_budget", raised
assert raised.request.headers["x-stainless-retry-count"] == "0"
raised = refusal(anthropic.APIStatusError, claude.messages.create, **message)
assert raised.request.headers["x-stainless-retry-count"] == "0"
assert refusal(genai.errors.ClientError, gemini.models.generate_content, **content).code == 402

print(json.dumps(reports))
