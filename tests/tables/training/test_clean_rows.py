"""Training rows hold no client's noise, work folder, name or address, whether read in Delta or from a bundle."""

import json

import polars as pl
import pytest

from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.publishing.publish import write_table
from sediment_assets.export.bundle.files import open_bundle, write_bundle

NAG = "<system-reminder>\nThe todo list is empty.\n</system-reminder>"
NOISE, ASKED, ANSWER = said("user", NAG), said("user", "Go."), said("assistant", "Done.")
CHATS = {
    "noise beside a request goes": ([NOISE, ASKED, NOISE, ANSWER, NOISE, ASKED], ["Go.", "Done.", "Go."]),
    "noise that alone was answered stays as a note": (
        [ASKED, ANSWER, NOISE, ANSWER, NOISE],
        ["Go.", *["Done.", "<client-note>The todo list is empty.</client-note>"] * 2],
    ),
    "an answer keeps a tag": ([ASKED, said("assistant", NAG)], ["Go.", NAG]),
}


@pytest.mark.parametrize(("messages", "expected"), CHATS.values(), ids=CHATS)
def test_a_conversation_stays_well_formed(messages, expected):
    texts = {bytes([place]): json.dumps(message) for place, message in enumerate(messages)}
    assert [json.loads(text)["content"] for text in LenientMapper(texts).prompt(texts).texts] == expected


def test_tables_and_exports_from_a_bundle_are_clean_and_agree(org, lake, tmp_path):
    api, folder = org.repository("api"), "/Users/quinn/trees/oslo"
    code = "".join(f"price_{n} = fetch({n})  # ask Quinn, qv@corp.io\n" for n in range(9))
    prompt = [
        said("system", f"Working directory: {folder}\nCurrent branch: quinn/prices"),
        said("user", "<turn_aborted>Stopped.</turn_aborted>"),
        said("user", f"{NAG}\nAs \x1b[1mRae Okoro\x1b[0m does in {folder}/a.py"),
    ]
    org.decide(org.call("s", prompt, wrote("t", f"{folder}/quinn/a.py", code)))
    org.add("session_repositories", {"session_id": "s", "host": "github.com", "repo": "acme/api"})
    api.commit({"quinn/a.py": code}, "Price\n\nCo-authored-by: Quinn Vale <qv@corp.io>")
    api.push("s")
    api.ci("passed")

    def in_delta(build, name):
        write_table(build, name)
        return str(pl.read_delta(generation_table(lake.store, build.snapshot.generation, name).uri).to_dicts())

    assert "Rae Okoro" in in_delta(lake.build(), "sft_shipped")
    api.commit({}, "Thank\n\nReviewed-by: Rae Okoro <rae@corp.io>")
    api.push()
    build = lake.build()
    written = {name: in_delta(build, name) for name in TRAINING if build.rows(name).height}
    assert written.keys() >= {"sft_shipped", "sft_turns", "rlvr_rollouts", "rlvr_tasks", "diff_sft_curated"}
    assert "As User does in /workspace/api/a.py" in written["sft_shipped"]
    assert "/workspace/api/user/a.py" in written["rlvr_rollouts"]
    for name, text in written.items():
        gone = ["oslo", "/Users", "corp.io", "Okoro", "todo", "turn_aborted", "u001b", '"parts": []']
        assert not [word for word in [*gone, *(["uinn"] if not name.endswith("_tasks") else [])] if word in text], name
    write_bundle(build, str(tmp_path / "bundle"))
    assert not [file for file in (tmp_path / "bundle").iterdir() if "corp.io" in file.read_text()]
    opened = open_bundle(lake.store, tmp_path / "bundle")
    for name in ("sft_shipped", "diff_sft_curated", "rlvr_tasks", "rlvr_rollouts"):
        ours, theirs = ([row | {"repo": None} for row in lake.shown(name, source)] for source in (build, opened))
        assert ours == theirs
    assert "quinn/prices" in str(build.messages.texts(build.rows("inference_calls")["input_messages"].explode()))
