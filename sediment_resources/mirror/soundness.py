"""Tell whether a mirror is as git wrote it, and save what can be saved of one that is not."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from sediment_resources.mirror.archive import LISTS
from sediment_resources.mirror.clone import missing_objects
from sediment_resources.mirror.command import Git, GitError

SEAL = "seal"
"""A hash of the names, sizes and times of a sound mirror's files. While it holds, they are not read again."""
_IDS = re.compile(rb"(?:(?:[0-9a-f]{40}|[0-9a-f]{64})\n)+")


def _listing(mirror: Git) -> bytes:
    parts = ("HEAD", "config", "packed-refs", *LISTS, "refs/**/*", "objects/**/*")
    files = sorted(path for part in parts for path in mirror.git_dir.glob(part) if path.is_file())
    listed = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    return hashlib.sha256(ascii(listed).encode()).digest()


def seal(mirror: Git) -> None:
    (mirror.git_dir / SEAL).write_bytes(_listing(mirror))


def is_sealed(mirror: Git) -> bool:
    return (file := mirror.git_dir / SEAL).exists() and file.read_bytes() == _listing(mirror)


def _packs(mirror: Git, suffixes: str = "pack") -> list[Path]:
    return sorted(path for suffix in suffixes.split() for path in mirror.git_dir.glob(f"objects/pack/pack-*.{suffix}"))


def _algorithm(oid: str) -> str:
    return "sha256" if len(oid) == 64 else "sha1"


def _ends_in_its_hash(file: Path) -> bool:
    digest = hashlib.new(_algorithm(file.stem.removeprefix("pack-")))
    with file.open("rb") as stream:
        for left in range(file.stat().st_size - digest.digest_size, 0, -(2**20)):
            digest.update(stream.read(min(left, 2**20)))
        return stream.read() == digest.digest()


def _holds_ids(file: Path) -> bool:
    return bool(_IDS.fullmatch(file.read_bytes()))


def is_connected(mirror: Git, tips: Iterable[str], sound: Iterable[str] = ()) -> bool:
    """Whether the mirror has all that the tips lead to, but for what its source lacked too."""
    asked = [*tips, *(f"^{oid}" for oid in sound)]
    listed = mirror.attempt("rev-list", "--objects", "--quiet", "--missing=print", "--stdin", stdin=asked)
    return listed is not None and {line[1:] for line in listed if line.startswith("?")} <= missing_objects(mirror)


def is_sound(mirror: Git, earlier_tips: Iterable[str]) -> bool:
    """This reads every file. A mirror only gains commits, so its refs must still reach the earlier tips."""
    lists = (path for part in (*LISTS, "refs/**/*") for path in mirror.git_dir.glob(part) if path.is_file())
    if not all(map(_ends_in_its_hash, _packs(mirror, "pack idx"))):
        return False
    if not all(_holds_ids(file) for file in lists if file.suffix != ".lock"):
        return False
    try:
        tips = set(mirror.refs().values())
        unreached = [*earlier_tips, *(f"^{oid}" for oid in tips)]
        lost = mirror.lines("rev-list", "--max-count=1", "--ignore-missing", "--stdin", stdin=unreached)
    except GitError as error:
        if error.refused:
            return False
        raise
    return not lost and is_connected(mirror, tips)


def object_format(mirror: Git) -> str:
    return _algorithm(next((pack.stem.removeprefix("pack-") for pack in _packs(mirror)), ""))


def written_refs(mirror: Git) -> dict[str, str]:
    """The refs whose files can be read, though git may not open the mirror."""
    files = (file for file in mirror.git_dir.glob("refs/**/*") if file.is_file() and file.suffix != ".lock")
    return {file.relative_to(mirror.git_dir).as_posix(): file.read_text().strip() for file in files if _holds_ids(file)}


def salvage(mirror: Git, refs: Mapping[str, str], draft: Git) -> None:
    """Give an empty mirror the sound packs of a damaged one, and those of the refs that they make whole."""
    for pack in filter(_ends_in_its_hash, _packs(mirror)):
        with pack.open("rb") as stream:
            draft.run("index-pack", "--stdin", source=stream)
    for name in LISTS:
        if (file := mirror.git_dir / name).exists() and _holds_ids(file):
            shutil.copy(file, draft.git_dir)
    whole = connected(draft, refs.values())
    draft.set_refs({name: oid for name, oid in refs.items() if oid in whole})


def connected(mirror: Git, tips: Iterable[str], sound: Iterable[str] = ()) -> set[str]:
    """Those of the tips whose history is whole."""
    present, whole, sound = (tips := set(tips)) - mirror.missing(tips), set[str](), set(sound)
    if is_connected(mirror, present, sound):
        return present
    for tip in sorted(present):
        whole |= {tip} if is_connected(mirror, [tip], sound | whole) else set()
    return whole
