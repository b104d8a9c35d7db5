"""What the terminal shows: results on one stream, and progress on standard error."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = re.compile(r"`([^`]+)`|\*\*(?=\S)(.+?)(?<=\S)\*\*")


def harmless(text: str) -> str:
    """Text from files and models must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


class Screen:
    """With `results_to_stderr`, standard output is left free for JSON."""

    def __init__(self, *, results_to_stderr: bool = False) -> None:
        self._results = Console(stderr=results_to_stderr, soft_wrap=True)
        self._asides = Console(stderr=True, soft_wrap=True)
        self._spinner: Progress | None = None
        self._last = ("", 0.0)
        self.is_terminal = self._results.is_terminal

    def say(self, markdown: str, speaker: str | None = None) -> None:
        """Light styling only: a full Markdown renderer would swallow `<tags>` and `__names__`."""
        text, fence = Text(), ""
        if speaker:
            text.append(f"\n{speaker}\n", "bold cyan")
        for line in harmless(markdown).split("\n"):
            if marker := re.match(f"{fence}`*$" if fence else "`{3,}(?=[^`]*$)", line):
                fence = "" if fence else marker[0]
                continue
            if fence:
                text.append(f"    {line}", "green")
            elif heading := re.fullmatch(r"#{1,6} +(.*)", line):
                text.append(heading[1], "bold")
            else:
                for at, piece in enumerate(_MARKUP.split(line)):
                    text.append(piece or "", ("", "green", "bold")[at % 3])
            text.append("\n")
        self._print(self._results, text if speaker else text[:-1])

    def plain(self, text: str, style: str = "") -> None:
        self._print(self._results, Text(harmless(text), style))

    def aside(self, text: str) -> None:
        self._print(self._asides, Text(harmless(text), "yellow"))

    def _print(self, console: Console, text: Text) -> None:
        if self._spinner:
            self._spinner.stop()
        console.print(text)
        if self._spinner:
            self._spinner.start()

    @contextmanager
    def working(self) -> Iterator[None]:
        """On a terminal, shows a spinner with the latest `progress` during the block."""
        if self._asides.is_terminal:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
            self._spinner = Progress(*columns, console=self._asides, transient=True, redirect_stdout=False)
            self._spinner.add_task("Working")
            self._spinner.start()
        try:
            yield
        finally:
            if self._spinner:
                self._spinner.stop()
            self._spinner = None

    def progress(self, text: str) -> None:
        if self._spinner:
            self._spinner.update(self._spinner.task_ids[0], description=harmless(text))
            return
        step = re.sub(r"[\d,]+", "", text)
        if step != self._last[0] or time.monotonic() - self._last[1] > 10:  # in a log, a line a step is enough
            self._last = (step, time.monotonic())
            self._asides.print(Text(f"{harmless(text)}…", "dim"))
