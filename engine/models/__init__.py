"""The Model port: what the engine needs from a language model."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel

from knowledge.documents import Progress, quiet
from knowledge.errors import CrewroomError


class ModelError(CrewroomError):
    """The model could not be reached, refused, or gave nothing usable."""


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


@dataclass(frozen=True)
class Profile:
    """What a model can take. `price` is None where it is unknown."""

    name: str
    context_tokens: int
    output_tokens: int
    concurrency: int
    price: Price | None

    @property
    def small(self) -> bool:
        """Small models get shorter prompts and are asked for less."""
        return self.context_tokens <= 8192


class Request(NamedTuple):
    system: str
    user: str
    max_tokens: int
    schema: dict[str, Any] | None = None


class Reply(BaseModel, frozen=True):
    text: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    cut_off: bool = False


class Model(Protocol):
    async def start(self, progress: Progress = quiet) -> Profile:
        """Gets ready, which may take minutes the first time and is instant afterwards."""

    async def complete(self, request: Request) -> Reply:
        """Raises `ModelError`."""

    async def close(self) -> None: ...
