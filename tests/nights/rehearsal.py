"""Four nights of the real daemon, a minute apart, on the early history of a clone that has Entire checkpoints.

Its origin is served on loopback and moves forward before each of three nights, and a transcript of a later checkpoint
is put in Claude Code's folder. Before the fourth, the origin is gone.

usage: python -m tests.nights.rehearsal CLONE [NEW_FOLDER]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import dagster as dg

from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.origin import default_branch, default_tips, name_of
from tests.integration.servers import free_port, running
from tests.nights.webhook import listening

BRANCH = "entire/checkpoints/v1"
STRIDE = 2
"""By how many of the commits that came with checkpoints the origin moves."""


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def stages(source):
    """The tips of the default branch and of the checkpoints, whenever both had moved."""
    refs, last = source.refs(), None
    head, *_ = default_tips(refs, default_branch(source)).values()
    kept = next(oid for name, oid in refs.items() if name.endswith(BRANCH))
    for line in source.git.lines("rev-list", "--first-parent", "--reverse", "--timestamp", head):
        seconds, commit = line.split()
        tip = source.git.lines("rev-list", "--first-parent", "-1", f"--min-age={seconds}", kept)
        if tip and tip != last:
            yield commit, (last := tip)[0]


def later_transcripts(source, tip, clone):
    """Short ones of the sessions that the checkpoints lack up to that tip, as if they had worked in the clone."""

    def sessions(refs):
        for file in filter(None, Checkpoints(source.git, refs).transcripts()):
            line = next((line for line in file.content.splitlines() if b'"type":"assistant"' in line), None)
            if line and "cwd" in (entry := json.loads(line)):
                yield entry["sessionId"], file.content.replace(entry["cwd"].encode(), bytes(clone))

    known = dict(sessions({f"refs/heads/{BRANCH}": tip}))
    later = {session: text for session, text in sessions(source.refs()) if session not in known and len(text) > 20_000}
    return sorted(later.items(), key=lambda each: len(each[1]))


def wait_for(condition):
    deadline = time.monotonic() + 1800
    while not (answer := condition()):
        assert time.monotonic() < deadline, "gave up waiting; see daemon.log"
        time.sleep(2)
    return answer


def shown(instance, asset, night):
    """The metadata of an asset in that night, once it is there."""
    records = wait_for(lambda: instance.fetch_materializations(dg.AssetKey(asset), 9, ascending=True).records[night:])
    return records[0].run_id, {key: value.value for key, value in records[0].asset_materialization.metadata.items()}


def ended(instance, run_id):
    wait_for(lambda: instance.get_run_by_id(run_id).is_finished)
    return instance.get_run_by_id(run_id).status.value


def rehearse(source, folder, port, webhook):
    origin, clone, agent = folder / "served" / name_of(source)[1], folder / "clone", folder / "claude/projects/clone"
    first, *moves = islice(stages(source), 0, 4 * STRIDE, STRIDE)
    transcripts, programs = later_transcripts(source, moves[-1][1], clone), Path(sys.executable).parent

    def move(tips, transcript=None):
        for branch, tip in zip(("main", BRANCH), tips, strict=True):
            run("git", "-C", origin, "update-ref", f"refs/heads/{branch}", tip)
        if transcript:
            (agent / f"{transcript[0]}.jsonl").write_bytes(transcript[1])

    agent.mkdir(parents=True)
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", origin)
    (origin / "objects/info/alternates").write_text(f"{source.git.git_dir / 'objects'}\n")
    move(first)
    run("git", "clone", "--quiet", f"git://127.0.0.1:{port}/{name_of(source)[1]}", clone)
    untouched = run("git", "-C", clone, "for-each-ref")
    rows = json.loads(run(programs / "sediment", "import", clone, "--json"))["tables"]["sft_shipped"]["rows"]
    print(f"import: {rows} rows of sft_shipped", flush=True)
    move(moves[0], transcripts[0])
    home = os.environ["DAGSTER_HOME"] = run(programs / "sediment", "home")
    daemon = [programs / "dagster-daemon", "run", "--workspace", f"{home}/workspace.yaml"]
    with running(daemon, folder / "daemon.log", cwd=folder), dg.DagsterInstance.get() as instance:
        for night, tips in enumerate(moves):
            run_id, read = shown(instance, "repositories", night)
            move(moves[night + 1], transcripts[night + 1]) if moves[night + 1 :] else shutil.rmtree(origin)
            assert ended(instance, run_id) == "SUCCESS" and not webhook.alerts
            build_id, built = shown(instance, "night", night)[1]["build_id"], shown(instance, "builds", night + 1)[1]
            snapshot = (folder / f"lakehouse/snapshots/{build_id}.json").read_text()
            assert built["build_id"] == build_id and all(tip in snapshot for tip in tips)
            assert {source.partition(", ")[2] for source in read["found"]} == {
                "origin",
                "checkpoints",
                "agents' folders",
            }
            calls, rows = read["stored"]["inference_calls"], built["rows"]["sft_shipped"]
            print(f"night {night + 1}: {read['found']}; {calls} new calls; {rows} rows of sft_shipped", flush=True)
        assert ended(instance, shown(instance, "repositories", len(moves))[0]) == "FAILURE"
        [alert] = wait_for(lambda: webhook.alerts)
        print(f"night 4: {alert['text']}", flush=True)
    assert run("git", "-C", clone, "for-each-ref") == untouched


def main(source, folder):
    for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "DAGSTER_"))]:
        del os.environ[name]
    (folder / "served").mkdir(parents=True)
    os.chdir(folder)
    options = ["--listen=127.0.0.1", f"--port={(port := free_port())}", f"--base-path={folder / 'served'}"]
    with running(["git", "daemon", "--export-all", *options], folder / "git.log", port), listening() as webhook:
        os.environ.update(
            SEDIMENT_LAKEHOUSE=str(folder / "lakehouse"),
            SEDIMENT_ALLOWED_CLONE_HOSTS="127.0.0.1",
            SEDIMENT_NIGHTLY_CRON="* * * * *",
            SEDIMENT_ALERT_WEBHOOK=webhook.url,
            CLAUDE_CONFIG_DIR=str(folder / "claude"),
            CODEX_HOME=str(folder / "codex"),
        )
        rehearse(source, folder, port, webhook)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Clone.at(Path(sys.argv[1])), Path(sys.argv[2] if sys.argv[2:] else scratch).absolute())
