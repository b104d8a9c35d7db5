"""The team loop: in each round, every role with something to do does it."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import AsyncExitStack
from itertools import count

from engine.budget import Budget, OverBudget
from engine.calls import Calls
from engine.environment import Environment
from engine.message import Message
from engine.models import Model
from engine.models.settings import ModelSettings, make_model
from engine.role import Role, Turn
from knowledge.documents import Progress, quiet
from knowledge.errors import CrewroomError


class Team:
    """Without a `model`, each `run` uses the one that the environment variables name, or the built-in one."""

    def __init__(
        self,
        model: Model | None = None,
        *,
        environment: Environment | None = None,
        progress: Progress = quiet,
    ) -> None:
        self.environment = environment or Environment()
        self.budget = Budget(self.environment.journal)
        self.roles: list[Role] = []
        self.over_budget = False
        self._model = model
        self._progress = progress

    def hire(self, roles: Iterable[Role]) -> None:
        for role in roles:
            if any(role.name == hired.name for hired in self.roles):
                raise CrewroomError(f"The team already has a {role.name}. Give each role its own name.")
            self.roles.append(role)

    def invest(self, usd: float) -> None:
        """Sets the most that the whole run may cost."""
        if not math.isfinite(usd) or usd < 0:
            raise CrewroomError(f"A budget is a number of US dollars, zero or more, not {usd}.")
        self.budget.limit = usd

    def run_project(self, idea: str, send_to: str | Role | None = None) -> None:
        """Publishes the idea as a person's message: to whoever watches ideas, or to `send_to` alone."""
        if not idea.strip():
            raise CrewroomError('The idea is empty. Say what to build, such as "a command-line pomodoro timer".')
        message = Message(content=idea.strip(), send_to=self._name_of(send_to) if send_to else None)
        if not any(role.concerns(message) for role in self.roles):
            raise CrewroomError("Nobody takes up ideas. Hire a ProductManager first, or name a role in send_to.")
        self.environment.publish(message)

    def _name_of(self, addressee: str | Role) -> str:
        wanted = addressee if isinstance(addressee, str) else addressee.name
        for role in self.roles:
            if role.name.replace(" ", "").casefold() == wanted.replace(" ", "").casefold():
                return role.name
        hired = ", ".join(role.name for role in self.roles) or "nobody"
        raise CrewroomError(f"The team has no {wanted}. Hire one first, or send to one of those hired: {hired}.")

    @property
    def idle(self) -> bool:
        return not any(role.observe(self.environment.history) for role in self.roles)

    async def run(self, n_round: int | None = None) -> list[Message]:
        """Works until idle, out of money or through `n_round` rounds, and returns the whole history.

        Calling it again goes on from there, also after a `ModelError`.
        """
        self.over_budget = False
        async with AsyncExitStack() as stack:
            if (model := self._model) is None:
                model = make_model(ModelSettings.from_env())
                stack.push_async_callback(model.close)
            for _ in count() if n_round is None else range(n_round):
                if self.idle or self.over_budget:
                    break
                await self._round(Calls(model, await model.start(self._progress), self.environment, self.budget))
        return list(self.environment.history)

    async def _round(self, calls: Calls) -> None:
        turns = [
            Turn(role, message, self.environment, calls, self._progress)
            for role in self.roles
            if (message := role.observe(self.environment.history))
        ]
        # One role's failure must not throw away what the others are paying for.
        outcomes = await asyncio.gather(*(turn.act() for turn in turns), return_exceptions=True)
        await self.environment.save_history()
        for outcome in outcomes:
            if isinstance(outcome, OverBudget):
                self.over_budget = True
            elif outcome is not None:
                raise outcome
