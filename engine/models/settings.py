"""Which chat model to use, and its limits."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator, model_validator

from engine.models import Model
from knowledge.errors import CrewroomError
from knowledge.folders import expand
from knowledge.hub import default_cache


class SettingsError(CrewroomError):
    """A setting is unknown, or its value cannot be used."""


class ModelSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True):
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = Field(None, repr=False)  # it may hold a password
    model: str | None = None
    gguf: str | None = None
    cache: Path = Field(default_factory=default_cache)
    context_tokens: int | None = Field(None, ge=1024)
    output_tokens: int | None = Field(None, ge=16)
    concurrency: int | None = Field(None, ge=1)
    timeout: float | None = Field(None, gt=0)
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)

    @property
    def built_in(self) -> bool:
        return not self.openai_api_key and not self.openai_base_url

    @staticmethod
    def variable(key: str) -> str:
        """The environment variable for a setting."""
        return key.upper() if key.startswith(("openai_", "slack_", "discord_")) else f"CREWROOM_{key.upper()}"

    @classmethod
    def from_env(cls) -> Self:
        return cls.checked(cls.set_in(os.environ))

    @classmethod
    def set_in(cls, variables: Mapping[str, str | None]) -> dict[str, str]:
        """The settings that these variables give. An empty one counts as unset."""
        return {key: text for key in cls.model_fields if (text := (variables.get(cls.variable(key)) or "").strip())}

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """Like the constructor, with an error that names the setting and never shows its value."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            if key := str(first["loc"][0]) if first["loc"] else "":
                problem = f"The setting {key} ({cls.variable(key)}) cannot be used: {problem}."
            raise SettingsError(problem) from None

    @field_validator("*")
    @classmethod
    def _usable(cls, value: Any, info: Any) -> Any:
        if isinstance(value, Path):
            return expand(value).absolute()
        if isinstance(value, SecretStr) and not all("!" <= sign <= "~" for sign in value.get_secret_value()):
            raise ValueError("it holds a space or a special character, so copy it again")
        if value and info.field_name.endswith("_url") and info.field_name != "database_url":
            schemes = ("wss", "ws") if "gateway" in info.field_name else ("https", "http")
            try:
                url = urlsplit(value)
                usable = url.scheme in schemes and url.hostname and url.port != 0
            except ValueError:
                usable = False
            if not usable:
                raise ValueError(f"it must be an address that starts with {schemes[0]}:// or {schemes[1]}://")
        return value

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("Set both CREWROOM_INPUT_PRICE and CREWROOM_OUTPUT_PRICE, or neither.")
        return self


def make_model(settings: ModelSettings) -> Model:
    """Nothing is downloaded or contacted until the model is used."""
    from engine.models.builtin import BuiltInModel
    from engine.models.client import OpenAiModel

    return BuiltInModel(settings) if settings.built_in else OpenAiModel(settings)
