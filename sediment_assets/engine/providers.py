"""What a build hands out for each type of parameter that is no frame."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from sediment_assets.engine import services
from sediment_assets.engine.blocks import REST, WHOLE
from sediment_assets.engine.catalog import by_same_blocks, steps_in
from sediment_assets.engine.generations import MirrorState
from sediment_assets.engine.lakehouse.policy_files import kept_files
from sediment_assets.engine.mirrors.aliases import as_frame
from sediment_assets.engine.mirrors.clones import as_one_mirror, refs_of
from sediment_assets.engine.quarantine.erasures import MaskedHistory
from sediment_assets.engine.quarantine.narrowing import recorded_calls
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.ties import CALLS
from sediment_assets.policy.policy import SECTIONS

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build, Slice

BY_BLOCK = (services.History, services.Skips, services.TrainingSets)
"""The services of which a block gets only its share."""
_MIRRORS = pl.Schema({"repository": pl.String, "mirrored": pl.Boolean, "default_branch": pl.String, "error": pl.String})
_VERIFIERS = pl.Schema({"repo": pl.String, "verification_command": pl.String})


class Provided(NamedTuple):
    value: Callable[[], Any]
    state: Callable[[], Any] = lambda: None
    """What the value depends on. Nothing, if it answers by content."""


def _small(rows: pl.DataFrame) -> Provided:
    return Provided(lambda: rows, rows.rows)


def _history(build: "Build", part: "Slice") -> Provided:
    """A repository's block sees no other."""
    seen = build.snapshot.repositories
    if part.scope == "repository":
        seen = {key: parts for key, parts in seen.items() if key == part.block}
    return Provided(
        lambda: MaskedHistory(build.store.mirrors, {key: refs_of(parts) for key, parts in seen.items()}, build.erased),
        lambda: (_mirror_states(seen, lambda state: state.model_dump(exclude={"error"})), len(build.erased)),
    )


def _mirror_states(repositories: dict[str, dict[str, MirrorState]], state: Callable[[MirrorState], Any]) -> Any:
    return {name: {key: state(mirror) for key, mirror in parts.items()} for name, parts in repositories.items()}


def _skips(build: "Build", steps: list[str], part: "Slice") -> Provided:
    """A block gets those that it met, and the rest gets those of the steps of other scopes too."""
    own = [name for name in steps if part.block != WHOLE and by_same_blocks(name, part.scope)]
    others = [name for name in steps if name not in own and part.block in (WHOLE, REST)]

    def value() -> pl.DataFrame:
        met = (build.steps[name].frame(part.block, "skips").with_columns(stage=pl.lit(name)) for name in own)
        return pl.concat([*met, *map(build.skips, others)])

    def state() -> dict[str, str]:
        met = {name: build.steps[name].piece(part.block).skips for name in own}
        return met | {name: build.result(name).skips for name in others}

    return Provided(value, state)


def provided(build: "Build", kind: Any, part: "Slice") -> Provided:
    snapshot, steps = build.snapshot, steps_in("", kind)
    match kind:
        case _ if kind is Messages:
            return Provided(lambda: build.messages)
        case services.Memo:
            return Provided(build.memo)
        case services.PolicyFiles:
            return Provided(lambda: partial(kept_files, build.store))
        case services.History:
            return _history(build, part)
        case services.Contents:
            held = _mirror_states(snapshot.repositories, lambda m: (bool(m.refs), m.missing_objects, m.shallow_commits))
            return Provided(lambda: build.history, lambda: (held, len(build.erased)))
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
            facts, calls = build.facts, build.facts.hidden(CALLS)
            return Provided(lambda: recorded_calls(facts, calls), lambda: len(calls) and facts.state(CALLS))
        case services.Skips:
            return _skips(build, steps, part)
        case services.TrainingSets:
            return Provided(
                lambda: {name: partial(build.rows_in, name, part) for name in steps},
                lambda: {name: build.state(name, part) for name in steps if not build.is_unbuilt(name)},
            )
    section = getattr(snapshot.policy, SECTIONS[kind])
    return Provided(lambda: section, lambda: section and section.model_dump())
