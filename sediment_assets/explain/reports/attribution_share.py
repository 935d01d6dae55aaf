"""Whether commits are still being tied to their sessions. It is Sediment 0.6.1's report, in its shape."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

import polars as pl
from scipy.stats import norm

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.figures import provenance
from sediment_assets.explain.reports.printing import Table, percent, tables
from sediment_assets.explain.reports.proportions import ALPHA, proportion
from sediment_assets.facts.repositories import located
from sediment_assets.frames import COMMIT, attach
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import OrgId
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.similarity import ALL_MINUTES
from sediment_assets.tables.fields import Identity, Stamped


class AttributionShare(Shape):
    """One repository's commits in one window of time."""

    org_id: OrgId
    repo: str = about("The repository.")
    window_start: str = about("The commits came after this time.")
    window_end: str = about("And up to this one.")
    agent_plausible_commits: int = about("Those with a call near enough to be attributed to.")
    git_notes_attributed: int = about("Of those, the ones with a file won by a session that is linked to the commit.")
    jaccard_attributed: int = about("The ones whose files were won by their text alone.")
    unattributed: int = about("The rest.")
    git_notes_share: float = about("The share of the first kind.")
    git_notes_share_ci: list[float] = about("Its 95% Wilson interval.")
    provenance: Stamped
    repository_identity: Identity


class ShareAlert(Shape):
    """A repository whose commits no longer name their sessions."""

    org_id: OrgId
    repo: str = about("The repository.")
    repository_identity: Identity
    kind: Literal["zero_share_nonzero_activity", "sustained_decline"] = about("None does, or clearly fewer do.")
    current: AttributionShare = about("The latest window.")
    baseline: AttributionShare | None = about("The one before it, if it has commits.")
    reason: str = about("The same in words.")


class AttributionShareReport(Shape, schema="derived-artifacts/attribution-share-report/v1", own=True):
    """The share of commits that are attributed through a link to their session, now and before."""

    min_cases_for_decline_verdict: int = about("The commits that each window needs before a decline counts.")
    current: list[AttributionShare] = about("For each repository that has commits in its latest window.")
    baseline: list[AttributionShare] = about("The same for the window before that.")
    alerts: list[ShareAlert] = about("At most one for each repository.")


def _near(commits: pl.DataFrame, calls: pl.DataFrame, lookback: int, grace: int, by: str | None = None) -> pl.DataFrame:
    """The commits that have a call in their window. Both bounds are in minutes."""
    before, after = (min(minutes, ALL_MINUTES) * 60_000_000 for minutes in (lookback, grace))
    ends = commits.with_columns(at=pl.col("pushed_at").dt.epoch("us") + after).sort("at")
    times = calls.with_columns(at=pl.col("observed_at").dt.epoch("us")).sort("at")
    found = ends.join_asof(times, on="at", by=by, tolerance=before + after, check_sortedness=False)
    return found.drop_nulls("observed_at").select(COMMIT)


def _commits(build: Build) -> pl.DataFrame:
    """Each commit's time, whether it is `plausible` that a call wrote it, and if one did, whether it is `noted`."""
    timed = build.rows("candidate_commits").select(*COMMIT, "pushed_at")
    made = build.rows("commits").select(*COMMIT, pushed_at=pl.from_epoch("committed_at").dt.replace_time_zone("UTC"))
    won = build.rows("attributions").group_by(COMMIT).agg(noted=(pl.col("attribution_source") == "git_notes").any())
    rows = pl.concat([timed, made.join(won, on=COMMIT, how="semi")], how="vertical_relaxed")
    rows = attach(rows.unique(COMMIT, keep="first"), won, COMMIT)
    policy, calls = build.snapshot.policy.attribution, build.rows("call_traits").select("session_id", "observed_at")
    grace = policy.post_push_grace_period_minutes
    any_near = _near(rows, calls, policy.jaccard.lookback_window_minutes, grace)
    linked = rows.join(build.rows("noted_sessions"), on=COMMIT)
    linked_near = _near(linked, calls, policy.git_notes.lookback_window_minutes, grace, by="session_id")
    plausible = pl.concat([any_near, linked_near, won.select(COMMIT)]).unique().with_columns(plausible=True)
    return attach(rows, plausible, COMMIT)


def _share(build: Build, repository: Row, commits: pl.DataFrame, end: datetime, days: int) -> AttributionShare | None:
    start = _days_before(end, days)
    noted = commits.filter("plausible", pl.col("pushed_at").is_between(start, end, closed="right"))["noted"]
    if not (share := proportion(int(noted.sum()), len(noted))).total:
        return None
    return AttributionShare.model_validate(
        {name: repository[name] for name in ("repo", "repository_identity")}
        | {
            "org_id": build.snapshot.org_id,
            "window_start": start.isoformat(),
            "window_end": end.isoformat(),
            "agent_plausible_commits": share.total,
            "git_notes_attributed": share.count,
            "jaccard_attributed": noted.count() - share.count,
            "unattributed": noted.null_count(),
            "git_notes_share": share.rate,
            "git_notes_share_ci": [share.low, share.high],
            "provenance": provenance(build, Stamp("2", digest=None)),
        }
    )


def _days_before(time: datetime, days: int) -> datetime:
    return time - min(timedelta(days), time - datetime.min.replace(tzinfo=time.tzinfo))


def _alert(now: AttributionShare, before: AttributionShare | None, least: int) -> Iterator[ShareAlert]:
    known = now.model_dump(include={"org_id", "repo", "repository_identity"}) | {"current": now, "baseline": before}
    if not now.git_notes_attributed:
        reason = f"none of {now.agent_plausible_commits} commits is attributed through a link to its session"
        yield ShareAlert(**known, kind="zero_share_nonzero_activity", reason=reason)
    elif before and min(now.agent_plausible_commits, before.agent_plausible_commits) >= least:
        reason = f"the share fell from {before.git_notes_share:.0%} to {now.git_notes_share:.0%}"
        if now.git_notes_share_ci[1] < before.git_notes_share_ci[0]:
            yield ShareAlert(**known, kind="sustained_decline", reason=reason)


def attribution_share(build: Build, margin: float, days: int = 7, baseline_days: int = 28) -> AttributionShareReport:
    """A repository's windows end at its latest push, or else commit, so that a quiet one raises no alert."""
    least, commits = math.ceil((norm.ppf(1 - ALPHA / 2) / 2 / margin) ** 2), _commits(build)
    pushes = located(build.rows("pushes"), "pushes", build.rows("repository_evidence"))
    times = pl.concat([commits.select("repository", "pushed_at"), pushes.select("repository", pushed_at="captured_at")])
    ends = build.rows("repositories").join(times.group_by("repository").max(), on="repository").sort("repository")
    report = AttributionShareReport(min_cases_for_decline_verdict=least, current=[], baseline=[], alerts=[])
    for repository in ends.iter_rows(named=True):
        own, end = commits.filter(repository=repository["repository"]), repository["pushed_at"]
        now = _share(build, repository, own, end, days)
        before = _share(build, repository, own, _days_before(end, days), baseline_days)
        report.current.extend([now] if now else [])
        report.baseline.extend([before] if before else [])
        report.alerts.extend(_alert(now, before, least) if now else [])
    return report


@tables.register
def _printed(report: AttributionShareReport) -> Iterator[Table]:
    counts = ["agent_plausible_commits", "git_notes_attributed", "jaccard_attributed", "unattributed"]
    columns = ["repo", "up to", "commits", "by a link", "by text alone", "unattributed", "share", "from", "to"]
    for title, shares in (("Latest window", report.current), ("Baseline", report.baseline)):
        rows = [
            [
                *(share.repo, share.window_end[:10], *(getattr(share, name) for name in counts)),
                *map(percent, [share.git_notes_share, *share.git_notes_share_ci]),
            ]
            for share in shares
        ]
        yield Table(title, columns, rows)
    alerts = [[alert.repo, alert.kind, alert.reason] for alert in report.alerts]
    yield Table("Alerts", ["repo", "kind", "reason"], alerts or [["", "none", ""]])
