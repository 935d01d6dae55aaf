"""Print a seeded sample of verdicts or repairs beside what their transcripts say, for someone to judge.

python -m tests.tables.checks.audit verdicts|repairs COUNT SEED LAKEHOUSE...
"""

import json
import random
import sys

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.tables.sessions.tool_calls import part_of
from sediment_resources.settings import Settings


def ends(text, size):
    text = text.replace("\0", "")
    return text if len(text) <= size else f"{text[: size // 3]} […] {text[-2 * size // 3 :]}"


def part(build, digest, tool_call_id, key):
    return part_of(build.messages.texts(pl.Series([digest]))[digest], tool_call_id, key) if digest else "(no result)"


def results(build, run):
    return "\n".join(str(part(build, each["result_in"], each["tool_call_id"], "result")) for each in run["results"])


def show_verdict(build, run):
    print(f"{run['verdict']} by {run['basis']}: {run['kind']} `{ends(run['check'], 90)}`", *run["failing_tests"][:3])
    print("$", ends(run["command"], 450))
    print(ends(results(build, run), 600))


def show_repair(build, repair):
    print(f"{repair['kind']} `{repair['check']}`", repair["flags"])
    within = pl.col("position").is_between(repair["position"], repair["passed_at"])
    runs = build.rows("check_runs").filter(within, session_id=repair["session_id"], check=repair["check"])
    print("FAILED:", ends(results(build, runs.row(0, named=True)), 800))
    for call in build.rows("tool_calls").filter(within, session_id=repair["session_id"]).iter_rows(named=True):
        given = part(build, call["said_in"], call["tool_call_id"], "arguments")
        given = {key: ends(str(value), 260) for key, value in given.items() if key != "replace_all"}
        shown = json.dumps(given) if call["paths"] else ends(call["command"] or "", 200)
        print(f"  {call['tool']} ({call['status']}) {shown}")
    print("PASSED:", ends(results(build, runs.row(-1, named=True)), 200))


def main(what, count, seed, *lakehouses):
    table, show = {"verdicts": ("check_runs", show_verdict), "repairs": ("repairs", show_repair)}[what]
    found = []
    for lakehouse in lakehouses:
        store = Store(Settings(lakehouse=lakehouse))
        build = Build(store, take_snapshot(store, find_policy(store, None), refresh=False))
        found += [(build, row) for row in build.rows(table).iter_rows(named=True) if row.get("verdict") != "unknown"]
    print(len(found), what)
    for number, (build, row) in enumerate(random.Random(int(seed)).sample(found, min(int(count), len(found))), 1):
        print(f"\n=== {number}. ", end="")
        show(build, row)


if __name__ == "__main__":
    main(*sys.argv[1:])
