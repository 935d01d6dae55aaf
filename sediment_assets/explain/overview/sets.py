"""Each training set as the page shows it."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.catalog import TABLES
from sediment_assets.explain.balance import SCORES, scores, sources, train_rows
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.overview.parts import Part, Tone
from sediment_assets.explain.readiness import readiness

FEWEST_EXAMPLES, LEAST_SHARE = 30, 0.1
FIRST_CHOICE = "sft_turns"
_SOURCES = {
    "shipped": "shipped",
    "led_to_edit": "led to an edit",
    "repair": "mended a check",
    "explicit_accept": "accepted by a person",
    "explicit_reject": "refused by a person",
    "edit_retention": "kept in a commit",
    "resolved_ci_pass": "passed CI",
    "resolved_ci_fail": "failed CI",
    "user": "asked in a person's words",
    "pull_request": "in a pull request's words",
    "commit": "in a commit's words",
}


class TrainingSet(NamedTuple):
    name: str
    purpose: str
    obstacle: str | None
    rows: int
    train: int
    chars: int
    """Of the train rows, as is all that follows."""
    longest: int
    balance: list[Part]
    unit: str
    """What the balance counts."""
    rarer: int | None
    """If it teaches by differences: the rows with any score but the commonest."""

    @property
    def few(self) -> bool:
        return max(self.train, sum(part.size for part in self.balance)) < FEWEST_EXAMPLES

    @property
    def lopsided(self) -> bool:
        return self.rarer is not None and self.rarer < max(FEWEST_EXAMPLES, LEAST_SHARE * self.train)

    @property
    def assumed(self) -> int:
        return sum(part.size for part in self.balance if part.basis == "assumed")

    @property
    def status(self) -> str:
        if self.obstacle:
            return "no signal" if self.train else "empty"
        return "with care" if self.few or self.lopsided or self.assumed else "ready"


def _scored(name: str, score: float | None, assumed: bool, count: int) -> Part:
    if score is None:
        return Part("with no reward", "idle", "unknown", count)
    label = f"with reward {score:g}" if name != "kto" else "desirable" if score else "undesirable"
    tone: Tone = "good" if score >= 1 else "mixed" if score > 0 else "bad"
    return Part(label, tone, "assumed" if assumed else "measured", count)


def _balance(build: Finished, name: str) -> tuple[list[Part], int | None]:
    if name in SCORES:
        counts = scores(build, name)
        sizes = counts.drop_nulls().group_by("score").agg(pl.sum("count"))["count"].sort()
        return [_scored(name, *row) for row in counts.rows()], int(sizes[:-1].sum())
    shades: list[Tone] = ["good", "fair", "idle"]
    return [
        Part(_SOURCES.get(source, source.replace("_", " ")), shades[place % len(shades)], size=count)
        for place, (source, count) in enumerate(sources(build, name).items())
    ], None


def by_obstacle(sets: list[TrainingSet]) -> list[tuple[str, list[TrainingSet]]]:
    """Those that are not ready. What a command mends comes first, and of that, what holds up most sets."""
    groups = defaultdict(list)
    for each in sets:
        if each.obstacle:
            groups[each.obstacle].append(each)
    return sorted(groups.items(), key=lambda group: ("`" not in group[0], -len(group[1])))


def training_sets(build: Finished) -> list[TrainingSet]:
    """The one to start with comes first, and then the largest."""
    found, chars = [], pl.col("chars")
    for name, (rows, obstacle) in readiness(build).items():
        sizes = train_rows(build, name).select(pl.len(), total=chars.sum(), longest=chars.max().fill_null(0)).collect()
        balance, rarer = _balance(build, name)
        unit = "trained turn" if "marks" in TABLES[name].shape.model_fields else "row"
        train, total, longest = sizes.row(0)
        purpose = TABLES[name].description
        found.append(TrainingSet(name, purpose, obstacle, rows, train, total, longest, balance, unit, rarer))
    return sorted(found, key=lambda each: (each.name != FIRST_CHOICE, -each.train, each.name))
