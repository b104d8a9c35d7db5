"""Calls a function in a child Python, so that native code can neither crash nor stall the bot.

The request is one JSON line on the child's standard input. The child answers with lines of `progress`, then
one of `result` or `error`, and lives until that input closes: it cannot outlast its parent, however that dies.
"""

import asyncio
import importlib
import json
import logging
import os
import re
import sys
import tempfile
import threading
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from knowledge.documents import Progress, quiet
from knowledge.errors import CrewroomError

log = logging.getLogger(__name__)

_SECRET = re.compile(r"^(SLACK|DISCORD|OPENAI)_|^CREWROOM_DATABASE_URL$")
_START = "import sys; sys.path.append(sys.argv[1]); from knowledge.child import main; main()"


class ChildCrashed(CrewroomError):
    """The child ended without an answer."""


class Child:
    """A child that has answered and is still alive."""

    def __init__(self, process: asyncio.subprocess.Process, result: Any) -> None:
        self._process = process
        self.result = result

    @property
    def alive(self) -> bool:
        return self._process.returncode is None


@asynccontextmanager
async def running(target: str, arguments: dict[str, Any], progress: Progress = quiet) -> AsyncIterator[Child]:
    """Calls `module:function` with `arguments` and `progress`, and keeps its process for the block."""
    with tempfile.TemporaryFile() as stderr:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-c", _START, str(Path(__file__).parent.parent)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            env={name: value for name, value in os.environ.items() if not _SECRET.search(name)},
            limit=2**30,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(json.dumps({"target": target, "arguments": arguments}).encode() + b"\n")
            while (line := await process.stdout.readline()).endswith(b"\n"):
                reply = await asyncio.to_thread(json.loads, line)
                if "progress" in reply:
                    progress(reply["progress"])
                elif "error" in reply:
                    raise CrewroomError(reply["error"])
                else:
                    yield Child(process, reply["result"])
                    return
            code = await process.wait()
            stderr.seek(0)
            output = stderr.read()[-4000:].decode(errors="replace").strip()
            log.debug("%s ended with status %s:\n%s", target, code, output)
            raise ChildCrashed(output.splitlines()[-1][:300] if output else f"exit status {code}")
        finally:
            process.stdin.close()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def call(target: str, arguments: dict[str, Any], progress: Progress = quiet) -> Any:
    """The function's result, from a child that ends at once."""
    async with running(target, arguments, progress) as child:
        return child.result


def main() -> None:
    """The child's side."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    lock = threading.Lock()

    def send(**reply: Any) -> None:
        with lock:
            print(json.dumps(reply), file=replies, flush=True)

    def end_with_parent() -> None:
        sys.stdin.read()
        os._exit(0)

    request = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=end_with_parent)
    watcher.start()
    try:
        module, name = request["target"].split(":")
        function = getattr(importlib.import_module(module), name)
        send(result=function(**request["arguments"], progress=lambda text: send(progress=text)))
    except CrewroomError as error:
        send(error=str(error))
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    watcher.join()
