"""Which calls have a chat form, and their responses in it."""

import polars as pl

from sediment_assets.chat.lenient import LenientMapper, mapper_for
from sediment_assets.chat.strict import Mapper, Unmappable
from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import MessageRef, Messages, likenesses
from sediment_assets.frames import CALL, Derived, attach
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.requests import with_request

BATCH = 5000
_SAID = ["input_messages", "output_messages"]
PROMPTLESS = {"promptless": "The request has no message."}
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
    mapper: type[Mapper] = LenientMapper,
    batch_calls: int = BATCH,
    *,
    unique_ids: bool = False,
) -> pl.DataFrame:
    """The columns that every chat row has, and why the prompt or the whole call cannot be mapped, if so.

    `prompt` stays a list of message hashes. It grows with the square of a session, so its text is joined in last.
    """
    calls = calls.select(CALL, "session_id", "model", *_SAID)
    calls = calls.sort("session_id", pl.col("input_messages").list.len(), CALL)  # so that each continues the last
    mapped = []
    for batch in calls.select(_SAID).iter_slices(batch_calls):
        batch_mapper = mapper.of(messages, pl.concat(column.explode() for column in batch))
        batch_mapper.unique_ids = unique_ids
        mapped += [_mapped(batch_mapper, inputs, outputs) for inputs, outputs in batch.iter_rows()]
    return calls.hstack(pl.DataFrame(mapped, MAPPED, orient="row")).select(
        CALL,
        *MAPPED,
        source_model="model",
        prompt="input_messages",
        completion_id=CALL,
        tools=pl.lit([], pl.List(pl.String)),
    )


class Conversation(Shape):
    """Only the ids are there if the call is not stored."""

    session_id: str
    inference_call_id: str
    completion_id: str | None
    source_model: str | None
    request_key: int | None
    prompt: list[MessageRef] | None
    completion: list[str]
    tools: list[str]
    prompt_failure: str | None
    failure: str | None
    flags: list[str]
    prompt_exact: bool | None


@step(Conversation, scope="session")
def conversations(
    labels: pl.DataFrame,
    kept_labels: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """The chat form of each labelled call. Calls of one model whose requests say the same share a `request_key`."""
    rows = pl.concat([labels, kept_labels]).select("session_id", CALL).unique(CALL).sort("session_id", CALL)
    calls = inference_calls.join(rows, on=CALL, how="semi")
    mapped = map_calls(calls, messages, mapper_for(Mapper, upstream), unique_ids=upstream)
    request = pl.struct("source_model", likenesses(mapped["prompt"], messages))
    mapped = mapped.with_columns(request_key=request.hash().reinterpret(signed=True))
    rows = with_request(attach(rows, mapped.drop("prompt"), CALL), requests, session_tools)
    return Derived(rows.join(mapped.select(CALL, "prompt"), on=CALL, how="left", maintain_order="left"))
