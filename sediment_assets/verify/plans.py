"""Choose the commits of a clone that are to be verified."""

import re
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.clones import imported, placed
from sediment_assets.engine.mirrors.following import Following, save_following
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.errors import InputError
from sediment_assets.frames import COMMIT
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.verify.recipes import Given
from sediment_assets.verify.running import Target
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.command import OFFLINE, Git


class Plan(BaseModel):
    """All that a worker needs beside the lakehouse."""

    target: Target
    commits: list[str]
    given: Given
    repeats: int
    retry: bool
    """Whether what ended in an error before it `began` is run again."""
    began: datetime


def _listed_commits(repo: Path, wanted: str) -> list[str]:
    """The last N commits, those of a range, or the one that is named; newest first."""
    if re.fullmatch(r"[0-9]{1,6}", wanted):
        asked = [f"--max-count={wanted}", "HEAD"]
    else:
        asked = [*([] if ".." in wanted else ["--max-count=1"]), "--end-of-options", wanted]
    if not (commits := Git(repo, OFFLINE, discover=True).attempt("rev-list", *asked, "--")):
        raise InputError(f"--commits {wanted} names no commit of {repo}; give a number, or a range such as v1.0..main")
    return commits


def _agents_commits(build: Build, mirror: str) -> list[str]:
    linked = build.rows("session_commits").filter(repository=build.snapshot.aliases.get(mirror, mirror))
    commits = build.rows("commits").join(linked, on=COMMIT, how="semi").sort("place", descending=True)
    absent = build.store.mirrors.git(mirror).missing(commits["target"])  # another clone may hold them
    return [sha for sha in commits["target"].unique(maintain_order=True) if sha not in absent]


def make_plan(
    store: Store, repo: Path, given: Given, *, commits: str | None, only_agents: bool, repeats: int, retry: bool
) -> Plan:
    """Register the clone if it is new, and bring its mirror up to date."""
    registration = placed(store, registration_of(Clone.at(repo)))
    chosen = _listed_commits(repo, commits.strip()) if commits else []
    if registration["mirror"] not in imported(store, store.facts()):
        save_following(store, registration["mirror"], Following())  # its transcripts wait for an import
    import_clone(store, registration, [])
    target = Target(*(registration[name] for name in Target._fields))
    snapshot = take_snapshot(store, find_policy(store, None), refresh=True)
    if error := snapshot.mirrors[target.mirror].error:
        raise InputError(f"{repo} could not be copied: {error}")
    if only_agents or not commits:
        theirs = _agents_commits(Build(store, snapshot), target.mirror)
        if not (chosen := [sha for sha in theirs if not commits or sha in chosen]):
            raise InputError(
                f"no chosen commit of {repo} is known to carry an agent's work; "
                "run `sediment import` first, or name any commits with --commits"
            )
    return Plan(target=target, commits=chosen, given=given, repeats=repeats, retry=retry, began=datetime.now(UTC))
