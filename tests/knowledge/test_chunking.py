import random
import re

from knowledge.chunking import split
from knowledge.documents import Section
from knowledge.embedding import Embedder


async def test_passages_fit_the_embedder_lose_nothing_and_know_their_lines(embedder_ready):
    embedder, rng = Embedder(), random.Random(5)
    await embedder.load()
    for _ in range(20):
        numbers = iter(range(10**6))
        endings = ["", ".", ",", "。", " 报销额度"]
        lines = [
            " ".join(f"w{next(numbers)}x{rng.choice(endings)}" for _ in range(rng.choice([0, 0, 3, 12, 90])))
            for _ in range(rng.randint(5, 40))
        ]
        section = Section("\n".join(lines), heading="Rules", unit=rng.choice(["line", "row"]), first=7)
        passages = split("notes.txt", [section], embedder.count_tokens, embedder.max_tokens)
        found = {word for passage in passages for word in re.findall(r"w\d+x", passage.text)}
        assert found == set(re.findall(r"w\d+x", section.text))
        for passage in passages:
            assert embedder.count_tokens(passage.searchable) + 2 <= embedder.max_tokens
            span = [int(number) - 7 for number in re.findall(r"\d+", passage.location)]
            assert passage.text in "\n".join(lines[span[0] : span[-1] + 1])
            assert span[-1] - span[0] == passage.text.count("\n")


def test_repeated_rows_get_their_own_places():
    section = Section("\n".join(["same old row"] * 9), unit="row")
    places = [passage.location for passage in split("t", [section], lambda text: len(text.split()), 12)]
    assert places == ["rows 1-3", "rows 4-6", "rows 7-9"]


def test_text_with_no_landmarks_is_numbered():
    passages = split("t", [Section("One two three four. " * 20)], lambda text: len(text.split()), 64)
    assert [passage.location for passage in passages] == ["part 1 of 2", "part 2 of 2"]
