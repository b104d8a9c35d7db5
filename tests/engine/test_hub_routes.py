"""Which files are asked of the hub, against a loopback one that serves only what a test gives it."""

import hashlib

import pytest
from aiohttp import web

from engine.models.builtin import SMOLLM3
from knowledge import CrewroomError, child
from tests.fakes.server import Server


class FakeHub(Server):
    def __init__(self):
        super().__init__()
        self.files, self.asked = {}, []
        self.app.router.add_get("/{owner}/{repo}/resolve/main/{file:.*}", self._file)

    async def _file(self, request):
        self.asked.append(name := "/".join(request.match_info.values()))
        if name not in self.files:
            return web.Response(status=403)
        headers = {"ETag": hashlib.sha256(self.files[name]).hexdigest(), "X-Repo-Commit": "0" * 40}
        return web.Response(body=self.files[name], headers=headers)


@pytest.fixture
async def hub(monkeypatch):
    async with FakeHub() as fake:
        monkeypatch.setenv("HF_ENDPOINT", fake.url)
        yield fake


async def serve(source, cache):
    """The files here are no models, so this always fails, after the part under test."""
    with pytest.raises(CrewroomError) as caught:
        await child.call(
            "engine.models.server:serve",
            {"source": source, "cache": str(cache), "key": "k", "context": 1024, "slots": 1},
        )
    return str(caught.value)


@pytest.mark.parametrize(
    ("source", "file"), [(SMOLLM3, "ggml-org/SmolLM3-3B-GGUF/SmolLM3-Q4_K_M.gguf"), ("acme/model/q8/m.gguf",) * 2]
)
async def test_a_published_file_is_fetched_once(hub, tmp_path, source, file):
    hub.files[file] = b"GGUF stand-in"
    await serve(source, tmp_path)
    assert set(hub.asked) == {file}
    assert [path.read_bytes() for path in tmp_path.rglob("model.gguf")] == [b"GGUF stand-in"]
    hub.asked.clear()
    await serve(source, tmp_path)
    assert hub.asked == []


async def test_where_that_is_refused_the_original_weights_are_asked_for(hub, tmp_path):
    assert f"does not serve config.json of {SMOLLM3}" in await serve(SMOLLM3, tmp_path)
    assert hub.asked[0].endswith("Q4_K_M.gguf")
    assert [path for path in (tmp_path / "models").iterdir() if path.is_dir()] == []
