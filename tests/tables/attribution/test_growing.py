"""Reading a transcript as it grows gives the facts of reading it once."""

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.explain.show import table_lines
from sediment_assets.ingest.files import ingest
from sediment_resources.settings import Settings

TABLES = ("inference_calls", "developer_decisions", "rejected_edits", "retry_linkages")


def transcript():
    session = Transcript()
    session.user("Add a price.")
    session.assistant("First try.", tool := session.tool("Write", file_path="/repo/a.py", content="price = 2"))
    session.refuse(tool, "Use cents.")
    session.edit("a.py", "", "cents = 200", say="Second try.")
    session.assistant("Done.", "Anything else?")
    return session.encode()


def facts_after(folder, contents):
    store, file = Store(Settings(lakehouse=str(folder))), folder.with_suffix(".jsonl")
    for content in contents:
        file.write_bytes(content)
        ingest(store, [str(file)])
    assert not ingest(store, [str(file)]).stored
    return {table: list(table_lines(store, table, None, None)[1]) for table in TABLES}


@pytest.mark.parametrize("cut", ["at half its bytes", "after every line"])
def test_prefixes_and_then_the_whole(tmp_path, cut):
    whole = transcript()
    ends = [len(whole) // 2] if cut == "at half its bytes" else [at + 1 for at, byte in enumerate(whole) if byte == 10]
    once = facts_after(tmp_path / "once", [whole])
    assert [len(rows) for rows in once.values()] == [3, 2, 1, 1]
    assert facts_after(tmp_path / "grown", [*(whole[:end] for end in ends), whole]) == once
