"""The charts of the HTML report."""

from collections.abc import Iterator, Mapping
from typing import get_args

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.explain.reports.charts import Chart, Mark, bars, page, rates, shares, sizes
from sediment_assets.explain.reports.model import model_report
from sediment_assets.explain.reports.proportions import proportion
from sediment_assets.explain.reports.rewards import distribution
from sediment_assets.explain.reports.shapes import Proportion
from sediment_assets.explain.why.reasons import Account, account
from sediment_assets.frames import CALL, COMMIT, attach
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.attribution.edit_survivals import edit_survivals
from sediment_assets.tables.attribution.merge_retentions import merge_retentions
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.git.repositories import repositories
from sediment_assets.tables.outcomes.pr_outcomes import OutcomeName, pr_outcomes
from sediment_assets.tables.outcomes.session_rewards import session_rewards
from sediment_assets.tables.sessions.call_decisions import call_decisions
from sediment_assets.tables.sessions.fates import fates
from sediment_assets.tables.sessions.judged_edits import EDIT, judged_edits, traceable
from sediment_assets.tables.sessions.openings import openings
from sediment_assets.tables.skips import skips

SHOWN_REASONS, SHOWN_SKIPS, SHOWN_GROUPS = 4, 14, 12
_TONES = {"merged_with_changes": "mixed", "closed_unmerged": "bad", "reverted": "bad", "open": "idle"}


def _funnel(build: Build, calls: pl.DataFrame, accounts: Mapping[str, Account]) -> Iterator[Chart]:
    survivals, attributed = build.rows(edit_survivals), build.rows(attributions)
    committed = pl.concat([survivals[CALL], attributed[CALL]])
    passed = attributed.join(build.rows(ci_resolutions).filter(verdict="passed"), on=COMMIT, how="semi")
    stages = {
        "captured": calls[CALL],
        "called a tool": build.rows(openings).filter("used_tool")[CALL],
        "were accepted or refused": build.rows(call_decisions)[CALL],
        "reached a commit": committed,
        "reached the default branch": survivals.filter("on_default_branch")[CALL] if survivals.height else None,
        "passed CI": passed[CALL] if build.rows(ci_resolutions).height else None,
    }
    counts = ((name, ids.n_unique(), "good") for name, ids in stages.items() if ids is not None)
    yield bars("Calls", "How many got how far. A call can reach a commit without a decision.", counts, calls.height)
    ranked = sorted(accounts.items(), key=lambda named: -named[1].rows)
    empty = ", ".join(name for name, made in ranked if not made.rows)
    most = ranked[0][1].rows
    marks = [
        Mark(name, f"{made.rows:,} ({build.rows(name).filter(split='eval').height:,})", made.rows / most)
        for name, made in ranked
        if made.rows
    ]
    yield Chart("Training rows", "In brackets, those held out for eval." + f" Empty: {empty}." * bool(empty), marks)


def _skips(build: Build, total: int, accounts: Mapping[str, Account]) -> Iterator[Chart]:
    """Tables that treat the calls alike share a chart."""
    alike: dict[tuple[tuple[str, int, str], ...], list[str]] = {}
    for name, made in sorted(accounts.items(), key=lambda named: -(named[1].held or 0)):
        reasons = [(reason, count) for reason, _, count in made.left_out]
        rest = sum(count for _, count in reasons[SHOWN_REASONS:])
        lost = [*reasons[:SHOWN_REASONS], *[("other reasons", rest)] * bool(rest)]
        counts = (("in a row", made.held or 0, "good"), *((reason, count, "idle") for reason, count in lost))
        alike.setdefault(counts, []).append(name)
    yield from (bars(", ".join(names), "", counts, total) for counts, names in alike.items())
    earlier = build.rows(skips).filter(~pl.col("stage").is_in(list(accounts))).group_by("stage", "reason", "unit").len()
    commonest = earlier.sort(-pl.col("len").cast(pl.Int64), "stage", "reason", "unit").head(SHOWN_SKIPS).rows()
    listed = ((f"{stage}: {reason} ({unit})", count, "idle") for stage, reason, unit, count in commonest)
    yield bars("Before the training tables", "The commonest skips, by step and unit.", listed)._replace(kind="wide")


def _edits(build: Build) -> pl.DataFrame:
    """Each edit that can be traced, with the share of it that the best commit of the default branch has."""
    landed = build.rows(edit_survivals).filter("on_default_branch").group_by(EDIT).agg(share=pl.max("surviving_share"))
    return attach(traceable(build.rows(judged_edits)).select(EDIT), landed, EDIT).fill_null(0)


def _models(build: Build, calls: pl.DataFrame) -> Iterator[Chart]:
    busiest = sorted(model_report(build).models, key=lambda each: -each.calls)[:SHOWN_GROUPS]
    named = [(each.model or "unknown", each) for each in busiest]
    yield bars("Calls", "", ((name, each.calls, "good") for name, each in named), calls.height)
    yield rates("Accepted", "Of decisions.", ((name, each.acceptance_rate) for name, each in named))
    yield rates("Attributed", "Of calls.", ((name, each.attribution_rate) for name, each in named))
    yield rates("Passed CI", "Of commits with a verdict.", ((name, each.ci_pass_rate) for name, each in named))

    def by_model(trials: pl.DataFrame, hit: pl.Expr) -> Iterator[tuple[str, Proportion]]:
        for name, each in named:
            yield (
                name,
                proportion(*trials.filter(pl.col("model").eq_missing(each.model)).select(hit.sum(), pl.len()).row(0)),
            )

    edits = _edits(build).join(calls.select(CALL, "model"), on=CALL)
    yield rates("Shipped", "Of applied edits.", by_model(edits, pl.col("share") > 0))
    merged = by_model(build.rows(session_rewards).drop_nulls("reward"), pl.col("outcome").str.starts_with("merged"))
    yield rates("Merged and kept", "Of sessions, by their worst pull request.", merged)


def _retention(build: Build) -> Iterator[Chart]:
    yield shares("On the default branch", "Applied edits, by the share of their lines.", _edits(build)["share"])
    yield shares("At the session's end", "Edits, by the share of their text.", build.rows(fates)["score"])
    scores = build.rows(merge_retentions)["merge_retention_score"]
    yield shares("Through review", "Attributed files, by the share of their added text in the merge.", scores)


def _rewards(build: Build) -> Iterator[Chart]:
    rewards = build.rows(session_rewards)
    for title, note, outcomes in (
        ("Pull requests", "All that are known.", build.rows(pr_outcomes)["outcome"]),
        ("Sessions", "By their worst pull request.", rewards["outcome"]),
    ):
        counts = ((name, int((outcomes == name).sum()), _TONES.get(name, "good")) for name in get_args(OutcomeName))
        yield bars(title, note, counts, len(outcomes))
    views = distribution(rewards)
    for title, column in {"month": "month", "model": "model", "repository": "repo"}.items():
        means = views[f"by_{title}"].select(column, "mean_reward", "sessions").drop_nulls()
        means = means.tail(SHOWN_GROUPS) if column == "month" else means.top_k(SHOWN_GROUPS, by=["sessions", column])
        axis = max([1, *means["mean_reward"].abs()])
        marks = [
            Mark(name, f"{mean:.2f} ({count:,})", abs(mean) / axis, "bad" if mean < 0 else "good")
            for name, mean, count in means.sort(column).rows()
        ]
        yield Chart(f"Mean reward by {title}", "In brackets, the sessions.", marks)


def _lengths(calls: pl.DataFrame) -> Iterator[Chart]:
    yield sizes("Input tokens", "Calls whose source counted them.", calls["input_tokens"])
    yield sizes("Output tokens", "Calls whose source counted them.", calls["output_tokens"])
    yield sizes("Messages in a prompt", "All calls.", calls["input_messages"].list.len())
    yield sizes("Calls in a session", "All sessions.", calls["session_id"].unique_counts())


def overview(build: Build) -> str:
    """The page. Of users' text it has only the names of the organisation, models and repositories."""
    calls, accounts = build.rows("inference_calls"), {name: account(build, name) for name in TRAINING}
    sections = {
        "From calls to rows": ("", _funnel(build, calls, accounts)),
        "Models": (
            "Lines are 95% Wilson intervals. Models get different tasks, and the trials of one session are not "
            "independent, so read a gap as a lead to follow.",
            _models(build, calls),
        ),
        "Retention": ("How much of what was written lasted.", _retention(build)),
        "Rewards": ("What became of the pull requests.", _rewards(build)),
        "Lengths": ("Each column reaches from its label to the next.", _lengths(calls)),
        "Why calls were left out": ("Shares of all calls, for each table.", _skips(build, calls.height, accounts)),
    }
    totals = {
        "calls": calls.height,
        "sessions": calls["session_id"].n_unique(),
        "attributed commits": build.rows(attributions).n_unique(COMMIT),
        "pull requests": build.rows(pr_outcomes).height,
        "training rows": sum(made.rows for made in accounts.values()),
    }
    days = calls["observed_at"].dt.date().sort()
    span = [days[0], days[-1]] if len(days) else []
    charted = [(title, note, list(charts)) for title, (note, charts) in sections.items()]
    repos = build.rows(repositories)["repo"].drop_nulls().unique().sort().to_list()
    return page(snapshot=build.snapshot, repos=repos, span=span, totals=totals, sections=charted)
