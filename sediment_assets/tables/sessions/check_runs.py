"""The tests, linters and builds that agents ran, and how each run went."""

import json
from collections.abc import Iterator, Mapping
from posixpath import join, normpath

import polars as pl

from sediment_assets.engine.table import Otherwise, table
from sediment_assets.facts.messages import PAYLOAD_ROWS, Messages
from sediment_assets.frames import CALL, Derived, attach, derived, sift
from sediment_assets.policy.policy import ChecksPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import CallId, Content, Count, Id, SessionId, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import escape, unescape
from sediment_assets.sources.results import Result
from sediment_assets.sources.vocabulary import command_result, folder_of
from sediment_assets.tables.sessions.checks.commands import check_of
from sediment_assets.tables.sessions.checks.runners import Kind
from sediment_assets.tables.sessions.checks.shell import pipelines
from sediment_assets.tables.sessions.checks.verdicts import Basis, Verdict, judge
from sediment_assets.tables.sessions.tool_calls import part_of


class CheckRun(Shape, schema="derived-artifacts/check-run/v1", own=True):
    """One run of a test, linter or build that an agent started."""

    session_id: SessionId
    inference_call_id: CallId
    tool_call_id: Id = about("The tool call that started it.")
    place: Count = about("Its place among the pipelines of that call's command, from 0.")
    observed_at: Time = about("When the model asked for it.")
    command: Content = about("The whole shell command, which may hold other checks too.")
    check: Content = about("Its own words, without pipes and without options that only change how it is shown.")
    folder: Content = about("Where it ran, as far as the session says.")
    kind: Kind = about("What it checks.")
    verdict: Verdict = about("How it went.")
    basis: Basis = about("What tells the verdict, or why nothing does.")
    failing_tests: list[Content] = about("The failing tests that its output names, sorted. Cut output names fewer.")


SKIPS = {"no_result": "The transcript ends before the command's result."}
NO_CHECK = Otherwise("no_check", "The call ran no test, linter or build.")
_RUN = pl.Struct({name: schema_of(CheckRun)[name] for name in (
    "place", "check", "folder", "kind", "verdict", "basis", "failing_tests"
)})  # fmt: skip
_WORKING = ["thread", "position", "tool", "results", "ended", "ended_in"]


def to_their_ends(commands: pl.DataFrame, tool_calls: pl.DataFrame) -> pl.DataFrame:
    """Add each command's `results`, with those of the calls that asked after it, and the position where it `ended`."""
    starts = tool_calls.filter(pl.col("asks_after").is_null()).select("session_id", "process", start="position")
    polls = tool_calls.drop_nulls(["asks_after", "status"]).join_asof(
        starts.drop_nulls(),
        left_on="position",
        right_on="start",
        by_left=["session_id", "asks_after"],
        by_right=["session_id", "process"],
        check_sortedness=False,
    )
    each = pl.concat([commands.with_columns(start="position"), polls], how="diagonal")
    over = pl.col("status").is_in(["ok", "error"])
    each = each.filter((over.cum_sum() - over).over("session_id", "start") == 0)
    ends = each.group_by("session_id", position="start").agg(
        results=pl.struct("result_in", "tool_call_id"), ended=pl.last("position"), ended_in=pl.last("answered_in")
    )
    return attach(commands, ends, ["session_id", "position"])


def result_of_run(row: Row, texts: Mapping[bytes, str], client: Row) -> Result:
    said = [part_of(texts[each["result_in"]], each["tool_call_id"], "result") for each in row["results"]]
    return command_result(row["tool"], said, client, row["results"][0]["tool_call_id"])


def _runs(row: Row, texts: Mapping[bytes, str], payload: str, policy: ChecksPolicy) -> Iterator[Row]:
    client = found if isinstance(found := json.loads(payload or "{}"), dict) else {}
    start = folder_of(part_of(texts[row["said_in"]], row["tool_call_id"], "arguments"), client)
    script = pipelines(unescape(row["command"]))
    for run in judge(script, result_of_run(row, texts, client), policy):
        yield run._asdict() | {
            "check": escape(run.check.name),
            "kind": run.check.kind,
            "folder": escape(normpath(join(start, script[run.place].folder))),
            "failing_tests": list(map(escape, run.failing_tests)),
        }


def _judged(commands: pl.DataFrame, messages: Messages, policy: ChecksPolicy) -> Iterator[list[Row]]:
    for batch in commands.iter_slices(PAYLOAD_ROWS):
        texts = messages.texts(pl.concat([batch["said_in"], batch["results"].explode().struct["result_in"]]))
        for row, payload in zip(batch.iter_rows(named=True), messages.payloads(batch["raw"]), strict=True):
            yield list(_runs(row, texts, payload, policy))


@table(CheckRun, scope="session", skips=SKIPS, otherwise=[NO_CHECK])
def check_runs(
    tool_calls: pl.DataFrame,
    inference_calls: pl.DataFrame,
    messages: Messages,
    checks_policy: ChecksPolicy | None,
) -> Derived:
    """One row per run of a test, linter or build that an agent started, with its verdict and failing tests."""
    policy = checks_policy or ChecksPolicy()
    distinct = tool_calls["command"].drop_nulls().unique()
    checking = [command for command in distinct if any(check_of(each.words, policy) for each in pipelines(command))]
    commands = tool_calls.filter(pl.col("command").is_in(checking))
    commands, unanswered = sift(commands, "command", no_result=pl.col("status").is_null())
    commands = attach(to_their_ends(commands, tool_calls), inference_calls.select(CALL, "raw"), CALL)
    rows = commands.with_columns(runs=pl.Series(list(_judged(commands, messages, policy)), dtype=pl.List(_RUN)))
    rows = rows.explode("runs").unnest("runs").drop_nulls("place")
    return derived(rows.select(*CheckRun.model_fields, *_WORKING), unanswered)


def ended_red(check_runs: pl.DataFrame) -> pl.Series:
    """The sessions whose last run of some kind of check failed. Tests that pass later show that the code builds."""
    passes = (pl.col("kind") == "test") & (pl.col("verdict") == "passed")
    overtaken = pl.col("kind").is_in(["build", "types"]) & passes.cum_max(reverse=True).over("session_id")
    runs = check_runs.sort("session_id", "position", "place")
    return runs.filter(pl.struct("session_id", "kind").is_last_distinct(), ~overtaken, verdict="failed")["session_id"]
