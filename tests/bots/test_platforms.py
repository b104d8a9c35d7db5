"""The main job on each platform: the real SDK in a real `crewroom serve`, against the fakes."""

import json

import pytest
from aiohttp import web

from tests.bots.threads import ask, posts_in, reply_to, until, unzip
from tests.fakes.model import DOCUMENTS, FILES, KEY, script
from tests.fakes.server import eventually
from tests.samples import pdf

ROLES = ["Product Manager", "Architect", "Project Manager", "Engineer"]
LEAVE = {"leave.md": b"# Leave\n\nEveryone gets 25 days of paid leave.\n"}
SALARIES = {"salaries.csv": b"name,salary\nAnn,91000\n"}


async def test_command_upload_and_mention(platform, serve, model):
    bot = await serve(platform)

    thread = await platform.command("general", "a pomodoro timer")
    posts = await until(platform, thread, "Status")
    assert [post["speaker"] for post in posts] == [None, *ROLES, None, None]
    for post, words in zip(
        posts[1:5], ["25 minutes is 1500", "One function", "Write seconds", "minutes * 60"], strict=True
    ):
        assert words in post["text"]
    assert "a pomodoro timer" in model.prompts[0]
    files = unzip(posts[5]["files"]["pomodoro-timer.zip"])
    documents = {"README.md", "docs/requirements.md", "docs/design.md", "docs/tasks.md"}
    assert set(files) == {f"pomodoro-timer/{path}" for path in {*FILES, *documents}}
    assert {path: files[f"pomodoro-timer/{path}"] for path in FILES} == FILES
    cost = sum(r["usage"]["prompt_tokens"] * 2.5 + r["usage"]["completion_tokens"] * 10 for r in model.requests) / 1e6
    assert "untested" in posts[6]["text"]
    assert f"Cost: ${cost:.4f} (5 calls" in posts[6]["text"]

    handbook = pdf("Parking is behind the building.", "The office wifi password is tangerine.")
    receipt = await reply_to(platform, "general", files={"handbook.pdf": handbook})
    assert receipt == "Indexed `handbook.pdf`: 2 passages."

    answer = await ask(platform, "random", "What is the wifi password?")
    assert "tangerine. [1]" in answer
    assert "[1] `handbook.pdf`, page 2" in answer
    assert "\nQuestion: What is the wifi password?\n" in model.prompts[-1]
    assert "`handbook.pdf`, page 1" in await reply_to(platform, "dm", "Where is the parking?")

    assert await bot.health() == {"status": "ok", "platforms": {platform.workspace.split(":")[0]: "connected"}}
    assert await bot.stop() == 0
    assert len(platform.posts) == 11
    assert platform.refused == model.refused == []


async def test_private_files_stay_in_their_conversation(platform, serve, model, crewroom):
    await serve(platform)
    assert "only here" in await reply_to(platform, "private", files=SALARIES)
    assert "only here" in await reply_to(platform, "dm", files={"diary.txt": b"My salary wish is 99000."})
    assert "only here" not in await reply_to(platform, "general", files=LEAVE)

    for channel, visible in {"general": [], "private": ["91000"], "dm": ["99000"]}.items():
        await ask(platform, channel, "What is the salary?")
        assert [secret for secret in ("91000", "99000") if secret in model.prompts[-1]] == visible
        assert "25 days" in model.prompts[-1]
    found = await crewroom("search", "salary", "--workspace", platform.workspace, "--json")
    assert [hit["document"] for hit in found.json] == ["leave.md"]

    platform.make_private("general")
    assert "no files" in await ask(platform, "random", "How much leave?")
    assert "leave.md" in await ask(platform, "general", "How much leave?")


async def test_workspaces_see_nothing_of_each_other(slack, discord, serve, model):
    await serve(slack, discord)
    await reply_to(slack, "general", files=LEAVE)
    assert "no files" in await ask(discord, "general", "How much leave?")
    await reply_to(discord, "general", files=SALARIES)
    await ask(slack, "general", "What is Ann's salary?")
    assert "25 days" in model.prompts[-1]
    assert "91000" not in model.prompts[-1]


@pytest.mark.parametrize(("platform", "kill"), [("slack", True), ("discord", False)], indirect=["platform"])
async def test_a_restart_keeps_the_index_and_resumes_the_run(platform, kill, serve, model):
    bot = await serve(platform)
    await reply_to(platform, "general", files=LEAVE)
    model.hold = "Plan the work"
    thread = await platform.command("general", "a pomodoro timer")
    await eventually(lambda: len(model.prompts) == 3)
    assert "leave.md" in await ask(platform, "general", "How much leave?")  # it does not wait for the run
    await bot.stop(kill)

    model.hold = None
    await serve(platform)
    posts = await until(platform, thread, "untested")
    assert [post["speaker"] for post in posts] == [None, *ROLES, None, None]
    assert sum("Write the requirements" in prompt or "Design the" in prompt for prompt in model.prompts) == 2
    assert "leave.md" in await ask(platform, "random", "How much leave?")


async def test_bad_input_is_explained_and_the_bot_goes_on(platform, serve, model):
    bot = await serve(platform)
    assert await platform.command("general", "  ") is None
    assert await platform.command("general", "", name="crewroom") is None
    assert "Usage: `/startup idea`" in platform.ephemeral[0]
    assert "Drop a file" in platform.ephemeral[1]
    assert "Drop a file" in await ask(platform, "general", "")

    receipt = await reply_to(platform, "general", files={"broken.pdf": pdf("Hello")[:200], **LEAVE})
    assert receipt.splitlines() == [
        "Could not index `broken.pdf`. The PDF is damaged or was cut short. Export or copy it again.",
        "Indexed `leave.md`: 1 passage.",
    ]
    assert "Could not index `leave.md`. It is empty" in await reply_to(platform, "general", files={"leave.md": b""})

    model.reply = lambda prompt: web.json_response({"error": {"message": f"bad key {KEY}"}}, status=401)
    assert "Set OPENAI_API_KEY" in await ask(platform, "general", "How much leave?")
    posts = await until(platform, await platform.command("general", "a timer"), "Status: error")
    assert ["Set OPENAI_API_KEY" in post["text"] for post in posts] == [False, True]

    model.reply = script
    assert "25 days" in await ask(platform, "general", "How much leave?")
    assert KEY not in bot.log + repr(platform.posts)


async def test_manners(platform, serve, model):
    await serve(platform)
    ignored = [
        await platform.say("general", "Lunch, anyone?"),
        await platform.say("general", "Look", {"cat.png": b"\x89PNG"}),
    ]

    # A file with a question is indexed first, and each is done once however often the event comes.
    thread = await platform.say("general", f"{platform.mention} How much leave?", LEAVE)
    await platform.redeliver()
    await until(platform, thread, "Sources")
    await platform.redeliver()
    receipt = await reply_to(platform, "general", files={"leave.md": b"Leave is now 30 days."}, thread=thread)
    assert "replaces the earlier version" in receipt
    await ask(platform, "general", "And now?", thread=thread)
    assert "30 days" in model.prompts[-1]
    assert "25 days" not in model.prompts[-1]
    assert len(posts_in(platform, thread)) == 4

    loud = [f"item{number} <!channel> @everyone & http://docs.test/{number}" for number in range(200)]
    document = json.dumps(DOCUMENTS["name"] | {"requirements": loud})
    model.reply = lambda prompt: document if "Write the requirements" in prompt else script(prompt)
    posts = await until(platform, await platform.command("general", "<!here> @everyone " + "long " * 900), "Status")
    said = "\n".join(post["text"] for post in posts if post["speaker"] == "Product Manager")
    assert all(f"item{number} " in said for number in range(200))
    assert not any(post["pings"] or post["unfurls"] for post in platform.posts)
    assert not any(posts_in(platform, thread) for thread in ignored)
    assert platform.refused == []
