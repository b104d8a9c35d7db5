"""Reading a fake platform's threads."""

import io
import zipfile

from tests.fakes.server import eventually


def posts_in(platform, thread):
    return [post for post in platform.posts if post["thread"] == thread]


async def until(platform, thread, words):
    """The thread's posts, once one of them holds `words`."""
    await eventually(lambda: any(words in post["text"] for post in posts_in(platform, thread)))
    return posts_in(platform, thread)


async def reply_to(platform, channel, text="", files=None, **options):
    before = len(platform.posts)
    thread = await platform.say(channel, text, files, **options)
    return (await eventually(lambda: [post for post in platform.posts[before:] if post["thread"] == thread]))[0]["text"]


async def ask(platform, channel, question, **options):
    return await reply_to(platform, channel, f"{platform.mention} {question}", **options)


def unzip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}
