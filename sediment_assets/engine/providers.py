"""What a build hands out for each type of parameter that is no frame."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from sediment_assets.engine import services
from sediment_assets.engine.catalog import steps_in
from sediment_assets.engine.lakehouse.policy_files import kept_files
from sediment_assets.engine.mirrors.aliases import as_frame
from sediment_assets.engine.mirrors.clones import as_one_mirror
from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import SECTIONS

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build

_MIRRORS = pl.Schema({"repository": pl.String, "mirrored": pl.Boolean, "default_branch": pl.String, "error": pl.String})
_VERIFIERS = pl.Schema({"repo": pl.String, "verification_command": pl.String})


class Provided(NamedTuple):
    value: Callable[[], Any]
    state: Callable[[], Any] = lambda: None
    """What the value depends on. Nothing, if it answers by content."""


def _small(rows: pl.DataFrame) -> Provided:
    return Provided(lambda: rows, rows.rows)


def provided(build: "Build", kind: Any) -> Provided:
    snapshot, steps = build.snapshot, steps_in("", kind)
    match kind:
        case _ if kind is Messages:
            return Provided(lambda: build.messages)
        case services.Memo:
            return Provided(build.memo)
        case services.PolicyFiles:
            return Provided(lambda: partial(kept_files, build.store))
        case services.History:
            states = {key: state.model_dump(exclude={"error"}) for key, state in snapshot.mirrors.items()}
            return Provided(lambda: build.history, lambda: (states, snapshot.aliases))
        case services.Upstream:
            return Provided(lambda: snapshot.policy.upstream, lambda: snapshot.policy.upstream)
        case services.Mirrors:
            rows = [(key, *as_one_mirror(parts)) for key, parts in snapshot.repositories.items()]
            return _small(pl.DataFrame(rows, _MIRRORS, orient="row"))
        case services.Aliases:
            return _small(as_frame(snapshot.aliases))
        case services.Verifiers:
            return _small(pl.DataFrame(sorted(snapshot.verifiers.items()), _VERIFIERS, orient="row"))
        case services.HiddenObservations:
            hidden = pl.col("observation_id").is_in(build.facts.hidden("session_commit_observations").implode())
            edges = build.facts.stored("session_commit_observations").filter(hidden)
            return _small(edges.select("commit_sha", "session_id").sort(pl.all()).collect())
        case services.RecordedCalls:
            facts, calls = build.facts, "inference_calls"
            return Provided(lambda: facts.recorded_calls(facts.hidden(calls)), lambda: facts.state(calls))
        case services.Skips:
            return Provided(lambda: build.skips(*steps), lambda: {name: build.result(name).skips for name in steps})
        case services.TrainingSets:
            return Provided(
                lambda: {name: partial(build.rows, name) for name in steps},
                lambda: {name: build.result(name).rows for name in steps if name not in snapshot.policy.tables.unbuilt},
            )
    section = getattr(snapshot.policy, SECTIONS[kind])
    return Provided(lambda: section, lambda: section and section.model_dump())
