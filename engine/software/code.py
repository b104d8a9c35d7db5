"""A file's content out of a model's reply, and back into Markdown."""

import ast
import re
import warnings

_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*([^`\n]*)$", re.MULTILINE)


def extract(reply: str, path: str) -> str | None:
    """The reply's fenced block, or all of it where it has none. None if it is blank, or prose in place of Python."""
    reply = reply.replace("\r\n", "\n").strip()
    fences = list(_FENCE.finditer(reply))
    if path.lower().endswith((".md", ".markdown")):
        # Markdown has fences of its own, so only one around the whole reply is the model's.
        wrapped = len(fences) > 1 and (fences[0].start() == 0 or fences[0][2].strip() in ("markdown", "md"))
        content = reply[fences[0].end() : fences[-1].start()] if wrapped else reply
    else:
        content = max(_blocks(reply, fences, path.endswith(".py")), key=len, default=reply)
    if not reply or (not fences and path.endswith(".py") and not _parses(reply)):
        return None
    return content.strip("\n") + "\n" if content.strip() else ""


def _blocks(reply: str, fences: list[re.Match[str]], python: bool) -> list[str]:
    blocks = []
    while fences:
        opening, *rest = fences
        ends = [fence.start() for fence in rest if fence[1].startswith(opening[1]) and not fence[2].strip()]
        ends = ends or [len(reply)]
        # A fence inside a string looks like the end, but leaves Python that does not parse.
        end = next((end for end in ends if python and _parses(reply[opening.end() : end])), ends[0])
        if not python and len(fences) > 2 and opening.start() == 0 and rest[0][2].strip() and rest[0].start() < end:
            end = ends[-1]  # another block opens inside this one
        blocks.append(reply[opening.end() : end])
        fences = [fence for fence in rest if fence.start() > end]
    return blocks


def _parses(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def fenced(content: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", content))])
    return f"{fence}{language}\n{content.rstrip()}\n{fence}"
