"""Each agent's tool calls, in common terms."""

import pytest

from sediment_assets.engine.code import modules_of
from sediment_assets.sources.vocabulary import Edit, command_of, edits_of, replacement_of

PATCH = "*** Begin Patch\n*** Update File: a.py\n-x\n+y\n+x\n*** Add File: b.py\n+z\n*** End Patch"
PATCHED = [Edit("a.py", ["y"], [], True), Edit("b.py", ["z"], [], True)]
SWAP = {"old_string": "x", "new_string": "x\ny"}


@pytest.mark.parametrize(
    ("tool", "arguments", "edits"),
    [
        ("Edit", {"file_path": "a.py"} | SWAP, [Edit("a.py", ["y"], [], False)]),
        ("MultiEdit", {"file_path": "a.py", "edits": [SWAP, SWAP, 7]}, [Edit("a.py", ["y", "y"], [], False)]),
        ("Write", {"file_path": "a.py", "content": "x\ny"}, [Edit("a.py", ["x", "y"], None, False)]),
        ("NotebookEdit", {"notebook_path": "a.ipynb", "new_source": "x"}, [Edit("a.ipynb", ["x"], None, False)]),
        ("apply_patch", {"input": PATCH}, PATCHED),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED),
        ("Edit", {"file_path": "a.py", "old_string": "x\ny", "new_string": "x"}, [Edit("a.py", [], ["y"], False)]),
        ("apply_patch", {"input": "*** Begin Patch\n*** Delete File: a.py"}, [Edit("a.py", [], None, True)]),
        ("Read", {"file_path": "a.py"}, []),
    ],
)
def test_edits(tool, arguments, edits):
    assert edits_of(tool, arguments) == edits


def test_a_replacement_has_both_texts_and_a_patch_has_neither():
    assert [text.split() for text in replacement_of(SWAP)] == [["x"], ["x", "y"]]
    assert [text.split() for text in replacement_of({"input": PATCH})] == [[], []]


@pytest.mark.parametrize(
    ("tool", "arguments", "command"),
    [
        ("Bash", {"command": "pytest -q"}, "pytest -q"),
        ("exec_command", {"cmd": "pytest -q"}, "pytest -q"),
        ("shell_command", {"command": "pytest -q"}, "pytest -q"),
        ("shell", {"command": ["bash", "-lc", "cd a && pytest"]}, "cd a && pytest"),
        ("local_shell", {"command": ["pytest", "-k", "a or b"]}, "pytest -k 'a or b'"),
        ("exec", {"input": 'text(await tools.exec_command({"cmd":"pytest -k \\"a\\""}))'}, 'pytest -k "a"'),
        ("exec", {"input": 'await tools.exec_command({cmd: "pytest " + file})'}, None),
        ("Bash", {"command": 7}, None),
        ("SlashCommand", {"command": "/review"}, None),
    ],
)
def test_commands(tool, arguments, command):
    assert command_of(tool, arguments) == command


def test_a_change_to_a_reader_recomputes_no_table():
    names = {name.rpartition(".")[2] for name in modules_of("sediment_assets.sources.vocabulary")}
    assert "dialect" in names and names.isdisjoint({"reader", "transcript", "turns", "edits", "wire"})
