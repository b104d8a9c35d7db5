"""Slack: the Web API, Socket Mode and files."""

import asyncio
import itertools
import json
import mimetypes
from pathlib import Path

from aiohttp import web

from tests.fakes.server import Server, eventually

BOT_TOKEN, APP_TOKEN, BOT = "xoxb-test-bot-token", "xapp-test-app-token", "UBOT"
MANIFEST = json.loads((Path(__file__).parents[2] / "config/slack-manifest.json").read_text())
SIGN_IN_PAGE = b"<!DOCTYPE html><html><title>Sign in | Slack</title></html>"
_NEEDS = {
    "chat.postMessage": "chat:write",
    "conversations.info": "channels:read",
    "conversations.join": "channels:join",
    "conversations.list": "channels:read",
    "conversations.members": "channels:read",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "users.list": "users:read",
}


class Refusal(Exception):
    pass


class FakeSlack(Server):
    """`posts` holds what the bot posted, each with `thread`, `speaker`, `text` and `files`."""

    ack_seconds = 3
    mention = f"<@{BOT}>"

    def __init__(self, team="T1"):
        super().__init__()
        self.team, self.workspace = team, f"slack:{team}"
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.users = {BOT: {"is_bot": True}, "UANN": {}, "UBOB": {}, "UGUEST": {"is_restricted": True}}
        self.channels = {
            name: {"id": name, "is_private": name == "private", "members": [BOT, "UANN", "UBOB"]}
            for name in ("general", "random", "private")
        }
        self.channels["dm"] = {"id": "dm", "is_im": True, "user": "UANN", "members": [BOT, "UANN"]}
        self.posts, self.ephemeral, self.files, self.broken = [], [], {}, {}
        self.socket = None
        self._acks, self._numbers, self._last = {}, itertools.count(1), []
        self.app.router.add_route("*", "/api/{method}", self._api)
        self.app.router.add_get("/socket", self._socket)
        self.app.router.add_get("/files/{id}", self._download)
        self.app.router.add_post("/files/{id}", self._upload)
        self.app.router.add_post("/respond", self._respond)

    @property
    def env(self):
        return {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN, "SLACK_API_URL": f"{self.url}/api/"}

    # What people do

    def make_private(self, channel):
        self.channels[channel]["is_private"] = True

    async def command(self, channel, text, name="startup"):
        """Returns the thread that it opened, or None if the bot answered privately."""
        before, told = len(self.posts), len(self.ephemeral)
        payload = {"command": f"/{name}", "text": text, "channel_id": channel, "user_id": "UANN"}
        ack = await self.deliver(
            "slash_commands", payload | {"team_id": self.team, "response_url": f"{self.url}/respond"}
        )
        if text := ack.get("payload", {}).get("text"):
            self.ephemeral.append(text)
        await eventually(lambda: self.posts[before:] or self.ephemeral[told:])
        return next((post["ts"] for post in self.posts[before:] if not post["thread"]), None)

    async def say(self, channel, text="", files=None, user="UANN", thread=None, **extra):
        """Returns the thread in which replies belong."""
        event = {"type": "message", "channel": channel, "user": user, "text": text, "ts": self._ts()}
        event |= {"channel_type": "im" if self.channels[channel].get("is_im") else "channel"}
        event |= {"thread_ts": thread} if thread else {}
        if files:
            event |= {"subtype": "file_share", "files": [self.add_file(*file) for file in files.items()]}
        self._last = [event | extra]
        if self.mention in text and event["channel_type"] != "im":
            self._last.append(
                {key: value for key, value in event.items() if key != "subtype"} | {"type": "app_mention"}
            )
        await self.redeliver()
        return thread or event["ts"]

    async def redeliver(self):
        for event in self._last:
            await self.deliver("events_api", {"type": "event_callback", "team_id": self.team, "event": event})

    def add_file(self, name, data, **extra):
        file = f"F{next(self._numbers)}"
        info = {"id": file, "name": name, "size": len(data), "mimetype": mimetypes.guess_type(name)[0]}
        self.files[file] = (info | {"url_private_download": f"{self.url}/files/{file}"} | extra, data)
        return self.files[file][0]

    async def deliver(self, kind, payload):
        await eventually(lambda: self.socket is not None)
        envelope = f"E{next(self._numbers)}"
        self._acks[envelope] = asyncio.get_running_loop().create_future()
        await self.socket.send_json({"type": kind, "envelope_id": envelope, "payload": payload, "retry_attempt": 0})
        try:
            return await asyncio.wait_for(self._acks[envelope], self.ack_seconds)
        except TimeoutError:
            self.refused.append("operation_timeout")
            raise

    # What Slack does

    def _ts(self):
        return f"1700000000.{next(self._numbers):06}"

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        try:
            async for frame in socket:
                if not (waiting := self._acks[frame.json()["envelope_id"]]).done():
                    waiting.set_result(frame.json())
        finally:
            self.socket = None if self.socket is socket else self.socket
        return socket

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "download" in self.broken:
            return web.Response(body=SIGN_IN_PAGE, content_type="text/html")
        return web.Response(body=self.files[request.match_info["id"]][1])

    async def _upload(self, request):
        file = request.match_info["id"]
        self.files[file] = (self.files[file][0], await request.read())
        return web.Response(text="OK")

    async def _respond(self, request):
        self.ephemeral.append((await request.json())["text"])
        return web.Response(text="ok")

    async def _api(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" and request.body_exists else None
        arguments = {**request.query, **(body or await request.post())}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or arguments.get("token")
        try:
            if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
                raise Refusal("invalid_auth" if token else "not_authed")
            if method in _NEEDS and _NEEDS[method] not in self.scopes:
                raise Refusal("missing_scope")
            if method in self.broken:
                raise Refusal(self.broken[method])
            result = {"ok": True} | getattr(self, "_" + method.replace(".", "_"))(arguments)
        except Refusal as refusal:
            self.refused.append(str(refusal))
            result = {"ok": False, "error": str(refusal), "needed": _NEEDS.get(method)}
        return web.json_response(result, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _auth_test(self, _):
        return {"team_id": self.team, "user_id": BOT, "bot_id": "B1", "url": "https://acme.slack.test/"}

    def _apps_connections_open(self, _):
        return {"url": f"{self.url.replace('http', 'ws')}/socket"}

    def _joined(self, name):
        if BOT not in (channel := self.channels[name])["members"]:
            raise Refusal("channel_not_found" if channel.get("is_private") else "not_in_channel")
        return channel

    def _post(self, channel, arguments, text="", files=None):
        self._joined(channel)
        speaker = arguments.get("username") if "chat:write.customize" in self.scopes else None
        post = {"ts": self._ts(), "thread": arguments.get("thread_ts"), "speaker": speaker, "text": text}
        post["pings"] = "<!" in text
        post["unfurls"] = "http" in text and (arguments.get("unfurl_links"), arguments.get("unfurl_media")) != (
            False,
            False,
        )
        self.posts.append(post | {"files": files or {}})
        return {"ts": post["ts"], "channel": channel}

    def _chat_postMessage(self, arguments):
        if not 0 < len(text := arguments.get("text") or "") <= 4000:
            raise Refusal("msg_too_long" if text else "no_text")
        return self._post(arguments["channel"], arguments, text)

    def _files_info(self, arguments):
        return {"file": self.files[arguments["file"]][0]}

    def _files_getUploadURLExternal(self, arguments):
        file = self.add_file(arguments["filename"], b"")
        return {"file_id": file["id"], "upload_url": file["url_private_download"]}

    def _files_completeUploadExternal(self, arguments):
        files = [self.files[file["id"]] for file in json.loads(arguments["files"])]
        self._post(arguments["channel_id"], arguments, files={info["name"]: data for info, data in files})
        return {"files": [info for info, _ in files]}

    def _conversations_join(self, arguments):
        if (channel := self.channels[arguments["channel"]]).get("is_private"):
            raise Refusal("channel_not_found")
        channel["members"].append(BOT)
        return {}

    def _conversations_info(self, arguments):
        return {"channel": self._joined(arguments["channel"])}

    def _conversations_members(self, arguments):
        return _page("members", self._joined(arguments["channel"])["members"], arguments)

    def _conversations_list(self, arguments):
        return _page("channels", [c for c in self.channels.values() if c.get("is_private") is False], arguments)

    def _users_list(self, arguments):
        return _page("members", [{"id": user} | traits for user, traits in self.users.items()], arguments)


def _page(field, items, arguments):
    """Slack may give fewer than were asked for, so here every list comes one item at a time."""
    at = int(arguments.get("cursor") or 0)
    return {field: items[at : at + 1], "response_metadata": {"next_cursor": str(at + 1) if items[at + 1 :] else ""}}
