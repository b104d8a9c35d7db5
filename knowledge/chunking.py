"""Sections to passages that fit what the embedder reads, each with its place."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from knowledge.documents import Passage, Section, label

_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？])")
_CLAUSE = r"[^\n,;，、；]+[\n,;，、；]?|[\n,;，、；]"
_VISIBLE = re.compile(r"\S")
_OVERLAP = 15
_LONGEST_TOKEN = 12  # characters; blanks and unknown signs cost the tokenizer nothing, but fill a prompt


def split(
    document: str, sections: Sequence[Section], count_tokens: Callable[[str], int], max_tokens: int
) -> list[Passage]:
    """Blocks: run it in a thread."""
    from llama_index.core.node_parser import SentenceSplitter

    passages = []
    for section in sections:
        room = max(max_tokens - 2 - count_tokens(label(document, section.heading)), max_tokens // 2)
        # With both functions given, the splitter loads neither NLTK nor tiktoken.
        splitter = SentenceSplitter(
            chunk_size=room,
            chunk_overlap=0 if section.unit == "row" else _OVERLAP,
            paragraph_separator="\n" if section.unit == "row" else "\n\n",
            tokenizer=lambda text: range(max(count_tokens(text), len(text) // _LONGEST_TOKEN)),
            chunking_tokenizer_fn=_sentences,
            secondary_chunking_regex=_CLAUSE,
        )
        pieces = [piece for piece in splitter.split_text(section.text) if piece.strip()]
        for piece, place in zip(pieces, _places(section, pieces), strict=True):
            passages.append(Passage(document, place, piece, section.heading))
    return [
        passage if passage.location else replace(passage, location=f"part {number} of {len(passages)}")
        for number, passage in enumerate(passages, 1)
    ]


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def _places(section: Section, pieces: list[str]) -> Iterator[str]:
    start, end, first = 0, 0, section.first
    for piece in pieces:
        if section.unit is None:
            yield section.location
            continue
        # Text may repeat, so take the last match that leaves no gap after the piece before.
        resume = visible.start() if (visible := _VISIBLE.search(section.text, end)) else end
        found = max(section.text.rfind(piece, start, resume + len(piece)), start)
        first += section.text.count("\n", start, found)
        start, end = found, found + len(piece)
        last = first + piece.count("\n")
        span = f"{section.unit} {first}" if first == last else f"{section.unit}s {first}-{last}"
        yield f"{section.location}, {span}" if section.location else span
