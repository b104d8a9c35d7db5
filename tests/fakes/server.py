import asyncio
import socket

from aiohttp import web


async def eventually(check, seconds=90):
    """The first true value of `check()`."""
    async with asyncio.timeout(seconds):
        while not (value := check()):
            await asyncio.sleep(0.02)
    return value


class Server:
    """An aiohttp application on a free loopback port. `refused` lists the requests that it turned down."""

    def __init__(self):
        self.app = web.Application(client_max_size=2**26)
        self.refused = []

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._runner = web.AppRunner(self.app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
