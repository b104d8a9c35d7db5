"""The four roles and their actions. Each works from whichever earlier documents exist."""

import asyncio
from pathlib import PurePosixPath

from engine.message import IDEA
from engine.models import ModelError
from engine.role import Output, Role, Turn
from engine.software import code, prompts
from engine.software.documents import DOCUMENT_PATHS, Design, Plan, Requirements, Task
from knowledge.fitting import estimate_tokens, fit

_SHOWN_CHARACTERS = 3000  # a project this small is shown whole in the Engineer's message


class WriteRequirements:
    name = "WriteRequirements"

    async def run(self, turn: Turn) -> Output:
        return _output(await turn.ask_for(Requirements, await _prompt(turn, prompts.REQUIREMENTS)))


class WriteDesign:
    name = "WriteDesign"

    async def run(self, turn: Turn) -> Output:
        return _output(await turn.ask_for(Design, await _prompt(turn, prompts.DESIGN)))


class WriteTasks:
    name = "WriteTasks"

    async def run(self, turn: Turn) -> Output:
        return _output(await _plan(turn))


class WriteCode:
    name = "WriteCode"

    async def run(self, turn: Turn) -> Output:
        given = turn.earlier(WriteTasks.name)
        plan = Plan.model_validate(given.data) if given else await _plan(turn)
        done: dict[str, str] = {}

        async def write(task: Task) -> None:
            done[task.path] = await self._write(turn, task)
            turn.progress(f"{turn.role.name} has written {len(done)} of {len(plan.tasks)} files")

        outcomes = await asyncio.gather(*map(write, plan.tasks), return_exceptions=True)
        files = {task.path: done[task.path] for task in plan.tasks if task.path in done}
        output = Output(self._summary(plan, files), files=files)
        if failure := next(filter(None, outcomes), None):
            if files:
                turn.report(output)
            raise failure
        return output

    async def _write(self, turn: Turn, task: Task) -> str:
        prompt = await _prompt(turn, prompts.CODE.format(path=task.path, description=task.description), task)
        for attempt, addition in enumerate(("", f"\n\n{prompts.SHORTER}")):
            reply = await turn.ask(f"{task.path}-{attempt}", prompt + addition)
            if not reply.cut_off and (content := code.extract(reply.text, task.path)) is not None:
                return content
        raise ModelError(
            f"The model twice failed to write all of {task.path} within {turn.profile.output_tokens:,} tokens. "
            "Try a smaller idea or a more capable model, or raise CREWROOM_OUTPUT_TOKENS."
        )

    def _summary(self, plan: Plan, files: dict[str, str]) -> str:
        whole = sum(map(len, files.values())) <= _SHOWN_CHARACTERS
        lines = ["## Code", ""]
        for task in plan.tasks:
            if (content := files.get(task.path)) is None:
                lines.append(f"`{task.path}`: not written")
                continue
            length = content.count("\n")
            lines.append(f"`{task.path}`: {length} line{'' if length == 1 else 's'}")
            if whole and content:
                lines.append(code.fenced(content, PurePosixPath(task.path).suffix.lstrip(".")))
        return "\n".join(lines)


def _output(document: Requirements | Design | Plan) -> Output:
    text = document.markdown()
    return Output(text, document.model_dump(), {DOCUMENT_PATHS[type(document)]: text + "\n"})


def _design(turn: Turn) -> Design | None:
    message = turn.earlier(WriteDesign.name)
    return Design.model_validate(message.data) if message else None


async def _plan(turn: Turn) -> Plan:
    return (await turn.ask_for(Plan, await _prompt(turn, prompts.TASKS))).covering(_design(turn))


async def _prompt(turn: Turn, instruction: str, task: Task | None = None) -> str:
    """The idea, as much of the earlier documents as fits, then the instruction.

    What all calls share comes first, where a server can cache it.
    """
    idea = f"## Idea\n\n{turn.environment.lineage(turn.message)[-1].content}"
    if turn.profile.small:
        instruction = f"{instruction}\n{prompts.FOR_SMALL_MODELS.get(instruction, '')}".strip()
    parts = {}
    if requirements := turn.earlier(WriteRequirements.name):
        parts["## requirements"] = requirements.content
    if design := _design(turn):
        packages = ", ".join(design.dependencies) or "none"
        parts["## design"] = f"## Design\n\n{design.approach}\nPackages: {packages}\nRun with: {design.run_command}"
        parts |= {file.path: file.markdown() for file in design.files}
    elif plan := turn.earlier(WriteTasks.name):
        parts["## tasks"] = plan.content
    needed = {name: parts[name] for name in ([task.path, *task.depends_on] if task else []) if name in parts}
    room = turn.profile.context_tokens - turn.profile.output_tokens
    room -= estimate_tokens("".join([idea, instruction, *needed.values()])) + 150  # the role's own words, a retry's
    optional = {name: text for name, text in parts.items() if name not in needed}
    chosen = needed | await asyncio.to_thread(fit, optional, task.description if task else idea, room)
    return "\n\n".join(
        [idea, *(text for name, text in parts.items() if name in chosen), f"## Your job\n\n{instruction}"]
    )


class ProductManager(Role):
    def __init__(self, name: str = "Product Manager") -> None:
        goal = "You turn an idea into clear requirements that can be checked."
        super().__init__(name, goal, frozenset({IDEA}), WriteRequirements())


class Architect(Role):
    def __init__(self, name: str = "Architect") -> None:
        goal = "You design the simplest program that meets the requirements."
        super().__init__(name, goal, frozenset({WriteRequirements.name}), WriteDesign())


class ProjectManager(Role):
    def __init__(self, name: str = "Project Manager") -> None:
        goal = "You break a design into tasks for the Engineer."
        super().__init__(name, goal, frozenset({WriteDesign.name}), WriteTasks())


class Engineer(Role):
    def __init__(self, name: str = "Engineer") -> None:
        goal = "You write complete, correct and readable code."
        super().__init__(name, goal, frozenset({WriteTasks.name}), WriteCode())
