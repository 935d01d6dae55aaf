"""What a step may ask for by type, beside a section of the policy. The build's snapshot fixes every answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Protocol

import polars as pl

from sediment_assets.facts.messages import Messages

Range = tuple[str | None, str]
"""A base commit, or None for the empty tree, and a head commit."""
Place = tuple[str, str]
"""A commit, and a path in it."""


class Contents(Protocol):
    """What commits hold, by repository key. Ask only about those that an input shows to be in the mirror."""

    def diffs(
        self, repository: str, ranges: Sequence[Range], touching: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[Range, bytes | None, list[str]]]:
        """In any order: each range, its patch (None if git fails), and the paths left out because a blob is missing.

        With `touching`, a range that changes no such path gives an empty patch.
        """

    def messages(self, repository: str, shas: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Each commit and its message."""

    def changes(
        self, repository: str, ranges: Sequence[Range]
    ) -> Iterator[tuple[Range, list[tuple[str, str, str]] | None]]:
        """Each range, and the path and the old and new blob id of each file that it changes (None if git fails)."""

    def renames(self, repository: str, ranges: Sequence[Range]) -> Iterator[tuple[Range, dict[str, str] | None]]:
        """Each range, and the new path of each file that it renames (None if git fails)."""

    def files(self, repository: str, places: Sequence[Place]) -> Iterator[tuple[list[Place], bytes | None]]:
        """The places that hold a regular file, grouped by its content, which is None if the blob is missing."""

    def applies(self, repository: str, base: str, patch: str) -> bool | None:
        """Whether git takes the patch on that commit. None if the mirror lacks it."""


class History(Contents, Protocol):
    """The mirrors, by repository key, with their refs. So it changes with every new commit."""

    def refs(self, repository: str) -> Mapping[str, str]:
        """Object ids by ref name."""

    def commits(self, repository: str) -> Iterator[tuple[str, int, list[str], bool]]:
        """Parents first: id, committer time in seconds, parents, and whether a shallow history ends here."""

    def authors(self, repository: str) -> set[tuple[str, str]]:
        """The name and address of each author and committer, and of each person in a trailer."""

    def tags(self, repository: str) -> dict[str, str]:
        """The commit of each annotated tag, by the tag object's id."""

    def notes(self, repository: str, ref: str) -> Iterator[tuple[str, bytes]]:
        """Each annotated commit and its note."""

    def checkpoints(self, repository: str) -> Iterator[bytes]:
        """Each metadata file of Entire's checkpoints."""


class Memo(Protocol):
    def __call__(
        self, name: str, keys: pl.DataFrame, schema: pl.Schema, compute: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        """For what is asked of git: one row of `schema` for each distinct key. `compute` gets the new ones.

        A key that it leaves out, or whose row has a true `provisional` column, is asked for again next time.
        """


class PolicyFiles(Protocol):
    def __call__(self, digest: str | None) -> list[Any]:
        """What the files of a section of the policy hold. Empty without a digest."""


Upstream = Annotated[bool, "Whether Sediment 0.6.1's rules apply."]
Mirrors = Annotated[pl.DataFrame, "Each `repository`, whether it is `mirrored`, its `default_branch` and any `error`."]
Aliases = Annotated[pl.DataFrame, "Each `alias` that stands for another key, and that `repository`."]
Verifiers = Annotated[pl.DataFrame, "The operator's `verification_command` for each `repo`."]
HiddenObservations = Annotated[pl.DataFrame, "The `commit_sha` and `session_id` of each quarantined observation."]
RecordedCalls = Annotated[pl.LazyFrame, "Every reading of the quarantined calls, as `hidden`, and the visible calls."]
Skips = Annotated[pl.DataFrame, "The skips of every other step."]
TrainingSets = Annotated[Mapping[str, Callable[[], pl.DataFrame]], "For each training table, what reads its rows."]

SERVICES = (
    *(Messages, Contents, History, Memo, PolicyFiles, Upstream, Mirrors, Aliases),
    *(Verifiers, HiddenObservations, RecordedCalls, Skips, TrainingSets),
)
