import json

import jsonschema
import pytest

from bots.events import Attachment, Posted, Thread
from bots.handlers import Handlers, first_job
from bots.services import open_services
from bots.settings import load_settings
from bots.slack.platform import SCOPES, Slack
from bots.slack.text import to_messages, to_plain
from tests.bots.threads import ask, reply_to, until, unzip
from tests.fakes.model import script
from tests.fakes.server import eventually
from tests.fakes.slack import BOT, MANIFEST

LEAVE = {"leave.txt": b"Everyone gets 25 days of paid leave."}


def test_the_manifest_is_valid(shared):
    jsonschema.validate(MANIFEST, json.loads((shared / "slack-manifest.schema.json").read_text()))


def test_the_manifest_asks_for_the_scopes_that_are_checked():
    assert set(MANIFEST["oauth_config"]["scopes"]["bot"]) == SCOPES


async def test_guests_and_outsiders_get_only_their_own_files(slack, serve):
    await serve(slack)
    await reply_to(slack, "general", files=LEAVE)
    slack.channels["connect"] = slack.channels["random"] | {"id": "connect", "is_ext_shared": True}
    slack.channels["guests"] = slack.channels["random"] | {"id": "guests", "members": [BOT, "UANN", "UGUEST"]}
    slack.channels["guest-dm"] = slack.channels["dm"] | {"id": "guest-dm", "user": "UGUEST"}
    for channel in ("connect", "guests", "guest-dm"):
        assert "guests or outsiders" in await ask(slack, channel, "How much leave?")

    slack.users["UNEW"] = {}
    slack.channels["random"]["members"].append("UNEW")
    assert "25 days" in await ask(slack, "random", "How much leave?")
    slack.broken["conversations.members"] = "access_denied"
    assert "no files" in await ask(slack, "random", "How much leave?")
    assert "25 days" in await ask(slack, "general", "How much leave?")


async def test_downloads(slack, serve, dead_url):
    await serve(slack)

    async def receipt(file):
        thread = await slack.say("general")  # has no files, so it is ignored
        event = {"type": "message", "subtype": "file_share", "channel": "general", "user": "UANN", "ts": thread}
        await slack.deliver("events_api", {"type": "event_callback", "event": event | {"files": [file]}})
        return (await until(slack, thread, "ndex"))[0]["text"]

    stub = {"id": slack.add_file("shared.txt", b"From a partner")["id"], "file_access": "check_file_info"}
    assert "Indexed `shared.txt`" in await receipt(stub)
    elsewhere = dead_url.replace("127.0.0.1", "localhost")
    assert "link to another service" in await receipt(slack.add_file("a.txt", b"a", url_private_download=elsewhere))
    assert "larger than 50 MB" in await receipt(slack.add_file("b.txt", b"b", size=2**30))
    slack.broken["download"] = True
    assert "files:read" in await receipt(slack.add_file("c.txt", b"c"))
    slack.scopes.remove("files:read")
    assert "lacks the scope files:read" in await receipt(slack.add_file("d.txt", b"d"))


async def test_a_limited_app_still_delivers(slack, serve, tmp_path):
    slack.scopes.remove("chat:write.customize")
    slack.broken["files.getUploadURLExternal"] = "file_uploads_disabled"
    for channel in ("random", "private"):
        slack.channels[channel]["members"].remove(BOT)
    bot = await serve(slack, SLACK_CLIENT_ID="1.2", SLACK_CLIENT_SECRET="unrelated")
    assert "lacks chat:write.customize" in bot.log

    assert await slack.command("private", "a timer") is None
    assert "/invite" in slack.ephemeral[0]
    posts = await until(slack, await slack.command("random", "a timer"), "untested")
    assert posts[1]["text"].startswith("*Product Manager*\n")
    (kept,) = (tmp_path / "home/projects").iterdir()
    assert "file_uploads_disabled" in posts[-2]["text"]
    assert kept.name in posts[-2]["text"]
    assert "pomodoro-timer/timer.py" in unzip(kept.read_bytes())


async def test_an_outage_at_the_end_of_a_run_loses_no_post(slack, serve, model):
    def break_slack(prompt):
        if "Write the file" in prompt:
            slack.broken["chat.postMessage"] = "internal_error"
        return script(prompt)

    model.reply = break_slack
    await serve(slack)
    thread = await slack.command("general", "a timer")
    await eventually(lambda: "internal_error" in slack.refused)
    slack.broken.clear()
    assert [post["speaker"] for post in (await until(slack, thread, "untested"))[-3:]] == ["Engineer", None, None]


async def test_large_files_do_not_hold_up_small_ones(slack, serve):
    await serve(slack)
    large = [await slack.say("general", files={f"{n}.txt": b"All work and no play. " * 500_000}) for n in range(2)]
    assert "Indexed" in await reply_to(slack, "general", files=LEAVE)
    assert not any("Indexed" in post["text"] for post in slack.posts if post["thread"] in large)


async def test_a_long_wait_is_explained(slack, embedder_ready):
    settings = load_settings(**{name.lower(): value for name, value in slack.env.items()})
    file = Attachment(id=slack.add_file("a.txt", b"Hello")["id"], name="a.txt")
    thread = Thread(platform="slack", workspace="w", conversation="general", channel="general", root="1.0")
    async with open_services(settings) as services:
        handlers = Handlers(services, {"slack": Slack(settings)}, patience=0)
        await handlers.do(first_job(Posted(id="1", thread=thread, author="UANN", attachments=(file,))))
    assert [post["text"].split()[0] for post in slack.posts] == ["Still", "Indexed"]


async def test_other_events_are_acknowledged_and_ignored(slack, serve):
    await serve(slack)
    await slack.say("dm", "beep", bot_id="B2")
    await slack.say("dm", "hello", user=BOT)
    await slack.say("dm", "", subtype="message_changed", message={"text": "edited", "user": "UANN"})
    await slack.deliver("events_api", {"type": "event_callback", "event": {"type": "file_shared", "file_id": "F1"}})
    await reply_to(slack, "dm", "Anybody there?")
    assert len(slack.posts) == 1
    assert slack.refused == []


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("## Design\n- **bold** and `**code**`", "*Design*\n• *bold* and `**code**`"),
        ("```py\n# a < b ** 2 ** c\n- x\n```", "```\n# a &lt; b ** 2 ** c\n- x\n```"),
        ("<!channel> [bank](https://other.test/a)", "&lt;!channel&gt; bank (https://other.test/a)"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert to_messages(markdown) == [mrkdwn]


def test_typed_text_is_restored():
    typed = f"<@{BOT}>: is a &lt; b &amp;&amp; <http://x.test|x.test> in <#C1|ops>, <mailto:a@x.test|a@x.test>?"
    assert to_plain(typed, BOT) == "is a < b && x.test in #ops, a@x.test?"
    assert to_plain("turn <b> into <i> if x < 3 and y > 2", BOT) == "turn <b> into <i> if x < 3 and y > 2"
