"""The labelled calls whose request another such call sent too. A pair's two sides may be of any sessions."""

from typing import Literal, get_args

import polars as pl

from sediment_assets.chat.faults import FAULTS
from sediment_assets.engine.table import Via, step
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, sift
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import AttributionSource, RepositoryIdentity, Split
from sediment_assets.tables.training.conversations import Conversation
from sediment_assets.tables.training.labels import ambiguities, consistent

DpoRecipe = Literal["dpo_human", "dpo_outcome"]
PREFERRED = pl.col("label_source").is_in(["explicit_accept", "resolved_ci_pass"])


def _label_source(recipe: DpoRecipe) -> pl.Expr:
    branch, verdict, clean = pl.col("branch"), pl.col("verdict"), ~pl.col("suspected_flake")
    if recipe == "dpo_human":
        branch = pl.when("partly_refused").then(pl.lit("explicit_reject")).otherwise(branch)
        return pl.when(branch.is_in(["explicit_accept", "explicit_reject"])).then(branch)
    return first_reason(resolved_ci_pass=clean & (verdict == "passed"), resolved_ci_fail=clean & (verdict == "failed"))


def labelled_calls(labels: pl.DataFrame, conversations: pl.DataFrame, recipe: DpoRecipe) -> Derived:
    """Each call that can be a side of the recipe's pairs, with the `label_source` that says which."""
    failure, unlabelled = pl.col("failure"), pl.col("label_source").is_null()
    labels, conflicts = consistent(labels.join(conversations, on=CALL, how="semi"))
    admitted, refused = sift(
        labels.join(conversations.drop("session_id"), on=CALL).with_columns(label_source=_label_source(recipe)),
        "completion",
        first_reason(inference_call_not_found=pl.col("prompt").is_null()),
        first_reason(promptless=pl.col("prompt").list.len() == 0, model_absent=pl.col("source_model").is_null()),
        pl.when(~failure.is_in(list(FAULTS))).then(failure),  # a fault counts against each pair that the call is in
    )
    kept = admitted.sort(~unlabelled, "confidence", "rank").unique(CALL, keep="last")
    flaky = unlabelled & pl.col("verdict").is_not_null() & (recipe == "dpo_outcome")
    short = pl.when(PREFERRED).then("shortfall")
    calls, undecided = sift(kept, "call", short, unreliable_ci_resolution=flaky, no_label_source=unlabelled)
    return derived(calls, conflicts, refused, ambiguities(kept, "call"), undecided)


class RequestKey(Shape):
    session_id: str
    request_key: int


@step(RequestKey, scope="session")
def request_keys(conversations: pl.DataFrame) -> pl.DataFrame:
    """The request of each labelled call, which is all that must be compared across sessions."""
    return conversations.select(*RequestKey.model_fields).drop_nulls()


class Rival(Conversation):
    recipe_id: DpoRecipe
    label_source: str
    split: Split
    confidence: float | None
    ci_reliability: float | None
    repository_identity: RepositoryIdentity | None
    attribution_source: AttributionSource | None
    session_commit_observation_ids: list[str]
    unfit: list[str] = about("Its reasons in `unfit_calls`.")
    leak: str | None = about("Its reason in `leaked_calls`.")


@step(Rival, scope="session", via={"request_keys": Via("request_keys", ["request_key"])})
def rivals(
    labels: pl.DataFrame,
    conversations: pl.DataFrame,
    request_keys: pl.DataFrame,
    unfit_calls: pl.DataFrame,
    leaked_calls: pl.DataFrame,
) -> pl.DataFrame:
    """For each recipe, the labelled calls whose request was repeated, with all that a pair of another session needs."""
    repeated = conversations.join(request_keys.filter(pl.col("request_key").is_duplicated()), "request_key", "semi")
    if repeated.is_empty():
        return schema_of(Rival).to_frame()
    rows = pl.concat(
        labelled_calls(labels, repeated, recipe).rows.with_columns(recipe_id=pl.lit(recipe))
        for recipe in get_args(DpoRecipe)
    )
    rows = attach(rows.sort("session_id", CALL, "recipe_id"), leaked_calls.select(CALL, leak="reason"), CALL)
    return attach(rows, unfit_calls.group_by(CALL).agg(unfit="reason"), CALL)
