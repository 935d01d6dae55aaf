"""Transcripts that Entire keeps in the repository."""

import pytest

from sediment_assets.ingest.files import ingest
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone


def imported(desk):
    clone = Clone.at(desk.path)
    return import_clone(desk.lake.store, registration_of(clone), [], Checkpoints(clone.git, clone.git.refs()))


def test_import_finds_checkpoints_by_itself(desk, sediment):
    desk.write("a.py", "price")
    desk.checkpoint("0123456789ab")
    desk.write("b.py", "tax")
    desk.checkpoint("ba9876543210")
    ran = sediment("import", desk.path, "--json")
    assert ran.json["files"] == {"read": 1, "repeated by a later checkpoint": 1}
    assert ran.json["tables"]["sft_shipped"]["rows"] == 2
    assert "warning" not in ran.err
    assert not imported(desk).stored
    assert "deletes transcripts after 30 days" in sediment("import", desk.path).out


@pytest.mark.parametrize(
    ("ref", "path"),
    [
        ("refs/remotes/origin/entire/checkpoints/v1", "01/23456789ab/0/full.log"),
        ("refs/entire/checkpoints/v2/full/current", "01/23456789ab/0/raw_transcript"),
        ("refs/entire/checkpoints/2Y/01KX37KN6NXDTV10FKNCBPTP2Y", "0/full.jsonl"),
    ],
)
def test_every_layout_is_read(ref, path, desk):
    desk.write("a.py", "price")
    desk.keep(ref, {path: desk.session.encode()})
    assert imported(desk).stored["inference_calls"] == 1


def test_a_rewound_session_is_no_repeat_and_a_missing_file_is_counted(desk):
    start = len(desk.session.lines)
    for name, checkpoint in (("price", "0" * 12), ("discount", "1" * 12), ("tax", "2" * 12)):
        del desk.session.lines[start:]
        desk.write(f"{name}.py", name)
        desk.checkpoint(checkpoint)
    oid = desk.git("rev-parse", "entire/checkpoints/v1:22/2222222222/0/full.jsonl")
    (desk.path / ".git" / "objects" / oid[:2] / oid[2:]).unlink()
    clone = Clone.at(desk.path)
    assert Checkpoints(clone.git, clone.git.refs()).missing == 1
    assert imported(desk).stored["inference_calls"] == 2


def cut(content, *ends):
    """As Entire cuts a transcript: between lines, and without the line break there."""
    lines = content.split(b"\n")
    pieces = [b"\n".join(lines[start:end]) for start, end in zip((0, *ends), (*ends, None), strict=True)]
    return {f"full.jsonl{f'.{number:03}' if number else ''}": piece for number, piece in enumerate(pieces)}


def prompt_lengths(desk):
    calls = desk.lake.store.facts().visible("inference_calls").sort("observed_at").collect()
    return calls["input_messages"].list.len().to_list()


def test_pieces_are_one_file_though_checkpoints_share_the_first(desk):
    for name, folder in (("price", "00"), ("tax", "11")):
        desk.write(f"{name}.py", name)
        pieces = cut(desk.session.encode(), 1, 2)
        desk.keep("refs/heads/entire/checkpoints/v1", {f"{folder}/0/{key}": piece for key, piece in pieces.items()})
    assert imported(desk).files == {"read": 1, "repeated by a later checkpoint": 1}
    assert prompt_lengths(desk) == [1, 3]


def test_pieces_in_a_folder_are_one_file(desk, tmp_path):
    desk.write("a.py", "price")
    (folder := tmp_path / "checkout").mkdir()
    for name, piece in cut(desk.session.encode(), 1, 2).items():
        (folder / name).write_bytes(piece)
    assert ingest(desk.lake.store, [str(folder)]).stored["developer_decisions"] == 1
    assert prompt_lengths(desk) == [1]


def test_a_session_goes_with_the_author_of_its_checkpoint(desk, sediment):
    desk.write("a.py", "price")
    message = f"Checkpoint: 0123456789ab\n\nEntire-Session: {desk.session.session_id}\nEntire-Agent: Claude Code"
    desk.keep("refs/heads/entire/checkpoints/v1", {"01/23456789ab/0/full.jsonl": desk.session.encode()}, message)
    assert imported(desk).stored["session_authors"] == 1
    author = desk.git("log", "-1", "--format=%ae", "entire/checkpoints/v1")
    assert sediment("quarantine", "--user", author, "--reason", "asked to be left out").code == 0
    assert sediment("facts", "--json").json["inference_calls"] == 0
