"""Where each pull request stands, given all the states in which it was seen."""

import polars as pl

PULL = ["repository", "pr_number"]
_OF_THE_MOMENT = ("state", "closed_at")


def latest_states(states: pl.DataFrame) -> pl.DataFrame:
    """One row for each `repository` and pull request, with the `state_ids` of all its states, the latest last.

    A merge is final. Other states go by the forge's clock, or by their capture if the source left it out.
    What the latest state does not give comes from the last one that does.
    """
    ordered = states.sort(
        pl.col("state") == "merged", pl.coalesce("updated_at", "captured_at"), "captured_at", "state_id"
    )
    # Reviews that were supplied before the merge may have been followed by others.
    supplied = (pl.col("reviews_supplied") & (pl.col("state") == pl.col("state").last())).any()
    rows = ordered.group_by(PULL).agg(
        pl.exclude(*PULL, *_OF_THE_MOMENT, "reviews_supplied").last(ignore_nulls=True),
        pl.col(_OF_THE_MOMENT).last(),
        reviews_supplied=supplied,
        state_ids="state_id",
    )
    return rows.sort(PULL)
