"""The HTTP server."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI

from knowledge import CrewroomError

Health = Callable[[], Awaitable[dict[str, str]]]


def make_app(health: Health) -> FastAPI:
    app = FastAPI(title="Crewroom", openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> dict[str, object]:
        # 200 even when degraded: a restart does not mend a platform, and Discord punishes restart loops.
        platforms = await health()
        return {
            "status": "ok" if set(platforms.values()) <= {"connected"} else "degraded",
            "platforms": platforms,
        }

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the whole application's to handle


@asynccontextmanager
async def open_server(host: str, port: int, health: Health) -> AsyncIterator[str]:
    """Serves during the block, and gives its address."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).split(" (")[0]
        raise CrewroomError(f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host.") from None
    with listener:
        server = _Server(uvicorn.Config(make_app(health), log_config=None, access_log=False, lifespan="off", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
