import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from knowledge import CrewroomError, KnowledgeBase, Share, UnreadableFile
from tests.samples import pdf

pytestmark = pytest.mark.usefixtures("embedder_ready")


def write(name, text):
    Path(name).write_text(text)
    return name


async def texts(base, query, top_k=5, **options):
    return [passage.text for passage in await base.retrieve(query, top_k, **options)]


async def test_the_library_example():
    Path("handbook.pdf").write_bytes(pdf("Parking is behind the building.", "Everyone gets 25 days of leave."))
    async with await KnowledgeBase.from_docs(["handbook.pdf"], path="kb") as kb:
        passages = await kb.retrieve("How many days of leave?", top_k=5)
    assert [(p.document, p.location) for p in passages] == [("handbook.pdf", "page 2"), ("handbook.pdf", "page 1")]
    async with await KnowledgeBase.from_docs(["handbook.pdf"], path="kb") as kb:
        assert await kb.retrieve("How many days of leave?", top_k=5) == passages


@pytest.mark.parametrize("name", ["Alice", "Will"])
async def test_a_names_two_contact_notes_rank_above_anothers(name):
    notes = [
        write("1.txt", "Bob's phone number is 555-0199."),  # the one that shares the question's words
        write("2.txt", f"{name} can be reached on 555-0142."),
        write("3.txt", f"{name} has a new mobile: 555-0177."),
    ]
    async with await KnowledgeBase.from_docs(notes) as kb:
        for question in (f"What is {name}'s phone number?", f"{name} phone number", f"phone number of {name}"):
            for typed in (question, question.lower()):
                found = await kb.retrieve(typed, top_k=3)
                assert found[2].document == "1.txt", typed
                assert found[1].score > found[2].score


async def test_an_older_share_that_finishes_later_does_not_win():
    async with await KnowledgeBase.open() as kb:
        await kb.add(write("leave.txt", "30 days"), share=Share("a", shared_at=2))
        late = await kb.add(write("leave.txt", "20 days"), share=Share("a", shared_at=1))
        assert (late.passages, late.replaced) == (0, False)
        assert await texts(kb, "leave") == ["30 days"]


async def test_odd_paths_are_refused_plainly():
    Path("loop").symlink_to("loop")
    for path in ("~$report.docx", "~nobody-here/a.pdf", "loop"):
        with pytest.raises(UnreadableFile, match="path"):
            await KnowledgeBase.from_docs(path)


async def test_meaning_identifiers_and_other_languages_are_found():
    notes = {
        "Where can I put my car?": "Staff parking is behind the building.",
        "OPS-417": "Ticket OPS-417 is closed.",
        "OPS-471": "Ticket OPS-471 is closed.",
        "报销": "差旅报销需要发票。",
        "Сколько дней отпуска?": "Everyone gets 25 days of vacation.",
        "cafe": "Le café ouvre à midi.",
    }
    async with await KnowledgeBase.from_docs([write(f"{n}.txt", text) for n, text in enumerate(notes.values())]) as kb:
        assert {query: (await texts(kb, query))[0] for query in notes} == notes
        for odd in ("'; drop table passages; --", "?", "\0", "\udc80", "the", "x" * 50_000):
            assert len(await kb.retrieve(odd, top_k=10**6)) == len(notes)


async def test_the_filter_comes_before_the_cut():
    async with await KnowledgeBase.open() as kb:
        rows = "".join(f"{number}{' salary' * 60}\n" for number in range(150))
        assert (await kb.add(write("pay.csv", rows), share=Share("a", "secret"))).passages > 100
        await kb.add(write("lunch.txt", "Lunch is at noon."), share=Share("b", "open"))
        assert await texts(kb, "salary", 1, conversations={"open"}) == ["Lunch is at noon."]
        assert await texts(kb, "salary", 1, conversations=set()) == []


async def test_a_document_lives_as_long_as_one_of_its_shares():
    async with await KnowledgeBase.open() as kb:
        await kb.add(write("leave.txt", "20 days"), share=Share("a", "one", url="first"))
        await kb.add("leave.txt", share=Share("b", "two", url="second"))
        assert [passage.url for passage in await kb.retrieve("leave", conversations={"one"})] == ["first"]
        assert (await kb.add(write("leave.txt", "25 days"), share=Share("a", "one"))).replaced
        assert await texts(kb, "leave", conversations={"one"}) == ["25 days"]
        assert await texts(kb, "leave", conversations={"two"}) == ["20 days"]
        with pytest.raises(UnreadableFile):
            await kb.add(write("leave.txt", ""), share=Share("b", "two"))
        assert len(await texts(kb, "leave")) == 2
        for days in range(26, 30):
            await kb.add(write("leave.txt", f"{days} days"), share=Share("b", "two"))
            assert sorted(await texts(kb, "leave")) == ["25 days", f"{days} days"]


async def test_another_writers_files_show_but_not_another_workspaces():
    opened = (KnowledgeBase.open("kb", workspace=name) for name in ("ours", "ours", "../theirs"))
    reader, writer, other = await asyncio.gather(*opened)
    async with reader, writer, other:
        await reader.add(write("a.txt", "first"))
        assert await texts(reader, "first") == ["first"]
        await asyncio.gather(writer.add(write("b.txt", "second")), other.add(write("c.txt", "third")))
        assert await texts(reader, "second") == ["second", "first"]
        assert await texts(other, "second") == ["third"]


@pytest.mark.parametrize("harm", ["none", "missing", "cut", "flipped"])
async def test_a_bad_snapshot_is_rebuilt_from_the_rows(harm):
    async with await KnowledgeBase.from_docs([write("a.txt", "apples"), write("b.txt", "boats")], "kb") as kb:
        expected = await kb.retrieve("apples")
    (snapshot,) = Path("kb/indexes").iterdir()
    data = snapshot.read_bytes()
    flipped = data[:-1000] + bytes([data[-1000] ^ 64]) + data[-999:]
    snapshot.unlink()
    if harm != "missing":
        snapshot.write_bytes({"none": data, "cut": data[:999], "flipped": flipped}[harm])
    async with await KnowledgeBase.open("kb") as kb:
        assert await kb.retrieve("apples") == expected


async def test_a_snapshot_from_another_history_is_not_trusted():
    async with await KnowledgeBase.from_docs(write("a.txt", "apples"), "kb"):
        pass
    shutil.copy("kb/crewroom.db", "backup.db")
    async with await KnowledgeBase.from_docs(write("b.txt", "boats"), "kb") as kb:
        await kb.retrieve("boats")
    shutil.copy("backup.db", "kb/crewroom.db")
    async with await KnowledgeBase.from_docs(write("c.txt", "clocks"), "kb") as kb:
        assert await texts(kb, "clocks") == ["clocks", "apples"]


async def test_unusable_stores_are_explained():
    async with await KnowledgeBase.open("new"):
        pass
    with closing(sqlite3.connect("new/crewroom.db")) as database, database:
        database.execute("insert into schema_versions values ('knowledge', 999)")
    Path("damaged").mkdir()
    write("damaged/crewroom.db", "not a database" * 100)
    for path, message in {"new": "Upgrade", "damaged": "backup", write("file", "x"): "Choose a folder"}.items():
        with pytest.raises(CrewroomError, match=message):
            await KnowledgeBase.open(path)
