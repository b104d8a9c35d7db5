import asyncio

import simcord

from bots.discord.platform import Discord
from bots.handlers import Handlers
from bots.jobs import open_jobs
from bots.services import open_services
from bots.settings import load_settings
from tests.bots.threads import ask, reply_to, until, unzip
from tests.fakes.discord import ANN
from tests.fakes.model import FILES

LEAVE = {"leave.txt": b"Everyone gets 25 days of paid leave."}


async def test_private_threads_and_partly_hidden_channels_are_not_public(discord, serve):
    await serve(discord)
    await reply_to(discord, "general", discord.mention)
    await discord.private_thread("general", "huddle")
    discord.make_private("random", hidden_from="100000000000000009")
    for place in ("huddle", "random"):
        assert "only here" in await reply_to(discord, place, files=LEAVE)
        assert "25 days" in await ask(discord, place, "How much leave?")
    assert "no files" in await ask(discord, "general", "How much leave?")


async def test_a_direct_message_from_a_non_member_gets_no_files(discord, serve, model):
    await serve(discord)
    await reply_to(discord, "general", files=LEAVE)
    discord.members.remove(ANN)
    assert "we share none" in await reply_to(discord, "dm", "How much leave?")
    assert model.requests == []


async def test_without_the_right_to_start_threads_it_replies_in_the_channel(discord, serve):
    discord.may_thread = False
    await serve(discord)
    await discord.say("general", discord.mention)
    assert len(await until(discord, discord.named["general"], "Drop a file")) == 1


async def test_under_simcord(model, embedder_ready, tmp_path):
    settings = load_settings(discord_token="unused")
    adapter = Discord(settings)
    submitted = asyncio.Queue()
    async with (
        open_services(settings) as services,
        open_jobs(
            tmp_path / "jobs.db", Handlers(services, {"discord": adapter}).do, ["discord"], slow_model=False
        ) as jobs,
        simcord.run(adapter.client) as world,
    ):

        async def done():
            await jobs.finish(await jobs.submit(submitted.get_nowait()))
            return channel.threads[-1].history()

        await adapter.attach(submitted.put)
        guild = world.create_guild()
        channel = guild.create_text_channel("general")
        ann = guild.add_member(world.create_user("ann"))

        await ann.slash(channel, "startup", idea="a pomodoro timer")
        posts = await done()
        speakers = [post.content.split("\n")[0] for post in posts[1:5]]
        assert speakers == ["**Product Manager**", "**Architect**", "**Project Manager**", "**Engineer**"]
        assert unzip(await posts[5].attachments[0].read())["pomodoro-timer/timer.py"] == FILES["timer.py"]
        assert "untested" in posts[6].content

        await ann.send(channel, "", attachments=list(LEAVE.items()))
        assert [post.content for post in await done()] == ["Indexed `leave.txt`: 1 passage."]

        await ann.send(channel, f"{adapter.client.user.mention} How much leave?")
        (answer,) = await done()
        assert "25 days" in answer.content
        assert "`leave.txt`, line 1" in answer.content


async def test_a_command_in_a_channel_it_cannot_post_in_is_refused_privately(discord, serve, model):
    discord.permissions = 0
    await serve(discord)
    assert await discord.command("private", "a timer") is None
    assert "View Channel, Send Messages, Attach Files" in discord.ephemeral[0]
    assert model.requests == []


async def test_long_pastes_do_not_replace_each_other(discord, serve):
    await serve(discord)
    await reply_to(discord, "general", files={"message.txt": b"The wifi password is tangerine."})
    await reply_to(discord, "general", files={"message.txt": b"Lunch is at noon."})
    assert "tangerine" in await ask(discord, "general", "What is the wifi password?")
