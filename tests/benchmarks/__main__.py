"""Time the `sediment` command on a synthetic organisation. See docs/reference/performance.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sediment_assets.engine.lakehouse.policies import SHIPPED
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.files import ingest
from sediment_assets.shapes.json_text import parse
from tests.benchmarks.long_session import long_session
from tests.benchmarks.synthetic import Organisation, Profile

PROFILES = {
    "month": Profile(calls=6_000, turns=20, lines=30, committing=0.8, days=30),
    "year": Profile(calls=36_500, turns=10, lines=10, committing=0.8, days=365),
    "million": Profile(calls=1_000_000, turns=4, lines=2, committing=0.2, days=100),
}
SESSION_TURNS = (1_000, 2_000, 4_000)
HEADING = "| work | seconds | CPU seconds | MiB |\n|---|---|---|---|"
STRICTER = "schema_version = 1\n[attribution.jaccard]\nmin_similarity = 0.8\n"


def report(work: str, seconds: float, cpu: float, mib: object = "") -> None:
    print(f"| {work} | {seconds:.1f} | {cpu:.1f} | {mib} |", flush=True)


def timed(work: str | None, *commands: list[object]) -> None:
    """Run commands, each in a new process, as a user would."""
    start, usages = time.monotonic(), []
    for command in commands:
        with tempfile.TemporaryFile() as log:
            argv = [Path(sys.executable).with_name("sediment"), *map(str, command)]
            _, status, usage = os.wait4(subprocess.Popen(argv, stdout=log, stderr=log).pid, 0)
            if status:
                log.seek(0)
                sys.exit(log.read().decode())
        usages.append(usage)
    if work:
        cpu, peak = sum(used.ru_utime + used.ru_stime for used in usages), max(used.ru_maxrss for used in usages)
        report(work, time.monotonic() - start, cpu, peak >> (20 if sys.platform == "darwin" else 10))


def parse_only(days: list[Path]) -> None:
    start, cpu = time.monotonic(), time.process_time()
    for file in (file for day in days for file in day.iterdir()):
        with file.open("rb", buffering=2**20) as lines:
            sum(len(parse(line)) for line in lines)
    report("only parsing the same bytes", time.monotonic() - start, time.process_time() - cpu)


def changes(org: Organisation, days: list[Path], policy: list[str]) -> None:
    parse_only(days)
    timed("ingest", ["ingest", *days])
    timed("first build", ["build", *policy])
    timed("nothing changed", ["build", *policy])
    timed("one more day", ["ingest", org.day(len(days))], ["build", *policy])
    (stricter := org.folder / "stricter.toml").write_text(STRICTER)
    timed("policy changed", ["build", "--policy", stricter])
    with (days[0] / "inference_calls.jsonl").open() as calls:
        timed(None, ["quarantine", "inference_calls", json.loads(next(calls))["inference_call_id"], "--reason", "test"])
    timed("one fact quarantined", ["build", *policy])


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


def organisation(folder: Path, profile: str, policy: str) -> None:
    org = Organisation(folder, PROFILES[profile])
    os.environ.update(org.environment)
    days = [org.day(number) for number in range(org.profile.days)]
    size = sum(file.stat().st_size for day in days for file in day.iterdir())
    print(f"{org.profile}: {size / 1e6:.0f} MB\n\n{HEADING}")
    (nights if profile == "year" else changes)(org, days, ["--policy", policy])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("profile", choices=[*PROFILES, "session"], nargs="?", default="month")
    parser.add_argument("--policy", default="thorough")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        policy = args.policy if args.policy in SHIPPED else str(Path(args.policy).resolve())
        os.chdir(folder)  # away from any .env file
        for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "DAGSTER_"))]:
            del os.environ[name]
        if args.profile == "session":
            long_sessions(Path(folder), policy)
        else:
            organisation(Path(folder), args.profile, policy)


if __name__ == "__main__":
    main()
