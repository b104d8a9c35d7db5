"""Markdown cut into messages that a platform accepts, with code blocks kept as code."""

import re
from collections.abc import Callable, Iterator

FENCE = "```"

_OPENING = re.compile(r" {0,3}(`{3,})\s*([^`\s]*)[^`]*")


def split(markdown: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Parts of at most `limit`, as `size` counts. A block that spans parts is closed and opened again."""
    parts: list[str] = []
    lines: list[str] = []
    used, open_fence = 0, ""
    for line, fence_after in _lines(markdown):
        for piece in _pieces(line, limit - 40, size):  # less two fences, one with a language
            if used + size(piece) + (len(FENCE) + 1 if fence_after else 0) > limit:
                if open_fence and lines[-1] == open_fence:
                    lines.pop()
                elif open_fence:
                    lines.append(FENCE)
                parts.append("\n".join(lines))
                lines = [open_fence] if open_fence else []
                used = size(open_fence) + 1
            lines.append(piece)
            used += size(piece) + 1
        open_fence = fence_after
    parts.append("\n".join([*lines, FENCE] if open_fence else lines))
    return [part.strip("\n") for part in parts if part.strip()]


def _lines(markdown: str) -> Iterator[tuple[str, str]]:
    """Each line, with the fence that is open after it. Chat platforms know only fences of three backticks."""
    marker = fence = ""
    for line in markdown.split("\n"):
        if not marker and (opening := _OPENING.fullmatch(line)):
            marker, fence = opening[1], FENCE + re.sub(r"[^\w+#-]", "", opening[2], flags=re.ASCII)[:20]
            yield fence, fence
        elif marker and re.fullmatch(rf" {{0,3}}{marker}`*\s*", line):
            marker = fence = ""
            yield FENCE, ""
        else:
            yield re.sub("`(?=``)", "`\u200b", line), fence


def _pieces(line: str, limit: int, size: Callable[[str], int]) -> Iterator[str]:
    while size(line) > limit:
        cut = limit
        while size(line[:cut]) > limit:
            cut = cut * 9 // 10
        cut = line.rfind(" ", cut // 2, cut) + 1 or cut
        yield line[:cut]
        line = line[cut:]
    yield line
