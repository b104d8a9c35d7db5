"""Roles observe the log, and act on the messages that concern them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue

from engine.calls import Calls
from engine.environment import Environment
from engine.message import Message
from engine.models import ModelError, Profile, Reply, Request
from engine.structured import Document, describe_problem, parse, strict_schema
from knowledge.documents import Progress

_ATTEMPTS = 3


@dataclass(frozen=True)
class Output:
    """What an action has to say; the fields are those of `Message`."""

    content: str
    data: dict[str, JsonValue] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


class Action(Protocol):
    """One kind of work. Its `name` is the `cause_by` of the message that it leads to."""

    name: str

    async def run(self, turn: "Turn") -> Output: ...


@dataclass(frozen=True)
class Role:
    name: str
    goal: str
    watches: frozenset[str]
    action: Action

    def observe(self, history: Sequence[Message]) -> Message | None:
        """The oldest message that concerns this role and that it has not answered."""
        answered = {message.in_reply_to for message in history if message.sender == self.name}
        return next((message for message in history if self.concerns(message) and message.id not in answered), None)

    def concerns(self, message: Message) -> bool:
        if message.send_to is not None:
            return message.send_to == self.name
        return message.cause_by in self.watches and message.sender != self.name


@dataclass(frozen=True)
class Turn:
    """One role's work on one message."""

    role: Role
    message: Message
    environment: Environment
    calls: Calls
    progress: Progress

    @property
    def profile(self) -> Profile:
        return self.calls.profile

    def earlier(self, cause_by: str) -> Message | None:
        """The latest message of a kind among those that led to this turn."""
        return next((m for m in self.environment.lineage(self.message) if m.cause_by == cause_by), None)

    async def act(self) -> None:
        self.progress(f"{self.role.name} is working")
        self._publish(await self.role.action.run(self), self.role.action.name, self.message.id)

    def report(self, output: Output) -> None:
        """Publishes unfinished work. It wakes no other role, and leaves this turn's message unanswered."""
        self._publish(output, "Report", None)

    def _publish(self, output: Output, cause_by: str, in_reply_to: int | None) -> None:
        message = Message(sender=self.role.name, cause_by=cause_by, in_reply_to=in_reply_to, **vars(output))
        self.environment.publish(message)

    async def ask(self, key: str, prompt: str, schema: dict[str, JsonValue] | None = None) -> Reply:
        """One model call. `key` tells it from the turn's other calls, and must be the same after a restart."""
        system = f"You are the {self.role.name} of a small software team. {self.role.goal}"
        request = Request(system, prompt, self.profile.output_tokens, schema)
        return await self.calls.make(f"{self.role.name}/{self.message.id}/{key}", request)

    async def ask_for(self, kind: type[Document], prompt: str) -> Document:
        """A valid document. A model that gives none is told what was wrong, and asked again."""
        schema = strict_schema(kind, max_items=5 if self.profile.small else None)
        problem = ""
        for attempt in range(_ATTEMPTS):
            complaint = f"\n\nYour last reply could not be used: {problem}. Reply again." if problem else ""
            reply = await self.ask(f"{kind.__name__}-{attempt}", prompt + complaint, schema)
            if reply.cut_off:
                problem = "it ran past the length limit, so it must be much shorter"
                continue
            try:
                return parse(kind, reply.text)
            except ValueError as error:
                problem = describe_problem(error)
        raise ModelError(
            f"The model gave the {self.role.name} no usable reply in {_ATTEMPTS} tries ({problem}). "
            "Try a smaller idea, or a more capable model: set OPENAI_API_KEY or OPENAI_BASE_URL, and CREWROOM_MODEL."
        )
