"""What people and roles say to each other."""

from pydantic import BaseModel, JsonValue

HUMAN = "Human"
"""The sender of whatever a person says."""

IDEA = "Idea"
"""The kind of message that starts a project."""


class Message(BaseModel, frozen=True):
    """One entry in a run's log.

    `content` is Markdown for people, `data` the same for other roles, and `files` what it adds to the project.
    `id` is its position in the log, and is given on publishing.
    """

    content: str
    sender: str = HUMAN
    cause_by: str = IDEA
    send_to: str | None = None
    in_reply_to: int | None = None
    data: dict[str, JsonValue] = {}
    files: dict[str, str] = {}
    id: int = 0
