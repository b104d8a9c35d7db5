"""A run's model calls: each within the budget, and each paid for once."""

import asyncio
import json

from engine.budget import Budget, OverBudget
from engine.environment import Environment
from engine.models import Model, Profile, Reply, Request

_FRAMING_TOKENS = 50  # what a server adds around the messages


class Calls:
    def __init__(self, model: Model, profile: Profile, environment: Environment, budget: Budget) -> None:
        self.profile = profile
        self._model = model
        self._environment = environment
        self._budget = budget
        self._slots = asyncio.Semaphore(profile.concurrency)

    async def make(self, key: str, request: Request) -> Reply:
        """The reply journalled under `key`, or a new one."""
        if key in self._environment.journal:
            return self._environment.journal[key]
        # No tokenizer makes more tokens than bytes.
        most_input = len((request.system + request.user + json.dumps(request.schema)).encode(errors="replace"))
        reservation = self._budget.reserve(self.profile.price, most_input + _FRAMING_TOKENS, request.max_tokens)
        async with self._slots, reservation as affordable:
            reply = await self._model.complete(request._replace(max_tokens=affordable))
            starved = reply.cut_off and affordable < request.max_tokens
            if starved:  # it was paid for, but with more money the call must be made afresh
                key = f"{key}/starved-{len(self._environment.journal)}"
            self._environment.journal[key] = reply
            await self._environment.save_reply(key, reply)
        if starved:
            raise OverBudget
        return reply
