"""nDCG@10 of the hybrid index, beside rank-bm25 and vectors alone, on whole documents.

Usage: python benchmarks/retrieval.py [FOLDER], where FOLDER holds sets in BEIR layout.
Only every second query is scored. The others are for tuning.
"""

import asyncio
import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from rank_bm25 import BM25Okapi

from knowledge import Passage
from knowledge.embedding import Embedder
from knowledge.index import Index
from knowledge.store import START, Changes, Stored
from knowledge.terms import terms

DISCOUNTS = 1 / np.log2(np.arange(2, 12))


def load(folder):
    corpus, queries = (
        [json.loads(line) for line in gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes()).splitlines()]
        for name in ("corpus", "queries")
    )
    rows = {document["_id"]: row for row, document in enumerate(corpus)}
    relevant = defaultdict(set)
    for line in (folder / "qrels.tsv").read_text().splitlines()[1:]:
        query, document, _ = line.split("\t")
        relevant[query].add(rows[document])
    texts = [f"{document['title']}\n{document['text']}".strip() for document in corpus]
    return texts, [(query["text"], relevant[query["_id"]]) for query in queries if query["_id"] in relevant][1::2]


async def measure(texts, queries):
    embedder, index = Embedder(), Index(Embedder.dimensions)
    vectors = await embedder.embed(texts)
    stored = [
        Stored(n, str(n), Passage("", "", text), vectors[n].astype("<f2").tobytes()) for n, text in enumerate(texts)
    ]
    index.apply(Changes(START, frozenset(), stored))
    peer, gains = BM25Okapi([terms(text) for text in texts]), defaultdict(list)
    for query, relevant in queries:
        (vector,) = await embedder.embed([query])
        rankings = {
            "hybrid": list(index.search(query, vector, 10, None)),
            "rank-bm25": np.argsort(-peer.get_scores(terms(query)))[:10],
            "vectors": np.argsort(-vectors @ vector)[:10],
        }
        for method, ranking in rankings.items():
            gains[method].append(DISCOUNTS @ [row in relevant for row in ranking] / DISCOUNTS[: len(relevant)].sum())
    return {method: float(np.mean(values)) for method, values in gains.items()}


if __name__ == "__main__":
    sets = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared/data/retrieval"
    if not sets.is_dir():
        sys.exit(f"Skipped: there are no retrieval sets at {sets}.")
    for folder in sorted(path.parent for path in sets.glob("*/qrels.tsv")):
        texts, queries = load(folder)
        scores = ", ".join(f"{method} {value:.3f}" for method, value in asyncio.run(measure(texts, queries)).items())
        print(f"{folder.name} ({len(texts)} documents, {len(queries)} queries): {scores}")
