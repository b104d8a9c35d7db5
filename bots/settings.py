"""Settings, read once: flags, then the environment, then `.env`, then `crewroom.toml`."""

import difflib
import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import dotenv
import platformdirs
from pydantic import Field, SecretStr, field_validator

from engine.budget import DEFAULT_LIMIT
from engine.models.settings import ModelSettings, SettingsError


class Settings(ModelSettings, frozen=True):
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("crewroom"))
    database_url: SecretStr | None = None
    budget: float = Field(DEFAULT_LIMIT, ge=0)
    host: str = "127.0.0.1"
    port: int = Field(8420, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    discord_token: SecretStr | None = None
    discord_api_url: str = "https://discord.com/api/v10"
    discord_gateway_url: str = "wss://gateway.discord.gg/"

    @property
    def platforms(self) -> list[str]:
        """Those for which any token is set."""
        tokens = {"slack": self.slack_bot_token or self.slack_app_token, "discord": self.discord_token}
        return [name for name, token in tokens.items() if token]

    @property
    def secrets(self) -> list[str]:
        values = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        return [secret for secret in (*values, urlsplit(self.openai_base_url or "").password) if secret]

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("database_url")
    @classmethod
    def _sqlite_only(cls, value: SecretStr | None) -> SecretStr | None:
        if value:
            raise ValueError("this version stores its data in SQLite only, so unset it and use CREWROOM_HOME")
        return value


def load_settings(**flags: Any) -> Settings:
    """Both files are looked for in the current folder. An empty value counts as unset."""
    keys = {Settings.variable(key) for key in Settings.model_fields}
    from_toml, from_dotenv = _read_files()
    for key in from_toml.keys() - Settings.model_fields.keys():
        raise _unknown(key, "crewroom.toml", Settings.model_fields)
    for name, value in from_dotenv.items():
        if name.startswith("HF_") and value:  # for the hub's client, which reads only the environment
            os.environ.setdefault(name, value)
        elif name not in keys and (name.startswith("CREWROOM_") or _is_misspelt(name, keys)):
            raise _unknown(name, ".env", keys)
    for name in os.environ.keys() - keys:
        # Kubernetes and Compose make up variables such as CREWROOM_SERVICE_HOST, so only near misses count.
        if name.startswith("CREWROOM_") and _is_misspelt(name, keys):
            raise _unknown(name, "the environment", keys)
    values = {key: value for key, value in from_toml.items() if value != ""}
    values |= Settings.set_in(from_dotenv) | Settings.set_in(os.environ)
    return Settings.checked(values | {key: value for key, value in flags.items() if value is not None})


def _read_files() -> tuple[dict[str, Any], dict[str, str | None]]:
    path = Path("crewroom.toml")
    try:
        from_toml = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        path = Path(".env")
        return from_toml, dotenv.dotenv_values(path, encoding="utf-8-sig") if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path.absolute()}: {error}. Correct it, and save it as UTF-8.") from None


def _is_misspelt(name: str, known: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(name, known, n=1, cutoff=0.92))


def _unknown(name: str, source: str, known: Collection[str]) -> SettingsError:
    (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
    return SettingsError(f"{name}, in {source}, is not a setting. Did you mean {nearest}?")
