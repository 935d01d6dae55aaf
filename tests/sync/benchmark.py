"""Time a first sync of 1,000 synthetic sessions, and one with nothing new beside `sediment --help`."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings
from tests.sync.laptops import UNSET, Laptop

SESSIONS, ROUNDS = 1000, 9


def timed(env, *args):
    """Seconds of CPU, and on the clock."""
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    subprocess.run([Path(sys.executable).with_name("sediment"), *args], env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        laptop, store = Laptop(Path(folder, "home")), Store(Settings(lakehouse=f"{folder}/lakehouse"))
        env = {name: value for name, value in os.environ.items() if name not in UNSET} | laptop.env
        for number in range(SESSIONS):
            os.utime(laptop.save(laptop.session(f"task{number}")), (0, 0))
        timed(env, "sync", "add", laptop.shop.path, "--to", store.objects.root, "--as", "ada")
        times = {"the first sync": [timed(env, "sync")], "nothing new": [], "--help": []}
        assert len(store.objects.keys("inbox")) == SESSIONS
        for _ in range(ROUNDS):
            times["nothing new"].append(timed(env, "sync"))
            times["--help"].append(timed(env, "--help"))
        laptop.save(laptop.session("another"))
        times["one new session"] = [timed(env, "sync")]
        for name, runs in times.items():
            cpu, wall = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: {cpu:.2f} s of CPU, {wall:.2f} s on the clock")


if __name__ == "__main__":
    main()
