import random
import re

from bots.rendering import split
from bots.slack.text import escape
from bots.terminal.screen import Screen


def test_parts_fit_lose_nothing_and_keep_code_as_code():
    rng = random.Random(1)
    for _ in range(300):
        limit, lines = rng.randint(80, 300), []
        for _ in range(rng.randint(1, 8)):
            letters = rng.choice(["P &", "C <"])
            block = ["".join(rng.choices(letters, k=rng.choice([0, 5, 60, 700]))) for _ in range(rng.randint(1, 9))]
            lines += ["```py", *block, "```"] if "C" in letters else block
        text = "\n".join(lines)
        parts = split(text, limit, lambda part: len(escape(part)))
        assert all(0 < len(escape(part)) <= limit for part in parts)
        assert re.findall("[PC&<]", "".join(parts)) == re.findall("[PC&<]", text)
        for part in parts:
            pieces = part.split("```")
            assert len(pieces) % 2 == 1
            assert "C" not in "".join(pieces[::2])
            assert "P" not in "".join(pieces[1::2])


def test_a_fence_inside_code_does_not_end_it():
    (part,) = split("````md\n```sh\nls\n```\n````", 2000)
    assert part.count("```") == 2
    assert part.replace("\u200b", "") == "```md\n```sh\nls\n```\n```"


def test_the_terminal_shows_text_as_text(capsys):
    Screen().say("**Hi** [red]<b>__init__ \x1b[2J\n```py\na ** b ** `c`\n```")
    assert capsys.readouterr().out == "Hi [red]<b>__init__ \ufffd[2J\n    a ** b ** `c`\n"
