"""Paths as people give them, to the files they mean."""

import os
from collections.abc import Iterable
from pathlib import Path


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[tuple[Path, str]]:
    """Each file with its document name. A folder's files are named from it, and hidden ones are skipped.

    A path that holds no file is passed on, for the reader to say what is wrong with it.
    """
    found = []
    for path in (expand(given) for given in paths):
        inside = []
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            inside += [Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))]
        found += [(file, file.relative_to(path).as_posix()) for file in inside] or [(path, path.name or str(path))]
    return [(path, printable(name)) for path, name in found]


def expand(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` raises for a name that only starts with `~`, as Word's lock files do."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def share_key(path: Path) -> str:
    """What a local file is known by, so that adding it again replaces it. Blocks."""
    return printable(os.path.realpath(path))


def printable(name: str) -> str:
    """A file's name may hold bytes that are no text, which neither SQLite nor a terminal takes."""
    return name.encode(errors="backslashreplace").decode()
