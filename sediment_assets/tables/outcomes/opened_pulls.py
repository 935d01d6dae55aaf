"""The pull requests that sessions opened, by the URL that they were given for each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import TEXT_ROWS, Messages
from sediment_assets.facts.repositories import all_names, keyed
from sediment_assets.frames import CALL, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape
from sediment_assets.sources.results import Result
from sediment_assets.tables.outcomes.reported_pulls import PULL, PullId
from sediment_assets.tables.sessions.check_runs import result_of_run, to_their_ends
from sediment_assets.tables.sessions.checks.commands import program
from sediment_assets.tables.sessions.checks.shell import Pipeline, pipelines

_TOOL = r"(?i)create_?pull_?request$"
_MAY_OPEN = r"(?s)\bgh\b.*(?:\bpr\s+(?:create|new)\b|\bapi\b.*/pulls\b)"
_GH = r"gh (?:(?:-R|--repo) \S+ )?"
_CREATES = re.compile(rf"{_GH}pr (?:create|new)(?!.* --(?:dry-run|help|web) )")
_POSTS = re.compile(r"(?i)gh api(?=.* /?repos/\S+/pulls )(?!.*(?:-X|--method)[ =]?GET ).* (?:\S*POST|-f|--input) ")
_SHOWS = re.compile(rf"{_GH}(?:api|search|pr (?:view|edit|list|ls|status)) ")
_KEEPS_TWO_LINES = re.compile(r"(?:cat|tee|head|jq|tail(?!.*(?:-|-n ?|=)1 )) ")
_URL = r"https?://([\w.-]+)(?::\d+)?/([\w.-]+/[\w.-]+)/pull/([1-9]\d{0,8})"
_GIVEN = re.compile(rf'(?m)(?:^|"(?:html_)?url\\*": ?\\*"){_URL}(?=\s*$|\\*")')
_EXISTING = re.compile(r"already exists:\s*\S+")


class Url(NamedTuple):
    host: str
    repo: str
    pr_number: int


def _line(words: list[str]) -> str:
    return "".join(re.sub(r"\s", "_", word) + " " for word in program(words))


def _opens(pipeline: Pipeline) -> bool:
    return bool(_CREATES.match(line := _line(pipeline.words)) or _POSTS.match(line))


def _could_mislead(command: str, script: list[Pipeline]) -> bool:
    """Whether it could print the bare URL of an older one. `gh` gives that on the line after "already exists"."""
    opening = [each for each in script if _opens(each)]
    whole = all(not each.obscure and all(_KEEPS_TWO_LINES.match(_line(f)) for f in each.filters) for each in opening)
    if not whole and ("2>&1" in command or "|&" in command):
        return True
    onward = script[script.index(opening[0]) + 1 :]
    shows = [each for each in script if _SHOWS.match(_line(each.words)) and not _opens(each)]
    only_on_success = not any(each.filters for each in opening) and all(each.after == "&&" for each in onward)
    return any(each not in onward or not only_on_success for each in shows)


def opened_by(command: str | None, result: Result) -> Iterator[Url | str]:
    """What a shell command opened, or without one a tool that opens pull requests; or else the reason for a skip."""
    script = pipelines(command) if command else []
    if not (attempts := sum(map(_opens, script)) if command else 1):
        return
    given = _GIVEN.findall(_EXISTING.sub("", result.output))
    urls = sorted({Url(host.lower(), repo.lower(), int(number)) for host, repo, number in given})
    if not urls:
        yield "not_opened"
    elif result.status not in ("ok", "running") or len(urls) > attempts:
        yield "opening_unclear"
    else:
        yield from ["opening_unclear"] if command and _could_mislead(command, script) else urls


class PrintedPull(Shape):
    session_id: str
    inference_call_id: str
    observed_at: Time
    host: str
    repo: str
    pr_number: int


SKIPS = {
    "not_opened": "An attempt to open a pull request gave the URL of no new one.",
    "opening_unclear": "The URL that an attempt to open a pull request gave could be that of another.",
}
_FOUND = pl.List(pl.Struct({"host": pl.String, "repo": pl.String, "pr_number": pl.Int64, "reason": pl.String}))


@step(PrintedPull, scope="session", skips=SKIPS)
def printed_pulls(tool_calls: pl.DataFrame, messages: Messages) -> Derived:
    """The URL of each pull request that a tool call opened."""
    tries = pl.col("command").str.contains(_MAY_OPEN) | pl.col("tool").str.contains(_TOOL)
    attempts, found = to_their_ends(tool_calls.filter(tries).drop_nulls("status"), tool_calls), []
    for batch in attempts.iter_slices(TEXT_ROWS):
        texts = messages.texts(batch["results"].explode().struct["result_in"])
        for row in batch.iter_rows(named=True):
            said = opened_by(row["command"] and unescape(row["command"]), result_of_run(row, texts, {}))
            found.append([{"reason": each} if isinstance(each, str) else each._asdict() for each in said])
    rows = attempts.select("session_id", CALL, "observed_at").with_columns(found=pl.Series(found, dtype=_FOUND))
    rows = rows.explode("found").drop_nulls("found").unnest("found").sort("session_id", maintain_order=True)
    return derived(*sift(rows, "command", pl.col("reason")))


class OpenedPull(PullId):
    session_id: str


UNKNOWN = {"pull_request_unknown": "The session opened a pull request of which no forge or history tells."}


@step(OpenedPull, scope="org", skips=UNKNOWN)
def opened_pulls(
    printed_pulls: pl.DataFrame,
    landings: pl.DataFrame,
    session_repositories: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> Derived:
    """Each known pull request that a session opened.

    A clone's origin may be an SSH alias or a mirror, so the session's own clone need only have the URL's owner/name.
    That holds unless its host reports pull requests of its own, or that number had landed before.
    """
    known = (repositories, repository_evidence, repository_renames)
    printed = printed_pulls.with_row_index("place")
    named = keyed(printed, *known).join(landings, on=PULL, how="semi")
    own = keyed(session_repositories, *known).select("session_id", "repository")
    own = own.join(all_names(*known), on="repository")
    own = own.join(landings.filter(source="forge"), on="repository", how="anti")
    hosted = printed.join(named, on="place", how="anti").join(own, on=["session_id", "repo"])
    hosted = hosted.join(landings.select(*PULL, "decided_at"), on=PULL)
    hosted = hosted.filter(pl.col("decided_at") >= pl.col("observed_at").dt.truncate("1s"))
    found = pl.concat(each.select("place", "repository") for each in (named, hosted))
    rows = attach(printed, found.unique(), "place").with_columns(detail=pl.format("{}#{}", "repo", "pr_number"))
    rows, unknown = sift(rows, "pull_request", pull_request_unknown=pl.col("repository").is_null())
    return derived(rows.select(*OpenedPull.model_fields).unique().sort(pl.all()), unknown)
