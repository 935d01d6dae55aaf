"""Time the `sediment` command on a synthetic organisation. See docs/reference/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.lakehouse.policies import SHIPPED
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.snapshots import load_snapshot
from sediment_assets.ingest.files import ingest
from sediment_assets.shapes.json_text import parse
from tests.benchmarks.costs import Cost, cluster, cost_of
from tests.benchmarks.long_session import long_session
from tests.benchmarks.synthetic import Organisation, Profile

PROFILES = {
    "month": Profile(calls=6_000, turns=20, lines=30, committing=0.8, days=30),
    "year": Profile(calls=36_500, turns=10, lines=10, committing=0.8, days=365),
    "tenth": Profile(calls=100_000, turns=4, lines=2, committing=0.2, days=10, repositories=20),
    "million": Profile(calls=1_000_000, turns=4, lines=2, committing=0.2, days=100, repositories=20),
    "workers": Profile(calls=200_000, turns=4, lines=2, committing=0.2, days=20, repositories=20),
}
SESSION_TURNS = (1_000, 2_000, 4_000)
HEADING = "| work | seconds | CPU seconds | MiB |\n|---|---|---|---|"
STRICTER = "schema_version = 1\n[attribution.jaccard]\nmin_similarity = 0.8\n"


def report(work: str, cost: Cost) -> Cost:
    print(f"| {work} | {cost.seconds:.1f} | {cost.cpu:.1f} | {cost.mib or ''} |", flush=True)
    return cost


def timed(work: str | None, *commands: list[object], beside: Sequence[subprocess.Popen] = ()) -> Cost:
    cost = cost_of(commands, beside)
    return report(work, cost) if work else cost


def parse_only(days: list[Path]) -> Cost:
    start, cpu = time.monotonic(), time.process_time()
    for file in (file for day in days for file in day.iterdir()):
        with file.open("rb", buffering=2**20) as lines:
            sum(len(parse(line)) for line in lines)
    return report("only parsing the same bytes", Cost(time.monotonic() - start, time.process_time() - cpu, 0))


def renewed(old: Build, new: Build) -> float:
    """The share of the calls whose block was computed again, averaged over the steps that have blocks of sessions."""
    calls = {block: piece.height for block, piece in new.result("openings").pieces.items()}
    shares = []
    for name in (name for name, table in STEPS.items() if table.scope == "session"):
        known = {piece.key for piece in old.result(name).pieces.values()}
        shares.append(sum(calls[at] for at, piece in new.result(name).pieces.items() if piece.key not in known))
    return sum(shares) / len(shares) / sum(calls.values())


def last_build() -> Build:
    return Build(store := Store(), load_snapshot(store, latest_build(store).build_id))


def changes(org: Organisation, days: list[Path], policy: list[str]) -> dict[str, Cost]:
    costs = {"parse": parse_only(days), "ingest": timed("ingest", ["ingest", *days])}
    costs["first"], first = timed("first build", ["build", *policy]), last_build()
    timed("nothing changed", ["build", *policy])
    costs["day"], day = timed("one more day", ["ingest", org.day(len(days))], ["build", *policy]), last_build()
    with (days[0] / "inference_calls.jsonl").open() as calls:
        call = json.loads(next(calls))["inference_call_id"]
    timed("the command `quarantine`", ["quarantine", "inference_calls", call, "--reason", "test"])
    costs["quarantine"], hidden = timed("the build after it", ["build", *policy]), last_build()
    (stricter := org.folder / "stricter.toml").write_text(STRICTER)
    timed("policy changed", ["build", "--policy", stricter])
    print(f"\ningest takes {costs['ingest'].seconds / costs['parse'].seconds:.1f} times as long as parsing")
    for name, before, after in (("day", first, day), ("quarantine", day, hidden)):
        cpu, share = costs[name].cpu / costs["first"].cpu, renewed(before, after)
        print(f"the {name} costs {cpu:.1%} of the first build's CPU, and recomputes {share:.1%} of the blocks\n")
    return costs


def growth(folder: Path, policy: str) -> None:
    """The same day, after ten days and after a hundred."""
    small, large = (organisation(folder / name, name, policy) for name in ("tenth", "million"))
    peaks = [max(cost.mib for cost in costs.values()) for costs in (small, large)]
    print(f"ten times the history: the day costs {large['day'].cpu / small['day'].cpu:.2f} times as much,")
    print(f"and the most memory is {peaks[1]} MiB, {peaks[1] / peaks[0]:.2f} times as much")


def workers(org: Organisation, days: list[Path], policy: list[str]) -> None:
    """A first build without workers, and on one and two, each of which has one core."""
    costs, base = [], os.environ["SEDIMENT_LAKEHOUSE"]
    timed(None, ["ingest", *days])
    for count in range(3):
        os.environ["SEDIMENT_LAKEHOUSE"] = shutil.copytree(base, f"{base}-{count}")
        with cluster(org.folder / f"cluster-{count}", count) as started:
            costs.append(timed(f"first build, {count} workers", ["build", *policy], beside=started))
    print(f"\ntwo workers take {costs[2].seconds / costs[1].seconds:.2f} of the time of one,")
    print(f"and {costs[2].cpu / costs[0].cpu:.2f} times the CPU of a build without workers")


def nights(org: Organisation, days: list[Path], policy: list[str]) -> None:
    """The same night's build, after one ingest of the past and after one for each day."""
    for name, batches in (("one ingest", [days]), (f"{len(days)} ingests", [[day] for day in days])):
        os.environ["SEDIMENT_LAKEHOUSE"] = str(org.folder / name)
        for batch in batches:
            ingest(Store(), map(str, batch))
        timed(f"first build, after {name}", ["build", *policy])
    night = org.day(len(days))
    for name in ("one ingest", f"{len(days)} ingests"):
        os.environ["SEDIMENT_LAKEHOUSE"] = str(org.folder / name)
        timed(f"one more day, after {name}", ["ingest", night], ["build", *policy])


def long_sessions(folder: Path, policy: str) -> None:
    """One session of each length, imported into a lakehouse of its own."""
    print(HEADING)
    for turns in SESSION_TURNS:
        clone, transcript = long_session(folder / str(turns), turns)
        os.environ["SEDIMENT_LAKEHOUSE"] = str(folder / str(turns) / "lakehouse")
        timed(None, ["policy", "use", policy])
        timed(f"{turns} turns, imported and built", ["import", clone, "--transcripts", transcript])


def organisation(folder: Path, profile: str, policy: str) -> dict[str, Cost] | None:
    org = Organisation(folder, PROFILES[profile])
    os.environ.update(org.environment, SEDIMENT_LAKEHOUSE=str(folder / "lakehouse"))
    days = [org.day(number) for number in range(org.profile.days)]
    size = sum(file.stat().st_size for day in days for file in day.iterdir())
    print(f"{org.profile}: {size / 1e6:.0f} MB\n\n{HEADING}")
    return {"year": nights, "workers": workers}.get(profile, changes)(org, days, ["--policy", policy])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("profile", choices=[*PROFILES, "session", "growth"], nargs="?", default="month")
    parser.add_argument("--policy", default="thorough")
    parser.add_argument("--keep", type=lambda path: Path(path).resolve(), help="An existing folder to work in.")
    args = parser.parse_args()
    with nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as folder:
        policy = args.policy if args.policy in SHIPPED else str(Path(args.policy).resolve())
        os.chdir(folder)  # away from any .env file
        for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "DAGSTER_"))]:
            del os.environ[name]
        if whole := {"session": long_sessions, "growth": growth}.get(args.profile):
            whole(Path(folder), policy)
        else:
            organisation(Path(folder), args.profile, policy)


if __name__ == "__main__":
    main()
