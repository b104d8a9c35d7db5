import math
import random

import numpy as np
from rank_bm25 import BM25Okapi

from knowledge.bm25 import K1, B, Bm25
from knowledge.fitting import fit
from knowledge.terms import terms


def test_bm25_agrees_with_rank_bm25_also_after_removals_and_reloading():
    rng = random.Random(4)
    words = [f"w{number}" for number in range(30)]
    for _ in range(50):
        corpus = [rng.choices(words, k=rng.randint(1, 40)) for _ in range(rng.randint(1, 30))]
        alive = np.array([True] + [rng.random() < 0.7 for _ in corpus[1:]])
        index = Bm25()
        for passage in corpus:
            index.append(passage)
            index = Bm25.from_arrays(index.to_arrays())
        kept = [passage for passage, stays in zip(corpus, alive, strict=True) if stays]
        reference = BM25Okapi(kept, k1=K1, b=B)
        counts = {word: sum(word in passage for passage in kept) for word in words}
        reference.idf = {word: math.log((len(kept) + 1) / (count + 0.5)) for word, count in counts.items()}  # Lucene's
        query = rng.sample(words, 4)
        expected = reference.get_scores(query) / (K1 + 1) / sum(reference.idf[word] for word in query)
        scores = index.scores(query, alive)
        np.testing.assert_allclose(scores[alive], expected)
        assert not scores[~alive].any()


def test_terms():
    assert terms("The Ｃafés' opening") == ["cafe", "open"]
    assert terms("get_userId v2.3") == ["get_userid", "get", "user", "id", "v2.3", "v2", "3"]
    assert terms("报销OK") == ["报", "销", "报销", "ok"]


def test_fit_keeps_the_best_match_even_of_two():
    texts = {"a": "boats and harbours", "b": "apples and pears"}
    assert fit(texts, "apple", room=8) == {"b": "apples and pears"}
    assert fit(texts, "apple", room=99) == texts
    assert fit({}, "apple", room=-1) == {}
