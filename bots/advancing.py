"""A run in a thread: one round of the team's work, and the posts that it leads to."""

import asyncio
import logging
from functools import partial
from pathlib import Path

from bots import wording
from bots.chat import Chat, ChatError
from bots.events import Startup
from bots.runs import Run
from bots.services import Services
from engine import HUMAN, Architect, Budget, Engineer, ProductManager, Project, ProjectManager, Team

log = logging.getLogger(__name__)

_PAUSES = (0, 1, 10, 30)  # seconds before each try at a run's last posts


async def advance(services: Services, chat: Chat, startup: Startup) -> bool:
    """Takes the command's run through one round. True if there is more to do."""
    run = await Run.open(services.database, startup, services.settings.budget)
    if run.status == "running":
        try:
            await _work(services, chat, run)
        except Exception as error:
            await run.end("error", wording.failure(error))
    going_on = run.status == "running"
    for pause in _PAUSES[:1] if going_on else _PAUSES:  # a run that goes on tries again after its next round
        await asyncio.sleep(pause)
        try:
            await _post_news(chat, run, services.settings.home)
            return going_on
        except ChatError as error:
            log.warning("Run %s could not post. %s", run.id, error)
    if not going_on and (project := Project.from_history(run.history)).files:
        log.warning("Its project is in %s.", await asyncio.to_thread(_keep, project, run.id, services.settings.home))
    return going_on


async def _work(services: Services, chat: Chat, run: Run) -> None:
    team = Team(services.model, environment=run, progress=services.progress)
    team.hire([ProductManager(), Architect(), ProjectManager(), Engineer()])
    team.invest(run.budget)
    opening = wording.run_opened(run.id, [role.name for role in team.roles], run.budget, services.model_notice)
    await run.post_once("opening", partial(chat.post, run.startup.thread, opening))  # before any money is spent
    if not run.history:
        team.run_project(run.startup.idea)
    await team.run(n_round=1)
    if team.over_budget or team.idle:
        await run.end("over_budget" if team.over_budget else "untested")


async def _post_news(chat: Chat, run: Run, home: Path) -> None:
    """Whatever the thread has not had yet, in order."""
    post = partial(chat.post, run.startup.thread)
    for message in run.history:
        if message.sender != HUMAN:
            await run.post_once(f"message/{message.id}", partial(post, message.content, message.sender))
    if run.status != "running":
        await run.post_once("zip", partial(_deliver, chat, run, home))
        ending = wording.run_ended(run.status, run.problem, Budget(run.journal, run.budget))
        await run.post_once("ending", partial(post, ending))


async def _deliver(chat: Chat, run: Run, home: Path) -> None:
    if not (project := Project.from_history(run.history)).files:
        return
    try:
        await chat.upload(run.startup.thread, f"{project.name}.zip", await asyncio.to_thread(project.to_zip))
    except ChatError as error:
        place = wording.name((await asyncio.to_thread(_keep, project, run.id, home)).relative_to(home).as_posix())
        await chat.post(run.startup.thread, f"The zip could not be attached. {error} It is in my data folder: {place}.")


def _keep(project: Project, run: str, home: Path) -> Path:
    path = home / "projects" / f"{project.name}-{run}.zip"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(project.to_zip())
    return path
