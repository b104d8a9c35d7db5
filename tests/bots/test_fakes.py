"""The platform tests rely on the fakes refusing what the real services refuse."""

import asyncio

import aiohttp
import pytest

from tests.fakes.discord import TOKEN
from tests.fakes.server import eventually
from tests.fakes.slack import BOT_TOKEN


async def test_slack_refuses(slack):
    async with aiohttp.ClientSession(slack.url) as http:
        for text, headers in (("hi", {}), ("x" * 4001, {"Authorization": f"Bearer {BOT_TOKEN}"})):
            await http.post("/api/chat.postMessage", json={"channel": "general", "text": text}, headers=headers)
        slack.ack_seconds = 0.01
        async with http.ws_connect("/socket"):
            with pytest.raises(TimeoutError):
                await slack.command("general", "an idea")
    assert slack.refused == ["not_authed", "msg_too_long", "operation_timeout"]
    assert slack.posts == []


async def test_discord_refuses(discord):
    async with aiohttp.ClientSession(discord.url) as http, http.ws_connect("/gateway") as gateway:
        for text, headers in (("hi", {}), ("x" * 2001, {"Authorization": f"Bot {TOKEN}"})):
            await http.post(
                f"/api/channels/{discord.named['general']}/messages", json={"content": text}, headers=headers
            )
        await gateway.send_json({"op": 2, "d": {"token": TOKEN, "intents": 0}})
        await eventually(lambda: discord.socket is not None)
        discord.ack_seconds, discord.commands = 0, [{"name": "startup"}]
        command = asyncio.create_task(discord.command("general", "an idea"))
        while (frame := await gateway.receive_json()).get("t") != "INTERACTION_CREATE":
            pass
        await http.post(
            "/api/interactions/{id}/{token}/callback".format(**frame["d"]), json={"data": {"content": "hi"}}
        )
        with pytest.raises(TimeoutError):
            await command
    assert discord.refused == ["401: Unauthorized", "Invalid Form Body", "Unknown interaction"]
    assert discord.posts == []
