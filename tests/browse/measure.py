"""Time `sediment browse` on a built lakehouse, which is the argument: its start, and a few pages of each kind."""

import html
import re
import resource
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from statistics import median

from starlette.testclient import TestClient

from sediment_assets.browse.search import spoken
from sediment_assets.browse.server import Site, address
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings

SAMPLES = 3
times = defaultdict(list)


@contextmanager
def timed(kind):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    times[kind].append((time.perf_counter() - wall, time.process_time() - cpu))


def main(lakehouse):
    with timed("start"):
        (site := Site(Store(Settings(lakehouse=lakehouse), read_only=True))).warm()
    client = TestClient(site.app, base_url="http://127.0.0.1")

    def visit(kind, addresses):
        pages = ""
        for each in addresses:
            with timed(kind):
                pages += client.get(each).raise_for_status().text
        return lambda path: [*dict.fromkeys(map(html.unescape, re.findall(rf'href="({path}\?[^"#]*)', pages)))]

    words = " ".join(spoken(view := site.view())["words"][0].split()[:3])
    longest = visit("sessions", ["/?order=longest", "/?order=worst&page=2"])
    found = visit("search of sessions", [address("/", q=words), address("/", q=words.split()[0])])
    sessions = visit("session", longest("/session")[:SAMPLES] + found("/session")[:SAMPLES])
    visit("why", sessions("/call")[:SAMPLES])
    visit("commit", sessions("/commit")[:SAMPLES])
    visit("sets", ["/sets"])
    for name in (table.name for table in view.record.tables if table.rows and table.name in view.sets):
        visit("row", visit("rows", [address("/set", name=name, page=9999)])("/row")[:1])
        visit("search of rows", [address("/set", name=name, q=words.split()[0], where="chars > 0")])
    print(f"{view.calls.height} calls; peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    for kind, taken in times.items():
        walls, cpus = zip(*taken, strict=True)
        print(
            f"{kind:20} CPU {median(cpus):.2f} s, at most {max(cpus):.2f}; wall {median(walls):.2f}, {max(walls):.2f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
