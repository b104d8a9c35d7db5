"""Jobs as DBOS workflows: each runs once, and one that a restart cut short is taken up again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, get_args

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from bots.events import Event
from bots.handlers import Job, Kind, first_job

# DBOS resumes only workflows of the same version. Change it only if a workflow's steps change.
_VERSION = "1"

Do = Callable[[Job], Awaitable[Job | None]]
_Workflow = Callable[[str], Coroutine[Any, Any, str | None]]


class Jobs:
    def __init__(self, do: Do) -> None:
        self._do = do
        self._working: set[asyncio.Task[Any]] = set()
        self._stopping = False
        self._workflows = {kind: self._register(kind) for kind in get_args(Kind)}

    async def submit(self, event: Event) -> str | None:
        """Returns once the event's job is on disk, with its key; None if the event needs none."""
        job = first_job(event)
        return await self._enqueue(job) if job else None

    async def finish(self, key: str | None) -> None:
        """Waits for a job and all that follow from it."""
        while key:
            key = await (await DBOS.retrieve_workflow_async(key)).get_result(polling_interval_sec=0.1)

    async def _enqueue(self, job: Job) -> str:
        queue = _queue(job.event.thread.platform, job.lane)
        with SetWorkflowID(job.key):
            await DBOS.enqueue_workflow_async(queue, self._workflows[job.kind], job.model_dump_json())
        DBOS.wake_queue(queue)
        return job.key

    def _register(self, kind: Kind) -> _Workflow:
        async def workflow(job: str) -> str | None:
            following = await DBOS.run_step_async({"name": kind}, self._step, job)
            return await self._enqueue(Job.model_validate_json(following)) if following else None

        return DBOS.workflow(name=kind)(workflow)

    async def _step(self, job: str) -> str | None:
        task = asyncio.current_task()
        assert task
        if self._stopping:
            raise asyncio.CancelledError
        self._working.add(task)
        task.add_done_callback(self._working.discard)
        following = await self._do(Job.model_validate_json(job))
        return following.model_dump_json() if following else None

    async def stop(self) -> None:
        """Work in hand is dropped, and stays pending for the next start."""
        self._stopping = True
        for task in self._working:
            task.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)


def _queue(platform: str, lane: str) -> str:
    """A queue for each platform, so that the jobs of one that is down wait rather than fail."""
    return f"{platform}-{lane}"


@asynccontextmanager
async def open_jobs(file: Path, do: Do, platforms: Collection[str], *, slow_model: bool) -> AsyncIterator[Jobs]:
    """One process at a time may use `file`. Call it before anything else runs on the loop: launching blocks."""
    at_once = {"index": 2, "index-large": 1, "answer": 1 if slow_model else 8, "advance": 1 if slow_model else 4}
    DBOS(
        config={
            "name": "crewroom",
            "system_database_url": sa.URL.create("sqlite", database=str(file)).render_as_string(),
            "application_version": _VERSION,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "ERROR",
            "enable_otlp": False,
        }
    )
    jobs = Jobs(do)
    try:
        queues = {_queue(platform, lane): limit for platform in platforms for lane, limit in at_once.items()}
        DBOS.listen_queues(list(queues))
        DBOS.launch()  # on this thread, so that workflows run on this loop
        for queue, limit in queues.items():
            await DBOS.register_queue_async(queue, worker_concurrency=limit, polling_interval_sec=0.5)
        yield jobs
    finally:
        await jobs.stop()
        # DBOS made its own pool the loop's default, and is about to shut it down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        await asyncio.to_thread(DBOS.destroy, destroy_registry=True)
