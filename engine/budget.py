"""What a run may spend. A call's worst case is set aside before it is made, so the limit holds."""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from engine.models import Price, Reply
from knowledge.errors import CrewroomError

DEFAULT_LIMIT = 3.0
ASSUMED_PRICE = Price(input=5.0, output=25.0)
"""A model of unknown price counts against the limit as a dear one, never as a free one."""

_SHORTEST_USEFUL_REPLY = 256


class OverBudget(CrewroomError):
    """The money left does not cover the next call."""

    def __init__(self) -> None:
        super().__init__("The budget does not cover the next model call. Raise it to go on.")


class Budget:
    """Spending is read from the journal, so that it is the same after a restart."""

    def __init__(self, journal: Mapping[str, Reply], limit: float = DEFAULT_LIMIT) -> None:
        self.limit = limit
        self._journal = journal
        self._reserved: list[float] = []
        self._released = asyncio.Event()

    @property
    def calls(self) -> int:
        return len(self._journal)

    @property
    def tokens(self) -> int:
        return sum(reply.input_tokens + reply.output_tokens for reply in self._journal.values())

    @property
    def cost(self) -> float | None:
        """US dollars spent, or None where the model's price is unknown."""
        return None if any(reply.cost is None for reply in self._journal.values()) else self._counted

    @property
    def _counted(self) -> float:
        return math.fsum(
            ASSUMED_PRICE.of(reply.input_tokens, reply.output_tokens) if reply.cost is None else reply.cost
            for reply in self._journal.values()
        )

    @asynccontextmanager
    async def reserve(self, price: Price | None, input_tokens: int, output_tokens: int) -> AsyncIterator[int]:
        """Gives the output tokens that can be afforded. Journal the reply before leaving the block."""
        price = price or ASSUMED_PRICE
        worst = price.of(input_tokens, output_tokens)
        while worst > (left := self.limit - self._counted - sum(self._reserved)) and self._reserved:
            self._released.clear()
            await self._released.wait()  # calls in flight seldom cost their worst case
        if worst > left:
            spare = left - price.of(input_tokens, 0)
            if spare < price.of(0, _SHORTEST_USEFUL_REPLY):
                raise OverBudget
            output_tokens, worst = int(spare / price.of(0, 1)), left
        self._reserved.append(worst)
        try:
            yield output_tokens
        finally:
            self._reserved.remove(worst)
            self._released.set()
