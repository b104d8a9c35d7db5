"""What to do with an event, on any platform. Each job is short, and safe to do again after a crash."""

import asyncio
import logging
import tempfile
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Literal

from pydantic import BaseModel

from bots import wording
from bots.chat import Chat, ChatError
from bots.events import Attachment, Event, Posted, Startup
from bots.runs import Run
from bots.services import Services
from engine import HUMAN, Architect, Engineer, ProductManager, Project, ProjectManager, Team, answering
from knowledge import PUBLIC, CrewroomError, Share, UnreadableFile, readers

log = logging.getLogger(__name__)

Kind = Literal["index", "answer", "advance"]

_PATIENCE = 15  # seconds of silence before a person is told why


class Job(BaseModel, frozen=True):
    kind: Kind
    event: Event
    round: int = 0

    @property
    def key(self) -> str:
        """Made of the platform's own ids, so that a redelivered event is the same job."""
        return f"{self.kind}/{self.event.thread.workspace}/{self.event.id}/{self.round}"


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
    def __init__(self, services: Services, chats: Mapping[str, Chat]) -> None:
        self._services = services
        self._chats = chats

    async def do(self, job: Job) -> Job | None:
        """Does the job and returns the one that follows. A failure is told in the thread, never raised."""
        event, chat = job.event, self._chats[job.event.thread.platform]
        try:
            if isinstance(event, Startup):
                return job.model_copy(update={"round": job.round + 1}) if await self._advance(chat, event) else None
            if job.kind == "answer":
                await self._answer(chat, event)
                return None
            await self._index(chat, event)
            return Job(kind="answer", event=event) if event.addressed and event.text else None
        except Exception as error:
            try:
                await chat.post(event.thread, _explain(error))
            except ChatError as second:
                log.error("Cannot reply in %s. %s", event.thread.workspace, second)
            return None

    async def _index(self, chat: Chat, message: Posted) -> None:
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
                lines.append(wording.not_indexed(name, _explain(error)))
        if stored:
            here = message.thread.conversation
            try:
                if here not in await self._services.audience.look_up(chat, message.thread.workspace, {here}):
                    lines.append("Files from this conversation are used only here.")
            except ChatError as error:
                log.warning("Cannot tell whether %s is public. %s", here, error)
        await chat.post(message.thread, "\n".join(lines))

    async def _index_one(self, chat: Chat, message: Posted, attachment: Attachment, name: str) -> str:
        if attachment.size > readers.MAX_BYTES:
            raise UnreadableFile(readers.TOO_LARGE)
        here = message.thread.conversation
        # A person's new file replaces their own earlier one of that name, in that conversation, and no other.
        key = attachment.id if here == PUBLIC else f"{here}/{message.author}/{name}"
        with tempfile.TemporaryDirectory() as folder:
            path = await chat.download(message, attachment, Path(folder, "file"))
            added = await self._services.knowledge(message.thread.workspace).add(
                path,
                name=name,
                share=Share(key, here, message.author, message.url),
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
            return await chat.post(thread, wording.NO_FILES)
        starting = asyncio.ensure_future(services.model.start(services.progress))
        try:
            if not (await asyncio.wait([starting], timeout=_PATIENCE))[0]:
                await chat.post(thread, wording.MODEL_STARTING)
            await starting
        finally:
            starting.cancel()
        answer = await answering.answer(message.text, passages, services.model, services.progress)
        return await chat.post(thread, wording.answered(answer))

    async def _advance(self, chat: Chat, startup: Startup) -> bool:
        """Takes a run through one round. True if there is more to do."""
        services, thread = self._services, startup.thread
        run = await Run.open(services.database, startup, services.settings.budget)
        team = Team(services.model, environment=run, progress=services.progress)
        team.hire([ProductManager(), Architect(), ProjectManager(), Engineer()])
        team.invest(run.budget)
        if run.status == "running":
            opening = wording.run_opened(run.id, [role.name for role in team.roles], run.budget, services.model_notice)
            try:
                await run.post_once("opening", partial(chat.post, thread, opening))  # before any money is spent
                if not run.history:
                    team.run_project(startup.idea)
                await team.run(n_round=1)
                if team.over_budget or team.idle:
                    await run.end("over_budget" if team.over_budget else "untested")
            except Exception as error:
                await run.end("error", _explain(error))
        try:
            for message in run.history:
                if message.sender != HUMAN:
                    await run.post_once(
                        f"message/{message.id}", partial(chat.post, thread, message.content, message.sender)
                    )
        except ChatError as error:
            log.warning("Run %s goes on, and will try its posts again. %s", run.id, error)
        if run.status == "running":
            return True
        if (project := Project.from_history(run.history)).files:
            await run.post_once("zip", partial(self._deliver, chat, run, project))
        await run.post_once(
            "ending", partial(chat.post, thread, wording.run_ended(run.status, run.problem, team.budget))
        )
        return False

    async def _deliver(self, chat: Chat, run: Run, project: Project) -> None:
        data = await asyncio.to_thread(project.to_zip)
        try:
            await chat.upload(run.startup.thread, f"{project.name}.zip", data)
        except ChatError as error:
            kept = self._services.settings.home / "projects" / f"{project.name}-{run.id}.zip"
            await asyncio.to_thread(kept.parent.mkdir, exist_ok=True)
            await asyncio.to_thread(kept.write_bytes, data)
            place = wording.name(f"projects/{kept.name}")
            await chat.post(
                run.startup.thread,
                f"The zip could not be attached. {error} It is in my data folder: {place}.",
            )


def _explain(error: Exception) -> str:
    if isinstance(error, CrewroomError):
        log.warning("%s", error)
        return str(error)
    log.error("A job failed", exc_info=error)
    return wording.INTERNAL_ERROR
