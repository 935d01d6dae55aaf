"""The commits whose ids git printed in a session."""

import json
import re
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.table import Via, step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, COMMIT, Derived, attach
from sediment_assets.policy.policy import LinksPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.git.branch_commits import PREFIX
from sediment_assets.tables.sessions.judged_edits import BATCH

DAY = 86_400
_COMMITS = r"(?s)\bgit\b.*(?:commit|cherry-pick|revert|rebase)"
_PRINTED = re.compile(r"\[(?:detached HEAD|[^\s\]]+)(?: \(root-commit\))? ([0-9a-f]{7,64})\] ")


def _printed(tool_id: str, texts: Iterator[str]) -> list[str]:
    parts = (part for text in texts if _PRINTED.search(text) for part in json.loads(text)["parts"])
    results = (part["result"] for part in parts if part["type"] == "tool_call_response" and part["id"] == tool_id)
    return [sha for result in results for sha in _PRINTED.findall(str(result))]


class PrintedSha(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    detail: str
    prefix: str


@step(PrintedSha, scope="session")
def printed_shas(
    replies: pl.DataFrame, turns: pl.DataFrame, messages: Messages, links_policy: LinksPolicy | None
) -> Derived:
    """What git printed when a call made a commit. The next turn's request holds that result."""
    calls = replies if links_policy and "printed_sha" in links_policy.kinds else replies.clear()
    tools = calls.select(CALL, "session_id", "observed_at", "tool_calls").explode("tool_calls")
    tools = tools.unnest("tool_calls").filter(pl.col("arguments").str.contains(_COMMITS)).drop("name", "arguments")
    answers = turns.select(CALL, answer=pl.col("new_messages").shift(-1).over("session_id")).drop_nulls()
    tools, shas = tools.join(answers, on=CALL, maintain_order="left"), []
    for batch in tools.select("id", "answer").iter_slices(BATCH):
        texts = messages.texts(batch["answer"].explode())
        shas += [_printed(tool_id, map(texts.__getitem__, hashes)) for tool_id, hashes in batch.iter_rows()]
    rows = tools.select(CALL, "session_id", "observed_at", detail=pl.Series(shas, dtype=pl.List(pl.String)))
    rows = rows.explode("detail").unique().sort("session_id", CALL, "detail")
    return Derived(rows.with_columns(prefix=pl.col("detail").str.head(PREFIX)))


class PrintedCommit(PrintedSha):
    repository: str | None
    commit_sha: str | None
    day: int | None


@step(PrintedCommit, scope="session", via={"branch_commits": Via("printed_shas", ["prefix"])})
def printed_commits(printed_shas: pl.DataFrame, branch_commits: pl.DataFrame) -> pl.DataFrame:
    """The commit behind each printed sha, or nulls. It could begin another's too, but hardly one of the same day."""
    short, sha = pl.col("detail"), pl.col("commit_sha")
    pairs = printed_shas.join(branch_commits.select(*COMMIT, "committed_at", "day", "prefix"), on="prefix")
    found = pairs.filter(
        sha.str.starts_with(short), (pl.col("committed_at") - pl.col("observed_at").dt.epoch("s")).abs() <= DAY
    )
    return attach(printed_shas, found, printed_shas.columns).sort("session_id", CALL, "detail", *COMMIT)
