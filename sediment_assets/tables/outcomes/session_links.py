"""Which sessions worked on each pull request."""

from typing import Annotated, Literal, get_args

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.repositories import name_in, names_of
from sediment_assets.frames import COMMIT, EDGE, Derived, derived, field_of_each, sift
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.shapes.shape import about
from sediment_assets.tables.git import wording
from sediment_assets.tables.outcomes.reported_pulls import PULL, PullId

LinkKind = Literal["commit", "origin_session_id", "edit", "similarity", "ticket"]
"""Strongest first."""
Link = Annotated[
    LinkKind,
    about(
        "The strongest tie: an observed `commit`, an `origin_session_id` in the description, a commit matched to an "
        "`edit` or by `similarity`, or a `ticket` that the session's summary names."
    ),
]

PAIR = [*PULL, "session_id"]
SKIPS = {"ambiguous_ticket": "Several repositories have the summary's ticket, and nothing tells which is meant."}
_ORIGIN = r"(?i)origin[ _-]session[ _-]id[*_ ]*:[\s*_`\"']*([a-z0-9](?:[\w.:-]*[a-z0-9])?)"
_BY_GIT_REVERT = '^(?:Revert|Reapply) "'
_UUID = r"(?i)^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
_TICKETS = pl.Schema({"repository": pl.String(), "pr_number": pl.Int64(), "ticket": pl.Int64()})
_MENTIONS = pl.Schema(dict.fromkeys(["session_id", "summary_id", "repo"], pl.String()) | {"ticket": pl.Int64()})


def _by_description(landings: pl.DataFrame, known: pl.Series) -> pl.DataFrame:
    """A template's placeholder is neither a UUID nor a session that some fact names."""
    session = pl.col("session_id")
    lines = landings.select(*PULL, session_id=pl.col("body").str.extract_all(_ORIGIN)).explode("session_id")
    named = lines.with_columns(session.str.extract(_ORIGIN))
    is_known = session.is_in(known.implode())
    rows = named.filter(is_known | session.str.contains(_UUID))
    return rows.with_columns(
        pl.when(is_known).then(session).otherwise(session.str.to_lowercase()), link=pl.lit("origin_session_id")
    )


def _matched(
    edit_survivals: pl.DataFrame, attributions: pl.DataFrame, commit_log: pl.DataFrame, reverts: pl.DataFrame
) -> pl.DataFrame:
    """A merge repeats the lines of all that it brings in, and a revert may bring back anybody's."""
    edits = edit_survivals.select(*EDGE, link=pl.lit("edit"))
    alike = attributions.filter(matched_by="tokens").select(*EDGE, link=pl.lit("similarity"))
    said = commit_log.filter((pl.col("parents").list.len() > 1) | pl.col("message").str.contains(_BY_GIT_REVERT))
    repeats = pl.concat([said.select(COMMIT), reverts.select(COMMIT)])
    return pl.concat([edits, alike]).join(repeats, on=COMMIT, how="anti")


class SessionTicket(PullId):
    session_id: str
    ticket: int
    summary_id: str


@step(SessionTicket, scope="document_id", skips=SKIPS)
def session_tickets(
    landings: pl.DataFrame,
    commit_log: pl.DataFrame,
    session_summaries: pl.DataFrame,
    session_repositories: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> Derived:
    """Each pull request whose commits carry `(#TICKET)`, and each session whose summary names that ticket."""
    latest = session_summaries.sort("captured_at", "summary_id").unique("document_id", keep="last")
    said = [
        (session, summary_id, named or repo, ticket)
        for session, summary_id, repo, text, tickets in latest.select(
            "session_id", "summary_id", "repo", "summary", "tickets"
        ).iter_rows()
        for named, ticket in {*wording.references(text), *(("", ticket) for ticket in tickets)}
    ]
    mentions = pl.DataFrame(said, _MENTIONS, orient="row").join(
        session_repositories.select("session_id", worked_in="repo"), on="session_id", how="left"
    )
    pulls = landings if said else landings.clear()
    texts = [
        pulls.select(*PULL, message="title"),
        pulls.select(*PULL, message=field_of_each("commits", "message")).explode("message"),
        pulls.select(*PULL, commit_sha="commit_shas").explode("commit_sha").join(commit_log, on=COMMIT),
    ]
    messages = pl.concat(text.select(*PULL, "message") for text in texts).drop_nulls().iter_rows()
    carried = pl.DataFrame(
        [(*pull, n) for *pull, text in messages for n in wording.tickets(text)], _TICKETS, orient="row"
    )
    # Issues and pull requests share their numbers, so one that is a pull request's is no ticket.
    tickets = carried.join(landings, left_on=["repository", "ticket"], right_on=PULL, how="anti")
    names = [frame.select("repository", "repo") for frame in (repositories, landings)]
    names.append(repositories.explode("aliases").select("repository", repo=name_in(pl.col("aliases"))))
    slugs = pl.concat([*names, names_of(repository_evidence, repository_renames)]).drop_nulls()
    pairs = tickets.join(mentions, on="ticket").join(slugs.group_by("repository").agg(names="repo"), on="repository")
    meant = pl.coalesce("repo", "worked_in")
    pairs = pairs.filter(meant.is_null() | pl.col("names").list.contains(meant))
    several = meant.is_null() & (pl.col("repository").n_unique().over("summary_id", "ticket") > 1)
    rows, doubts = sift(pairs.with_columns(fact_id="summary_id"), "summary", ambiguous_ticket=several)
    return derived(rows.select(*SessionTicket.model_fields).unique().sort(pl.all()), doubts.unique())


class SessionLink(PullId):
    session_id: str
    link: LinkKind
    commit_shas: list[str]
    tickets: list[int]
    summary_ids: list[str]


@step(SessionLink, scope="repository", whole=["noted_sessions"])
def session_links(
    landings: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    attributions: pl.DataFrame,
    commit_log: pl.DataFrame,
    reverts: pl.DataFrame,
    session_tickets: pl.DataFrame,
    session_splits: pl.DataFrame,
    session_summaries: pl.DataFrame,
    rewards_policy: RewardsPolicy,
    upstream: Upstream,
) -> Derived:
    """Each session and pull request, with their strongest `link`. A guess counts only where nothing is known."""
    edges = [frame.select(*EDGE, link=pl.lit("commit")) for frame in (noted_sessions, observed_edges)]
    if not upstream:
        edges.append(_matched(edit_survivals, attributions, commit_log, reverts))
    held = landings.select(*PULL, commit_sha=pl.concat_list("commit_shas", "earlier_shas")).explode("commit_sha")
    known = pl.concat(frame["session_id"] for frame in (session_splits, session_summaries, noted_sessions))
    links = [
        pl.concat(edges).join(held, on=COMMIT),
        _by_description(landings, known),
        session_tickets.filter(rewards_policy.ticket_links).with_columns(link=pl.lit("ticket")),
    ]
    rank = pl.col("link").cast(pl.Enum(get_args(LinkKind))).to_physical()
    is_guess = pl.col("link").is_in(["similarity", "ticket"])
    strongest = pl.concat(links, how="diagonal").filter(
        rank == pl.when(is_guess).then(rank.min().over(PULL)).otherwise(rank.min().over(PAIR))
    )
    evidence = {
        f"{name}s": pl.col(name).drop_nulls().unique().sort() for name in ("commit_sha", "ticket", "summary_id")
    }
    return Derived(strongest.group_by(*PAIR, "link").agg(**evidence).sort(PAIR))
