"""What a build read, and what it wrote."""

import re
from typing import Self

from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.conform import Origin
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import fingerprint

DIGEST_DIGITS = 12


class Generation(Shape):
    """A quarantine revision and a policy: the key of a Dagster partition."""

    revision: int
    digest_prefix: str

    def __str__(self) -> str:
        return f"q{self.revision}-{self.digest_prefix}"

    @classmethod
    def of(cls, revision: int, policy: Policy) -> Self:
        return cls(revision=revision, digest_prefix=policy.digest[:DIGEST_DIGITS])

    @classmethod
    def parse(cls, key: str) -> Self:
        if not (found := re.fullmatch(rf"q(0|[1-9][0-9]{{0,17}})-([0-9a-f]{{{DIGEST_DIGITS}}})", key)):
            raise InputError(f"{key!r} is not a generation; one looks like q3-dd6ddc485bcd")
        return cls(revision=int(found[1]), digest_prefix=found[2])


class MirrorState(Shape):
    """A mirror, after the last attempt to refresh it."""

    refs: dict[str, str] | None = about("Object ids by ref name; null if it has never been fetched.")
    default_branch: str | None = about("The branch that shipped work reaches, if known.")
    missing_objects: int = about("How many files and folders a partial clone lacks.", default=0)
    shallow_commits: int = about("At how many commits a shallow history is cut off.", default=0)
    error: str | None = about("Why the last refresh failed, if it did.", default=None)
    names: list[str] = about("The keys of the names that an imported clone has had.", default=[])
    repository: str | None = about("The key of the repository that an imported clone is of.", default=None)


class Snapshot(Shape):
    """Everything that a build's rows depend on."""

    org_id: str
    quarantine_revision: int
    policy: Policy
    fact_versions: dict[str, int]
    fact_digests: dict[str, str | None] = about("A hash of what each table held at its version.", default={})
    mirrors: dict[str, MirrorState]
    aliases: dict[str, str] = about("Repository keys that stand for others.", default={})
    verifiers: dict[str, str]
    code: str
    block_calls: int | None = about(
        "The size of a block of sessions, if there are several.", default=None, exclude_if=lambda size: size is None
    )

    @property
    def build_id(self) -> str:
        return fingerprint(self.model_dump())[:16]

    @property
    def generation(self) -> str:
        return str(Generation.of(self.quarantine_revision, self.policy))

    @property
    def repositories(self) -> dict[str, dict[str, MirrorState]]:
        """The mirrors of each repository, by their own keys. An imported clone's comes first."""
        parts: dict[str, dict[str, MirrorState]] = {}
        for key, state in sorted(self.mirrors.items()):
            parts.setdefault(self.aliases.get(key, key), {})[key] = state
        return parts

    @property
    def origin(self) -> Origin:
        return Origin(self.org_id, self.quarantine_revision, self.policy.digest)


class TableVersion(Shape):
    """One table, as a build left it."""

    name: str = about("The table.")
    version: int = about("Its Delta version.")
    rows: int = about("Its number of rows.")


class BuildRecord(Shape):
    """A finished build."""

    sequence: int = about("Its place among all builds, from 1. One that is made again gets a new place.")
    build_id: str = about("A hash of its snapshot, which is kept as snapshots/<build_id>.json.")
    generation: str = about("The folder under generations/ that holds its tables.")
    quarantine_revision: int = about("The length of the quarantine log.")
    policy_digest: str = about("The SHA-256 of the resolved policy.")
    tables: list[TableVersion] = about("What it wrote.")


class ListedBuild(BuildRecord):
    """A finished build, and what has become of it. Read each table at the version given here to see one whole build."""

    built_at: Time = about("When it was finished.")
    current: bool = about("Whether `current/` holds it.", default=False)
    pinned: bool = about("Whether a pin keeps it from `gc`.", default=False)
    note: str | None = about("The note on its pin.", default=None)
    dropped: bool = about("Whether its files are gone.", default=False)
    quarantined: bool = about("Whether it was made from a fact that has since been quarantined.", default=False)
    erased: str | None = about("The erasure that removed it, with its day and reason.", default=None)
    checked_revision: int = about("The length of the quarantine log that `quarantined` goes by.")
