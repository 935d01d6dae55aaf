"""Export a lakehouse's windows, and judge them by their decoded tokens and `sft_shipped`, with no code of the exporter.

python -m tests.trainers.audit_windows LAKEHOUSE [MAX_TOKENS]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from itertools import groupby, takewhile
from pathlib import Path

import polars as pl
from transformers import AutoTokenizer
from trl.chat_template_utils import qwen3_chat_template

from sediment_assets import load

TOKENIZER = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
TOKENIZER.chat_template = qwen3_chat_template
EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch")
CALL = re.compile(r"^<tool_call>\n(\{.*\})\n</tool_call>", re.MULTILINE)


def export(budget, folder):
    TOKENIZER.save_pretrained(folder / "tokenizer")
    flags = ["--profile", "tokens-v1", "--tokenizer", folder / "tokenizer", "--max-tokens", str(budget), "--json"]
    command = [sys.executable, "-c", "from sediment_assets.cli import main; main()", "export", "turns", *flags]
    report = json.loads(subprocess.run([*command, "--out", folder / "out"], check=True, stdout=subprocess.PIPE).stdout)
    return report, pl.read_parquet(folder / "out" / "*.parquet")


def said_by(message):
    return [call["function"] for call in message.get("tool_calls", ())]


def key(session, calls):
    return session, json.dumps([[call["name"], call["arguments"]] for call in calls], sort_keys=True)


def replaced_lines(call):
    """By the tools' own formats: Claude Code's `old_string`, and the lines that a patch keeps or removes."""
    arguments = call["arguments"]
    texts = [edit.get("old_string", "") for edit in arguments.get("edits") or [arguments] if isinstance(edit, dict)]
    patch = arguments.get("input", "") if call["name"] == "apply_patch" else ""
    texts += [line[1:] for line in patch.split("\n") if line[:1] in ("-", " ")]
    return {line.strip() for text in texts for line in text.split("\n")} - {""}


def lacking(call, text):
    return {
        line
        for line in replaced_lines(call)
        if line not in text and json.dumps(line, ensure_ascii=False)[1:-1] not in text
    }


def trained_turns(window):
    """The tool calls of each run of labels, and whether the tokens before each call show what it replaces."""
    before = ""
    for ignored, run in groupby(zip(window["input_ids"], window["labels"], strict=True), lambda pair: pair[1] == -100):
        text = TOKENIZER.decode([token if ignored else label for token, label in run])
        if not ignored:
            calls = [(json.loads(found[1]), before + text[: found.start()]) for found in CALL.finditer(text)]
            yield [call for call, _ in calls], not any(lacking(*each) for each in calls)
        before += text


@cache
def tokens_of(text):
    """Of a message or a tool, without the template's own words and without reasoning, so on the low side."""
    item = json.loads(text)
    parts = [item.get("content", ""), *(json.dumps(call, ensure_ascii=False) for call in said_by(item))]
    return len(TOKENIZER.encode("".join(parts) if "role" in item else text, verbose=False))


def why_not(row, budget):
    """Why a shipped call could not be trained, as far as its own row of `sft_shipped` tells."""
    prompt, calls = list(map(json.loads, row["prompt"])), said_by(json.loads(row["completion"][-1]))
    texts = [json.dumps(said_by(said), ensure_ascii=False) + said.get("content", "") for said in prompt]
    if any(lacking(call, "\n".join(texts)) for call in calls):
        return "what it replaces was never shown"
    places = {role: [at for at, said in enumerate(prompt) if said["role"] == role] for role in ("user", "assistant")}
    needed = {*places["user"][-1:], *range(max(places["user"] + places["assistant"]), len(prompt))}
    needed |= set(takewhile(lambda at: prompt[at]["role"] in ("system", "developer"), range(len(prompt))))
    for call in calls:
        for line in sorted(replaced_lines(call)):
            showing = {at for at, text in enumerate(texts) if line not in lacking(call, text)}
            needed |= set() if showing & needed else {min(showing, key=lambda at: len(texts[at]))}
    least = [*(row["prompt"][at] for at in needed), *row["completion"], *row["tools"]]
    print(row["metadata"]["completion_id"], "needs at least", tokens := sum(map(tokens_of, least)), "tokens")
    return "too long" if tokens > budget else "UNEXPLAINED"


def main(lakehouse, budget="32768"):
    os.environ["SEDIMENT_LAKEHOUSE"], budget = lakehouse, int(budget)
    with tempfile.TemporaryDirectory() as folder:
        report, windows = export(budget, Path(folder))
    trained, blind, edits = Counter(), 0, 0
    for window in windows.iter_rows(named=True):
        for calls, seen in trained_turns(window):
            trained[key(window["session_id"], calls)] += 1
            blind, edits = blind + (not seen), edits + sum(call["name"] in EDITS for call in calls)
    marks = load("sft_turns").frame()["marks"].explode().struct.unnest()
    reasons = dict(marks.filter(~pl.col("train")).select("inference_call_id", "reason").rows())
    marked = set(marks.filter("train")["inference_call_id"])
    shipped, missing, baseline = Counter(), Counter(), 0
    for row in (row for batch in load("sft_shipped", split="all").batches() for row in batch.to_pylist()):
        baseline += sum(map(tokens_of, row["prompt"] + row["completion"] + row["tools"]))
        shipped[name := key(row["session_id"], said_by(json.loads(row["completion"][-1])))] += 1
        if shipped[name] > trained[name]:
            call = row["metadata"]["completion_id"]
            missing[why_not(row, budget) if call in marked else f"not marked: {reasons.get(call)}"] += 1
    lengths = windows["input_ids"].list.len()
    with_loss = lengths.sum() - windows["labels"].list.count_matches(-100).sum()
    faults = {
        "windows over budget": (lengths > budget).sum(),
        "shipped calls trained more often than they were made": sum(trained[name] > shipped[name] for name in shipped),
        "shipped calls that fit and are not trained": missing["UNEXPLAINED"],
        "trained edits that lack the text that they replace": blind,
    }
    print(f"{windows.height} windows, {lengths.sum():,} tokens, {with_loss / lengths.sum():.1%} with loss")
    print(f"sft_shipped: {baseline:,} tokens, {baseline / lengths.sum():.1f} times as many")
    print(f"shipped calls: {shipped.total() - missing.total()} of {shipped.total()} trained; others: {dict(missing)}")
    print(f"marked turns: {trained.total()} of {marks['train'].sum()} trained; skipped: {report['skipped']}")
    print(f"edits trained: {edits}")
    print(faults)
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
