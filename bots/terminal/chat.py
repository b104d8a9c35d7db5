"""The Chat port for one person at a terminal, who sees and adds a workspace's public files."""

import asyncio
from collections.abc import Collection
from itertools import count
from pathlib import Path

from bots import wording
from bots.chat import ChatError
from bots.events import Attachment, Posted, Thread
from bots.services import Services
from bots.terminal.screen import Screen


class TerminalChat:
    def __init__(self, services: Services, screen: Screen) -> None:
        self._services = services
        self._screen = screen
        self.saved: Path | None = None

    async def post(self, thread: Thread, markdown: str, speaker: str | None = None) -> None:
        self._screen.say(markdown, speaker)

    async def upload(self, thread: Thread, name: str, data: bytes) -> None:
        try:
            self.saved = await asyncio.to_thread(_save, self._services.settings.home / "projects", Path(name), data)
        except OSError as error:
            raise ChatError(f"It could not be saved ({error.strerror}).") from error
        self._screen.say(f"The project is in {wording.name(str(self.saved))}")

    async def download(self, message: Posted, attachment: Attachment, scratch: Path) -> Path:
        return Path(attachment.id)

    async def public_among(self, workspace: str, conversations: Collection[str]) -> set[str]:
        return await self._services.audience.last_known(workspace) & set(conversations)

    async def has_outsiders(self, thread: Thread) -> bool:
        return False


def _save(folder: Path, name: Path, data: bytes) -> Path:
    folder.mkdir(exist_ok=True)
    names = (name.with_stem(f"{name.stem}-{number}") if number > 1 else name for number in count(1))
    path = next(folder / free for free in names if not (folder / free).exists())
    with path.open("xb") as file:
        file.write(data)
    return path
