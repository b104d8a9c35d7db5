"""The application's tables. Append to `MIGRATIONS`; never change one that was released."""

import sqlalchemy as sa


def m001_runs(connection: sa.Connection) -> None:
    def text(name: str) -> sa.Column[str]:
        return sa.Column(name, sa.Text, nullable=False)

    def run() -> sa.Column[str]:
        return sa.Column("run", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)

    tables = sa.MetaData()
    sa.Table(
        "runs",
        tables,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("workspace", sa.Text, nullable=False, index=True),
        text("startup"),  # the event, as JSON
        sa.Column("budget", sa.Float, nullable=False),
        text("status"),
        text("problem"),
        sa.Column("started_at", sa.Float, nullable=False),
    )
    sa.Table("run_messages", tables, run(), sa.Column("position", sa.Integer, primary_key=True), text("message"))
    sa.Table("run_calls", tables, run(), sa.Column("key", sa.Text, primary_key=True), text("reply"))
    sa.Table("run_posts", tables, run(), sa.Column("key", sa.Text, primary_key=True))
    sa.Table(
        "public_conversations",
        tables,
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
    )
    tables.create_all(connection)


MIGRATIONS = (m001_runs,)
