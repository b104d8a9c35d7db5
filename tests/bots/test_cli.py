import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.bots.threads import unzip
from tests.fakes.model import FILES
from tests.fakes.server import eventually
from tests.samples import pdf

pytestmark = pytest.mark.usefixtures("embedder_ready")


@pytest.fixture
def handbook():
    Path("staff handbook.pdf").write_bytes(pdf("Parking is behind the building.", "Everyone gets 25 days of leave."))
    return "staff handbook.pdf"


async def test_add_read_search_ask(crewroom, model, handbook):
    Path("notes/.git").mkdir(parents=True)
    Path("notes/.git/config").write_text("hidden")
    Path("notes/wifi.txt").write_text("The wifi password is tangerine.")
    added = await crewroom("add", handbook, "missing.txt", "notes", "--json")
    assert added.code == 1
    assert [(entry["document"], entry.get("passages") or entry["error"]) for entry in added.json] == [
        (handbook, 2),
        ("missing.txt", "There is no such file. Check the path."),
        ("wifi.txt", 1),
    ]
    assert f"Reading {handbook}" in added.err
    assert "Could not index missing.txt" in added.err

    assert (
        await crewroom("read", handbook)
    ).out == "Parking is behind the building.\n\nEveryone gets 25 days of leave.\n"

    hits = (await crewroom("search", "days of leave", "--top-k", 2, "--json")).json
    assert [hits[0][key] for key in ("document", "location", "text")] == [
        handbook,
        "page 2",
        "Everyone gets 25 days of leave.",
    ]
    assert len(hits) == 2
    assert 1 >= hits[0]["score"] > hits[1]["score"] >= 0
    assert (await crewroom("search", "days of leave", "--workspace", "other", "--json")).json == []

    answer = (await crewroom("ask", "How much leave?", "--json")).json
    assert answer["answer"] == "Everyone gets 25 days of leave. [1]"
    assert [(cited["document"], cited["location"]) for cited in answer["citations"]] == [(handbook, "page 2")]
    assert (await crewroom("workspaces", "--json")).json == [{"workspace": "local", "documents": 2, "runs": 0}]


async def test_an_ascii_locale_loses_no_text(crewroom):
    Path("a.txt").write_bytes("café 报销".encode())
    assert (await crewroom("read", "a.txt", env={"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"})).out == "café 报销\n"


async def test_startup(crewroom, model):
    Path("engine.py").write_text("raise SystemExit('the wrong engine')")
    done = await crewroom("startup", "a pomodoro timer", "--out", "out", "--json")
    assert done.code == 1  # only a run that passed its tests exits 0
    assert "nothing has run it" in done.err
    report = done.json
    assert (report["status"], report["calls"], report["tests"]) == ("untested", 5, {"passed": 0, "failed": 0})
    assert report["tokens"] == sum(sum(request["usage"].values()) for request in model.requests)
    assert 0 < report["cost_usd"] < 0.02
    written = {path.relative_to("out").as_posix(): path.read_text() for path in Path("out").rglob("*.*")}
    assert sorted(written) == report["files"]
    assert written.items() >= FILES.items()
    assert unzip(Path(report["zip"]).read_bytes()) == {f"pomodoro-timer/{path}": text for path, text in written.items()}

    again = await crewroom("startup", "a pomodoro timer", "--out", "out")
    assert (again.code, "is not empty" in again.err) == (1, True)
    poor = (await crewroom("startup", "a pomodoro timer", "--budget", 0.001, "--json")).json
    assert (poor["status"], poor["cost_usd"], poor["files"]) == ("over_budget", 0, [])
    assert len(model.requests) == 5


async def test_chat(crewroom, model, handbook):
    lines = ["How much leave?", "/upload nothing.pdf", f"/upload {handbook}", "How much leave?", "/startup"]
    done = await crewroom(typed="\n".join([*lines, "/startup a pomodoro timer", "/nonsense", "/quit", "unread"]))
    assert done.code == 0
    rest = done.out
    for expected in (
        *("I have no files", "no such file", f"Indexed {handbook}: 2 passages", f"[1] {handbook}, page 2", "Usage"),
        *("\nProduct Manager\n", "\nArchitect\n", "\nProject Manager\n", "\nEngineer\n", "minutes * 60"),
        *("pomodoro-timer.zip", "Status: untested", "Cost: $", "There is no /nonsense"),
    ):
        assert expected in rest
        rest = rest.split(expected, 1)[1]
    assert len(model.requests) == 6


async def test_an_unreachable_model(crewroom, handbook, dead_url):
    await crewroom("add", handbook)
    for command in (["ask", "How much leave?"], ["startup", "a timer"]):
        done = await crewroom(*command, env={"OPENAI_BASE_URL": dead_url.replace("//", "//ann:hunter2222@")})
        assert done.code == 1
        assert "cannot be reached. Check that it is running, and that OPENAI_BASE_URL" in done.err
        assert "hunter2222" not in done.out + done.err


async def test_an_unreachable_hub(crewroom, handbook, dead_url, tmp_path):
    done = await crewroom("add", handbook, env={"HF_ENDPOINT": dead_url, "CREWROOM_CACHE": str(tmp_path / "cache")})
    assert done.code == 1
    assert "Could not download" in done.err.splitlines()[-1]


async def test_ctrl_c_stops_a_run(spawn, model, tmp_path):
    model.hold = "Design the"
    process = await spawn("startup", "a timer")
    await eventually(lambda: len(model.requests) == 2)
    process.send_signal(signal.SIGINT)
    _, err = await process.communicate()
    assert (process.returncode, b"Traceback" in err) == (130, False)
    with closing(sqlite3.connect(tmp_path / "home/crewroom.db")) as database:
        assert database.execute("select status from runs").fetchall() == [("stopped",)]


@pytest.mark.parametrize("call", [["startup", " "], ["ask", ""], ["search", "x", "--top-k", 0], ["add"], ["nope"]])
async def test_a_wrong_call_gets_the_usage(crewroom, call):
    done = await crewroom(*call)
    assert (done.code, done.out) == (2, "")
    assert "Usage: crewroom" in done.err
