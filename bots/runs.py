"""Runs as rows: the message log, and the journal of finished calls and posts."""

import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import Literal, Self

import sqlalchemy as sa

from bots.events import Startup
from engine import Environment, Message
from engine.models import Reply
from knowledge.database import Database
from knowledge.store import count_by_workspace, table

Status = Literal["running", "untested", "over_budget", "stopped", "error"]

_runs = table("runs", "id workspace startup budget status problem started_at")
_messages = table("run_messages", "run position message")
_calls = table("run_calls", "run key reply")
_posts = table("run_posts", "run key")


def run_id(startup: Startup) -> str:
    """The same for a redelivered command."""
    return hashlib.sha256(f"{startup.thread.workspace}/{startup.id}".encode()).hexdigest()[:12]


async def run_counts(database: Database) -> dict[str, int]:
    """How many runs each workspace has had."""
    return await count_by_workspace(database, _runs)


class Run(Environment):
    """An `Environment` that outlives the process. Only one job at a time may hold it."""

    budget: float
    status: Status
    problem: str

    def __init__(self, database: Database, startup: Startup) -> None:
        super().__init__()
        self.id = run_id(startup)
        self.startup = startup
        self._database = database
        self._saved = 0
        self._posted: set[str] = set()

    @classmethod
    async def open(cls, database: Database, startup: Startup, budget: float) -> Self:
        """The command's run, which is created with `budget` if it is new."""
        run = cls(database, startup)
        async with database.writing() as sql:
            if not await sql.scalar(sa.select(_runs.c.id).filter_by(id=run.id)):
                values = {
                    "id": run.id,
                    "workspace": startup.thread.workspace,
                    "startup": startup.model_dump_json(),
                }
                await sql.execute(
                    _runs.insert().values(**values, budget=budget, status="running", problem="", started_at=time.time())
                )
            row = (await sql.execute(sa.select(_runs).filter_by(id=run.id))).one()
            messages = await sql.scalars(sa.select(_messages.c.message).filter_by(run=run.id).order_by("position"))
            calls = await sql.execute(sa.select(_calls).filter_by(run=run.id))
            run._posted = set(await sql.scalars(sa.select(_posts.c.key).filter_by(run=run.id)))
        run.budget, run.status, run.problem = row.budget, row.status, row.problem
        run.history = [Message.model_validate_json(message) for message in messages]
        run.journal = {call.key: Reply.model_validate_json(call.reply) for call in calls}
        run._saved = len(run.history)
        return run

    async def save_history(self) -> None:
        async with self._database.writing() as sql:
            for message in self.history[self._saved :]:
                await sql.execute(
                    _messages.insert().values(run=self.id, position=message.id, message=message.model_dump_json())
                )
        self._saved = len(self.history)

    async def save_reply(self, key: str, reply: Reply) -> None:
        async with self._database.writing() as sql:
            await sql.execute(_calls.insert().values(run=self.id, key=key, reply=reply.model_dump_json()))

    async def post_once(self, key: str, post: Callable[[], Awaitable[None]]) -> None:
        if key not in self._posted:
            await post()
            async with self._database.writing() as sql:
                await sql.execute(_posts.insert().values(run=self.id, key=key))
            self._posted.add(key)

    async def end(self, status: Status, problem: str = "") -> None:
        async with self._database.writing() as sql:
            await sql.execute(_runs.update().filter_by(id=self.id).values(status=status, problem=problem))
        self.status, self.problem = status, problem
