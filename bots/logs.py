"""Logging to standard error, with secrets blanked out of messages and tracebacks alike."""

import logging
import sys

from bots.settings import Settings


class _Redacting(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._secrets = [secret for secret in secrets if len(secret) > 5]  # not a stand-in such as "x"

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        if record.name.startswith(("discord", "slack_")) and _is_network_fault(error):
            record.exc_info = None  # the SDKs reconnect by themselves; a traceback would only alarm
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


def _is_network_fault(error: BaseException | None) -> bool:
    return isinstance(error, OSError) or type(error).__module__.startswith("aiohttp")


def configure(settings: Settings, *, serving: bool) -> None:
    """Libraries stay at warnings whatever the level, since their debug lines hold people's messages."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Redacting(settings.secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # In the terminal, whatever a warning would say is already on the screen.
    level = settings.log_level.upper() if serving or settings.log_level == "debug" else "ERROR"
    for package in ("bots", "engine", "knowledge"):
        logging.getLogger(package).setLevel(level)
