"""The erasures of a lakehouse, and what builds owe them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from sediment_assets.engine.generations import Generation, Snapshot
from sediment_assets.engine.services import Place, Range
from sediment_assets.errors import InputError
from sediment_assets.facts.erasures import Erasure, texts_of
from sediment_assets.redaction.fingerprints import Texts
from sediment_resources.lakehouse import Lakehouse
from sediment_resources.mirror.history import MirrorHistory
from sediment_resources.mirror.mirrors import Mirrors
from sediment_resources.tidying import LOG

FOLDER = "erasures"


def all_erasures(store: Lakehouse) -> list[Erasure]:
    """Oldest first."""
    return [Erasure(**store.objects.get_json(key)) for key in store.objects.keys(FOLDER) if key.endswith(".json")]


def key_of(store: Lakehouse) -> str | None:
    return store.settings.erasure_key.get_secret_value() if store.settings.erasure_key else None


def erased_texts(store: Lakehouse) -> Texts:
    return texts_of(all_erasures(store), key_of(store))


def refuse_unfinished(store: Lakehouse) -> None:
    for erasure in all_erasures(store):
        if erasure.stage != "done":
            raise InputError(f"erasure {erasure.name} is not finished; wait for it, or run `sediment erase --apply`")


def erased_builds(store: Lakehouse) -> dict[str, str]:
    """For each build that an erasure removed, when and why."""
    return {
        build_id: f"erasure {erasure.name} of {erasure.recorded_at:%F}: {erasure.reason}"
        for erasure in reversed(all_erasures(store))
        for build_id in erasure.reach.builds
    }


def _is_before(key: str, revision: int) -> bool:
    try:
        return Generation.parse(key.split("/")[1]).revision < revision
    except InputError:  # not a folder of ours
        return False


def drop_derived(store: Lakehouse, erasure: Erasure) -> None:
    """Delete all that is staged, and of the generations before the erasure all but the builds that it spared."""
    objects, spared = store.objects, set[str]()
    listed = [entry.key for entry in objects.entries("generations", drafts=True)]
    earlier = [key for key in listed if _is_before(key, erasure.revision or 0)]
    for key in earlier:
        folder, _, name = key.partition("/_builds/")
        if name.partition("-")[0] in erasure.reach.spared and (manifest := objects.cached_json(key)):
            spared |= {key, *(f"{folder}/{table}" for table in manifest["files"])}
            spared |= {f"{folder}/{table}/{file[0]}" for table, files in manifest["files"].items() for file in files}
    gone = [key for key in earlier if key.partition(LOG)[0] not in spared]
    objects.delete(sorted(gone, key=lambda key: "/_builds/" not in key))  # so that no part is taken for the whole
    objects.delete(entry.key for entry in objects.entries("runs", drafts=True) if not entry.key.endswith(".json"))
    objects.delete(entry.key for entry in objects.entries("staging", drafts=True))


@contextmanager
def unless_erased(store: Lakehouse, snapshot: Snapshot) -> Iterator[None]:
    """Work that an erasure overtook may have written what it had read before, so it clears up after itself."""
    try:
        yield
    finally:
        logged = (each for each in all_erasures(store) if each.revision)
        if later := [each for each in logged if (each.revision or 0) > snapshot.quarantine_revision]:
            for erasure in later:
                if erasure.stage != "recorded":
                    drop_derived(store, erasure)
            raise InputError(f"erasure {later[-1].name} began during the build; build again")


class MaskedHistory(MirrorHistory):
    """Git keeps what was erased. This keeps it out of the tables."""

    def __init__(self, mirrors: Mirrors, refs: Mapping[str, Mapping[str, Mapping[str, str]]], texts: Texts) -> None:
        super().__init__(mirrors, refs)
        self._texts = texts

    def _masked(self, content: bytes) -> bytes:
        if not self._texts:
            return content
        return self._texts.masked(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def diffs(
        self, repository: str, ranges: Sequence[Range], touching: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[Range, bytes | None, list[str]]]:
        found = super().diffs(repository, ranges, touching)
        return ((span, patch and self._masked(patch), unread) for span, patch, unread in found)

    def messages(self, repository: str, shas: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        return ((sha, self._masked(message)) for sha, message in super().messages(repository, shas))

    def files(self, repository: str, places: Sequence[Place]) -> Iterator[tuple[list[Place], bytes | None]]:
        return ((held, content and self._masked(content)) for held, content in super().files(repository, places))
