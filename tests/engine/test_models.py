import json
import re
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from engine.models import ModelError, Price, Request
from engine.models.builtin import notice
from engine.models.settings import ModelSettings, make_model
from knowledge import child
from knowledge.hub import default_cache
from tests.fakes.model import KEY

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCHEMA = {
    "type": "object",
    "properties": {"yes": {"type": "boolean"}},
    "required": ["yes"],
    "additionalProperties": False,
}


async def complete(schema=None):
    async with opened() as client:
        return await client.complete(Request("Be brief.", "Hello", 100, schema))


@asynccontextmanager
async def opened(**settings):
    model = make_model(ModelSettings(**settings) if settings else ModelSettings.from_env())
    try:
        yield model
    finally:
        await model.close()


def error(status, **body):
    return web.json_response({"error": body}, status=status, headers={"x-should-retry": "false"})


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (lambda: error(401, message=KEY), "rejected the API key"),
        (lambda: error(403, message="Region not served"), "Region not served"),
        (lambda: error(404), "Set CREWROOM_MODEL"),
        (lambda: error(429, code="insufficient_quota"), "no credit left"),
        (lambda: error(400, message="exceeds the available context size"), "CREWROOM_CONTEXT_TOKENS"),
        (lambda: error(503, message=f"down for {KEY}"), "down for [hidden]. Try again"),
        (lambda: error(200, message="upstream failed"), "upstream failed"),
        (lambda: web.Response(text="<html>", content_type="text/html"), "ends in /v1"),
        (lambda: web.Response(text="{", content_type="application/json"), "ends in /v1"),
        (lambda: web.json_response({"choices": [{"message": {"refusal": "No."}}]}), "declined: No."),
    ],
)
async def test_failures_give_the_cause_and_the_fix(model, response, message):
    model.reply = lambda prompt: response()
    with pytest.raises(ModelError, match=re.escape(message)) as caught:
        await complete()
    assert KEY not in str(caught.value)


async def test_a_missing_key_and_a_silent_server(model, monkeypatch):
    model.hold = "Hello"
    monkeypatch.setenv("CREWROOM_TIMEOUT", "0.05")
    with pytest.raises(ModelError, match="did not answer in time"):
        await complete()
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("CREWROOM_TIMEOUT")
    with pytest.raises(ModelError, match="needs an API key"):
        await complete()


async def test_what_a_server_refuses_is_not_sent_again(model):
    model.unsupported, model.reply = {"max_tokens", "response_format"}, lambda prompt: "{}"
    async with opened() as client:
        for _ in range(3):
            await client.complete(Request("", "Hello", 100, SCHEMA))
    assert len(model.refused) == 2
    assert [request["max_completion_tokens"] for request in model.requests] == [100] * 3


@pytest.mark.parametrize(
    ("sent", "kept"),
    [("<think>hm</think>Hi", "Hi"), ("hm\n</think>\nHi", "\nHi"), ("Strip `<think>x</think>` tags",) * 2],
)
async def test_thinking_is_left_out(model, sent, kept):
    model.reply = lambda prompt: sent
    assert (await complete()).text == kept


async def test_a_lower_output_limit_is_learned(model):
    too_large = {"message": "valid range of max_tokens is [1, 4096]"}
    model.reply = lambda prompt: error(400, **too_large) if model.requests[-1]["max_tokens"] > 4096 else "Hi"
    async with opened() as client:
        for _ in range(2):
            await client.complete(Request("", "Hello", 16_000))
    assert [request["max_tokens"] for request in model.requests] == [16_000, 8000, 4000, 4000]


async def test_content_in_parts_is_read(model):
    model.reply = lambda prompt: web.json_response({"choices": [{"message": {"content": [{"text": "Hi"}]}}]})
    assert (await complete()).text == "Hi"


async def test_a_reply_without_usage_is_still_charged(model):
    model.reply = lambda prompt: web.json_response({"choices": [{"message": {"content": "Hi"}}]})
    assert (await complete()).cost > 0


@pytest.mark.parametrize(
    ("settings", "price"),
    [
        ({"model": "gpt-4o"}, Price(2.5, 10)),
        ({}, None),
        ({"model": "gpt-4o", "input_price": 1, "output_price": 2}, Price(1, 2)),
    ],
)
async def test_prices(dead_url, settings, price):
    async with opened(openai_base_url=dead_url, **settings) as client:
        assert (await client.start()).price == price


def test_only_the_built_in_model_has_a_notice():
    assert re.search("SmolLM3-3B.*questions and tiny projects.*OPENAI_API_KEY", notice(ModelSettings()))
    assert notice(ModelSettings(openai_api_key="x")) is None


@pytest.mark.timeout(900)
async def test_the_built_in_model_is_fetched_converted_and_served():
    async with opened(gguf=TINY) as client:
        profile = await client.start()
        assert (profile.small, profile.concurrency, profile.price) == (True, 1, Price(0, 0))
        # Wrongly converted weights still give text, but not this.
        reply = await client.complete(Request("You are helpful.", "What is the capital of France?", 40))
        assert "Paris" in reply.text
        assert reply.cost == 0
        held = await client.complete(Request("You are helpful.", "Is it day? Reply in JSON.", 200, SCHEMA))
        assert json.loads(held.text).keys() == {"yes"}
        with pytest.raises(ModelError, match="too long"):
            await client.complete(Request("", "word " * 6000, 10))


@pytest.mark.timeout(900)
async def test_its_server_is_on_loopback_needs_the_key_and_ends_with_us():
    arguments = {"source": TINY, "cache": str(default_cache()), "key": "ours", "context": 1024, "slots": 1}
    async with child.running("engine.models.server:serve", arguments) as server:
        assert server.result.startswith("http://127.0.0.1:")
        async with aiohttp.request("POST", f"{server.result}/v1/chat/completions", json={}) as response:
            assert response.status == 401
    assert not server.alive


@pytest.mark.parametrize(
    ("content", "message"), [(None, "does not exist"), (b"hello", "not a GGUF file"), (b"GGUF\x03", "did not start")]
)
async def test_a_bad_gguf_setting(tmp_path, content, message):
    if content:
        (tmp_path / "m.gguf").write_bytes(content)
    async with opened(gguf=str(tmp_path / "m.gguf")) as client:
        with pytest.raises(ModelError, match=message):
            await client.start()
