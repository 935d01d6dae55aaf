"""Which calls have a chat form, and their responses in it."""

import polars as pl

from sediment_assets.contracts.services import Messages
from sediment_assets.derive.frames import Derived
from sediment_assets.exports.chat import Mapper, Unmappable

BATCH = 5000
MAPPED = pl.Schema({"completion": pl.List(pl.String), "prompt_failure": pl.String(), "failure": pl.String()})


def _mapped(mapper: Mapper, inputs: list[bytes], outputs: list[bytes]) -> tuple[list[str], str | None, str | None]:
    try:
        prompt = mapper.prompt(inputs)
    except Unmappable as error:
        return [], str(error), str(error)
    try:
        completion = mapper.completion(outputs, prompt)
    except Unmappable as error:
        return [], prompt.fault, str(error)
    return completion.texts, prompt.fault, prompt.fault or completion.fault


def map_calls(calls: pl.DataFrame, messages: Messages, mapper: type[Mapper] = Mapper) -> pl.DataFrame:
    """The columns that every chat row has, and why the prompt or the whole call cannot be mapped, if so.

    `prompt` stays a list of message hashes. It grows with the square of a session, so its text is joined in last.
    """
    calls = calls.sort("session_id", "inference_call_id")
    mapped = []
    for batch in calls.select("input_messages", "output_messages").iter_slices(BATCH):
        hashes = pl.concat([batch["input_messages"].explode(), batch["output_messages"].explode()])
        batch_mapper = mapper.of(messages, hashes)
        mapped += [_mapped(batch_mapper, inputs, outputs) for inputs, outputs in batch.iter_rows()]
    rows = calls.select("inference_call_id", source_model="model", prompt="input_messages")
    rows = rows.hstack(pl.DataFrame(mapped, MAPPED, orient="row"))
    return rows.with_columns(completion_id="inference_call_id", tools=pl.lit([], pl.List(pl.String)))


def conversations(attributed_completions: pl.DataFrame, inference_calls: pl.DataFrame, messages: Messages) -> Derived:
    """The chat form of each attributed call."""
    return Derived(
        map_calls(inference_calls.join(attributed_completions, on="inference_call_id", how="semi"), messages)
    )
