"""What the roles hand to each other. Lists that a model may leave out are optional."""

import re
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def safe_path(path: str) -> str:
    """A file's path that stays inside the project's folder on every system, or a `ValueError`."""
    parts = [part for part in path.strip().replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or path.rstrip().endswith("/"):
        raise ValueError(f"{path!r} is not a file's path; list files only, not folders")
    for part in parts:
        odd = not re.fullmatch(r"[\w.@+\[\]() -]+", part) or len(part.encode()) > 120 or part[-1] in ". "
        if odd or part.lower() == ".git" or _DEVICE.fullmatch(part) or len(parts) > 12:
            raise ValueError(f"{path!r} is not a plain path inside the project, such as app/main.py")
    return "/".join(parts)


def _check_together(paths: Iterable[str]) -> None:
    folded = {path.casefold() for path in (*paths, *DOCUMENT_PATHS.values())}
    for path in folded:
        if any(other.startswith(f"{path}/") for other in folded):
            raise ValueError(f"{path!r} is a folder; list files only")


def _bullets(title: str, items: Iterable[str]) -> str:
    lines = "".join(f"\n- {item}" for item in items if item.strip())
    return f"\n\n**{title}**{lines}" if lines else ""


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', '').split())}`"


ProjectPath = Annotated[str, AfterValidator(safe_path)]


class Requirements(BaseModel, frozen=True):
    name: str
    summary: str
    requirements: list[str] = Field(min_length=1)
    acceptance_criteria: list[str] = []
    assumptions: list[str] = []

    def markdown(self) -> str:
        return (
            f"## Requirements: {self.name}\n\n{self.summary}"
            + _bullets("It must", self.requirements)
            + _bullets("It is done when", self.acceptance_criteria)
            + _bullets("Assumed", self.assumptions)
        )


class File(BaseModel, frozen=True):
    path: ProjectPath
    purpose: str
    interface: list[str] = []

    def markdown(self) -> str:
        return f"{_code(self.path)}: {self.purpose}" + "".join(
            f"\n  - {_code(line)}" for line in self.interface if line
        )


class Design(BaseModel, frozen=True):
    approach: str
    files: list[File] = Field(min_length=1, max_length=40)
    dependencies: list[str] = []
    run_command: str = ""

    @model_validator(mode="after")
    def _files_can_coexist(self) -> Self:
        _check_together(file.path for file in self.files)
        return self

    def markdown(self) -> str:
        return (
            f"## Design\n\n{self.approach}"
            + _bullets("Files", (file.markdown() for file in self.files))
            + _bullets("Dependencies", self.dependencies)
            + (f"\n\n**Run with** {_code(self.run_command)}" if self.run_command else "")
        )


class Task(BaseModel, frozen=True):
    path: ProjectPath
    description: str
    depends_on: list[str] = []


class Plan(BaseModel, frozen=True):
    tasks: list[Task] = Field(min_length=1, max_length=40)

    @model_validator(mode="after")
    def _files_can_coexist(self) -> Self:
        _check_together(task.path for task in self.tasks)
        return self

    def covering(self, design: Design | None) -> "Plan":
        """Exactly one task for each file of the design, whatever the model repeated, forgot or made up."""
        steps: dict[str, list[Task]] = {}
        for task in self.tasks:
            steps.setdefault(task.path.casefold(), []).append(task)
        planned = design.files if design else [File(path=task.path, purpose="") for task in self.tasks]
        files = {file.path.casefold(): file for file in reversed(planned)}
        tasks = []
        for key in dict.fromkeys(key for key in (*steps, *reversed(files)) if key in files):
            description = " ".join(dict.fromkeys(step.description for step in steps.get(key, [])))
            needs = dict.fromkeys(path.casefold() for step in steps.get(key, []) for path in step.depends_on)
            depends_on = [files[need].path for need in needs if need in files and need != key]
            tasks.append(
                Task(path=files[key].path, description=description or files[key].purpose, depends_on=depends_on)
            )
        return Plan(tasks=tasks)

    def markdown(self) -> str:
        return "## Tasks\n" + "".join(
            f"\n{number}. {_code(task.path)}: {task.description}"
            + (f" (uses {', '.join(map(_code, task.depends_on))})" if task.depends_on else "")
            for number, task in enumerate(self.tasks, 1)
        )


DOCUMENT_PATHS = {Requirements: "docs/requirements.md", Design: "docs/design.md", Plan: "docs/tasks.md"}
