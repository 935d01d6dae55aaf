"""A small team's lakehouse with something planted in it, and a search that shares no code with the product's."""

import gzip
import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from sediment_assets.cli import main
from sediment_assets.demo.organisation import Organisation, said, wrote
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.explain.show import table_lines
from sediment_assets.ingest.files import ingest

TEXT = 'Zq7 plantedwalrus "café" at C:\\new'
"""No rule takes it for a secret, and JSON spells it otherwise."""
WORD, PRIVATE, SHARED = "plantedwalrus", "privateheron", "Follow the house style in every file."
SESSION, FORK, PERSON = "session-private", "session-fork", "Jo@corp.example.test"


def run(*args):
    """`sediment`, where there is no fixture for it. Gives its standard output."""
    with redirect_stdout(out := io.StringIO()), redirect_stderr(err := io.StringIO()):
        try:
            main(list(map(str, args)))
        except SystemExit as ended:
            assert not ended.code, err.getvalue()
    return out.getvalue()


def _shipped(org, shop, session, note, **fields):
    """A session of two calls, whose prompt, tool result, edit and `raw` have the note. Git does not."""
    name = session.replace("-", "_")
    code = f"def {name}(cart):\n    total_{name} = sum(item.price for item in cart)\n    return total_{name}\n"
    history = [said("system", "You write Python."), said("user", f"{SHARED}\nWrite {name}, given {note}")]
    edit = wrote(tool := f"tool-{name}", f"{name}.py", f"{code}# {note}\n")
    fields |= {"raw": {"request": json.dumps({"note": note}), "echo": {note: [note] * 100}}}
    first = org.call(session, history, edit, **fields)
    org.decide(first, raw={"note": note})
    org.about_edit("edit_observations", first, applied_text=f"{code}# {note}\n", observed_file_text=f"{code}# {note}\n")
    org.about_edit("rejected_edits", first, proposed=note, call_id=f"refused-{name}")
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": tool, "result": {"out": f"saw {note}"}}]}
    org.call(session, [*history, edit, result], said("assistant", f"{name} is written."), **fields)
    org.add("session_summaries", {"session_id": session, "document_id": session, "summary": f"Wrote {name}: {note}"})
    shop.commit({f"{name}.py": code})
    shop.push(session)
    shop.ci("passed")


def _conversation(session, note, now):
    transcript = Transcript(session, now=now)
    transcript.user(f"Look into {note} for me, please.")
    transcript.run(f"grep -r {session} .", f"notes.txt: {note}")
    transcript.edit(f"{session}.txt", "", f"what {session} found: {note}\n")
    transcript.assistant(f"That is all that {session} could find.")
    return transcript


def fork_of(transcript, session):
    lines = [line | {"sessionId": session} for line in transcript.lines]
    fork = replace(transcript, session_id=session, lines=lines, now=transcript.now + timedelta(minutes=5))
    fork.user(f"Go on, {session}.")
    fork.assistant(f"{session} goes on.")
    return fork


class Scene:
    """`files` has everything, and `without` all but the private session and its fork."""

    def __init__(self, folder):
        self.org = org = Organisation(folder / "org", "local")
        self.files, self.without = folder / "files", folder / "without"
        shop = org.repository("shop", "7")
        _shipped(org, shop, "session-plain", "nothing much")
        _shipped(org, shop, "session-text", TEXT)
        _shipped(org, shop, SESSION, f"the {PRIVATE} account", user_id=PERSON)
        self.private = _conversation(SESSION, f"the {PRIVATE} matter", org.now)
        org.wait(hours=1)
        _shipped(org, shop, "session-later", "little else")
        talks = [_conversation("session-talk", TEXT, org.now), self.private, fork_of(self.private, FORK)]
        bad = [{"session_id": "session-text", "note": TEXT}, {"session_id": SESSION, "note": PRIVATE}]
        written = {file.name: file.read_text() for file in org.write().iterdir()}
        written |= {f"{talk.session_id}.jsonl": talk.encode().decode() for talk in talks}
        written["inference_calls.jsonl"] += "".join(json.dumps(record) + "\n" for record in bad)
        for place, left_out in ((self.files, "(?!)"), (self.without, f'"({SESSION}|{FORK})"')):
            place.mkdir()
            for name, text in written.items():
                if kept := [line for line in text.splitlines(keepends=True) if not re.search(left_out, line)]:
                    (place / name).write_text("".join(kept))
        (folder / "text").write_text(f"{TEXT}\n")
        self.erasing = {"text": ("--text-file", folder / "text"), "session": ("--session", SESSION)}

    def ingest(self, store, place=None):
        store.objects.put_json(LOCAL_REMOTES, self.org.local_remotes)
        return ingest(store, [str(place or self.files)])


def publish(store, policy=None):
    build = Build(store, take_snapshot(store, find_policy(store, policy), refresh=True))
    finish(build)
    return build


def tables(store):
    """The rows of every table of a new build, without the revision that their provenance names."""
    build = publish(store)
    lines = {name: table_lines(store, name, lambda: build, None)[1] for name in TABLES}
    return {
        name: sorted(re.sub(r'quarantine_revision\\*": ?\d+', "", line) for line in each)
        for name, each in lines.items()
    }


def _decoded(key, content):
    yield key.encode()
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        yield repr(pq.ParquetFile(pa.BufferReader(content)).read().to_pylist()).encode()


def holding(objects, word):
    """The files that have a word in their name or their bytes, also with Parquet and gzip decoded."""
    keys = (entry.key for entry in objects.entries("", drafts=True))
    return [key for key in keys if any(word.encode() in part for part in _decoded(key, objects.get(key)))]
