"""What leaves the lakehouse under the policy key `redaction`."""

import json
import random
import string
from pathlib import Path

import polars as pl

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.publishing.redacting import Redactor
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.offered import tools_of
from sediment_assets.export.profiles.config import ConsumerConfig
from sediment_assets.export.profiles.files import PARQUET, TOKENISED, profiles_for, write_profile
from sediment_assets.export.profiles.preparation import Preparation
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.spans import MARKER

TOKEN = "ghp_" + "".join(random.Random(36).choices(string.ascii_letters + string.digits, k=36))


def test_a_result_keeps_the_id_of_its_call():
    result = {"type": "tool_call_response", "id": TOKEN, "result": TOKEN}
    assert json.loads(Redactor(None, RedactionPolicy())(json.dumps(result))) == result | {"result": MARKER}


def test_home_names_can_be_kept():
    text = f"{TOKEN} /home/ada"
    assert Redactor(None, RedactionPolicy(home_names=False))(text) == f"{MARKER} /home/ada"


def test_no_table_or_bundle_holds_them_and_attribution_still_sees_them(org, lake, tmp_path):
    api, code = org.repository("api"), "".join(f"price_{n} = fetch({n}, '{TOKEN}')\n" for n in range(9))
    for name, result, accepted in (("a", "failed", False), ("b", "passed", True)):
        text, prompt = code.replace("price", name), [said("user", f"Use {TOKEN} in /Users/lovelace/api")]
        call = org.call(
            name, prompt, wrote(name, f"/Users/lovelace/api/{name}.py", text), raw={"cwd": "/Users/lovelace"}
        )
        org.decide(call, accepted, raw={"note": TOKEN})
        api.commit({f"{name}.py": text})
        api.push(name)
        api.ci(result, reason=f"{TOKEN} expired")
    assert TOKEN in json.dumps(lake.shown("sft_curated", lake.build("sediment-0.6.1")))
    build = lake.publish("thorough")
    assert build.rows("edit_survivals")["surviving_share"].to_list() == [1]
    write_bundle(build, str(tmp_path / "bundle"))
    written = {file.name: file.read_text() for file in (tmp_path / "bundle").iterdir()}
    for name in TRAINING:
        table = pl.read_delta(generation_table(lake.store, build.snapshot.generation, name).uri)
        written[name] = f"{table.to_dicts()} {lake.shown(name, build)}"
    assert not [name for name, text in written.items() if TOKEN in text or "lovelace" in text]
    marked = {name for name, text in written.items() if MARKER in text}
    assert marked >= {"rlvr_rollouts", "rollouts.jsonl"}
    for name in ("sft_curated", "diff_sft_curated", "rlvr_tasks", "sft_shipped"):
        assert "redacted_answer" in build.skips(name)["reason"], name
    opened = open_bundle(lake.store, tmp_path / "bundle")
    for name in ("sft_curated", "diff_sft_curated", "rlvr_tasks", "rlvr_rollouts"):
        assert lake.shown(name, opened) == lake.shown(name, build)


def test_no_profile_holds_them_in_a_request_or_a_tool_definition(org, lake, tmp_path):
    api, code = org.repository("api"), "".join(f"price_{n} = fetch({n})\n" for n in range(9))
    call = org.call("s", [said("user", f"Use {TOKEN}")], wrote("t", "a.py", code))
    org.decide(call)
    tool = {"name": "Write", "description": f"Works in /Users/lovelace with {TOKEN}", "input_schema": {}}
    org.add("tool_definitions", {"definitions_id": "d", "raw": {"tools": [tool]}})
    org.add("tool_offers", {"definitions_id": "d"} | {key: call[key] for key in ("gateway_provider", "model_call_id")})
    api.commit({"a.py": code})
    api.push("s")
    api.ci("passed")
    build, written = lake.build(), {}
    for table in ("sft_shipped", "sft_curated", "nemo_gym_rollouts"):
        for profile in set(profiles_for(table)) - {TOKENISED}:
            out, preparation = tmp_path / table / profile, Preparation(tools_of(lake.store, build.snapshot))
            write_profile(build, table, profile, out, preparation, ConsumerConfig())
            read = (lambda file: str(pl.read_parquet(file).rows())) if profile == PARQUET else Path.read_text
            written[table, profile] = "".join(map(read, out.glob("*.parquet" if profile == PARQUET else "*.jsonl")))
    assert not [name for name, text in written.items() if TOKEN in text or "lovelace" in text or MARKER not in text]
    assert "Works in /Users/user" in written["sft_shipped", "hf-trl-sft-v1"]
