"""BM25 over append-only postings. A removed passage keeps its row, and is left out through `alive`."""

import math
from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

K1 = 1.2
B = 0.75
# Among a few files a name can be the commonest word of a question, and idf would give it almost no weight.
NAME_IDF = 4.0


class Bm25:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # row, count, row, count, ...
        self._lengths = array("i")

    def append(self, terms: Sequence[str], capitalised: Collection[str] = ()) -> None:
        for term, count in Counter([*terms, *(f"^{term}" for term in capitalised)]).items():
            self._postings.setdefault(term, array("i")).extend((len(self._lengths), count))
        self._lengths.append(len(terms))

    def scores(
        self, query: Sequence[str], alive: NDArray[np.bool_], names: Collection[str] = ()
    ) -> NDArray[np.float64]:
        """Each row's score as a share of the most that the query could earn, so from 0 to 1."""
        scores = np.zeros(len(alive))
        total = int(alive.sum())
        if not total or not query:
            return scores
        lengths = np.array(self._lengths)
        average = max(float(lengths[alive].mean()), 1e-9)
        most = 0.0
        for term in set(query):
            rows, counts = self._find(term, alive).T
            idf = math.log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
            if term in names and len(rows):
                idf = max(idf, NAME_IDF)
            scores[rows] += idf * counts / (counts + K1 * (1 - B + B * lengths[rows] / average))
            most += idf
        return scores / most

    def always_capitalised(self, terms: Sequence[str], alive: NDArray[np.bool_]) -> set[str]:
        return {term for term in terms if len(self._find(f"^{term}", alive)) == len(self._find(term, alive))}

    def _find(self, term: str, alive: NDArray[np.bool_]) -> NDArray[np.int32]:
        postings = np.array(self._postings.get(term, ()), np.int32).reshape(-1, 2)
        return np.asarray(postings[alive[postings[:, 0]]])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "terms": np.frombuffer("\n".join(self._postings).encode(), np.uint8),
            "ends": np.cumsum([len(postings) for postings in self._postings.values()], dtype=np.int64),
            "postings": np.frombuffer(b"".join(self._postings.values()), np.int32),
            "lengths": np.array(self._lengths, np.int32),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        index = cls()
        parts = np.split(arrays["postings"], arrays["ends"])
        for term, part in zip(arrays["terms"].tobytes().decode().split("\n"), parts, strict=False):
            index._postings[term] = array("i", part.tobytes())
        index._lengths = array("i", arrays["lengths"].tobytes())
        return index
