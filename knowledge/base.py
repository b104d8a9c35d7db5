"""A workspace's knowledge: add files, retrieve passages."""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import Collection, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from knowledge import chunking, readers
from knowledge.database import Database
from knowledge.documents import Added, Passage, Progress, Share, quiet
from knowledge.embedding import Embedder
from knowledge.errors import UnreadableFile
from knowledge.folders import expand, find_files, printable, share_key
from knowledge.migrations import MIGRATIONS
from knowledge.store import START, Store

if TYPE_CHECKING:
    from knowledge.index import Index

PathName = str | os.PathLike[str]


class KnowledgeBase:
    """Get one from `open` or `from_docs`; the constructor is for sharing a migrated database."""

    def __init__(self, database: Database, embedder: Embedder, workspace: str = "local") -> None:
        self._store = Store(database, workspace, embedder.name)
        self._embedder = embedder
        self._snapshot = database.folder / "indexes" / f"{hashlib.sha256(workspace.encode()).hexdigest()[:32]}.npz"
        self._index: Index | None = None
        self._saved = START
        self._index_lock = asyncio.Lock()
        self._owned = AsyncExitStack()

    @classmethod
    async def open(cls, path: PathName | None = None, *, workspace: str = "local") -> Self:
        """Opens or creates the data folder `path`. Without one, nothing is kept after `close`."""
        async with AsyncExitStack() as owned:
            folder = Path(owned.enter_context(tempfile.TemporaryDirectory()) if path is None else path)
            database = Database(await asyncio.to_thread(lambda: expand(folder).absolute()))
            owned.push_async_callback(database.close)
            await database.migrate("knowledge", MIGRATIONS)
            base = cls(database, Embedder(), workspace)
            base._owned = owned.pop_all()
            return base

    @classmethod
    async def from_docs(
        cls,
        docs: Iterable[PathName] | PathName,
        path: PathName | None = None,
        *,
        workspace: str = "local",
        progress: Progress = quiet,
    ) -> Self:
        """`open`, then `add` for each file and folder. Files before an unreadable one stay stored."""
        files = await asyncio.to_thread(find_files, [docs] if isinstance(docs, str | os.PathLike) else docs)
        async with AsyncExitStack() as on_failure:
            base = await cls.open(path, workspace=workspace)
            on_failure.push_async_callback(base.close)
            for file, name in files:
                try:
                    await base.add(file, name=name, progress=progress)
                except UnreadableFile as error:
                    raise UnreadableFile(f"{file}: {error}") from error
            on_failure.pop_all()
            return base

    async def add(
        self,
        file: PathName,
        *,
        name: str | None = None,
        share: Share | None = None,
        progress: Progress = quiet,
    ) -> Added:
        """Indexes one file. By default it is public, and replaces what was added from the same path."""
        path = Path(file)
        name = printable(name or path.name)
        share = share or Share(key=await asyncio.to_thread(share_key, path))
        progress(f"Reading {name}")
        reading = await readers.read(path, name)
        await self._embedder.load(progress)
        progress(f"Splitting {name}")
        passages = await asyncio.to_thread(
            chunking.split, name, reading.sections, self._embedder.count_tokens, self._embedder.max_tokens
        )
        vectors = await self._embedder.embed([passage.searchable for passage in passages], progress)
        digest = await asyncio.to_thread(lambda: hashlib.sha256(repr(passages).encode()).hexdigest())
        outcome = await self._store.put(name, digest, share, passages, vectors)
        if outcome == "outdated":
            return Added(name, 0, notes=("A newer version was shared meanwhile, and stays.",))
        return Added(name, len(passages), outcome == "replaced", reading.notes)

    async def retrieve(
        self,
        query: str,
        top_k: int = 5,
        *,
        conversations: Collection[str] | None = None,
        progress: Progress = quiet,
    ) -> list[Passage]:
        """The best passages, best first; with `conversations`, from documents shared in those alone."""
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        documents = await self._store.documents_in(conversations)
        if not documents or not query.strip():
            return []
        (vector,) = await self._embedder.embed([query], progress)
        async with self._index_lock:
            index = await self._current_index()
            scores = await asyncio.to_thread(index.search, query, vector, top_k, documents)
        return await self._store.passages(scores, conversations)

    async def conversations(self) -> set[str]:
        """Every conversation in which a document was shared."""
        return await self._store.conversations()

    async def _current_index(self) -> "Index":
        # Taken out while it changes, so that an interrupted update is never searched or saved.
        index, self._index = self._index, None
        if index is None:
            index = await asyncio.to_thread(self._new_index, self._snapshot)
            self._saved = index.mark
        if index.mostly_removed:
            index = await asyncio.to_thread(self._new_index, None)
        while (changes := await self._store.changes_since(index.mark)) is None or changes.documents:
            if changes is None:
                index = await asyncio.to_thread(self._new_index, None)
            else:
                await asyncio.to_thread(index.apply, changes)
        self._index = index
        return index

    def _new_index(self, snapshot: Path | None) -> "Index":
        from knowledge.index import Index

        return Index.load(snapshot, self._embedder.dimensions) if snapshot else Index(self._embedder.dimensions)

    async def close(self) -> None:
        async with self._owned, self._index_lock:
            if self._index and self._index.mark != self._saved:
                await asyncio.to_thread(self._index.save, self._snapshot)
                self._saved = self._index.mark

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
