"""Typed lines as neutral events, through the same jobs and handlers as the bots."""

import asyncio
import math
import shlex
import sys
import tempfile
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from bots import wording
from bots.events import Attachment, Event, Posted, Startup, Thread
from bots.handlers import Handlers
from bots.jobs import Jobs, open_jobs
from bots.runs import Run
from bots.services import Services, open_services
from bots.settings import Settings
from bots.terminal.chat import TerminalChat
from bots.terminal.screen import Screen
from knowledge import PUBLIC
from knowledge.folders import expand, find_files, printable, share_key

HELP = (
    "`/upload PATH`    index a file or folder (PDF, docx, pptx, CSV, Markdown, text)\n"
    "`/startup IDEA`   set the team to work on an idea\n"
    "`/quit`           leave\n"
    "Anything else is a question about your files."
)


class Session:
    def __init__(self, services: Services, jobs: Jobs, chat: TerminalChat, screen: Screen, workspace: str) -> None:
        self.chat = chat
        self._services = services
        self._jobs = jobs
        self._screen = screen
        self._thread = Thread(platform="terminal", workspace=workspace, conversation=PUBLIC)

    async def handle(self, line: str) -> None:
        command, rest = [*printable(line).replace("\0", "").split(maxsplit=1), "", ""][:2]
        if command == "/startup" and rest:
            await self.startup(rest)
        elif command == "/startup":
            self._screen.say(wording.STARTUP_USAGE)
        elif command == "/upload" and rest:
            await self._post(attachments=await asyncio.to_thread(_attachments, rest))
        elif command == "/upload":
            self._screen.say("Usage: `/upload PATH`, for example `/upload handbook.pdf`.")
        elif command.startswith("/") and command[1:].isalpha():
            self._screen.say(HELP if command in ("/help", "/crewroom") else f"There is no {command}.\n{HELP}")
        elif command:
            await self._post(text=printable(line))

    async def startup(self, idea: str) -> Run:
        event = Startup(id=uuid.uuid4().hex, thread=self._thread, author="", idea=printable(idea))
        try:
            await self._do(event)
        except asyncio.CancelledError:
            await self._jobs.stop()
            raise
        finally:
            run = await Run.open(self._services.database, event, self._services.settings.budget)
            if run.status == "running":
                await run.end("stopped", "It was interrupted.")
        return run

    async def _post(self, text: str = "", attachments: tuple[Attachment, ...] = ()) -> None:
        await self._do(
            Posted(
                id=uuid.uuid4().hex,
                thread=self._thread,
                author="",
                text=text,
                addressed=True,
                attachments=attachments,
            )
        )

    async def _do(self, event: Event) -> None:
        with self._screen.working():
            await self._jobs.finish(await self._jobs.submit(event))


def _attachments(typed: str) -> tuple[Attachment, ...]:
    """One path, spaces and all, or several, quoted as a shell or a dragged file would have them."""
    paths = [typed]
    with suppress(ValueError, OSError):
        if not expand(typed).exists():
            words = shlex.split(typed)
            paths = words if len(words) == 1 or any(expand(word).exists() for word in words) else paths
    return tuple(Attachment(id=share_key(path), name=name) for path, name in find_files(paths))


@asynccontextmanager
async def open_session(settings: Settings, screen: Screen, workspace: str) -> AsyncIterator[Session]:
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services(settings, screen.progress))
        chat = TerminalChat(services, screen)
        # Jobs of its own: sharing the server's would take over those that the server is running.
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "jobs.db")
        do = Handlers(services, {"terminal": chat}, patience=math.inf).do  # progress is on the screen
        jobs = await stack.enter_async_context(open_jobs(file, do, ["terminal"], slow_model=settings.built_in))
        yield Session(services, jobs, chat, screen, workspace)


def converse(settings: Settings, screen: Screen, workspace: str) -> None:
    """The loop runs only between lines, so that `input` has the main thread, with its editing and Ctrl-C."""
    prompt = "\n> " if sys.stdin.isatty() else ""
    if prompt:
        with suppress(ImportError):
            import readline  # noqa: F401
    stack = AsyncExitStack()
    with asyncio.Runner() as runner:
        try:
            session = runner.run(stack.enter_async_context(open_session(settings, screen, workspace)))
            screen.say(f"**Crewroom**, workspace {wording.name(workspace)}\n{HELP}")
            with suppress(EOFError):
                while (line := input(prompt).strip()) not in ("/quit", "/exit"):
                    runner.run(session.handle(line))
        finally:
            runner.run(stack.aclose())
