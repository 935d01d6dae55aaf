"""Run an exported task's scripts in the sandbox, at the paths that they have in a container."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sediment_assets.verify.environments import CACHE, ENV, WORK, variables
from sediment_resources.sandbox.kinds import Job, Mount, find_sandbox
from sediment_resources.settings import Settings

REWARD = "bash /tests/test.sh >&2; tail -n 1 /logs/verifier/reward.txt"


@contextmanager
def container(task, uses="", cache=None):
    """Does what the Dockerfile does after its FROM, and gives a function that runs a command there, offline."""
    sandbox = find_sandbox(Settings())
    with TemporaryDirectory() as folder:
        places = [WORK, ENV, "/tmp", "/logs", "/home/sandbox"]
        mounts = [Mount(Path(folder, str(number)), place) for number, place in enumerate(places)]
        mounts.append(Mount(cache or Path(folder, "cache"), CACHE))
        for mount in mounts:
            mount.outside.mkdir(exist_ok=True)
        mounts += [Mount(task / name, f"/{name}", writable=False) for name in ("environment", "solution", "tests")]
        settings = variables(ENV, CACHE, "/home/sandbox", sandbox.search_path)

        def run(command, online=False):
            return sandbox.run(Job(command, [], mounts, settings, online), uses)

        made = run("sh /environment/setup.sh", online=True)
        assert made.status == 0, made.output
        run.logs = mounts[3].outside
        yield run


def reward_after(run, command):
    return int(run(f"{command}; {REWARD}").output.split()[-1])
