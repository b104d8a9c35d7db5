import asyncio
import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from knowledge.embedding import Embedder
from tests.fakes.model import FakeModel

ROOT = Path(__file__).parents[1]

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's own settings, keys or data. Only the model cache is shared."""
    for name in list(os.environ):
        if name.startswith(("CREWROOM_", "OPENAI_", "SLACK_", "DISCORD_")) and name != "CREWROOM_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("CREWROOM_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def embedder_ready():
    asyncio.run(Embedder().load())


@pytest.fixture
def shared():
    if not (folder := ROOT.parent / "shared/data").is_dir():
        pytest.skip("the public test files are not at ../shared")
    return folder


@pytest.fixture
async def model(monkeypatch):
    async with FakeModel() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture
def dead_url():
    """A loopback port that this test holds, and on which nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
async def spawn():
    """Starts `crewroom` as a process of its own."""
    started = []

    async def start(*arguments, env=None, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE) | streams
        command = (sys.executable, "-I", "-m", "bots", *map(str, arguments))
        started.append(await asyncio.create_subprocess_exec(*command, env=os.environ | (env or {}), **streams))
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.fixture
def crewroom(spawn):
    """Runs a command to its end."""

    async def run(*arguments, env=None, typed=""):
        process = await spawn(*arguments, env=env)
        out, err = await process.communicate(typed.encode())
        assert b"Traceback" not in err, err.decode()
        return Finished(process.returncode, out.decode(), err.decode())

    return run
