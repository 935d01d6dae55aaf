"""The tickets that pull requests worked on, and what ties those to sessions."""

import re

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.repositories import all_names, keyed
from sediment_assets.frames import COMMIT, Derived, derived, field_of_each, sift
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.git import wording
from sediment_assets.tables.outcomes.reported_pulls import PULL, PullId

SKIPS = {"ambiguous_ticket": "Several repositories have the summary's ticket, and nothing tells which is meant."}
ORIGIN = r"(?i)origin[ _-]session[ _-]id[*_ ]*:[\s*_`\"']*([a-z0-9](?:[\w.:-]*[a-z0-9])?)"
_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:(?:https?://[^/\s]+/)?([\w.-]+/[\w.-]+))?"
    r"(?:#|/issues/)([1-9]\d{0,9})\b"
)
_TICKETS = pl.Schema({"repository": pl.String(), "pr_number": pl.Int64(), "ticket": pl.Int64()})


def _texts(pulls: pl.DataFrame, commit_log: pl.DataFrame) -> pl.DataFrame:
    """Each title and commit `message` of these pull requests."""
    texts = [
        pulls.select(*PULL, message="title"),
        pulls.select(*PULL, message=field_of_each("commits", "message")).explode("message"),
        pulls.select(*PULL, commit_sha="commit_shas").explode("commit_sha").join(commit_log, on=COMMIT),
    ]
    return pl.concat(text.select(*PULL, "message") for text in texts).drop_nulls()


def _carried(texts: pl.DataFrame) -> pl.DataFrame:
    found = [(*pull, number) for *pull, text in texts.iter_rows() for number in wording.tickets(text)]
    return pl.DataFrame(found, _TICKETS, orient="row")


def _closed(texts: pl.DataFrame) -> pl.DataFrame:
    """By GitHub's keywords. `repo` is null where the ticket is of the pull request's own repository."""
    found = [
        (*pull, int(number), repo.lower() or None)
        for *pull, text in texts.iter_rows()
        for repo, number in _CLOSES.findall(text)
    ]
    return pl.DataFrame(found, _TICKETS | {"repo": pl.String()}, orient="row")


class TicketMention(Shape):
    repo: str | None
    ticket: int


class SummaryMentions(Shape):
    session_id: str
    document_id: str
    summary_id: str
    captured_at: Time
    mentions: list[TicketMention]


@step(SummaryMentions, scope="session")
def summary_mentions(session_summaries: pl.DataFrame) -> pl.DataFrame:
    """The tickets that each summary names, without its text."""
    rows = session_summaries.sort("session_id", "summary_id")
    said = [
        [
            {"repo": named or repo, "ticket": ticket}
            for named, ticket in sorted({*wording.references(text), *(("", ticket) for ticket in tickets)})
        ]
        for repo, text, tickets in rows.select("repo", "summary", "tickets").iter_rows()
    ]
    return rows.with_columns(mentions=pl.Series(said, dtype=schema_of(SummaryMentions)["mentions"]))


class SessionTicket(PullId):
    session_id: str
    ticket: int
    summary_id: str


@step(SessionTicket, scope="org", skips=SKIPS)
def session_tickets(
    landings: pl.DataFrame,
    commit_log: pl.DataFrame,
    summary_mentions: pl.DataFrame,
    session_repositories: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> Derived:
    """Each pull request whose commits carry `(#TICKET)`, and each session whose summary names that ticket."""
    latest = summary_mentions.sort("captured_at", "summary_id").unique("document_id", keep="last")
    said = latest.select("session_id", "summary_id", "mentions").explode("mentions").unnest("mentions")
    mentions = said.join(session_repositories.select("session_id", worked_in="repo"), on="session_id", how="left")
    carried = _carried(_texts(landings if said.height else landings.clear(), commit_log))
    # Issues and pull requests share their numbers, so one that is a pull request's is no ticket.
    tickets = carried.join(landings, left_on=["repository", "ticket"], right_on=PULL, how="anti")
    slugs = pl.concat(
        [all_names(repositories, repository_evidence, repository_renames), landings["repository", "repo"]]
    )
    pairs = tickets.join(mentions, on="ticket").join(slugs.group_by("repository").agg(names="repo"), on="repository")
    meant = pl.coalesce("repo", "worked_in")
    pairs = pairs.filter(meant.is_null() | pl.col("names").list.contains(meant))
    several = meant.is_null() & (pl.col("repository").n_unique().over("summary_id", "ticket") > 1)
    rows, doubts = sift(pairs.with_columns(fact_id="summary_id"), "summary", ambiguous_ticket=several)
    return derived(rows.select(*SessionTicket.model_fields).unique().sort(pl.all()), doubts.unique())


class OriginTicket(PullId):
    ticket: int
    ticket_version_id: str
    body: str


@step(OriginTicket, scope="org")
def origin_tickets(
    ticket_versions: pl.DataFrame,
    landings: pl.DataFrame,
    reported_pulls: pl.DataFrame,
    commit_log: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> pl.DataFrame:
    """Each ticket that last had an Origin Session ID, and each pull request that closes it or carries `(#TICKET)`."""
    known = (repositories, repository_evidence, repository_renames)
    versions = keyed(ticket_versions, *known).rename({"number": "ticket"})
    versions = versions.sort(pl.coalesce("updated_at", "captured_at"), "captured_at", "ticket_version_id")
    tickets = versions.unique(["repository", "ticket"], keep="last").filter(pl.col("body").str.contains(ORIGIN))
    pulls = landings if tickets.height else landings.clear()
    texts, described = _texts(pulls, commit_log), pulls.select(*PULL, message="body").drop_nulls()
    listed = reported_pulls.select(*PULL, "closing_issues").explode("closing_issues").unnest("closing_issues")
    claims = pl.concat(
        [_carried(texts), _closed(pl.concat([texts, described])), listed.rename({"number": "ticket"})], how="diagonal"
    )
    names = pl.concat([all_names(*known), versions["repository", "repo"]]).unique()
    tickets = tickets.select("repository", "ticket", "ticket_version_id", "body")
    pairs = [
        claims.filter(pl.col("repo").is_null()).join(tickets, on=["repository", "ticket"]),
        claims.join(tickets.join(names, on="repository").drop("repository"), on=["repo", "ticket"]),
    ]
    return pl.concat(pairs).drop("repo").unique().sort(pl.all())
