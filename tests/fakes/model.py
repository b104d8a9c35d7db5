"""An OpenAI-compatible endpoint that plays a script."""

import asyncio
import json
import re

from aiohttp import web

from tests.fakes.server import Server

KEY = "sk-test-0123456789"
FILES = {
    "timer.py": "def seconds(minutes: int) -> int:\n    return minutes * 60 if minutes > 0 else 0\n",
    "cli/main.py": "from timer import seconds\n\nprint(seconds(25))\n",
}
DOCUMENTS = {
    "name": {
        "name": "Pomodoro Timer",
        "summary": "Counts down a work period.",
        "requirements": ["Convert minutes to seconds"],
        "acceptance_criteria": ["25 minutes is 1500 seconds"],
        "assumptions": [],
    },
    "approach": {
        "approach": "One function and a script.",
        "files": [
            {"path": "timer.py", "purpose": "Arithmetic", "interface": ["def seconds(minutes: int) -> int"]},
            {"path": "cli/main.py", "purpose": "Entry point", "interface": []},
        ],
        "dependencies": [],
        "run_command": "python -m cli.main",
    },
    "tasks": {
        "tasks": [
            {"path": "timer.py", "description": "Write seconds", "depends_on": []},
            {"path": "cli/main.py", "description": "Print the period", "depends_on": ["timer.py"]},
        ]
    },
}


def script(prompt):
    """The team's documents and files; for a question, its first passage."""
    if passage := re.search(r"(?s)\APassages:\n\n\[1\] .*?\n(.*?)\n\n(?:\[2\]|Question:)", prompt):
        return f"{' '.join(passage[1].split())} [1]"
    if file := re.search(r"Write the file (\S+):", prompt):
        return f"Here it is:\n```python\n{FILES[file[1]]}```"
    return json.dumps(DOCUMENTS[re.search(r"one JSON object:\n- (\w+):", prompt)[1]])


class FakeModel(Server):
    """`reply(prompt)` gives the text or a whole response. Four characters are a token."""

    def __init__(self):
        super().__init__()
        self.reply = script
        self.hold = None  # a prompt that contains this is never answered
        self.unsupported = set()
        self.requests = []
        self.app.router.add_post("/v1/chat/completions", self._complete)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    @property
    def env(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY, "CREWROOM_MODEL": "gpt-4o"}

    def _refuse(self, status, message, code=None):
        self.refused.append(message)
        return web.json_response({"error": {"message": message, "code": code}}, status=status)

    async def _complete(self, request):
        if (given := request.headers.get("Authorization")) != f"Bearer {KEY}":
            return self._refuse(401, f"Incorrect API key provided: {given}", "invalid_api_key")
        body = await request.json()
        for name in self.unsupported & body.keys():
            return self._refuse(400, f"Unsupported parameter: '{name}'")
        if "response_format" in body and not _strict(body["response_format"]["json_schema"]["schema"]):
            return self._refuse(400, "Invalid schema for response_format")
        size = sum(len(message["content"]) for message in body["messages"]) // 4
        if size > 128_000:
            return self._refuse(400, "This model's maximum context length is 128000", "context_length_exceeded")
        self.requests.append(body)
        prompt = self.prompts[-1]
        if self.hold and self.hold in prompt:
            await asyncio.Event().wait()
        if isinstance(text := self.reply(prompt), web.Response):
            return text
        sent = text[: 4 * (body.get("max_tokens") or body["max_completion_tokens"])]
        choice = {
            "message": {"role": "assistant", "content": sent},
            "finish_reason": "stop" if sent == text else "length",
        }
        body["usage"] = {"prompt_tokens": size, "completion_tokens": max(len(sent) // 4, 1)}
        return web.json_response({"choices": [choice], "usage": body["usage"]})


def _strict(node):
    if node.get("type") == "object":
        closed = node.get("additionalProperties") is False and node.get("required") == list(node["properties"])
        return closed and all(map(_strict, node["properties"].values()))
    return "default" not in node and ("items" not in node or _strict(node["items"]))
