"""Carry out orders for runs, and store each as a fact."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from os import cpu_count
from typing import NamedTuple, get_args

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.facts.records import Line, Record
from sediment_assets.facts.suites import Recipe
from sediment_assets.ingest.intake import Intake
from sediment_assets.shapes.codec import Row
from sediment_assets.verify.bench import Bench
from sediment_assets.verify.judging import Order
from sediment_assets.verify.reports import Verdict

STORE_SECONDS = 5
"""Finished runs are stored at most this often."""
MOST_JOBS = 8
SHOWN_ERRORS = 3
log = logging.getLogger("sediment")


class Target(NamedTuple):
    """A mirrored repository."""

    host: str
    repo: str
    mirror: str


def store_facts(store: Store, facts: Iterable[tuple[str, Row]]) -> None:
    intake = Intake(store)
    intake.add("sediment verify", (Record(table, fields, Line(1, b"")) for table, fields in facts))
    if intake.flush().rejected:
        raise InputError("some results could not be stored; see `sediment show rejects`")


def _run(bench: Bench, target: Target, order: Order) -> Row:
    began, recipe = time.monotonic(), Recipe(**order.recipe)
    ending, tests, output, status = bench.run(order.commit_sha, recipe, tests_from=order.tests_from, only=order.only)
    ids = {verdict: sorted(test for test in tests if tests[test] == verdict) for verdict in get_args(Verdict)}
    timed = {"seconds": round(time.monotonic() - began, 2), "captured_at": datetime.now(UTC)}
    ended = {"sandbox": bench.sandbox.kind, "ending": ending, "exit_status": status, "output": output}
    return target._asdict() | order._asdict() | ended | ids | timed


def carry_out(store: Store, target: Target, orders: list[Order], jobs: int | None) -> None:
    """Runs are stored as they end, so that a kill loses little."""
    bench, stored_at, done, errors = Bench.of(store, target.mirror), 0.0, list[tuple[str, Row]](), 0
    pool = ThreadPoolExecutor(jobs or min(cpu_count() or 1, MOST_JOBS))
    try:
        for number, future in enumerate(as_completed(pool.submit(_run, bench, target, each) for each in orders), 1):
            done.append(("suite_runs", run := future.result()))
            if time.monotonic() - stored_at > STORE_SECONDS:
                store_facts(store, done)
                stored_at, done = time.monotonic(), []
            log.info("run %d of %d in this round, at %s", number, len(orders), run["commit_sha"][:10])
            if run["ending"] != "finished" and (errors := errors + 1) <= SHOWN_ERRORS:
                log.warning("at %s, %s: %s", run["commit_sha"][:10], run["ending"], run["output"].strip()[-400:])
    finally:
        bench.sandbox.limits.cancelled.set()
        pool.shutdown(cancel_futures=True)
        store_facts(store, done)
