"""The ports that adapters implement."""

from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Protocol

from bots.events import Attachment, Event, Posted, Thread
from knowledge.errors import CrewroomError

Submit = Callable[[Event], Awaitable[object]]


class ChatError(CrewroomError):
    """A platform refused, or could not be reached. Every method below may raise it."""


class Chat(Protocol):
    """What jobs need from a platform."""

    async def post(self, thread: Thread, markdown: str, speaker: str | None = None) -> None:
        """Posts text of any length, under `speaker`'s name, without pinging anyone or unfurling links."""

    async def upload(self, thread: Thread, name: str, data: bytes) -> None: ...

    async def download(self, message: Posted, attachment: Attachment, scratch: Path) -> Path:
        """The attachment as a local file; `scratch` is a free path for it."""

    async def public_among(self, workspace: str, conversations: Collection[str]) -> set[str]:
        """Those that are open to every member today."""

    async def has_outsiders(self, thread: Thread) -> bool:
        """Whether anyone reads the thread who may not see the workspace's public channels."""


class Platform(Chat, Protocol):
    """A chat service that `serve` keeps a connection to."""

    async def sign_in(self) -> None:
        """Checks the tokens. After it, the `Chat` methods work."""

    async def listen(self, submit: Submit) -> None:
        """Hands over events until cancelled."""

    async def connected(self) -> bool: ...

    async def close(self) -> None: ...
