"""The one-off commands. Each prints for people, and returns what `--json` prints instead."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bots import wording
from bots.runs import run_counts
from bots.services import Services, open_services
from bots.settings import Settings
from bots.terminal.screen import Screen
from engine import Budget, Project, answering
from knowledge import CrewroomError, Passage, UnreadableFile
from knowledge.folders import find_files
from knowledge.store import document_counts


@dataclass(frozen=True)
class Result:
    """With a `problem`, the command exits 1."""

    value: Any
    problem: str = ""


class Commands:
    def __init__(self, settings: Settings, workspace: str, as_json: bool) -> None:
        self._settings = settings
        self._workspace = workspace
        self._as_json = as_json
        self._screen = Screen(results_to_stderr=as_json)

    def _say(self, markdown: str) -> None:
        if not self._as_json:
            self._screen.say(markdown)

    async def add(self, paths: list[Path]) -> Result:
        entries: list[dict[str, Any]] = []
        problems = []
        async with open_services(self._settings, self._screen.progress) as services:
            with self._screen.working():
                for path, name in await asyncio.to_thread(find_files, paths):
                    try:
                        added = await services.knowledge(self._workspace).add(
                            path, name=name, progress=services.progress
                        )
                    except UnreadableFile as error:
                        entries.append({"document": name, "error": str(error)})
                        problems.append(f"Could not index {name}. {error}")
                    else:
                        entries.append(vars(added))
                        self._say(wording.indexed(added))
        return Result(entries, "\n".join(problems))

    async def search(self, query: str, top_k: int) -> Result:
        async with open_services(self._settings, self._screen.progress) as services:
            with self._screen.working():
                passages = await self._retrieve(services, query, top_k)
        if not passages:
            self._screen.aside(self._no_files())
        for passage in [] if self._as_json else passages:
            self._screen.plain(f"{passage.document}, {passage.location} ({passage.score:.2f})", "bold")
            self._screen.plain(f"{passage.text}\n")
        return Result([_place(passage) | {"score": passage.score} for passage in passages])

    async def ask(self, question: str) -> Result:
        async with open_services(self._settings, self._screen.progress) as services:
            with self._screen.working():
                if not (passages := await self._retrieve(services, question, answering.PASSAGES)):
                    self._say(self._no_files())
                    return Result({"answer": self._no_files(), "citations": [], "passages": []})
                if services.model_notice:
                    self._screen.aside(services.model_notice)
                answer = await answering.answer(question, passages, services.model, services.progress)
        self._say(wording.answered(answer))
        cited, read = list(map(_place, answer.citations)), list(map(_place, answer.read))
        return Result({"answer": answer.text, "citations": cited, "passages": read})

    async def _retrieve(self, services: Services, query: str, top_k: int) -> list[Passage]:
        public = await services.audience.last_known(self._workspace)
        knowledge = services.knowledge(self._workspace)
        return await knowledge.retrieve(query, top_k, conversations=public, progress=services.progress)

    def _no_files(self) -> str:
        return f"The workspace {self._workspace} has no public files. Add some with: crewroom add PATH"

    async def startup(self, idea: str, out: Path | None) -> Result:
        from bots.terminal.session import open_session

        if out:
            await asyncio.to_thread(_claim, out)
        async with open_session(self._settings, self._screen, self._workspace) as session:
            run = await session.startup(idea)
        project, spent = Project.from_history(run.history), Budget(run.journal, run.budget)
        # The outcome has been shown already: on standard error with --json, otherwise on standard output.
        repeat = not self._as_json and not self._screen.is_terminal
        problem = f"The run ended as {run.status}, so the exit status is 1."
        problem += f" {wording.run_outcome(run.status, run.problem, run.budget)}" if repeat else ""
        if out and project.files:
            try:
                await asyncio.to_thread(project.write_to, out)
                self._say(f"Its files are in {wording.name(str(out))}")
            except OSError as error:
                problem += f"\nCould not write to {out} ({error.strerror}). Unpack {session.chat.saved} instead."
        value = {
            "run": run.id,
            "status": run.status,
            "cost_usd": spent.cost,
            "calls": spent.calls,
            "tokens": spent.tokens,
            "files": sorted(project.files),
            "tests": {"passed": 0, "failed": 0},  # generated code is not run
            "zip": str(session.chat.saved) if session.chat.saved else None,
            "error": run.problem or None,
        }
        return Result(value, problem)

    async def workspaces(self) -> Result:
        async with open_services(self._settings) as services:
            documents, runs = await document_counts(services.database), await run_counts(services.database)
        names = sorted(documents.keys() | runs.keys())
        for name in names:
            held = wording.count(documents.get(name, 0), "document"), wording.count(runs.get(name, 0), "run")
            self._say(f"{wording.name(name)}: {', '.join(held)}")
        if not names:
            self._say("There are no workspaces yet. `crewroom add PATH` makes the first.")
        return Result([{"workspace": n, "documents": documents.get(n, 0), "runs": runs.get(n, 0)} for n in names])


def _place(passage: Passage) -> dict[str, Any]:
    return {"document": passage.document, "location": passage.location, "text": passage.text}


def _claim(out: Path) -> None:
    """Fails now, rather than after the run has been paid for."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise CrewroomError(f"{out} is not empty, and nothing is overwritten. Give --out a new or empty folder.")
    except OSError as error:
        raise CrewroomError(f"Cannot use {out} as a folder ({error.strerror}). Give --out another path.") from None
