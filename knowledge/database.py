"""The SQLite file, its transactions and its migrations."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from knowledge.errors import StoreError

Migration = Callable[[sa.Connection], None]

_versions = sa.Table(
    "schema_versions",
    sa.MetaData(),
    sa.Column("component", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
)


class Database:
    """`crewroom.db` in a data folder. Several components keep their tables in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "crewroom.db"
        self._writer = asyncio.Lock()  # cheaper and fairer than waiting on SQLite's own lock
        self._engine = create_async_engine(
            sa.URL.create("sqlite+aiosqlite", database=str(self._file)),
            connect_args={"timeout": 60, "isolation_level": None},
            hide_parameters=True,  # they are people's documents
        )
        sa.event.listen(self._engine.sync_engine, "connect", _configure)

    async def migrate(self, component: str, migrations: Sequence[Migration]) -> None:
        """Applies, in one transaction, those of a component's numbered migrations that are new."""
        from filelock import AsyncFileLock

        try:
            await asyncio.to_thread(self.folder.mkdir, mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait its turn while a new file is being switched to WAL.
            async with AsyncFileLock(self.folder / "migrate.lock"), self.writing() as connection:
                await connection.run_sync(self._migrate, component, migrations)
        except OSError as error:
            raise StoreError(
                f"Cannot use the data folder {self.folder}: {error.strerror}. "
                "Choose a folder that you may write to (CREWROOM_HOME)."
            ) from error

    def _migrate(self, connection: sa.Connection, component: str, migrations: Sequence[Migration]) -> None:
        _versions.create(connection, checkfirst=True)
        newest = sa.select(sa.func.max(_versions.c.version)).where(_versions.c.component == component)
        done = connection.scalar(newest) or 0
        if done > len(migrations):
            raise StoreError(f"{self._file} was written by a newer Crewroom. Upgrade Crewroom to open it.")
        for version, migration in enumerate(migrations[done:], done + 1):
            migration(connection)
            connection.execute(_versions.insert().values(component=component, version=version))

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        """All queries in the block see the same moment."""
        async with self._transaction("BEGIN") as connection:
            yield connection

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[AsyncConnection]:
        async with self._writer, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @asynccontextmanager
    async def _transaction(self, begin: str) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.begin() as connection:
                await connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.DatabaseError as error:
            if isinstance(error, sa.exc.IntegrityError | sa.exc.ProgrammingError):
                raise  # our own mistake
            raise StoreError(
                f"Cannot use the database {self._file}: {error.orig}. Check the disk's space and the file's "
                "permissions; if the file is damaged, restore it from a backup."
            ) from error

    async def close(self) -> None:
        await self._engine.dispose()


def _configure(connection: Any, _: Any) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode = WAL")
    cursor.execute("PRAGMA foreign_keys = ON")
    cursor.close()
