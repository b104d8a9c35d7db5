"""The Chat port over Slack's Web API."""

import asyncio
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import aiohttp
from slack_sdk.http_retry import builtin_async_handlers as retries
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from bots.events import Attachment, Posted, Thread
from bots.slack.errors import SlackError, explained
from bots.slack.text import to_messages
from knowledge import UnreadableFile, readers

_FILE_DOMAINS = (".slack.com", ".slack-gov.com")
_GUESTS_LIFE = 60  # seconds
_NO_ACCESS = "Slack sent a sign-in page in its place. Give the app the files:read scope, and reinstall it."


class SlackChat:
    def __init__(self, token: str, api_url: str) -> None:
        handlers = [
            retries.AsyncConnectionErrorRetryHandler(),
            retries.AsyncRateLimitErrorRetryHandler(max_retry_count=5),
            retries.AsyncServerErrorRetryHandler(max_retry_count=2),
        ]
        self.client = AsyncWebClient(token, api_url.rstrip("/") + "/", retry_handlers=handlers)
        self.may_rename = True
        self._is_guest: dict[str, bool] = {}
        self._guests_expire = 0.0

    async def post(self, thread: Thread, markdown: str, speaker: str | None = None) -> None:
        if speaker and not self.may_rename:
            markdown, speaker = f"**{speaker}**\n{markdown}", None
        for text in to_messages(markdown):
            await self.send(thread.channel, text, thread_ts=thread.root, username=speaker)

    async def send(self, channel: str, mrkdwn: str, **options: Any) -> str:
        with explained():
            sent = await self.client.chat_postMessage(
                channel=channel, text=mrkdwn, unfurl_links=False, unfurl_media=False, **options
            )
        return str(sent["ts"])

    async def upload(self, thread: Thread, name: str, data: bytes) -> None:
        with explained():
            await self.client.files_upload_v2(channel=thread.channel, thread_ts=thread.root, filename=name, file=data)

    async def describe(self, file_id: str) -> dict[str, Any]:
        with explained():
            return dict((await self.client.files_info(file=file_id))["file"])

    async def download(self, message: Posted, attachment: Attachment, scratch: Path) -> Path:
        file = await self.describe(attachment.id)
        if not (address := file.get("url_private_download") or file.get("url_private")):
            raise UnreadableFile("Slack no longer has it. Upload it again.")
        if file.get("is_external") or not self._may_see_token(URL(address)):
            raise UnreadableFile("It is a link to another service. Upload the file itself.")
        with explained():
            data = await self._get(URL(address))
        if len(data) != file.get("size") and readers.is_web_page(data):
            raise SlackError(_NO_ACCESS)
        await asyncio.to_thread(scratch.write_bytes, data)
        return scratch

    async def _get(self, url: URL) -> bytes:
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {self.client.token}"}) as session:
            for _ in range(4):  # redirects are followed here, so that each host is checked
                async with session.get(url, allow_redirects=False, proxy=self.client.proxy) as response:
                    if response.status == 200:
                        data = bytearray()
                        async for chunk in response.content.iter_any():
                            data += chunk
                            if len(data) > readers.MAX_BYTES:
                                raise UnreadableFile(readers.TOO_LARGE)
                        return bytes(data)
                    if "Location" not in response.headers:
                        raise SlackError(f"Slack answered {response.status} to the download. Upload it again.")
                    if not self._may_see_token(url := url.join(URL(response.headers["Location"]))):
                        break
        raise SlackError(_NO_ACCESS)

    def _may_see_token(self, url: URL) -> bool:
        api = URL(self.client.base_url)
        at_slack = url.scheme == "https" and (url.host or "").endswith(_FILE_DOMAINS)
        return at_slack or (url.scheme, url.host) == (api.scheme, api.host)

    async def public_among(self, workspace: str, conversations: Collection[str]) -> set[str]:
        if len(conversations) == 1:  # as after each upload; Slack allows more of these calls than of lists
            channels = [await self._about(*conversations)]
        else:
            channels = await self._all("conversations.list", "channels", types="public_channel")
        closed = ("is_private", "is_im", "is_mpim")
        return {channel["id"] for channel in channels if not any(map(channel.get, closed))} & set(conversations)

    async def has_outsiders(self, thread: Thread) -> bool:
        channel = await self._about(thread.channel)
        if channel.get("is_ext_shared") or channel.get("is_pending_ext_shared"):
            return True
        if channel.get("is_im"):
            people = [channel.get("user", "")]
        else:
            people = await self._all("conversations.members", "members", channel=thread.channel)
        if time.monotonic() > self._guests_expire or not self._is_guest.keys() >= set(people):
            users = await self._all("users.list", "members")
            traits = ("is_restricted", "is_ultra_restricted", "is_stranger")
            listed = {user["id"]: any(map(user.get, traits)) and not user.get("deleted") for user in users}
            self._is_guest = dict.fromkeys(people, True) | listed  # whoever is not listed is from elsewhere
            self._guests_expire = time.monotonic() + _GUESTS_LIFE
        return any(self._is_guest[person] for person in people)

    async def _about(self, conversation: str) -> dict[str, Any]:
        with explained():
            return dict((await self.client.conversations_info(channel=conversation))["channel"])

    async def _all(self, method: str, field: str, **arguments: str) -> list[Any]:
        found: list[Any] = []
        with explained():
            while True:
                page = await self.client.api_call(method, http_verb="GET", params={"limit": 999, **arguments})
                found += page[field]
                if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                    return found
                arguments["cursor"] = cursor
