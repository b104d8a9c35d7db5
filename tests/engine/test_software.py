import random

import pytest

from engine import Message, Project
from engine.software.code import extract, fenced
from engine.software.documents import Design, Plan, Requirements, safe_path
from engine.structured import parse

WITH_FENCE = 'HELP = """\n```\nrun it\n```\n"""\n'


@pytest.mark.parametrize(
    ("reply", "path", "content"),
    [
        ("Sure:\n```python\nx = 1\n```\nDone.", "a.py", "x = 1\n"),
        ("x = 1", "a.py", "x = 1\n"),
        ("```python\nx = 1", "a.py", "x = 1\n"),
        ("```python\n```", "__init__.py", ""),
        (" \n", "a.py", None),
        ("I'm sorry, I need more details.", "a.py", None),
        ("```sh\nls\n```\n```python\nimport os\n```", "a.py", "import os\n"),
        (f"```python\n{WITH_FENCE}```\nUse:\n```\nhelp\n```", "a.py", WITH_FENCE),
        (fenced(WITH_FENCE, "js"), "a.js", WITH_FENCE),
        ("# Title\n```sh\nls\n```\nMore", "README.md", "# Title\n```sh\nls\n```\nMore\n"),
        ("```markdown\n# Title\n```sh\nls\n```\nMore\n```", "README.md", "# Title\n```sh\nls\n```\nMore\n"),
    ],
)
def test_a_file_is_taken_from_its_reply(reply, path, content):
    assert extract(reply, path) == content


@pytest.mark.parametrize(
    "path", ["", "../a", "a/../../b", "..\\a", "C:\\a", "src/", ".git/config", "a\nb", "nul.py", "~/a"]
)
def test_unsafe_paths_are_refused(path):
    with pytest.raises(ValueError, match="path"):
        safe_path(path)


def test_an_accepted_path_stays_inside_the_project(tmp_path):
    rng, accepted = random.Random(3), 0
    for _ in range(2000):
        try:
            path = safe_path("".join(rng.choices(["a", "..", ".", "/", "\\", " ", "é"], k=rng.randint(1, 7))))
        except ValueError:
            continue
        accepted += 1
        assert tmp_path in (tmp_path / path).resolve().parents
    assert accepted > 100


def test_a_file_cannot_also_be_a_folder():
    with pytest.raises(ValueError, match="is a folder"):
        Design(approach="", files=[{"path": "app", "purpose": ""}, {"path": "App/main.py", "purpose": ""}])


def test_the_plan_covers_exactly_the_design():
    design = Design(approach="", files=[{"path": "a.py", "purpose": "A"}, {"path": "./b.py", "purpose": "B"}])
    tasks = [("b.py", "Start.", ["a.py", "b.py", "os"]), ("made_up.py", "", []), ("B.py", "Finish.", [])]
    plan = Plan(tasks=[dict(zip(("path", "description", "depends_on"), task, strict=True)) for task in tasks])
    covering = [(task.path, task.description, task.depends_on) for task in plan.covering(design).tasks]
    assert covering == [("b.py", "Start. Finish.", ["a.py"]), ("a.py", "A", [])]


@pytest.mark.parametrize(
    "reply",
    [
        'Here {it} is:\n```json\n{"name": "N", "summary": "S", "requirements": ["R"]}\n```\nEnjoy {it}.',
        "{'name': 'N', 'summary': 'S', 'requirements': ['R',],}",
    ],
)
def test_sloppy_json_is_read(reply):
    assert parse(Requirements, reply) == Requirements(name="N", summary="S", requirements=["R"])


def test_the_project_has_a_safe_name_and_overwrites_nothing(tmp_path):
    message = Message(content="", cause_by="WriteRequirements", data={"name": "../My App!"}, files={"a.py": "new"})
    project = Project.from_history([message])
    assert project.name == "my-app"
    (tmp_path / "a.py").write_text("mine")
    with pytest.raises(FileExistsError):
        project.write_to(tmp_path)
    assert (tmp_path / "a.py").read_text() == "mine"
