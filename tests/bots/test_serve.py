import pytest

from tests.bots.threads import ask
from tests.fakes.server import eventually

WRONG = "wrong-secret-value"


@pytest.mark.parametrize(
    ("platform", "change", "fix"),
    [
        ("slack", {"SLACK_BOT_TOKEN": WRONG}, "SLACK_BOT_TOKEN was rejected"),
        ("slack", {"SLACK_APP_TOKEN": WRONG}, "SLACK_APP_TOKEN was rejected"),
        ("slack", {"SLACK_APP_TOKEN": ""}, "SLACK_APP_TOKEN is not set"),
        ("discord", {"DISCORD_TOKEN": WRONG}, "Reset Token"),
    ],
    indirect=["platform"],
)
async def test_a_bad_token_is_one_plain_message(platform, change, fix, crewroom):
    done = await crewroom("serve", "--port", 0, env=platform.env | change)
    assert done.code == 1
    (line,) = done.err.splitlines()
    assert fix in line
    assert WRONG not in line


async def test_an_unreachable_platform(platform, dead_url, crewroom):
    urls = {"SLACK_API_URL": dead_url, "DISCORD_API_URL": dead_url}
    done = await crewroom(env=platform.env | urls)  # with tokens, no command means serve
    assert done.code == 1
    assert "cannot be reached" in done.err.splitlines()[-1]


async def test_one_platform_failing_leaves_the_other_up(slack, discord, serve):
    discord.content_intent = False
    bot = await serve(slack, discord)
    await eventually(lambda: "switch on Message Content Intent" in bot.log)
    assert "no files" in await ask(slack, "general", "Still there?")
    assert await bot.health() == {"status": "degraded", "platforms": {"slack": "connected", "discord": "failed"}}


async def test_serving_with_no_platform(serve, crewroom, dead_url, tmp_path):
    bot = await serve()
    assert await bot.health() == {"status": "ok", "platforms": {}}
    assert "http://127.0.0.1:" in bot.log
    twice = await crewroom("serve", "--port", 0)
    assert (twice.code, "already serving" in twice.err) == (1, True)
    taken = await crewroom("serve", "--port", dead_url.split(":")[-1], env={"CREWROOM_HOME": str(tmp_path / "other")})
    assert (taken.code, "Choose another --port" in taken.err) == (1, True)
    assert await bot.stop() == 0


async def test_an_unreachable_gateway_leaves_slack_up(slack, discord, serve, dead_url):
    bot = await serve(slack, discord, DISCORD_GATEWAY_URL=dead_url.replace("http", "ws"))
    await eventually(lambda: "Discord cannot be reached" in bot.log)
    assert "no files" in await ask(slack, "general", "Still there?")
