"""The knowledge tables. Append to `MIGRATIONS`; never change one that was released."""

import sqlalchemy as sa


def m001_documents(connection: sa.Connection) -> None:
    def text(name: str, *rules: sa.ForeignKey, primary_key: bool = False, index: bool = False) -> sa.Column[str]:
        return sa.Column(name, sa.Text, *rules, nullable=False, primary_key=primary_key, index=index)

    tables = sa.MetaData()
    sa.Table("workspaces", tables, text("name", primary_key=True), text("embedder"))
    sa.Table(
        "documents",
        tables,
        text("id", primary_key=True),
        text("workspace", sa.ForeignKey("workspaces.name")),
        text("name"),
        text("digest"),
        sa.UniqueConstraint("workspace", "name", "digest"),
    )
    sa.Table(
        "shares",
        tables,
        text("workspace", primary_key=True),
        text("key", primary_key=True),
        text("document", sa.ForeignKey("documents.id"), index=True),
        text("conversation"),
        text("author"),
        text("url"),
        sa.Column("shared_at", sa.Float, nullable=False),
        sa.Index("ix_shares_conversation", "workspace", "conversation"),
    )
    sa.Table(
        "passages",
        tables,
        sa.Column("id", sa.Integer, primary_key=True),
        text("document", sa.ForeignKey("documents.id", ondelete="CASCADE"), index=True),
        text("location"),
        text("heading"),
        text("text"),
        sa.Column("vector", sa.LargeBinary, nullable=False),  # little-endian float16
        sqlite_autoincrement=True,  # an index may still hold a deleted id, which must not come to mean another
    )
    sa.Table(
        "changes",
        tables,
        text("workspace", primary_key=True),
        sa.Column("sequence", sa.Integer, primary_key=True),
        text("stamp"),
        text("document"),
    )
    tables.create_all(connection)


MIGRATIONS = (m001_documents,)
