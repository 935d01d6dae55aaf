"""How far the calls got that a person accepted, and whose they were."""

from collections import Counter

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.figures import accepted_calls, attached_decisions, rate
from sediment_assets.explain.reports.upstream_shapes import AcceptedWork, Coverage, Examples, Stage, Stratum
from sediment_assets.export.upstream_counters import counters
from sediment_assets.facts.repositories import located
from sediment_assets.frames import CALL, COMMIT, EDGE, first_reason
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.attribution.merge_memberships import merge_memberships
from sediment_assets.tables.attribution.noted_sessions import observed_edges
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.git.ci_runs import RUN
from sediment_assets.tables.git.repositories import named, repositories, repository_evidence
from sediment_assets.tables.outcomes.recovery_samples import workflow_runs
from sediment_assets.tables.sessions.call_decisions import call_decisions

EXAMPLE_SESSIONS = 10
_SEVERAL = {"agent_harness": "multiple_agent_harnesses", "repository": "multiple_repositories"}


def examples(**populations: pl.DataFrame) -> list[Examples]:
    return [
        Examples(population=name, session_ids=rows["session_id"].unique().sort().head(EXAMPLE_SESSIONS).to_list())
        for name, rows in populations.items()
    ]


def cursor_sessions(build: Build) -> int:
    """Cursor reports neither its calls nor its edits."""
    return build.rows("developer_decisions").filter(agent_harness="cursor")["session_id"].n_unique()


def _ci_states(build: Build) -> pl.DataFrame:
    """Each commit that CI ran on, its `verdict`, and whether its runs are `torn`, or contradict themselves."""
    outcomes = located(build.rows("ci_outcomes"), "ci_outcomes", build.rows(repository_evidence))
    dropped = build.skips(ci_resolutions).filter(reason="conflicting_run_identity")["fact_id"].implode()
    tested = outcomes.with_columns(torn=pl.col("outcome_id").is_in(dropped).any().over(RUN))
    tested = tested.drop_nulls("repository").group_by(COMMIT).agg(pl.col("torn").any())
    resolved = build.rows(ci_resolutions).select(*COMMIT, "verdict", "ambiguous")
    return tested.join(resolved, on=COMMIT, how="left").with_columns(
        torn=pl.col("torn") | pl.col("ambiguous").fill_null(False)
    )


class AcceptedCalls:
    def __init__(self, build: Build) -> None:
        self.build, self.decisions = build, attached_decisions(build)
        self.calls = accepted_calls(self.decisions)
        self.files = build.rows(merge_memberships).join(self.calls, on=CALL, how="semi")

    def funnel(self) -> AcceptedWork:
        build, verdict = self.build, pl.col("verdict")
        status = first_reason(
            ci_missing=pl.col("torn").is_null().all(),
            ambiguous_ci_verdict=pl.col("torn").any(),
            failed=(verdict == "failed").any(),
            passed=(verdict == "passed").any(),
            ci_non_verdict=pl.lit(True),
        )
        tested = self.files.join(_ci_states(build), on=COMMIT, how="left")
        attributed = tested.group_by(CALL, "session_id").agg(status, merged=(pl.col("status") == "joined").any())
        merged = attributed.filter("merged")
        statuses = counters(merged)
        passed, failed = statuses.pop("passed", 0), statuses.pop("failed", 0)
        total, linked = self.calls.height, merged.height - statuses["ci_missing"]

        def stage(count: int, before: int) -> Stage:
            rates = {"rate": rate(count, before), "initial_rate": rate(count, total)}
            return Stage(count=count, denominator=before, initial_denominator=total, **rates)

        won = build.rows(attributions).join(self.calls, on=CALL, how="semi")
        lost = Counter(
            session_commit_unobserved=won.join(build.rows(observed_edges), on=EDGE, how="anti").n_unique(EDGE),
            attribution_unavailable=total - attributed.height,
            pull_request_membership_unavailable=attributed.height - merged.height,
        )
        unattached = counters(build.skips(call_decisions))
        skips = unattached + lost + statuses
        ambiguous = Counter({reason: count for reason, count in skips.items() if reason.startswith("ambiguous_")})
        return AcceptedWork(
            accepted_calls=total,
            attributed=stage(attributed.height, total),
            pull_request_membership=stage(merged.height, attributed.height),
            ci_linked=stage(linked, merged.height),
            ci_verdict=stage(passed + failed, linked),
            ci_passed=passed,
            ci_failed=failed,
            skips=skips,
            coverage=Coverage(
                observed=total,
                missing=unattached - ambiguous,
                unsupported_by_integration=+Counter(cursor_human_explicit_inference_capture=cursor_sessions(build)),
                ambiguous=ambiguous,
            ),
            examples=examples(
                accepted=self.calls,
                attributed=attributed,
                pull_request_membership=merged,
                ci_failed=merged.filter(reason="failed"),
            ),
        )

    def strata(self) -> tuple[list[Stratum], Counter[str]]:
        """The calls that have just one value of each dimension, and why the others count for none."""
        parts = pl.col("provider", "workflow_id", "workflow_path", "workflow_name").fill_null("")
        runs = self.files.select(CALL, *COMMIT).unique().join(workflow_runs(self.build.rows(ci_resolutions)), on=COMMIT)
        nowhere = pl.lit(None, pl.String)
        dimensions = {
            "agent_harness": self.decisions.select(CALL, repository=nowhere, value="agent_harness"),
            "model": self.build.rows("inference_calls").select(CALL, repository=nowhere, value="model"),
            "repository": self.files.select(CALL, "repository", value="repo"),
            "workflow": runs.select(CALL, "repository", value=pl.concat_str(parts, separator="|")),
        }
        strata, skips = [], Counter[str]()
        for name, rows in dimensions.items():
            values = rows.drop_nulls("value").join(self.calls, on=CALL, how="semi").unique()
            single, known = values.unique(CALL, keep="none"), values[CALL].n_unique()
            skips[f"missing_{name}"] = self.calls.height - known
            skips[_SEVERAL.get(name, f"multiple_{name}s")] = known - single.height
            counts = single.group_by("repository", "value").agg(accepted_calls=pl.len()).sort("repository", "value")
            for row in named(counts, self.build.rows(repositories)).iter_rows(named=True):
                strata.append(Stratum(dimension=name, **row | {"value": unescape(row["value"])}))
        return strata, +skips
