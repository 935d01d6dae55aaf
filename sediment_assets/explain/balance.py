"""What a training set's `train` rows say: their labels, their rewards, or the evidence that admitted them."""

import polars as pl

from sediment_assets.explain.finished import Finished
from sediment_assets.frames import field_of_each

SCORES = {
    "kto": pl.col("label"),
    "rlvr_rollouts": pl.col("reward_source") == "resolved_ci_pass",
    "nemo_gym_rollouts": pl.col("reward"),
    "outcome_rollouts": pl.col("outcome_reward"),
}
"""The sets that teach by the difference between rows, and so teach nothing if all score alike."""
SOURCES = ("eligibility_source", "label_source", "reward_source", "statement_source")
PULL = ["repo", "pr_number"]
REVIEWS_ASSUMED = (pl.col("outcome") == "merged_clean") & ~pl.col("reviews_known")


def train_rows(build: Finished, name: str) -> pl.LazyFrame:
    return build.scan(name).filter(split="train")


def scores(build: Finished, name: str) -> pl.DataFrame:
    """The `count` of rows by `score`, highest first, and by whether that is `assumed`."""
    rows, assumed = train_rows(build, name), pl.lit(False)
    if "pull_requests" in rows.collect_schema():
        unreviewed = build.scan("pr_outcomes").filter(REVIEWS_ASSUMED).select(PULL).collect().to_struct().implode()
        pull = pl.struct(pl.element().struct.field(*PULL))
        assumed = pl.col("pull_requests").list.eval(pull.is_in(unreviewed)).list.any()
    counts = rows.select(score=SCORES[name].cast(pl.Float64), assumed=assumed).group_by(pl.all()).agg(count=pl.len())
    return counts.sort("score", "assumed", descending=[True, False], nulls_last=True).collect()


def sources(build: Finished, name: str) -> dict[str, int]:
    """The rows by what admitted them, if the set says. Those of marked conversations count turns, by their mark."""
    columns = (rows := train_rows(build, name)).collect_schema()
    fields = {column: pl.col(column) for column in columns}
    if isinstance(metadata := columns.get("metadata"), pl.Struct):
        fields |= {field.name: pl.col("metadata").struct[field.name] for field in metadata.fields}
    found = [fields[source] for source in SOURCES if source in fields]
    if "marks" in columns:
        trained = pl.col("marks").list.filter(pl.element().struct["train"])
        rows, found = rows.select(trained), [field_of_each("marks", "reason").explode()]
    if not found:
        return {}
    counts = rows.select(source=found[0]).drop_nulls().group_by("source").len()
    return dict(counts.sort("len", "source", descending=[True, False]).collect().rows())
