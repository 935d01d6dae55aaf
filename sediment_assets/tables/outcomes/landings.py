"""Whether each pull request landed, and with which commits."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

import polars as pl

from sediment_assets.engine.services import History, Memo, Range
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, Derived, attach
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.git.commit_log import Log, is_landing_branch
from sediment_assets.tables.git.patches import Patches
from sediment_assets.tables.git.wording import landed_numbers, subject_of
from sediment_assets.tables.outcomes.merges_in_history import merges_in_history
from sediment_assets.tables.outcomes.reported_pulls import PULL, Described, PullId

LandedBy = Literal["merge", "stack", "ancestry", "message", "patch"]


@dataclass(eq=False)
class Pull:
    facts: Row
    own: set[str] = field(default_factory=set)
    """The commits of its branch."""
    landed_by: LandedBy | None = None
    chain: list[str] = field(default_factory=list)
    """The commits that put it on its base, the last one first."""
    under: "Pull | None" = None
    """The pull request of the branch that it was merged into."""

    def land(self, by: LandedBy, chain: list[str]) -> None:
        self.landed_by, self.chain = by, chain


def _own_commits(log: Log, facts: Row) -> set[str]:
    head, base = facts["head_sha"], facts["base_sha"]
    if facts["commits"] is not None:
        return {commit["sha"] for commit in facts["commits"]}
    if head in log.landed and base in log.places:
        return log.graph.between(base, head)
    return log.unlanded(head) - log.unlanded(base) | ({head} if head else set())


def _land_merged(log: Log, pulls: list[Pull], patches: Patches) -> None:
    """The forge names only the last commit of a rebase. The others have the subjects or patches of the branch's."""
    pairs: dict[Pull, list[tuple[str, str]]] = {}
    subjects = {c["sha"]: subject_of(c["message"]) for pull in pulls for c in pull.facts["commits"] or ()}
    for pull in pulls:
        pull.land("merge", [sha] if (sha := pull.facts["merge_commit_sha"]) else [])
        originals = [c["sha"] for c in pull.facts["commits"] or ()] or log.in_order(pull.own)
        for original in reversed(originals) if len(originals) > 1 else ():
            if sha in log.places and not log.is_merge(sha) and not log.is_merge(original):
                pairs.setdefault(pull, []).append((sha, original))
                sha = log.span(sha)[0]

    def same_subject(copy: str, original: str) -> bool:
        return subject_of(log.messages[copy]) == subject_of(log.messages.get(original) or subjects.get(original, ""))

    doubted = {pair for listed in pairs.values() for pair in listed if not same_subject(*pair)}
    twins = patches.twins((log.span(copy), log.span(original)) for copy, original in doubted if original in log.places)
    doubted -= {(copy, original) for (_, copy), (_, original) in twins}
    for pull, listed in pairs.items():
        pull.chain = [copy for copy, _ in takewhile(lambda pair: pair not in doubted, listed)] or pull.chain


def _land_copied(log: Log, pulls: list[Pull], patches: Patches) -> None:
    """Those whose whole patch, or each of whose commits, has a twin on a landing branch."""
    wanted: dict[Pull, list[Range]] = {}
    for pull in pulls:
        own = log.in_order(pull.own)
        forks = log.in_order(parent for sha in own for parent in log.parents[sha] if parent not in pull.own)
        if forks and len(own) == len(pull.own):
            wanted[pull] = [(forks[-1], own[-1]), *(log.span(sha) for sha in own if not log.is_merge(sha))]
    if not wanted:
        return
    started = {span: min(log.times[sha] for sha in pull.own) for pull, spans in wanted.items() for span in spans}
    first = min(started.values())
    landed = [log.span(sha) for sha in log.landed if log.times[sha] >= first and not log.is_merge(sha)]
    outlines, by_paths = patches.outlines([*started, *landed]), defaultdict(list)
    for span in filter(outlines.__contains__, landed):
        by_paths[outlines[span].paths].append(span)
    twins = patches.twins(
        (span, other)
        for span in filter(outlines.__contains__, started)
        for other in by_paths[outlines[span].paths]
        if log.times[other[1]] >= started[span]
    )
    copies = {span: sha for span, (_, sha) in sorted(twins, key=lambda pair: -log.places[pair[1][1]])}
    for pull, (whole, *each) in wanted.items():
        if whole in copies or (each and all(span in copies for span in each)):
            pull.land(
                "patch", [copies[whole]] if whole in copies else log.in_order(map(copies.__getitem__, each))[::-1]
            )


def _land_unmerged(log: Log, pulls: list[Pull], patches: Patches) -> None:
    """Merge bots and people close a pull request after they have put its work on the branch themselves."""
    named: dict[int, str] = {}
    for commit in reversed(log.landed) if pulls else ():
        named |= dict.fromkeys(landed_numbers(log.messages[commit]), commit)
    for pull in pulls:
        if (sha := named.get(pull.facts["pr_number"])) and log.is_merge(sha):
            pull.land("message", [sha])
        elif pull.facts["head_sha"] in log.landed and pull.own:
            pull.land("ancestry", log.in_order(pull.own)[::-1])
        elif sha:
            pull.land("message", [sha])
    _land_copied(log, [pull for pull in pulls if not pull.landed_by], patches)


def _stack(log: Log, pulls: list[Pull], default: str | None, policy: RewardsPolicy) -> None:
    """One that was merged into another's branch lands when that does."""
    merged = [pull for pull in pulls if pull.landed_by == "merge" and pull.facts["base_ref"]]
    stacked = [pull for pull in merged if not is_landing_branch(pull.facts["base_ref"], default, policy)]
    by_head = defaultdict(list)
    for pull in pulls:
        by_head[pull.facts["head_ref"]].append(pull)
    for pull in stacked:
        merged_at = pull.facts["merged_at"]
        bases = (base for base in by_head[pull.facts["base_ref"]] if base is not pull)
        ends = ((base, base.facts["merged_at"] or base.facts["closed_at"]) for base in bases)
        pull.under = next((base for base, end in ends if not (end and merged_at and end < merged_at)), None)
        pull.landed_by = "stack" if pull.facts["merge_commit_sha"] in log.landed else None
    while risen := [pull for pull in stacked if not pull.landed_by and pull.under and pull.under.landed_by]:
        for pull in risen:
            pull.landed_by = "stack"


def _default_branch(reported: pl.DataFrame) -> str | None:
    """For a repository with no mirror: the commonest base that is no other pull request's branch."""
    bases = pl.col("base_ref").filter(~pl.col("base_ref").is_in(pl.col("head_ref").implode()))
    return reported.select(bases.mode().min()).item()  # type: ignore[no-any-return]


def _landings(
    log: Log, reported: pl.DataFrame, default: str | None, patches: Patches, policy: RewardsPolicy
) -> list[Row]:
    pulls = [Pull(facts, _own_commits(log, facts)) for facts in reported.iter_rows(named=True)]
    _land_merged(log, [pull for pull in pulls if pull.facts["state"] == "merged"], patches)
    _land_unmerged(log, [pull for pull in pulls if pull.facts["state"] in ("closed", None)], patches)
    _stack(log, pulls, default or _default_branch(reported), policy)
    brought = {pull: set().union(*map(log.brought_by, pull.chain)) for pull in pulls}
    chains = {sha for pull in pulls for sha in pull.chain}
    for number, sha in merges_in_history(log, reported, chains, default):
        pulls.append(pull := Pull({"pr_number": number, "heads": [], "base_sha": None}, set(), "message", [sha]))
        brought[pull] = log.brought_by(sha)
    merges = {pull.chain[0]: pull for pull in pulls if pull.chain and pull.facts.get("state", "merged") == "merged"}
    rows = []
    for pull in pulls:
        # What another pull request merged into this one's branch is the other's work.
        held = pull.own | brought[pull]
        inner = [merges[sha] for sha in held - set(pull.chain) if sha in merges and merges[sha] is not pull]
        others = set().union(*(brought[other] for other in inner))
        heads, last = pull.facts["heads"], next(iter(pull.chain), None)
        earlier = {*heads, *log.unlanded(*heads)} - log.unlanded(pull.facts["base_sha"]) - {pull.facts["base_sha"]}
        rows.append(
            {
                "pr_number": pull.facts["pr_number"],
                "stacked_on": pull.under and pull.under.facts["pr_number"],
                "dropped": bool(pull.under and pull.under.facts["state"] == "closed"),
                "landed_by": pull.landed_by,
                "branch": log.landed[last][0] if last in log.landed else None,
                "base": log.span(pull.chain[-1])[0] if last in log.places else None,
                "landed_commit_sha": last if pull.landed_by else None,
                "landed_shas": sorted(brought[pull]),
                "commit_shas": sorted(held - others),
                "earlier_shas": sorted(earlier - held - others),
            }
        )
    return rows


def _landed_times(commit_log: pl.DataFrame) -> pl.DataFrame:
    moment = pl.from_epoch("committed_at").dt.replace_time_zone("UTC")
    return commit_log.filter(pl.col("branches").list.len() > 0).select(*COMMIT, committed_at=moment)


class Traced(PullId):
    """What a repository's history shows of a pull request."""

    stacked_on: int | None
    dropped: bool
    landed_by: LandedBy | None
    branch: str | None
    base: str | None
    landed_commit_sha: str | None
    landed_shas: list[str]
    commit_shas: list[str]
    earlier_shas: list[str]


class Landing(Traced, Described):
    source: Literal["forge", "history"]
    closed: bool
    decided_at: Time | None


@step(Landing, scope="repository")
def landings(
    reported_pulls: pl.DataFrame,
    commit_log: pl.DataFrame,
    repositories: pl.DataFrame,
    history: History,
    memo: Memo,
    rewards_policy: RewardsPolicy,
) -> Derived:
    """Each pull request that the forge or a commit tells of, with what shows that it landed.

    Its change runs from `base` to `landed_commit_sha`. `earlier_shas` were on its branch before a force push.
    """
    defaults, found = dict(repositories.select("repository", "default_branch").rows()), []
    for repository in sorted({*reported_pulls["repository"], *commit_log["repository"].unique()}):
        log, patches = Log(commit_log, repository), Patches(repository, history, memo)
        reported = reported_pulls.filter(repository=repository)
        pulls = _landings(log, reported, defaults.get(repository), patches, rewards_policy)
        found += [row | {"repository": repository} for row in pulls]
    times = _landed_times(commit_log).rename({"commit_sha": "landed_commit_sha"})
    rows = attach(pl.DataFrame(found, schema_of(Traced)), reported_pulls.with_columns(source=pl.lit("forge")), PULL)
    rows = attach(rows, times, ["repository", "landed_commit_sha"])
    landed = pl.col("landed_by").is_not_null()
    closed = ~landed & ((pl.col("state") == "closed").fill_null(False) | pl.col("dropped"))
    return Derived(
        rows.with_columns(
            pl.col("source").fill_null("history"),
            base_ref=pl.coalesce("base_ref", "branch"),
            closed=closed,
            decided_at=pl.when(landed | closed).then(pl.coalesce("merged_at", "committed_at", "closed_at")),
        ).sort(PULL)
    )


class RepositoryClock(Shape):
    repository: str
    as_of: Time | None


@step(RepositoryClock, scope="repository")
def repository_clocks(reported_pulls: pl.DataFrame, commit_log: pl.DataFrame) -> pl.DataFrame:
    """The time of each repository's newest pull-request event or landed commit."""
    newest = pl.max_horizontal("created_at", "updated_at", "closed_at", "merged_at")
    events = reported_pulls.select("repository", as_of=newest)
    commits = _landed_times(commit_log).select("repository", as_of="committed_at")
    return pl.concat([events, commits]).group_by("repository").max().sort("repository")
