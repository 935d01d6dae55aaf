import json

import pytest

from sediment_assets.demo.organisation import Organisation, said, wrote
from sediment_assets.demo.story import plant
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.files import ingest
from sediment_resources.settings import Settings

SCHEMA = {"type": "object", "properties": {"content": {"type": "string"}}}


def _awkward_session(org):
    """A session with reasoning, a developer message, offered tools, and arguments that parsers tend to change."""
    history = [said("system", "Be brief."), said("developer", "Use tabs."), said("user", "Tune it.")]
    for step in range(6):
        result = {"type": "tool_call_response", "id": f"step-{step}", "result": "word " * 50}
        history += [wrote(f"step-{step}", "tune.py", "pass\n"), {"role": "tool", "parts": [result]}]
    reply = wrote("last", "tune.py", "é = 1\n")
    reply["parts"][0]["arguments"] |= {"rate": 0.3, "tiny": 1e-12, "id": 2**63, "day": "2026-01-01", "none": None}
    reply["parts"].insert(0, {"type": "reasoning", "content": "Lower the rate."})
    org.decide(call := org.call("awkward", history, reply, inference_call_id="awkward", model_call_id="awkward"))
    tools = [{"name": "Write", "input_schema": SCHEMA, "cache_control": {}}, {"type": "web_search", "name": "search"}]
    org.add("tool_definitions", {"definitions_id": "tools", "raw": {"tools": tools}})
    org.add(
        "tool_offers", {"definitions_id": "tools"} | {key: call[key] for key in ("gateway_provider", "model_call_id")}
    )
    (huge := wrote("huge", "big.py", "pass\n"))["parts"][0]["arguments"]["id"] = 2**70
    org.decide(org.call("huge", [said("user", "Go.")], huge, inference_call_id="huge", model_call_id="huge"))
    for decision in org.facts["developer_decisions"]:
        decision["decision_id"] = decision["session_id"]


@pytest.fixture(scope="session")
def demo_build(tmp_path_factory):
    """The demo and two more sessions, built once. Tests must not change it."""
    folder = tmp_path_factory.mktemp("consumers")
    plant(store := Store(Settings(lakehouse=str(folder / "lakehouse"), org_id=None, allowed_clone_hosts=[])))
    org, decided = Organisation(folder, store.org_id), store.facts().visible("developer_decisions").collect()
    org.now = decided["captured_at"].max()  # older edits that were never committed would count as abandoned
    _awkward_session(org)
    ingest(store, [str(org.write())])
    finish(build := Build(store, take_snapshot(store, active_policy(store), refresh=True)))
    return build


@pytest.fixture
def demo(demo_build, isolated, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", demo_build.store.objects.root)
    return demo_build


@pytest.fixture
def swe_config(demo, tmp_path):
    """What an operator would write for the demo's first task."""
    task = demo.rows("swe_bench_tasks").row(0, named=True)
    settings = {"repo": task["repo"], "base_commit": task["base_commit"], "problem_statement": "Add it.\u2028Now."}
    settings |= dict.fromkeys(["test_patch", "hints_text", "created_at", "environment_setup_commit"], "")
    settings |= {"version": "1", "FAIL_TO_PASS": ["test_it"], "PASS_TO_PASS": [], "image": "shop:latest"}
    settings |= {"log_parser": "parse_log_pytest", "eval_type": "pass_and_fail"}
    settings["eval_script"] = "echo '>>>>> Start Test Output'\npytest -rA\necho '>>>>> End Test Output'\n"
    (file := tmp_path / "config.json").write_text(json.dumps({"tasks": {task["instance_id"]: settings}}), "utf-8-sig")
    return file
