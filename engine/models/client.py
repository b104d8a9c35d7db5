"""Chat through the `openai` SDK, to any compatible endpoint."""

import asyncio
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from engine.models import ModelError, Price, Profile, Reply, Request
from engine.models.settings import ModelSettings
from knowledge.documents import Progress, quiet
from knowledge.fitting import estimate_tokens

if TYPE_CHECKING:
    import openai

DEFAULT_MODEL = "gpt-5.4-mini"
OPENAI_URL = "https://api.openai.com/v1"

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A(?:(?!```|<think>).)*?^</think>$", re.DOTALL | re.MULTILINE)
_UNKNOWN = re.compile("unsupported|not supported|unknown|unrecognized|not permitted|extra_forbidden", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|too many tokens|prompt is too long", re.IGNORECASE)


class OpenAiModel:
    """`options` go into every request. A `private` endpoint is our own: no proxy, and no second try."""

    def __init__(self, settings: ModelSettings, *, private: bool = False, **options: Any) -> None:
        self._settings = settings
        self._private = private
        self._options = options
        self._url = urlsplit(settings.openai_base_url or OPENAI_URL)
        self._host = self._url.netloc.rpartition("@")[2]
        self._name = settings.model or DEFAULT_MODEL
        self._key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else ""
        self._timeout = settings.timeout or 300
        self._starting = asyncio.Lock()
        self._started: tuple[openai.AsyncOpenAI, Profile] | None = None
        # Servers differ, and say so with a 400; what one refused is not sent again.
        self._limit_name = "max_completion_tokens" if self._host == "api.openai.com" else "max_tokens"
        self._most_output: int | None = None
        self._takes_schema = True

    async def start(self, progress: Progress = quiet) -> Profile:
        async with self._starting:
            self._started = self._started or await asyncio.to_thread(self._start)
        return self._started[1]

    def _start(self) -> tuple["openai.AsyncOpenAI", Profile]:
        import openai

        client = openai.AsyncOpenAI(
            api_key=self._key or "none",  # the SDK insists on one, even for a server that does not
            base_url=self._url.geturl(),
            timeout=openai.Timeout(self._timeout, connect=10),
            max_retries=0 if self._private else 2,
            http_client=openai.DefaultAsyncHttpx2Client(trust_env=not self._private),
        )
        client.chat.completions  # noqa: B018  # the SDK imports it on first touch, which must not be on the loop
        context = self._settings.context_tokens or 64_000
        output = min(self._settings.output_tokens or min(16_000, context * 3 // 8), context * 3 // 4)
        return client, Profile(self._name, context, output, self._settings.concurrency or 4, self._price())

    def _price(self) -> Price | None:
        if self._settings.input_price is not None and self._settings.output_price is not None:
            return Price(self._settings.input_price, self._settings.output_price)
        if self._host != "api.openai.com" and not self._settings.model:
            return None  # such a server answers with whatever it has loaded
        from genai_prices import Usage, calc_price

        usage = Usage(input_tokens=1000, output_tokens=1000)
        for provider in ({"provider_api_url": self._url.geturl()}, dict[str, Any]()):
            try:
                found = calc_price(usage, self._name, **provider)
            except LookupError:
                continue
            return Price(float(found.input_price * 1000), float(found.output_price * 1000))
        return None

    async def complete(self, request: Request) -> Reply:
        profile = await self.start()
        import openai

        try:
            response = await self._send(request)
        except openai.APIError as error:
            raise ModelError(self._explain(error)) from None  # the cause may quote the key
        except ValueError:
            response = None  # it said JSON, and was not
        if not (choices := getattr(response, "choices", None)) or not getattr(choices[0], "message", None):
            if detail := getattr(response, "error", None):
                raise ModelError(f"The model at {self._host} reported: {self._quote(detail)}. Try again later.")
            raise ModelError(
                f"{self._host} did not answer like a chat model. Check OPENAI_BASE_URL: it usually ends in /v1."
            )
        message = choices[0].message
        if message.refusal or choices[0].finish_reason == "content_filter":
            reason = self._quote(message.refusal or "its content filter stopped the reply")
            raise ModelError(f"The model declined: {reason}. Put the request in other words.")
        raw = message.content or ""
        if not isinstance(raw, str):  # some servers send a list of parts
            raw = "".join(str(part.get("text", "")) for part in raw if isinstance(part, dict))
        used_in = getattr(response.usage, "prompt_tokens", 0) or estimate_tokens(request.system + request.user)
        used_out = getattr(response.usage, "completion_tokens", 0) or min(estimate_tokens(raw), request.max_tokens)
        return Reply(
            text=_THINKING.sub("", raw).encode(errors="replace").decode(),
            input_tokens=used_in,
            output_tokens=used_out,
            cost=profile.price.of(used_in, used_out) if profile.price else None,
            cut_off=choices[0].finish_reason == "length",
        )

    async def _send(self, request: Request) -> Any:
        import openai

        assert self._started
        messages: list[Any] = [
            {"role": role, "content": text.encode(errors="replace").decode()}
            for role, text in (("system", request.system), ("user", request.user))
        ]
        limit_name, switched = self._limit_name, False
        limit = min(request.max_tokens, self._most_output or request.max_tokens)
        schema = request.schema if self._takes_schema else None
        while True:
            options: dict[str, Any] = self._options | {limit_name: limit}
            if schema:
                wanted = {"name": "document", "strict": True, "schema": schema}
                options["response_format"] = {"type": "json_schema", "json_schema": wanted}
            try:
                response = await self._started[0].chat.completions.create(
                    model=self._name, messages=messages, **options
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if limit_name in error.message and _UNKNOWN.search(error.message) and not switched:
                    limit_name = "max_completion_tokens" if limit_name == "max_tokens" else "max_tokens"
                    switched = True
                elif limit_name in error.message and limit >= 2000:
                    limit //= 2
                    if not _TOO_LONG.search(error.message):  # the model's own limit, not this prompt's
                        self._most_output = limit
                elif schema and re.search("response_format|schema", error.message):
                    schema, self._takes_schema = None, False
                else:
                    raise
            else:
                self._limit_name = limit_name
                return response

    def _explain(self, error: "openai.APIError") -> str:
        import openai

        at, status = f"The model at {self._host}", getattr(error, "status_code", 0)
        if isinstance(error, openai.APITimeoutError):
            return f"{at} did not answer in time. Check that it is up, or raise CREWROOM_TIMEOUT ({self._timeout:g} s)."
        if isinstance(error, openai.APIConnectionError):
            return f"{at} cannot be reached. Check that it is running, and that OPENAI_BASE_URL is right."
        if status == 401:
            return f"{at} {'rejected the' if self._key else 'needs an'} API key. Set OPENAI_API_KEY to a valid one."
        if status == 402 or error.code == "insufficient_quota":
            return f"{at} says that the account has no credit left. Add some, or use another OPENAI_API_KEY."
        if status == 404 or error.code == "model_not_found":
            return (
                f"{self._host} offers no model named {self._name} to this key. Set CREWROOM_MODEL to one that it "
                "does, and check that OPENAI_BASE_URL ends in /v1."
            )
        if _TOO_LONG.search(error.message):
            return (
                "The request is too long for the model. Shorten it, use a larger model, or set "
                "CREWROOM_CONTEXT_TOKENS to what this one really takes."
            )
        fix = "Try again in a few minutes" if status == 429 or status >= 500 else "Check the model's settings"
        return f"{at} answered {status}: {self._quote(error.body or error.message)}. {fix}."

    def _quote(self, detail: object) -> str:
        """A server's own words, short and without our secrets."""
        text = str(detail.get("message", detail) if isinstance(detail, dict) else detail)
        for secret in filter(None, (self._key, self._url.password)):
            text = text.replace(secret, "[hidden]")
        return " ".join(text.split())[:300].rstrip(".")

    async def close(self) -> None:
        if self._started:
            await self._started[0].close()
            self._started = None
