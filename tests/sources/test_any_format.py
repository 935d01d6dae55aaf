"""What holds of every reader, however its file was saved or damaged."""

import codecs
import io
import json
import random
from collections import Counter
from functools import partial

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.facts.admission import Admission
from sediment_assets.facts.records import Ignored, Record, Source, Unreadable
from sediment_assets.facts.rejects import reject_row
from sediment_assets.facts.shared_text import SharedText
from sediment_assets.sources.claude_code.edits import REFUSAL
from sediment_assets.sources.formats import open_reader
from sediment_assets.sources.lines import split_records
from tests.sources.agents import AGENTS
from tests.sources.examples import START, Rollout, answer, decided, jsonl, otlp, patch, payload

WORDS = 'Add a "café" {or [two'
URL, THEN, SHA = "https://github.com/acme/shop", START.isoformat(), "a" * 40


def claude_code():
    t = Transcript()
    t.user(WORDS)
    t.assistant(tool := t.tool("Write", file_path="/repo/a.py", content="a"))
    t.user([{"type": "tool_result", "tool_use_id": tool["id"], "is_error": True, "content": REFUSAL}])
    t.user("Not so.")
    t.edit("a.py", "a", "b", say="Fixing.")
    t.assistant("Done.")
    return t.lines


def codex():
    t = Rollout()
    t.user(WORDS)
    t.call("apply_patch", patch({"a.py": "a"}), "patch rejected by user")
    t.user("Not so.")
    t.call("shell", {"command": ["apply_patch", patch({"a.py": "b"})]}, changes={"/repo/a.py": {"type": "add"}})
    t.add("compacted", message="So far.", replacement_history=[{"role": "user", "content": "go"}])
    fork = Rollout(now=t.now, parent=t)
    fork.user("More.")
    fork.event("thread_rolled_back", num_turns=1)
    fork.say("Done.")
    return fork.lines


def litellm():
    tool = {"type": "tool_use", "id": "t", "name": "Write", "input": {"content": WORDS}}
    blocks = [{"role": "assistant", "content": [tool]}]
    blocks.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]})
    items = [{"type": "reasoning", "summary": [{"text": "hm"}]}, {"type": "function_call", "call_id": "t", "name": "a"}]
    return [
        payload(id="1", response=answer(WORDS, tool), model_parameters={"tools": [{"name": "Write"}], "system": "Hi"}),
        payload(id="2", messages=blocks, response=blocks[0] | {"stop_reason": "tool_use"}),
        payload(
            id="3", messages=[*items, {"type": "function_call_output", "call_id": "t"}], response={"output": items}
        ),
    ]


def telemetry():
    result = {"conversation.id": "s", "call_id": "c", "tool_name": "apply_patch", "success": "true"}
    survival = {"request_id": "r", "survival_rate_four_gram": 0.5, "time_delay_ms": 5000}
    return [
        decided("t"),
        otlp("codex.tool_result", result | {"arguments": patch({"café.py": WORDS})}),
        otlp("copilot_chat.edit.survival", survival, {"session.id": "s"}),
    ]


def calls():
    message = {"role": "assistant", "parts": [{"type": "text", "content": WORDS}]}
    call = {"org_id": "acme", "session_id": "s", "gateway_provider": "litellm", "observed_at": THEN, "raw": {"a": 1}}
    return [call | {"model_call_id": name, "input_messages": [], "output_messages": [message]} for name in "ab"]


def gh_exports():
    review = {"author": {"login": "reviewer"}, "state": "APPROVED", "submittedAt": THEN}
    pull = {"number": 7, "url": f"{URL}/pull/7", "title": WORDS, "state": "MERGED", "mergedAt": THEN}
    pull |= {"mergeCommit": {"oid": SHA}, "reviews": [review], "commits": [{"oid": SHA, "messageHeadline": WORDS}]}
    run = {"databaseId": 9, "attempt": 1, "url": f"{URL}/actions/runs/9", "headSha": SHA, "event": "push"}
    return [pull, run | {"conclusion": "success", "status": "completed", "headBranch": "main", "updatedAt": THEN}]


def webhooks():
    repository = {"id": 77, "full_name": "acme/shop", "html_url": URL, "clone_url": f"{URL}.git", "pushed_at": THEN}
    pull = {end: {"ref": end, "sha": SHA, "repo": repository} for end in ("head", "base")}
    pull |= {"number": 7, "state": "open", "title": WORDS, "updated_at": THEN, "merged_at": None, "closed_at": None}
    return [
        {"repository": repository, "ref": "refs/heads/main", "before": "b" * 40, "after": SHA},
        {"repository": repository, "action": "opened", "number": 7, "pull_request": pull},
    ]


def summaries():
    return [{"id": name, "document": WORDS, "metadata": {"sessionId": name, "repo": "acme/shop"}} for name in "ab"]


FORMATS = {"inference_calls": calls} | {
    make.__name__: make for make in (claude_code, codex, litellm, telemetry, gh_exports, webhooks, summaries)
}
FORMATS |= {name: partial(make, words=WORDS) for name, make in AGENTS.items()}
each_format = pytest.mark.parametrize("name", FORMATS)


def read(name, content, settled=True):
    """The facts as they would be stored, what is kept aside, and what is passed over."""
    found = open_reader(Source(name, split_records(io.BytesIO(content)), settled))
    facts, rejects, ignored, admission = [], [], [], Admission()
    for reading in [Ignored(found)] if isinstance(found, str) else found:
        if isinstance(reading, Record):
            record = reading._replace(fields={"org_id": "acme"} | reading.fields)
            reading = admission.admit(record, SharedText())
        if isinstance(reading, Unreadable):
            rejects.append(reject_row(name, reading))
        elif isinstance(reading, Ignored):
            ignored.append(reading.what)
        else:
            facts.append({key: value for key, value in reading.items() if key != "captured_at"})
    return facts, rejects, ignored


def lines(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


def indented(value):
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\r\n") + "\r\n"


SAVED = {
    "BOM": lambda records: lines(records).encode("utf-8-sig"),
    "joined files with a BOM each": lambda records: b"".join(lines([each]).encode("utf-8-sig") for each in records),
    "CRLF": lambda records: lines(records, "\r\n").encode(),
    "blank lines": lambda records: b"\n" + lines(records, "\n \n\r\n").encode(),
    "no last newline": lambda records: lines(records).rstrip().encode(),
    "array": lambda records: json.dumps(records).encode(),
    "indented array": lambda records: indented(records).encode("utf-8-sig"),
    "indented objects": lambda records: "".join(map(indented, records)).encode(),
    "UTF-16": lambda records: lines(records, "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda records: codecs.BOM_UTF16_BE + lines(records).encode("utf-16-be"),
    "UTF-16 array": lambda records: indented(records).encode("utf-16"),
}


@each_format
def test_every_way_of_saving_gives_the_clean_result(name):
    records = FORMATS[name]()
    clean = facts, rejects, _ = read(name, jsonl(records))
    assert len(facts) > 1 and not rejects
    for way, save in SAVED.items():
        assert read(name, save(records)) == clean, way


@each_format
def test_a_half_written_last_line_costs_only_itself(name):
    records = FORMATS[name]()
    whole, content = read(name, jsonl(records))[0], jsonl(records) + jsonl(records[-1:])[:40]
    facts, [reject], _ = read(name, content)
    assert facts == whole
    assert (reject["line"], reject["detail"]) == (len(records) + 1, "not JSON: the record is cut short")
    _, rejects, ignored = read(name, content, settled=False)
    assert not rejects and any("line still being written" in what for what in ignored)


@pytest.mark.parametrize("ascii_only", [True, False])
def test_a_line_may_be_cut_anywhere(ascii_only):
    line = json.dumps(payload(cache_hit=False, end_user=None, model="café"), ensure_ascii=ascii_only).encode()
    for end in range(2, len(line)):
        if not line[:end].endswith(b"."):  # a number that ends so is malformed, and is called that
            [reject] = read("log", line[:end])[1]
            assert reject["detail"] == "not JSON: the record is cut short", line[:end]
        assert read("log", line[:end], settled=False) == ([], [], ["first line still being written"])


@each_format
def test_a_windows_code_page_is_named_as_the_cause(name):
    _, rejects, _ = read(name, lines(FORMATS[name]()).encode("cp1252"))
    assert "save the file as UTF-8" in rejects[0]["detail"]


ODD = [
    None,
    True,
    -1,
    7,
    10**30,
    1e300,
    float("nan"),
    "",
    " ",
    "a b",
    "\0",
    "\ud800",
    [],
    [7],
    [None],
    {},
    {"type": []},
]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def damaged(records, rng):
    """Keys dropped, values of another type or nested deep, and lines cut."""
    records = json.loads(json.dumps(records))
    for holder, key in rng.sample(list(places(records)), rng.randint(1, 4)):
        if isinstance(holder, dict) and rng.random() < 0.3:
            del holder[key]
        else:
            holder[key] = rng.choice([*ODD, "deep"])
    depth = rng.choice([300, 900, 5000])
    texts = (jsonl([record]).replace(b'"deep"', b"[" * depth + b"]" * depth) for record in records)
    return b"".join(text[: rng.randrange(len(text))] if rng.random() < 0.03 else text for text in texts)


@each_format
def test_damaged_records_land_or_are_kept_aside(name):
    records, seen = FORMATS[name](), Counter()
    for seed in range(300):
        facts, rejects, _ = read(name, damaged(records, random.Random(seed)), settled=seed % 2 == 0)
        seen.update(["fact"] * len(facts) + [reject["reason"] for reject in rejects])
    assert seen.keys() >= {"fact", "invalid_record", "invalid_json", "too_deep"}
