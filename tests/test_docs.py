import ast
import re
from pathlib import Path

from tests.conftest import ROOT
from tests.fakes.model import FILES, script
from tests.samples import pdf


async def test_the_library_examples_run(model, embedder_ready):
    model.reply = lambda prompt: "Looks right." if prompt.startswith("Review") else script(prompt)
    Path("handbook.pdf").write_bytes(pdf("Everyone gets 25 days of leave."))
    source = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL))
    await eval(compile(source, "library.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names := {})
    assert Path("pomodoro/timer.py").read_text() == FILES["timer.py"]
    assert (names["history"][-1].sender, names["history"][-1].content) == ("Reviewer", "Looks right.")
    assert names["passages"][0].text == "Everyone gets 25 days of leave."
