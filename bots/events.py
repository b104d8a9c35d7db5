"""What happens in a chat, in words that are the same on every platform. Events hold ids, never secrets."""

from pydantic import BaseModel


class Thread(BaseModel, frozen=True):
    """Where an event happened, and so where its replies go.

    `conversation` is the unit of privacy. `channel` and `root` mean something only to the adapter.
    """

    platform: str
    workspace: str
    conversation: str
    channel: str = ""
    root: str = ""
    title: str = ""


class Attachment(BaseModel, frozen=True):
    id: str
    name: str
    size: int = 0
    content_type: str = ""
    pasted: bool = False  # the platform made it from pasted text, so its name says nothing

    @property
    def media(self) -> bool:
        return self.content_type.startswith(("image/", "video/", "audio/"))


class Posted(BaseModel, frozen=True):
    """A person's message. It is `addressed` if it mentions the bot or is a direct message to it."""

    id: str
    thread: Thread
    author: str
    text: str = ""
    addressed: bool = False
    attachments: tuple[Attachment, ...] = ()
    url: str = ""
    sent_at: float | None = None


class Startup(BaseModel, frozen=True):
    """A `/startup` command, whose thread is already open."""

    id: str
    thread: Thread
    author: str
    idea: str


Event = Posted | Startup
