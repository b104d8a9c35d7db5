import re

import aiohttp
import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.server import eventually
from tests.fakes.slack import FakeSlack


@pytest.fixture
async def slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def discord():
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture(params=["slack", "discord"])
def platform(request, slack, discord):
    return {"slack": slack, "discord": discord}[request.param]


class Bot:
    """`crewroom serve`, running."""

    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file

    @property
    def log(self):
        return self._log_file.read_text()

    async def health(self):
        async with aiohttp.request("GET", re.search(r"http://\S+/healthz", self.log)[0]) as response:
            return await response.json()

    async def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        return await self.process.wait()


@pytest.fixture
async def serve(spawn, model, embedder_ready, tmp_path):
    bots = []

    async def start(*platforms, **env):
        for fake in platforms:
            await eventually(lambda fake=fake: fake.socket is None)
            env = fake.env | env
        path = tmp_path / f"serve{len(bots)}.log"
        with path.open("w") as file:
            bots.append(bot := Bot(await spawn("serve", "--port", 0, env=env, stderr=file), path))
        await eventually(lambda: bot.process.returncode is not None or "/healthz" in bot.log)
        assert bot.process.returncode is None, bot.log
        return bot

    yield start
    for bot in bots:
        print(bot.log)
        assert "Traceback" not in bot.log
