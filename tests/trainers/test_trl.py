import json
import math
import re
from pathlib import Path

import datasets
import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from sediment_assets import load
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.export.profiles.ordering import shapes_first
from tests.export.profiles.chats import learnt
from tests.export.profiles.test_profiles import CONVERSATIONS, marked_turns

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_tutorial_takes_a_step(demo):
    exec("".join(examples("tutorial.md")), names := {})
    assert names["trainer"].state.global_step == 1
    assert 0 < names["trainer"].state.log_history[-1]["train_loss"] < math.inf


def test_the_example_in_the_docs_trains(sediment):
    assert sediment("demo").code == 0
    exec(examples("guides/training.md")[0], names := {})
    for trainer in ("sft", "dpo"):
        losses = [entry["loss"] for entry in names[trainer].state.log_history if "loss" in entry]
        print(trainer, len(names[trainer].train_dataset), "rows; losses", losses)
        assert all(map(math.isfinite, losses))
        assert losses[-1] < losses[0]


def arguments(messages):
    return [json.dumps(call["function"]["arguments"]) for message in messages for call in message.get("tool_calls", ())]


@pytest.mark.parametrize(("trainer", "config"), [(SFTTrainer, SFTConfig), (DPOTrainer, DPOConfig)])
def test_arguments_and_tools_reach_the_template_unchanged(demo, monkeypatch, trainer, config):
    rows = load("kto")
    dataset = rows.dataset().remove_columns("label")
    if trainer is DPOTrainer:
        dataset = dataset.rename_column("completion", "chosen").map(
            lambda row: {"rejected": [{"role": "assistant", "content": "No."}]}
        )
    tokenizer, seen, offered = AutoTokenizer.from_pretrained(MODEL), set(), []
    tokenizer.chat_template, render = qwen2_5_chat_template, PreTrainedTokenizerBase.apply_chat_template

    def watched(self, conversation, **options):
        seen.update(arguments(conversation))
        offered.extend(options.get("tools") or ())
        return render(self, conversation, **options)

    monkeypatch.setattr(PreTrainedTokenizerBase, "apply_chat_template", watched)
    trainer(MODEL, args=config("run", use_cpu=True, bf16=False), train_dataset=dataset, processing_class=tokenizer)
    stored = rows.frame().select("prompt", "completion").rows()
    assert seen == set(arguments(json.loads(text) for prompt, reply in stored for text in prompt + reply))
    assert any('"rate": 0.3, "tiny": 1e-12, "id": 9223372036854775808' in text for text in seen)
    assert any(str(2**70) in text for text in seen)
    assert offered[0]["function"]["name"] == "Write"


@pytest.mark.parametrize("table", TRAINING)
def test_every_table_is_a_dataset_and_its_parquet_loads_without_arguments(demo, sediment, tmp_path, table):
    rows = len(marked_turns(table)) if table in CONVERSATIONS else demo.rows(table).height
    assert len(load(table).dataset()) + len(load(table, split="eval").dataset()) == rows
    report = sediment("export", "table", table, "--out", tmp_path / table, "--json").json
    splits = datasets.load_dataset(str(tmp_path / table), cache_dir=tmp_path / "cache")
    assert sum(len(list(split)) for split in splits.values()) == report["rows"] > 0


@pytest.mark.parametrize("way", ["dataset", "dataset without a tokenizer", "tokens-v1", "parquet-v1", "hf-trl-sft-v1"])
@pytest.mark.parametrize("table", CONVERSATIONS)
def test_under_trls_defaults_only_marked_turns_carry_loss(demo, sediment, tmp_path, table, way):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = qwen2_5_chat_template
    if way.startswith("dataset"):
        dataset = load(table, split="train").dataset(tokenizer=tokenizer if way == "dataset" else None)
    else:
        tokenizer.save_pretrained("tokenizer")
        sediment("export", "table", table, "--profile", way, "--tokenizer", "tokenizer", "--out", "out")
        files = {"path": "json", "data_files": "out/data.train.jsonl"} if way == "hf-trl-sft-v1" else {"path": "out"}
        dataset = datasets.load_dataset(**files, cache_dir=tmp_path / "cache")["train"]
    config = SFTConfig("run", use_cpu=True, bf16=False, max_length=None)
    trainer = SFTTrainer(MODEL, config, train_dataset=dataset, processing_class=tokenizer)
    runs = learnt(tokenizer, trainer.train_dataset)
    assert 0 < len(runs) <= len(marked_turns(table))
    assert not any("<|im_start|>" in run or "<tool_response>" in run for run in runs)


def test_openai_lines_load_without_features(demo, sediment, tmp_path):
    sediment("export", "table", "sft_curated", "--profile", "openai-chat-v1", "--out", "out")
    file = tmp_path / "out" / "data.train.jsonl"
    loaded = datasets.load_dataset("json", data_files=str(file), cache_dir=tmp_path / "cache")["train"]
    assert list(loaded["messages"]) == [json.loads(line)["messages"] for line in file.read_bytes().splitlines()]


def test_a_long_file_loads_though_its_only_tools_come_last(tmp_path):
    rows = [{"prompt": [{"role": "user", "content": f"{n} " * 50_000}], "tools": []} for n in range(100)]
    rows.append(rows[-1] | {"tools": [{"type": "function", "function": {"name": "Write"}}]})
    rows = shapes_first(rows, lambda row: json.dumps(row).encode())
    (file := tmp_path / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert list(datasets.load_dataset("json", data_files=str(file), cache_dir=tmp_path / "cache")["train"]) == rows
