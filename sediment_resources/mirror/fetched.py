"""What a clone's origin has. The clone's mirror keeps it apart from the clone's own refs, which may lag behind."""

from collections.abc import Mapping

from sediment_resources.mirror.clone import missing_objects
from sediment_resources.mirror.command import ONLINE, Git, GitError

FETCHED = "refs/fetched/"
ORIGIN_REFS = ("refs/heads/*", "refs/notes/sediment*", "refs/notes/ai*", "refs/entire/*")
FETCH_OPTIONS = ("--prune", "--quiet", "--no-write-fetch-head")


def fetched_name(name: str) -> str:
    return FETCHED + name.removeprefix("refs/")


def fetch_origin(url: str, mirror: Git) -> None:
    command = ("fetch", *FETCH_OPTIONS, "--no-tags", "--", url, *(f"+{f}:{fetched_name(f)}" for f in ORIGIN_REFS))
    try:
        Git(mirror.git_dir, ONLINE).run(*command)
    except GitError:
        if not missing_objects(mirror):
            raise
        # The origin sends changes to files that it takes the mirror to have, unless it is told of no commit.
        Git(mirror.git_dir, ONLINE, options=["fetch.negotiationAlgorithm=noop"]).run(*command)


def as_in_clone(refs: Mapping[str, str]) -> dict[str, str]:
    """A mirror's refs, with the fetched ones named as the clone would. Beside another tip, that is `<name>~fetched`."""
    named = {name: oid for name, oid in refs.items() if not name.startswith(FETCHED)}
    for name in sorted(refs.keys() - named.keys()):
        own = name.replace(f"{FETCHED}heads/", "refs/remotes/origin/", 1).replace(FETCHED, "refs/", 1)
        named[own if named.get(own, refs[name]) == refs[name] else f"{own}~fetched"] = refs[name]
    return named
