"""`crewroom serve`: every platform that has tokens, the HTTP server and a worker, in one process."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import filelock

from bots.chat import ChatError, Platform, Submit
from bots.handlers import Handlers
from bots.http import open_server
from bots.jobs import open_jobs
from bots.services import open_services
from bots.settings import Settings
from knowledge import CrewroomError

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    """Runs until told to stop. One platform failing leaves the other up; if all fail, that is raised."""
    platforms: dict[str, Platform] = {}
    failures: set[str] = set()

    async def health() -> dict[str, str]:
        states = dict.fromkeys(settings.platforms, "connecting")
        states |= {name: "connected" for name, platform in list(platforms.items()) if await platform.connected()}
        return states | dict.fromkeys(failures, "failed")

    def fail(name: str, error: ChatError) -> None:
        failures.add(name)
        if len(failures) == len(settings.platforms):
            raise error
        log.error("%s", error)

    async def listen(name: str, submit: Submit) -> None:
        try:
            await platforms[name].listen(submit)
        except ChatError as error:
            fail(name, error)
        except Exception:
            log.exception("Listening to %s failed", name)
            fail(name, ChatError(f"The connection to {name} failed, as logged above. Start Crewroom again."))

    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services(settings, _log_progress))
        stack.enter_context(_only_server(settings))
        for name in settings.platforms:
            try:
                platform = _make_platform(name, settings)
                stack.push_async_callback(platform.close)
                await platform.sign_in()
                platforms[name] = platform
            except ChatError as error:
                fail(name, error)
        handlers = Handlers(services, platforms)
        jobs = await stack.enter_async_context(
            open_jobs(settings.home / "jobs.db", handlers.do, platforms, slow_model=settings.built_in)
        )
        address = await stack.enter_async_context(open_server(settings.host, settings.port, health))
        log.info("Health is at %s/healthz. Data is in %s.", address, settings.home)
        if services.model_notice:
            log.warning("%s", services.model_notice)
        if not settings.platforms:
            log.warning("No platform has tokens. Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN.")
        await _until_stopped([asyncio.create_task(listen(name, jobs.submit)) for name in platforms])
        log.info("Stopping. Unfinished jobs go on at the next start.")


def _make_platform(name: str, settings: Settings) -> Platform:
    if name == "slack":
        from bots.slack.platform import Slack

        return Slack(settings)
    from bots.discord.platform import Discord

    return Discord(settings)


async def _until_stopped(listeners: list[asyncio.Task[None]]) -> None:
    loop = asyncio.get_running_loop()
    stop = loop.create_future()
    with suppress(NotImplementedError):  # on Windows, which stops by Ctrl-C alone
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.cancel)
    try:
        while not stop.done():
            done, _ = await asyncio.wait([stop, *listeners], return_when=asyncio.FIRST_COMPLETED)
            for listener in done - {stop}:
                listener.result()
            listeners = [listener for listener in listeners if listener not in done]
    finally:
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*listeners, return_exceptions=True)


@contextmanager
def _only_server(settings: Settings) -> Iterator[None]:
    """A second server would take the first one's running jobs for abandoned, and do them again."""
    try:
        lock = filelock.FileLock(settings.home / "serve.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise CrewroomError(
            f"Crewroom is already serving from {settings.home}. Stop that one, or set another CREWROOM_HOME."
        ) from None
    with lock:
        yield


def _log_progress(text: str) -> None:
    """Progress names people's files, so only that of getting a model is logged by default."""
    log.log(logging.INFO if text.startswith(("Preparing", "Loading")) else logging.DEBUG, "%s", text)
