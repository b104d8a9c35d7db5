"""Word and PowerPoint."""

from typing import Any

import office_oxide

from knowledge.documents import Reading, Section
from knowledge.readers.text import by_heading


def read_docx(data: bytes) -> Reading:
    markdown = office_oxide.Document.from_bytes(data, "docx").to_markdown()
    return Reading(tuple(by_heading(markdown, numbered=False)))


def read_pptx(data: bytes) -> Reading:
    sections = []
    for number, slide in enumerate(office_oxide.Document.from_bytes(data, "pptx").to_ir()["sections"], 1):
        title = " ".join((slide.get("title") or "").split())
        text = _text(slide["elements"])
        if title not in " ".join(text.split()):
            text = f"{title}\n{text}"
        if notes := _text(slide.get("speaker_notes")).strip():
            text += f"\n\nSpeaker notes: {notes}"
        sections.append(Section(text.strip(), f"slide {number}", title))
    return Reading(tuple(sections))


def _text(node: Any) -> str:
    """The words in a piece of office-oxide's tree: a line for each paragraph or table row."""
    if isinstance(node, list):
        return "".join(map(_text, node))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    if node.get("type") == "text":
        return str(node["text"])
    if node.get("type") == "line_break":
        return "\n"
    if "cells" in node:
        return " | ".join(" ".join(_text(cell).split()) for cell in node["cells"]) + "\n"
    inside = "".join(_text(value) for value in node.values() if isinstance(value, list | dict))
    return inside if not inside or inside.endswith("\n") else inside + "\n"
