"""The parts that every command and job shares, wired from the settings."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bots import migrations
from bots.audience import Audience
from bots.settings import Settings
from engine.models.builtin import notice
from engine.models.settings import make_model
from knowledge import KnowledgeBase
from knowledge.database import Database
from knowledge.documents import Progress, quiet
from knowledge.embedding import Embedder
from knowledge.migrations import MIGRATIONS


class Services:
    def __init__(self, settings: Settings, progress: Progress, stack: AsyncExitStack) -> None:
        self.settings = settings
        self.progress = progress
        self.model_notice = notice(settings)
        self.database = Database(settings.home)
        stack.push_async_callback(self.database.close)
        self.model = make_model(settings)
        stack.push_async_callback(self.model.close)
        self.audience = Audience(self.database)
        self._embedder = Embedder(settings.cache)
        self._bases: dict[str, KnowledgeBase] = {}
        self._stack = stack

    def knowledge(self, workspace: str) -> KnowledgeBase:
        if workspace not in self._bases:
            self._bases[workspace] = KnowledgeBase(self.database, self._embedder, workspace)
            self._stack.push_async_callback(self._bases[workspace].close)
        return self._bases[workspace]


@asynccontextmanager
async def open_services(settings: Settings, progress: Progress = quiet) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        services = Services(settings, progress, stack)
        await services.database.migrate("knowledge", MIGRATIONS)
        await services.database.migrate("bots", migrations.MIGRATIONS)
        yield services
