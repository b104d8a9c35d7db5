"""The Chat port over Discord's REST API."""

import asyncio
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiohttp
import discord

from bots.chat import ChatError
from bots.events import Attachment, Posted, Thread
from bots.rendering import split
from knowledge import UnreadableFile

LIMIT = 2000
_UNKNOWN_CHANNEL = 10003
_THREAD_EXISTS = 160004


@contextmanager
def explained() -> Iterator[None]:
    """Turns whatever the SDK raises into a `ChatError`."""
    try:
        yield
    except discord.LoginFailure:
        raise ChatError(
            "DISCORD_TOKEN was rejected by Discord. In the developer portal, open the application's Bot page, "
            "press Reset Token, and set the new one."
        ) from None
    except discord.PrivilegedIntentsRequired:
        raise ChatError(
            "Discord will not show this bot messages and their files. In the developer portal, open the "
            "application's Bot page and switch on Message Content Intent."
        ) from None
    except discord.Forbidden as error:
        raise ChatError(
            f"Discord refused ({error.text}). In this channel, let the bot view it, read its history, send "
            "messages, create public threads, send in threads and attach files."
        ) from None
    except discord.HTTPException as error:
        raise ChatError(f"Discord answered {error.status} ({error.text[:200]}). Try again.") from None
    except (discord.ConnectionClosed, discord.GatewayNotFound, aiohttp.ClientError, OSError) as error:
        raise ChatError(
            f"Discord cannot be reached ({type(error).__name__}). Check the network, and DISCORD_API_URL and "
            "DISCORD_GATEWAY_URL if they are set."
        ) from None


def _size(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2  # an emoji may count twice


class DiscordChat:
    def __init__(self, client: discord.Client) -> None:
        self.client = client

    async def post(self, thread: Thread, markdown: str, speaker: str | None = None) -> None:
        # Only a webhook could change the author, and it needs a permission that few servers grant.
        name = f"**{speaker}**\n" if speaker else ""
        for part in split(markdown, LIMIT - _size(name), _size):
            await self._send(thread, name + part)

    async def upload(self, thread: Thread, name: str, data: bytes) -> None:
        await self._send(thread, None, (name, data))

    async def _send(self, thread: Thread, text: str | None, file: tuple[str, bytes] | None = None) -> None:
        """A thread takes its root message's id, and is made when the first reply finds it missing."""

        async def send(channel: str) -> None:
            extra: dict[str, Any] = {"file": discord.File(io.BytesIO(file[1]), file[0])} if file else {}
            await self.client.get_partial_messageable(int(channel)).send(text, suppress_embeds=True, **extra)

        with explained():
            try:
                await send(thread.root or thread.channel)
            except discord.NotFound as error:
                if error.code != _UNKNOWN_CHANNEL or not thread.root:
                    raise
                await send(thread.root if await self._start_thread(thread) else thread.channel)

    async def _start_thread(self, thread: Thread) -> bool:
        name = " ".join(thread.title.split())
        while _size(name) > 100:
            name = name[: min(len(name) - 1, 100)]
        try:
            await self.client.http.start_thread_with_message(
                thread.channel, thread.root, name=name.strip() or "Crewroom", auto_archive_duration=1440
            )
        except discord.HTTPException as error:
            return error.code == _THREAD_EXISTS  # otherwise a reply in the channel is better than none
        return True

    async def download(self, message: Posted, attachment: Attachment, scratch: Path) -> Path:
        """The message is fetched again, since attachment links expire."""
        with explained():
            try:
                channel = self.client.get_partial_messageable(int(message.thread.channel))
                fresh = await channel.fetch_message(int(message.id))
                found = discord.utils.get(fresh.attachments, id=int(attachment.id))
                data = await found.read() if found else None
            except discord.NotFound:
                data = None
        if data is None:
            raise UnreadableFile("Discord no longer has it. Upload it again.")
        await asyncio.to_thread(scratch.write_bytes, data)
        return scratch

    async def public_among(self, workspace: str, conversations: Collection[str]) -> set[str]:
        with explained():
            guild = await self.client.fetch_guild(int(workspace.removeprefix("discord:")), with_counts=False)
            channels = await guild.fetch_channels()
        return {
            str(channel.id)
            for channel in channels
            if str(channel.id) in conversations
            and channel.permissions_for(guild.default_role).view_channel
            and not any(overwrite.view_channel is False for overwrite in channel.overwrites.values())
        }

    async def has_outsiders(self, thread: Thread) -> bool:
        """Only a server's members read its channels, and a direct message is taken only from a member."""
        return False
