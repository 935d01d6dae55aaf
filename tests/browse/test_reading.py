import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.browse.conversations import in_pages, turns_of
from sediment_assets.browse.messages import Piece, read
from sediment_assets.browse.reading import reading_of
from sediment_assets.browse.search import Index
from sediment_assets.browse.terminal import lines_of
from sediment_assets.cli.console import printable
from sediment_assets.demo.organisation import said
from sediment_assets.shapes.text import content_hash

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
TOOL_CALLS = {
    "an edit": (
        "Edit",
        {"file_path": "a.py", "old_string": "a\nb", "new_string": "a\nc"},
        Piece("diff", " a\n-b\n+c", "Edit a.py"),
    ),
    "a new file": ("Write", {"file_path": "a.py", "content": "a\nb\n"}, Piece("diff", "+a\n+b", "Write a.py")),
    "a patch": ("apply_patch", {"input": PATCH}, Piece("diff", PATCH, "apply_patch a.py")),
    "a command": ("Bash", {"command": "ls"}, Piece("command", "ls", "Bash")),
    "another tool": ("Grep", {"pattern": "a", "-n": True}, Piece("tool", "pattern: a\n-n: true", "Grep")),
}
PASSAGES = [
    ("retry", "Retry failing payments"),
    ("retry", "Orders are NOT lost."),
    ("chinese", "为支付客户端添加重试"),
    ("accents", "Traduis le résumé"),
]
INDEX = Index(pl.DataFrame(PASSAGES, ["session_id", "words"], orient="row"))


@pytest.mark.parametrize(("name", "arguments", "piece"), TOOL_CALLS.values(), ids=TOOL_CALLS)
def test_a_tool_call_reads_the_same_as_captured_and_as_trained(name, arguments, piece):
    call = {"name": name, "arguments": arguments}
    captured = {"role": "assistant", "parts": [{"type": "tool_call", "id": "1"} | call]}
    chat = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]}
    assert read(captured).pieces == read(json.dumps(chat)).pieces == [piece]


def test_a_clients_words_are_set_apart_and_secrets_are_left_out():
    note = "<system-reminder>Be brief.</system-reminder>"
    assert read(said("user", f"{note}\nUse postgres://shop:x7Kq2mZp9w@db/shop")).pieces == [
        Piece("note", note),
        Piece("text", "Use postgres://shop:[REDACTED_CREDENTIAL]@db/shop"),
    ]


def turns(*calls):
    """Each call is its request's messages and then its answer."""
    texts = {content_hash(text): text for call in calls for text in map(json.dumps, call)}
    hashes = [[content_hash(json.dumps(message)) for message in call] for call in calls]
    rows = [
        {"inference_call_id": number, "input_messages": sent, "output_messages": [answer]}
        for number, (*sent, answer) in enumerate(hashes)
    ]
    return turns_of(rows, texts), texts


def test_a_subagent_is_told_apart_and_a_changed_history_is_not_repeated():
    ask, yes, one, two = said("user", "Go."), said("user", "Yes."), said("assistant", "1"), said("assistant", "2")
    thought = one | {"parts": [{"type": "reasoning", "content": "Hm."}, *one["parts"]]}
    found, _ = turns(
        [said("system", "Monday"), ask, thought],
        [said("user", "Explore."), said("assistant", "Nothing.")],
        [said("system", "Tuesday"), ask, one, yes, two],
        [ask, one, said("user", "No."), said("assistant", "3")],
    )
    outline = [(turn.call, turn.conversation, len(turn.brought), turn.rewinds) for turn in found]
    assert outline == [(0, 1, 2, False), (2, 1, 1, False), (3, 1, 1, True), (1, 2, 1, False)]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_interleaved_conversations_come_out_whole_with_each_message_once(order):
    histories, calls = {}, []
    for number, thread in enumerate(order):
        histories.setdefault(thread, []).extend([said("user", "Go on."), said("assistant", f"Step {number}")])
        calls.append(list(histories[thread]))
    found, texts = turns(*calls)
    shown = [digest for page in in_pages(found, texts) for turn in page for digest in (*turn.brought, *turn.answer)]
    assert [json.loads(texts[digest]) for digest in shown] == [each for held in histories.values() for each in held]


@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ("payment retries - orders", ["retry"]),
        ("payment résumé", []),
        ("支付", ["chinese"]),
        ("付支", []),
        ("RESUME", ["accents"]),
        ("NOT lost*", ["retry"]),
    ],
)
def test_a_search_goes_by_words_in_any_form(query, sessions):
    assert INDEX.matches(query, every_word=True)["session_id"].to_list() == sessions


@given(st.text(st.sampled_from("\"'*^:()-+{} \\\0\ud800;") | st.characters(), max_size=12))
def test_nothing_in_a_search_is_an_operator(noise):
    query = f"payments {noise}"
    assert "retry" in INDEX.matches(query, every_word=False)["session_id"]
    assert INDEX.excerpts(query, [0])[0][1]


@given(st.text(max_size=30))
def test_no_text_can_move_the_cursor_or_pass_for_a_mark(text):
    forged = f"{text}\x1b[2J\r\nassistant (trained)\n"
    row = {"prompt": [{"role": "user", "content": forged}], "patch": forged, "metadata": {"feedback": forged}}
    lines = [line.plain for line in lines_of("row", reading_of(row), printable)]
    assert [line for line in lines if line.startswith("assistant") or printable(line) != line] == []
