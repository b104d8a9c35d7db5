"""One workspace's hybrid index: a cache of the store. Every call blocks, and none is thread-safe."""

import json
import logging
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from knowledge.bm25 import Bm25
from knowledge.embedding import Vectors
from knowledge.store import START, Changes, Mark
from knowledge.terms import capitalised, names, script, terms

log = logging.getLogger(__name__)

CANDIDATES = 100
KEYWORD_WEIGHT = 0.75
VECTOR_WEIGHT = 0.25
OTHER_SCRIPT_WEIGHT = 0.1875  # across scripts no keyword can match, so meaning has to count for more
_SNAPSHOT_VERSION = 1  # raise it whenever `terms` or the arrays change


class Index:
    def __init__(self, dimensions: int) -> None:
        self.mark: Mark = START
        self._rows: dict[str, tuple[int, int]] = {}  # a document's passages are one range of rows
        self._passages = np.empty(0, np.int64)
        self._scripts = np.empty(0, np.int32)
        self._alive = np.empty(0, np.bool_)
        self._keywords = Bm25()
        self._vectors: faiss.Index = faiss.IndexScalarQuantizer(
            dimensions, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )

    @property
    def mostly_removed(self) -> bool:
        return len(self._alive) > 2 * int(self._alive.sum())

    def apply(self, changes: Changes) -> None:
        for document in changes.documents & self._rows.keys():
            self._alive[slice(*self._rows.pop(document))] = False
        for row, stored in enumerate(changes.passages, len(self._alive)):
            self._rows[stored.document] = (self._rows.get(stored.document, (row,))[0], row + 1)
            self._keywords.append(terms(stored.passage.searchable), capitalised(stored.passage.text))
        if added := changes.passages:
            vectors = np.frombuffer(b"".join(stored.vector for stored in added), "<f2")
            self._vectors.add(vectors.reshape(len(added), -1).astype(np.float32))
            self._passages = np.append(self._passages, [stored.id for stored in added])
            self._scripts = np.append(self._scripts, [script(stored.passage.text) for stored in added])
            self._alive = np.append(self._alive, np.ones(len(added), np.bool_))
        self.mark = changes.mark

    def search(self, query: str, vector: Vectors, top_k: int, documents: Collection[str] | None) -> dict[int, float]:
        """Passage ids with their scores, best first, from `documents` alone if those are given."""
        allowed = self._alive if documents is None else self._rows_of(documents)
        count = min(max(top_k, CANDIDATES), int(allowed.sum()))
        if not count:
            return {}
        # Word statistics come from the allowed rows too, so that a score says nothing of hidden files.
        words = terms(query)
        keyword = self._keywords.scores(
            words, allowed, names(query) or self._keywords.always_capitalised(words, allowed)
        )
        best = np.argpartition(np.where(allowed, -keyword, 1), count - 1)[:count]
        rows = np.union1d(best, self._nearest(vector, count, allowed))
        cosine = np.clip(self._vectors.reconstruct_batch(rows) @ vector, 0, 1)
        foreign = (self._scripts[rows] != script(query)) & (self._scripts[rows] != 0) & (script(query) != 0)
        scores = KEYWORD_WEIGHT * keyword[rows] + (VECTOR_WEIGHT + OTHER_SCRIPT_WEIGHT * foreign) * cosine
        order = np.argsort(-scores, kind="stable")[:top_k]
        return {int(self._passages[rows[at]]): min(float(scores[at]), 1.0) for at in order}

    def _rows_of(self, documents: Collection[str]) -> NDArray[np.bool_]:
        allowed = np.zeros_like(self._alive)
        for document in documents:
            allowed[slice(*self._rows.get(document, (0, 0)))] = True
        return allowed

    def _nearest(self, vector: Vectors, count: int, allowed: NDArray[np.bool_]) -> NDArray[np.int64]:
        bits = np.packbits(allowed, bitorder="little")
        only = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg,arg-type]
        _, rows = self._vectors.search(vector[None], count, params=only)
        return np.asarray(rows[rows >= 0])

    def save(self, path: Path) -> None:
        """A snapshot only saves time, so failing to write one is no error."""
        head = json.dumps({"version": _SNAPSHOT_VERSION, "mark": self.mark, "rows": self._rows})
        arrays: dict[str, Any] = self._keywords.to_arrays() | {
            "head": np.frombuffer(head.encode(), np.uint8),
            "passages": self._passages,
            "scripts": self._scripts,
            "alive": self._alive,
            "vectors": faiss.serialize_index(self._vectors),
        }
        try:
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                np.savez(Path(folder, path.name), allow_pickle=False, **arrays)
                Path(folder, path.name).replace(path)
        except OSError as error:
            log.warning("Could not save the search snapshot %s: %s", path, error)

    @classmethod
    def load(cls, path: Path, dimensions: int) -> Self:
        """The snapshot, or an empty index where it is missing, damaged or from another version."""
        index = cls(dimensions)
        try:
            with path.open("rb") as file:
                arrays = dict(np.load(file, allow_pickle=False))  # reading checks each array's CRC
            head = json.loads(arrays["head"].tobytes())
            if head["version"] == _SNAPSHOT_VERSION:
                index.mark = Mark(*head["mark"])
                index._rows = {document: (start, stop) for document, (start, stop) in head["rows"].items()}
                index._passages, index._scripts = arrays["passages"], arrays["scripts"]
                index._alive = arrays["alive"]
                index._keywords = Bm25.from_arrays(arrays)
                index._vectors = faiss.deserialize_index(arrays["vectors"])
        except Exception as error:  # damage shows as many kinds of error, and the cure is the same
            log.debug("Rebuilding the search index, since %s is unusable: %s", path, error)
            return cls(dimensions)
        return index
