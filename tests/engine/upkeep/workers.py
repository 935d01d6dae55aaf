"""Work for child processes. They fork from a server that has imported the package, so they start at once."""

import io
import multiprocessing
import os
import resource
import signal
import time
from contextlib import redirect_stdout, suppress
from datetime import timedelta

from sediment_assets.cli import main
from sediment_assets.cli.console import explained
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.files import ingest

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["pytest", "sediment_assets.cli", "sediment_assets.defs.instance"])


def command(_, *arguments):
    """`sediment`, as users run it, with the lakehouse's own Dagster instance. Gives its standard output."""
    del os.environ["DAGSTER_HOME"]
    with redirect_stdout(io.StringIO()) as output:
        try:
            main(list(map(str, arguments)))
        except SystemExit as ended:
            if ended.code:
                raise
    return output.getvalue()


def ingests(store, *folders):
    return sum(ingest(store, [str(folder)]).stored.total() for folder in folders)


def build(store):
    """The engine alone, for what is compared with a command's work."""
    return finish(Build(store, take_snapshot(store, active_policy(store), refresh=True))).build_id


def gc(store, hours=0):
    collect(store, timedelta(hours=hours), apply=True)


def _run(pipe, environment, file_bytes, task, arguments):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    store = Store()
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    pipe.send("started")
    with explained():
        pipe.send(task(store, *arguments))


class Worker:
    """A task that has begun its work. It can write no file larger than `file_bytes`."""

    def __init__(self, task, *arguments, file_bytes=None):
        self.pipe, theirs = CONTEXT.Pipe(duplex=False)
        self.process = CONTEXT.Process(target=_run, args=(theirs, dict(os.environ), file_bytes, task, arguments))
        self.process.start()
        theirs.close()
        self.pipe.recv()
        self.started = time.monotonic()

    def result(self):
        """Raises EOFError if the task failed."""
        try:
            return self.pipe.recv()
        finally:
            self.seconds = time.monotonic() - self.started
            self.process.join()

    def killed_after(self, seconds):
        """Kill it, and any git that it runs. False if it had finished."""
        if not self.pipe.poll(seconds):
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        try:
            self.result()
        except EOFError:
            assert self.process.exitcode == -signal.SIGKILL
            return True
        return False
