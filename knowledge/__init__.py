"""Documents in, passages out: readers, a store and hybrid search."""

from typing import TYPE_CHECKING

from knowledge.documents import PUBLIC, Added, Passage, Share
from knowledge.errors import CrewroomError, UnreadableFile

if TYPE_CHECKING:
    from knowledge.base import KnowledgeBase

__all__ = ["PUBLIC", "Added", "CrewroomError", "KnowledgeBase", "Passage", "Share", "UnreadableFile"]


def __getattr__(name: str) -> object:
    # It brings SQLAlchemy and numpy, which `import engine` and `crewroom --help` should not wait for.
    if name == "KnowledgeBase":
        from knowledge.base import KnowledgeBase

        return KnowledgeBase
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
