"""Print a seeded sample of one kind of KTO negative beside what its transcript says, for someone to judge.

python -m tests.tables.training.audit_negatives did_not_apply|broke_check|discarded COUNT SEED LAKEHOUSE...
"""

import random
import re
import sys

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.sources.vocabulary import edits_of, quoted_by
from sediment_resources.settings import Settings
from tests.tables.checks.audit import ends, part, results


def brief(text, size):
    return ends(re.sub(r"  +", "  ", str(text)).replace("\n", "⏎"), size)


def show_call(build, call, size):
    given = part(build, call["said_in"], call["tool_call_id"], "arguments")
    names = [path.rpartition("/")[2] for path in call["paths"]]
    print(f"  {call['position']} {call['tool']} ({call['status']})", names or brief(call["command"] or given, 110))
    if names and size:
        print("      finds:", brief("\n@@\n".join(quoted_by(call["tool"], given)), size))
        print("      adds:", brief("\n".join(line for e in edits_of(call["tool"], given) for line in e.added), size))
    if names and call["status"] == "error":
        print("      result:", brief(part(build, call["result_in"], call["tool_call_id"], "result"), size or 80))


def show(build, row):
    calls = build.rows("tool_calls").filter(session_id=row["session_id"])
    own = calls.filter(pl.col("paths").list.len() > 0, inference_call_id=row["inference_call_id"])
    at, paths = own["position"][0], own["paths"].explode().to_list()
    same_file = pl.col("paths").list.eval(pl.element().is_in(paths)).list.any()
    for call in calls.filter(pl.col("position").is_between(at - 3, at - 1)).iter_rows(named=True):
        show_call(build, call, 0)
    print("THE RESPONSE:")
    for call in own.iter_rows(named=True):
        show_call(build, call, 280)
    if row["feedback"]:
        print("THE PERSON:", brief(row["feedback"], 600))
    for at in build.rows("breaks").join(own, on=["session_id", "position"])["failed_at"].head(1):
        run = build.rows("check_runs").filter(session_id=row["session_id"], position=at, verdict="failed")
        print(f"FAILED AT {at}:", brief(re.sub(r"(?m)^(ok|\?) .*\n", "", results(build, run.row(0, named=True))), 600))
    print("THEN:")
    for call in calls.filter(same_file, pl.col("position") > at, status="ok").head(2).iter_rows(named=True):
        show_call(build, call, 220)


def main(kind, count, seed, *lakehouses):
    found = []
    for lakehouse in lakehouses:
        store = Store(Settings(lakehouse=lakehouse))
        build = Build(store, take_snapshot(store, find_policy(store, None), refresh=False))
        found += [
            (build, row) for row in build.rows("mistakes").filter(mistake=kind, mixed=False).iter_rows(named=True)
        ]
    print(len(found), kind)
    for number, (build, row) in enumerate(random.Random(int(seed)).sample(found, min(int(count), len(found))), 1):
        print(f"\n=== {number}. {row['inference_call_id']}")
        show(build, row)


if __name__ == "__main__":
    main(*sys.argv[1:])
