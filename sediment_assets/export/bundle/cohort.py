"""Choose a bundle's rows. The whole organisation is derived first, so a scope changes no row that it keeps."""

from collections import Counter

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.export.bundle.formats import CALLS, ROLLOUTS, TASKS, Format
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.frames import CALL, first_reason, tally


def cohort(build: Build, form: Format, scope: Scope) -> tuple[dict[str, pl.DataFrame], Counter[str]]:
    """The rows of each table, and how many were left out, by reason."""
    tables = {name: build.rows(table.source or name) for name, table in form.tables.items()}
    always, moment = pl.col(CALL).is_not_null(), pl.col("observed_at")
    listed = pl.col("user_id").is_in(scope.users).fill_null(False) if scope.users else always
    timely = (moment >= scope.since if scope.since else always) & (moment < scope.until if scope.until else always)
    calls = tables[CALLS].select(CALL, "session_id", listed=listed, timely=timely)
    excluded: Counter[str] = Counter()

    def keep(name: str, judged: pl.DataFrame, on: str, **conditions: pl.Expr) -> pl.DataFrame:
        verdicts = judged.select(on, first_reason(**conditions))
        excluded.update(tally(verdicts.drop_nulls().join(tables[name].select(on), on=on)))
        tables[name] = tables[name].join(verdicts.drop_nulls(), on=on, how="anti", maintain_order="left")
        return calls.join(tables[name], on=on, how="semi")

    listed, timely = pl.col("listed"), pl.col("timely")
    sessions = calls.group_by("session_id").agg(timely.any(), some=listed.any(), each=listed.all())
    outside = {"rollout_user_scope": ~pl.col("some"), "mixed_user_rollout": ~pl.col("each")}
    named = [keep(ROLLOUTS, sessions, "session_id", **outside, rollout_time_scope=~timely)]
    for name, table in form.tables.items():
        if table.unit:
            outside = {f"{table.unit}_user_scope": ~listed, f"{table.unit}_time_scope": ~timely}
            named.append(keep(name, calls, CALL, **outside))
    tables[CALLS] = tables[CALLS].join(pl.concat(named), on=CALL, how="semi")
    if TASKS in tables and (scope.users or scope.since or scope.until):
        cited, held = pl.col("inference_call_ids"), pl.element().is_in(tables[CALLS][CALL].implode())
        tables[TASKS] = tables[TASKS].filter(cited.list.len() > 0, cited.list.eval(held).list.all())
    return {name: rows.sort(by) if (by := form.tables[name].order) else rows for name, rows in tables.items()}, excluded
