"""Pairs of a better and a worse response to one request."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE, UNMENDED
from sediment_assets.chat.shapes import Exact, Flags, NoTools, Prompt, Response
from sediment_assets.chat.strict import Mapper
from sediment_assets.engine.table import Otherwise, Via
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, Derived, derived, sift, skipped
from sediment_assets.shapes.scalars import Id, OrgId, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.shapes.text import canonical
from sediment_assets.tables.fields import AttributionSource, Identity, ObservationIds, Stamped
from sediment_assets.tables.sessions import session_splits
from sediment_assets.tables.sessions.requests import FIDELITY
from sediment_assets.tables.training.conversations import PROMPTLESS
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import (
    METADATA,
    RECIPE,
    RECIPE_VERSION,
    SCHEMA_ID,
    SCHEMA_VERSION,
    SourceModel,
)
from sediment_assets.tables.training.labels import BAD_LABEL
from sediment_assets.tables.training.needs import a_repeated_request
from sediment_assets.tables.training.rivals import PREFERRED, DpoRecipe, labelled_calls
from sediment_assets.tables.training.screening import screened

PAIRS_PER_BUCKET = 3
SIDE = [
    "completion_id",
    "label_source",
    "repository_identity",
    "attribution_source",
    "session_commit_observation_ids",
    "confidence",
    "ci_reliability",
    "split",
    "failure",
]
SKIPS = {
    **BAD_LABEL,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    **UNMENDED,
    **PROMPTLESS,
    "no_label_source": "It lacks the table's evidence: a person's accept or refusal, or a clear CI verdict.",
    "identical_responses": "The better and the worse response are the same.",
    "bucket_capped": f"The request has more possible pairs than the {PAIRS_PER_BUCKET} that are taken.",
}
ORDER = ["request", "chosen_completion_id", "rejected_completion_id"]
SideSource = Annotated[AttributionSource | None, about("How that side was tied to its commit; null if abandoned.")]


class DPOProvenance(Shape, schema="training-rows/dpo-provenance/v1"):
    """What each side of a pair was derived under."""

    chosen: Annotated[Stamped, Stamp("5")]
    rejected: Annotated[Stamped, Stamp("5")]


class DPOMetadata(Shape, schema="training-rows/dpo-metadata/v4"):
    """Why one response is preferred to the other."""

    org_id: OrgId
    source_model: SourceModel
    chosen_completion_id: Id = about("The better call.")
    rejected_completion_id: Id = about("The worse call.")
    recipe_id: Annotated[DpoRecipe, RECIPE]
    recipe_version: Annotated[Literal[2], RECIPE_VERSION]
    chosen_label_source: Literal["explicit_accept", "resolved_ci_pass"] = about("What speaks for the better call.")
    rejected_label_source: Literal["explicit_reject", "resolved_ci_fail"] = about("What speaks against the worse one.")
    label_confidence: Share = about("The lower of the two sides' confidences.")
    ci_reliability: Share | None = about("The lower of their CI reliabilities; null if neither has a verdict.")
    confidence_margin: float = about("The chosen side's confidence less the rejected side's. It can be negative.")
    provenance: DPOProvenance = about("What the sides were derived under.")
    split: Literal["train", "eval"] = about("eval if either side's session is held out.")
    chosen_repository_identity: Identity
    rejected_repository_identity: Identity
    chosen_attribution_source: SideSource
    rejected_attribution_source: SideSource
    chosen_session_commit_observation_ids: ObservationIds
    rejected_session_commit_observation_ids: ObservationIds
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/dpo-pair/v4.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[4], SCHEMA_VERSION]
    prompt_exact: Annotated[Exact, Stored.EXTRA]
    flags: Annotated[Flags, Stored.EXTRA]


class DPOPair(Shape, schema="training-rows/dpo-pair/v4"):
    """Two responses of one model to one request, a better and a worse."""

    prompt: Prompt
    chosen: Response = about("The better response.")
    rejected: Response = about("The worse response.")
    tools: NoTools
    metadata: Annotated[DPOMetadata, METADATA]


def _bucketed(calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """The calls that may have a rival, with the text of their model and `request`, and its number as `bucket`."""
    calls = calls.filter(PREFERRED.n_unique().over("request_key") == 2)
    texts = messages.texts(calls["prompt"].explode())

    @cache
    def spelled(digest: bytes) -> str:
        message = json.loads(texts[digest])
        message["parts"] = [
            {key: value for key, value in part.items() if value is not None} for part in message["parts"]
        ]
        stated = {key: value for key, value in message.items() if value is not None}
        return json.dumps(stated, sort_keys=True, ensure_ascii=False)

    # These sort as the JSON text of the whole request would, in which an end comes after a further message.
    keys = ((model, *map(spelled, prompt), "~") for model, prompt in calls.select("source_model", "prompt").rows())
    requests = pl.Series(["\0".join(key).encode(errors="surrogatepass") for key in keys], dtype=pl.Binary)
    return calls.with_columns(request=requests, bucket=requests.rank("dense"))


def _side(calls: pl.DataFrame, side: str) -> pl.DataFrame:
    """The first calls of each bucket's pool. No later one can be in a pair that is taken."""
    said = [canonical(list(map(json.loads, texts))) for texts in calls["completion"].to_list()]
    columns = {
        side: pl.col("completion"),
        f"{side}_text": pl.lit(pl.Series(said, dtype=pl.String)),
        f"{side}s": pl.len().over("bucket"),
    }
    pool = calls.select("bucket", pl.col(SIDE).name.prefix(f"{side}_"), **columns).sort(f"{side}_completion_id")
    return pool.filter(pl.int_range(pl.len()).over("bucket") < PAIRS_PER_BUCKET)


def _pairs(calls: pl.DataFrame) -> pl.DataFrame:
    shared = calls.select(
        "session_id", "source_model", "request", "prompt", "tools", *FIDELITY, chosen_completion_id="completion_id"
    )
    pairs = _side(calls.filter(PREFERRED), "chosen").join(_side(calls.filter(~PREFERRED), "rejected"), on="bucket")
    pairs = pairs.join(shared, on="chosen_completion_id").sort(
        "bucket", "chosen_completion_id", "rejected_completion_id"
    )
    return pairs.filter(pl.int_range(pl.len()).over("bucket") < PAIRS_PER_BUCKET).with_columns(
        inference_call_id="chosen_completion_id",
        label_confidence=pl.min_horizontal("chosen_confidence", "rejected_confidence"),
        confidence_margin=pl.col("chosen_confidence") - pl.col("rejected_confidence"),
        ci_reliability=pl.min_horizontal("chosen_ci_reliability", "rejected_ci_reliability"),
        split=pl.when(rejected_split="eval").then("rejected_split").otherwise("chosen_split"),
    )


NO_RIVAL = Otherwise("no_rival", "The same model gave no response with the opposite label to the request.", "labels")


def _of_rivals(skips: pl.DataFrame, conversations: pl.DataFrame) -> pl.DataFrame:
    """The skip of a pair names its chosen call alone."""
    requests = conversations.select(CALL, "request_key")
    shared = skips.filter(pl.col("unit").is_in(["pair", "bucket"])).join(requests, on=CALL)
    return shared.drop(CALL).join(requests, on="request_key")


def _screened(rows: pl.DataFrame, rivals: pl.DataFrame) -> Derived:
    unfit, leaked = rivals.select(CALL, reason="unfit").explode("reason"), rivals.select(CALL, reason="leak")
    return screened(rows, [rivals], rivals, unfit, leaked.drop_nulls())


def no_session_on_both_sides(rows: pl.DataFrame, rivals: pl.DataFrame) -> Iterator[str]:
    """Each session keeps to its side of the split."""
    return session_splits.no_session_on_both_sides(rows, [rivals], rivals.select("session_id", "split").unique())


@training_table(
    DPOPair,
    scope="session",
    via={"rivals": Via("rivals", ["request_key"])},
    order=ORDER,
    screen=_screened,
    checks=[no_session_on_both_sides],
    key=["chosen_completion_id", "rejected_completion_id"],
    skips=SKIPS,
    mapper=Mapper,
    otherwise=[NO_RIVAL],
    shared_skips=_of_rivals,
    needs=[a_repeated_request],
)
def dpo_human(
    labels: pl.DataFrame,
    conversations: pl.DataFrame,
    rivals: pl.DataFrame,
    messages: Messages,
    *,
    recipe: DpoRecipe = "dpo_human",
) -> Derived:
    """Preference pairs: an accepted and a refused response of one model to the same request, three pairs at most."""
    calls, unlabelled = labelled_calls(labels, conversations, recipe)
    pairs = _pairs(_bucketed(rivals.filter(recipe_id=recipe), messages))
    capped = pairs.filter(pl.col("chosens").cast(pl.Int64) * pl.col("rejecteds") > PAIRS_PER_BUCKET)
    faults = pl.col("chosen_failure"), pl.col("rejected_failure")
    rows, declined = sift(pairs, "pair", *faults, identical_responses=pl.col("chosen_text") == pl.col("rejected_text"))
    named = pl.min(CALL).over("bucket")  # its number would depend on the other requests
    rows = rows.drop("chosen_text", "rejected_text").with_columns(recipe_id=pl.lit(recipe), bucket=named)
    skips = pl.concat([declined, skipped(capped.unique("bucket", keep="first"), "bucket", "bucket_capped")])
    own = pl.col(CALL).is_in(calls[CALL].implode())  # a pair is of its chosen call's session
    return derived(rows.filter(own), unlabelled, skips.filter(own))


dpo_outcome = dpo_human.twin(
    "dpo_outcome",
    "Preference pairs: one model's responses to the same request that passed and that failed CI, three pairs at most.",
    recipe="dpo_outcome",
)
