"""Whose files an answer may use: only those that all its readers may see."""

import logging
from collections.abc import Collection

import sqlalchemy as sa

from bots.chat import Chat, ChatError
from bots.events import Thread
from knowledge import PUBLIC
from knowledge.database import Database
from knowledge.store import table

log = logging.getLogger(__name__)

_public = table("public_conversations", "workspace conversation")


class Audience:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def of(self, chat: Chat, thread: Thread, with_files: Collection[str]) -> set[str]:
        """The conversations whose files the thread may use today. When in doubt, only its own."""
        try:
            if not await chat.has_outsiders(thread):
                return {thread.conversation, *await self.look_up(chat, thread.workspace, with_files)}
        except ChatError as error:
            log.warning("Answering from this conversation's files only. %s", error)
        return {thread.conversation}

    async def look_up(self, chat: Chat, workspace: str, conversations: Collection[str]) -> set[str]:
        """Asks the platform which of them are public, and notes it for `last_known`."""
        asked = set(conversations) - {PUBLIC}
        public = await chat.public_among(workspace, asked) if asked else set()
        if public != asked & await self.last_known(workspace):
            async with self._database.writing() as sql:
                await sql.execute(
                    _public.delete().filter_by(workspace=workspace).where(_public.c.conversation.in_(asked))
                )
                for conversation in public:
                    await sql.execute(_public.insert().values(workspace=workspace, conversation=conversation))
        return {PUBLIC, *public}

    async def last_known(self, workspace: str) -> set[str]:
        """The public conversations, for the terminal, which has no platform to ask."""
        async with self._database.reading() as sql:
            return {
                PUBLIC,
                *await sql.scalars(sa.select(_public.c.conversation).filter_by(workspace=workspace)),
            }
