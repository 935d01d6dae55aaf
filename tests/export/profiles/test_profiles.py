import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sediment_assets import load
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.export.profiles.entries import digest
from sediment_assets.export.profiles.files import TOKENISED, profiles_for
from tests.export.profiles.chats import PLAIN, learnt, tokenizer_with

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERSATIONS = {
    "sft_turns": ["turns"],
    "sft_trajectories": ["trajectories"],
    "sft_repairs": ["sft", "--recipe", "sft_repairs"],
}


@pytest.fixture
def export(demo, sediment, tmp_path):
    def run(table, profile, *flags):
        report = sediment("export", "table", table, "--profile", profile, "--out", out, *flags, "--json").json
        data, evidence = (
            [json.loads(line) for file in sorted(out.glob(f"{stem}*.jsonl")) for line in file.read_bytes().splitlines()]
            for stem in ("data", "evidence")
        )
        return report, list(zip(data, evidence, strict=True))

    out = tmp_path / "out"
    return run


@pytest.fixture
def tokenizer(tmp_path):
    tokenizer_with(PLAIN).save_pretrained(tmp_path / "tokenizer")
    return tmp_path / "tokenizer"


def marked_turns(table):
    messages = map(json.loads, load(table).frame()["completion" if table == "sft_repairs" else "messages"].explode())
    return [said for said in messages if said["role"] == "assistant" and said.get("train", True)]


def awkward(rows):
    return next(row for row in rows if row[1]["metadata"]["completion_id"] == "awkward")


def test_a_digest_is_that_of_compact_json():
    assert digest({"prompt": [{"role": "user", "content": "é"}]}).startswith("b816d13a0ceceb990525adf1014a6515")


@pytest.mark.parametrize(
    ("table", "profile"), [(table, name) for table in TRAINING for name in profiles_for(table) if name != TOKENISED]
)
def test_every_row_is_written_or_counted(demo, export, tmp_path, table, profile):
    report, rows = export(table, profile)
    by_turn = profile == "hf-trl-sft-v1" and table in CONVERSATIONS
    expected = len(marked_turns(table)) if by_turn else demo.rows(table).height
    assert report["rows"] + sum(report["skipped"].values()) == expected
    assert (tmp_path / "out" / "card.md").exists() == (report["rows"] > 0)
    assert all(digest(data) == evidence["row_sha256"] for data, evidence in rows)
    assert report["rows"] == len(rows) + sum(pq.read_table(file).num_rows for file in tmp_path.glob("out/*.parquet"))
    for name, file in report["files"].items():
        assert hashlib.sha256((tmp_path / "out" / name).read_bytes()).hexdigest() == file["sha256"]


def test_trl_rows_keep_arguments_and_gain_tools(export):
    data, evidence = awkward(export("kto", "hf-trl-kto-v1", "--developer-as-system")[1])
    [reply], [tool] = data["completion"], data["tools"]
    assert (reply["reasoning_content"], reply["tool_calls"][0]["function"]["arguments"]["id"]) == (
        "Lower the rate.",
        2**63,
    )
    assert (tool["type"], list(tool["function"])) == ("function", ["name", "parameters"])
    assert [message["role"] for message in data["prompt"][:3]] == ["system", "system", "user"]
    assert (data["label"], evidence["tool_definitions"]) == (True, "captured")


def test_parquet_holds_json_messages_and_typed_metadata(export, tmp_path):
    report, _ = export("kto", "parquet-v1", "--reasoning-key", "thinking")
    assert report["skipped"] == {"integer_too_large": 1}
    table = pq.read_table(sorted(tmp_path.glob("out/*.parquet")))
    assert table.schema.field("prompt").type.value_type == pa.json_()
    [row] = [row for row in table.to_pylist() if row["metadata"]["completion_id"] == "awkward"]
    assert json.loads(row["completion"][0]).keys() == {"role", "content", "thinking", "tool_calls"}
    assert len(row["tools"]) == 1


def test_a_long_row_is_fitted_and_says_so(export, tokenizer):
    report, rows = export("kto", "hf-trl-kto-v1", "--tokenizer", tokenizer, "--max-tokens", 1200)
    data, _ = awkward(rows)
    assert 900 < data["tokens"] <= 1200 >= report["diagnostics"]["tokens"]["max"]
    assert (data["dropped_turns"], len(data["prompt"])) == (4, 7)
    assert report["diagnostics"]["rows_shortened"] == sum(data["dropped_turns"] > 0 for data, _ in rows)


def test_a_template_that_drops_tool_calls_gets_no_row_with_one(demo, export):
    report, rows = export("sft_shipped", "hf-trl-sft-v1", "--tokenizer", TOKENIZER)
    assert (rows, report["skipped"]) == ([], {"template_drops_tool_calls": demo.rows("sft_shipped").height})


@pytest.mark.parametrize("table", CONVERSATIONS)
def test_tokens_carry_loss_on_the_marked_turns(demo, sediment, tokenizer, tmp_path, caplog, table):
    flags = ["--profile", TOKENISED, "--tokenizer", tokenizer, "--max-tokens", 4000]
    report = sediment("export", *CONVERSATIONS[table], "--out", "out", *flags, "--json").json
    rows = pq.read_table(sorted(tmp_path.glob("out/*.parquet"))).to_pylist()
    runs = learnt(tokenizer_with(PLAIN), rows)
    assert len(runs) == len(marked_turns(table)) - len(report["diagnostics"]["skipped_turns"]) > 0
    assert not any("<|user|>" in run or "<|tool|>" in run for run in runs)
    assert {"messages", "tools"}.isdisjoint(rows[0])
    assert f"exporting {table}: 1 of" in caplog.text


@pytest.mark.parametrize("command", ["sft", "diff-sft", "dpo", "kto"])
def test_each_export_takes_a_budget(demo, sediment, tokenizer, command):
    report = sediment("export", command, "--out", "out", "--tokenizer", tokenizer, "--max-tokens", 4000, "--json").json
    assert 0 < report["diagnostics"]["tokens"]["max"] <= 4000


def test_a_swe_bench_task_is_its_configuration_and_its_patch(demo, export, swe_config):
    report, [(task, _)] = export("swe_bench_tasks", "swe-bench-tasks-v1", "--consumer-config", swe_config)
    assert task["patch"].startswith("diff --git")
    assert report["skipped"] == {"task_not_configured": demo.rows("swe_bench_tasks").height - 1}


def test_a_nemo_gym_rollout_says_each_thing_once(export):
    _, rows = export("nemo_gym_rollouts", "nemo-gym-rollouts-v1")
    data = max((data for data, _ in rows), key=lambda data: len(data["response"]["output"]))
    assert [item["role"] for item in data["responses_create_params"]["input"]][-1] == "user"
    assert [item["type"] for item in data["response"]["output"]] == ["function_call", "function_call_output", "message"]


MISTAKES = {
    "must be one of": ["dpo", "--profile", "hf-trl-sft-v1"],
    "not a training table": ["table", "skips"],
    "needs a tokenizer": ["table", "kto", "--max-tokens", "9"],
    "needs --tokenizer": ["turns", "--profile", "tokens-v1"],
    "supervised examples": ["kto", "--tokenizer", ".", "--no-reasoning-loss"],
    "weighs whole messages": ["sft", "--profile", "openai-chat-v1", "--no-reasoning-loss"],
    "takes no tokenizer": ["recovery", "--tokenizer", "."],
    "cannot be loaded": ["table", "kto", "--tokenizer", "."],
    "bad.json: nemos: Extra": [
        "rlvr",
        "--target",
        "nemo-gym",
        "--profile",
        "nemo-gym-rollouts-v1",
        "--consumer-config",
        "bad.json",
    ],
    "not empty": ["sft", "--profile", "fireworks-sft-v1", "--out", "."],
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_is_named(demo, sediment, tmp_path, said):
    (tmp_path / "bad.json").write_text('{"nemos": {}}')
    command, *flags = MISTAKES[said]
    ran = sediment("export", command, "--out", "out", *flags)
    assert ran.code
    assert said in " ".join(ran.err.replace("│", "").split())
