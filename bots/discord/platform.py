"""Discord's messages and commands, from the gateway, as neutral events."""

import logging
import re
from contextlib import suppress

import discord
from discord import app_commands
from yarl import URL

from bots import wording
from bots.chat import ChatError, Submit
from bots.discord.chat import DiscordChat, explained
from bots.events import Attachment, Posted, Startup, Thread
from bots.settings import Settings

log = logging.getLogger(__name__)

PERMISSIONS = 309237763136
_WHICH_SERVER = (
    "I answer direct messages from the files of the one server that we share, and we share {count}. "
    "Mention me in the server that you mean."
)


class _Client(discord.Client):
    def __init__(self) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=True)
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self.tree = app_commands.CommandTree(self)


class Discord(DiscordChat):
    client: _Client

    def __init__(self, settings: Settings) -> None:
        assert settings.discord_token
        self._token = settings.discord_token.get_secret_value()
        # discord.py has no arguments for these addresses.
        discord.http.Route.BASE = settings.discord_api_url.rstrip("/")
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(_Client())

    async def sign_in(self) -> None:
        with explained():
            await self.client.login(self._token)
        invite = discord.utils.oauth_url(self.client.application_id or 0, permissions=discord.Permissions(PERMISSIONS))
        log.info("Signed in to Discord. Add the bot to a server with %s", invite)

    async def listen(self, submit: Submit) -> None:
        await self.attach(submit)
        with explained():
            try:
                await self.client.connect()
            except AttributeError as error:
                if self.client.ws is not None:
                    raise
                raise ConnectionError from error  # discord.py tries to resume a socket that never opened

    async def attach(self, submit: Submit) -> None:
        """Registers the commands and the message listener."""

        @self.client.tree.command(description="Set the team to work on an idea")
        @app_commands.describe(idea="What to build")
        @app_commands.guild_only()
        async def startup(interaction: discord.Interaction, idea: str) -> None:
            if problem := _lacking(interaction) if idea.strip() else wording.STARTUP_USAGE:
                await interaction.response.send_message(problem, ephemeral=True)
                return
            wish = discord.utils.escape_markdown(wording.headline(idea))
            text = f"{interaction.user.mention} asked the team for: {wish}"
            await interaction.response.send_message(text, suppress_embeds=True)
            root = await interaction.original_response()
            thread = _thread(interaction.guild_id, interaction.channel, root.id, idea)
            await submit(Startup(id=str(interaction.id), thread=thread, author=str(interaction.user.id), idea=idea))

        @self.client.tree.command(description="What Crewroom can do")
        async def crewroom(interaction: discord.Interaction) -> None:
            await interaction.response.send_message(wording.HELP, ephemeral=True)

        @self.client.event
        async def on_message(message: discord.Message) -> None:
            try:
                with explained():
                    posted = await self._translate(message)
            except ChatError as error:
                log.warning("%s", error)
                return
            if posted:
                await submit(posted)

        with explained():
            await self.client.tree.sync()

    async def _translate(self, message: discord.Message) -> Posted | None:
        if message.author.bot or message.is_system():
            return None
        guild, me = message.guild, self.client.user
        assert me
        # The picker also offers the role that shares the bot's name.
        mention = rf"<@!?{me.id}>" + (rf"|<@&{guild.self_role.id}>" if guild and guild.self_role else "")
        addressed = not guild or me in message.mentions or bool(re.search(mention, message.content))
        if not guild:
            shared = await self._shared_servers(message.author.id)
            if len(shared) != 1:
                await message.channel.send(_WHICH_SERVER.format(count=len(shared) or "none"))
                return None
            guild = shared[0]
        text = re.sub(mention, "", message.content).strip().lstrip(":, ")
        attachments = tuple(
            Attachment(
                id=str(file.id),
                name=file.filename,
                size=file.size,
                content_type=file.content_type or "",
                pasted=file.filename == "message.txt",
            )
            for file in message.attachments
        )
        title = (text if addressed else "") or ", ".join(file.name for file in attachments)
        return Posted(
            id=str(message.id),
            thread=_thread(guild.id, message.channel, message.id, title),
            author=str(message.author.id),
            text=text,
            addressed=addressed,
            attachments=attachments,
            url=message.jump_url,
            sent_at=message.created_at.timestamp(),
        )

    async def _shared_servers(self, user: int) -> list[discord.Guild]:
        await self.client.wait_until_ready()
        shared = []
        for guild in self.client.guilds:
            with suppress(discord.NotFound):
                if not (await guild.fetch_member(user)).pending:  # not yet past the server's screening
                    shared.append(guild)
        return shared

    async def connected(self) -> bool:
        return self.client.is_ready() and bool(self.client.ws and self.client.ws.open)

    async def close(self) -> None:
        await self.client.close()


def _lacking(interaction: discord.Interaction) -> str | None:
    """A command can be given in a channel where the bot could post nothing more."""
    may = interaction.app_permissions
    threaded = isinstance(interaction.channel, discord.Thread) or (
        isinstance(interaction.channel, discord.TextChannel) and may.create_public_threads
    )
    needed = ["view_channel", "send_messages_in_threads" if threaded else "send_messages", "attach_files"]
    missing = ", ".join(right.replace("_", " ").title() for right in needed if not getattr(may, right))
    return f"I lack these permissions here: {missing}. Grant them in the channel's settings." if missing else None


def _thread(guild: int | None, channel: discord.abc.Snowflake | None, message: int, title: str) -> Thread:
    """A public thread shares its channel's readers; a private one is a conversation of its own."""
    assert guild and channel
    conversation = channel.parent_id if isinstance(channel, discord.Thread) and not channel.is_private() else channel.id
    return Thread(
        platform="discord",
        workspace=f"discord:{guild}",
        conversation=str(conversation),
        channel=str(channel.id),
        root=str(message) if isinstance(channel, discord.TextChannel) else "",  # threads start nowhere else
        title=title[:200],
    )
