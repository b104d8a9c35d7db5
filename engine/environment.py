"""A run's whole state: its message log, and the journal of model calls already paid for."""

from collections.abc import Iterable, Mapping

from engine.message import Message
from engine.models import Reply


class Environment:
    """Kept in memory. To make a run durable, load one from storage and override the two `save` methods."""

    def __init__(self, history: Iterable[Message] = (), journal: Mapping[str, Reply] | None = None) -> None:
        self.history = list(history)
        self.journal = dict(journal or {})

    def publish(self, message: Message) -> Message:
        self.history.append(message.model_copy(update={"id": len(self.history)}))
        return self.history[-1]

    def lineage(self, message: Message) -> list[Message]:
        """The message, the one it replies to, and so on back to a person's."""
        chain = [message]
        while (earlier := chain[-1].in_reply_to) is not None:
            chain.append(self.history[earlier])
        return chain

    async def save_history(self) -> None:
        """Called after each round."""

    async def save_reply(self, key: str, reply: Reply) -> None:
        """Called as soon as a model call has been paid for."""
