"""Text to the terms that keyword search matches."""

import functools
import re
import threading
import unicodedata
from collections import Counter

import Stemmer

_CJK = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"  # and Thai: no spaces between words
_LETTER = rf"(?:[^\W_{_CJK}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are not \w
_TOKEN = re.compile(rf"([{_CJK}]+)|({_LETTER}+(?:[-_.]{_LETTER}+)*)")
_JOINT = re.compile(r"[-_.]|(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+")
_MID_SENTENCE = re.compile(r"(?<=[^\s.!?] )[^\W\d_]+")
_POSSESSOR = re.compile(r"\b[^\W\d_]+(?=['’]s\b)")
_ACCENT = re.compile("[\u0300-\u036f]")
_STOP = frozenset(
    """a an and are as at be been but by can did do does for from had has have how i if in into is it its me my
    of on or our s so such t than that the their then there these they this to was we were what when where which
    who why with would you your""".split()  # noqa: SIM905
)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """Stemmed words; identifiers both whole and in parts; single characters and pairs for CJK."""
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            found += unspaced
            found += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
        else:
            found += _word_terms(word)
    return found


def names(query: str) -> set[str]:
    """The terms of words written like proper names: capitalised inside a sentence, or before "'s"."""
    words = [*filter(str.istitle, _MID_SENTENCE.findall(query)), *_POSSESSOR.findall(query)]
    return {term for word in words for term in terms(word)}


def capitalised(text: str) -> set[str]:
    """The terms of words that the text never writes without a capital."""
    words = set(_WORD.findall(text))
    return {term for word in words if word.istitle() and word.lower() not in words for term in terms(word)}


def script(text: str) -> int:
    """A number for the writing system of most of the text's first letters; 0 when it has none."""
    names = Counter(_script_of(character) for character in text[:200] if character.isalpha())
    return names.most_common(1)[0][0] if names else 0


@functools.lru_cache(maxsize=20_000)
def _script_of(character: str) -> int:
    name = unicodedata.name(character, "?").split()[0]
    return int.from_bytes(("CJK" if name in ("HIRAGANA", "KATAKANA") else name).encode()[:3])


@functools.lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = [_fold(part) for part in _JOINT.split(word)]
    with _stemmer_lock:
        stems: list[str] = _stemmer().stemWords([part for part in parts if part not in _STOP])
    return (_fold(word), *stems) if len(parts) > 1 else tuple(stems)


def _fold(word: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))


@functools.cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english")
