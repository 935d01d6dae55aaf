"""Follow a plan: order the runs that are missing, round by round, and then store the verdicts."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.facts.suites import LOCAL_ID, LOCAL_WORKFLOW, UNDECIDED, Recipe
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import fingerprint
from sediment_assets.verify.bench import Bench
from sediment_assets.verify.changes import changes_of
from sediment_assets.verify.judging import Evidence, Judgement, Order
from sediment_assets.verify.plans import Plan
from sediment_assets.verify.running import carry_out, store_facts

NO_RECIPE = Recipe(setup="", build="", test="")


def _ci_outcome(verification: Row, attempt: int) -> Row:
    """All the verifications of one commit are attempts of one run."""
    host, repo, commit, why, broken = (verification[key] for key in ("host", "repo", "commit_sha", "reason", "broken"))
    return {
        "outcome_id": verification["verification_id"],
        "provider": "other",
        "run_id": f"{LOCAL_ID}{host}/{repo}@{commit}",
        "run_attempt": attempt,
        "repo": repo,
        "commit_sha": commit,
        "branch": "",
        "result": "timed_out" if why == "timed_out" else verification["result"],
        "reason": f"It broke {', '.join(broken)}"[:1000] if broken else UNDECIDED.get(why),
        "workflow_id": LOCAL_WORKFLOW,
        "workflow_name": "sediment verify (local)",
    }


class Campaign:
    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan = store, plan
        self.changes = changes_of(Bench.of(store, plan.target.mirror).git, plan.commits, plan.given)
        reasons = {change.passed_over for change in self.changes}
        if "no_tests" in reasons and None not in reasons:
            raise InputError(
                f"{plan.target.repo} has no Python or JavaScript tests at those commits; "
                "give --test a command that writes JUnit XML to $JUNIT_XML"
            )

    def recipes(self) -> Counter[tuple[str, ...]]:
        """The lines of each recipe, and how many commits it is for."""
        recipes = (change.after.recipe for change in self.changes if change.after)
        return Counter(tuple(f"{name}: {command}" for name, command in recipe if command) for recipe in recipes)

    def _own(self, facts: pl.LazyFrame) -> pl.LazyFrame:
        return facts.filter(host=self.plan.target.host, repo=self.plan.target.repo).sort("captured_at")

    def _runs(self) -> pl.LazyFrame:
        runs = self._own(self.store.facts().visible("suite_runs")).drop("output", "recipe")
        runs = runs.with_columns(new=pl.col("captured_at") >= self.plan.began)
        return runs.filter(pl.col("new") | (pl.col("ending") == "finished")) if self.plan.retry else runs

    def _judged(self) -> Iterator[Judgement]:
        evidence = Evidence(self._runs().collect().iter_rows(named=True, buffer_size=1))
        return (Judgement(change, evidence, self.plan.repeats) for change in self.changes)

    def orders(self) -> list[Order]:
        """The next round of runs. None of them depends on another."""
        orders = (order for judgement in self._judged() for order in judgement.orders)
        return list({(order.subject, order.attempt, *order.only): order for order in orders}.values())

    def _facts(self, judged: Judgement, earlier: list[str]) -> Iterator[tuple[str, Row]]:
        """A verification and its CI outcome, unless the last of the commit's `earlier` ones says the same."""
        change = judged.change
        said = judged.fields | self.plan.target._asdict() | {"suite_run_ids": sorted(judged.runs)}
        said |= {"commit_sha": change.commit_sha, "parent_sha": change.parent_sha}
        said["recipe"] = (change.after.recipe if change.after else NO_RECIPE).model_dump()
        name, attempt = f"{LOCAL_ID}{fingerprint(said)}:", len(earlier) + 1
        if not (earlier and earlier[-1].startswith(name)):
            yield "verifications", (verification := said | {"verification_id": f"{name}{attempt}"})
            if change.after or earlier:
                yield "ci_outcomes", _ci_outcome(verification, attempt)

    def finish(self, jobs: int | None) -> Row:
        """Make every run that is still missing, store each commit's verdict, and count what there is."""
        while orders := self.orders():
            carry_out(self.store, self.plan.target, orders, jobs)
        stored = self._own(self.store.facts().stored("verifications"))
        earlier = dict(stored.group_by("commit_sha").agg("verification_id").collect().iter_rows())
        judged = list(self._judged())
        facts = (fact for each in judged for fact in self._facts(each, earlier.get(each.change.commit_sha, [])))
        store_facts(self.store, facts)
        made = set(self._runs().filter("new").select("suite_run_id").collect().to_series())
        used = {name: run for each in judged for name, run in each.runs.items()}
        return {
            "runs": len(made),
            "reused": len(used.keys() - made),
            "errors": sum(run.ending != "finished" for run in used.values()),
            "commits": dict(Counter(each.fields["reason"] or each.fields["result"] for each in judged).most_common()),
            "fail_to_pass": sum(bool(each.fields["fail_to_pass"]) for each in judged),
            "flaky": len({test for each in judged for test in each.fields["flaky"]}),
        }
