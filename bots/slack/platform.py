"""Slack's events and commands, over Socket Mode, as neutral events."""

import asyncio
import logging
import os
import re
from contextlib import suppress
from typing import Any

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncRespond

from bots import wording
from bots.chat import Submit
from bots.events import Attachment, Posted, Startup, Thread
from bots.settings import Settings
from bots.slack.chat import SlackChat
from bots.slack.errors import NOT_A_MEMBER, SlackError, bad_token, explained
from bots.slack.text import escape, to_messages, to_plain

log = logging.getLogger(__name__)

SCOPES = frozenset(
    {"app_mentions:read", "channels:join", "chat:write", "chat:write.customize", "commands"}
    | {"files:read", "files:write", "users:read"}
    | {f"{kind}:{right}" for kind in ("channels", "groups", "im", "mpim") for right in ("history", "read")}
)


class Slack(SlackChat):
    def __init__(self, settings: Settings) -> None:
        if not settings.slack_bot_token:
            raise bad_token("SLACK_BOT_TOKEN", "is not set")
        if not settings.slack_app_token:
            raise bad_token("SLACK_APP_TOKEN", "is not set")
        super().__init__(settings.slack_bot_token.get_secret_value(), settings.slack_api_url)
        self._app_token = settings.slack_app_token.get_secret_value()
        self._socket: AsyncSocketModeHandler | None = None

    async def sign_in(self) -> None:
        with explained():
            me = await self.client.auth_test()
        if not me.get("bot_id"):
            raise bad_token("SLACK_BOT_TOKEN", "is not a bot's token")
        with explained("SLACK_APP_TOKEN"):  # the socket client would retry a bad one for ever
            await self.client.apps_connections_open(app_token=self._app_token)
        self._user, self._workspace, self._site = me["user_id"], f"slack:{me['team_id']}", me.get("url")
        headers = {name.lower(): value for name, value in me.headers.items()}
        if "x-oauth-scopes" in headers and (missing := SCOPES - set(re.split(r",\s*", headers["x-oauth-scopes"]))):
            log.warning("The Slack app lacks %s. Add those scopes, then reinstall it.", ", ".join(sorted(missing)))
            self.may_rename = "chat:write.customize" not in missing
        log.info("Signed in to Slack as workspace %s.", self._workspace)

    async def listen(self, submit: Submit) -> None:
        # Bolt reads these for itself: it would switch to OAuth for the first, and warn about the second.
        for name in ("SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):
            os.environ.pop(name, None)
        app = AsyncApp(client=self.client, request_verification_enabled=False)

        @app.command("/startup")
        async def startup(ack: AsyncAck, command: dict[str, Any], respond: AsyncRespond) -> None:
            idea = to_plain(command.get("text") or "", self._user)
            await ack("" if idea else wording.STARTUP_USAGE)
            if idea:
                try:
                    await submit(await self._open_thread(command, idea))
                except SlackError as error:
                    await respond(escape(str(error)))

        @app.command(re.compile(".*"))
        async def help_(ack: AsyncAck) -> None:
            await ack(to_messages(wording.HELP)[0])

        @app.event(re.compile(".*"))  # an event that matches no listener is never acknowledged
        async def on_event(event: dict[str, Any]) -> None:
            if posted := await self._translate(event):
                await submit(posted)

        self._socket = AsyncSocketModeHandler(app, self._app_token)
        try:
            await self._socket.connect_async()  # type: ignore[no-untyped-call]
            await asyncio.Event().wait()
        finally:
            await self.close()  # or it would go on acknowledging events that no job can take

    async def _open_thread(self, command: dict[str, Any], idea: str) -> Startup:
        channel, user = command["channel_id"], command["user_id"]
        text = f"<@{user}> asked the team for: {escape(wording.headline(idea))}"
        try:
            root = await self.send(channel, text)
        except SlackError as error:
            if error.code not in NOT_A_MEMBER:
                raise
            with suppress(SlackError), explained():  # only public channels can be joined
                await self.client.conversations_join(channel=channel)
            root = await self.send(channel, text)
        return Startup(id=f"{channel}/{root}", thread=self._thread(channel, root), author=user, idea=idea)

    async def _translate(self, event: dict[str, Any]) -> Posted | None:
        """A mention comes as both `message` and `app_mention`; they get one id, and so one job."""
        if event.get("type") not in ("message", "app_mention") or event.get("bot_id") or event.get("edited"):
            return None
        if event.get("subtype") not in (None, "file_share", "thread_broadcast"):
            return None
        if event.get("user") in (None, self._user, "USLACKBOT"):
            return None
        channel, ts, text = event["channel"], event["ts"], event.get("text") or ""
        return Posted(
            id=f"{channel}/{ts}",
            thread=self._thread(channel, event.get("thread_ts") or ts),
            author=event["user"],
            text=to_plain(text, self._user),
            addressed=event.get("channel_type") == "im" or bool(re.search(f"<@{self._user}[|>]", text)),
            attachments=tuple([await self._attachment(file) for file in event.get("files") or ()]),
            sent_at=float(ts),
            url=f"{self._site}archives/{channel}/p{ts.replace('.', '')}" if self._site else "",
        )

    async def _attachment(self, file: dict[str, Any]) -> Attachment:
        if not file.get("name"):  # Slack Connect sends a stub
            with suppress(SlackError):  # the download will fail too, and say why
                file = await self.describe(file["id"])
        name = file.get("name") or file["id"]
        return Attachment(
            id=file["id"],
            name=name,
            size=file.get("size") or 0,
            content_type=file.get("mimetype") or "",
            pasted=name.partition(".")[0] in ("Untitled", "-"),
        )

    def _thread(self, channel: str, root: str) -> Thread:
        # A bot token belongs to one team; an event's own team can be an outside sender's.
        return Thread(platform="slack", workspace=self._workspace, conversation=channel, channel=channel, root=root)

    async def connected(self) -> bool:
        return bool(self._socket and await self._socket.client.is_connected())

    async def close(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close_async()  # type: ignore[no-untyped-call]
