"""The pull requests that only a clone's history tells of."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.tables.git.commit_log import Log
from sediment_assets.tables.git.wording import last_number, merged_number, subject_of


def merges_in_history(
    log: Log, reported: pl.DataFrame, chains: set[str], default: str | None
) -> Iterator[tuple[int, str]]:
    """The number and commit of each merge or squash that the forge did not report. `chains` landed those that it did.

    Issues and pull requests share their numbers. So `(#N)` is a ticket on the branch of another pull request, and
    also where the forge's list would have had N.
    """
    seen, issues = set(reported["pr_number"]), set(reported["closing_issues"].explode().struct["number"])
    listed = reported.filter(pl.col("state_ids").is_not_null())
    highest = listed.select(pl.max("pr_number")).item() or 0
    since = listed.select(pl.min_horizontal("created_at", "merged_at", "closed_at").min().dt.epoch("s")).item() or 0
    merged = {sha: merged_number(log.messages[sha]) for sha in log.landed}
    ending = {sha: last_number(subject_of(log.messages[sha])) for sha in log.landed}
    merges = (sha for sha in log.landed if log.is_merge(sha) and (sha in chains or merged[sha] or ending[sha]))
    on_branches = {held for sha in merges for held in log.brought_by(sha) - {sha}} - log.mainline
    # A cherry-pick repeats a subject, and a history that was merged in has numbers of its own.
    landed = sorted(
        log.landed.keys() - chains,
        key=lambda sha: (default not in log.landed[sha], not merged[sha], sha not in log.mainline, log.places[sha]),
    )
    for sha in landed:
        if (number := merged[sha] or ending[sha]) and number not in seen:
            is_ticket = sha in on_branches or number in issues or (number < highest and log.times[sha] >= since)
            if merged[sha] or not is_ticket:
                seen.add(number)
                yield number, sha
