"""What to do with an event, on any platform. Each job is short, and safe to do again after a crash."""

import asyncio
import logging
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePath
from typing import Literal

from pydantic import BaseModel

from bots import wording
from bots.advancing import advance
from bots.chat import Chat, ChatError
from bots.events import Attachment, Event, Posted, Startup, Thread
from bots.services import Services
from engine import answering
from knowledge import PUBLIC, Share, UnreadableFile, readers

log = logging.getLogger(__name__)

Kind = Literal["index", "answer", "advance"]

_LARGE = 500_000  # bytes; that much text takes half a minute to embed


class Job(BaseModel, frozen=True):
    kind: Kind
    event: Event
    round: int = 0

    @property
    def key(self) -> str:
        """Made of the platform's own ids, so that a redelivered event is the same job."""
        return f"{self.kind}/{self.event.thread.workspace}/{self.event.id}/{self.round}"

    @property
    def lane(self) -> str:
        """Jobs wait only for others in their lane."""
        files = _wanted(self.event) if isinstance(self.event, Posted) else []
        return "index-large" if self.kind == "index" and sum(file.size for file in files) > _LARGE else self.kind


def first_job(event: Event) -> Job | None:
    if isinstance(event, Startup):
        return Job(kind="advance", event=event)
    if _wanted(event):
        return Job(kind="index", event=event)
    return Job(kind="answer", event=event) if event.addressed else None


def _wanted(message: Posted) -> list[Attachment]:
    """People share screenshots all day; refusing each one would be noise."""
    return [attachment for attachment in message.attachments if message.addressed or not attachment.media]


class Handlers:
    """`patience` is the seconds of silence after which a person is told why they are waiting."""

    def __init__(self, services: Services, chats: Mapping[str, Chat], patience: float = 45) -> None:
        self._patience = patience
        self._services = services
        self._chats = chats

    async def do(self, job: Job) -> Job | None:
        """Does the job and returns the one that follows. A failure is told in the thread, never raised."""
        event, chat = job.event, self._chats[job.event.thread.platform]
        try:
            if isinstance(event, Startup):
                return (
                    job.model_copy(update={"round": job.round + 1})
                    if await advance(self._services, chat, event)
                    else None
                )
            if job.kind == "answer":
                await self._answer(chat, event)
                return None
            async with self._keeping_company(chat, event.thread, wording.STILL_INDEXING):
                receipt = await self._index(chat, event)
            await chat.post(event.thread, receipt)
            return Job(kind="answer", event=event) if event.addressed and event.text else None
        except Exception as error:
            try:
                await chat.post(event.thread, wording.failure(error))
            except ChatError as second:
                log.error("Cannot reply in %s. %s", event.thread.workspace, second)
            return None

    @asynccontextmanager
    async def _keeping_company(self, chat: Chat, thread: Thread, notice: str) -> AsyncIterator[None]:
        async def tell() -> None:
            await asyncio.sleep(self._patience)
            with suppress(ChatError):
                await chat.post(thread, notice)

        telling = asyncio.create_task(tell())
        try:
            yield
        finally:
            telling.cancel()

    async def _index(self, chat: Chat, message: Posted) -> str:
        lines, seen, stored = [], Counter[str](), False
        for attachment in _wanted(message):
            name = attachment.name
            seen[name] += 1
            if seen[name] > 1:  # or the second would replace the first
                name = f"{PurePath(name).stem} ({seen[name]}){PurePath(name).suffix}"
            try:
                lines.append(await self._index_one(chat, message, attachment, name))
                stored = True
            except Exception as error:
                lines.append(wording.not_indexed(name, wording.failure(error)))
        if stored:
            here = message.thread.conversation
            try:
                if here not in await self._services.audience.look_up(chat, message.thread.workspace, {here}):
                    lines.append("Files from this conversation are used only here.")
            except ChatError as error:
                log.warning("Cannot tell whether %s is public. %s", here, error)
        return "\n".join(lines)

    async def _index_one(self, chat: Chat, message: Posted, attachment: Attachment, name: str) -> str:
        if attachment.size > readers.MAX_BYTES:
            raise UnreadableFile(readers.TOO_LARGE)
        here = message.thread.conversation
        # A person's new file replaces their own earlier one of that name, in that conversation, and no other.
        key = attachment.id if here == PUBLIC or attachment.pasted else f"{here}/{message.author}/{name}"
        share = Share(key, here, message.author, message.url, message.sent_at)
        with tempfile.TemporaryDirectory() as folder:
            path = await chat.download(message, attachment, Path(folder, "file"))
            added = await self._services.knowledge(message.thread.workspace).add(
                path,
                name=name,
                share=share,
                progress=self._services.progress,
            )
        return wording.indexed(added)

    async def _answer(self, chat: Chat, message: Posted) -> None:
        services, thread = self._services, message.thread
        if not message.text:
            return await chat.post(thread, wording.HELP)
        knowledge = services.knowledge(thread.workspace)
        allowed = await services.audience.of(chat, thread, await knowledge.conversations())
        passages = await knowledge.retrieve(
            message.text, answering.PASSAGES, conversations=allowed, progress=services.progress
        )
        if not passages:
            return await chat.post(thread, wording.NO_FILES + ("" if PUBLIC in allowed else f" {wording.ONLY_HERE}"))
        async with self._keeping_company(chat, thread, wording.MODEL_STARTING):
            await services.model.start(services.progress)
        answer = await answering.answer(message.text, passages, services.model, services.progress)
        return await chat.post(thread, wording.answered(answer))
