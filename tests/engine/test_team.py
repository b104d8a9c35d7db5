import asyncio
import json
import random
import subprocess
import sys

import pytest
from aiohttp import web

from engine import (
    Architect,
    Budget,
    CrewroomError,
    Engineer,
    ModelError,
    Output,
    OverBudget,
    ProductManager,
    Project,
    ProjectManager,
    Role,
    Team,
)
from engine.models import Price, Reply
from tests.fakes.model import DOCUMENTS, FILES, script
from tests.fakes.server import eventually


def hired(budget=3.0, send_to=None):
    team = Team()
    team.hire([ProductManager(), Architect(), ProjectManager(), Engineer()])
    team.invest(budget)
    team.run_project("a command-line pomodoro timer", send_to=send_to)
    return team


def senders(history):
    return [message.sender for message in history]


async def test_rounds_go_on_from_where_they_stopped(model):
    team = hired()
    assert senders(await team.run(n_round=0)) == ["Human"]
    assert senders(await team.run(n_round=2)) == ["Human", "Product Manager", "Architect"]
    history = await team.run()
    assert senders(history)[3:] == ["Project Manager", "Engineer"]
    assert history[0].content == "a command-line pomodoro timer"
    assert history[-1].files == FILES
    assert await team.run(n_round=5) == history
    assert len(model.requests) == team.budget.calls == 5
    assert all("def seconds(minutes: int) -> int" in prompt for prompt in model.prompts[-2:])


@pytest.mark.parametrize(
    ("send_to", "acted"),
    [
        ("Architect", ["Architect", "Project Manager", "Engineer"]),
        ("ProjectManager", ["Project Manager", "Engineer"]),
        (Engineer(), ["Engineer"]),
    ],
)
async def test_send_to_starts_with_that_role(model, send_to, acted):
    history = await hired(send_to=send_to).run()
    assert senders(history) == ["Human", *acted]
    assert history[-1].files == FILES


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: hired().run_project(" "), "idea is empty"),
        (lambda: hired(send_to="Tester"), "Product Manager, Architect"),
        (lambda: hired(budget=float("nan")), "US dollars"),
        (lambda: hired().hire([Engineer()]), "already has"),
        (lambda: Team().run_project("a timer"), "Hire a ProductManager"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(CrewroomError, match=message):
        mistake()


async def test_a_role_of_ones_own(model):
    class CountLines:
        name = "CountLines"

        async def run(self, turn):
            return Output(str(sum(text.count("\n") for text in turn.message.files.values())))

    team = hired()
    team.hire([Role("Counter", "You count lines.", frozenset({"WriteCode"}), CountLines())])
    last = (await team.run())[-1]
    assert (last.sender, last.cause_by, last.content) == ("Counter", "CountLines", "5")


async def test_files_are_written_at_the_same_time(model):
    model.hold = "Write the file"
    running = asyncio.create_task(hired().run())
    await eventually(lambda: len(model.requests) == 5, seconds=30)
    assert not running.done()
    running.cancel()
    await asyncio.wait([running])


async def test_a_failure_keeps_finished_files_and_nothing_is_paid_twice(model):
    model.reply = lambda prompt: web.Response(status=400) if "file cli/main.py" in prompt else script(prompt)
    team = hired()
    with pytest.raises(ModelError, match="400"):
        await team.run()
    assert FILES.keys() & Project.from_history(team.environment.history).files.keys() == {"timer.py"}
    model.reply = script
    assert (await team.run())[-1].files == FILES
    assert len(model.requests) == 6


async def test_a_cut_off_file_is_never_saved(model, monkeypatch):
    monkeypatch.setenv("CREWROOM_OUTPUT_TOKENS", "300")
    model.reply = lambda prompt: "```py\n" + "x = 1\n" * 999 if "file timer.py" in prompt else script(prompt)
    team = hired()
    with pytest.raises(ModelError, match=r"all of timer\.py"):
        await team.run()
    assert "timer.py" not in Project.from_history(team.environment.history).files


async def test_an_invalid_document_is_sent_back_with_the_reason(model):
    escaping = json.dumps(DOCUMENTS["approach"] | {"files": [{"path": "../up.py", "purpose": ""}]})
    model.reply = lambda prompt: escaping if "Design the" in prompt and "../up.py" not in prompt else script(prompt)
    assert (await hired().run())[-1].files == FILES
    assert "not a plain path inside the project" in model.prompts[2]

    model.reply = lambda prompt: "I would rather not."
    with pytest.raises(ModelError, match="no usable reply in 3 tries"):
        await hired().run()


@pytest.mark.parametrize("limit", [0, 0.01, 0.02, 0.05])
async def test_the_budget_holds_against_a_wordy_model_and_more_money_finishes_the_run(model, limit):
    model.reply = lambda prompt: script(prompt) + " " * 6000
    team = hired(budget=limit)
    await team.run()
    billed = sum(r["usage"]["prompt_tokens"] * 2.5 + r["usage"]["completion_tokens"] * 10 for r in model.requests) / 1e6
    assert team.over_budget
    assert team.budget.cost == pytest.approx(billed)
    assert billed <= limit
    team.invest(3)
    assert (await team.run())[-1].files == FILES
    assert not team.over_budget


async def test_an_unknown_price_is_not_free(model, monkeypatch):
    monkeypatch.setenv("CREWROOM_MODEL", "house-blend")
    team = hired(budget=0.015)
    await team.run()
    assert team.over_budget
    assert team.budget.calls > 0
    assert team.budget.cost is None


async def test_concurrent_calls_cannot_overspend_together():
    rng, price = random.Random(2), Price(3, 15)

    async def call(budget, journal):
        prompt = rng.randint(1, 5000)
        async with budget.reserve(price, prompt, 4000) as allowed:
            await asyncio.sleep(0)
            used = rng.choice([allowed, allowed // 10])
            journal[len(journal)] = Reply(text="", input_tokens=prompt, output_tokens=used, cost=price.of(prompt, used))

    for _ in range(100):
        budget = Budget(journal := {}, rng.uniform(0.02, 0.5))
        outcomes = await asyncio.gather(*(call(budget, journal) for _ in range(12)), return_exceptions=True)
        assert {type(outcome) for outcome in outcomes} <= {type(None), OverBudget}
        assert 0 < budget.cost <= budget.limit + 1e-12


async def test_prompts_fit_a_small_context(model, monkeypatch):
    monkeypatch.setenv("CREWROOM_CONTEXT_TOKENS", "4096")
    wordy = json.dumps(DOCUMENTS["name"] | {"requirements": ["It must be very good indeed. " * 170]})
    files = [{"path": f"part{n}.py", "purpose": f"Topic{n} " * 25, "interface": [f"def f{n}()"]} for n in range(20)]
    design = json.dumps(DOCUMENTS["approach"] | {"files": files})
    replies = {"Write the requirements": wordy, "Design the": design, "Write the file": "pass"}
    model.reply = lambda prompt: next((text for cue, text in replies.items() if cue in prompt), None) or script(prompt)
    assert len((await hired().run())[-1].files) == 20
    for request in model.requests:
        assert sum(len(message["content"]) for message in request["messages"]) / 3 + request["max_tokens"] <= 4096
    assert all(any(f"file part{n}.py" in p and f"def f{n}()" in p for p in model.prompts) for n in range(20))


def test_importing_loads_nothing_heavy(tmp_path):
    code = "import sys, engine, knowledge, bots.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"openai", "numpy", "sqlalchemy", "dbos", "discord", "slack_bolt", "llama_index"} & set(loaded.split())
    assert list(tmp_path.iterdir()) == []
