"""Plain text and Markdown, in whatever encoding they were saved."""

import codecs
import re

from knowledge.documents import Reading, Section
from knowledge.errors import UnreadableFile

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")  # in saved terminal output
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


def read_text(data: bytes) -> Reading:
    text, notes = decode(data)
    return Reading((Section(text, unit="line"),), notes)


def read_markdown(data: bytes) -> Reading:
    text, notes = decode(data)
    return Reading(tuple(by_heading(text, numbered=True)), notes)


def by_heading(markdown: str, *, numbered: bool) -> list[Section]:
    """One section for each heading that has text under it. `numbered` if a person can see the line numbers."""
    from markdown_it import MarkdownIt

    lines = markdown.split("\n")
    tokens = MarkdownIt().parse(markdown)
    front_matter = re.match(r"---\n.*?\n---\n", markdown, re.DOTALL)  # its last line would pass for a heading
    body = front_matter.group().count("\n") if front_matter else 0
    sections: list[Section] = []
    trail: dict[int, str] = {}
    start = heading_end = 0

    def close(end: int) -> None:
        path = " > ".join(trail.values())
        place = f'section "{list(trail.values())[-1]}"' if path else ""
        sections.append(Section("\n".join(lines[start:end]), place, path, "line" if numbered else None, start + 1))

    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map and token.map[0] >= body:
            if "".join(lines[heading_end : token.map[0]]).strip():
                close(token.map[0])
                start = token.map[0]
            level, heading_end = int(token.tag[1]), token.map[1]
            words = "".join(part.content or " " * (part.type == "softbreak") for part in tokens[at + 1].children or ())
            trail = {above: title for above, title in trail.items() if above < level}
            if words.strip():
                trail[level] = " ".join(words.split())[:100]
    close(len(lines))
    return sections


def decode(data: bytes) -> tuple[str, tuple[str, ...]]:
    """The text with plain line ends, and a note if its encoding was a guess."""
    notes: tuple[str, ...] = ()
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and not _is_utf8(data):
        encoding = _guess(data)
        notes = (f"Its encoding was guessed to be {encoding}. If the text looks wrong, save it as UTF-8.",)
    text = _COLOUR.sub("", data.decode(encoding or "utf-8", errors="replace"))
    if len(_CONTROL.findall(text)) > max(len(text) // 50, 1):
        raise _not_text()
    return text.replace("\r\n", "\n").replace("\r", "\n"), notes


def _is_utf8(data: bytes) -> bool:
    try:
        return data.decode().count("\0") < len(data) / 20  # UTF-16 without a mark is valid UTF-8 full of NULs
    except UnicodeDecodeError:
        return False


def _guess(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if b"\0" not in data:  # ASCII lines say nothing of the encoding, and would drown those that do
        data = b"\n".join(line for line in data.splitlines() if not line.isascii())
        # Western text has lone accented letters among ASCII ones, which detectors take for any code page.
        runs = re.findall(rb"[\x80-\xff]+", data)
        high = sum(map(len, runs))
        if high < len(data) / 5 and high < 1.3 * len(runs) and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", data):
            return "cp1252"
    if (best := from_bytes(data).best()) is None:
        raise _not_text()
    return best.encoding


def _not_text() -> UnreadableFile:
    return UnreadableFile("It is not text in any known encoding. Save it as PDF, docx, pptx or UTF-8 text.")
