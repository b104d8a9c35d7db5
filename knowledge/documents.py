"""The values that pass between readers, the store and search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

PUBLIC = ""
"""The conversation of a document that the whole workspace may use."""

Progress = Callable[[str], None]
"""Told, in a few words, what long work is doing now."""


def quiet(_: str) -> None:
    """The `Progress` of a caller who is not watching."""


@dataclass(frozen=True)
class Section:
    """A stretch of a file that no passage crosses.

    With a `unit`, each line of `text` is one line or row of the file, counted from `first`.
    """

    text: str
    location: str = ""
    heading: str = ""
    unit: Literal["line", "row"] | None = None
    first: int = 1


@dataclass(frozen=True)
class Reading:
    """A file's text, and notes on whatever was guessed or left out."""

    sections: tuple[Section, ...]
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(section.text.strip("\n") for section in self.sections)


@dataclass(frozen=True)
class Passage:
    """A piece of a document with its place. `url` leads to the message that shared it."""

    document: str
    location: str
    text: str
    heading: str = ""
    score: float = 0.0
    url: str = ""

    @property
    def searchable(self) -> str:
        """What is indexed: a passage is also found by its document's name and its heading."""
        return f"{label(self.document, self.heading)}\n{self.text}"


@dataclass(frozen=True)
class Share:
    """One appearance of a document in a workspace. A later share with the same `key` replaces it.

    `shared_at`, in seconds since 1970, says which is later; without it, the one that is stored last is.
    """

    key: str
    conversation: str = PUBLIC
    author: str = ""
    url: str = ""
    shared_at: float | None = None


@dataclass(frozen=True)
class Added:
    """The receipt for one indexed file."""

    document: str
    passages: int
    replaced: bool = False
    notes: tuple[str, ...] = ()


def label(document: str, heading: str) -> str:
    """The words put before a passage, kept short so that they cannot crowd it out."""
    title = document.rsplit("/", 1)[-1].rsplit(".", 1)[0]
    return f"{title[:60]} {heading[-80:]}".strip()
