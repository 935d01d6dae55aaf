"""Which sessions worked on each pull request."""

from typing import Annotated, Literal, get_args

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, EDGE, Derived
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.outcomes.reported_pulls import PULL, PullId
from sediment_assets.tables.outcomes.tickets import ORIGIN

LinkKind = Literal["opened", "commit", "origin_session_id", "edit", "similarity", "ticket"]
"""Strongest first."""
Link = Annotated[
    LinkKind,
    about(
        "The strongest tie: the session `opened` it, an observed `commit`, an `origin_session_id` in the description, "
        "a commit matched to an `edit` or by `similarity`, or a `ticket` that names the session or is in its summary."
    ),
]

PAIR = [*PULL, "session_id"]
_BY_GIT_REVERT = '^(?:Revert|Reapply) "'
_UUID = r"(?i)^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


def _by_origin(described: pl.DataFrame, known: pl.Series, link: LinkKind) -> pl.DataFrame:
    """A template's placeholder is neither a UUID nor a session that some fact names."""
    session = pl.col("session_id")
    lines = described.with_columns(session_id=pl.col("body").str.extract_all(ORIGIN)).explode("session_id")
    named = lines.with_columns(session.str.extract(ORIGIN))
    is_known = session.is_in(known.filter(known.is_in(named["session_id"].implode())).implode())
    rows = named.filter(is_known | session.str.contains(_UUID))
    return rows.with_columns(pl.when(is_known).then(session).otherwise(session.str.to_lowercase()), link=pl.lit(link))


def _matched(linked_commits: pl.DataFrame, commit_log: pl.DataFrame, reverts: pl.DataFrame) -> pl.DataFrame:
    """A merge repeats the lines of all that it brings in, and a revert may bring back anybody's."""
    edits = linked_commits.filter("edited").select(*EDGE, link=pl.lit("edit"))
    alike = linked_commits.filter("alike").select(*EDGE, link=pl.lit("similarity"))
    said = commit_log.filter((pl.col("parents").list.len() > 1) | pl.col("message").str.contains(_BY_GIT_REVERT))
    repeats = pl.concat([said.select(COMMIT), reverts.select(COMMIT)])
    return pl.concat([edits, alike]).join(repeats, on=COMMIT, how="anti")


class KnownSession(Shape):
    session_id: str


@step(KnownSession, scope="org")
def known_sessions(
    session_sides: pl.DataFrame, summary_mentions: pl.DataFrame, noted_sessions: pl.DataFrame
) -> pl.DataFrame:
    """Each session that has a call or a summary, or is noted on a commit."""
    named = (rows.select("session_id") for rows in (session_sides, summary_mentions, noted_sessions))
    return pl.concat(named).unique().sort("session_id")


class SessionLink(PullId):
    session_id: str
    link: LinkKind
    commit_shas: list[str]
    tickets: list[int]
    summary_ids: list[str]
    ticket_version_ids: list[str]


@step(SessionLink, scope="repository")
def session_links(
    landings: pl.DataFrame,
    linked_commits: pl.DataFrame,
    commit_log: pl.DataFrame,
    reverts: pl.DataFrame,
    opened_pulls: pl.DataFrame,
    origin_tickets: pl.DataFrame,
    session_tickets: pl.DataFrame,
    known_sessions: pl.DataFrame,
    rewards_policy: RewardsPolicy,
    upstream: Upstream,
) -> Derived:
    """Each session and pull request, with their strongest `link`. A guess counts only where nothing is known."""
    edges = [linked_commits.filter("noted").select(*EDGE, link=pl.lit("commit"))]
    if not upstream:
        edges.append(_matched(linked_commits, commit_log, reverts))
    held = landings.select(*PULL, commit_sha=pl.concat_list("commit_shas", "earlier_shas")).explode("commit_sha")
    known = known_sessions["session_id"]
    links = [
        pl.concat(edges).join(held, on=COMMIT),
        opened_pulls.with_columns(link=pl.lit("opened")),
        _by_origin(landings.select(*PULL, "body"), known, "origin_session_id"),
        _by_origin(origin_tickets.filter(rewards_policy.ticket_links), known, "ticket"),
        session_tickets.filter(rewards_policy.ticket_links).with_columns(link=pl.lit("ticket")),
    ]
    rank = pl.col("link").cast(pl.Enum(get_args(LinkKind))).to_physical()
    is_guess = pl.col("link").is_in(["similarity", "ticket"])
    strongest = pl.concat(links, how="diagonal").filter(
        rank == pl.when(is_guess).then(rank.min().over(PULL)).otherwise(rank.min().over(PAIR))
    )
    cited = ("commit_sha", "ticket", "summary_id", "ticket_version_id")
    evidence = {f"{name}s": pl.col(name).drop_nulls().unique().sort() for name in cited}
    return Derived(strongest.group_by(*PAIR, "link").agg(**evidence).sort(PAIR))
