import pytest

from bots.wording import answered
from engine.answering import Answer, answer, check_citations
from engine.models.settings import ModelSettings, make_model
from knowledge import Passage

A, B, ALSO_A = (
    Passage("a.pdf", "page 1", "x"),
    Passage("b.pdf", "page 2", "cell[3], [10-20]"),
    Passage("a.pdf", "page 1", "z"),
)


@pytest.mark.parametrize(
    ("reply", "text", "cited"),
    [
        ("Yes [2]. No [1].", "Yes [1]. No [2].", (B, A)),
        ("Yes [1, 2].", "Yes [1][2].", (A, B)),
        ("Yes [1-3].", "Yes [1][2].", (A, B)),
        ("Yes [1] and [3].", "Yes [1] and [1].", (A,)),
        ("Yes[2]. No.[1][2]", "Yes[1]. No.[2][1]", (B, A)),
        (
            "Use sys.argv[2], a[0] and cell[3] in [10-20] [1].",
            "Use sys.argv[2], a[0] and cell[3] in [10-20] [1].",
            (A,),
        ),
        ("是【2】", "是[1]", (B,)),
        ("Not in the files [7] [0].", "Not in the files.", ()),
        ("Use `row[2]` since [2019] [2].", "Use `row[2]` since [2019] [1].", (B,)),
    ],
)
def test_citations_are_checked_and_renumbered(reply, text, cited):
    assert check_citations(reply, [A, B, ALSO_A]) == (text, cited)


def test_an_uncited_answer_says_so_and_still_names_places():
    shown = answered(Answer("Helsinki.", (), (A, ALSO_A, B)))
    assert shown.endswith("**No source was cited.** The closest passages are in:\n- `a.pdf`, page 1\n- `b.pdf`, page 2")


@pytest.mark.parametrize(("context", "read"), [("64000", 3), ("4096", 2)])
async def test_a_small_model_is_spared_weak_matches_and_page_numbers(model, monkeypatch, context, read):
    monkeypatch.setenv("CREWROOM_CONTEXT_TOKENS", context)
    passages = [Passage("a.pdf", f"page {n}", "text", score=score) for n, score in enumerate([0.6, 0.4, 0.1], 7)]
    client = make_model(ModelSettings.from_env())
    result = await answer("Why?", passages, client)
    await client.close()
    assert (result.read, result.citations) == (tuple(passages[:read]), (passages[0],))
    assert ("page 7" in model.prompts[0]) == (read == 3)
