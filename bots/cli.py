"""The `crewroom` command: arguments in, exit status out. Imports wait until a command needs them."""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from knowledge import CrewroomError, UnreadableFile
from knowledge.folders import printable

if TYPE_CHECKING:
    from bots.commands import Commands, Result
    from bots.settings import Settings

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _text(usage: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not value.strip():
            raise typer.BadParameter(f"it is empty. {usage}")
        return printable(value.strip())

    return check


Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Workspace = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="slack:<team id>, discord:<server id> or any local name.",
        callback=_text("Give a name."),
    ),
]


@app.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    """A software team and a librarian in your Slack, Discord or terminal.

    With no command: serve where a platform's tokens are set, and otherwise chat.
    """
    if context.invoked_subcommand is None:
        (serve if _settings().platforms else chat)()


@app.command()
def chat(workspace: Workspace = "local") -> None:
    """Talk to the bot in this terminal."""
    from bots.terminal.screen import Screen
    from bots.terminal.session import converse
    from engine.models.builtin import notice

    settings, screen = _settings(), Screen()
    if text := notice(settings):
        screen.aside(text)
    converse(settings, screen, workspace)


@app.command()
def startup(
    idea: Annotated[
        str, typer.Argument(help="What to build.", callback=_text('Try: crewroom startup "a pomodoro timer"'))
    ],
    budget: Annotated[float | None, typer.Option(metavar="USD", min=0, help="The most to spend.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new or empty folder for the files.")] = None,
    workspace: Workspace = "local",
    as_json: Json = False,
) -> None:
    """Have the team build an idea. Exits 0 only if the project's tests passed."""
    _run(lambda commands: commands.startup(idea, out), workspace, as_json, budget=budget)


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    workspace: Workspace = "local",
    as_json: Json = False,
) -> None:
    """Index files and folders, as public files of the workspace."""
    _run(lambda commands: commands.add(paths), workspace, as_json)


@app.command()
def read(file: Annotated[Path, typer.Argument(readable=False)], as_json: Json = False) -> None:
    """Print the text that indexing would see."""
    from knowledge import readers

    try:
        reading = asyncio.run(readers.read(file))
    except UnreadableFile as error:
        raise UnreadableFile(f"Could not read {printable(str(file))}. {error}") from None
    for note in reading.notes:
        print(note, file=sys.stderr)
    print(json.dumps({"text": reading.text} | asdict(reading)) if as_json else reading.text)


@app.command()
def search(
    query: Annotated[str, typer.Argument(callback=_text('Try: crewroom search "parental leave"'))],
    top_k: Annotated[int, typer.Option(metavar="N", min=1, help="How many passages.")] = 5,
    workspace: Workspace = "local",
    as_json: Json = False,
) -> None:
    """Show the passages that best match a query."""
    _run(lambda commands: commands.search(query, top_k), workspace, as_json)


@app.command()
def ask(
    question: Annotated[str, typer.Argument(callback=_text('Try: crewroom ask "How many days of leave?"'))],
    workspace: Workspace = "local",
    as_json: Json = False,
) -> None:
    """Answer a question from the workspace's files, with sources."""
    _run(lambda commands: commands.ask(question), workspace, as_json)


@app.command()
def workspaces(as_json: Json = False) -> None:
    """List the workspaces that have files or runs."""
    _run(lambda commands: commands.workspaces(), "", as_json)


@app.command()
def serve(
    port: Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Default 8420.")] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Default 127.0.0.1.")] = None,
) -> None:
    """Run the bot on every platform that has tokens, with /healthz over HTTP."""
    settings = _settings(serving=True, port=port, host=host)
    from bots import serving

    asyncio.run(serving.serve(settings))


def _settings(serving: bool = False, **flags: Any) -> "Settings":
    from bots import logs
    from bots.settings import load_settings

    settings = load_settings(**flags)
    logs.configure(settings, serving=serving)
    return settings


def _run(
    command: Callable[["Commands"], Coroutine[Any, Any, "Result"]],
    workspace: str,
    as_json: bool,
    **flags: Any,
) -> None:
    from bots.commands import Commands

    result = asyncio.run(command(Commands(_settings(**flags), workspace, as_json)))
    if as_json:
        print(json.dumps(result.value, indent=2))
    if result.problem:
        raise CrewroomError(result.problem)


def main() -> None:
    for stream in (sys.stdin, sys.stdout):
        if hasattr(stream, "reconfigure"):  # a character that the locale lacks is no reason to fail
            encoding = "utf-8" if stream.encoding == "ascii" else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="crewroom")
    except CrewroomError as error:
        from bots.terminal.screen import harmless

        sys.exit(harmless(str(error)))
