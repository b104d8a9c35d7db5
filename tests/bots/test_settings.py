import logging
import re
import shutil
from pathlib import Path

import pytest

from bots import logs
from bots.settings import Settings, load_settings
from engine.models.settings import SettingsError
from tests.conftest import ROOT


def test_flags_then_environment_then_dotenv_then_toml(monkeypatch):
    Path("crewroom.toml").write_text('port = 1\nbudget = 1\nmodel = "toml"\nhost = "toml"')
    Path(".env").write_text("CREWROOM_PORT=2\nCREWROOM_BUDGET=2\nCREWROOM_MODEL=dotenv\nCREWROOM_HOST=\nOTHER_TOOL=1")
    monkeypatch.setenv("CREWROOM_PORT", "3")
    monkeypatch.setenv("CREWROOM_BUDGET", "3")
    monkeypatch.setenv("CREWROOM_SERVICE_HOST", "set by Kubernetes")
    settings = load_settings(port=4, budget=None)
    assert (settings.port, settings.budget, settings.model, settings.host) == (4, 3, "dotenv", "toml")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("crewroom.toml", "budgte = 1", "Did you mean budget?"),
        ("crewroom.toml", "budget = ", "Cannot read"),
        ("crewroom.toml", "budget = nan", "CREWROOM_BUDGET"),
        (".env", "CREWROOM_MODLE=x", "Did you mean CREWROOM_MODEL?"),
        (".env", "SLACK_BOT_TOKN=x", "Did you mean SLACK_BOT_TOKEN?"),
        (".env", "OPENAI_BASE_URL=models.test:8000", "starts with https://"),
        (".env", "OPENAI_API_KEY='secret value'", "copy it again"),
        (".env", "CREWROOM_INPUT_PRICE=1", "Set both"),
        (".env", "CREWROOM_DATABASE_URL=postgresql://ann:secret@db.test/x", "SQLite only"),
    ],
)
def test_a_bad_setting_is_named(file, content, message):
    Path(file).write_text(content)
    with pytest.raises(SettingsError, match=re.escape(message)) as caught:
        load_settings()
    assert "secret" not in str(caught.value)


def test_the_examples_change_nothing():
    plain = load_settings()
    shutil.copy(ROOT / "config/env.example", ".env")
    shutil.copy(ROOT / "config/crewroom.example.toml", "crewroom.toml")
    assert dict(load_settings()) == dict(plain)


def test_every_setting_is_documented():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [key for key in Settings.model_fields if f"`{Settings.variable(key)}`" not in manual] == []


def test_secrets_are_blanked_out_of_tracebacks(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.configure(load_settings(discord_token="very-secret"), serving=True)
    logging.getLogger("any").error("Failed", exc_info=ValueError("Bot very-secret"))
    assert capsys.readouterr().err.endswith("ValueError: Bot [hidden]\n")
