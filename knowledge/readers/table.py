"""CSV and its relatives. Each row keeps its column names, so that it makes sense alone."""

import csv
import io
import re
from collections import Counter
from itertools import islice, zip_longest

from knowledge.documents import Reading, Section
from knowledge.readers.text import decode


def read_table(data: bytes) -> Reading:
    text, notes = decode(data)
    csv.field_size_limit(len(text) + 1)
    if declared := re.match(r"sep=(.)\n", text):  # Excel's hint, which it does not count as a row
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(",;\t|", key=lambda candidate: _regularity(text, candidate))
    rows = [[" ".join(cell.split()) for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter)]
    header = _header_row(rows)
    lines = [" ".join(row).strip() for row in rows[:header]]
    lines += ["; ".join(filter(None, row)) for row in rows[header : header + 1]]
    names = rows[header] if rows[header + 1 :] and not _alike(*rows[header : header + 2]) else []
    for row in rows[header + 1 :]:
        cells = zip_longest(names, row, fillvalue="")
        lines.append("; ".join(f"{name}: {value}" if name else value for name, value in cells if value))
    return Reading((Section("\n".join(lines), unit="row"),), notes)


def _header_row(rows: list[list[str]]) -> int:
    """A title may stand above the column names, and so may a row of labels for groups of columns."""
    at = next((at for at, row in enumerate(rows[:10]) if sum(map(bool, row)) > 1), 0)
    if below := rows[at + 1 : at + 2]:
        has_gaps = "" in rows[at][1:] and len(below[0]) == len(rows[at])
        if has_gaps and all(cell and not cell[0].isdigit() for cell in below[0]):
            return at + 1
    return at


def _alike(first: list[str], second: list[str]) -> bool:
    """Whether the first row is data too: it has a number or address of the same form as the one below it."""

    def form(cell: str) -> str | None:
        if "@" in cell and " " not in cell:
            return "@"
        number = re.fullmatch(r"[\W\d]*\d[\W\d]*", cell) and not re.fullmatch(
            r"(19|20)\d\d", cell
        )  # years name columns
        return re.sub(r"\d+", "0", cell) if number else None

    return any(form(above) and form(above) == form(below) for above, below in zip(first, second, strict=False))


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in islice(csv.reader(io.StringIO(text), delimiter=delimiter), 100))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
