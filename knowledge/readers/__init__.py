"""Files to text. What a file holds decides its reader, where that can be told."""

import asyncio
import importlib
import re
import zipfile
from dataclasses import asdict, replace
from pathlib import Path, PurePath
from typing import Any

from knowledge import child
from knowledge.documents import Progress, Reading, Section
from knowledge.errors import CrewroomError, UnreadableFile

MAX_BYTES = 50 * 2**20
TOO_LARGE = f"It is larger than {MAX_BYTES // 2**20} MB. Split it into smaller files."
TIME_LIMIT = 300

_READERS = {
    "pdf": "pdf:read_pdf",
    "docx": "office:read_docx",
    "pptx": "office:read_pptx",
    "csv": "table:read_table",
    "tsv": "table:read_table",
    "md": "text:read_markdown",
    "markdown": "text:read_markdown",
    "txt": "text:read_text",
}
_BINARY = {"pdf": "a PDF", "docx": "a Word document", "pptx": "a PowerPoint presentation"}
_MARKUP = {"rtf", "html", "htm", "eml", "mht", "svg"}  # text inside, but not the text that a person sees
_UNSUPPORTED = "This type of file cannot be read. Save it as PDF, docx, pptx, CSV, Markdown or plain text."
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")


async def read(path: Path, name: str | None = None) -> Reading:
    """The text of the file at `path`, whose type `name` hints at. Raises `UnreadableFile`."""
    kind = await asyncio.to_thread(_kind, path, PurePath(name or path.name).suffix.lower().lstrip("."))
    arguments: dict[str, Any] = {"kind": kind, "path": str(path)}
    try:
        async with asyncio.timeout(TIME_LIMIT):
            found = await child.call(f"{__name__}:read_here", arguments)
    except TimeoutError:
        raise UnreadableFile(f"Reading it took over {TIME_LIMIT} seconds. Split it into smaller files.") from None
    except child.ChildCrashed as error:
        raise UnreadableFile("It seems to be damaged. Open it, save a new copy and try that.") from error
    except CrewroomError as error:
        raise UnreadableFile(str(error)) from None
    return Reading(tuple(Section(**section) for section in found["sections"]), tuple(found["notes"]))


def read_here(kind: str, path: str, progress: Progress) -> dict[str, Any]:
    """The child's side of `read`."""
    module, function = _READERS[kind].split(":")
    reading: Reading = getattr(importlib.import_module(f"{__name__}.{module}"), function)(Path(path).read_bytes())
    cleaned = (
        replace(part, text=_clean(part.text), heading=_clean(part.heading), location=_clean(part.location))
        for part in reading.sections
    )
    sections = tuple(section for section in cleaned if section.text.strip())
    if not sections:
        raise UnreadableFile("It is empty of text. If it holds only pictures, run OCR on it first.")
    return asdict(Reading(sections, reading.notes))


def _clean(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _kind(path: Path, suffix: str) -> str:
    try:
        if path.is_dir():
            raise UnreadableFile("It is a folder, not a file. Name a file, or to add files, a folder that has some.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise UnreadableFile(TOO_LARGE)
        if not size:
            raise UnreadableFile("It is empty. Check that it was saved or copied whole.")
        with path.open("rb") as file:
            head = file.read(1024)
    except FileNotFoundError:
        raise UnreadableFile("There is no such file. Check the path.") from None
    except OSError as error:
        raise UnreadableFile(f"It cannot be opened ({error.strerror}). Check its path and permissions.") from None
    if head.startswith(b"%PDF-") or (suffix == "pdf" and b"%PDF-" in head):
        return "pdf"
    if head.startswith(b"PK\x03\x04"):
        return _office_kind(path)
    if head.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
        raise UnreadableFile("It is protected by a password. Save a copy without one.")
    if suffix in _BINARY:
        if is_web_page(head):
            raise UnreadableFile(
                f"It is not {_BINARY[suffix]} but a web page, probably a sign-in page. Download it again; "
                "if it came through Slack, check that the app has the files:read scope."
            )
        raise UnreadableFile(f"It is not {_BINARY[suffix]}, despite its name. Save it again in that format.")
    if suffix in _MARKUP or head.startswith((b"{\\rtf", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8\xff", b"GIF8")):
        raise UnreadableFile(_UNSUPPORTED)
    return suffix if suffix in _READERS else "txt"


def is_web_page(head: bytes) -> bool:
    return head[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html"))


def _office_kind(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            folders = {name.split("/")[0] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise UnreadableFile("It is damaged or was cut short. Save or copy it again.") from None
    if "[Content_Types].xml" in folders and folders & {"word", "ppt"}:
        return "docx" if "word" in folders else "pptx"
    raise UnreadableFile(_UNSUPPORTED)
