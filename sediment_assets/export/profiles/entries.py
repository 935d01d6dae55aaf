"""Each profile of JSON Lines: which tables it takes, and what it makes of one of their rows."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from sediment_assets.chat.faults import first_fault
from sediment_assets.chat.strict import Unmappable
from sediment_assets.engine.publishing.cleaning import Cleaner
from sediment_assets.export.profiles import hosts, responses
from sediment_assets.export.profiles.config import ConsumerConfig
from sediment_assets.export.profiles.preparation import LENGTHS, Preparation
from sediment_assets.export.tasks.scripts import swe_bench_instance
from sediment_assets.facts.messages import Messages
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import canonical


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value, ascii_only=False).encode(errors="surrogatepass")).hexdigest()


class Entry(NamedTuple):
    data: Row
    prompt: Any
    """What must not be on both sides of the holdout."""
    evidence: Row


@dataclass(frozen=True)
class Context:
    preparation: Preparation
    config: ConsumerConfig
    calls: pl.DataFrame
    messages: Callable[[], Messages]
    published: Callable[[], pl.DataFrame]
    """Gives the table's rows with the columns that their JSON lacks."""

    @cached_property
    def verified(self) -> dict[str, Row]:
        """The rows of `swe_bench_tasks` that have their tests, by id."""
        return {row["instance_id"]: row for row in self.published().drop_nulls("recipe").iter_rows(named=True)}

    @cached_property
    def config_digest(self) -> str:
        return digest(self.config.model_dump())


def _chat(shape: Callable[[Row], Row], row: Row, context: Context) -> Iterator[Entry]:
    for chat in context.preparation.rows(row):
        origins = (
            flag.removeprefix("tools_") for flag in row["metadata"].get("flags", ()) if flag.startswith("tools_")
        )
        evidence = {"tool_definitions": next(origins, "captured") if chat["tools"] else "absent"}
        evidence |= {name: chat[name] for name in (*LENGTHS, "trained_turns") if name in chat}
        try:
            yield Entry(shape(chat), row.get("prompt", row.get("messages")), evidence)
        except Unmappable as reason:
            context.preparation.skipped[str(reason)] += 1


def _task(row: Row, context: Context) -> Iterator[Entry]:
    if (task := context.config.tasks.get(row["instance_id"])) is None:
        if (verified := context.verified.get(row["instance_id"])) is None:
            raise Unmappable("task_not_configured")
        data = swe_bench_instance(verified | row)
        yield Entry(data, data["problem_statement"], {"task_configuration_source": "verified"})
        return
    if (task.repo, task.base_commit) != (row["repo"], row["base_commit"]):
        raise Unmappable("task_configured_for_another_commit")
    evidence = {"task_configuration_source": "operator", "captured_first_user_message": row["problem_statement"]}
    data = task.model_dump() | {"instance_id": row["instance_id"], "patch": row["patch"]}
    yield Entry(data, task.problem_statement, evidence | {"configuration_digest": context.config_digest})


def _segment_calls(ids: list[str], context: Context) -> list[Row]:
    calls = pl.DataFrame({"inference_call_id": ids}).join(context.calls, on="inference_call_id", maintain_order="left")
    said = pl.col("input_messages").list.len() + pl.col("output_messages").list.len()
    calls = calls.with_columns(
        input=pl.col("input_messages").list.slice(said.shift(fill_value=0)), output="output_messages"
    )
    calls, messages = calls.drop("input_messages", "output_messages"), context.messages()
    calls = messages.rows(calls) if isinstance(messages, Cleaner) else calls
    texts = messages.texts(pl.concat([calls["input"].explode(), calls["output"].explode()]))
    return [
        call | {side: [json.loads(texts[key]) for key in call[side]] for side in ("input", "output")}
        for call in calls.iter_rows(named=True)
    ]


def _rollout(row: Row, context: Context) -> Iterator[Entry]:
    ids = [turn["inference_call_id"] for turn in row["response"]["turns"]]
    calls, given = _segment_calls(ids, context), context.config.nemo
    offered = (tool["function"] for tool in context.preparation.offered.get(ids[0], ()))
    tools = [{"type": "function", "parameters": None, "strict": None} | function for function in offered]
    settings = given.model_dump() if given else {"parallel_tool_calls": True, "tool_choice": "auto", "tools": tools}
    evidence = {
        "inference_call_ids": ids,
        "created_at_source_call_id": ids[0],
        "response_configuration_source": "operator" if given else "defaults",
        "configuration_digest": context.config_digest,
        "readable_reasoning_mapping": "reasoning text is given as a summary",
        "native_output_messages": [call["output"] for call in calls],
    }
    data = responses.rollout(row, calls, settings)
    if fault := first_fault(calls):
        raise Unmappable(fault)
    yield Entry(data, calls[0]["input"], evidence)


class Profile(NamedTuple):
    columns: tuple[set[str], ...]
    """A table suits it if its columns, apart from `tools`, `marks` and `metadata`, are one of these."""
    entries: Callable[[Row, Context], Iterator[Entry]]


SFT, DPO, KTO = (
    ({"prompt", "completion"}, {"messages"}),
    ({"prompt", "chosen", "rejected"},),
    ({"prompt", "completion", "label"},),
)
PROFILES = {
    "hf-trl-sft-v1": Profile(SFT, partial(_chat, dict)),
    "hf-trl-dpo-v2": Profile(DPO, partial(_chat, dict)),
    "hf-trl-kto-v1": Profile(KTO, partial(_chat, dict)),
    "fireworks-sft-v1": Profile(SFT, partial(_chat, hosts.fireworks_sft)),
    "fireworks-dpo-v2": Profile(DPO, partial(_chat, hosts.fireworks_dpo)),
    "openai-chat-v1": Profile(SFT + DPO, partial(_chat, hosts.openai_chat)),
    "swe-bench-tasks-v1": Profile(({"instance_id", "repo", "base_commit", "problem_statement", "patch"},), _task),
    "nemo-gym-rollouts-v1": Profile(({"responses_create_params", "response", "reward"},), _rollout),
}
