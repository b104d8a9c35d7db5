"""Picks, from a small passing collection, the texts most worth their room in a prompt."""

from collections.abc import Mapping


def estimate_tokens(text: str) -> int:
    """On the high side for English and code, and about right for CJK."""
    return len(text.encode(errors="replace")) // 3 + 1


def fit(texts: Mapping[str, str], query: str, room: int) -> dict[str, str]:
    """The texts that best match `query` and together take at most `room` tokens, in their own order."""
    if sum(map(estimate_tokens, texts.values())) <= max(room, 0):
        return dict(texts)
    from rank_bm25 import BM25Plus  # BM25Okapi scores a true match below zero among one or two texts

    from knowledge.terms import terms

    scores = BM25Plus([terms(text) or [""] for text in texts.values()]).get_scores(terms(query))
    chosen = set()
    for _, name in sorted(zip(scores, texts, strict=True), key=lambda pair: -pair[0]):
        if (size := estimate_tokens(texts[name])) <= room:
            room -= size
            chosen.add(name)
    return {name: text for name, text in texts.items() if name in chosen}
