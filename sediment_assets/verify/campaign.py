"""Verify some commits of a clone: choose them, make the runs that are missing, and store the verdicts."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.clones import placed
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.errors import InputError
from sediment_assets.facts.records import Line, Record
from sediment_assets.facts.suites import LOCAL_WORKFLOW, UNDECIDED, Recipe
from sediment_assets.frames import COMMIT
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.ingest.intake import Intake
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import fingerprint
from sediment_assets.verify.bench import Bench
from sediment_assets.verify.changes import Change, changes_of, listed_commits
from sediment_assets.verify.judging import Evidence, Judgement, Order
from sediment_assets.verify.recipes import Given
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.trees import head_of

STORE_SECONDS = 5
"""Finished runs are stored at most this often."""
SHOWN_ERRORS = 3
NO_RECIPE = Recipe(setup="", build="", test="")
log = logging.getLogger("sediment")


def _store(store: Store, facts: Iterable[tuple[str, Row]]) -> None:
    intake = Intake(store)
    intake.add("sediment verify", (Record(table, fields, Line(1, b"")) for table, fields in facts))
    if intake.flush().rejected:
        raise InputError("some results could not be stored; see `sediment show rejects`")


@dataclass(frozen=True)
class Target:
    """A mirrored repository. It is all that a worker needs to carry out an order."""

    host: str
    repo: str
    mirror: str

    def facts(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.filter(host=self.host, repo=self.repo).sort("captured_at")

    def run(self, bench: Bench, order: Order) -> Row:
        (subject, commit, tests_from, recipe, _), began = order.side, time.monotonic()
        ending, tests, output = bench.run(commit, recipe, tests_from=tests_from, only=order.only)
        ids = {verdict: sorted(t for t in tests if tests[t] == verdict) for verdict in ("passed", "failed", "skipped")}
        asked = {
            "commit_sha": commit,
            "tests_from": tests_from,
            "recipe": recipe.model_dump(),
            "only": list(order.only),
        }
        return {
            **{"host": self.host, "repo": self.repo, "subject": subject, "attempt": order.attempt} | asked | ids,
            **{"sandbox": bench.sandbox.kind, "ending": ending, "output": output} | {"captured_at": datetime.now(UTC)},
            "seconds": round(time.monotonic() - began, 2),
        }

    def carry_out(self, store: Store, orders: list[Order], jobs: int = 1) -> None:
        """Runs are stored as they end, so that a kill loses little."""
        bench, stored_at, done, errors = Bench.of(store, self.mirror), 0.0, list[tuple[str, Row]](), 0
        pool = ThreadPoolExecutor(jobs)
        try:
            for number, future in enumerate(as_completed(pool.submit(self.run, bench, each) for each in orders), 1):
                done.append(("suite_runs", run := future.result()))
                log.info("run %d of %d in this round, at %s", number, len(orders), run["commit_sha"][:10])
                if run["ending"] != "finished" and (errors := errors + 1) <= SHOWN_ERRORS:
                    log.warning("at %s, %s: %s", run["commit_sha"][:10], run["ending"], run["output"].strip()[-400:])
                if time.monotonic() - stored_at > STORE_SECONDS:
                    _store(store, done)
                    stored_at, done = time.monotonic(), []
        finally:
            bench.sandbox.limits.cancelled.set()
            pool.shutdown(cancel_futures=True)
            _store(store, done)


def _agents_commits(build: Build, mirror: str) -> list[str]:
    repository = build.snapshot.aliases.get(mirror, mirror)
    linked = build.rows("session_commits").filter(repository=repository)
    commits = build.rows("commits").join(linked, on=COMMIT, how="semi")
    return commits.sort("place", descending=True)["commit_sha"].to_list()


@dataclass(frozen=True)
class Campaign:
    target: Target
    changes: list[Change]
    repeats: int
    began: datetime
    retry: bool
    """Whether the errors of earlier campaigns are run again."""

    @classmethod
    def plan(
        cls, store: Store, repo: Path, given: Given, commits: str | None, only_agents: bool, repeats: int, retry: bool
    ) -> "Campaign":
        """Register the clone if it is new, bring its mirror up to date, and choose the commits."""
        clone = Clone.at(repo)
        chosen = listed_commits(clone.git, commits, head_of(repo)) if commits else None
        registration = placed(store, registration_of(clone))
        import_clone(store, registration, [])
        target = Target(registration["host"], registration["repo"], registration["mirror"])
        snapshot = take_snapshot(store, find_policy(store, None), refresh=True)
        git = Bench.of(store, target.mirror).git
        if chosen is None or only_agents:
            theirs = _agents_commits(Build(store, snapshot), target.mirror)
            absent = git.missing(theirs)
            if not (chosen := [sha for sha in theirs if sha not in absent and (chosen is None or sha in chosen)]):
                raise InputError(
                    f"no chosen commit of {repo} is known to carry an agent's work; "
                    "run `sediment import` first, or name any commits with --commits"
                )
        changes = changes_of(git, chosen, given)
        if all(change.passed_over for change in changes) and any(c.passed_over == "no_tests" for c in changes):
            raise InputError(f"{repo} has no Python or JavaScript tests; give --test a command that writes $JUNIT_XML")
        return cls(target, changes, repeats, datetime.now(UTC), retry)

    def recipes(self) -> Counter[str]:
        """Each recipe as text, and how many commits it is for."""
        recipes = (change.after.recipe.model_dump() for change in self.changes if change.after)
        return Counter("\n".join(f"{name}: {text}" for name, text in each.items() if text) for each in recipes)

    def _runs(self, store: Store) -> pl.LazyFrame:
        runs = self.target.facts(store.facts().visible("suite_runs")).drop("output", "recipe")
        return runs.filter((pl.col("ending") == "finished") | (pl.col("captured_at") >= self.began) | (not self.retry))

    def _judged(self, store: Store) -> Iterator[Judgement]:
        evidence = Evidence(self._runs(store).collect().iter_rows(named=True, buffer_size=1))
        return (Judgement(change, evidence, self.repeats) for change in self.changes)

    def orders(self, store: Store) -> list[Order]:
        """The next round of runs. None of them depends on another."""
        orders = (order for judgement in self._judged(store) for order in judgement.orders)
        return list({(order.side.subject, order.only, order.attempt): order for order in orders}.values())

    def _facts(self, judged: Judgement, earlier: list[str]) -> Iterator[tuple[str, Row]]:
        """A verification and its CI outcome, unless the last of the commit's `earlier` ones says the same."""
        change, target = judged.change, self.target
        recipe = change.after.recipe if change.after else NO_RECIPE
        said = judged.fields | {"commit_sha": change.commit_sha, "parent_sha": change.parent_sha} | vars(target)
        said |= {"recipe": recipe.model_dump(), "suite_run_ids": sorted(judged.runs)}
        if (name := f"verified:{fingerprint(said)}:") in "".join(earlier[-1:]):
            return
        name += str(attempt := len(earlier) + 1)
        yield "verifications", said | {"verification_id": name}
        if change.after or earlier:
            result = "timed_out" if said["reason"] == "timed_out" else said["result"]
            reason = f"It broke {', '.join(said['broken'])}"[:1000] if said["broken"] else UNDECIDED.get(said["reason"])
            run_id = f"{LOCAL_WORKFLOW}:{target.host}/{target.repo}@{change.commit_sha}"
            run = {"outcome_id": name, "provider": "other", "run_id": run_id, "run_attempt": attempt}
            workflow = {"workflow_id": LOCAL_WORKFLOW, "workflow_name": "sediment verify (local)"}
            tested = {"repo": target.repo, "commit_sha": change.commit_sha, "branch": ""}
            yield "ci_outcomes", run | workflow | tested | {"result": result, "reason": reason}

    def conclude(self, store: Store) -> Row:
        """Store the verdict of each commit that has all its runs, and count what there is."""
        stored = self.target.facts(store.facts().stored("verifications"))
        earlier = dict(stored.group_by("commit_sha").agg("verification_id").collect().rows())
        judged = [each for each in self._judged(store) if not each.orders]
        _store(store, (fact for each in judged for fact in self._facts(each, earlier.get(each.change.commit_sha, []))))
        made = set(self._runs(store).filter(pl.col("captured_at") >= self.began).select("suite_run_id").collect()[:, 0])
        used = {name: run for each in judged for name, run in each.runs.items()}
        return {
            "runs": len(made),
            "reused": len(used.keys() - made),
            "errors": sum(run.ending != "finished" for run in used.values()),
            "commits": dict(Counter(each.fields["reason"] or each.fields["result"] for each in judged).most_common()),
            "fail_to_pass": sum(bool(each.fields["fail_to_pass"]) for each in judged),
            "flaky": len({test for each in judged for test in each.fields["flaky"]}),
        }
