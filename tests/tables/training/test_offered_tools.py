"""A call whose source recorded no tools gets others, and its row says so."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets import load
from sediment_assets.demo.transcript import Transcript, text
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.errors import InputError
from sediment_assets.export.offered import tools_for
from sediment_assets.ingest.files import ingest
from sediment_assets.tables.sessions.offered_tools import inferred_schema

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "c d"]), inner),
    max_leaves=8,
)


def tool(name, description):
    return {"name": name, "description": description, "input_schema": {"type": "object"}}


def described(tools):
    return {each["function"]["name"]: each["function"]["description"] for each in tools}


@given(st.lists(JSON, min_size=1, max_size=4))
def test_what_was_called_fits_the_inferred_schema(values):
    assert all(map(jsonschema.Draft202012Validator(schema := inferred_schema(values)).is_valid, values))
    assert "c d" not in json.dumps(schema)


def test_tools_are_inferred_then_borrowed_then_supplied(desk, lake, tmp_path):
    def tools(build):
        [row] = lake.shown("sft_turns", build)
        return row["tools"], [flag for flag in row["metadata"]["flags"] if flag.startswith("tools_")]

    desk.session.run("ls")
    desk.write("a.py", "price")
    (bash, _), flags = tools(desk.imported())
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
    assert (bash["function"]["parameters"], flags) == (parameters, ["tools_inferred"])

    other, shape = Transcript("other"), {"system": [], "tools": [tool("Write", "Writes."), tool("Grep", "Finds.")]}
    other.user("Hello.")
    other.lines += [
        {"type": "api-request-shape", "shapeHash": "shape", "shape": shape},
        {"type": "api-request-blob", "hash": "ask", "message": {"role": "user", "content": [text("Hello.")]}},
        {"type": "api-request", "id": "one", "shapeHash": "shape", "keep": 0, "tail": ["ask"]},
    ]
    other.assistant("Hello.")
    other.lines[-1]["requestRef"] = "one"
    (file := tmp_path / "other.jsonl").write_bytes(other.encode())
    ingest(lake.store, [str(file)])
    borrowed, flags = tools(build := lake.publish())
    assert described(borrowed) == {"Write": "Writes.", "Grep": "Finds.", "Bash": ""}
    assert flags == ["tools_borrowed", "tools_inferred"]
    [curated] = load("sft_curated").frame()["metadata"]
    assert (tools_for(build)[curated["completion_id"]], curated["flags"]) == (borrowed, ["reconstructed", *flags])

    (tmp_path / "ours.json").write_text(json.dumps([tool("Bash", "Ours."), tool("Write", "Ours too.")]))
    (policy := tmp_path / "p.toml").write_text("schema_version = 1\ntools.files = ['ours.json']")
    supplied, flags = tools(lake.build(str(policy)))
    assert (described(supplied), flags) == ({"Bash": "Ours.", "Write": "Ours too."}, ["tools_supplied"])

    (tmp_path / "ours.json").write_text('["Bash"]')
    with pytest.raises(InputError, match=r"ours\.json.*holds no list of tools"):
        find_policy(lake.store, str(policy))
