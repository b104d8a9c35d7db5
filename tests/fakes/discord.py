"""Discord: REST, the gateway and attachments."""

import itertools
import json
import mimetypes
import re
import time

from aiohttp import web

from tests.fakes.server import Server, eventually

TOKEN = "test.discord.token"
BOT, ANN, VIEW = "100000000000000001", "100000000000000002", 1024
_TEXT, _DM, _PUBLIC_THREAD, _PRIVATE_THREAD = 0, 1, 11, 12
_WHEN = "2026-01-01T00:00:00+00:00"


class Refusal(Exception):
    pass


def _user(user):
    return {"id": user, "username": f"user{user[-1]}", "discriminator": "0", "avatar": None, "bot": user == BOT}


def _member(user):
    return {"user": _user(user), "roles": [], "joined_at": _WHEN, "flags": 0, "deaf": False, "mute": False}


def _json(value, status=200):
    return web.Response(body=json.dumps(value).encode(), status=status, headers={"Content-Type": "application/json"})


class FakeDiscord(Server):
    """`posts` holds what the bot posted, each with `thread`, `speaker`, `text` and `files`."""

    ack_seconds = 3
    mention = f"<@{BOT}>"

    def __init__(self, guild="200000000000000001"):
        super().__init__()
        self.guild, self.workspace = guild, f"discord:{guild}"
        self.members, self.content_intent, self.may_thread = {BOT, ANN}, True, True
        self.posts, self.ephemeral, self.commands = [], [], []
        self.permissions = 309237763136
        self.socket = None
        self._ids = map(str, itertools.count(int(guild) * 2 + int(guild[-1]) * 10**6))
        self._sequence = itertools.count(1)
        self._messages, self._files, self._interactions = {}, {}, {}
        self.channels = {}
        self.named = {name: self._channel(name, _TEXT)["id"] for name in ("general", "random", "private")}
        self.named["dm"] = self._channel("dm", _DM, guild_id=None, recipients=[_user(ANN)])["id"]
        self.make_private("private")
        self.app.router.add_get("/gateway", self._gateway)
        self.app.router.add_get("/attachments/{id}", self._attachment)
        self.app.router.add_route("*", "/api/{path:.*}", self._api)

    @property
    def env(self):
        gateway = f"{self.url.replace('http', 'ws')}/gateway"
        return {"DISCORD_TOKEN": TOKEN, "DISCORD_API_URL": f"{self.url}/api", "DISCORD_GATEWAY_URL": gateway}

    # What people do

    def make_private(self, channel, hidden_from=None):
        overwrite = {"id": hidden_from or self.guild, "type": int(bool(hidden_from)), "allow": "0", "deny": str(VIEW)}
        self.channels[self.named[channel]]["permission_overwrites"] = [overwrite]

    async def private_thread(self, parent, name):
        self.named[name] = (await self._thread(self.named[parent], name, _PRIVATE_THREAD))["id"]

    async def command(self, channel, text, name="startup"):
        """Returns the thread that it opened, or None if the bot answered privately."""
        await eventually(lambda: self.socket is not None)
        assert name in [command["name"] for command in self.commands]
        number, place = next(self._ids), self.channels[self.named[channel]]
        state = self._interactions[f"token{number}"] = {"id": number, "channel": place["id"], "at": time.monotonic()}
        options = [{"name": "idea", "type": 3, "value": text}] if name == "startup" else []
        await self._dispatch(
            "INTERACTION_CREATE",
            {"id": number, "type": 2, "token": f"token{number}", "version": 1, "application_id": BOT}
            | {"guild_id": self.guild, "channel": place, "member": _member(ANN) | {"permissions": "0"}}
            | {"app_permissions": str(self.permissions)}
            | {"attachment_size_limit": 10 * 2**20, "data": {"id": "1", "name": name, "type": 1, "options": options}},
        )
        await eventually(lambda: "reply" in state, self.ack_seconds + 1)
        return state["reply"] and state["reply"]["id"]

    async def say(self, channel, text="", files=None, user=ANN, thread=None):
        """Returns the thread in which replies belong."""
        await eventually(lambda: self.socket is not None)
        place = self.channels[thread or self.named[channel]]
        self._last = self._message(place["id"], user, text, files or {})
        await self.redeliver()
        return self._last["id"] if place["type"] == _TEXT else place["id"]

    async def redeliver(self):
        await self._dispatch("MESSAGE_CREATE", self._last)

    # What Discord does

    def _channel(self, name, kind, **extra):
        channel = {"id": next(self._ids), "name": name, "type": kind, "guild_id": self.guild, "position": 0} | extra
        self.channels[channel["id"]] = channel
        return channel

    async def _thread(self, parent, name, kind, **extra):
        metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": _WHEN}
        extra |= {"parent_id": parent, "owner_id": BOT, "message_count": 0, "member_count": 1}
        thread = self._channel(name, kind, thread_metadata=metadata, **extra)
        await self._dispatch("THREAD_CREATE", thread)
        return thread

    def _message(self, channel, author, text, files):
        attachments = []
        for name, data in files.items():
            self._files[file := next(self._ids)] = data
            url, kind = f"{self.url}/attachments/{file}", mimetypes.guess_type(name)[0]
            attachments.append(
                {"id": file, "filename": name, "size": len(data), "content_type": kind, "url": url, "proxy_url": url}
            )
        message = {"id": next(self._ids), "channel_id": channel, "author": _user(author), "content": text, "type": 0}
        message |= {"timestamp": _WHEN, "edited_timestamp": None, "tts": False, "pinned": False, "embeds": []}
        message |= {"mention_everyone": False, "mention_roles": [], "attachments": attachments}
        message["mentions"] = [_user(user) for user in re.findall(r"<@(\d+)>", text)]
        if self.channels[channel]["type"] != _DM:
            message["guild_id"] = self.guild
        self._messages[message["id"]] = message
        return message

    def _guild(self):
        everyone = {"id": self.guild, "name": "@everyone", "permissions": str(VIEW), "position": 0}
        return {
            "id": self.guild,
            "name": "Acme",
            "owner_id": "1",
            "roles": [everyone | {"colors": {"primary_color": 0}}],
        }

    def _of_type(self, *kinds):
        return [channel for channel in self.channels.values() if channel["type"] in kinds]

    async def _dispatch(self, name, data, socket=None):
        if (socket := self.socket if socket is None else socket) is not None:
            await socket.send_json({"op": 0, "t": name, "s": next(self._sequence), "d": data})

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        try:
            async for frame in socket:
                if (sent := frame.json())["op"] == 1:
                    await socket.send_json({"op": 11})
                elif sent["op"] == 2:
                    await self._identify(socket, sent["d"])
        finally:
            self.socket = None if self.socket is socket else self.socket
        return socket

    async def _identify(self, socket, identity):
        if identity["token"] != TOKEN or (identity["intents"] & 1 << 15 and not self.content_intent):
            await socket.close(code=4004 if identity["token"] != TOKEN else 4014)
            return
        ready = {"user": _user(BOT), "guilds": [{"id": self.guild, "unavailable": True}], "session_id": "s"}
        ready |= {"resume_gateway_url": self.env["DISCORD_GATEWAY_URL"], "application": {"id": BOT, "flags": 0}}
        await self._dispatch("READY", ready, socket)
        inside = {"channels": self._of_type(_TEXT), "threads": self._of_type(_PUBLIC_THREAD, _PRIVATE_THREAD)}
        await self._dispatch("GUILD_CREATE", self._guild() | inside | {"members": [_member(BOT)]}, socket)
        self.socket = socket

    async def _attachment(self, request):
        return web.Response(body=self._files[request.match_info["id"]])

    async def _api(self, request):
        path, files = request.match_info["path"].split("/"), {}
        if request.content_type == "multipart/form-data":
            form = await request.post()
            body = json.loads(form["payload_json"])
            files = {field.filename: field.file.read() for field in form.values() if isinstance(field, web.FileField)}
        else:
            body = await request.json() if request.body_exists else {}
        try:
            if path[0] not in ("interactions", "webhooks") and request.headers.get("Authorization") != f"Bot {TOKEN}":
                raise Refusal(401, 0, "401: Unauthorized")
            return _json(await self._route(request.method, path, body, files))
        except Refusal as refusal:
            status, code, message = refusal.args
            if code != 10003:  # that is how a client learns that a thread is not there yet
                self.refused.append(message)
            return _json({"code": code, "message": message}, status)

    async def _route(self, method, path, body, files):
        match [method, *path]:
            case ["GET", "users", "@me"]:
                return _user(BOT)
            case ["GET", "oauth2", "applications", "@me"]:
                application = {"id": BOT, "name": "Crewroom", "description": "", "icon": None, "owner": _user(ANN)}
                return application | {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
            case ["PUT", "applications", _, "commands"]:
                self.commands = body
                return [command | {"id": next(self._ids), "application_id": BOT} for command in body]
            case ["GET", "guilds", self.guild]:
                return self._guild()
            case ["GET", "guilds", self.guild, "channels"]:
                return self._of_type(_TEXT)
            case ["GET", "guilds", self.guild, "members", user] if user in self.members:
                return _member(user)
            case ["GET", "channels", channel, "messages", message] if self._messages[message]["channel_id"] == channel:
                return self._messages[message]
            case ["POST", "channels", channel, "messages"]:
                return self._post(channel, body, files)
            case ["POST", "channels", channel, "messages", message, "threads"]:
                return await self._start_thread(channel, message, body["name"])
            case ["POST", "interactions", _, token, "callback"]:
                return self._acknowledge(self._interactions[token], body["data"])
            case ["GET", "webhooks", _, token, "messages", "@original"]:
                return self._interactions[token]["reply"]
        raise Refusal(404, 0, "404: Not Found")

    def _post(self, channel, body, files):
        if channel not in self.channels:
            raise Refusal(404, 10003, "Unknown Channel")
        if len(text := body.get("content") or "") > 2000:
            raise Refusal(400, 50035, "Invalid Form Body")
        if not text.strip() and not files:
            raise Refusal(400, 50006, "Cannot send an empty message")
        if any(len(data) > 10 * 2**20 for data in files.values()):
            raise Refusal(413, 40005, "Request entity too large")
        speaker = re.match(r"\*\*([\w ]+)\*\*\n", text)
        post = {"thread": channel, "speaker": speaker and speaker[1], "text": text, "files": files}
        post["pings"] = "@everyone" in text and body.get("allowed_mentions", {}).get("parse") != []
        post["unfurls"] = "http" in text and not body.get("flags", 0) & 4
        self.posts.append(post)
        return self._message(channel, BOT, text, files)

    async def _start_thread(self, channel, message, name):
        if not self.may_thread:
            raise Refusal(403, 50013, "Missing Permissions")
        if message in self.channels:
            raise Refusal(400, 160004, "A thread has already been created for this message")
        if not 0 < len(name) <= 100 or self.channels[channel]["type"] != _TEXT:
            raise Refusal(400, 50035, "Invalid Form Body")
        return await self._thread(channel, name, _PUBLIC_THREAD, id=message)

    def _acknowledge(self, state, data):
        if time.monotonic() - state["at"] > self.ack_seconds:
            raise Refusal(404, 10062, "Unknown interaction")
        if "reply" in state:
            raise Refusal(400, 40060, "Interaction has already been acknowledged")
        if data.get("flags", 0) & 64:
            self.ephemeral.append(data["content"])
            state["reply"] = None
        else:
            state["reply"] = self._post(state["channel"], data, {})
        return {"interaction": {"id": state["id"], "type": 2}}
