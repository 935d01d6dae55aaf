"""Which calls have a chat form, and their responses in it."""

import polars as pl

from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.strict import Mapper, Unmappable
from sediment_assets.engine.services import Memo, Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import MessageRef, Messages
from sediment_assets.frames import Derived, attach
from sediment_assets.shapes.shape import Shape

BATCH = 5000
_SAID = ["input_messages", "output_messages"]
_KEY = ["inference_call_id", "said"]
"""A longer reading of a transcript may change what a call said."""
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


def map_calls(
    calls: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    mapper: type[Mapper] = LenientMapper,
    batch_calls: int = BATCH,
    *,
    unique_ids: bool = False,
) -> pl.DataFrame:
    """The columns that every chat row has, and why the prompt or the whole call cannot be mapped, if so.

    `prompt` stays a list of message hashes. It grows with the square of a session, so its text is joined in last.
    """
    calls = calls.select("inference_call_id", "session_id", "model", *_SAID).sort("session_id", "inference_call_id")
    calls = calls.with_columns(said=pl.struct(_SAID).hash().reinterpret(signed=True))

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        asked, mapped = attach(new, calls, _KEY), []
        for batch in asked.select(_SAID).iter_slices(batch_calls):
            batch_mapper = mapper.of(messages, pl.concat(column.explode() for column in batch))
            batch_mapper.unique_ids = unique_ids
            mapped += [_mapped(batch_mapper, inputs, outputs) for inputs, outputs in batch.iter_rows()]
        return new.hstack(pl.DataFrame(mapped, MAPPED, orient="row"))

    name = f"chats_of_{mapper.__name__}{'_with_unique_ids' * unique_ids}"
    found = memo(name, calls.select(_KEY), pl.Schema(calls[_KEY].schema | MAPPED), compute)
    return attach(calls, found, _KEY).select(
        "inference_call_id",
        *MAPPED,
        source_model="model",
        prompt="input_messages",
        completion_id="inference_call_id",
        tools=pl.lit([], pl.List(pl.String)),
    )


class Conversation(Shape):
    inference_call_id: str
    completion: list[str]
    prompt_failure: str | None
    failure: str | None
    source_model: str
    prompt: list[MessageRef]
    completion_id: str
    tools: list[str]
    flags: list[str]
    prompt_exact: bool | None


@step(Conversation, scope="org")
def conversations(
    labels: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: Upstream,
) -> Derived:
    """The chat form of each labelled call."""
    calls = inference_calls.join(labels, on="inference_call_id", how="semi")
    mapped = map_calls(calls, messages, memo, Mapper, unique_ids=upstream)
    return Derived(attach(mapped, requests.drop("definitions_id"), "inference_call_id"))
