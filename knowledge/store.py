"""One workspace's documents, passages and vectors as rows: the truth that indexes follow."""

import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from knowledge.database import Database
from knowledge.documents import Passage, Share
from knowledge.embedding import Vectors
from knowledge.errors import StoreError


def table(name: str, columns: str) -> sa.TableClause:
    """A table to query. Its types and keys are the migrations' business."""
    return sa.table(name, *map(sa.column, columns.split()))


_workspaces = table("workspaces", "name embedder")
_documents = table("documents", "id workspace name digest")
_shares = table("shares", "workspace key document conversation author url shared_at")
_passages = table("passages", "id document location heading text vector")
_changes = table("changes", "workspace sequence stamp document")


class Mark(NamedTuple):
    """A point in a workspace's history. The stamp tells it from the same number in a restored database."""

    sequence: int
    stamp: str


START = Mark(0, "")

Outcome = Literal["stored", "replaced", "outdated"]


class Stored(NamedTuple):
    id: int
    document: str
    passage: Passage
    vector: bytes


@dataclass(frozen=True)
class Changes:
    """The documents that changed up to `mark`, and the passages of those that still exist."""

    mark: Mark
    documents: frozenset[str]
    passages: Sequence[Stored]


async def count_by_workspace(database: Database, counted: sa.TableClause) -> dict[str, int]:
    async with database.reading() as sql:
        rows = await sql.execute(sa.select(counted.c.workspace, sa.func.count()).group_by("workspace"))
        return {workspace: count for workspace, count in rows}  # noqa: C416


async def document_counts(database: Database) -> dict[str, int]:
    """How many documents each workspace holds."""
    return await count_by_workspace(database, _documents)


class Store:
    def __init__(self, database: Database, workspace: str, embedder: str) -> None:
        self._database = database
        self._workspace = workspace
        self._embedder = embedder

    async def put(self, name: str, digest: str, share: Share, passages: Sequence[Passage], vectors: Vectors) -> Outcome:
        """Stores a document and its share in one transaction, unless a later share has the same key."""
        mine = (_shares.c.workspace == self._workspace) & (_shares.c.key == share.key)
        same = sa.select(_documents.c.id).filter_by(workspace=self._workspace, name=name, digest=digest)
        async with self._database.writing() as sql:
            await self._claim_workspace(sql)
            found = await sql.execute(sa.select(_shares.c.document, _shares.c.shared_at).where(mine))
            earlier, newest = found.first() or (None, None)
            if newest and share.shared_at and share.shared_at < newest:  # a long file finishes after a short one
                return "outdated"
            document = await sql.scalar(same) or await self._insert(sql, name, digest, passages, vectors)
            await sql.execute(_shares.delete().where(mine))
            values = asdict(share) | {"shared_at": share.shared_at or time.time()}
            await sql.execute(_shares.insert().values(workspace=self._workspace, document=document, **values))
            if earlier and not await sql.scalar(sa.select(sa.exists().where(_shares.c.document == earlier))):
                await sql.execute(_documents.delete().where(_documents.c.id == earlier))
                await self._record_change(sql, earlier)
            return "stored" if earlier in (None, document) else "replaced"

    async def _claim_workspace(self, sql: AsyncConnection) -> None:
        embedder = await sql.scalar(sa.select(_workspaces.c.embedder).filter_by(name=self._workspace))
        if embedder is None:
            await sql.execute(_workspaces.insert().values(name=self._workspace, embedder=self._embedder))
        elif embedder != self._embedder:
            raise StoreError(
                f"This workspace was indexed with {embedder}, whose vectors cannot be mixed with those of "
                f"{self._embedder}. Use that embedder, or another workspace."
            )

    async def _insert(
        self, sql: AsyncConnection, name: str, digest: str, passages: Sequence[Passage], vectors: Vectors
    ) -> str:
        document = uuid.uuid4().hex
        await sql.execute(_documents.insert().values(id=document, workspace=self._workspace, name=name, digest=digest))
        for start in range(0, len(passages), 1000):  # the event loop gets a turn between batches
            batch = zip(passages[start : start + 1000], vectors[start : start + 1000].astype("<f2"), strict=True)
            rows = [
                {"location": passage.location, "heading": passage.heading, "text": passage.text}
                | {"document": document, "vector": vector.tobytes()}
                for passage, vector in batch
            ]
            await sql.execute(_passages.insert(), rows)
        await self._record_change(sql, document)
        return document

    async def _record_change(self, sql: AsyncConnection, document: str) -> None:
        last = await sql.scalar(sa.select(sa.func.max(_changes.c.sequence)).filter_by(workspace=self._workspace))
        await sql.execute(
            _changes.insert().values(
                workspace=self._workspace, sequence=(last or 0) + 1, stamp=uuid.uuid4().hex, document=document
            )
        )

    async def changes_since(self, mark: Mark, limit: int = 200) -> Changes | None:
        """The next changes after `mark`, or None if this database never passed through it."""
        log = sa.select(_changes).filter_by(workspace=self._workspace).where(_changes.c.sequence >= mark.sequence)
        async with self._database.reading() as sql:
            rows = list(await sql.execute(log.order_by(_changes.c.sequence).limit(limit)))
            if mark != START and (not rows or rows.pop(0).stamp != mark.stamp):
                return None
            if not rows:
                return Changes(mark, frozenset(), ())
            documents = frozenset(row.document for row in rows)
            found = await sql.stream(
                sa.select(_passages, _documents.c.name)
                .join(_documents, _documents.c.id == _passages.c.document)
                .where(_passages.c.document.in_(documents))
                .order_by(_passages.c.document, _passages.c.id)
            )
            passages = [
                Stored(row.id, row.document, Passage(row.name, row.location, row.text, row.heading), row.vector)
                async for batch in found.partitions(1000)
                for row in batch
            ]
            return Changes(Mark(rows[-1].sequence, rows[-1].stamp), documents, passages)

    async def conversations(self) -> set[str]:
        async with self._database.reading() as sql:
            return set(await sql.scalars(sa.select(_shares.c.conversation).where(self._shared(None)).distinct()))

    async def documents_in(self, conversations: Collection[str] | None) -> set[str]:
        async with self._database.reading() as sql:
            return set(await sql.scalars(sa.select(_shares.c.document).where(self._shared(conversations))))

    async def passages(self, scores: Mapping[int, float], conversations: Collection[str] | None) -> list[Passage]:
        """The scored passages in their order, each with the link of its newest share in `conversations`."""
        query = (
            sa.select(*_passages.c["id", "location", "heading", "text"], _documents.c.name, _shares.c.url)
            .join(_documents, _documents.c.id == _passages.c.document)
            .join(_shares, _shares.c.document == _documents.c.id)
            .where(_passages.c.id.in_(sa.bindparam("ids", list(scores), sa.Integer, literal_execute=True)))
            .where(self._shared(conversations))
            .order_by(_shares.c.shared_at)
        )
        async with self._database.reading() as sql:
            found = {
                row.id: Passage(row.name, row.location, row.text, row.heading, scores[row.id], row.url)
                for row in await sql.execute(query)
            }
        return [found[passage] for passage in scores if passage in found]

    def _shared(self, conversations: Collection[str] | None) -> sa.ColumnElement[bool]:
        here = _shares.c.workspace == self._workspace
        return here if conversations is None else here & _shares.c.conversation.in_(conversations)
