import json
import random
from pathlib import Path

import pytest

from knowledge import UnreadableFile, readers
from tests.samples import docx, pdf, pptx


async def read(name, data):
    Path(name).write_bytes(data)
    return await readers.read(Path(name))


@pytest.mark.parametrize(
    ("name", "data", "places"),
    [
        ("a.PDF", lambda: pdf("One", "Two"), {"page 1": "One", "page 2": "Two"}),
        ("misnamed.txt", lambda: pdf("One"), {"page 1": "One"}),
        ("a.docx", lambda: docx({"": "Intro", "Leave": "25 days"}), {"": "Intro", 'section "Leave"': "25 days"}),
        ("a.pptx", lambda: pptx(("Hi", "One", ""), ("Plan", "Two", "Smile")), {"slide 1": "One", "slide 2": "Smile"}),
        ("a.md", lambda: b"# A\n## *B*\n```\n# code\n```\n# C\nEnd", {'section "B"': "# code", 'section "C"': "End"}),
    ],
)
async def test_each_format_knows_its_places(name, data, places):
    sections = (await read(name, data())).sections
    assert [section.location for section in sections] == list(places)
    assert all(words in section.text for section, words in zip(sections, places.values(), strict=True))


@pytest.mark.parametrize("delimiter", ",;\t|")
async def test_rows_keep_their_column_names(delimiter):
    table = 'Prices~\r\nitem~price\r\n"Big\r\nbolt"~"1,50"\r\n\r\nNut~2~spare\r\n'.replace("~", delimiter)
    expected = "Prices\nitem; price\nitem: Big bolt; price: 1,50\n\nitem: Nut; price: 2; spare"
    assert (await read("a.csv", table.encode("utf-8-sig"))).text == expected


@pytest.mark.parametrize("head", ["Person,,Pay\nname,city,amount", "name,city,amount"])
async def test_group_labels_are_not_column_names(head):
    reading = await read("a.csv", f"{head}\nAnn,Oslo,high".encode())
    assert reading.text.endswith("\nname: Ann; city: Oslo; amount: high")


@pytest.mark.parametrize(
    ("table", "last"), [("Ann,555-1\nBob,555-22", "Bob; 555-22"), ("item,2025\nNut,700", "item: Nut; 2025: 700")]
)
async def test_a_first_row_of_data_names_no_columns(table, last):
    assert (await read("a.csv", table.encode())).text.splitlines()[-1] == last


async def test_colour_codes_are_left_out():
    assert (await read("a.log", b"\x1b[1;32mpassed\x1b[0m")).text == "passed"


@pytest.mark.parametrize(
    ("encoding", "text", "guessed"),
    [
        ("utf-16", "Grüße aus Köln", False),
        ("utf-16-le", "Greetings from the office", True),
        ("cp1252", "plain line\n" * 500 + "The café costs 5 € a day", True),
        ("gbk", "财务部的报销额度是每月五千元，请在月底之前提交发票。", True),
    ],
)
async def test_encodings(encoding, text, guessed):
    reading = await read("a.txt", text.encode(encoding))
    assert (reading.text, bool(reading.notes)) == (text, guessed)


async def test_unread_pages_are_named():
    assert "were not read: 2." in (await read("a.pdf", pdf("One", "", "Three"))).notes[0]


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.txt", lambda: b" \n", "empty"),
        ("a.pdf", lambda: pdf("x", password="y"), "password"),
        ("a.pdf", lambda: pdf(""), "OCR"),
        ("a.pdf", lambda: b"<!doctype html><title>Sign in</title>", "not a PDF but a web page"),
        ("a.docx", lambda: b"hello", "not a Word document"),
        ("a.docx", lambda: docx({"": "x"})[:3000], "damaged"),
        ("a.png", lambda: b"\x89PNG\r\n", "cannot be read"),
        ("a.txt", lambda: random.Random(6).randbytes(4000), "not text"),
    ],
)
async def test_refusals_give_the_reason(name, data, reason):
    with pytest.raises(UnreadableFile, match=reason):
        await read(name, data())


async def test_public_files_in_our_formats(shared):
    def plain(text):
        return " ".join(text.lower().split())

    entries = map(json.loads, (shared / "documents/manifest.jsonl").read_text().splitlines())
    ours = [
        entry for entry in entries if Path(entry["file"]).suffix in (".txt", ".md", ".csv", ".pdf", ".docx", ".pptx")
    ]
    scans = 0
    for entry in ours:
        try:
            text = plain((await readers.read(shared / "documents" / entry["file"])).text)
        except UnreadableFile as error:
            scans += "refusal" not in entry
            assert entry.get("refusal", "It is a scan") in str(error), entry["file"]
        else:
            assert "refusal" not in entry
            assert all(plain(words) in text for words in entry["must_contain"]), entry["file"]
            assert not any(plain(words) in text for words in entry.get("must_not_contain", ())), entry["file"]
    assert scans <= 3 < len(ours)
